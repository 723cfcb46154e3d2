"""Decides who moved, once a chart has reached its limit.

A mismatch accuses both of its authors alike. What tells them apart is a witness: the same party against
someone else, or someone else against the same reference.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.charts.comparisons import NOBODY, TIERS, Comparisons, Step
from qcmonitor.charts.ledger import Ledger
from qcmonitor.charts.running_sums import between
from qcmonitor.roles import Tier

CONVINCING = float(np.log(20))  # a log likelihood ratio
LIKELY = float(np.log(5))  # enough to name an algorithm, though not a person, where the rival is a whole team
RIVALS = 2  # counterparts examined, those who share the most evidence first
LOOK_BACK = 3000  # comparisons among which an onset, or a baseline, is sought


class Verdict(Enum):
    NAMED = auto()
    RIVAL = auto()  # a counterpart explains the evidence better
    UNDECIDED = auto()  # the witnesses do not say yet
    UNWITNESSED = auto()
    TEAM = auto()  # the others at the same task changed in the same way
    RESEARCHERS = auto()  # an algorithm or expert only seems to have moved, as the researchers all did
    LEANS_TO_RESEARCHERS = auto()  # the witnesses suggest that, so far
    LEANS_TO_PARTY = auto()  # they do not, but say too little yet


@dataclass(frozen=True)
class Case:
    """The stretch of one party's comparisons that best supports one alternative."""

    party: int
    alternative: int
    past: Ints  # the party's comparisons since the chart last started
    rows: Ints  # those in the stretch
    before: Ints  # those behind the baseline; for an algorithm, the earlier versions' too
    logs: Floats  # their log likelihood ratios
    stop: int  # the first comparison that has not arrived yet

    @property
    def strength(self) -> float:
        return float(self.logs.sum())


def build_case(
    ledger: Ledger, party: int, alternative: int, learnt_from: int, started: int, stop: int
) -> Case:
    """The positions are of the baseline's first comparison, the chart's first, and the next to arrive."""
    own, who = ledger.of_party[party], ledger.who
    past = between(own, started, stop)[-LOOK_BACK:]
    logs = ledger.logs(past, alternative)[0]
    start = len(past) - 1 - int(np.cumsum(logs[::-1]).argmax())
    first = past[start]
    before = ledger.of_lineage[int(who.party[first])]
    before = between(before, learnt_from, first)[-LOOK_BACK:]
    before = before[(who.era[before] == who.era[first]) & ledger.evidence.usable[before]]
    return Case(party, alternative, past, past[start:], before, logs[start:], stop)


def judge(ledger: Ledger, case: Case, heights: Floats, named_peers: Bools) -> tuple[Verdict, list[int]]:
    """The verdict, and who else may have moved. `heights` and `named_peers` have an entry for each party."""
    verdict, others = _hear_witnesses(ledger, case, heights, named_peers)
    if not ledger.rising[case.alternative]:
        return _against_researchers(ledger, case) if verdict is Verdict.NAMED else (verdict, others)
    # Closer agreement is said of a researcher or of the whole team, never of the algorithm.
    step, other = ledger.rows.step[case.rows], ledger.rows.other[case.rows]
    if Step(step[0]).tier is not Tier.ALGORITHM:
        return (Verdict.NAMED, []) if verdict is Verdict.UNWITNESSED else (verdict, others)
    team = np.unique(other[(step == Step.ALGORITHM_RESEARCHERS) & (other != NOBODY)])
    if verdict is not Verdict.NAMED or not len(team):
        return Verdict.RIVAL, others
    return Verdict.UNWITNESSED, team.tolist()


def misled(ledger: Ledger, case: Case, culprits: Ints, parties: int) -> Floats:
    """How far the comparisons that involve the culprits pushed up each alternative of each party's chart."""
    start = _start_of(ledger, case)
    shared = start + np.flatnonzero(ledger.rows[start : case.stop].involve(culprits))
    sums = [np.bincount(ledger.rows.party[shared], logs, parties) for logs in ledger.logs(shared)]
    return np.array(sums, float).clip(0)


def _start_of(ledger: Ledger, case: Case) -> int:
    """Anyone's first comparison at the instant when the case's stretch begins."""
    return int(np.searchsorted(ledger.rows.at, ledger.rows.at[case.rows[0]]))


def _hear_witnesses(
    ledger: Ledger, case: Case, heights: Floats, named_peers: Bools
) -> tuple[Verdict, list[int]]:
    rows = ledger.rows
    start = _start_of(ledger, case)
    if team := _changed_alike(ledger, case, start):
        return Verdict.TEAM, team
    doubts = []
    for rival in _rivals(ledger, case):
        theirs = between(ledger.of_party.get(rival, case.rows[:0]), start, case.stop)
        logs = ledger.logs(theirs)[ledger.rising == ledger.rising[case.alternative]]
        shared = (rows.other[theirs] == case.party) | (rows.third[theirs] == case.party)
        mirror = logs[:, shared].sum(1).argmax()
        for_party = case.logs[_apart(rows, case.rows, rival)]
        for_rival = logs[mirror, _apart(rows, theirs, case.party)]
        support = for_party.sum() - for_rival.sum()
        lead = case.strength - logs.sum(1).max()
        # A named peer's own chart has learnt their new level, so its calm says nothing for them.
        if min(support, lead) <= -CONVINCING or (named_peers[rival] and for_party.sum() < CONVINCING):
            return Verdict.RIVAL, [rival]
        if support < CONVINCING or lead < 1 or heights[rival] > heights[case.party] / 2:
            doubts.append((rival, bool(for_party.any() or for_rival.any())))
    if not doubts:
        return Verdict.NAMED, []
    witnessed = any(witnessed for _, witnessed in doubts)
    return Verdict.UNDECIDED if witnessed else Verdict.UNWITNESSED, [rival for rival, _ in doubts]


def _against_researchers(ledger: Ledger, case: Case) -> tuple[Verdict, list[int]]:
    """One algorithm or expert is likelier to move than a whole team, but witnesses can say otherwise."""
    rows, step = ledger.rows, ledger.rows.step[case.rows]
    with_researchers = np.isin(step, (Step.ALGORITHM_RESEARCHERS, Step.EXPERT_RESEARCHER))
    if case.logs[with_researchers].sum() <= case.strength / 2:
        return Verdict.NAMED, []
    start = _start_of(ledger, case)
    theirs = start + np.flatnonzero(TIERS[rows.step[start : case.stop]] == Tier.RESEARCHER)
    shared = rows.other[theirs] == case.party
    team = np.unique(rows.party[theirs[shared]]).tolist()
    if len(team) < 2:
        return Verdict.NAMED, []
    mirror = np.where(ledger.rising, -np.inf, ledger.logs(theirs[shared]).sum(1)).argmax()
    logs = ledger.logs(theirs, int(mirror))[0]  # the same change, seen from their side
    # A witness who comes late may still be reading labels from before the change.
    own_time, their_time = rows.time[case.rows], rows.time[theirs]
    for_party = case.logs[~with_researchers & (own_time >= own_time[with_researchers].min())]
    heard = ~shared & (their_time >= their_time[shared].min())
    for_each = np.bincount(rows.party[theirs[heard]], logs[heard], 1)
    support = for_party.sum() - for_each.sum()
    needed, tolerated = (LIKELY, -LIKELY) if TIERS[step[0]] == Tier.ALGORITHM else (CONVINCING, 0)
    if support >= needed or not (for_party.any() or for_each.any()):
        return Verdict.NAMED, []
    if support >= tolerated:
        return Verdict.LEANS_TO_PARTY, []
    # It must hold without whoever gives most, as one researcher's drift has a chart of its own.
    return (
        Verdict.RESEARCHERS if support + for_each.max() <= -CONVINCING else Verdict.LEANS_TO_RESEARCHERS,
        team,
    )


def _apart(rows: Comparisons, among: Ints, rival: int) -> Bools:
    """The comparisons that the rival is no side of. An expert is judged against both lower tiers at once."""
    of_expert = rows.step[among] >= Step.EXPERT_RESEARCHER
    apart: Bools = (rows.other[among] != rival) & ~(of_expert & (rows.third[among] == rival))
    return apart


def _rivals(ledger: Ledger, case: Case) -> list[int]:
    """The counterparts without whom the case would lose at least half of its strength."""
    others = np.r_[ledger.rows.other[case.rows], ledger.rows.third[case.rows]]
    share = np.bincount(others + 1, np.tile(case.logs, 2))[1:]
    return [int(rival) for rival in np.argsort(-share)[:RIVALS] if share[rival] > case.strength / 2]


def _changed_alike(ledger: Ledger, case: Case, start: int) -> list[int]:
    """The party's colleagues, if they show the same fault in the same stretch, even without the worst."""
    rows, stretch = ledger.rows, slice(start, case.stop)
    apart = (rows.party[stretch] != case.party) & (rows.other[stretch] != case.party)
    theirs = start + np.flatnonzero(
        apart & (np.bincount(rows.step[case.rows], minlength=len(Step)) > 0)[rows.step[stretch]]
    )
    totals = np.bincount(rows.party[theirs], ledger.logs(theirs, case.alternative)[0])
    if totals.sum() - totals.max(initial=0) < CONVINCING:
        return []
    return [int(party) for party in np.unique(rows.party[theirs]) if party != NOBODY]
