"""Columns of NumPy arrays, kept small because memory sets the size of the largest task.

Never write to a column, as it may be shared, and widen a narrow number before multiplying it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from qcmonitor.paging import paged

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Bools = NDArray[np.bool_]


def compact(values: NDArray[Any], kind: DTypeLike | None = None) -> NDArray[Any]:
    """The values as `kind`. Where they are all alike, only one of them is kept in memory."""
    least, most = (values.min(), values.max()) if len(values) else (0, 1)
    if least == most or (np.isnan(least) and np.isnan(values).all()):
        return np.broadcast_to(np.array(least, kind), len(values))
    return np.asarray(values, kind)


def kept(values: NDArray[Any], kind: DTypeLike | None = None) -> NDArray[Any]:
    """A column to hold on to: compact, or else paged."""
    column = compact(values, kind)
    return paged(column) if any(column.strides) else column


def narrow(numbers: NDArray[Any]) -> Ints:
    """Whole numbers in the least memory that holds them, for keeping: arithmetic on them can overflow."""
    largest = max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))
    return numbers.astype(np.min_scalar_type(-largest - 1), copy=False)


def shared(values: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    """`other` where it has the same values, so that they are kept once."""
    return other if np.array_equal(values, other, equal_nan=True) else values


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

    def kept_copy(self, rows: NDArray[Any]) -> Self:
        """Of rows that may be a large part of a very large task."""
        return type(self)(*(kept(column[rows]) for column in vars(self).values()))

    def where(self, chosen: Bools) -> Self:
        """The chosen rows, with no copy made where that is all of them."""
        return self if chosen.all() else self[np.flatnonzero(chosen)]
