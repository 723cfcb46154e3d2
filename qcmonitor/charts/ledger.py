"""Every comparison's likelihood ratios, and the share of the budget that it brings to each alternative."""

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints, narrow, rows_by
from qcmonitor.charts.baselines import WARM_UP, Expectation, Identities
from qcmonitor.charts.comparisons import KEPT, NOBODY, TIERS, Comparisons, Step
from qcmonitor.charts.faults import NO_CLASS, Evidence
from qcmonitor.paging import page_out, paged_zeros
from qcmonitor.roles import Tier

# An algorithm is checked as often as the whole team together, and an alert about it unsettles every chart.
ALGORITHM_SHARE = 0.5  # of its budget
MEASUREMENT_SHARE = 0.75  # likewise: the means of skewed factors are learnt less surely than rates
LONGEST_WAIT = 50  # labels for which a class's share of the budget is kept until the class next appears
LEAST_VARIETY = 0.005  # a party that differs from its references less often than this gets less budget
_AT_ONCE = 8192  # comparisons


class Ledger:
    def __init__(self, rows: Comparisons, evidence: Evidence, who: Identities) -> None:
        self.rows, self.evidence, self.who = rows, evidence, who
        self.of_party = rows_by(rows.party)
        self.of_lineage = self.of_party | {NOBODY: np.flatnonzero(who.party == NOBODY).astype(np.int32)}

        alternatives, width = evidence.alternatives, len(evidence.usual)
        self.uses = np.array([np.isin(range(width), a.features) for a in alternatives], float)
        self.rising = np.array([a.fault is None for a in alternatives])
        self.group = np.array([a.group for a in alternatives])

        applies = ~self.rising[:, None] | (np.arange(3) == 0)
        stakes = np.array([[a.stake, a.stake, a.gold_stake] for a in alternatives]) * applies
        in_focus = (self.group[:, None] == NO_CLASS) | (self.group[:, None] == np.arange(NO_CLASS + 1))
        weights = np.array([[a.weight] for a in alternatives]) * applies
        self._stakes, self._weights = (
            (table[:, :, None] * in_focus[:, None]).reshape(len(alternatives), -1)
            for table in (stakes, weights / weights.sum(0) * _allowance(evidence))
        )
        self._kind = narrow(_sorts(rows, evidence) * (NO_CLASS + 1) + evidence.focus)

        self.checks = _first_of_read(rows)  # a label is checked by its first comparison
        self._credit, self._waited = np.zeros(len(rows), KEPT), np.zeros(len(rows), np.int8)
        for own in self.of_party.values():
            self._credit[own], self._waited[own] = self._credits(own)
        # A comparison's expectations lie together, so that looking one up brings back one page.
        entry = np.dtype([("mean", KEPT, (width,)), ("team", "f2", (width,)), ("news", "f2", (width,))])
        expected = paged_zeros(len(rows), entry)
        self.mean, self.team, self.news = expected["mean"].T, expected["team"].T, expected["news"].T

    def record(self, rows: slice, expected: Expectation) -> None:
        self.team[:, rows], self.mean[:, rows], self.news[:, rows] = (
            expected.team,
            expected.mean,
            expected.news,
        )

    def ratios(self, rows: slice | Ints, only: int | None = None, mean: Floats | None = None) -> Floats:
        """For each alternative, or only one, and each row. With nothing changed, they average 1."""
        chosen = slice(None) if only is None else slice(only, only + 1)
        stake = self._stakes[chosen].take(self._kind[rows], 1)
        seen, due, news = self.evidence.features(rows), self.mean[:, rows], self.news[:, rows]
        due = due if mean is None else mean
        if len(seen) > 1:
            uses = self.uses[chosen]
            seen, due, news = uses @ seen, uses @ due, uses / uses.sum(1, keepdims=True) @ news
        expected = stake * np.minimum(due, 0.999) + 1 if self.evidence.binary else due
        ratios: Floats = stake * (news * (seen - due)) / expected + 1
        return ratios

    def logs(self, rows: Ints, only: int | None = None, mean: Floats | None = None) -> Floats:
        logs = np.empty((len(self.uses) if only is None else 1, len(rows)))
        page_out()  # one party's rows can lie on every page
        for start in range(0, len(rows), _AT_ONCE):
            part = slice(start, start + _AT_ONCE)
            logs[:, part] = np.log(self.ratios(rows[part], only, None if mean is None else mean[:, part]))
            page_out()
        return logs

    def credits(self, rows: slice | Ints) -> Floats:
        """For each alternative and row: the alternative's share of the label that the row checks."""
        amount = self._credit[rows] * np.where(self.group[:, None] == NO_CLASS, 1, self._waited[rows])
        credits: Floats = self._weights.take(self._kind[rows], 1) * amount * (self.news[0, rows] > 0)
        return credits

    def _credits(self, own: Ints) -> tuple[Floats, Ints]:
        """What each of a party's comparisons brings, and the labels checked since its class last came."""
        rows, checks = self.rows, self.checks[own]
        checked, differs = np.cumsum(checks, dtype=np.int32), rows.gap[own] != 0
        credit = (np.cumsum(differs) - differs + 1) / np.arange(1, len(own) + 1) / LEAST_VARIETY
        credit = credit.clip(max=1) * np.where(TIERS[rows.step[own]] == Tier.ALGORITHM, ALGORITHM_SHARE, 1)
        # Labels of one instant have no order, so nothing can drift before there is an earlier instant.
        credit *= checks & (rows.time[own] > rows.time[own[0]]) & (checked > WARM_UP)
        waited, first = np.zeros_like(checked), np.flatnonzero(checks)
        for alike in rows_by(self.evidence.focus[own[first]]).values():
            waited[first[alike]] = np.diff(alike, prepend=-1).clip(max=LONGEST_WAIT)
        return credit, waited


def _sorts(rows: Comparisons, evidence: Evidence) -> Ints:
    """0 for a comparison with the algorithm, 1 with another noisy reference, and 2 for a decisive one."""
    with_algorithm = rows.at_steps(Step.RESEARCHER_ALGORITHM, Step.ALGORITHM_RESEARCHERS)
    confirmed = evidence.agreed & rows.at_steps(Step.RESEARCHER_PEERS, Step.RESEARCHER_GOLD)
    decisive = (rows.later | rows.at_steps(Step.RESEARCHER_GOLD, Step.ALGORITHM_GOLD)) & ~confirmed
    return narrow(np.where(with_algorithm, 0, 1 + decisive))


def _first_of_read(rows: Comparisons) -> Bools:
    number = np.arange(len(rows), dtype=np.int32)
    first = np.empty(int(rows.read.max()) + 1, np.int32)
    first[rows.read[::-1]] = number[::-1]
    return np.asarray(first[rows.read] == number)


def _allowance(evidence: Evidence) -> Floats:
    """Scales each alternative's credits so that the budget is used, but not exceeded.

    A chart that climbs in jumps of J on the log scale lands, on average, J / (1 - exp(-J)) times past its
    limit, and false alerts are that much rarer (a renewal approximation). J is taken at a high rate of
    mismatch, where it is small.
    """
    if not evidence.binary:
        return np.full((1, 1), MEASUREMENT_SHARE)
    stake = np.array([[alternative.stake] for alternative in evidence.alternatives])
    jump = np.log(np.maximum(1 + stake, 1) / (1 + stake * evidence.usual.sum()))
    overshoot: Floats = jump / -np.expm1(-jump)
    return overshoot
