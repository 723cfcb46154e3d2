"""Finds `drift` in a researcher whose only open alert is `independence`.

Their chart then runs from the new, closer agreement with the algorithm. Someone who copied it and stops
also falls from there, and has not drifted: so a fall must pass their old level, or be borne out by gold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from qcmonitor.arrays import Ints
from qcmonitor.charts.attribution import LOOK_BACK, Case
from qcmonitor.charts.comparisons import Step
from qcmonitor.charts.diagnosis import SHOWN, chance_of_more_wrong, describe, is_improvement
from qcmonitor.charts.drift import LEAST_STRENGTH, Charts
from qcmonitor.charts.episodes import end_of, open_at
from qcmonitor.charts.ledger import Ledger
from qcmonitor.charts.minimum import NEVER
from qcmonitor.charts.objections import strength_in_new_mix
from qcmonitor.charts.running_sums import between
from qcmonitor.charts.signals import Restart, Signal
from qcmonitor.paging import page_out

PAST_OLD_LEVEL = float(np.log(100))  # a log likelihood ratio
LOOK_AHEAD = LOOK_BACK  # comparisons within which a fall must show, or every crossing would read all the rest


@dataclass(frozen=True)
class _Around:
    """A party's usable comparisons on either side of a rise."""

    gold_since: Ints
    with_algorithm: Ints
    old: Ints  # the last of those from before the rise

    @classmethod
    def of(cls, ledger: Ledger, party: int, onset_at: int) -> _Around:
        rows, own = ledger.rows, ledger.of_party[party]
        own = own[ledger.evidence.usable[own]]
        gold, with_algorithm = own[rows.step[own] == Step.RESEARCHER_GOLD], _with_algorithm(ledger, own)
        old = with_algorithm[rows.at[with_algorithm] < onset_at]
        gold = gold[rows.time[gold] >= onset_at]
        page_out()  # one party's rows can lie on every page
        old = old[ledger.news[0, old] > 0][-LOOK_BACK:]
        page_out()
        return cls(gold, with_algorithm, old)


def relapses(charts: Charts, restarts: Sequence[Restart]) -> list[Signal]:
    ledger, found = charts.ledger, []
    around = cache(partial(_Around.of, ledger))  # one rise can be followed by thousands of crossings
    for case, others in charts.withheld:
        at, parties = int(ledger.rows.at[case.stop - 1]), (case.party, *others)
        theirs = open_at(at, [s for s in charts.signals if {*s.parties} & {*parties}], restarts)
        rises = [signal for signal in theirs if case.party in signal.parties]
        if not rises or any(signal.kind == "drift" for signal in theirs) or not _is_fall(ledger, case):
            continue
        signal = describe(ledger, case, at)
        if others:
            signal = replace(signal, rater=None, among=parties)
        own = around(case.party, rises[0].onset_at or 0)
        when = min(_shown_by_gold(ledger, own, rises[0], case), _past_old_level(ledger, own, case))
        if when < NEVER and when <= end_of(signal, restarts):
            found.append(replace(signal, signalled_at=when))
    kept: list[Signal] = []  # one fall trips the chart several times
    for signal in sorted(found, key=lambda signal: signal.signalled_at):
        earlier = [s for s in kept if {*s.parties} <= {*signal.parties}]
        if not open_at(signal.signalled_at, earlier, restarts):
            kept.append(signal)
    return kept


def _with_algorithm(ledger: Ledger, rows: Ints) -> Ints:
    return rows.compress(ledger.rows.step[rows] == Step.RESEARCHER_ALGORITHM)


def _is_fall(ledger: Ledger, case: Case) -> bool:
    """It must show against the algorithm: more errors against gold alone are what copying looks like."""
    strength = ledger.logs(_with_algorithm(ledger, case.rows), case.alternative).sum()
    if ledger.rising[case.alternative] or strength < LEAST_STRENGTH or is_improvement(ledger, case):
        return False
    return strength_in_new_mix(ledger, case) >= case.strength / 2


def _shown_by_gold(ledger: Ledger, around: _Around, rise: Signal, case: Case) -> int:
    """When the party proves further from the experts since the fall than between the rise and the fall."""
    rows, evidence, gold = ledger.rows, ledger.evidence, around.gold_since
    own = np.r_[
        between(gold, 0, case.stop)[-2 * LOOK_BACK :], between(gold, case.stop, len(rows))[:LOOK_AHEAD]
    ]
    since, weight = rows.time[own] >= rows.time[case.rows[0]], rows.weight[own]
    counts = []
    for part in (~since, since):
        total, squares, wrong = np.cumsum([weight, weight**2, weight * evidence.far[own]] * part[None], 1)
        counts += [sums * total / np.maximum(squares, 1e-9) for sums in (wrong, total)]  # Kish's sample size
    shown = rows.at[own[chance_of_more_wrong(*counts) < SHOWN]]
    at = max(int(shown[0]), int(rows.at[case.stop - 1])) if len(shown) else NEVER
    return NEVER if rise.confirmed_at is not None and rise.confirmed_at <= at else at


def _past_old_level(ledger: Ledger, around: _Around, case: Case) -> int:
    """When the fall shows against the party's level before the rise, too."""
    rows, evidence, old = ledger.rows, ledger.evidence, around.old
    since = between(around.with_algorithm, case.rows[0], len(rows))[: len(case.rows) + LOOK_AHEAD]
    if not len(old) or not len(since):
        return NEVER
    mean = np.empty((len(evidence.usual), len(since)))
    for focus in np.unique(evidence.focus[since]):
        alike = old[evidence.focus[old] == focus]
        level = (evidence.features(alike).sum(1, keepdims=True) + evidence.usual) / (len(alike) + 1)
        error = np.sqrt(evidence.variance(level) / (len(alike) + 1))  # in the party's favour
        mean[:, evidence.focus[since] == focus] = level + error
    # The stretch says little of the kind of fault or of its start, so every kind and start shares the bet.
    logs = np.cumsum(ledger.logs(since, mean=mean)[~ledger.rising], 1)
    starts = np.c_[np.zeros(len(logs)), logs[:, since < case.stop]]
    logs += np.logaddexp.reduce(-starts, 1, keepdims=True) - np.log(starts.size)
    shown = since[np.logaddexp.reduce(logs) >= PAST_OLD_LEVEL]
    shown = shown[shown >= case.rows[-1]]
    return int(rows.at[max(shown[0], case.stop - 1)]) if len(shown) else NEVER
