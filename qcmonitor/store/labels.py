"""Reads a task's labels back as they stand, or as they stood at an earlier entry of the trail."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, Table, func, select

from qcmonitor.allocator import give_back
from qcmonitor.arrays import Bools, Columns, Floats, Ints, compact
from qcmonitor.lookups import among
from qcmonitor.store.base import trail
from qcmonitor.store.bulk import Array, select_columns, where_among
from qcmonitor.store.label_tables import (
    DETAILS,
    corrections,
    gold_marks,
    holdings,
    imports,
    labels,
    used_columns,
    voids,
)
from qcmonitor.store.terms import id_of, ids_of, texts_of

NOW = 2**62  # later than any entry
_EVER = (-NOW, NOW)


@dataclass(frozen=True)
class LabelRows(Columns):
    """Rows of `labels` in order of time and receipt. Text is given by term id."""

    labelled_at: Ints
    id: Ints
    entry_id: Ints
    item: Ints
    rater: Ints
    answer: Ints
    number: Floats
    tier: Ints
    subject: Ints
    condition: Ints
    probability: Floats
    purpose: Ints
    reading: Ints
    repeats: Ints
    live: Bools  # some unvoided import holds it

    @property
    def original(self) -> Ints:
        return np.where(self.repeats > 0, self.repeats, self.id)

    def rows_of(self, ids: Ints) -> Ints:
        order = np.argsort(self.id, kind="stable")
        return order[np.searchsorted(self.id, ids, sorter=order)]


@dataclass(frozen=True)
class Corrections(Columns):
    """In the order made."""

    row: Ints  # of the task's labels
    entry_id: Ints
    recorded_at: Ints
    answer: Ints
    number: Floats


@dataclass(frozen=True)
class TaskLabels:
    """One row per label, voided ones included, with the answer first given."""

    rows: LabelRows
    corrections: Corrections
    gold: Bools
    voided_at: Ints  # when a label was withdrawn; 0 where it is live or was misread

    def corrected(self) -> LabelRows:
        answer, number = self.rows.answer.copy(), self.rows.number.copy()
        answer[self.corrections.row] = self.corrections.answer  # the latest is written last
        number[self.corrections.row] = self.corrections.number
        return replace(self.rows, answer=answer, number=number)

    def on_items_of(self, some: Bools) -> TaskLabels:
        """The labels on any item that one of these is on."""
        chosen = np.flatnonzero(among(self.rows.item, self.rows.item[some]))
        changes = self.corrections[among(self.corrections.row, chosen)]
        changes = replace(changes, row=chosen.searchsorted(changes.row))
        return TaskLabels(self.rows.kept_copy(chosen), changes, self.gold[chosen], self.voided_at[chosen])


def load_labels(
    connection: Connection,
    task: str,
    *,
    up_to: int = NOW,
    between: tuple[int, int] = _EVER,
    items: Ints | None = None,
    raters: Ints | None = None,
) -> TaskLabels:
    """All of them, or only those made `between` two times, on a few `items` or by a few `raters`."""
    give_back()
    task_id = id_of(task)
    rows = label_rows(connection, task_id, up_to=up_to, between=between, items=items, raters=raters)
    voided_at = np.zeros(len(rows), np.int64)
    if not rows.live.all():
        held = _holdings(connection, task_id, up_to, int(rows.id.min()))
        for when in np.unique(held["withdrawn_at"]):
            voided_at[_within(rows.id, held, held["withdrawn_at"] == when) & ~rows.live] = when
    if rows.repeats.any():
        rows, voided_at = _merged(rows), voided_at[rows.repeats == 0]
        voided_at[rows.live] = 0
    made = select_columns(
        connection,
        _of_task(corrections, task_id, up_to, "label_id", "entry_id", "answer", "number")
        .add_columns(trail.c.recorded_at)
        .join(trail),
    )
    if len(made["label_id"]):
        loaded = np.isin(made["label_id"], rows.id)
        made = {name: values[loaded] for name, values in made.items()}
    marked = gold_labels(connection, task_id, up_to=up_to)
    changes = Corrections(row=rows.rows_of(made.pop("label_id")), **made)
    return TaskLabels(rows, changes, np.isin(rows.id, marked), compact(voided_at))


def label_rows(
    connection: Connection,
    task_id: int,
    *,
    up_to: int = NOW,
    between: tuple[int, int] = _EVER,
    at: Ints | None = None,
    items: Ints | None = None,
    raters: Ints | None = None,
) -> LabelRows:
    known = select(imports.c.last_label, imports.c.entry_id).where(imports.c.entry_id <= up_to)
    newest = connection.scalar(known.order_by(imports.c.id.desc()).limit(1)) or 0
    query = select(*(labels.c[name] for name in ("labelled_at", "id", *columns_used_by(connection, task_id))))
    query = query.where(labels.c.task == task_id, labels.c.id <= newest)
    for column, wanted in ((labels.c.item, items), (labels.c.rater, raters)):
        if wanted is not None:
            query = query.where(column.in_(wanted.tolist()))
    if at is None:  # Given both conditions, SQLite would scan the whole span.
        query = query.where(labels.c.labelled_at.between(*between))
    else:
        query = where_among(connection, query, labels.c.labelled_at, at)
    query = query.order_by(query.selected_columns.labelled_at, query.selected_columns.id)
    whole = between == _EVER and at is None and items is None and raters is None
    columns = select_columns(connection, query, room=newest if whole else 0)
    # Earlier imports are left unread, as a study fed by webhooks has one for every label.
    count, oldest = len(columns["id"]), int(columns["id"].min(initial=NOW))
    since = known.where(imports.c.last_label >= oldest).order_by(imports.c.id)
    last_label, entry_id = select_columns(connection, since).values()
    columns["entry_id"] = entry_id[np.searchsorted(last_label, columns["id"])]
    for column in labels.c:
        if column.name not in ("task", *columns):
            columns[column.name] = np.broadcast_to(np.nan if column.nullable else 0, count)
    held = _holdings(connection, task_id, up_to, oldest)
    return LabelRows(**columns, live=_within(columns["id"], held, held["voided"] == 0))


def logins_on(connection: Connection, task: str, is_wanted: Callable[[str], bool]) -> Ints:
    """The term ids of the wanted ones among all who have a label on the task, voided or not."""
    every = connection.scalars(select(labels.c.rater).where(labels.c.task == id_of(task)).distinct()).all()
    return np.array([one for one, login in texts_of(connection, every).items() if is_wanted(login)], np.int64)


def columns_used_by(connection: Connection, task_id: int) -> list[str]:
    return list(connection.scalars(select(used_columns.c.name).where(used_columns.c.task == task_id)))


def gold_labels(connection: Connection, task_id: int, *, up_to: int = NOW) -> Ints:
    """The labels whose latest mark is gold. Voiding an import takes back the marks that it made."""
    voided = select(imports.c.entry_id).join(voids).where(voids.c.entry_id <= up_to)
    query = _of_task(gold_marks, task_id, up_to, "label_id", "gold").where(
        gold_marks.c.entry_id.not_in(voided)
    )
    marks = select_columns(connection, query)
    ids, latest = np.unique(marks["label_id"][::-1], return_index=True)
    return ids.compress(marks["gold"][::-1][latest] == 1)


def stored_tasks(connection: Connection, *, import_id: int | None = None) -> list[str]:
    query = select(holdings.c.task).distinct()
    if import_id is not None:
        query = query.where(holdings.c.import_id == import_id)
    return sorted(texts_of(connection, connection.scalars(query).all()).values())


def has_live_labels(connection: Connection, task: str) -> bool:
    unvoided = holdings.c.import_id.not_in(select(voids.c.import_id))
    held = select(holdings.c.id).where(holdings.c.task == id_of(task), unvoided)
    return connection.scalar(held.limit(1)) is not None


def names_in_live_labels(connection: Connection, names: list[str]) -> set[str]:
    """Those that are a live label's item, rater, subject or condition. It is quick where none is stored."""
    stored, found = texts_of(connection, ids_of(names)), set[str]()
    for task in stored_tasks(connection) if stored else ():
        rows = label_rows(connection, id_of(task))
        for column in (rows.item, rows.rater, rows.subject, rows.condition):
            found.update(map(stored.__getitem__, np.intersect1d(column[rows.live], list(stored)).tolist()))
    return found


def count_labels(connection: Connection, *, up_to: int = NOW) -> int:
    """Live labels."""
    stored, withdrawn = (
        connection.scalar(select(func.sum(column)).where(column.table.c.entry_id <= up_to)) or 0
        for column in (imports.c.stored, voids.c.withdrawn)
    )
    return int(stored - withdrawn)


def count_held_only_by(connection: Connection, task: str, import_id: int) -> int:
    held, rows = _holdings(connection, id_of(task), NOW), label_rows(connection, id_of(task))
    by_others = _within(rows.id, held, (held["voided"] == 0) & (held["import_id"] != import_id))
    held_only = np.zeros(rows.id.max(initial=0) + 1, bool)
    held_only[rows.original[rows.live]] = True
    held_only[rows.original[by_others]] = False
    return int(held_only.sum())


def recorded_times(connection: Connection, entry_ids: Ints) -> Ints:
    entries = select_columns(connection, select(trail.c.id, trail.c.recorded_at).order_by(trail.c.id))
    return entries["recorded_at"][np.searchsorted(entries["id"], entry_ids)]


def _of_task(table: Table, task_id: int, up_to: int, *names: str) -> Select[Any]:
    query = select(*(table.c[name] for name in names))
    return query.where(table.c.task == task_id, table.c.entry_id <= up_to).order_by(table.c.id)


def _holdings(connection: Connection, task_id: int, up_to: int, oldest: int = 0) -> dict[str, Array]:
    return select_columns(
        connection,
        _of_task(holdings, task_id, up_to, "import_id", "first_label", "last_label")
        .where(holdings.c.last_label >= oldest)
        .add_columns(
            func.coalesce(voids.c.id, 0).label("voided"),
            func.coalesce(trail.c.recorded_at * (1 - voids.c.misread), 0).label("withdrawn_at"),
        )
        .outerjoin(voids, (voids.c.import_id == holdings.c.import_id) & (voids.c.entry_id <= up_to))
        .outerjoin(trail, trail.c.id == voids.c.entry_id),
    )


def _within(ids: Ints, held: dict[str, Array], chosen: Bools) -> Bools:
    begun = np.searchsorted(np.sort(held["first_label"][chosen]), ids, side="right")
    ended = np.searchsorted(np.sort(held["last_label"][chosen]), ids, side="left")
    return begun > ended


def _merged(rows: LabelRows) -> LabelRows:
    """Each label with all the details that its live rows give, which imports have kept from conflicting."""
    merged = rows[rows.repeats == 0]
    place = merged.rows_of(rows.original)
    merged.live[place[rows.live]] = True
    counts = rows.live | ~merged.live[place]
    for name in DETAILS:
        given, column = getattr(rows, name), getattr(merged, name)
        column[:] = np.nan if given.dtype.kind == "f" else 0
        stated = np.flatnonzero(counts & (np.nan_to_num(given) != 0))
        stated = stated[np.argsort(given[stated])]  # by value, so that the order of imports cannot matter
        column[place[stated]] = given[stated]
    return merged
