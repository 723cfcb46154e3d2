"""Where each mask's file was, and whether it is still there.

The state of the files is not audited, as no figure rests on it.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Index, Row, Table, delete, func, insert, select, update

from qcmonitor.arrays import Ints
from qcmonitor.store.base import audited, metadata, text, whole
from qcmonitor.store.bulk import driver_rows, select_columns, spelt_batches
from qcmonitor.store.chain import Entry
from qcmonitor.store.results import computed
from qcmonitor.store.terms import id_of

# The latest row for a label says where its file is.
locations = audited(
    "mask_locations",
    whole("task"),
    whole("item"),
    whole("rater"),
    whole("answer"),
    whole("mask"),
    text("path"),  # from the study's folder where it lies inside that
    text("structure"),  # what followed a # in the path
    text("sha256"),  # of the file
    Index("ix_mask_locations_task_item", "task", "item"),
)
LABEL = ["item", "rater", "answer"]
_TEXTS = ["path", "structure", "sha256"]
_LOCATION = [*LABEL, "mask", *_TEXTS]

checks = Table(
    "mask_checks",
    metadata,
    whole("location", primary_key=True),
    text("stamp"),  # the file's size and times when it was last hashed
    text("trouble", index=True),  # empty where it is as imported
)


def has_locations(connection: Connection, task: str) -> bool:
    return (
        connection.scalar(select(locations.c.id).where(locations.c.task == id_of(task)).limit(1)) is not None
    )


def load_locations(connection: Connection, task: str, items: Ints) -> pd.DataFrame:
    """The latest of each label on these items."""
    columns, rows = ["id", *_LOCATION], list[tuple[Any, ...]]()
    query = f"SELECT {', '.join(columns)} FROM {locations.name} WHERE task = {id_of(task):d}"
    for some in spelt_batches(np.unique(items)):
        with driver_rows(connection, f"{query} AND item IN ({some.sql})") as found:
            rows += found
    frame = pd.DataFrame(sorted(rows), columns=columns, dtype=object)
    frame = frame.astype({name: np.int64 for name in columns if name not in _TEXTS})
    return frame.drop_duplicates(LABEL, keep="last")


def add_locations(entry: Entry, task: str, given: pd.DataFrame) -> None:
    """Stores those that differ from their label's latest."""
    stored = load_locations(entry.connection, task, given["item"].to_numpy())
    both = pd.concat([stored[_LOCATION], given[_LOCATION]])
    if len(new := given[~both.duplicated().to_numpy()[len(stored) :]]):
        columns = {name: new[name].to_numpy() for name in _LOCATION}
        entry.add_many(locations, task=np.full(len(new), id_of(task)), **columns)
        entry.digest_so_far(locations)
        entry.changes(task)


def each_path(connection: Connection, ids: Ints) -> Iterator[str]:
    """Of these locations, in no order."""
    for some in spelt_batches(ids):
        with driver_rows(connection, f"SELECT path FROM {locations.name} WHERE id IN ({some.sql})") as rows:
            yield from [path for (path,) in rows]


def latest_locations(connection: Connection, masks: Ints) -> Ints:
    """The id of the last that each of these masks has."""
    every = pd.DataFrame(select_columns(connection, select(locations.c.id, locations.c.mask)))
    return np.asarray(every[every["mask"].isin(masks)].groupby("mask")["id"].max())


def due_for_checking(connection: Connection, turn: int, most: int) -> Sequence[Row[Any]]:
    """Successive turns go round all locations, each with what its last check found."""
    rounds = -(-(connection.scalar(select(func.max(locations.c.id))) or 1) // most)
    first = turn % rounds * most + 1
    known = (func.coalesce(column, "").label(column.name) for column in (checks.c.stamp, checks.c.trouble))
    query = select(*locations.c["id", "task", "path", "sha256"], *known)
    query = query.outerjoin(checks, checks.c.location == locations.c.id)
    return connection.execute(query.where(locations.c.id.between(first, first + most - 1))).all()


def save_checks(connection: Connection, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(delete(checks).where(checks.c.location.in_([row["location"] for row in rows])))
    connection.execute(insert(checks), list(rows))


def troubled(connection: Connection, trouble: str) -> Ints:
    """The ids of locations."""
    return select_columns(connection, select(checks.c.location).where(checks.c.trouble == trouble))[
        "location"
    ]


def located_labels(connection: Connection, task: str) -> pd.DataFrame:
    """The id of each label's latest location."""
    query = select(*locations.c[("id", *LABEL)]).where(locations.c.task == id_of(task))
    return (
        pd.DataFrame(select_columns(connection, query)).sort_values("id").drop_duplicates(LABEL, keep="last")
    )


def have_recomputed(connection: Connection, task: str) -> None:
    """So that its remarks follow the state of its files."""
    spoilt = computed.c.fingerprint + "!"
    connection.execute(update(computed).where(computed.c.task == task).values(fingerprint=spoilt))
