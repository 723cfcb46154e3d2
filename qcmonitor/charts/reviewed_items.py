"""Whether the items that reached the experts, by no known draw, are like the rest of a rater's work."""

from collections.abc import Mapping

import numpy as np

from qcmonitor.arrays import rows_by
from qcmonitor.charts.class_mix import chance_alike, coarse
from qcmonitor.charts.signals import Design
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference

CHANCE = 0.005  # for each of two tests


class Review:
    def __init__(self, reads: Reads, pairs: Mapping[Reference, Pairs], design: Design) -> None:
        self.reads, self.design = reads, design
        gold = pairs.get(Reference.EXPERT)
        self.raters = [] if gold is None or design.random_gold else np.unique(gold.rater).tolist()
        if gold is None or not self.raters:
            return
        self.drawn = reads.with_drawn_gold()
        self.own = rows_by(reads.rater)
        self.reviewed_at, self.compared_at = np.full((2, len(reads)), np.iinfo(np.int64).max)
        self.reviewed_at[gold.read] = gold.first_at
        self.gap = np.zeros(len(reads))  # from the first other opinion, which often prompts a review
        for name in (Reference.ALGORITHM, Reference.RESEARCHER, Reference.PEERS):
            if (found := pairs.get(name)) is not None:
                sooner = found.first_at < self.compared_at[found.read]
                self.compared_at[found.read[sooner]] = found.first_at[sooner]
                self.gap[found.read[sooner]] = np.abs(found.value - found.first_reference)[sooner]

    def differs(self, rater: int, at: int) -> bool:
        """In the rater's answers or in their disagreements, as things stood at `at`."""
        if rater not in self.raters:
            return False
        rows = self.own[rater]
        rows = rows[self.reads.time[rows] <= at]
        rows = rows[~(self.drawn[rows] & (self.reviewed_at[rows] <= at))]
        compared = rows[self.compared_at[rows] <= at]
        gap = np.minimum(self.gap[compared], 1) if self.design.categories else self.gap[compared]
        return any(
            chance_alike(self.reviewed_at[some] <= at, coarse(values, bool(self.design.categories))) < CHANCE
            for some, values in ((rows, self.reads.value[rows]), (compared, gap))
        )

    def differing(self) -> set[int]:
        return {rater for rater in self.raters if self.differs(rater, int(self.reads.time[-1]))}
