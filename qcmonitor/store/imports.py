"""Stores a file's labels, counting those that are already known, and voids an import."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection, RowMapping, func, select

from qcmonitor.arrays import Ints
from qcmonitor.errors import UserError
from qcmonitor.lookups import stretches
from qcmonitor.store.base import trail
from qcmonitor.store.bulk import Array
from qcmonitor.store.chain import Entry
from qcmonitor.store.inserting import BATCH, is_unused
from qcmonitor.store.label_tables import DETAILS, gold_marks, holdings, imports, labels, used_columns, voids
from qcmonitor.store.labels import (
    LabelRows,
    columns_used_by,
    count_held_only_by,
    gold_labels,
    label_rows,
    stored_tasks,
)
from qcmonitor.store.matching import IDENTITY, match
from qcmonitor.store.terms import add_terms, ids_of

_TEXTS = ("task", "item", "rater", "answer", "subject", "condition")
_ROWS_PER_LOOKUP = 3  # Looking up one time takes about as long as reading this many rows.


@dataclass(frozen=True)
class Receipt:
    import_id: int
    stored: int
    known: int


def store_labels(entry: Entry, frame: pd.DataFrame, **about: Any) -> Receipt:
    """`frame` is a reader's tidy frame, and `about` holds the file's own columns of `imports`."""
    connection, given = entry.connection, _Given(frame)
    last_label = connection.scalar(select(func.max(imports.c.last_label))) or 0
    stored, runs = 0, {}
    for task, task_id, rows in given.by_task():
        held, original, changed = np.empty_like(rows), np.empty_like(rows), False
        for batch in stretches(given.numbers["labelled_at"][rows], BATCH):
            columns = given.columns(rows[batch])
            old = _stored_at(connection, task_id, columns["labelled_at"])
            matched = match(old, columns, last_label, about["name"])
            new = {name: columns[name][matched.new] for name in ("task", *IDENTITY, *DETAILS)}
            _add_labels(entry, task_id, new | {"repeats": matched.repeats}, matched.held[matched.new])
            given.need_terms_of(rows[batch][matched.new])
            held[batch], original[batch] = matched.held, matched.original
            last_label += len(matched.new)
            stored += matched.made_live
            changed |= matched.changes_something
        runs[task_id] = _runs(held)
        if _mark_gold(entry, task_id, original, given.numbers["gold"][rows]) or changed:
            entry.changes(task)
    given.add_needed_terms(entry)
    known = len(frame) - stored
    import_id = entry.add(imports, **about, stored=stored, known=known, last_label=last_label)
    for task_id, (first, last) in runs.items():
        owner = {"import_id": np.full(len(first), import_id), "task": np.full(len(first), task_id)}
        entry.add_many(holdings, **owner, first_label=first, last_label=last)
    return Receipt(import_id, stored, known)


def void_import(entry: Entry, import_id: int, *, misread: bool) -> int:
    """Returns how many labels it withdrew: those that no other import holds."""
    connection = entry.connection
    found = next((row for row in list_imports(connection) if row["id"] == import_id), None)
    if found is None:
        raise UserError(f"There is no import {import_id}. `qcmonitor imports` lists them.")
    if found["voided_at"] is not None:
        raise UserError(
            f"Import {import_id} is already void. To bring its labels back, import the file again."
        )
    tasks = stored_tasks(connection, import_id=import_id)
    withdrawn = sum(count_held_only_by(connection, task, import_id) for task in tasks)
    entry.add(voids, import_id=import_id, withdrawn=withdrawn, misread=misread)
    for task in tasks:
        entry.changes(task)
    return withdrawn


def list_imports(connection: Connection, *, latest: int | None = None) -> list[RowMapping]:
    """Oldest first."""
    voiding = trail.alias()
    query = (
        select(imports, trail.c.recorded_at, trail.c.actor)
        .add_columns(voiding.c.recorded_at.label("voided_at"), voiding.c.reason.label("void_reason"))
        .select_from(imports.join(trail).outerjoin(voids, voids.c.import_id == imports.c.id))
        .outerjoin(voiding, voiding.c.id == voids.c.entry_id)
        .order_by(imports.c.id.desc())
        .limit(latest)
    )
    return list(connection.execute(query).mappings())[::-1]


class _TextColumn:
    """A dictionary-coded column. `ids` and `needed` have a last place for the code -1 of a missing cell."""

    def __init__(self, column: pd.Series) -> None:
        coded = pa.chunked_array(pa.array(column)).combine_chunks()
        self.codes = coded.indices.fill_null(-1).to_numpy()
        self.texts = coded.dictionary.cast(pa.large_string())
        parts = (self.texts[start : start + BATCH].to_pylist() for start in range(0, len(self.texts), BATCH))
        self.ids = np.concatenate([*map(ids_of, parts), [0]])
        self.needed = np.zeros(len(self.ids), bool)


class _Given:
    """A tidy frame, handed out a batch at a time with term ids in place of its text."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.texts = {name: _TextColumn(frame[name]) for name in _TEXTS}
        self.numbers = {name: frame[name].to_numpy() for name in frame.columns if name not in _TEXTS}

    def by_task(self) -> Iterator[tuple[str, int, Ints]]:
        """Each task's name, id and rows in order of time, which is the order of the table's primary key."""
        tasks = self.texts["task"]
        counts = np.bincount(tasks.codes, minlength=len(tasks.texts))
        by_code = np.split(np.argsort(tasks.codes, kind="stable"), np.cumsum(counts))
        for code in np.argsort(tasks.ids[:-1]):
            if len(rows := by_code[code]):
                order = np.argsort(self.numbers["labelled_at"][rows], kind="stable")
                yield tasks.texts[code].as_py(), int(tasks.ids[code]), rows[order]

    def columns(self, rows: Ints) -> dict[str, Array]:
        columns = {name: values[rows] for name, values in self.numbers.items()}
        columns["reading"] = columns.pop("blind") + 1
        columns["number"] += 0.0  # -0 becomes 0
        return columns | {name: text.ids[text.codes[rows]] for name, text in self.texts.items()}

    def need_terms_of(self, rows: Ints) -> None:
        """Only new labels can bring new terms, so a daily export of the whole study looks few of them up."""
        for text in self.texts.values():
            text.needed[text.codes[rows]] = True

    def add_needed_terms(self, entry: Entry) -> None:
        texts = pa.concat_arrays([text.texts.filter(text.needed[:-1]) for text in self.texts.values()])
        ids = np.concatenate([text.ids[:-1][text.needed[:-1]] for text in self.texts.values()])
        add_terms(entry, texts, ids)


def _stored_at(connection: Connection, task_id: int, times: Ints) -> LabelRows:
    """The stored rows at these sorted times, and any between them where reading the whole span is quicker."""
    span = int(times[0]), int(times[-1])
    distinct = times[np.flatnonzero(np.diff(times, prepend=span[0] - 1))]
    within = select(labels.c.id).where(labels.c.task == task_id, labels.c.labelled_at.between(*span))
    crowded = connection.scalar(within.offset(_ROWS_PER_LOOKUP * len(distinct)).limit(1)) is not None
    return label_rows(connection, task_id, between=span, at=distinct if crowded else None)


def _add_labels(entry: Entry, task_id: int, columns: dict[str, Array], ids: Ints) -> None:
    entry.add_many(labels, **columns, id=ids)
    entry.digest_so_far(labels)
    noted = {"task", "labelled_at", *columns_used_by(entry.connection, task_id)}
    names = [name for name in columns if name not in noted and not is_unused(labels, name, columns[name])]
    entry.add_many(used_columns, task=[task_id] * len(names), name=names)


def _mark_gold(entry: Entry, task_id: int, label_ids: Ints, said: Ints) -> bool:
    """`said` is 1 for gold, 0 for not gold and -1 for no word. Returns whether any label's mark changed."""
    if (said < 0).all():
        return False
    starred = np.unique(label_ids[said == 1])
    # A star is recorded again by each file that shows it, so that it outlives the voiding of one.
    was_gold = gold_labels(entry.connection, task_id)
    unstarred = np.setdiff1d(np.intersect1d(label_ids[said == 0], was_gold), starred)
    ids = np.r_[starred, unstarred]
    entry.add_many(
        gold_marks, task=[task_id] * len(ids), label_id=ids, gold=np.arange(len(ids)) < len(starred)
    )
    return len(unstarred) > 0 or not np.isin(starred, was_gold).all()


def _runs(ids: Ints) -> tuple[Ints, Ints]:
    """The first and last id of each unbroken run."""
    ids = np.sort(ids)
    breaks = np.flatnonzero(np.diff(ids) > 1)
    return ids[np.r_[0, breaks + 1]], ids[np.r_[breaks, -1]]
