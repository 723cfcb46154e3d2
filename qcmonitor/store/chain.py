"""The audit trail: each write is an entry whose hash covers its rows and the entry before it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import numpy as np
from sqlalchemy import Connection, Double, Row, Table, Text, delete, func, insert, select

from qcmonitor.store.base import task_changes, trail
from qcmonitor.store.bulk import Array
from qcmonitor.store.inserting import insert_columns

BLOCK = 10_000
NO_HASH = "0" * 64


def head(connection: Connection) -> Row[Any] | None:
    return connection.execute(select(trail).order_by(trail.c.id.desc()).limit(1)).first()


def last_entry_at(connection: Connection, moment: int) -> int:
    """The last entry recorded by then, or 0."""
    return connection.scalar(select(func.max(trail.c.id)).where(trail.c.recorded_at <= moment)) or 0


def link_hash(previous: str, link: Mapping[Any, Any]) -> str:
    fields = [link[name] for name in ("id", "recorded_at", "actor", "action", "reason", "covers")]
    return sha256(json.dumps([previous, *fields]).encode()).hexdigest()


def block_digest(table: Table, columns: Mapping[str, Sequence[Any] | Array]) -> str:
    """The same for rows about to be written and for rows read back from either database."""
    digest = sha256()
    for name, values in columns.items():
        column = table.c[name]
        if isinstance(column.type, Double):
            numbers = np.asarray(values, "<f8") + 0.0  # SQLite does not keep the sign of zero
            digest.update(np.where(np.isnan(numbers), np.nan, numbers).tobytes())
        elif isinstance(column.type, Text) or column.nullable:
            digest.update(json.dumps(values.tolist() if isinstance(values, np.ndarray) else values).encode())
        else:
            digest.update(np.asarray(values).astype("<i8", casting="safe", copy=False).tobytes())
    return digest.hexdigest()


@dataclass
class _Written:
    """One table's rows in an entry. They are digested in order of id, and then let go."""

    table: Table
    waiting: list[dict[str, Array]] = field(default_factory=list)
    digests: list[str] = field(default_factory=list)
    rows: int = 0
    last_id: int | None = None  # of the rows that are digested

    def digest(self, *, last: bool) -> None:
        """Rows that do not fill a block go on waiting, unless they are the `last`."""
        columns = {name: np.concatenate([batch[name] for batch in self.waiting]) for name in self.waiting[0]}
        if (columns["id"][1:] < columns["id"][:-1]).any():
            order = np.argsort(columns["id"])
            columns = {name: values[order] for name, values in columns.items()}
        if self.last_id is not None and (columns["id"] < self.last_id).any():
            raise RuntimeError(f"Rows of {self.table.name} came out of order, and would not verify.")
        count = len(columns["id"]) if last else len(columns["id"]) // BLOCK * BLOCK
        for start in range(0, count, BLOCK):
            block = {name: values[start : start + BLOCK] for name, values in columns.items()}
            self.digests.append(block_digest(self.table, block))
            self.last_id = int(block["id"][-1])
        self.rows += count
        self.waiting = [{name: values[count:] for name, values in columns.items()}]


class Entry:
    """One action's writes. All rows of audited tables go through here."""

    def __init__(self, connection: Connection, *, now: int, actor: str, action: str, reason: str) -> None:
        last = head(connection)
        self.connection = connection
        self.id: int = last.id + 1 if last else 1
        # A clock that is set back must not reorder history.
        self.at: int = max(now, last.recorded_at) if last else now
        self._previous = last.hash if last else NO_HASH
        self._link = {
            "id": self.id,
            "recorded_at": self.at,
            "actor": actor,
            "action": action,
            "reason": reason,
        }
        self._written: dict[Table, _Written] = {}

    def next_id(self, table: Table) -> int:
        return (self.connection.scalar(select(func.max(table.c.id))) or 0) + 1

    def add(self, table: Table, **row: Any) -> int:
        """Write one row, giving every column, and return its id."""
        columns = {name: [int(value) if isinstance(value, bool) else value] for name, value in row.items()}
        return int(self.add_many(table, **columns)[0])

    def add_many(self, table: Table, **given: Sequence[Any] | Array) -> Array:
        """Write rows, given column by column, and return their ids."""
        count = len(next(iter(given.values())))
        if "id" not in given:
            given["id"] = np.arange(count) + self.next_id(table)
        given["entry_id"] = np.broadcast_to(self.id, count)
        columns = {}
        for column in table.c:
            plain = isinstance(column.type, Text) or column.nullable
            kind: Any = float if isinstance(column.type, Double) else object if plain else np.int64
            columns[column.name] = np.asarray(given[column.name], kind)
        if count:
            insert_columns(self.connection, table, columns)
            self._written.setdefault(table, _Written(table)).waiting.append(columns)
        return columns["id"]

    def digest_so_far(self, table: Table) -> None:
        """Frees the memory of a long write. The entry's later rows of this table must have higher ids."""
        if table in self._written:
            self._written[table].digest(last=False)

    def changes(self, task: str) -> None:
        """Have the next cycle recompute this task."""
        self.connection.execute(delete(task_changes).where(task_changes.c.task == task))
        self.connection.execute(insert(task_changes).values(task=task, entry_id=self.id))

    def abandon(self) -> None:
        """Take back all that was written, as at the end of a dry run."""
        self._written.clear()
        self.connection.rollback()

    def seal(self) -> None:
        """Link what was written into the chain. An action that wrote nothing leaves no entry."""
        if not self._written:
            return
        covers = {}
        for table, written in self._written.items():
            written.digest(last=True)
            covers[table.name] = {"columns": table.c.keys(), "rows": written.rows, "blocks": written.digests}
        link = self._link | {"covers": json.dumps(covers)}
        self.connection.execute(insert(trail).values(**link, hash=link_hash(self._previous, link)))
