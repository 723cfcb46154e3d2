"""Rows read in bulk, through the driver: SQLAlchemy's own row handling is three times slower."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Double, Select

Array = NDArray[Any]
_PER_QUERY = 10_000


class Spelt(NamedTuple):
    numbers: list[int]
    sql: str  # for IN (...)


def spelt(numbers: Array) -> Spelt:
    """Whole numbers are safe to spell out, and binding so many would take longer than the query."""
    whole = np.asarray(numbers, np.int64).tolist()
    return Spelt(whole, ",".join(map(str, whole)))


def spelt_batches(numbers: Array) -> Iterator[Spelt]:
    return (spelt(numbers[start : start + _PER_QUERY]) for start in range(0, len(numbers), _PER_QUERY))


def rows_among(connection: Connection, sql: str, numbers: Array) -> Iterator[tuple[Any, ...]]:
    """`sql` ends in the column that must hold one of the numbers."""
    for some in spelt_batches(numbers):
        query = _probing(sql, some) if connection.dialect.name == "postgresql" else f"{sql} IN ({some.sql})"
        with driver_rows(connection, query) as rows:
            found = list(rows)
        yield from found


def _probing(sql: str, some: Spelt) -> str:
    """Given a long list, PostgreSQL scans the table. OFFSET 0 keeps it to one look-up for each number."""
    wanted = f"(SELECT DISTINCT unnest('{{{some.sql}}}'::bigint[]) AS one ORDER BY one) AS wanted"
    return f"SELECT found.* FROM {wanted}, LATERAL ({sql} = wanted.one OFFSET 0) AS found"


def select_columns(connection: Connection, query: Select[Any], *, room: int = 0) -> dict[str, Array]:
    """For queries of numbers only. NULL is read as NaN. Making `room` for enough rows saves copying them."""
    layout = [(str(c.name), "f8" if isinstance(c.type, Double) else "i8") for c in query.selected_columns]
    sql = str(query.compile(connection, compile_kwargs={"literal_binds": True}))
    columns, count = {name: np.empty(room, kind) for name, kind in layout}, 0
    with streaming_cursor(connection, sql) as cursor:
        # Iterating over psycopg's cursor would run Python code for every row.
        batches = iter(partial(cursor.fetchmany, _PER_QUERY), [])
        rows = chain.from_iterable(batches) if connection.dialect.name == "postgresql" else cursor
        while len(some := np.fromiter(islice(rows, _PER_QUERY), layout)):
            start, count = count, count + len(some)
            for name, column in columns.items():
                if count > len(column):
                    column.resize(count + start // 2, refcheck=False)
                column[start:count] = some[name]
    for column in columns.values():
        column.resize(count, refcheck=False)
    return columns


@contextmanager
def driver_rows(connection: Connection, sql: str) -> Iterator[Iterator[tuple[Any, ...]]]:
    """Plain tuples. The query takes no parameters, so it must hold no text of a user's."""
    cursor: Any = connection.connection.cursor()
    with closing(cursor):
        cursor.execute(sql)
        yield iter(cursor)


@contextmanager
def streaming_cursor(connection: Connection, sql: str) -> Iterator[Any]:
    """Likewise, but holding few rows at a time. A connection can have one of these open."""
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "postgresql":
        cursor = driver.cursor(name="bulk")  # without a name, it would hold the whole result
        cursor.itersize = _PER_QUERY
    else:
        cursor = driver.cursor()
    with closing(cursor):
        yield cursor.execute(sql)
