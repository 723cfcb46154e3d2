"""Rows read in bulk, through the driver: SQLAlchemy's own row handling is three times slower."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Double, Select

Array = NDArray[Any]
_PER_QUERY = 10_000


class Spelt(NamedTuple):
    numbers: list[int]
    sql: str  # for IN (...)


def spelt_batches(numbers: Array) -> Iterator[Spelt]:
    """Whole numbers are safe to spell out, and binding so many would take longer than the query."""
    for start in range(0, len(numbers), _PER_QUERY):
        some = np.asarray(numbers[start : start + _PER_QUERY], np.int64).tolist()
        yield Spelt(some, ",".join(map(str, some)))


def rows_among(connection: Connection, sql: str, numbers: Array) -> Iterator[tuple[Any, ...]]:
    """`sql` ends in the column that must hold one of the numbers."""
    for some in spelt_batches(numbers):
        with driver_rows(connection, f"{sql} IN ({some.sql})") as rows:
            found = list(rows)
        yield from found


def select_columns(connection: Connection, query: Select[Any], *, long: bool = False) -> dict[str, Array]:
    """For queries of numbers only. NULL is read as NaN. Say `long` where there may be millions of rows."""
    layout = [(str(c.name), "f8" if isinstance(c.type, Double) else "i8") for c in query.selected_columns]
    sql = str(query.compile(connection, compile_kwargs={"literal_binds": True}))
    read = _rows_from_server if long and connection.dialect.name == "postgresql" else driver_rows
    with read(connection, sql) as found:
        rows = np.fromiter(found, layout)
    return {name: np.ascontiguousarray(rows[name]) for name, _ in layout}


@contextmanager
def driver_rows(connection: Connection, sql: str) -> Iterator[Iterator[tuple[Any, ...]]]:
    """Plain tuples. The query takes no parameters, so it must hold no text of a user's."""
    cursor: Any = connection.connection.cursor()
    with closing(cursor):
        cursor.execute(sql)
        yield iter(cursor)


@contextmanager
def _rows_from_server(connection: Connection, sql: str) -> Iterator[Iterator[tuple[Any, ...]]]:
    """An ordinary cursor of psycopg's holds the whole result, at over twice the size of its arrays."""
    driver: Any = connection.connection.driver_connection
    with driver.cursor(name="bulk") as cursor:
        yield chain.from_iterable(iter(partial(cursor.execute(sql).fetchmany, _PER_QUERY), []))
