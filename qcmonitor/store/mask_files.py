"""Where each mask's file was, and whether it is still there.

The state of the files is not audited, as no figure rests on it.
"""

from collections.abc import Iterator, Mapping
from itertools import batched

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Index, Table, delete, insert, select, update
lazy from sqlalchemy.dialects import postgresql, sqlite

from qcmonitor.arrays import Ints
from qcmonitor.lookups import distinct
from qcmonitor.store.base import audited, metadata, text, whole
from qcmonitor.store.bulk import rows_among, select_columns
from qcmonitor.store.chain import Entry
from qcmonitor.store.inserting import BATCH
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
turns = Table("mask_check_turns", metadata, text("task", primary_key=True), whole("last_item"))


def has_locations(connection: Connection, task: str) -> bool:
    return (
        connection.scalar(select(locations.c.id).where(locations.c.task == id_of(task)).limit(1)) is not None
    )


def load_locations(connection: Connection, task: str, items: Ints) -> pd.DataFrame:
    """The latest of each label on these items."""
    columns = ["id", *_LOCATION]
    query = select(*locations.c[*columns]).where(locations.c.task == id_of(task))
    rows = rows_among(connection, query, locations.c.item, distinct(items))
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
    return (path for (path,) in rows_among(connection, select(locations.c.path), locations.c.id, ids))


def latest_locations(connection: Connection, masks: Ints) -> Ints:
    """The id of the last that each of these masks has."""
    every = pd.DataFrame(select_columns(connection, select(locations.c.id, locations.c.mask)))
    return np.asarray(every[every["mask"].isin(masks)].groupby("mask")["id"].max())


def items_due(connection: Connection, task: str, most: int) -> Ints:
    """The next so many in turn, whose files are to be checked."""
    query = select(locations.c.item).distinct().where(locations.c.task == id_of(task))
    if (last := connection.scalar(select(turns.c.last_item).where(turns.c.task == task))) is not None:
        query = query.where(locations.c.item > last)
    return select_columns(connection, query.order_by(locations.c.item).limit(most))["item"]


def end_turn(connection: Connection, task: str, last_item: int | None) -> None:
    """With None, the next turn starts from the first item."""
    connection.execute(delete(turns).where(turns.c.task == task))
    if last_item is not None:
        connection.execute(insert(turns).values(task=task, last_item=last_item))


def load_checks(connection: Connection, ids: Ints) -> dict[int, tuple[str, str]]:
    """The stamp and trouble of those locations that have been checked."""
    rows = rows_among(connection, select(checks), checks.c.location, ids)
    return {location: (stamp, trouble) for location, stamp, trouble in rows}


def save_checks(connection: Connection, found: Mapping[int, tuple[str, str]]) -> None:
    new = (postgresql if connection.dialect.name == "postgresql" else sqlite).insert(checks)
    replacing = new.on_conflict_do_update(index_elements=["location"], set_=dict(new.excluded))
    for some in batched(found, BATCH, strict=False):
        rows = [dict(zip(checks.c.keys(), (one, *found[one]), strict=True)) for one in some]
        connection.execute(replacing, rows)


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
