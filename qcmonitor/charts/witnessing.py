"""Tests which of two candidates moved, with an expert who is no candidate as the witness.

The charts cannot: after a signal they learn the new level. So the items that both candidates labelled are
compared before and since the onset.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
lazy from scipy.special import betaln, stdtr

from qcmonitor.arrays import Bools, Columns, Floats, Ints
from qcmonitor.charts.baselines import SUBJECT_CORRELATION
from qcmonitor.charts.diagnosis import HIGHER, LEAST_PAIRS, LOWER
from qcmonitor.charts.episodes import end_of
from qcmonitor.charts.minimum import GROWTH, NEVER
from qcmonitor.charts.signals import Design, Signal
from qcmonitor.reads import Reads
from qcmonitor.roles import Tier

LARGEST_RISK = 0.01  # of naming a steady candidate, however loose the budget
SUSPECT = 0.1  # a chance under which the other candidate may have moved too
USUAL_GAPS = 0.8  # the share of earlier differences in measurements that count as agreement
POWERS = 2.0 ** np.arange(-1, 9, 0.25)  # tried in Chernoff's bound


@dataclass(frozen=True)
class Shared(Columns):
    """The items that two candidates both labelled."""

    time: Ints  # of the later of their labels
    subject: Ints
    own: Floats
    rival: Floats
    rival_author: Ints
    witness: Floats
    witnessed_at: Ints  # NEVER where no other expert has read the item
    weight: Floats  # of the witness's read

    def swapped(self) -> Shared:
        return replace(self, own=self.rival, rival=self.own)


def verdicts(
    shared: Shared, signal: Signal, parties: tuple[int, ...], design: Design
) -> Iterator[tuple[int, int, Shared, Shared]]:
    """Each look at which one side alone has moved: its time, 0 or 1 for the side, and the items compared."""
    earliest, onset = (signal.onset_range or (0, 0))[0], signal.onset_at or 0
    marks = [r.at for r in design.restarts if r.new_baseline and r.rater in (None, *parties)]
    shared = shared[shared.time > max((at for at in marks if at < signal.signalled_at), default=-NEVER)]
    before, since = shared[shared.time < earliest], shared[shared.time >= onset]
    if len(before) < LEAST_PAIRS:
        return
    for at in _looks(since, signal.signalled_at, end_of(signal, design.restarts)):
        # Only as far as the witnesses have got, or a fault that grows would be put down to both.
        after = since[since.time <= since.time[since.witnessed_at <= at].max()]
        chances = chances_unmoved(before, after, at, signal, design)
        risk = min(len(after) / design.false_alert_every, LARGEST_RISK)
        if min(chances) < risk and max(chances) > SUSPECT:
            yield at, int(np.argmin(chances)), before, after


def chances_unmoved(before: Shared, after: Shared, at: int, signal: Signal, design: Design) -> list[float]:
    """That each side has not moved."""
    is_shift = not design.categories and signal.fault in HIGHER + LOWER
    return [
        _chance_of_shift(old, new, at) if is_shift else _chance_of_rise(old, new, at, design)
        for old, new in ((before, after), (before.swapped(), after.swapped()))
    ]


def distance(one: Floats, other: Floats, design: Design) -> Floats:
    return (one != other) * 1.0 if design.categories and not design.ordered else np.abs(one - other)


def labels_of(reads: Reads, party: int) -> Ints:
    own = reads.rater == party
    first = int(own.argmax())
    if reads.tier[first] == Tier.ALGORITHM:  # a new version's past is the earlier versions'
        own |= (reads.tier == Tier.ALGORITHM) & (reads.time < reads.time[first])
    return np.flatnonzero(own)


def shared_items(reads: Reads, signal: Signal, own: Ints, rival: Ints) -> Shared:
    items, left, right = np.intersect1d(reads.item[own], reads.item[rival], return_indices=True)
    own, rival = own[left], rival[right]
    time = np.maximum(reads.time[own], reads.time[rival])
    gold = np.flatnonzero(reads.gold & ~np.isin(reads.rater, signal.parties))
    _, seen, first = np.intersect1d(items, reads.item[gold], return_indices=True)
    gold = gold[first]
    witness, weight, at = np.zeros(len(items)), np.ones(len(items)), np.full(len(items), NEVER)
    witness[seen], weight[seen] = reads.value[gold], 1 / np.nan_to_num(reads.probability[gold], nan=1)
    at[seen] = np.maximum(reads.time[gold], time[seen])
    return Shared(
        time,
        reads.subject[own],
        reads.value[own],
        reads.value[rival],
        reads.rater[rival],
        witness,
        at,
        weight,
    )


def _looks(since: Shared, start: int, end: int) -> list[int]:
    """The times at which the witnessed items have grown by a tenth."""
    arrivals = np.sort(since.witnessed_at[since.witnessed_at < NEVER])
    steps = np.log(max(len(arrivals) / LEAST_PAIRS, 1)) / np.log(GROWTH)
    due = np.ceil(LEAST_PAIRS * GROWTH ** np.arange(steps + 1) - 1e-6).astype(np.int64)
    times = np.unique(arrivals[due[due <= len(arrivals)] - 1])
    return [at for at in times.tolist() if start < at <= end]


def _chance_of_rise(before: Shared, after: Shared, at: int, design: Design) -> float:
    """Bounds the chance that the party is the odd one out no more often than before.

    That rate is the share of items on which the two differ, times the share of those on which the witness
    sides with the rival, so it is harmless that experts are sent disagreements. Each share has its
    Clopper-Pearson distribution; with no earlier witness, each earlier disagreement counts as the party's.
    """
    usual = 0 if design.categories else np.quantile(np.abs(before.own - before.rival), USUAL_GAPS)
    apart = partial(distance, design=design)
    log_bound = np.zeros(len(POWERS))
    for part, sign in ((before, 1), (after, -1)):
        differ = apart(part.own, part.rival) > usual
        judged = part[differ & (part.witnessed_at <= at)]
        odd = apart(judged.own, judged.witness) - apart(judged.rival, judged.witness) > usual
        for yes, no in (
            _counts(differ, part.subject, np.ones(len(part))),
            _counts(odd, judged.subject, judged.weight),
        ):
            a, b = (yes + 1, no) if sign > 0 else (yes, no + 1)
            if a == 0:
                return 1
            if b > 0:  # the logarithm of the share's moment of each power
                shifted = a + sign * POWERS
                log_bound += np.where(shifted > 0, betaln(shifted.clip(1e-9), b) - betaln(a, b), np.inf)
    return float(np.exp(min(log_bound.min(), 0)))


def _counts(event: Bools, subject: Ints, weight: Floats) -> tuple[float, float]:
    """Items with and without the event, scaled to what they are worth under weights and shared subjects."""
    if not len(event):
        return 0, 0
    totals = np.bincount(np.unique(subject, return_inverse=True)[1], weight)
    spread = (1 - SUBJECT_CORRELATION) * (weight @ weight) + SUBJECT_CORRELATION * (totals @ totals)
    worth = weight.sum() / spread
    return worth * weight[event].sum(), worth * weight[~event].sum()


def _chance_of_shift(before: Shared, after: Shared, at: int) -> float:
    """The p-value that the party's offset from the witness took up at most half of the shift between the two.

    With no earlier witness, the rival is taken to have been unbiased, and must still be nearly so.
    """
    offset = float(np.median(before.own - before.rival))
    shift = float(np.median(after.own - after.rival)) - offset
    old, new = (part[part.witnessed_at <= at] for part in (before, after))
    means = [_mean_of_subjects((part.own + part.rival) / 2 - part.witness, part) for part in (old, new)]
    if (now := means[1]) is None:
        return 1
    if means[0] is None and abs(np.average(new.rival - new.witness, weights=new.weight)) > abs(shift) / 2:
        return 1
    then = means[0] or (np.sign(shift) * abs(offset) / 2, 0, now[2])
    score = np.sign(shift) * (now[0] - then[0]) / np.sqrt(now[1] + then[1] + 1e-300)
    # A tenth of the risk is spent at a look, as the looks overlap.
    return min(10 * float(stdtr(min(now[2], then[2]) - 1, -score)), 1)


def _mean_of_subjects(values: Floats, part: Shared) -> tuple[float, float, int] | None:
    """The weighted mean, its variance, and the number of subjects."""
    subjects, index = np.unique(part.subject, return_inverse=True)
    if (count := len(subjects)) < LEAST_PAIRS:
        return None
    mean = float(np.average(values, weights=part.weight))
    totals = np.bincount(index, part.weight * (values - mean)) / part.weight.sum()
    return mean, totals @ totals * count / (count - 1), count
