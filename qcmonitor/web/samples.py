"""Draws samples, and hands out their worklists."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

import pandas as pd
from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.errors import UserError
from qcmonitor.study.api import Study
from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import study
from qcmonitor.web.pages import act, csv_download, page, typed
from qcmonitor.web.tables import Table, records, table

routes = Blueprint("samples", __name__, url_prefix="/samples")


@routes.get("")
@allow(Role.COORDINATOR)
def draws() -> ResponseReturnValue:
    shown = table(
        records(study().kept_with_view("draws", partial(study().draws, latest=False))),
        columns={name: attrgetter(name) for name in ("draw", "task", "tier", "drawn", "read")},
        default="-draw",
        filters={"task": attrgetter("task"), "tier": attrgetter("tier")},
        text=lambda row: f"{row.readers} {row.actor} {row.seed}",
    )
    return page("samples", table=shown)


@routes.post("")
@allow(Role.COORDINATOR)
def draw() -> ResponseReturnValue:
    form = request.form.to_dict()
    readers = [name for name in typed("readers").splitlines() if name.strip()] or None

    def make(acting: Study) -> str:
        rereads, second_reads = (_number(form, name, float) for name in ("rereads", "second reads"))
        return acting.sample(
            form.get("tier", ""),
            _number(form, "size", int) or 0,
            seed=_number(form, "seed", int),
            design=form.get("design") or None,
            tasks=[form["task"]] if form.get("task") else [],
            readers=readers,
            reread_share=None if rereads is None else rereads / 100,
            second_read_share=None if second_reads is None else second_reads / 100,
        ).summary

    return act("Drawing a sample", make, back=url_for(".draws"))


@routes.get("/<int:draw_id>")
@allow(Role.COORDINATOR)
def worklist(draw_id: int) -> ResponseReturnValue:
    lines = _outstanding(draw_id)
    return page("draw", draw_id=draw_id, table=worklist_table(lines), columns=list(lines))


@routes.get("/<int:draw_id>/worklist.csv")
@allow(Role.COORDINATOR)
def worklist_file(draw_id: int) -> ResponseReturnValue:
    return csv_download(_outstanding(draw_id), f"draw-{draw_id}.csv")


def worklist_table(lines: pd.DataFrame) -> Table:
    """It starts in the shuffled order in which the items are to be read."""
    numbered = lines.fillna("").assign(line=range(1, len(lines) + 1))
    return table(
        records(numbered),
        columns={name: attrgetter(name) for name in numbered},
        default="line",
        filters={name: attrgetter(name) for name in lines if name != "item"},
        text=attrgetter("item"),
    )


def _outstanding(draw_id: int) -> pd.DataFrame:
    try:
        return study().kept_with_view(
            ("draw", draw_id), partial(study().worklist, draw=draw_id, latest=False)
        )
    except UserError as error:
        abort(404, str(error))


def _number[Number: (int, float)](
    form: dict[str, str], name: str, kind: Callable[[str], Number]
) -> Number | None:
    if not (text := form.get(name, "").strip()):
        return None
    try:
        return kind(text)
    except ValueError:
        raise UserError(f"The {name} must be a {'whole ' * (kind is int)}number, not {text!r}.") from None
