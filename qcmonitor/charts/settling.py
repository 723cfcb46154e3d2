"""Adds what later expert reads say of a signal. Where it named nobody, they may name a candidate."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from qcmonitor.charts.diagnosis import from_other_side
from qcmonitor.charts.overturning import overturning
from qcmonitor.charts.signals import Design, Signal
from qcmonitor.charts.witnessing import labels_of, shared_items, verdicts
from qcmonitor.reads import Reads
from qcmonitor.roles import Reference, Tier


def with_settlements(reads: Reads, signals: Sequence[Signal], design: Design) -> list[Signal]:
    """The signals, each followed by any that later gold adds to it."""
    if design.overlap:  # `Reads` does not say how far apart two outlines are
        return list(signals)
    found = []
    for signal in signals:
        later: list[Signal | None] = []
        if signal.kind == "drift" and signal.rater is None and not signal.team:
            later = [_settle(reads, signal, couple, design) for couple in combinations(signal.among, 2)]
        elif signal.kind == "drift" and (instead := overturning(reads, signal, design)):
            signal, later = replace(signal, overturned_at=instead.signalled_at), [instead]
        found += [signal, *sorted(filter(None, later), key=lambda signal: signal.signalled_at)[:1]]
    return found


def _settle(reads: Reads, signal: Signal, couple: tuple[int, int], design: Design) -> Signal | None:
    shared = shared_items(reads, signal, *(labels_of(reads, party) for party in couple))
    for at, mover, _, _ in verdicts(shared, signal, couple, design):
        return _naming(reads, signal, couple[mover], at)
    return None


def _naming(reads: Reads, signal: Signal, party: int, at: int) -> Signal:
    """The signal described the fault from its first candidate's side."""
    named = replace(signal, rater=party, among=(), signalled_at=at)
    if party == signal.among[0]:
        return named
    own, first = (Tier(reads.tier[reads.rater == rater][-1]) for rater in (party, signal.among[0]))
    return from_other_side(named, Reference.PEERS if own is first else Reference[first.name])
