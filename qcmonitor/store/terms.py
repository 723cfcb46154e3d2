"""The text behind the numbers in a label: tasks, items, raters, subjects, conditions and answers.

A term's id is a hash of its text, so it is the same in every study whatever the order of imports.
"""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

import numpy as np
from sqlalchemy import Connection, select
lazy import pyarrow as pa

from qcmonitor.arrays import Ints
from qcmonitor.errors import UserError
from qcmonitor.lookups import distinct, stretches
from qcmonitor.store.base import audited, text
from qcmonitor.store.bulk import in_batches, rows_among
from qcmonitor.store.chain import Entry
from qcmonitor.store.inserting import BATCH

terms = audited("terms", text("text"), bulk=True)
_HASH = blake2b(digest_size=8)


def ids_of(texts: Iterable[str]) -> Ints:
    digests = bytearray()
    for one in texts:
        hashed = _HASH.copy()  # twice as fast as setting up a new one
        hashed.update(one.encode())
        digests += hashed.digest()
    return np.frombuffer(digests, "<i8")


def id_of(text: str) -> int:
    return int(ids_of([text])[0])


def texts_of(connection: Connection, ids: Ints | Sequence[int]) -> dict[int, str]:
    """Ids that are not stored are left out."""
    wanted = distinct(np.asarray(ids, np.int64))
    return dict(rows_among(connection, select(terms.c.id, terms.c.text), terms.c.id, wanted))


def each_text(connection: Connection, ids: Ints) -> Iterator[str]:
    """In the order given, with few in memory at a time. Sorted ids are found fastest."""
    for some in in_batches(ids):
        yield from map(texts_of(connection, some).__getitem__, some.tolist())


def add_terms(entry: Entry, texts: Sequence[str] | pa.Array, ids: Ints) -> None:
    """Store those of the texts that are new. A text may be given twice."""
    every, order = pa.array(texts, pa.large_string()), np.argsort(ids)
    any_stored = entry.connection.scalar(select(terms.c.id).limit(1)) is not None
    for batch in stretches(ids[order], BATCH):
        given = every.take(order[batch]).to_numpy(zero_copy_only=False)
        some, first, which = np.unique(ids[order[batch]], return_index=True, return_inverse=True)
        stored = texts_of(entry.connection, some) if any_stored else {}
        known = np.isin(some, np.fromiter(stored, np.int64))
        meant = given[first]
        meant[known] = [stored[number] for number in some[known].tolist()]
        if len(clashes := np.flatnonzero(meant[which] != given)):
            one, other = given[clashes[0]], meant[which[clashes[0]]]
            raise UserError(
                f"{one!r} and {other!r} happen to share a 64-bit hash. Rename the first and try again."
            )
        entry.add_many(terms, id=some[~known], text=meant[~known])
        entry.digest_so_far(terms)
