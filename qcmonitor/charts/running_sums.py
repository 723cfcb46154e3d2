"""Running sums and recursions over many groups at once. Rows lie along the last axis."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qcmonitor.arrays import Bools, Floats, Ints, narrow
from qcmonitor.lookups import serial_numbers

CEILING = 1e100  # keeps products finite; a chart that gets here signalled long before


def numbered(*columns: NDArray[Any]) -> Ints:
    """Numbers the distinct combinations of some columns of small whole numbers from 0, narrowly."""
    key, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        least = int(column.min(initial=0))
        span = int(column.max(initial=0)) - least + 1
        if span > 1:
            if size * span > 1 << 60:
                key, size = serial_numbers(key).astype(np.int64), len(key)
            key *= span
            key += column
            key -= least
            size *= span
    if size > 4 * len(key):
        return serial_numbers(key)
    used = np.zeros(size, bool)
    used[key] = True
    numbers: Ints = narrow(np.cumsum(used, dtype=np.int32) - 1)[key]
    return numbers


def between(rows: Ints, start: int, stop: int) -> Ints:
    """Those of some ascending rows from `start` and before `stop`."""
    return rows[slice(*rows.searchsorted(np.array([start, stop], rows.dtype)))]


@dataclass(frozen=True)
class Groups:
    """Rows sorted by key, keeping their order within each key."""

    order: Ints
    place: Ints  # of each row in `order`
    starts: Bools  # along `order`: the first row of a group
    first: Ints  # for each row, the place where its group starts

    @classmethod
    def of(cls, key: Ints) -> Groups:
        short = key.max(initial=0) < 1 << 16  # NumPy sorts 16-bit keys in linear time
        key = key.astype(np.uint16) if short else key
        order = key.argsort(kind="stable")
        steps = np.arange(len(key))
        place = np.empty_like(order)
        place[order] = steps
        ordered = key[order]
        starts = np.ones(len(key), bool)
        starts[1:] = ordered[1:] != ordered[:-1]
        return cls(order, place, starts, np.maximum.accumulate(steps * starts)[place])

    @property
    def rank(self) -> Ints:
        """How many earlier rows share each row's key."""
        return self.place - self.first

    def before(self, values: NDArray[Any]) -> Floats:
        """The sum over the earlier rows that share each row's key."""
        total = np.zeros((*values.shape[:-1], len(self.order) + 1))
        np.cumsum(values.take(self.order, -1), -1, out=total[..., 1:])
        sums: Floats = total.take(self.place, -1) - total.take(self.first, -1)
        return sums


def recur(factor: Floats, term: Floats) -> Floats:
    """Solves x[t] = factor[t] x[t - 1] + term[t] from 0, by odd-even reduction."""
    count = factor.shape[-1]
    if count < 2:
        return term
    second, whole = factor[..., 1::2], count - count % 2
    odd = recur(
        np.minimum(second * factor[..., :whole:2], CEILING),
        np.minimum(second * term[..., :whole:2] + term[..., 1::2], CEILING),
    )
    x = term.copy()
    x[..., 1::2] = odd
    x[..., 2::2] += np.minimum(factor[..., 2::2] * odd[..., : (count - 1) // 2], CEILING)
    return x
