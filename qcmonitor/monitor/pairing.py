"""Gives each read its references: the consensus of a tier's first answers, without the reader's own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints, kept, rows_by, shared
from qcmonitor.lookups import serial_numbers
from qcmonitor.paging import paged
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.consensus import Consensus


def pair(reads: Reads, consensus: Consensus, gold_answers: Floats | None = None) -> dict[Reference, Pairs]:
    """Every comparison between different raters that has at least one pair.

    `gold_answers` differs from `reads.corrected` where a rater's later answer was marked as gold.
    """
    gold = reads if gold_answers is None else replace(reads, corrected=gold_answers)
    index = _ItemIndex.of(reads)
    algorithm, researcher, expert = (reads.tier == tier for tier in Tier)

    def matches() -> Iterator[tuple[Reference, _Match]]:
        yield Reference.EXPERT, _with_panel(gold, index, ~expert, reads.gold, consensus)
        yield Reference.RESEARCHER, _with_panel(reads, index, algorithm, researcher, consensus)
        among_researchers = _with_panel(reads, index, researcher, researcher, consensus)
        among_experts = _with_panel(gold, index, expert, reads.gold, consensus)
        yield Reference.PEERS, _Match.joined(among_researchers, among_experts)
        yield Reference.ALGORITHM, _with_algorithm(reads, index, researcher, algorithm)

    return {name: _as_pairs(reads, index, name, match) for name, match in matches() if len(match.read)}


def pair_with_self(reads: Reads, rereads: Reads) -> Pairs:
    """Each re-read against the same rater's first answer, at the time of the re-read."""
    again = rereads[np.argsort(rereads.rater, kind="stable")]
    item = serial_numbers(np.r_[reads.item, again.item])
    key = item * np.int64(reads.rater.max() + 1) + np.r_[reads.rater, again.rater]
    order = np.argsort(key[: len(reads)])
    first = order[np.searchsorted(key[: len(reads)], key[len(reads) :], sorter=order)]
    return Pairs(
        read=first,
        rater=again.rater,
        time=again.time,
        value=again.corrected,
        reference=reads.corrected[first],
        weight=_weights(reads, _ItemIndex.of(reads), Reference.SELF, first),
        first_at=again.time,
        first_reference=reads.corrected[first],
        first_author=again.rater,
        first_count=np.ones_like(first),
        blind=np.ones(len(again), bool),
    )


@dataclass(frozen=True)
class _ItemIndex:
    """The reads in order of item and time, so that an item's answers up to any moment are one slice."""

    order: Ints
    item: Ints  # numbered from 0
    key: Ints  # sorts by item, then by time

    @classmethod
    def of(cls, reads: Reads) -> _ItemIndex:
        item = serial_numbers(reads.item)
        moment = np.cumsum(np.diff(reads.time, prepend=reads.time[:1]) != 0)
        return cls(item.argsort(kind="stable"), item, item * np.int64(len(reads)) + moment)

    def slices(self, scored: Bools, panel: Bools) -> tuple[Ints, Ints, Ints, Ints]:
        """The scored rows, the panel's rows, and the part of the latter on each scored row's item."""
        rows, members = self.order[scored[self.order]], self.order[panel[self.order]]
        bounds = np.r_[0, np.cumsum(np.bincount(self.item[members], minlength=self.item.max(initial=0) + 1))]
        start, stop = bounds[self.item[rows]], bounds[self.item[rows] + 1]
        some = stop > start
        return rows[some], members, start[some], stop[some]


@dataclass(frozen=True)
class _Match:
    read: Ints
    reference: Floats
    first_reference: Floats
    last_source: Ints  # the latest of the reads behind the first reference
    first_count: Ints

    @classmethod
    def joined(cls, one: _Match, other: _Match) -> _Match:
        return cls(*(np.concatenate([vars(one)[name], vars(other)[name]]) for name in vars(one)))


def _with_panel(reads: Reads, index: _ItemIndex, scored: Bools, panel: Bools, consensus: Consensus) -> _Match:
    rows, members, start, stop = index.slices(scored, panel)
    position = np.full(len(reads), -1)
    position[members] = np.arange(len(members))
    has_others = stop - start > (position[rows] >= 0)
    rows, start, stop = rows[has_others], start[has_others], stop[has_others]
    own, answers, keys = position[rows], reads.corrected[members], index.key[members]
    today = consensus(answers, start, stop, own)

    first_other = start + (own == start)
    known = np.searchsorted(keys, np.maximum(index.key[rows], keys[first_other]), side="right")
    first = today.copy()
    pending = np.flatnonzero(known < stop)
    while len(pending):  # a tie is no pair, so wait for the answer that breaks it
        first[pending] = consensus(answers, start[pending], known[pending], own[pending])
        pending = pending[np.isnan(first[pending]) & (known[pending] < stop[pending])]
        known[pending] = np.searchsorted(keys, keys[known[pending]], side="right")
    last = known - 1 - (own == known - 1)
    found = ~np.isnan(first)
    count = known - start - (own >= 0)
    return _Match(rows[found], today[found], first[found], members[last[found]], count[found])


def _with_algorithm(reads: Reads, index: _ItemIndex, scored: Bools, algorithm: Bools) -> _Match:
    """The latest version's answer at the time of the read, or else the next version's."""
    rows, members, start, _ = index.slices(scored, algorithm)
    latest = np.searchsorted(index.key[members], index.key[rows], side="right") - 1
    source = members[np.maximum(latest, start)]
    return _Match(rows, reads.corrected[source], reads.corrected[source], source, np.ones_like(rows))


def _as_pairs(reads: Reads, index: _ItemIndex, name: Reference, match: _Match) -> Pairs:
    order = match.read.argsort(kind="stable")
    order = order[np.concatenate([*rows_by(reads.rater[match.read[order]]).values()])]
    read, source, count = match.read[order], match.last_source[order], match.first_count[order]
    blind = np.ones(len(read), bool)
    if name is Reference.ALGORITHM:
        blind = reads.blind[read]
    elif name is Reference.RESEARCHER:
        blind = ~reads.on_items_of(~reads.blind & (reads.tier == Tier.RESEARCHER))[read]
    elif name is Reference.EXPERT and (assisted := ~reads.blind & (reads.tier == Tier.EXPERT)).any():
        blind = (reads.tier[read] != Tier.ALGORITHM) | ~reads.on_items_of(assisted)[read]
    time, reference = paged(reads.time[read]), paged(match.reference[order])
    return Pairs(
        read=paged(read.astype(np.int32)),
        rater=paged(reads.rater[read]),
        time=time,
        value=paged(reads.value[read]),
        reference=reference,
        weight=kept(_weights(reads, index, name, read)),
        first_at=shared(paged(np.maximum(time, reads.time[source])), time),
        first_reference=shared(paged(match.first_reference[order]), reference),
        first_author=kept(np.where(count == 1, reads.rater[source], -1), np.int32),
        first_count=kept(count, np.int32),
        blind=blind,
    )


def _weights(reads: Reads, index: _ItemIndex, name: Reference, read: Ints) -> Floats:
    """The inverse of the chance that the item came up through each tier as far as this pair."""
    weight = np.ones(len(read))
    drawn = ~np.isnan(reads.probability)
    if not drawn.any():
        return weight
    highest = {Reference.EXPERT: Tier.EXPERT, Reference.RESEARCHER: Tier.RESEARCHER}.get(
        name, reads.tier[read]
    )
    probability = np.where(drawn, reads.probability, 1)
    # A drawn second read is what makes a pair of peers. Any other pair exists without it.
    decides = drawn | (name is not Reference.PEERS)
    for tier in (Tier.RESEARCHER, Tier.EXPERT):
        rows = np.flatnonzero(decides & (reads.tier == tier))
        rows = rows[np.lexsort((~drawn[rows], reads.time[rows]))][::-1]
        of_item = np.ones(len(reads))
        of_item[index.item[rows]] = probability[rows]  # the earliest is written last
        own = (reads.tier[read] == tier) & decides[read]
        chance = np.where(own, probability[read], of_item[index.item[read]])
        weight /= np.where(tier <= highest, chance, 1)
    return weight
