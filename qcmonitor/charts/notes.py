"""What is worth knowing but accuses nobody: a new mix of cases, and a rater far worse than the team."""

import numpy as np
lazy from scipy.special import betainc, xlogy

from qcmonitor.arrays import Floats, Ints
from qcmonitor.charts.class_mix import chance_of_table, coarse
from qcmonitor.charts.comparisons import Step
from qcmonitor.charts.ledger import Ledger
from qcmonitor.charts.signals import Design, Note, Signal
from qcmonitor.lookups import first_rows
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Tier

CHANCE = 1e-3  # of a needless note, for a task's case mix or for one rater
LEAST_SUBJECTS = 20  # on each side of a change in mix
LEAST_SHIFT = 0.05  # the share of cases that must have moved to another class
MOST_SPLITS = 200
MOST_CHANGES = 5
LEAST_GOLD = 10  # pairs
FAR_WORSE = 2  # times the rest of the team's rate of disagreement


def case_mix(reads: Reads, ledger: Ledger, design: Design, signals: list[Signal]) -> list[Note]:
    """Changes in the classes that both sides of the pairs report. One side alone may be drifting."""
    rows = ledger.rows
    step = np.bincount(rows.step[~rows.drawn & ~rows.later], minlength=1).argmax()
    chosen = np.flatnonzero((rows.step == step) & ~rows.drawn)
    # Researchers who see a faulty algorithm's answers change along with it.
    algorithms = np.unique(reads.rater[reads.tier == Tier.ALGORITHM])
    faulty = [s.onset_range[0] for s in signals if s.onset_range and np.isin(s.parties, algorithms).any()]
    if faulty:
        chosen = chosen[reads.blind[rows.read[chosen]] | (rows.time[chosen] < min(faulty))]
    chosen = chosen[first_rows(reads.subject[rows.read[chosen]])]
    chosen = chosen[np.lexsort((chosen, rows.time[chosen]))]
    own = reads.value[rows.read[chosen]]
    sides = [own, own - rows.gap[chosen]]
    time, classes = rows.time[chosen], [coarse(side, bool(design.categories)) for side in sides]
    changes: list[int] = []
    stretches = [(0, len(chosen))]
    while stretches and len(changes) < MOST_CHANGES:  # binary segmentation
        start, stop = stretches.pop(0)
        if split := _best_split(time[start:stop], [side[start:stop] for side in classes]):
            changes.append(int(time[start + split]))
            stretches += [(start, start + split), (start + split, stop)]
    return [Note("case_mix", None, at) for at in sorted(changes)]


def _best_split(time: Ints, sides: list[Ints]) -> int | None:
    wanted = np.linspace(0, len(time) - 1, MOST_SPLITS).astype(np.int64) if len(time) else time
    splits = np.unique(np.searchsorted(time, time[wanted]))
    splits = splits[(splits >= LEAST_SUBJECTS) & (splits <= len(time) - LEAST_SUBJECTS)]
    if not len(splits):
        return None
    block = np.searchsorted(splits, np.arange(len(time)), side="right")
    tables, fits = [], []
    for classes in sides:
        size = int(classes.max()) + 1
        counts = np.bincount(block * size + classes, minlength=(len(splits) + 1) * size).reshape(-1, size)
        before = counts.cumsum(0)[:-1]
        table = np.stack([before, counts.sum(0) - before], 1).astype(float)
        tables.append(table)
        fits.append(xlogy(table, table / table.sum(2, keepdims=True)).sum((1, 2)))
    best = int(np.sum(fits, 0).argmax())
    shifts: list[Floats] = [np.diff(t[best] / t[best].sum(1, keepdims=True), axis=0)[0] for t in tables]
    sure = all(chance_of_table(table[best]) < CHANCE / len(splits) for table in tables)
    in_common = np.minimum(shifts[0][: len(shifts[1])], shifts[1][: len(shifts[0])]).clip(0).sum()
    return int(splits[best]) if sure and in_common >= LEAST_SHIFT else None


def worse_than_team(reads: Reads, ledger: Ledger, signals: list[Signal], gold: Pairs | None) -> list[Note]:
    """Researchers who disagree with a reference at least twice as often as their colleagues do."""
    rows, evidence = ledger.rows, ledger.evidence
    noted: dict[int, Note] = {}
    signalled = [party for s in signals for party in s.parties]
    for step in (Step.RESEARCHER_GOLD, Step.RESEARCHER_PEERS, Step.RESEARCHER_ALGORITHM):
        chosen = np.flatnonzero((rows.step == step) & evidence.usable)
        chosen = chosen[~np.isin(rows.party[chosen], signalled)]
        party, weight = rows.party[chosen], rows.weight[chosen]
        if np.count_nonzero(seen := np.bincount(party, weight)) < 3:
            continue
        rate = np.bincount(party, weight * evidence.far[chosen]) / np.maximum(seen, 1e-9)
        rest = (rate @ seen - rate * seen + 1) / (seen.sum() - seen + 2)
        for rater in np.flatnonzero(rate >= FAR_WORSE * rest).tolist():
            own = chosen[party == rater]
            subject = np.unique(reads.subject[rows.read[own]], return_inverse=True)[1]
            sizes = np.bincount(subject, rows.weight[own])
            excess = np.bincount(subject, rows.weight[own] * (evidence.far[own] - rate[rater]))
            variance = max(
                excess @ excess, rows.weight[own] @ rows.weight[own] * rate[rater] * (1 - rate[rater])
            )
            count = sizes.sum() ** 2 * rate[rater] * (1 - rate[rater]) / variance if variance else len(sizes)
            wrong = count * rate[rater]
            if len(sizes) >= 3 and betainc(wrong, count - wrong + 1, min(1.25 * rest[rater], 1)) < CHANCE:
                noted.setdefault(rater, Note("worse_than_team", rater, int(rows.time[own].max())))
    return [note for rater, note in noted.items() if not _experts_side_with(rater, reads, ledger, gold)]


def _experts_side_with(rater: int, reads: Reads, ledger: Ledger, gold: Pairs | None) -> bool:
    """Whether gold, however late it came, is at least as near to the rater as to their colleagues."""
    if gold is None:
        return False
    gold = gold[(reads.tier[gold.read] == Tier.RESEARCHER) & ~np.isnan(gold.reference)]
    gap, own = np.abs(gold.value - gold.reference), gold.rater == rater
    if min(own.sum(), (~own).sum()) < LEAST_GOLD:
        return False
    gap = np.minimum(gap, 1) if ledger.evidence.binary else gap
    theirs, others = (np.average(gap[part], weights=gold.weight[part]) for part in (own, ~own))
    return bool(theirs <= others)
