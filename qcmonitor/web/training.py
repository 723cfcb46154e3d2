"""Packs and the roster as the coordinator sees them, and the pack's page that a rater sees too."""

import io
from operator import attrgetter

from flask import Blueprint, abort, request, send_file, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.errors import UserError
from qcmonitor.reports.pack import SHEET, markdown, pack_files
from qcmonitor.retraining.packs import Pack
from qcmonitor.scales.multilabel import NO_OPTION
from qcmonitor.study.api import Study
from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import account, study
from qcmonitor.web.pages import act, page, typed
from qcmonitor.web.tables import table
from qcmonitor.words import count

routes = Blueprint("training", __name__, url_prefix="/packs")
_ITEMS_AT_ONCE = 10  # so that a sign-in which lapses in mid-test costs few answers


@routes.get("")
@allow(Role.COORDINATOR)
def listed() -> ResponseReturnValue:
    shown = table(
        study().packs(),
        columns={name: attrgetter(name) for name in ("id", "rater", "task", "state")},
        default="-id",
        filters={name: attrgetter(name) for name in ("state", "task")},
        text=attrgetter("rater"),
    )
    return page("packs", table=shown)


@routes.get("/roster")
@allow(Role.COORDINATOR)
def roster() -> ResponseReturnValue:
    shown = table(
        study().kept_with_view("roster", study().roster),
        columns={name: attrgetter(name) for name in ("rater", "task", "status")},
        default="rater",
        filters={name: attrgetter(name) for name in ("task", "status")},
        text=attrgetter("rater"),
    )
    return page("roster", table=shown)


@routes.post("")
@allow(Role.COORDINATOR)
def qualify() -> ResponseReturnValue:
    rater, task = typed("rater"), typed("task")

    def assign(acting: Study) -> str:
        pack = acting.qualify(rater, task=task)
        return f"Pack {pack.id} is assigned to {pack.rater}."

    return act("Putting together a pack", assign, back=url_for(".listed"))


@routes.get("/<int:pack_id>")
@allow(Role.COORDINATOR, Role.RATER)
def one(pack_id: int) -> ResponseReturnValue:
    pack = _find(pack_id)
    documents = study().pack_documents(pack)
    return page(
        "pack",
        pack=pack,
        asked=pack.unanswered[:_ITEMS_AT_ONCE],
        markdown=markdown,
        no_option=NO_OPTION,
        addresses={file: f"{pack.id}/materials/{file}" for file in documents},
    )


@routes.get("/<int:pack_id>/materials/<path:file>")
@allow(Role.COORDINATOR, Role.RATER)
def document(pack_id: int, file: str) -> ResponseReturnValue:
    path = study().pack_documents(_find(pack_id)).get(file) or abort(404, "The pack has no such document.")
    return send_file(path, as_attachment=path.suffix.lower() != ".pdf")


@routes.get("/<int:pack_id>/answers.csv")
@allow(Role.COORDINATOR, Role.RATER)
def sheet(pack_id: int) -> ResponseReturnValue:
    files = pack_files(_find(pack_id), study().settings, study().folder / "materials", room=0)
    content = files.get(SHEET) or abort(404, "The pack has nothing left to answer.")
    return send_file(io.BytesIO(content), "text/csv", as_attachment=True, download_name=SHEET)


@routes.post("/<int:pack_id>/read")
@allow(Role.RATER)
def confirm_reading(pack_id: int) -> ResponseReturnValue:
    pack = _find(pack_id)

    def confirm(acting: Study) -> str:
        acting.confirm_reading(pack.id)
        return "Thank you. It is recorded that you have read the material."

    return act(f"Confirming pack {pack.id}", confirm, back=url_for(".one", pack_id=pack.id))


@routes.post("/<int:pack_id>/answers")
@allow(Role.RATER)
def answer(pack_id: int) -> ResponseReturnValue:
    pack, form = _find(pack_id), request.form
    given = {
        form[f"item-{number}"]: "|".join(form.getlist(f"answer-{number}")).strip()
        for number in range(_ITEMS_AT_ONCE)
        if f"item-{number}" in form
    }

    def submit(acting: Study) -> str:
        if not any(given.values()):
            raise UserError("No answer was given. Answer at least one item.")
        now = acting.submit_answers(pack.id, given)
        left = f"{count(len(now.unanswered), 'item')} to go." if now.unanswered else "The test is complete."
        return f"Your answers are saved. {left}"

    return act("Saving your answers", submit, back=url_for(".one", pack_id=pack.id))


@routes.post("/<int:pack_id>/withdraw")
@allow(Role.COORDINATOR)
def withdraw(pack_id: int) -> ResponseReturnValue:
    reason = typed("reason")

    def take_back(acting: Study) -> str:
        acting.withdraw_pack(pack_id, reason=reason)
        return f"Pack {pack_id} is withdrawn."

    return act(f"Withdrawing pack {pack_id}", take_back, back=url_for(".one", pack_id=pack_id))


def _find(pack_id: int) -> Pack:
    """To a rater, a colleague's pack does not exist."""
    packs = study().packs() if account().role is Role.COORDINATOR else study().own_packs(account().name)
    return next((pack for pack in packs if pack.id == pack_id), None) or abort(404, "There is no such pack.")
