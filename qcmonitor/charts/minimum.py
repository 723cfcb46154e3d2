"""The sequential test that reliability is under the minimum, since a steadily poor rater never drifts.

All of a rater's pairs so far are tested each time their number has grown by a tenth. No part of a checked
label's budget is spent twice, so by Bonferroni's inequality the budget holds.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
lazy from scipy.special import stdtr

from qcmonitor.arrays import Floats, Ints
from qcmonitor.charts.reviewed_items import Review
from qcmonitor.charts.signals import Design, Signal
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference, Tier
from qcmonitor.stats.disagreement import summed
from qcmonitor.stats.disagreement_parts import nominal_parts, score_parts, squared_parts
from qcmonitor.stats.subjects import repeated

MINIMUM_SHARE = 0.1  # of the budget
# Of a label's budget, this much waits for its gold and as much for its peers, either of which may come late.
KEPT_FOR_PAIR = 0.2
FIRST_LOOK = 10  # pairs
GROWTH = 1.1
LARGEST_RISK = 1e-3  # of one look, however loose the budget: the alert says "demonstrably"
SOLE_PEER = 0.8  # the share of a rater's references past which one peer is in effect the only one
NEVER = int(np.iinfo(np.int64).max)


def below_minimum(
    reads: Reads, pairs: Mapping[Reference, Pairs], design: Design, review: Review, drifts: list[Signal]
) -> list[Signal]:
    if design.minimum is None:
        return []
    by_rater = {name: dict(found.by_rater()) for name, found in pairs.items() if name is not Reference.SELF}
    gold, peers = (by_rater.get(name, {}) for name in (Reference.EXPERT, Reference.PEERS))
    signals: list[Signal] = []
    for rater in sorted(gold.keys() | peers.keys()):
        arrivals = [found[rater].first_at for found in by_rater.values() if rater in found]
        if max(map(len, arrivals)) < FIRST_LOOK:
            continue
        test = _Test(reads, design, review, rater, [np.sort(times) for times in arrivals], drifts)
        restarts = sorted(r.at for r in design.restarts if r.rater == rater or _for_all(r.rater, r.kind))
        for start, end in pairwise([-NEVER, *restarts, NEVER]):
            own_gold, own_peers = (_between(of.get(rater), start, end) for of in (gold, peers))
            golden = own_gold.first_at[FIRST_LOOK - 1] if own_gold and len(own_gold) >= FIRST_LOOK else NEVER
            own_peers = own_peers and own_peers[own_peers.first_at < golden]
            spent_until = int(own_peers.first_at[-1]) if own_peers else start
            found = (
                test.run(Reference.PEERS, own_peers, start),
                test.run(Reference.EXPERT, own_gold, spent_until),
            )
            signals += filter(None, found)
    return _once_for_each_couple(signals, design)


def _for_all(rater: int | None, kind: str | None) -> bool:
    return rater is None and kind in (None, "below_minimum")


def _between(pairs: Pairs | None, start: int, end: int) -> Pairs | None:
    if pairs is None:
        return None
    kept = np.flatnonzero((pairs.time > start) & (pairs.first_at <= end))
    return pairs[kept[np.argsort(pairs.first_at[kept], kind="stable")]]


class _Test:
    def __init__(
        self,
        reads: Reads,
        design: Design,
        review: Review,
        rater: int,
        arrivals: list[Ints],
        drifts: list[Signal],
    ) -> None:
        self.reads, self.design, self.review, self.rater = reads, design, review, rater
        self.arrivals, self.drifts = arrivals, drifts

    def run(self, reference: Reference, pairs: Pairs | None, since: int) -> Signal | None:
        """The first look at which the pairs, in order of arrival, fall short. It spends from `since` on."""
        if not pairs:
            return None
        for count, risk in self._looks(pairs, since):
            at, so_far = int(pairs.first_at[count - 1]), pairs[:count]
            if self._chance(so_far) > risk:
                continue
            if reference is Reference.EXPERT and self.review.differs(self.rater, at):
                so_far = so_far[self.review.drawn[so_far.read]]
            if self._chance(self._unexplained(so_far, at)) <= risk and self._short_today(so_far):
                return self._signal(reference, so_far, at)
        return None

    def _looks(self, pairs: Pairs, since: int) -> Iterator[tuple[int, float]]:
        """Each look at which reliability may be short: its count of pairs, and its share of the budget."""
        steps = np.log(max(len(pairs) / FIRST_LOOK, 1)) / np.log(GROWTH)
        due = np.ceil(FIRST_LOOK * GROWTH ** np.arange(steps + 1) - 1e-6).astype(np.int64)
        times = np.unique(pairs.first_at[due[due <= len(pairs)] - 1])
        counts = np.searchsorted(pairs.first_at, times, side="right")
        checked = np.max([np.searchsorted(a, np.r_[since, times], "right") for a in self.arrivals], 0)
        labels = (1 - 2 * KEPT_FOR_PAIR) * np.diff(checked) + KEPT_FOR_PAIR * np.diff(counts, prepend=0)
        risks = np.minimum(labels * MINIMUM_SHARE / self.design.false_alert_every, LARGEST_RISK)
        observed, expected = self._running_disagreement(pairs, counts)
        short = observed > (1 - (self.design.minimum or 0)) * expected
        return zip(counts[short].tolist(), risks[short].tolist(), strict=True)

    def _running_disagreement(self, pairs: Pairs, counts: Ints) -> tuple[Floats, Floats]:
        """Observed and expected disagreement at every look at once, which spares most looks the test."""
        look = np.searchsorted(counts, np.arange(len(pairs)), side="right")
        design, a, b = self.design, pairs.value, pairs.first_reference

        def total(values: Floats | float, code: Ints | int = 0, codes: int = 1) -> Floats:
            sums = np.bincount(look * codes + code, pairs.weight * values, (len(counts) + 1) * codes)
            return sums.reshape(-1, codes).cumsum(0)[:-1]

        weight = total(1)
        if design.overlap:
            observed, expected = total(np.abs(a - b)), weight
        elif design.categories and not design.ordered:
            first, second = (total(1, side.astype(np.int64), design.categories) for side in (a, b))
            observed, expected = total((a != b) * 1.0), weight - np.vecdot(first, second)[:, None] / weight
        else:
            a, b = a - a[0], b - a[0]
            observed, expected = total((a - b) ** 2), total(a * a + b * b) - 2 * total(a) * total(b) / weight
        return observed[:, 0], expected[:, 0]

    def _chance(self, pairs: Pairs) -> float:
        """The one-sided p-value of a score test that reliability is at least the minimum."""
        if len(pairs) < FIRST_LOOK:
            return 1
        design, weight, a, b = self.design, pairs.weight, pairs.value, pairs.first_reference
        if design.overlap:
            observed, expected = score_parts(1 - np.abs(a - b))
        elif design.categories and not design.ordered:
            observed, expected = nominal_parts(
                a.astype(np.int64), b.astype(np.int64), weight, design.categories
            )
        else:
            observed, expected = squared_parts(a, b, weight)
        excess = weight * (observed - (1 - (design.minimum or 0)) * expected)
        # Squares about 0, not about the mean, keep a skewed sample from looking surer than it is.
        variance, units = excess @ excess, float(len(pairs))
        if (subjects := repeated(self.reads.subject[pairs.read])) is not None:
            units = float(summed(observed, expected, weight, subjects=subjects).subjects)
            if not units >= 2:
                return 1
            totals = subjects.totals(excess - weight * excess.sum() / weight.sum())
            variance = max(variance, totals @ totals * units / (units - 1))
        score = excess.sum() / np.sqrt(variance) if variance > 0 else 0
        return float(stdtr(np.inf if subjects is None else units - 1, -score))

    def _short_today(self, pairs: Pairs) -> bool:
        """Whether they fall short of it on today's consensus too: the first to read may be outvoted."""
        today = replace(pairs, first_reference=pairs.reference)
        return self._chance(today.where(~np.isnan(pairs.reference))) < 0.5

    def _unexplained(self, pairs: Pairs, at: int) -> Pairs:
        """Without the pairs of an episode of drift, the rater's or a reference's: that has its own alert."""
        for drift in self.drifts:
            if drift.kind == "drift" and drift.onset_range and drift.signalled_at <= at:
                ends = (
                    r.at
                    for r in self.design.restarts
                    if r.rater == drift.rater and r.at >= drift.signalled_at
                )
                own = self.rater in drift.parties
                made = pairs.time if own else pairs.first_at
                during = (made >= drift.onset_range[0]) & (made <= min(ends, default=NEVER))
                pairs = pairs[~(during & (own | np.isin(pairs.first_author, drift.parties)))]
        return pairs

    def _signal(self, reference: Reference, pairs: Pairs, at: int) -> Signal:
        authors, counts = np.unique(pairs.first_author, return_counts=True)
        peer = int(authors[counts.argmax()])
        is_algorithm = self.reads.tier[pairs.read[0]] == Tier.ALGORITHM
        if (
            reference is Reference.PEERS
            and not is_algorithm
            and peer >= 0
            and counts.max() > SOLE_PEER * len(pairs)
        ):
            return Signal("below_minimum", None, at, reference, among=(self.rater, peer))
        return Signal("below_minimum", self.rater, at, reference)


def _once_for_each_couple(signals: list[Signal], design: Design) -> list[Signal]:
    """Two raters who only have each other fall short together."""
    restarts = sorted(r.at for r in design.restarts if _for_all(r.rater, r.kind))
    first: dict[object, Signal] = {}
    for signal in sorted(signals, key=lambda signal: signal.signalled_at):
        episode = frozenset(signal.among), int(np.searchsorted(restarts, signal.signalled_at))
        first.setdefault(episode if signal.among else signal, signal)
    return list(first.values())
