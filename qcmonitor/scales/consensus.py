"""The consensus of many slices of answers at once, each leaving out one position (-1: none)."""

from collections.abc import Callable

import numpy as np

from qcmonitor.arrays import Floats, Ints

# From (answers, start, stop, own) to the consensus of each answers[start:stop] without the position `own`.
Consensus = Callable[[Floats, Ints, Ints, Ints], Floats]
_AT_ONCE = 8192  # slices, which are near each other, so that the work stays in the processor's cache


def most_frequent(answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
    """NaN where two categories tie."""
    return _where_several(_mode, answers, start, stop, own)


def median(answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
    return _where_several(_median, answers, start, stop, own)


def _where_several(pool: Consensus, answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
    """Most slices have one answer, which is their consensus."""
    result: Floats = answers[start + (own == start)]
    several = np.flatnonzero(stop - start - (own >= 0) > 1)
    for done in range(0, len(several), _AT_ONCE):
        part = several[done : done + _AT_ONCE]
        first, last = start[part].min(), stop[part].max()
        left_out = np.maximum(own[part] - first, -1)
        result[part] = pool(answers[first:last], start[part] - first, stop[part] - first, left_out)
    return result


def _mode(answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
    own_answer = np.where(own >= 0, answers[own], np.nan)
    winner, most = np.full(len(start), np.nan), np.zeros(len(start), np.int64)
    for category in np.unique(answers):
        running = np.r_[0, np.cumsum(answers == category)]
        votes = running[stop] - running[start] - (own_answer == category)
        winner[votes == most] = np.nan
        winner[votes > most] = category
        most = np.maximum(most, votes)
    return winner


def _median(answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
    count = stop - start - (own >= 0)
    values, ranks = np.unique(answers, return_inverse=True)
    lower, upper = (count - 1) // 2, count // 2
    wanted = np.stack([lower, lower + 1, upper, upper + 1]).clip(max=stop - start - 1)
    found = _kth_smallest(ranks, start, stop, wanted)
    # Leaving out an answer moves everything from it upward down by one place.
    middle = np.where((own < 0) | (found[::2] < ranks[own]), found[::2], found[1::2])
    medians: Floats = values[middle].mean(axis=0)
    return medians


def _kth_smallest(ranks: Ints, start: Ints, stop: Ints, k: Ints) -> Ints:
    """Order statistics of slices by a wavelet matrix, whose cost does not grow with the size of a panel."""
    found = np.zeros_like(k)
    for bit in reversed(range(int(ranks.max()).bit_length())):
        low = (ranks >> bit) & 1 == 0
        lows = np.r_[0, np.cumsum(low)]
        before, through = lows[start], lows[stop]
        high = k >= through - before
        found |= high.astype(np.int64) << bit
        k = k - high * (through - before)
        start = np.where(high, lows[-1] + start - before, before)
        stop = np.where(high, lows[-1] + stop - through, through)
        ranks = np.r_[ranks[low], ranks[~low]]
    return found
