"""Masks: a compact copy of each, where its file was, and the scores of pairs.

A label's answer is its mask's digest. The chain therefore covers the copy, which is checked against the
digest whenever it is read. Only the state of the files is not audited, as no figure rests on it.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from sqlalchemy import Column, Connection, Double, LargeBinary, Table, delete, insert, select, update

from qcmonitor.errors import UserError
from qcmonitor.store.base import audited, metadata, text, whole
from qcmonitor.store.bulk import driver_rows
from qcmonitor.store.chain import Entry
from qcmonitor.store.results import computed
from qcmonitor.store.terms import id_of

copies = Table(
    "mask_copies",
    metadata,
    whole("id", primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
descriptions = audited(
    "mask_contents",
    whole("mask", index=True),
    text("digest"),
    text("contents"),  # JSON: each segment's number, name and size
)

# The latest row for a label says where its file is.
locations = audited(
    "mask_locations",
    whole("task", index=True),
    whole("item"),
    whole("rater"),
    whole("answer"),
    whole("mask"),
    text("path"),  # from the study's folder where it lies inside that
    text("structure"),  # what followed a # in the path
    text("sha256"),  # of the file
)
LABEL = ["item", "rater", "answer"]

checks = Table(
    "mask_checks",
    metadata,
    whole("location", primary_key=True),
    whole("task", index=True),
    text("stamp"),  # the file's size and times when it was last hashed
    text("trouble"),  # empty where it is as imported
)

MEASURES = ("size", "reference_size", "dice", "hd95", "mean_distance", "surface_dice")
scores = audited(
    "mask_scores",
    whole("scoring", index=True),  # a hash of the task, the structure and the settings
    whole("mask"),
    whole("panel"),
    whole("dimensions"),
    whole("physical"),
    *(Column(name, Double) for name in MEASURES),
    text("problem"),  # why there are no scores
)
_SCORED = [column for column in scores.c if column.name not in ("id", "entry_id")]
_PER_QUERY, _BYTES_AT_ONCE = 5_000, 2_000_000
_ONE_COPY = "SELECT data, digest FROM mask_contents LEFT JOIN mask_copies c ON c.id = mask WHERE mask = {:d}"

Copy = tuple[int, str, Any, bytes]  # a mask's number, digest, contents and data


def add_copies(entry: Entry, given: Iterable[Copy]) -> None:
    """Stores those that are new."""
    known = select(descriptions.c.mask, descriptions.c.digest)
    for batch in _batches(given):
        query = known.where(descriptions.c.mask.in_([copy[0] for copy in batch]))
        stored, new = dict(entry.connection.execute(query).all()), []
        for number, digest, contents, data in batch:
            if number not in stored:
                new.append((number, digest, json.dumps(contents), data))
            if stored.setdefault(number, digest) != digest:
                raise UserError(f"Two masks happen to share the hash {number:x}. Change one by a voxel.")
        if new:
            numbers, digests, listed, _ = zip(*new, strict=True)
            entry.add_many(descriptions, mask=numbers, digest=digests, contents=listed)
            entry.connection.execute(insert(copies), [{"id": copy[0], "data": copy[-1]} for copy in new])


def _batches(given: Iterable[Copy]) -> Iterator[list[Copy]]:
    batch, size = [], 0
    for copy in given:
        batch.append(copy)
        size += len(copy[-1])
        if size >= _BYTES_AT_ONCE or len(batch) == _PER_QUERY:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def load_copy(connection: Connection, number: int) -> tuple[bytes, str]:
    """Its data, which is empty where it was lost, and its digest."""
    with driver_rows(connection, _ONE_COPY.format(number)) as rows:
        [(data, digest)] = rows
    return data if isinstance(data, bytes) else b"", digest


def mask_paths(connection: Connection) -> dict[int, str]:
    """The latest path of each mask."""
    return dict(connection.execute(select(locations.c.mask, locations.c.path).order_by(locations.c.id)).all())


def load_contents(connection: Connection, numbers: Sequence[int]) -> dict[int, tuple[str, Any]]:
    """Each mask's digest and contents."""
    query = select(descriptions.c.mask, descriptions.c.digest, descriptions.c.contents)
    found: dict[int, tuple[str, Any]] = {}
    for start in range(0, len(numbers), _PER_QUERY):
        rows = connection.execute(query.where(descriptions.c.mask.in_(numbers[start : start + _PER_QUERY])))
        found |= {number: (digest, json.loads(contents)) for number, digest, contents in rows}
    if len(found) < len(set(numbers)):
        raise UserError("The database has lost its copy of a mask. Restore a backup.")
    return found


def load_locations(connection: Connection, task: str) -> pd.DataFrame:
    """Each label's latest, with what the last check found."""
    query = (
        select(locations, checks.c.stamp, checks.c.trouble)
        .outerjoin(checks, checks.c.location == locations.c.id)
        .where(locations.c.task == id_of(task))
        .order_by(locations.c.id)
    )
    found = _frame(connection, query).drop_duplicates(LABEL, keep="last")
    return found.fillna({"stamp": "", "trouble": ""})


def save_checks(connection: Connection, task: str, rows: Sequence[Mapping[str, Any]], *, news: bool) -> None:
    """`news` has the task recomputed, so that its remarks follow."""
    for start in range(0, len(rows), _PER_QUERY):
        some = [row["location"] for row in rows[start : start + _PER_QUERY]]
        connection.execute(delete(checks).where(checks.c.location.in_(some)))
    connection.execute(insert(checks).values(task=id_of(task)), list(rows))
    if news:
        spoilt = computed.c.fingerprint + "!"
        connection.execute(update(computed).where(computed.c.task == task).values(fingerprint=spoilt))


def load_scores(connection: Connection, scoring: int) -> pd.DataFrame:
    return _frame(connection, select(*_SCORED).where(scores.c.scoring == scoring))


def add_scores(entry: Entry, rows: Sequence[Mapping[str, Any]]) -> None:
    entry.add_many(scores, **{column.name: [row[column.name] for row in rows] for column in _SCORED})


def _frame(connection: Connection, query: Any) -> pd.DataFrame:
    kinds = {column.name: column.type.python_type for column in query.selected_columns}
    frame = pd.DataFrame(connection.execute(query).all(), columns=list(kinds))
    return frame.astype({name: object if kind is str else kind for name, kind in kinds.items()})
