"""Lets expert reads turn a signal round, from the team to its reference or the other way."""

from dataclasses import replace

import numpy as np

from qcmonitor.charts.attribution import LOOK_BACK
from qcmonitor.charts.diagnosis import about_researchers, from_other_side
from qcmonitor.charts.signals import Design, Signal
from qcmonitor.charts.witnessing import (
    LARGEST_RISK,
    Shared,
    chances_unmoved,
    distance,
    labels_of,
    shared_items,
    verdicts,
)
from qcmonitor.reads import Reads
from qcmonitor.roles import Reference, Tier


def overturning(reads: Reads, signal: Signal, design: Design) -> Signal | None:
    """Where one of the team and its reference was blamed, a signal about the other if only that one moved."""
    if signal.team and signal.reference is Reference.ALGORITHM:
        return _algorithm_instead(reads, signal, design)
    if signal.rater is not None and signal.reference is Reference.RESEARCHER:
        return _team_instead(reads, signal, signal.rater, design)
    return None


def _algorithm_instead(reads: Reads, signal: Signal, design: Design) -> Signal | None:
    during = (reads.time >= (signal.onset_at or 0)) & (reads.time <= signal.signalled_at)
    checked = reads.on_items_of(during & (reads.tier == Tier.RESEARCHER)) & (reads.tier == Tier.ALGORITHM)
    if not checked.any():
        return None
    version = int(np.bincount(reads.rater[checked]).argmax())
    for at, mover, _, _ in verdicts(_with_team(reads, signal, version), signal, (version,), design):
        named = replace(signal, rater=version, among=(), team=False, signalled_at=at)
        return from_other_side(named, Reference.RESEARCHER) if mover == 0 else None
    return None


def _team_instead(reads: Reads, signal: Signal, party: int, design: Design) -> Signal | None:
    for at, mover, before, after in verdicts(_with_team(reads, signal, party), signal, (party,), design):
        if mover == 0:
            break
        # One researcher's drift has a chart of its own, so it must show without the furthest from gold.
        seen = after[after.witnessed_at <= at]
        worst = np.bincount(seen.rival_author, distance(seen.rival, seen.witness, design)).argmax()
        before, rest = (part[part.rival_author != worst] for part in (before, after))
        if len(before) and len(rest) and chances_unmoved(before, rest, at, signal, design)[1] < LARGEST_RISK:
            team, tier = np.unique(after.rival_author).tolist(), Tier(reads.tier[reads.rater == party][-1])
            return about_researchers(replace(signal, signalled_at=at), team, tier)
    return None


def _with_team(reads: Reads, signal: Signal, party: int) -> Shared:
    """The items near the onset that an algorithm or expert shares with any researcher."""
    own, near = np.zeros((2, len(reads)), bool)
    own[labels_of(reads, party)] = True
    team = (reads.tier == Tier.RESEARCHER) & ~reads.gold
    rows = np.flatnonzero(team & reads.on_items_of(own))
    onset = int(np.searchsorted(reads.time[rows], signal.onset_at or 0))
    near[rows[max(onset - LOOK_BACK, 0) : onset + LOOK_BACK]] = True
    kept = reads.on_items_of(near)
    return shared_items(reads.where(kept), signal, np.flatnonzero(own[kept]), np.flatnonzero(team[kept]))
