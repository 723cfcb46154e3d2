"""How many of a frame's items each read stands for, after any number of draws.

The weights are those of Horvitz and Thompson. An item's chance is summed over all draws: the chance that
it was still there, times its probability in that draw, times the share of that worklist that has been read.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.monitor.draws.frame import NEVER, Frame
from qcmonitor.store.draws import TaskDraw

# A worklist counts in full once this much of it is read. Before that, its first reads would swamp the rest.
FULL_RESPONSE = 0.25


@dataclass(frozen=True)
class _Chances:
    """For each read item."""

    planned: Floats  # of being drawn
    read: Floats  # of being drawn and then read
    later: Floats  # the same, counting only the draws since it was withheld


def item_weights(
    draws: Sequence[TaskDraw], items: Ints, raters: Ints, read: Ints, at_random: Bools
) -> Floats:
    """The weight of each `read` item; NaN where nothing says what it stands for.

    `items` are all that the tier below has labelled, each by one of `raters`. `at_random` marks the read
    items that were a random sample of their own, unless a draw chose them.
    """
    frame = Frame(draws, np.r_[items, read])
    rows = frame.rows_of(read)
    chances = _chances(frame, rows)
    drawn, cohort = frame.drawn[rows], frame.cohort[rows] - NEVER
    rater = np.zeros(len(frame.item), np.int64)
    rater[frame.rows_of(items)] = raters + 1

    batch = (frame.cohort - NEVER) * (rater.max() + 1) + rater
    early = frame.withheld[rows] & np.isclose(chances.later, chances.read)
    own_rate = _own_rate(frame, rows, batch, at_random & ~drawn, early)
    chance = own_rate + (1 - own_rate) * chances.read
    chance[chance == 0] = np.nan
    # An item that was chosen for unknown reasons stands for itself, less what the draws before its read
    # already say of it.
    chosen = ~drawn & ~at_random
    weight = np.where(chosen, chances.later, 1) / chance
    weight = _toward_census(frame, rows, weight, chosen & ~early)

    planned = np.bincount(cohort, own_rate + (1 - own_rate) * chances.planned)
    response = np.bincount(cohort, np.nan_to_num(chance)) / np.where(planned > 0, planned, 1)
    weight *= np.minimum(response / FULL_RESPONSE, 1)[cohort]
    # Until one of a rater's sampled items is read, their other gold is all there is, and no fair sample.
    weight[~np.isin(rater[rows], rater[rows[~chosen]])] = np.nan
    return weight


def _chances(frame: Frame, rows: Ints) -> _Chances:
    is_read = np.zeros(len(frame.item), bool)
    is_read[rows] = True
    left, left_since = np.ones((2, len(rows)))
    read, later = np.zeros((2, len(rows)))
    for draw in frame.replay():
        response = is_read[frame.rows_of(draw.drawn)].mean() if len(draw.drawn) else 0
        probability = frame.probability(rows)
        read += left * probability * response
        left *= 1 - probability
        probability *= frame.withheld[rows]
        later += left_since * probability * response
        left_since *= 1 - probability
    return _Chances(1 - left, read, later)


def _own_rate(frame: Frame, rows: Ints, batch: Ints, own: Bools, early: Bools) -> Floats:
    """The chance of a random read that no draw asked for, in each read item's batch."""

    def total(some: Ints | Bools) -> Floats:
        return np.bincount(batch[some], minlength=batch.max() + 1)[batch[rows]].astype(float)

    items, before = total(np.ones(len(batch), bool)), total(rows[own & early])
    after = total(rows[own & ~early]) / np.maximum(items - total(rows[early]) - total(frame.drawn), 1)
    rate: Floats = 1 - (1 - before / items) * (1 - after)
    return rate


def _toward_census(frame: Frame, rows: Ints, weight: Floats, extra: Bools) -> Floats:
    """Reads beyond a draw count for more as they near the whole stratum, where every weight is 1."""
    stratum = frame.stratum + 1

    def total(some: Ints | Bools) -> Floats:
        return np.asarray(np.bincount(stratum[some], minlength=stratum.max() + 1)[stratum[rows]], float)

    weighed = ~np.isnan(weight)
    items, read, beyond = total(frame.cohort != NEVER), total(rows[weighed]), total(rows[extra & weighed])
    share = beyond / np.maximum(items - read + beyond, 1)
    return share + (1 - share * np.minimum(read / np.maximum(items, 1), 1)) * weight
