"""What people and the monitor did: imports, amendments, draws and retraining."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Json
from sqlalchemy import Connection

from qcmonitor.audit.scope import Scope
from qcmonitor.monitor.workflow import DrawProgress
from qcmonitor.retraining.packs import Pack
from qcmonitor.roles import Tier
from qcmonitor.sampling.drawing import repeat_draws
from qcmonitor.scales.figures import Moment, Record
from qcmonitor.store.alerts import rebaselines, recorded_rows
from qcmonitor.store.auditing import amendments
from qcmonitor.store.guards import restorations
from qcmonitor.store.label_tables import imports, voids
from qcmonitor.store.labels import LabelRows
from qcmonitor.store.terms import id_of, texts_of


class Action(Record):
    entry: int  # of the trail
    at: Moment
    by: str
    reason: str


class Import(Action):
    id: int
    file: str
    rows: int
    stored: int
    known: int
    without_answer: int


class Void(Action):
    import_id: int
    file: str
    withdrawn: int
    misread: bool


class Amendment(Action):
    """A correction, or a label marked or unmarked as gold."""

    action: str
    task: str
    item: str
    rater: str
    labelled_at: Moment
    old: str
    new: str


class Rebaseline(Action):
    task: str
    rater: str | None
    starts_at: Moment


class Restoration(Action):
    """The triggers that refuse changes were found missing, and put back."""

    tables: Json[list[str]]


class Drawn(DrawProgress):
    """One task's part of a draw."""

    task: str
    by: str
    readers: list[str]
    strata: int
    lowest_probability: float | None
    highest_probability: float | None
    repeated: bool  # the stored frame, probabilities and seed give the same items again


class Training(Record):
    pack: int
    task: str
    rater: str
    alerts: list[int]
    assigned_at: Moment
    assigned_by: str
    materials: list[str]
    examples: int
    pass_mark: float | None
    read_at: Moment | None
    state: str
    ended_at: Moment | None
    outcome: str


def _action(row: Mapping[Any, object]) -> dict[str, object]:
    return {"entry": row["entry_id"], "at": row["recorded_at"], "by": row["actor"], **row}


def load_imports(connection: Connection, up_to: int) -> tuple[list[Import], list[Void]]:
    files = {
        row["id"]: Import.model_validate(_action({**row, "file": row["name"]}))
        for row in recorded_rows(connection, imports, up_to=up_to)
    }
    voided = [
        Void.model_validate(_action({**row, "file": files[row["import_id"]].file}))
        for row in recorded_rows(connection, voids, up_to=up_to)
    ]
    return list(files.values()), voided


def load_rebaselines(connection: Connection, up_to: int) -> list[Rebaseline]:
    rows = recorded_rows(connection, rebaselines, up_to=up_to)
    return [Rebaseline.model_validate(_action(row)) for row in rows]


def load_restorations(connection: Connection, up_to: int) -> list[Restoration]:
    rows = recorded_rows(connection, restorations, up_to=up_to)
    return [Restoration.model_validate(_action(row)) for row in rows]


def load_amendments(connection: Connection, task: str, stored: LabelRows, up_to: int) -> list[Amendment]:
    """`stored` has the task's labels as they were first given."""
    if not (rows := amendments(connection, id_of(task), up_to=up_to)):
        return []
    labels = stored[stored.rows_of(np.array([row["label_id"] for row in rows]))]
    given = np.array([row.get("answer", 0) for row in rows], np.int64)
    texts = texts_of(connection, np.r_[labels.item, labels.rater, labels.answer, given])
    found = []
    current: dict[int, str] = {}  # of the labels corrected so far

    def shown(answer: int, number: float) -> str:
        return texts[answer] if answer else f"{number:.15g}"

    for i, row in enumerate(rows):
        if "gold" in row:
            action, old, new = "gold mark", *(("not gold", "gold") if row["gold"] else ("gold", "not gold"))
        else:
            action, new = "correction", shown(row["answer"], row["number"])
            old = current.get(row["label_id"]) or shown(labels.answer[i], labels.number[i])
            current[row["label_id"]] = new
        label = {
            "item": texts[labels.item[i]],
            "rater": texts[labels.rater[i]],
            "labelled_at": labels.labelled_at[i],
        }
        change = {"action": action, "task": task, "old": old, "new": new}
        found.append(Amendment.model_validate(_action({**row, **label, **change})))
    return found


def repeated_draws(
    connection: Connection, task: str, progress: Sequence[DrawProgress], scope: Scope
) -> Iterator[tuple[Drawn, pd.DataFrame]]:
    """Each draw made again, with the items that it chose (by term id), their strata and their chances."""
    wanted, tiers = {one.draw: one for one in progress}, {Tier[one.tier.upper()] for one in progress}
    for made, again in chain(
        *(repeat_draws(connection, task, tier, up_to=scope.up_to) for tier in sorted(tiers))
    ):
        if (one := wanted.get(made.draw.id)) is None:
            continue
        possible = again.probability[again.probability > 0]
        drawn = Drawn(
            **dict(one),
            task=task,
            by=made.draw.actor,
            readers=list(made.draw.readers),
            strata=len(again.strata),
            lowest_probability=possible.min() if len(possible) else None,
            highest_probability=possible.max() if len(possible) else None,
            repeated=again.same,
        )
        strata = pd.DataFrame(
            [stratum.key for stratum in again.strata], columns=["rater", "category", "contrast"]
        )
        items = strata.iloc[again.cell[again.drawn] // 2].assign(probability=again.probability[again.drawn])
        yield drawn, items.assign(draw=one.draw, task=task, item=again.item[again.drawn])


def training(pack: Pack) -> Training:
    return Training(
        pack=pack.id,
        task=pack.task,
        rater=pack.rater,
        alerts=pack.alerts,
        assigned_at=pack.assigned_at,
        assigned_by=pack.assigned_by,
        materials=[material.title for material in pack.materials],
        examples=len(pack.examples),
        pass_mark=pack.exam.pass_mark if pack.exam else None,
        read_at=pack.read.at if pack.read else None,
        state=pack.state,
        ended_at=pack.ending.at if pack.ending else None,
        outcome=pack.progress if pack.ending else pack.no_exam or "",
    )
