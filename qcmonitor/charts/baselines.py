"""What each comparison is expected to look like, learnt from the comparisons before it.

The expectation is refined in stages: the team against this kind of reference; the team in this stratum;
this counterpart's multiple; this party's multiple; the party's own record in the stratum; and last, how
the earlier items of the same subject went.
"""

from dataclasses import dataclass

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints, compact, narrow, rows_by
from qcmonitor.charts.comparisons import NOBODY, Comparisons, Sides, Step
from qcmonitor.charts.faults import Evidence
from qcmonitor.charts.running_sums import numbered
from qcmonitor.charts.tallies import PassingTally, Sums, Tally
from qcmonitor.lookups import serial_numbers
from qcmonitor.paging import paged

WARM_UP = 10  # comparisons that only teach the baseline
STRATUM_PRIOR = 20  # what a stage is worth to the next, in comparisons
COUNTERPART_PRIOR = 20
PERSON_PRIOR = 300
RECORD_PRIOR = 300
CONFLICT = 3  # standard errors between a prior and the data, past which the prior gives way
SUBJECT_CORRELATION = 0.25  # assumed until the data says otherwise
CORRELATION_PRIOR = 300


@dataclass(frozen=True)
class Identities:
    """For each comparison, whose past it is judged by."""

    source: Ints  # the step, the algorithm version and the latest rebaseline
    era: Ints  # the latest rebaseline alone
    party: Ints
    subject: Ints | None  # None where no party meets a subject twice


@dataclass(frozen=True)
class Expectation:
    team: Floats  # for a typical member of the team
    mean: Floats
    news: Floats  # from 0 to 1: how much of the comparison was not already told by its subject


class Baselines:
    def __init__(self, rows: Comparisons, evidence: Evidence, who: Identities) -> None:
        self.evidence, self.later = evidence, rows.later
        width = len(evidence.usual)
        source = numbered(who.source, evidence.outcome)
        stratum = numbered(source, evidence.given, evidence.focus, rows.drawn)
        self.source = Tally(source, width)
        self.stratum = Tally(stratum, width)
        self.counterpart = Tally(numbered(source, rows.other, rows.third), width)
        self.party = Tally(numbered(who.era, rows.step, self.later, evidence.agreed, who.party), 2 * width)
        self.record = Tally(numbered(stratum, who.party), 2 * width)
        self.clusters = []
        if who.subject is not None:  # one slide's regions of one class are more alike than its others
            alike = paged(numbered(who.subject, evidence.given, evidence.focus))
            self.clusters = [
                Clusters(who.subject, rows, evidence, SUBJECT_CORRELATION),
                Clusters(alike, rows, evidence, SUBJECT_CORRELATION / 4),
            ]
        self.tallies: list[Sums] = [self.source, self.stratum, self.counterpart, self.party, self.record]
        self.tallies += [tally for clusters in self.clusters for tally in clusters.tallies]
        # One comparison of each kind, since finding a party's entries among all of them would take too long.
        kind = numbered(self.record.key, self.counterpart.key, self.party.key, rows.party)
        self._examples = np.empty(int(kind.max()) + 1, np.int32)
        self._examples[kind] = np.arange(len(rows), dtype=np.int32)
        self.examples = Sides(rows.party, rows.other, rows.third)[self._examples]

    def expect(self, rows: slice, aside: Bools, live: Bools) -> Expectation:
        """`aside` marks the rows in which a party is under an alert."""
        evidence = self.evidence
        seen, counted = evidence.features(rows), (live & evidence.usable[rows]).astype(float)
        team, total = self.source.before(rows, aside, counted, seen)
        overall = (total + 2 * evidence.usual) / (team + 2)
        alike, total = self.stratum.before(rows, aside, counted, seen)
        mean = self._shrunk(total, alike, overall, STRATUM_PRIOR)
        count, total = self.counterpart.before(rows, aside, counted, seen)
        strictness = self._shrunk(total, count, overall, COUNTERPART_PRIOR) / evidence.bounded(overall)

        for_team = evidence.bounded(mean * strictness)
        own, total, due = self.party.before(rows, aside, counted, seen, for_team)
        typical = (due + mean) / (own + 1)
        multiple = self._shrunk(total, due / typical, typical, PERSON_PRIOR) / typical
        count, total, exposure = self.record.before(rows, aside, counted, seen, strictness)
        apart = 1 - (count / (alike + 1)).clip(max=1) ** 2  # a team of one cannot differ from itself
        mean = mean * (1 + (multiple - 1) * apart)
        # After a model update, the multiple rests on more of the party's past than the record does.
        worth = RECORD_PRIOR + np.maximum(own * alike / (team + 1) - count, 0) / 2
        mean = evidence.bounded(strictness * self._shrunk(total, exposure, mean, worth))

        ready = counted * (team >= WARM_UP) * ((own >= WARM_UP) | self.later[rows])
        news = np.broadcast_to(ready, mean.shape)
        for clusters in self.clusters:
            mean, share = clusters.update(rows, counted, seen, mean)
            news = news * share
        return Expectation(for_team, mean, news)

    def keep(self, part: slice) -> None:
        for tally in self.tallies:
            tally.keep(part)

    def forget(self, examples: Bools, *, aside: bool, team: bool) -> None:
        """Learn some `examples`' baselines again; with `team`, also what they share with other people's."""
        shared = [self.source, self.stratum, self.counterpart] if team else []
        for tally in [*shared, self.party, self.record]:
            tally.forget(self._examples[examples], aside)

    def _shrunk(self, total: Floats, count: Floats, prior: Floats, worth: Floats | float) -> Floats:
        """A mean drawn toward a prior, which gives way where the data plainly contradicts it."""
        prior = self.evidence.bounded(prior)
        variance = self.evidence.variance(prior) * count + 1e-12
        conflict = np.maximum((total - count * prior) ** 2 / variance - CONFLICT**2, 1e-9)
        strength = np.minimum(worth, (count + 1) / conflict + 1)
        return self.evidence.bounded((total + strength * prior) / (count + strength))


class Clusters:
    """The beta-binomial's update within a subject, with a correlation learnt from the data."""

    def __init__(self, cluster: Ints, rows: Comparisons, evidence: Evidence, assumed: float) -> None:
        self.evidence, self.assumed = evidence, assumed
        width = 2 * len(evidence.usual)
        self.clusters = PassingTally(cluster, width)
        self.team, self.party = Tally(rows.step, width), Tally(numbered(rows.step, rows.party), width)
        self.tallies = [self.clusters, self.team, self.party]

    def update(self, rows: slice, counted: Floats, seen: Floats, mean: Floats) -> tuple[Floats, Floats]:
        """The new mean, and the share of each comparison that is still news."""
        together = np.zeros(len(counted), bool)
        count, total, due = self.clusters.before(rows, counted, seen, mean)
        surprise, earlier = seen - mean, (total - due) / np.maximum(count, 1)
        prior = CORRELATION_PRIOR * self.evidence.variance(mean)
        correlation = np.full_like(mean, self.assumed)
        terms = counted * (count[0] > 0), surprise * earlier, surprise**2
        for tally, least in ((self.team, 0), (self.party, 1)):  # one party's data can only raise it
            _, shared, spread = tally.before(rows, together, *terms)
            correlation = np.maximum((shared + correlation * prior) / (spread + prior), least * correlation)
            prior = prior / 10
        worth = 1 / correlation.clip(1e-3, 0.9) - 1
        start = worth * (due + mean) / (count + 1)
        return self.evidence.bounded(mean * (start + total) / (start + due)), worth / (worth + count)


def identities(rows: Comparisons, rebaselines: list[tuple[int, int | None]], subject: Ints) -> Identities:
    """A new algorithm version takes over the last one's baseline, so that a bad update shows as drift."""
    era = np.zeros(len(rows), np.int32)
    for number, (at, rater) in enumerate(rebaselines, 1):
        era[(rows.time > at) & (rater is None or rows.involve(rater))] = number

    charted = rows.at_steps(Step.ALGORITHM_RESEARCHERS, Step.ALGORITHM_GOLD)
    versions = np.flatnonzero(charted)
    born = np.empty(len(versions), np.int32)
    for own in rows_by(rows.party[versions]).values():
        born[own] = own[0]
    party = rows.party.copy()
    party[versions[born == np.maximum.accumulate(born)]] = NOBODY

    is_version = np.zeros(max(rows.party.max(), rows.other.max(), rows.third.max()) + 2, bool)
    is_version[rows.other[rows.at_steps(Step.RESEARCHER_ALGORITHM, Step.EXPERT_ALGORITHM)]] = True
    counterpart = np.where(rows.later, rows.third, rows.other)
    version = np.where(charted, party, np.where(is_version[counterpart], counterpart, NOBODY))
    return Identities(
        numbered(era, rows.step, version), compact(narrow(era)), narrow(party), _meetings(rows, subject)
    )


def _meetings(rows: Comparisons, subject: Ints) -> Ints | None:
    """Numbers each party's comparisons on one subject at one step."""
    key = subject[rows.read]  # a hash, so it may wrap around
    key *= len(Step) * (int(rows.party.max()) + 1) | 1
    key += rows.party * len(Step) + rows.step
    meeting = serial_numbers(key)
    return paged(meeting) if meeting.max() + 1 < len(rows) else None
