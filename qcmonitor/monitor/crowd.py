"""A crowd's pooled answer, as a rater of its own."""

from dataclasses import replace

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.monitor.analysis import Question
from qcmonitor.monitor.workflow import Crowd, Votes, Workflow
from qcmonitor.reads import Reads
from qcmonitor.roles import Tier
from qcmonitor.scales.base import Compared, ScoredScale

CROWD, EXPERTS = "crowd", "experts"
_VOTES = (1, 3, 5, 7, 9, 15, 25, 51)  # odd, so that two answers cannot tie
_SHUFFLES = 20


def pooled_question(question: Question) -> Question:
    """The question with two raters: the researchers' pooled answer, and the experts' consensus."""
    reads, scale = question.reads, question.scale
    votes, gold = _by_item(reads, (reads.tier == Tier.RESEARCHER) & ~reads.gold), _by_item(reads, reads.gold)
    (start, stop), (first, last) = _slices(reads.item[votes]), _slices(reads.item[gold])
    consensus = scale.consensus(question.gold_answers[gold], first, last, np.full(len(first), -1))
    settled = ~np.isnan(consensus)

    rows = np.r_[votes[stop - 1], gold[first[settled]]]  # a pooled answer exists from its last vote
    value = np.r_[_pooled(scale, reads.value[votes], start, stop), consensus[settled]]
    expert = np.arange(len(rows)) >= len(start)
    tier = np.where(expert, Tier.EXPERT, Tier.RESEARCHER)
    both = replace(
        reads[rows], rater=expert.astype(int), tier=tier, value=value, corrected=value, gold=expert
    )
    order = np.lexsort((both.rater, both.item, both.subject, both.time))
    weighed = question.weighed_reads
    experts = replace(both, probability=weighed.probability[rows])[expert]
    summary = Crowd(
        observers=len(np.unique(reads.rater[votes])),
        median_votes=np.median(stop - start) if len(start) else None,
        by_votes=_by_votes(scale, weighed[votes], experts),
    )
    return replace(
        question,
        part=f"{question.part}/{CROWD}".lstrip("/"),
        raters=[CROWD, EXPERTS],
        reads=both[order],
        gold_answers=value[order],
        rereads=both[:0],
        workflow=Workflow(crowd=summary),
        chance=weighed.probability[rows[order]],
    )


def _by_votes(scale: ScoredScale, votes: Reads, experts: Reads) -> list[Votes]:
    """On the half or more of the gold items that have the most votes, averaged over choices of the votes."""
    votes = votes[np.isin(votes.item, experts.item)]
    if not len(votes):
        return []
    start, stop = _slices(votes.item)
    counts = [count for count in _VOTES if count <= np.median(stop - start)]
    start = start[stop - start >= counts[-1]]
    items, gold = votes[start], experts[np.searchsorted(experts.item, votes.item[start])]
    weight = 1 / np.nan_to_num(items.probability, nan=1) / np.nan_to_num(gold.probability, nan=1)
    subject = items.subject if (items.subject != items.item).any() else None
    rng = np.random.default_rng(0)
    found = np.empty((_SHUFFLES, len(counts), 3))
    for shuffle in found:
        answers = votes.value[np.lexsort((rng.random(len(votes)), votes.item))]
        for row, count in zip(shuffle, counts, strict=True):
            pooled = _pooled(scale, answers, start, start + count)
            figures = scale.figures(Compared(pooled, gold.value, weight, subject, None))
            row[:] = np.array([figures.estimate, figures.ci_low, figures.ci_high], float)
    return [
        Votes(votes=count, pairs=len(start), estimate=estimate, ci_low=low, ci_high=high)
        for count, (estimate, low, high) in zip(counts, found.mean(0), strict=True)
    ]


def _pooled(scale: ScoredScale, answers: Floats, start: Ints, stop: Ints) -> Floats:
    """A tie is settled by leaving out the last vote, since dropping hard items would flatter the crowd."""
    pooled, tied, stop = np.empty(len(start)), np.arange(len(start)), stop.copy()
    while len(tied):
        pooled[tied] = scale.consensus(answers, start[tied], stop[tied], np.full(len(tied), -1))
        tied = tied[np.isnan(pooled[tied])]
        stop[tied] -= 1
    return pooled


def _by_item(reads: Reads, chosen: Bools) -> Ints:
    return np.flatnonzero(chosen)[np.argsort(reads.item[chosen], kind="stable")]


def _slices(item: Ints) -> tuple[Ints, Ints]:
    _, start, count = np.unique(item, return_index=True, return_counts=True)
    return start, start + count
