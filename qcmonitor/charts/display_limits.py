"""Control limits that allow for a baseline which is itself an estimate.

Sizes are counts of independent pairs and need not be whole. `tail` is the chance of passing one limit.
"""

from functools import cache

import numpy as np
from scipy.special import betaln, fdtri, stdtrit

from qcmonitor.arrays import Floats

_LARGEST_GROUP = 1000  # a larger one gets the slightly wider limit of this size
_NODES = 80


def rate_limit(sizes: Floats, *, rate: float, baseline: float, tail: float) -> Floats:
    """The highest mismatch rate in a group of each size that is no signal.

    Passing it is Fisher's exact test of the group against the baseline, in its beta-binomial form
    (Altham 1969). As the baseline grows it becomes the exact binomial limit.
    """
    whole, at = np.unique(np.clip(np.floor(sizes + 1e-6), 1, _LARGEST_GROUP), return_inverse=True)
    size, count = whole[:, None], np.arange(whole.max(initial=0))
    a, b = rate * baseline + 1, max((1 - rate) * baseline, 1e-9)
    rest = np.maximum(size - count, 1)
    steps = np.log(rest * (count + a) / ((count + 1) * (rest - 1 + b)))  # from each count to the next
    log_chance = betaln(a, size + b) - betaln(a, b) + np.cumsum(steps, axis=1) - steps
    below = np.cumsum(np.exp(np.where(count < size, log_chance, 0)), axis=1)
    return np.asarray(((below < 1 - tail).sum(axis=1) / whole)[at])


def mean_margin(sizes: Floats, *, sd: float, baseline: float, df: float, tail: float) -> Floats:
    """How far a group's mean may lie from the baseline's, by Student's t."""
    return np.asarray(-stdtrit(df, tail) * sd * np.sqrt(1 / sizes + 1 / baseline))


def sd_limit(sizes: Floats, *, sd: float, baseline: float, kurtosis: float, tail: float) -> Floats:
    """The highest SD that is no signal, by the F distribution, which tends to chi-square.

    Heavy tails make an SD less sure, so they cost degrees of freedom (Box 1953).
    """
    share = 2 / (max(kurtosis, 3) - 1)
    group, past = share * np.maximum(sizes - 1, 1), share * max(baseline - 1, 1)
    return np.asarray(sd * np.sqrt(fdtri(group, past, 1 - tail)))


def ewma_run_length(smoothing: float, width: float, shift: float = 0) -> float:
    """The mean run length of a two-sided EWMA of normal values, with limits at `width` SDs of the EWMA.

    Solves the integral equation of Crowder (1987) by Gauss-Legendre quadrature.
    """
    limit = width * np.sqrt(smoothing / (2 - smoothing))
    nodes, weights = (limit * part for part in _quadrature())
    steps = (nodes - (1 - smoothing) * np.r_[0, nodes][:, None]) / smoothing - shift
    moves = weights * np.exp(-steps * steps / 2) / (smoothing * np.sqrt(2 * np.pi))
    return float(1 + moves[0] @ np.linalg.solve(np.eye(_NODES) - moves[1:], np.ones(_NODES)))


@cache
def ewma_width(smoothing: float, run_length: float) -> float:
    """The `width` that gives a steady process this mean run length."""
    low, high = 0.0, 7.0
    while high - low > 1e-5:
        middle = (low + high) / 2
        low, high = (middle, high) if ewma_run_length(smoothing, middle) < run_length else (low, middle)
    return high


@cache
def _quadrature() -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(_NODES)
