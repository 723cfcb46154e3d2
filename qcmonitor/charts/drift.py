"""Runs every party's Shiryaev-Roberts chart through the comparisons, and acts on each crossing.

For each alternative, R becomes (R + credit) x likelihood ratio at each comparison. With nothing changed,
the sum of a party's Rs less their credits is a martingale, so it takes at least `limit` checked labels
on average to reach `limit` (the e-detector argument of Shin, Ramdas and Rinaldo).
"""

from dataclasses import replace

import numpy as np

from qcmonitor.arrays import Bools, Ints
from qcmonitor.charts.attribution import Case, Verdict, build_case, judge, misled
from qcmonitor.charts.baselines import Baselines
from qcmonitor.charts.comparisons import KEPT, TIERS
from qcmonitor.charts.diagnosis import (
    about_researchers,
    describe,
    is_improvement,
    shows_plainly,
    with_gold_verdict,
)
from qcmonitor.charts.ledger import Ledger
from qcmonitor.charts.objections import owed_to_one, strength_against_own_past, strength_in_new_mix
from qcmonitor.charts.running_sums import Groups, between, recur
from qcmonitor.charts.signals import Restart, Signal
from qcmonitor.paging import page_out
from qcmonitor.roles import Reference, Tier

BLOCKS = (256, 4096)  # comparisons worked out at once: few after a crossing, then more
LARGEST_BLOCK = 16_384  # a block runs on to the end of an instant, but no further than this
PATIENCE = 30  # how far past its limit a chart waits for witnesses before it says that it cannot tell
LEAST_WAIT = 25  # and for how many of its comparisons
LEAST_STRENGTH = float(np.log(10))  # R also grows with time alone, which is no evidence


class Charts:
    """All the charts of one task. `run` fills `signals` and `height`."""

    def __init__(
        self, ledger: Ledger, baselines: Baselines, limit: float, raters: int, doubted: Bools
    ) -> None:
        self.doubted = doubted  # comparisons to treat as if a closed alert were still open
        self.ledger, self.rows, self.baselines, self.limit = ledger, ledger.rows, baselines, limit
        self.signals: list[Signal] = []
        self.withheld: list[tuple[Case, list[int]]] = []  # crossings under an alert, and their rivals
        self.height = np.zeros(len(self.rows), KEPT)  # R over the limit, capped; infinite under an alert
        # Each array by party has a spare last entry, which NOBODY indexes.
        self.state = np.zeros((len(ledger.rising), raters + 1))
        self.bar = np.ones(raters + 1)  # the height at which each chart is next examined
        self.due = np.zeros(raters + 1, np.int64)  # or the comparison at which it is, if over its limit
        self.started = np.zeros(raters + 1, np.int64)  # the first comparison on each chart
        self.learnt_from = np.zeros(raters + 1, np.int64)
        self.cleared = np.full(raters + 1, np.iinfo(np.int64).min)  # earlier labels no longer count
        self.named = np.zeros(raters + 1, bool)
        self.suspected = np.zeros(raters + 1, bool)  # in a signal that names nobody
        self.tier = np.zeros(raters + 1, np.int64)
        self.tier[self.rows.party] = TIERS[self.rows.step]
        self.crossings: list[tuple[float, int]] = []  # heights and parties, to examine when the instant ends
        self.last_of_instant = np.ones(len(self.rows), bool)
        for own in ledger.of_party.values():
            self.last_of_instant[own[:-1]] = np.diff(self.rows.at[own]) != 0

    def run(self, restarts: list[Restart]) -> None:
        position, size = 0, BLOCKS[1]
        for restart in [*restarts, None]:
            end = len(self.rows) if restart is None else self._after(restart.at)
            while position < end:
                stop = self._after(int(self.rows.at[min(position + size, end) - 1]))
                stop = min(stop, position + LARGEST_BLOCK)
                position = self._advance(position, stop)
                size = int(np.clip(size * 2 if position == stop else size // 2, *BLOCKS))
                page_out()
            if restart is not None:
                self._restart(restart, position)
        self.signals = [self._with_gold(signal, restarts) for signal in self.signals]

    def _after(self, at: int) -> int:
        return int(np.searchsorted(self.rows.at, at, side="right"))

    def _advance(self, start: int, stop: int) -> int:
        """Take in comparisons until a crossing changes a chart or a baseline. Returns how far it got."""
        rows, block = self.rows, slice(start, stop)
        party, alerted = rows.party[block], self.named | self.suspected
        aside = alerted[party] | alerted[rows.other[block]] | alerted[rows.third[block]] | self.doubted[block]
        self.ledger.record(block, self.baselines.expect(block, aside, rows.time[block] > self.cleared[party]))

        groups = Groups.of(party)
        ratios = self.ledger.ratios(block).take(groups.order, 1)
        term = self.ledger.credits(block).take(groups.order, 1)
        term[:, groups.starts] += self.state[:, party[groups.order[groups.starts]]]
        path = recur(ratios * ~groups.starts, ratios * term)
        height = path.sum(0)[groups.place] / self.limit

        self.height[block] = np.where(self.named[party], np.inf, np.minimum(height, PATIENCE))

        done, examinable = 0, height * self.last_of_instant[block]
        while done < len(party):
            over = done + np.flatnonzero(examinable[done:] >= 1)
            over = over[(height[over] >= self.bar[party[over]]) | (start + over >= self.due[party[over]])]
            first = [done] if self.crossings else over
            end = self._after(int(rows.at[start + first[0]])) if len(first) else stop
            count = min(end, stop) - start
            self.baselines.keep(slice(done, count))
            last = np.full(len(self.bar), -1)
            last[party[done:count]] = groups.place[done:count]
            self.state[:, last >= 0] = path[:, last[last >= 0]]
            self.bar[self.state.sum(0) < self.limit] = 1
            done, over, unexamined = count, over[over < count], self.state.copy()
            self.crossings += zip(height[over].tolist(), party[over].tolist(), strict=True)
            if end <= stop:
                for _, crossed in sorted(self.crossings, key=lambda crossing: -crossing[0]):
                    self._examine(crossed, end)
                self.crossings.clear()
            if not np.array_equal(self.state, unexamined):
                break
        return start + done

    def _case(self, party: int, stop: int) -> Case:
        alternative = int(self.state[:, party].argmax())
        learnt_from, started = int(self.learnt_from[party]), int(self.started[party])
        return build_case(self.ledger, party, alternative, learnt_from, started, stop)

    def _judge(self, case: Case) -> tuple[Verdict, list[int]]:
        return judge(self.ledger, case, self.state.sum(0), self.named & (self.tier == self.tier[case.party]))

    def _examine(self, party: int, stop: int) -> None:
        height = float(self.state[:, party].sum()) / self.limit
        if height < 1:  # another party's signal at this instant has explained it
            return
        ledger, case = self.ledger, self._case(party, stop)
        has_changed = min(case.strength, strength_against_own_past(ledger, case)) >= LEAST_STRENGTH
        if not (has_changed and shows_plainly(ledger, case)):
            # Someone's past from before their alert can hide a fall from where they have been since.
            if self.named[party] and self._judge(case)[0] is Verdict.NAMED:
                self.withheld.append((case, []))
            self.state[:, party] /= 2 * height
            return
        verdict, others = self._judge(case)
        strength = strength_in_new_mix(ledger, case)
        standing = height * np.exp(min(strength - case.strength, 0) - owed_to_one(ledger, case))

        if strength < max(case.strength / 2, LEAST_STRENGTH) and verdict is not Verdict.RIVAL:
            self._relearn([party, *others] if verdict is Verdict.TEAM else [party], stop)
        elif verdict is Verdict.RIVAL and height > PATIENCE**2:
            self._start_again([party], stop)
        elif standing < 1 or self._may_wait(case, verdict, height):
            coming = between(ledger.of_party[party], stop, len(self.rows))
            wait = max(LEAST_WAIT, len(case.rows) // 4)
            self.due[party] = coming[wait] if wait < len(coming) else len(self.rows)
            self.bar[party] = height * np.clip(1 / max(standing, 1e-9), 1.5, 4)
        elif self.named[party] or self.suspected[others].any() or (others and self.suspected[party]):
            if verdict is not Verdict.TEAM:
                self.withheld.append((case, others))
            self._relearn([party], stop)  # the episode has its signal already
        elif is_improvement(ledger, case):
            self._relearn([party], stop)
        elif verdict is Verdict.RESEARCHERS:
            signal = describe(ledger, case, int(self.rows.at[stop - 1]))
            self._raise(
                about_researchers(signal, others, Tier(int(self.tier[party]))), case, np.array(others)
            )
        else:
            self._signal(case, others, verdict is Verdict.TEAM)

    def _may_wait(self, case: Case, verdict: Verdict, height: float) -> bool:
        """Whether witnesses should get more time. A gross fault passes any height within a few labels."""
        if verdict not in (Verdict.UNDECIDED, Verdict.TEAM, Verdict.LEANS_TO_PARTY):
            return verdict in (Verdict.RIVAL, Verdict.LEANS_TO_RESEARCHERS)
        waited = int((self.height[case.past] >= 1).sum())
        patient = height < PATIENCE or verdict is Verdict.LEANS_TO_PARTY
        return waited < LEAST_WAIT or (patient and waited < len(case.rows) / 2)

    def _signal(self, case: Case, others: list[int], team: bool) -> None:
        parties = np.array([case.party, *others])
        parties = parties[np.argsort(self.tier[parties] != Tier.RESEARCHER, kind="stable")]
        lead, is_rise = int(parties[0]), bool(self.ledger.rising[case.alternative])
        told = self._case(lead, case.stop) if self.state[:, lead].sum() > self.limit and not is_rise else case
        signal = describe(self.ledger, told, int(self.rows.at[case.stop - 1]))
        if others:
            among = parties.tolist() if told.party == lead or is_rise else [case.party, *others]
            reference = Reference.ALGORITHM if is_rise else signal.reference
            signal = replace(
                signal, rater=None, among=tuple(among), reference=reference, team=team or is_rise
            )
            # Doubt about one pair of raters is no reason to unlearn what the algorithm does with the rest.
            parties = parties[self.tier[parties] == self.tier[lead]]
        self.height[told.past[-1]] = np.inf
        self._raise(signal, case, parties)

    def _raise(self, signal: Signal, case: Case, parties: Ints) -> None:
        """Set the comparisons of `parties` aside, so that the other charts carry on."""
        self.signals.append(signal)
        (self.suspected if signal.rater is None else self.named)[parties] = True
        self.baselines.forget(self.baselines.examples.involve(parties), aside=True, team=True)
        self.state *= np.exp(-misled(self.ledger, case, parties, len(self.bar)))
        self._start_again([case.party, *signal.parties], case.stop)

    def _relearn(self, parties: list[int], stop: int) -> None:
        whole_tier = len(parties) > 1 or (self.tier == self.tier[parties[0]]).sum() == 1
        shared = whole_tier or self.tier[parties[0]] == Tier.ALGORITHM
        party = self.baselines.examples.party
        own = np.isin(party, parties)
        self.baselines.forget(own, aside=True, team=shared)
        self.baselines.forget(own & ~(self.named | self.suspected)[party], aside=False, team=shared)
        self.learnt_from[parties] = stop
        self._start_again(parties, stop)

    def _start_again(self, parties: list[int] | Ints, stop: int) -> None:
        self.state[:, parties], self.bar[parties], self.started[parties] = 0, 1, stop

    def _restart(self, restart: Restart, stop: int) -> None:
        if restart.rater is not None:
            parties = np.array([restart.rater])
        else:
            parties = np.flatnonzero(self.suspected | restart.new_baseline)
        if restart.rater is not None or restart.new_baseline:
            self.named[parties] = False
        self.suspected[parties] = False
        self.cleared[parties] = restart.at
        self._start_again(parties, stop)
        if restart.new_baseline:
            self.learnt_from[parties] = stop
        elif restart.kind == "independence" and len(parties):  # they improved, or will now check again
            self._relearn(parties.tolist(), stop)

    def _with_gold(self, signal: Signal, restarts: list[Restart]) -> Signal:
        if signal.kind != "independence":
            return signal
        ends = (r.at for r in restarts if r.at >= signal.signalled_at and r.rater == signal.rater)
        return with_gold_verdict(self.ledger, signal, next(ends, int(self.rows.at[-1])))
