"""Shares a draw's size among strata. Arrays of items are (stratum, 2): new items, then earlier ones."""

from collections.abc import Callable

import numpy as np

from qcmonitor.arrays import Floats, Ints

EARLIER_SHARE = 0.1  # of a draw, for items that have had a chance before, while there are enough new ones
RISING_FAVOUR = 3  # for a rater whose chart is at its limit


def directed(items: Ints, favour: Floats, rater: Ints, level: Floats, *, size: int, least: int) -> Floats:
    """Probabilities in proportion to `favour`, at most 1, that add up to `size`.

    Each rater with new items gets `least`. Where the size does not allow that, they share half of it equally.
    """
    score = favour * (1 + (RISING_FAVOUR - 1) * np.clip(level, 0, 1) ** 2)
    new, earlier = score @ items
    discount = min(1, EARLIER_SHARE / (1 - EARLIER_SHARE) * new / earlier) if new and earlier else 1
    scores = np.outer(score, [1, discount])

    def probabilities(scale: Floats) -> Floats:
        capped: Floats = np.minimum(scale[rater, None] * scores, 1)
        return capped

    def by_rater(scale: Floats) -> Floats:
        return np.bincount(rater, (probabilities(scale) * items).sum(1)).astype(float)

    working = np.bincount(rater, items[:, 0] if new else items[:, 1]) > 0
    floor = least if least * working.sum() <= size else size / 2 / working.sum()
    lowest = _solve(by_rater, np.where(working, floor, 0.0))
    common = _solve(
        lambda scale: by_rater(np.maximum(scale, lowest)).sum(keepdims=True), np.full(1, float(size))
    )
    return probabilities(np.maximum(common, lowest))


def simple(items: Ints, *, size: int) -> Floats:
    return np.full(items.shape, min(1, size / max(int(items.sum()), 1)))


def _solve(total: Callable[[Floats], Floats], wanted: Floats) -> Floats:
    """The largest scales at which a rising `total` stays within what is wanted, by bisection."""
    low, high = np.full(len(wanted), -60.0), np.full(len(wanted), 60.0)
    for _ in range(60):
        middle = (low + high) / 2
        within = total(np.exp(middle)) <= wanted
        low, high = np.where(within, middle, low), np.where(within, high, middle)
    scales: Floats = np.where(wanted > 0, np.exp(low), 0)
    return scales
