"""Each pair's parts in the observed and the expected disagreement of two raters.

The expected part is the pair's influence on expected disagreement, shifted so that its weighted mean is
that disagreement. Pairs lie along the last axis, and weights may have a leading batch axis.
"""

from typing import Any

import numpy as np

from qcmonitor.stats.results import Floats, Integers
from qcmonitor.stats.subjects import totals_by


def nominal_parts(first: Integers, second: Integers, weight: Floats, size: int) -> tuple[Floats, Floats]:
    """For Cohen's (1960) kappa."""
    rows, columns = totals_by(first, weight, size), totals_by(second, weight, size)
    rows /= rows.sum(-1, keepdims=True)
    columns /= columns.sum(-1, keepdims=True)
    chance = np.vecdot(rows, columns)[..., None]
    return (first != second).astype(float), 1 + chance - _pick(columns, first) - _pick(rows, second)


def squared_parts(first: Any, second: Any, weight: Floats) -> tuple[Floats, Floats]:
    """For quadratic kappa (Cohen 1968), which on measurements is Lin's (1989) concordance."""
    observed = np.square(np.subtract(second, first, dtype=float))
    return observed, observed + 2 * _centred(first, weight) * _centred(second, weight)


def score_parts(scores: Floats) -> tuple[Floats, Floats]:
    """For a mean of scores between 0 and 1: agreement with no correction for chance."""
    return 1.0 - scores, np.ones(scores.shape)


def absolute_icc(ratio: Any, items: Any) -> Any:
    """ICC(A,1) of two raters, from their ratio of squared disagreements. It equals that from mean squares."""
    rest = 1 - ratio / items
    return (1 - ratio) / np.where((rest > 1e-12) & (items > 1 + 1e-9), rest, np.nan)


def _pick(shares: Floats, codes: Integers) -> Floats:
    return shares[..., codes] if codes.ndim == 1 else np.take_along_axis(shares, codes, -1)


def _centred(values: Any, weight: Floats) -> Any:
    shifted = np.subtract(values, values[..., :1], dtype=float)  # a constant rater then gives exact zeros
    return shifted - (np.vecdot(weight, shifted) / weight.sum(-1))[..., None]
