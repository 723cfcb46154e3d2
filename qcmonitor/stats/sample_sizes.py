"""Sample sizes that need no simulation."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, sqrt

import numpy as np
import scipy

from qcmonitor.errors import UserError
from qcmonitor.stats.disagreement_parts import nominal_parts
from qcmonitor.stats.intraclass import MeanSquares, single_icc
from qcmonitor.stats.results import Floats

MOST_ITEMS = 10_000_000
MOST_CLASSES = 20


@dataclass(frozen=True)
class KappaPower:
    n: int  # the least number of items that gives the power asked for
    power_by_n: dict[int, float]  # around it


@dataclass(frozen=True)
class IccSampleSize:
    n: int
    ci_low: float  # the interval to expect with that many items
    ci_high: float


def class_shares(prevalence: float | Sequence[float]) -> Floats:
    """One number is the share of the second of two classes."""
    shares = np.atleast_1d(np.asarray(prevalence, dtype=float))
    shares = np.append(1 - shares, shares) if len(shares) == 1 else shares
    if not (1 < len(shares) <= MOST_CLASSES and (shares >= 1e-6).all() and abs(shares.sum() - 1) < 0.011):
        raise UserError(
            "Give the prevalence as one share between 0 and 1, such as 0.1, "
            f"or as the shares of up to {MOST_CLASSES} classes that add up to 1, such as 0.6,0.3,0.1."
        )
    return np.asarray(shares / shares.sum())


def kappa_sample_size(
    prevalence: float | Sequence[float],
    *,
    expected: float,
    threshold: float,
    power: float = 0.8,
    alpha: float = 0.05,
    two_sided: bool = False,
    second_prevalence: float | Sequence[float] | None = None,
) -> KappaPower:
    """Items that two raters must both label to tell a kappa of `expected` from `threshold`.

    With two classes the margins and kappa fix the table (Cantor 1996). With more they do not, and the table
    with the largest variance is assumed (Flack et al. 1988).
    """
    first = class_shares(prevalence)
    second = first if second_prevalence is None else class_shares(second_prevalence)
    if len(first) != len(second):
        raise UserError("Both raters need the same number of classes.")
    if not 0 < alpha < power < 1 or alpha >= 0.5:
        raise UserError("The significance level must lie between 0 and 0.5, and the power between it and 1.")
    if not (abs(expected) <= 1 and abs(threshold) < 1 and abs(expected - threshold) > 1e-6):
        raise UserError("The expected kappa and the threshold must differ, and lie between -1 and 1.")
    gap, spread = abs(expected - threshold), max(_largest_sd(first, second, expected), 1e-12)
    critical = scipy.special.ndtri(1 - alpha / (1 + two_sided)) * _largest_sd(first, second, threshold)
    n = max(ceil((max(critical + scipy.special.ndtri(power) * spread, 0) / gap) ** 2), 2)
    sizes = [max(ceil(n * multiple), 2) for multiple in (0.25, 0.5, 0.75, 1, 1.5, 2)]
    return KappaPower(n, {m: float(scipy.special.ndtr((gap * sqrt(m) - critical) / spread)) for m in sizes})


def icc_sample_size(expected: float, *, width: float, raters: int = 2) -> IccSampleSize:
    """Items for a 95% ICC interval of this full width, where no rater is biased and errors are normal."""
    if not (0 <= expected < 1 and 0 < width < 2 and 2 <= raters <= 1000):
        raise UserError("Give an ICC from 0 to under 1, a width between 0 and 2, and 2 to 1,000 raters.")

    def interval(n: int) -> tuple[float, float]:
        error = 1 - expected
        return single_icc(MeanSquares(n, raters, raters * expected + error, error, error), "A")[1:]

    n = least_items(lambda n: float(np.diff(interval(n))[0]) <= width)
    if n is None:
        raise UserError(f"That would take over {MOST_ITEMS:,} items. Allow a wider interval.")
    return IccSampleSize(n, *interval(n))


def least_items(enough: Callable[[int], bool]) -> int | None:
    sizes = range(5, MOST_ITEMS + 1)
    at = bisect_left(sizes, True, key=enough)
    return sizes[at] if at < len(sizes) else None


def _largest_sd(first: Floats, second: Floats, kappa: float) -> float:
    """Of kappa from one item, over all tables with these margins: the variance is linear in the cells."""
    size, chance = len(first), 1 - first @ second
    rows, columns = np.divmod(np.arange(size * size), size)
    observed, expected = nominal_parts(rows, columns, np.outer(first, second).ravel(), size)
    classes = np.arange(size)[:, None]
    worst = scipy.optimize.linprog(
        -np.square(observed - (1 - kappa) * expected),
        A_eq=np.vstack([rows == classes, columns == classes, observed]),
        b_eq=[*first, *second, (1 - kappa) * chance],
    )
    if not worst.success:
        raise UserError(
            f"A kappa of {kappa:g} is impossible with these prevalences. Change one or the other."
        )
    return sqrt(max(-worst.fun, 0)) / float(chance)
