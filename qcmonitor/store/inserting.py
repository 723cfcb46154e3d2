"""Writes arrays as rows through the driver, since SQLAlchemy's own row handling is three times slower."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table
lazy import pyarrow as pa
lazy import pyarrow.csv

from qcmonitor.store.bulk import Array

BATCH = 50_000
"""About how many rows are prepared and written at a time, which keeps memory flat."""

_ROWS_A_STATEMENT = 100  # SQLite takes many rows in one statement twice as fast as it takes them singly.


def insert_columns(connection: Connection, table: Table, columns: Mapping[str, Array]) -> None:
    """NaN is stored as NULL. Sort the rows by primary key first: it is nearly three times as fast."""
    used = {name: values for name, values in columns.items() if not is_unused(table, name, values)}
    quote = connection.dialect.identifier_preparer.quote
    target = f"{quote(table.name)} ({', '.join(map(quote, used))})"
    write = _copy if connection.dialect.name == "postgresql" else _insert
    with closing(connection.connection.cursor()) as cursor:
        for start in range(0, len(next(iter(used.values()))), BATCH):
            write(cursor, target, [values[start : start + BATCH] for values in used.values()])


def is_unused(table: Table, name: str, values: Array) -> bool:
    """Whether these values are all that the column would hold by default."""
    if values.dtype.kind == "f":
        return bool(np.isnan(values).all())
    return table.c[name].server_default is not None and not values.any()


def _insert(cursor: Any, target: str, columns: list[Array]) -> None:
    rows = np.column_stack([_with_nulls(values) for values in columns])
    marks, whole = f"({','.join('?' * len(columns))})", len(rows) - len(rows) % _ROWS_A_STATEMENT
    for size, part in ((_ROWS_A_STATEMENT, rows[:whole]), (1, rows[whole:])):
        if len(part):
            values = map(np.ndarray.tolist, part.reshape(-1, size * len(columns)))
            cursor.executemany(f"INSERT INTO {target} VALUES {','.join([marks] * size)}", values)


def _with_nulls(values: Array) -> Array:
    return np.where(np.isnan(values), np.array(None), values) if values.dtype.kind == "f" else values


def _copy(cursor: Any, target: str, columns: list[Array]) -> None:
    """Arrow quotes every text and writes nothing for a null, which is how PostgreSQL tells "" from NULL."""
    rows = pa.table({str(index): _for_csv(values) for index, values in enumerate(columns)})
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
    with cursor.copy(f"COPY {target} FROM STDIN (FORMAT csv, ENCODING 'UTF8')") as copy:
        copy.write(text.getvalue().to_pybytes())


def _for_csv(values: Array) -> Any:
    """NaN becomes null, and bytes take PostgreSQL's hexadecimal form."""
    if isinstance(values[0], bytes):
        return pa.array([f"\\x{data.hex()}" for data in values], pa.large_string())
    return pa.array(values, from_pandas=True)
