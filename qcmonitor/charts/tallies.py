"""Running sums by key, worked out for a block of comparisons and then taken in part by part."""

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints, narrow
from qcmonitor.charts.running_sums import Groups
from qcmonitor.paging import paged


class Sums:
    def __init__(self, entries: int, width: int) -> None:
        self.table = np.zeros((entries, width + 1))

    def _before(
        self, key: Ints, entry: Ints, stored: Floats, counted: Floats, values: tuple[Floats, ...]
    ) -> list[Floats]:
        """The count, and the sum of each array of values, over the earlier rows with each row's key."""
        added = np.concatenate([counted[None], *values])
        added[1:] *= counted
        sums = Groups.of(key).before(added)
        sums += stored.T
        self._pending = entry, sums, added
        width = len(values[0])
        return [sums[:1], *(sums[row : row + width] for row in range(1, len(sums), width))]

    def keep(self, part: slice) -> None:
        """Take in the next part of the rows last asked about."""
        entry, sums, added = self._pending
        rows, last = np.arange(len(entry))[part], np.empty(len(self.table), np.int64)
        last[entry[part]] = rows  # the last of a repeated entry stays
        rows = rows[last[entry[part]] == rows]
        self.table[entry[rows]] = (sums.take(rows, 1) + added.take(rows, 1)).T


class Tally(Sums):
    """Each key has a second entry, used while a party involved is under an alert."""

    def __init__(self, key: Ints, width: int) -> None:
        super().__init__(2 * int(key.max()) + 2, width)
        self.key = paged(narrow(key))

    def before(self, rows: slice, aside: Bools, counted: Floats, *values: Floats) -> list[Floats]:
        key = 2 * self.key[rows].astype(np.int64) + aside
        return self._before(key, key, self.table.take(key, 0), counted, values)

    def forget(self, rows: Ints, aside: bool) -> None:
        self.table[2 * self.key[rows].astype(np.int64) + aside] = 0


class PassingTally(Sums):
    """For keys as many as subjects, each soon over: a new key takes the entry of one that has ended."""

    def __init__(self, key: Ints, width: int) -> None:
        rows = np.arange(len(key), dtype=np.int32)
        first, last = np.zeros((2, int(key.max()) + 1), np.int32)
        first[key[::-1]], last[key] = rows[::-1], rows
        first, last = first[key], last[key]
        recurs = first < last
        begun = np.cumsum(recurs & (first == rows), dtype=np.int32)
        entries = int((begun[last] - begun[first])[recurs].max(initial=0)) + 1
        super().__init__(entries + 1, width)
        self.first = paged(narrow(first))
        self.entry = paged(narrow(np.where(recurs, begun[first] % entries, entries)))  # the spare is unread

    def before(self, rows: slice, counted: Floats, *values: Floats) -> list[Floats]:
        first, entry = self.first[rows].astype(np.int64), self.entry[rows].astype(np.int64)
        stored = self.table.take(entry, 0)
        stored[first >= rows.start] = 0
        return self._before(first - first.min(), entry, stored, counted, values)
