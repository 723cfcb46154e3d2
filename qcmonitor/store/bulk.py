"""Rows read in bulk, through the driver: SQLAlchemy's own row handling is three times slower."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Double, Select, literal_column, select, true

Array = NDArray[Any]
Query = Select[*tuple[Any, ...]]
_PER_QUERY = 10_000


def in_batches(numbers: Array) -> Iterator[Array]:
    """Of as many as one query looks up."""
    return (numbers[start : start + _PER_QUERY] for start in range(0, len(numbers), _PER_QUERY))


def where_among(connection: Connection, query: Query, column: ColumnElement[Any], numbers: Array) -> Query:
    """The query's rows that have one of the numbers in this column, found through its index."""
    # Whole numbers are safe to spell out, and binding so many would take longer than the query.
    spelt = ",".join(map(str, np.asarray(numbers, np.int64).tolist()))
    if connection.dialect.name != "postgresql":
        return query.where(column.bool_op("IN")(literal_column(f"({spelt})")))
    # Given a long list, PostgreSQL scans the table. OFFSET 0 keeps it to one look-up for each number.
    one: ColumnElement[int] = literal_column(f"unnest('{{{spelt}}}'::bigint[])").label("one")
    wanted = select(one).distinct().order_by(one).subquery("wanted")
    found = query.where(column == wanted.c.one).offset(0).lateral("found")
    return select(found).select_from(wanted.join(found, true()))


def rows_among(
    connection: Connection, query: Query, column: ColumnElement[Any], numbers: Array
) -> Iterator[tuple[Any, ...]]:
    """Likewise, for any count of numbers. The query must hold no text of a user's."""
    for some in in_batches(numbers):
        with driver_rows(connection, _sql(connection, where_among(connection, query, column, some))) as rows:
            found = list(rows)
        yield from found


def _sql(connection: Connection, query: Query) -> str:
    return str(query.compile(connection, compile_kwargs={"literal_binds": True}))


def select_columns(connection: Connection, query: Query, *, room: int = 0) -> dict[str, Array]:
    """For queries of numbers only. NULL is read as NaN. Making `room` for enough rows saves copying them."""
    layout = [(str(c.name), "f8" if isinstance(c.type, Double) else "i8") for c in query.selected_columns]
    columns, count = {name: np.empty(room, kind) for name, kind in layout}, 0
    with streaming_cursor(connection, _sql(connection, query)) as cursor:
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
