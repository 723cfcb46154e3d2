"""Checks every audited row against the trail, a block at a time, and trusts nothing about what it reads."""

import json
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from sqlalchemy import ColumnElement, Connection, Double, Table, Text, func, inspect, or_, select

from qcmonitor.store.base import task_changes, trail
from qcmonitor.store.bulk import streaming_cursor
from qcmonitor.store.chain import BLOCK, NO_HASH, block_digest, link_hash
from qcmonitor.store.guards import unguarded_tables
from qcmonitor.store.schema import audited_tables

Harm = Literal["altered", "removed", "inserted", "entry altered", "entry missing", "unreadable"]
Rows = Sequence[tuple[Any, ...]]


class Block(NamedTuple):
    entry_id: int
    start: int  # how many of the entry's rows come before it
    size: int
    of_rows: int
    columns: tuple[str, ...]
    digest: str


@dataclass(frozen=True)
class Damage:
    harm: Harm
    entry_id: int  # the first entry that no longer holds
    table: str = trail.name
    block: Block | None = None
    rows: int = 0  # how many were removed or inserted


@dataclass
class Inspection:
    entries: int = 0
    rows: int = 0
    head: str = NO_HASH
    damage: Damage | None = None  # the earliest
    unguarded: list[str] = field(default_factory=list)  # tables whose append-only triggers are gone


def inspect_history(connection: Connection, progress: Callable[[str], None]) -> Inspection:
    found, tables = Inspection(), [trail, *audited_tables()]
    present = set(inspect(connection).get_table_names())
    for table in tables:
        if table.name not in present or not {column.name for column in table.c} <= _columns(
            connection, table
        ):
            return Inspection(damage=Damage("unreadable", 0, table.name))
    blocks: dict[str, list[Block]] = defaultdict(list)
    harms = [_follow_chain(connection, found, blocks)]
    for table in tables[1:]:
        progress(f"Checking {table.name}")
        harms.append(_check_rows(connection, table, blocks[table.name], found.entries))
    found.rows = sum(block.size for listed in blocks.values() for block in listed)
    # This table is not audited, but it still names the entries that were cut off the end with all their rows.
    latest = (
        connection.scalar(select(func.max(task_changes.c.entry_id))) if task_changes.name in present else 0
    )
    if isinstance(latest, int) and latest > found.entries:
        harms.append(Damage("entry missing", found.entries + 1))
    found.damage = min(filter(None, harms), key=lambda damage: damage.entry_id, default=None)
    found.unguarded = unguarded_tables(connection)
    return found


def entry_hashes(connection: Connection) -> dict[int, str]:
    with _streamed(connection, f"SELECT id, hash FROM {trail.name}") as cursor:
        return {number: str(digest) for number, digest in cursor}


def import_name(connection: Connection, entry_id: int) -> str:
    with _streamed(connection, f"SELECT name FROM imports WHERE entry_id = {entry_id:d}") as cursor:
        row = cursor.fetchone()
    return str(row[0]).encode(errors="replace").decode() if row else ""


def _columns(connection: Connection, table: Table) -> set[str]:
    with connection.exec_driver_sql(f"SELECT * FROM {table.name} LIMIT 0") as empty:
        return set(empty.keys())


def _follow_chain(connection: Connection, found: Inspection, blocks: dict[str, list[Block]]) -> Damage | None:
    """Counts the entries that hold, and collects the blocks that they cover."""
    names = [column.name for column in trail.c]
    layouts: dict[tuple[str, ...], tuple[str, ...]] = {}
    with _streamed(connection, f"SELECT {', '.join(names)} FROM {trail.name} ORDER BY id") as cursor:
        for number, row in enumerate(cursor, 1):
            link = dict(zip(names, row, strict=True))
            if link["id"] != number:
                return Damage("entry missing" if link["id"] > number else "entry altered", number)
            try:
                if link_hash(found.head, link) != link["hash"]:
                    return Damage("entry altered", number)
                for name, covered in json.loads(link["covers"]).items():
                    columns, rows = tuple(covered["columns"]), covered["rows"]
                    columns = layouts.setdefault(columns, columns)
                    blocks[name] += [
                        Block(number, start, min(BLOCK, rows - start), rows, columns, digest)
                        for start, digest in zip(range(0, rows, BLOCK), covered["blocks"], strict=True)
                    ]
            except TypeError, ValueError, KeyError, AttributeError:
                return Damage("entry altered", number)
            found.entries, found.head = number, link["hash"]
    return None


def _check_rows(connection: Connection, table: Table, blocks: Sequence[Block], entries: int) -> Damage | None:
    quote = connection.dialect.identifier_preparer.quote
    unused = _unused_columns(connection, table)
    names = [column.name for column in table.c if column.name not in unused]
    query = f"SELECT {', '.join(map(quote, names))} FROM {quote(table.name)} ORDER BY entry_id, id"

    def stray(owner: Any) -> Damage:
        if isinstance(owner, int) and 0 < owner <= entries:
            return Damage("inserted", owner, table.name, rows=_surplus(connection, table, blocks, owner))
        return Damage("entry missing", entries + 1, table.name)

    with _streamed(connection, query) as cursor:
        for block in blocks:
            rows = cursor.fetchmany(block.size)
            if _digest(table, names, rows, unused, block.columns) == block.digest:
                continue
            if surplus := _surplus(connection, table, blocks, block.entry_id):
                damage = Damage(
                    "inserted" if surplus > 0 else "removed", block.entry_id, table.name, block, abs(surplus)
                )
            else:
                damage = Damage("altered", block.entry_id, table.name, block)
            # A row that sorts before the block is not one of its own.
            owner = rows[0][names.index("entry_id")] if rows else block.entry_id
            if isinstance(owner, int | float) and owner < block.entry_id:
                return min(stray(owner), damage, key=lambda d: d.entry_id) if surplus else stray(owner)
            return damage
        rest = cursor.fetchone()
    return None if rest is None else stray(rest[names.index("entry_id")])


def _surplus(connection: Connection, table: Table, blocks: Sequence[Block], entry_id: int) -> int:
    """How many more rows an entry has than it wrote."""
    stored = connection.scalar(select(func.count()).where(table.c.entry_id == entry_id)) or 0
    return stored - sum(block.size for block in blocks if block.entry_id == entry_id)


def _unused_columns(connection: Connection, table: Table) -> dict[str, float]:
    """The optional columns that no row has filled, with the value that stands for that in a digest.

    The database checks this several times faster than the columns could be read.
    """
    filled: dict[str, ColumnElement[bool]] = {
        c.name: c.is_not(None) for c in table.c if isinstance(c.type, Double)
    }
    filled |= {c.name: c.is_distinct_from(0) for c in table.c if c.server_default is not None}
    while filled and (
        row := connection.execute(select(*filled.values()).where(or_(*filled.values())).limit(1)).first()
    ):
        filled = {name: test for (name, test), found in zip(filled.items(), row, strict=True) if not found}
    return {name: np.nan if isinstance(table.c[name].type, Double) else 0 for name in filled}


def _digest(
    table: Table, names: Sequence[str], rows: Rows, unused: Mapping[str, float], covered: Sequence[str]
) -> str | None:
    """None where a value has the wrong type, which SQLite allows."""
    read = dict(zip(names, zip(*rows, strict=True), strict=False))
    columns: dict[str, Any] = {}
    try:
        for name in covered:
            column = table.c[name]
            if name in unused:
                columns[name] = np.full(len(rows), unused[name])
            elif isinstance(column.type, Double) and not {*map(type, read[name])} <= {float, type(None)}:
                return None
            else:
                whole = not (isinstance(column.type, Double | Text) or column.nullable)
                columns[name] = array("q", read[name]) if whole else read[name]
        return block_digest(table, columns)
    except TypeError, ValueError, KeyError:
        return None


@contextmanager
def _streamed(connection: Connection, query: str) -> Iterator[Any]:
    driver: Any = connection.connection.driver_connection
    with ExitStack() as held:
        if connection.dialect.name == "sqlite":  # which holds whatever was written, UTF-8 or not
            held.callback(setattr, driver, "text_factory", str)
            driver.text_factory = lambda raw: raw.decode(errors="surrogateescape")
        yield held.enter_context(streaming_cursor(connection, query))
