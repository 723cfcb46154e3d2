"""Rebuilds the frame of each of a task's draws for one tier, from the stored differences."""

from collections.abc import Iterator, Sequence

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.lookups import distinct, places_in
from qcmonitor.store.draws import OUT, TaskDraw

NEVER = -1


class Frame:
    """Every item that was ever in the frame, in order of id, as it stands at one point of `replay`.

    An item keeps a stratum after it is drawn or read, since its weight depends on the chance that it would
    have had in later draws.
    """

    def __init__(self, draws: Sequence[TaskDraw], also: Ints | None = None) -> None:
        """`also` adds items that no draw has seen."""
        self.draws = draws
        unseen = np.empty(0, np.int64) if also is None else also
        self.item: Ints = distinct(np.concatenate([unseen, *(draw.changes.item for draw in draws)]))
        self.keys: dict[tuple[str, str, str], int] = {}
        self.stratum = np.full(len(self.item), OUT)  # a value of `keys`
        self.withheld = np.zeros(len(self.item), bool)
        self.drawn = np.zeros(len(self.item), bool)
        self.cohort = np.full(len(self.item), NEVER)  # the first of the draws in which it had a chance

    def replay(self) -> Iterator[TaskDraw]:
        """Yields each draw while the frame stands as that draw found it."""
        for number, draw in enumerate(self.draws):
            codes = np.array([*(self.code(stratum.key) for stratum in draw.strata), OUT])
            rows = self.rows_of(draw.changes.item)
            self.stratum[rows], self.withheld[rows] = codes[draw.changes.stratum], draw.changes.withheld
            self._position = np.full(len(self.keys) + 1, OUT)
            self._position[codes[:-1]] = np.arange(len(draw.strata))
            self._chances = np.array(
                [*((s.new_probability, s.earlier_probability) for s in draw.strata), (0, 0)]
            )
            yield draw
            new = np.flatnonzero((self.cohort == NEVER) & (self.stratum != OUT))
            self.cohort[new[self.probability(new) > 0]] = number
            self.drawn[self.rows_of(draw.drawn)] = True

    def code(self, key: tuple[str, str, str]) -> int:
        return self.keys.setdefault(key, len(self.keys))

    def rows_of(self, items: Ints) -> Ints:
        return places_in(self.item, items)

    @property
    def eligible(self) -> Bools:
        eligible: Bools = (self.stratum != OUT) & ~self.withheld & ~self.drawn
        return eligible

    def cell(self, rows: Ints) -> Ints:
        """Twice the position in the current draw's strata, plus 1 for an item that is not new."""
        cells: Ints = 2 * self._position[self.stratum[rows]] + (self.cohort[rows] != NEVER)
        return cells

    def probability(self, rows: Ints) -> Floats:
        """In the current draw, had nothing taken the item out."""
        chances: Floats = self._chances.ravel()[self.cell(rows)]
        return chances
