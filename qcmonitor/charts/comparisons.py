"""Turns pairs into the charts' evidence: one row for each party that a pair says something about.

A label's references come in steps: the algorithm, then peers, then gold. Each later step records how
the earlier ones turned out, so that the charts can condition on it. One mistake is then counted once,
and it does not matter that a draw favoured disagreements.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np

from qcmonitor.arrays import Bools, Columns, Floats, Ints, kept
from qcmonitor.charts.signals import Design
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference, Tier

NOBODY = -1
KEPT: Any = np.float32  # what is kept for every comparison is in single precision; sums are taken in double


class Step(IntEnum):
    """Who is charted, and against what."""

    RESEARCHER_ALGORITHM = 0
    RESEARCHER_PEERS = 1
    RESEARCHER_GOLD = 2
    ALGORITHM_RESEARCHERS = 3
    ALGORITHM_GOLD = 4
    EXPERT_RESEARCHER = 5
    EXPERT_ALGORITHM = 6
    EXPERT_PEERS = 7

    @property
    def tier(self) -> Tier:
        return Tier[self.name.partition("_")[0]]

    @property
    def reference(self) -> Reference:
        return {
            "ALGORITHM": Reference.ALGORITHM,
            "PEERS": Reference.PEERS,
            "GOLD": Reference.EXPERT,
            "RESEARCHER": Reference.RESEARCHER,
            "RESEARCHERS": Reference.RESEARCHER,
        }[self.name.partition("_")[2]]


TIERS = np.array([step.tier for step in Step], np.int8)  # of the party, by step


@dataclass(frozen=True)
class Sides(Columns):
    party: Ints
    other: Ints  # the reference's author; NOBODY for a consensus
    third: Ints  # the author of the first step's reference, at a later step

    def involve(self, raters: Ints | int) -> Bools:
        return np.isin(self.party, raters) | np.isin(self.other, raters) | np.isin(self.third, raters)


@dataclass(frozen=True)
class Comparisons(Sides):
    """In order of arrival."""

    at: Ints  # when the later of the two labels was made
    time: Ints  # of the party's own label
    read: Ints  # that label's row in `Reads`
    step: Ints
    gap: Floats  # the party's answer less the reference
    reference: Ints  # its class; 0 for a measurement
    selected_on: Ints  # the class of the researcher's answer, which a draw may have used
    first_gap: Floats  # how far apart the first step's two answers were; NaN at the first step
    second_gap: Floats  # likewise for a second step, where this is the third
    weight: Floats
    drawn: Bools

    @property
    def later(self) -> Bools:
        return ~np.isnan(self.first_gap)

    def at_steps(self, *steps: Step) -> Bools:
        return np.array([step in steps for step in Step])[self.step]


def compare(reads: Reads, pairs: Mapping[Reference, Pairs], design: Design) -> Comparisons | None:
    """None where no pair is recent enough to be evidence of drift."""
    drawn = reads.with_drawn_gold()

    def rows(step: Step) -> list[Comparisons]:
        if (found := pairs.get(step.reference)) is None:
            return []
        timely = found.first_at - found.time <= design.late_after
        found = found.where(timely & (reads.tier[found.read] == step.tier))
        if step.reference is Reference.PEERS and not design.categories and not design.overlap:
            found = _one_of_two_peers(reads, found, step.tier)
        nothing = np.broadcast_to(KEPT(np.nan), len(found))
        own, reference = (
            side.astype(np.int16) if design.categories else np.broadcast_to(np.int16(0), len(found))
            for side in (found.value, found.first_reference)
        )
        made = Comparisons(
            at=found.first_at,
            time=found.time,
            read=found.read,
            step=np.broadcast_to(np.int8(step), len(found)),
            party=found.rater,
            other=found.first_author,
            third=np.broadcast_to(np.int32(NOBODY), len(found)),
            gap=(found.value - found.first_reference).astype(KEPT),
            reference=reference,
            selected_on=reference if step is Step.ALGORITHM_RESEARCHERS else own,
            first_gap=nothing,
            second_gap=nothing,
            weight=found.weight,
            drawn=drawn[found.read] & (step.reference is Reference.EXPERT),
        )
        return [made] if len(made) else []

    by_researchers = (Step.RESEARCHER_ALGORITHM, Step.RESEARCHER_PEERS, Step.RESEARCHER_GOLD)
    by_algorithms = (Step.ALGORITHM_RESEARCHERS, Step.ALGORITHM_GOLD)
    parts = _chained([part for step in by_researchers for part in rows(step)], len(reads))
    parts += _chained([part for step in by_algorithms for part in rows(step)], len(reads))
    parts += _chained(_from_experts(reads, parts, design) + rows(Step.EXPERT_PEERS), len(reads))
    if not parts:
        return None
    # Reads are in a fixed order, so this one does not depend on how the labels were filed.
    order = np.concatenate([part.read for part in parts]).argsort(kind="stable")
    order = order[np.concatenate([part.at for part in parts])[order].argsort(kind="stable")]
    return _joined(parts, order)


def _one_of_two_peers(reads: Reads, pairs: Pairs, tier: Tier) -> Pairs:
    """In place of the median of two peers, the measurement of the one who read first.

    That median carries half of either one's fault, and has no author who could answer for it.
    """
    if not len(two := np.flatnonzero(pairs.first_count == 2)):
        return pairs
    panel = np.flatnonzero(reads.gold if tier is Tier.EXPERT else reads.tier == tier)
    panel = panel[reads.item[panel].argsort(kind="stable")]
    first = np.searchsorted(reads.item[panel], reads.item[pairs.read[two]])
    peer = panel[first + (panel[first] == pairs.read[two])]
    author, reference = pairs.first_author.copy(), pairs.first_reference.copy()
    author[two], reference[two] = reads.rater[peer], reads.corrected[peer]
    return replace(pairs, first_author=author, first_reference=reference)


def _joined(parts: list[Comparisons], order: Ints | slice = slice(None)) -> Comparisons:
    columns = (np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Comparisons))
    return Comparisons(*(kept(column[order]) for column in columns))


def _chained(steps: list[Comparisons], reads: int) -> list[Comparisons]:
    """Tell each step how the earlier ones turned out. One that arrives after a later step adds nothing."""

    def find(rows: Comparisons, among: Comparisons) -> Ints:
        where = np.full(reads, -1, np.int32)
        where[among.read] = np.arange(len(among))
        return where[rows.read]

    done: list[Comparisons] = []
    for number, rows in enumerate(steps):
        for higher in steps[number + 1 :]:
            match = find(rows, higher)
            rows = rows.where((match < 0) | (higher.at[match] >= rows.at))
        for lower in done:
            match = find(rows, lower)
            gap = lower.gap[match]
            first = (match >= 0) & ~rows.later
            rows = replace(
                rows,
                first_gap=np.where(first, gap, rows.first_gap),
                second_gap=np.where((match >= 0) & ~first, gap, rows.second_gap),
                third=np.where(first, lower.other[match], rows.third),
                selected_on=np.where(first, lower.selected_on[match], rows.selected_on),
            )
        if len(rows):
            done.append(rows)
    return done


def _from_experts(reads: Reads, parts: list[Comparisons], design: Design) -> list[Comparisons]:
    """Gold pairs seen from the expert's side: one for each of their labels that came second."""
    gold = [part for part in parts if Step(part.step[0]).reference is Reference.EXPERT]
    theirs = np.flatnonzero(reads.tier == Tier.EXPERT)
    if not gold or not len(theirs):
        return []
    rows = _joined(gold)
    rows = rows[rows.other != NOBODY]
    item = np.unique(np.r_[reads.item[theirs], reads.item[rows.read]], return_inverse=True)[1]
    key = item * (reads.rater.max() + 1) + np.r_[reads.rater[theirs], rows.other]
    own, wanted = np.split(key, [len(theirs)])
    order = np.argsort(own)
    match = order[np.searchsorted(own, wanted, sorter=order).clip(max=len(own) - 1)]
    usable = np.flatnonzero((own[match] == wanted) & (reads.time[theirs[match]] == rows.at))
    usable = usable[np.unique(match[usable], return_index=True)[1]]  # a researcher's pair comes first
    rows, read = rows[usable], theirs[match[usable]]
    step = np.where(rows.step == Step.RESEARCHER_GOLD, Step.EXPERT_RESEARCHER, Step.EXPERT_ALGORITHM)
    answer = (rows.reference + rows.gap * bool(design.categories)).astype(np.int16)
    rows = replace(rows, party=rows.other, other=rows.party, gap=-rows.gap, reference=answer, time=rows.at)
    return [replace(rows, read=read.astype(np.int32), step=step.astype(np.int8))] if len(rows) else []
