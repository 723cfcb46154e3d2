"""Rows read as arrays, through the driver: SQLAlchemy's own row handling is three times slower."""

from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Double, Select

Array = NDArray[Any]


def select_columns(connection: Connection, query: Select[Any]) -> dict[str, Array]:
    """For queries of numbers only. NULL is read as NaN."""
    layout = [(str(c.name), "f8" if isinstance(c.type, Double) else "i8") for c in query.selected_columns]
    cursor: Any = connection.connection.cursor()
    with closing(cursor):
        cursor.execute(str(query.compile(connection, compile_kwargs={"literal_binds": True})))
        rows = np.fromiter(cursor, layout)
    return {name: np.ascontiguousarray(rows[name]) for name, _ in layout}
