"""Corrects a label or marks it as gold. The label itself is never changed."""

import math
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from sqlalchemy import Connection

from qcmonitor.errors import UserError
from qcmonitor.store.label_tables import corrections, gold_marks
from qcmonitor.store.labels import TaskLabels, load_labels
from qcmonitor.store.terms import add_terms, id_of, ids_of, texts_of
from qcmonitor.study.workspace import Workspace
from qcmonitor.times import moment
lazy from qcmonitor.scales import scale_of
lazy from qcmonitor.sources.cells.numbers import LARGEST


@dataclass(frozen=True)
class Corrected:
    old: str
    new: str


class Corrections(Workspace):
    def correct(
        self,
        *,
        task: str,
        item: str,
        rater: str,
        value: str | float,
        reason: str,
        labelled_at: datetime | str | None = None,
    ) -> Corrected:
        """Replace a label's answer, but not in its author's score once a higher tier has read the item."""
        answer, number = self._answer(task, str(value))
        with self._recording("correction", reason) as entry:
            stored, row = self._find_label(entry.connection, task, item, rater, labelled_at)
            label = stored.corrected()[np.array([row])]
            old = texts_of(entry.connection, label.answer).get(label.answer[0], f"{label.number[0]:.15g}")
            new = answer or f"{number:.15g}"
            if old == new:
                raise UserError(f"That label already says {new!r}, so there is nothing to correct.")
            if answer:
                add_terms(entry, [answer], ids_of([answer]))
            coded = id_of(answer) if answer else 0
            entry.add(corrections, task=id_of(task), label_id=label.id[0], answer=coded, number=number)
            entry.changes(task)
        return Corrected(old, new)

    def mark_gold(
        self,
        *,
        task: str,
        item: str,
        rater: str,
        reason: str,
        gold: bool = True,
        labelled_at: datetime | str | None = None,
    ) -> None:
        """Count a label among the experts' answers, or stop doing so. It is never its author's reference."""
        with self._recording("gold mark", reason) as entry:
            stored, row = self._find_label(entry.connection, self._task(task), item, rater, labelled_at)
            if stored.gold[row] == gold:
                raise UserError(f"That label is {'already' if gold else 'not'} marked as gold.")
            entry.add(gold_marks, task=id_of(task), label_id=stored.rows.id[row], gold=gold)
            entry.changes(task)

    def _answer(self, task: str, text: str) -> tuple[str | None, float]:
        scale = scale_of(self.settings.tasks[self._task(task)])
        if scale.files:
            raise UserError("To replace a mask, void its import and import the corrected files.")
        try:
            answer, number = (None, float(text)) if scale.numeric else (scale.answer(text), math.nan)
        except ValueError as remedy:
            fix = "write a number such as 12.5" if scale.numeric else remedy
            raise UserError(f"{text!r} is no answer to {task}: {fix}.") from None
        if answer is None and not math.isfinite(number):
            raise UserError(
                f"{text!r} is no answer. To withdraw a label, void its import and import the rest again."
            )
        if abs(number) > LARGEST:
            raise UserError(f"{text!r} is no answer to {task}: no measurement is this large.")
        return answer, number

    def _find_label(
        self, connection: Connection, task: str, item: str, rater: str, labelled_at: datetime | str | None
    ) -> tuple[TaskLabels, int]:
        item, settings = str(item).strip(), self.settings  # a DataFrame's may be a number
        stored = load_labels(connection, task, items=ids_of([item]))
        rows = stored.rows
        logins = texts_of(connection, rows.rater[rows.live])
        theirs = rows.live & np.isin(
            rows.rater, [n for n, login in logins.items() if settings.same_person(login, rater)]
        )
        if not theirs.any():
            others = ", ".join(sorted(logins.values()))
            hint = f"It was labelled by {others}." if others else "Nobody has; check the item's spelling."
            raise UserError(f"{rater!r} has not labelled item {item!r} on {task}. {hint}")
        times = np.unique(rows.labelled_at[theirs])
        wanted = times if labelled_at is None else times[times == self._instant(labelled_at)]
        if len(wanted) != 1:
            choices = ", ".join(moment(at).isoformat() for at in times.tolist())
            raise UserError(f"{rater!r} labelled item {item!r} at {choices}. Choose one with --labelled-at.")
        return stored, int(np.flatnonzero(theirs & (rows.labelled_at == wanted[0]))[0])
