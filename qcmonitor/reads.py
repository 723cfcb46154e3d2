"""One task's answers and their references, as parallel arrays.

Times are microseconds since 1970 in UTC. A value is a measurement or a position in the task's categories.
Memory sets the size of the largest task, so columns are compact: never write to one, as it may be shared,
and widen a rater's or a row's number before multiplying it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]

DAY = 86_400_000_000


def compact(values: NDArray[Any], kind: DTypeLike | None = None) -> NDArray[Any]:
    """The values as `kind`. Where they are all alike, only one of them is kept in memory."""
    least, most = (values.min(), values.max()) if len(values) else (0, 1)
    if least == most or (np.isnan(least) and np.isnan(values).all()):
        return np.broadcast_to(np.array(least, kind), len(values))
    return np.asarray(values, kind)


def narrow(numbers: NDArray[Any]) -> Ints:
    """Whole numbers in the least memory that holds them, for keeping: arithmetic on them can overflow."""
    largest = max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))
    return numbers.astype(np.min_scalar_type(-largest - 1), copy=False)


def shared(values: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    """`other` where it has the same values, so that they are kept once."""
    return other if np.array_equal(values, other, equal_nan=True) else values


def serial_numbers(ids: Ints) -> Ints:
    """Numbers identifiers from 0 as they first appear. Unlike hashes, these keep neighbours together."""
    import pandas as pd

    return np.asarray(pd.factorize(ids)[0], np.int32)


def rows_by(key: Ints) -> dict[int, Ints]:
    """The rows that have each key, in order. Keys are small whole numbers, from -1."""
    shifted = narrow(key + np.int32(1))  # short keys sort fastest
    order = shifted.argsort(kind="stable").astype(np.int32)
    counts = np.bincount(shifted)
    keys = np.flatnonzero(counts)
    return dict(zip((keys - 1).tolist(), np.split(order, counts[keys].cumsum()), strict=False))


@dataclass(frozen=True)
class Columns:
    """Arrays of one length that are filtered and reordered together."""

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, rows: NDArray[Any] | slice) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def where(self, kept: Bools) -> Self:
        """The rows that are kept, with no copy made where that is all of them."""
        return self if kept.all() else self[np.flatnonzero(kept)]


@dataclass(frozen=True)
class Reads(Columns):
    """Each rater's first routine answer on each item, in order of time, subject, item and rater."""

    time: Ints
    rater: Ints  # 0, 1, 2... in order of name
    tier: Ints
    item: Ints  # an identifier, not a position
    subject: Ints  # likewise; the item's own where no subject was given
    condition: Ints  # likewise; 0 where none was given
    value: Floats  # as its author is scored on it
    corrected: Floats  # as it serves in other raters' references
    probability: Floats  # of the item's selection for this read; NaN where no draw chose it
    blind: Bools  # made without sight of the algorithm's answer
    gold: Bools  # counts among the experts' answers, by its tier or because it was marked

    def on_items_of(self, some: Bools) -> Bools:
        """The reads on any item that one of these reads is on."""
        import pandas as pd  # its hash table is many times as fast as `np.isin`

        return np.asarray(pd.Index(self.item, copy=False).isin(self.item[some]))


@dataclass(frozen=True)
class Pairs(Columns):
    """The reads that have one kind of reference, in order of rater and then of `Reads`."""

    read: Ints  # a row of `Reads`
    rater: Ints
    time: Ints  # of the scored read
    value: Floats
    reference: Floats  # today's consensus, for estimates; NaN where it is now tied
    weight: Floats  # the inverse of the pair's chance of being drawn, for estimates
    first_at: Ints  # when the pair first existed
    first_reference: Floats  # the consensus as it stood then, for charts
    first_author: Ints  # the rater who gave that reference; -1 where several did
    first_count: Ints  # how many answers stood behind it
    blind: Bools  # neither side saw the other's answer

    def of_rater(self, rater: int) -> Self:
        ends = np.array([rater, rater + 1], self.rater.dtype)  # or all of `rater` would be converted
        return self[slice(*np.searchsorted(self.rater, ends))]

    def by_rater(self) -> Iterator[tuple[int, Self]]:
        start = 0
        while start < len(self):
            own = self.of_rater(rater := int(self.rater[start]))
            yield rater, own
            start += len(own)
