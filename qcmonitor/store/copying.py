"""Copies a whole study from one database to another, row for row, so that its hash chain still holds."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, literal, select

from qcmonitor.errors import UserError
from qcmonitor.store.inserting import insert_columns
from qcmonitor.store.schema import metadata

_ROWS_AT_ONCE = 20_000


def copy_tables(source: Connection, target: Connection, progress: Callable[[str], None]) -> int:
    """Into an empty schema. Reads every row back before returning how many there are."""
    for table in metadata.sorted_tables:
        if target.scalar(select(literal(1)).select_from(table).limit(1)):
            raise UserError("That database already holds a study. Create an empty one; nothing was changed.")
    total = 0
    for table in metadata.sorted_tables:
        progress(f"Copying {table.name}")
        copied = checksum = 0
        for rows in _batches(source, table):
            cells = np.array(rows, object)
            insert_columns(target, table, {column.name: cells[:, i] for i, column in enumerate(table.c)})
            copied, checksum = copied + len(rows), checksum + sum(map(hash, rows))
        if checksum != sum(sum(map(hash, rows)) for rows in _batches(target, table)):
            raise UserError(f"The copy of {table.name} differs from its source, so nothing was changed.")
        total += copied
    return total


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[tuple[Any, ...]]]:
    query = select(table).order_by(*table.primary_key).execution_options(yield_per=_ROWS_AT_ONCE)
    for rows in connection.execute(query).partitions():
        yield list(map(tuple, rows))
