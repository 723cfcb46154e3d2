"""The vectorised pairing against the rules, written out one label at a time."""

import statistics

import numpy as np
import pytest

from qcmonitor.monitor.pairing import pair
from qcmonitor.reads import Reads
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.consensus import median, most_frequent

TIERS = np.array([1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3])


def random_reads(rng):
    item, rater = np.nonzero(rng.random((12, len(TIERS))) < rng.uniform(0.2, 0.9))
    time = rng.integers(0, 5, len(item))
    order = np.lexsort((rater, item, time))
    item, rater, value = item[order] * 977 - 3000, rater[order], rng.integers(0, 4, len(item)).astype(float)
    tier, n = TIERS[rater], len(item)
    gold = (tier == Tier.EXPERT) | ((tier == Tier.RESEARCHER) & (rng.random(n) < 0.1))
    nothing = np.zeros(n, int)
    return Reads(
        time[order], rater, tier, item, item, nothing, value, value, nothing * np.nan, nothing == 0, gold
    )


def sole_mode(values):
    modes = statistics.multimode(values)
    return modes[0] if len(modes) == 1 else None


def by_the_rules(reads, consensus):
    found = {}
    for i in range(len(reads)):
        others = [j for j in range(len(reads)) if j != i and reads.item[j] == reads.item[i]]
        gold = [j for j in others if reads.gold[j]]
        versions, researchers = ([j for j in others if reads.tier[j] == tier] for tier in (1, 2))
        panels = {
            Tier.ALGORITHM: {Reference.EXPERT: gold, Reference.RESEARCHER: researchers},
            Tier.RESEARCHER: {Reference.EXPERT: gold, Reference.PEERS: researchers},
            Tier.EXPERT: {Reference.PEERS: gold},
        }[reads.tier[i]]
        for reference, panel in panels.items():
            for when in sorted({max(reads.time[j], reads.time[i]) for j in panel}):
                then = consensus([reads.value[j] for j in panel if reads.time[j] <= when])
                if then is not None:
                    found[reference, i] = (consensus([reads.value[j] for j in panel]), then, when)
                    break
        if reads.tier[i] == Tier.RESEARCHER and versions:
            j = ([j for j in versions if reads.time[j] <= reads.time[i]] or versions[:1])[-1]
            found[Reference.ALGORITHM, i] = (reads.value[j], reads.value[j], max(reads.time[[i, j]]))
    return found


@pytest.mark.parametrize(("fast", "plain"), [(most_frequent, sole_mode), (median, statistics.median)])
def test_references_follow_the_rules(fast, plain, monkeypatch):
    monkeypatch.setattr("qcmonitor.scales.consensus._AT_ONCE", 7)
    for seed in range(40):
        reads = random_reads(np.random.default_rng(seed))
        found = {
            (reference, read): (None if np.isnan(today) else today, then, when)
            for reference, pairs in pair(reads, fast).items()
            for read, today, then, when in zip(
                pairs.read, pairs.reference, pairs.first_reference, pairs.first_at, strict=True
            )
        }
        assert found == by_the_rules(reads, plain)
