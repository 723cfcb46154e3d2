"""One task's answers and their references, as parallel arrays.

Times are microseconds since 1970 in UTC. A value is a measurement or a position in the task's categories.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from qcmonitor.arrays import Bools, Columns, Floats, Ints
from qcmonitor.lookups import among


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
        return among(self.item, self.item[some])

    def with_drawn_gold(self) -> Bools:
        """The reads whose item reached the experts with a known chance."""
        return self.on_items_of(self.gold & ~np.isnan(self.probability))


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
