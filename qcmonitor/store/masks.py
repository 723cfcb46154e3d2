"""Masks: a compact copy of each, and the scores of pairs.

A label's answer is its mask's digest. The chain therefore covers the copy, which is checked against the
digest whenever it is read.
"""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Column, Connection, Double, LargeBinary, Table, insert, select

from qcmonitor.arrays import Ints
from qcmonitor.errors import UserError
from qcmonitor.store.base import audited, metadata, text, whole
from qcmonitor.store.bulk import Array, driver_rows, in_batches, rows_among, select_columns
from qcmonitor.store.chain import Entry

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
SCORED = ("mask", "panel", "dimensions", "physical", *MEASURES)
_PER_QUERY, _BYTES_AT_ONCE = 5_000, 2_000_000
_DESCRIBED = select(descriptions.c.mask, descriptions.c.digest, descriptions.c.contents)
# Not a join, which PostgreSQL would merge from the first copy onwards for every batch.
_COPIES = "SELECT mask, (SELECT data FROM mask_copies c WHERE c.id = mask), digest FROM mask_contents"

Copy = tuple[int, str, Any, bytes]  # a mask's number, digest, contents and data


def add_copies(entry: Entry, given: Iterable[Copy]) -> None:
    """Stores those that are new."""
    for batch in _batches(given):
        wanted = np.array([copy[0] for copy in batch])
        described = rows_among(entry.connection, _DESCRIBED, descriptions.c.mask, wanted)
        stored, new = {number: digest for number, digest, _ in described}, []
        for number, digest, contents, data in batch:
            if number not in stored:
                new.append((number, digest, json.dumps(contents), data))
            if stored.setdefault(number, digest) != digest:
                raise UserError(f"Two masks happen to share the hash {number:x}. Change one by a voxel.")
        if new:
            numbers, digests, listed, _ = zip(*new, strict=True)
            entry.add_many(descriptions, mask=numbers, digest=digests, contents=listed)
            entry.digest_so_far(descriptions)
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
    with driver_rows(connection, f"{_COPIES} WHERE mask = {number:d}") as rows:
        [(_, data, digest)] = rows
    return _data(data), digest


def each_copy(connection: Connection) -> Iterator[tuple[int, bytes, str]]:
    """Every mask's number, and what `load_copy` gives."""
    last = -1
    while True:
        with driver_rows(connection, f"{_COPIES} WHERE mask > {last:d} ORDER BY mask LIMIT 200") as rows:
            if not (some := list(rows)):
                return
        yield from ((number, _data(data), digest) for number, data, digest in some)
        last = some[-1][0]


def _data(stored: object) -> bytes:
    return stored if isinstance(stored, bytes) else b""


def each_description(connection: Connection, numbers: Ints) -> Iterator[tuple[str, Any]]:
    """The digest and contents of each of these masks, in their order."""
    for some in in_batches(numbers):
        rows = rows_among(connection, _DESCRIBED, descriptions.c.mask, some)
        found = {number: (digest, json.loads(contents)) for number, digest, contents in rows}
        if not found.keys() >= set(some.tolist()):
            raise UserError("The database has lost its copy of a mask. Restore a backup.")
        yield from map(found.__getitem__, some.tolist())


def load_scores(connection: Connection, scoring: int) -> dict[str, Array]:
    """The columns of `SCORED`."""
    return select_columns(connection, select(*scores.c[SCORED]).where(scores.c.scoring == scoring))


def scored_pairs(connection: Connection, scoring: int) -> tuple[Array, ...]:
    """The masks and the panels."""
    query = select(scores.c.mask, scores.c.panel).where(scores.c.scoring == scoring)
    return tuple(select_columns(connection, query).values())


def load_problems(connection: Connection, scoring: int) -> dict[tuple[int, int], str]:
    """By mask and panel, why a pair has no scores."""
    query = select(scores.c.mask, scores.c.panel, scores.c.problem)
    rows = connection.execute(query.where(scores.c.scoring == scoring, scores.c.problem != ""))
    return {(mask, panel): sys.intern(problem) for mask, panel, problem in rows}


def add_scores(entry: Entry, rows: Sequence[Mapping[str, Any]]) -> None:
    entry.add_many(scores, **{name: [row[name] for row in rows] for name in ("scoring", *SCORED, "problem")})
