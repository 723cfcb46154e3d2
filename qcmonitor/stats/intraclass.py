"""Agreement on measurements, from the items that every rater measured."""

from dataclasses import dataclass
from math import atanh, inf, nan, sqrt, tanh
from typing import Literal, get_args

import numpy as np
import scipy

from qcmonitor.errors import UserError
from qcmonitor.stats.disagreement import MEASUREMENTS, coefficient, summed
from qcmonitor.stats.inputs import RatingsLike, measured
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import NO_VARIETY, Z95, Estimate, Floats

Form = Literal["1,1", "A,1", "C,1", "1,k", "A,k", "C,k"]
TOO_FEW_COMPLETE = "fewer than two items were rated by every rater"
ITEMS_ALIKE = "the items do not differ from each other"


@dataclass(frozen=True)
class Icc:
    estimate: float = nan
    ci_low: float = nan
    ci_high: float = nan
    f: float = nan  # the test of ICC = 0
    df1: int = 0
    df2: int = 0
    p: float = nan
    n_items: int = 0
    undefined: str | None = None


@dataclass(frozen=True)
class Concordance(Estimate):
    bias_correction: float = nan
    scale_shift: float = nan
    location_shift: float = nan


@dataclass(frozen=True)
class MeanSquares:
    """The analysis of variance of n items by k raters."""

    n: int
    k: int
    items: float
    raters: float
    error: float

    @classmethod
    def of(cls, matrix: Floats) -> MeanSquares:
        n, k = matrix.shape
        values = np.subtract(matrix.T, matrix[0, 0], order="C")  # a constant table then gives exact zeros
        raters = values.mean(1)
        values -= raters[:, None]
        items = values.mean(0)
        values -= items
        error = float(np.vdot(values, values)) / ((n - 1) * (k - 1))
        return cls(n, k, k * float(items @ items) / (n - 1), n * float(raters.var(ddof=1)), error)

    @property
    def within(self) -> float:
        return (self.raters + (self.n - 1) * self.error) / self.n


def icc(ratings: RatingsLike, *, form: Form = "A,1", conf_level: float = 0.95) -> Icc:
    """The intraclass correlations of McGraw and Wong (1996), with their F tests and intervals.

    A form is one-way (1), absolute agreement (A) or consistency (C), of a single rating (1) or the mean (k).
    Where subjects repeat, or the F interval would be a point, it is widened to hold `fixed_rater_icc`'s.
    """
    if form not in get_args(Form) or not 0 < conf_level < 1:
        raise UserError(f"Choose a form from {', '.join(get_args(Form))} and a confidence between 0 and 1.")
    table = measured(ratings).complete()
    if table.n_items < 2:
        return Icc(n_items=table.n_items, undefined=TOO_FEW_COMPLETE)
    squares = MeanSquares.of(table.matrix())
    n, k, model = squares.n, squares.k, form[0]
    if reason := _obstacle(squares, model):
        return Icc(n_items=n, undefined=reason)
    figures = single_icc(squares, model, conf_level)
    if table.subjects is not None or not figures[2] - figures[1] > 1e-9:
        robust = _fixed_raters(table, model, figures[0])
        figures = figures[0], min(robust.ci_low, figures[1]), max(robust.ci_high, figures[2])
    if form[-1] == "k":
        estimate, low, high = (
            k * r / (1 + (k - 1) * r) if (k - 1) * r > 1e-12 - 1 else -inf for r in figures
        )
        if estimate == -inf:
            return Icc(n_items=n, undefined=ITEMS_ALIKE)
        figures = estimate, low, high
    error, df2 = _error(squares, model)
    f = squares.items / error if error else inf if squares.items else nan
    return Icc(*figures, f, n - 1, df2, float(scipy.special.fdtrc(n - 1, df2, f)), n)


def fixed_rater_icc(ratings: RatingsLike) -> Estimate:
    """ICC(A,1) with the monitor's interval: for these very raters, and without assuming normal errors.

    The interval of `icc` is for raters drawn at random, so a bias between two raters keeps it wide at any n.
    """
    table = measured(ratings).complete()
    found = icc(table)
    return (
        Estimate(undefined=found.undefined) if found.undefined else _fixed_raters(table, "A", found.estimate)
    )


def single_icc(squares: MeanSquares, model: str, conf_level: float = 0.95) -> tuple[float, float, float]:
    """The ICC of a single rating, and the ends of its F interval."""
    n, k, (error, df) = squares.n, squares.k, _error(squares, model)
    rest = _rest(squares, model)
    estimate = (squares.items - error) / (squares.items + rest)
    freedom = float(df)
    if model == "A" and rest > 0:  # Satterthwaite
        a = k * estimate * squares.raters
        b = (n * (1 + (k - 1) * estimate) - k * estimate) * error
        freedom = max((a + b) ** 2 / (a * a / (k - 1) + b * b / df), 0.1) if a or b else df
    tail = (1 - conf_level) / 2
    low, high = (squares.items / float(f) for f in scipy.special.fdtri(n - 1, freedom, [1 - tail, tail]))
    return (
        estimate,
        min((low - error) / (low + rest), estimate),
        max((high - error) / (high + rest), estimate),
    )


def standard_error_of_measurement(ratings: RatingsLike) -> Estimate:
    """How far one rating falls from its item's true value, counting any bias between raters as error."""
    table = measured(ratings)
    if table.n_items < 2:
        return Estimate(undefined="fewer than two items were rated twice")
    spread, freedom = table.item_variances(table.value), table.sizes - 1
    weight = table.count * freedom
    sums = summed(spread, np.ones(len(spread)), weight, squares=weight * freedom, subjects=table.subjects)
    sem = sqrt(sums.ratio)
    if not sem:
        return Estimate(0.0)
    # Heavy tails or repeated subjects leave the variance with fewer degrees of freedom than normal errors.
    df = min(sums.w, 2 * (sums.ratio / max(sums.se, 1e-9 * sums.ratio)) ** 2)
    low, high = sem * np.sqrt(df / scipy.special.chdtri(df, [0.025, 0.975]))
    return Estimate(sem, sem / sqrt(2 * df), float(low), float(high))


def lin_ccc(ratings: RatingsLike) -> Concordance:
    """Lin's (1989) concordance correlation, with the interval from Fisher's z."""
    table = measured(ratings)
    table.pair()
    if (n := table.n_items) < 2:
        return Concordance(undefined=TOO_FEW_COMPLETE)
    matrix = table.matrix()
    values = np.subtract(matrix.T, matrix[0, :, None], order="C")
    means = values.mean(1)
    values -= means[:, None]
    (xx, xy), (_, yy) = (values @ values.T / n).tolist()
    bias = float(np.diff(means + matrix[0])[0])
    if not xx + yy + bias * bias:
        return Concordance(undefined=NO_VARIETY)
    c = 2 * xy / (xx + yy + bias * bias)
    se, low, high, parts = nan, c, c, {}
    if xx and yy:
        sds = sqrt(xx) * sqrt(yy)
        r, u, accuracy = xy / sds, bias / sqrt(sds), 2 * sds / (xx + yy + bias * bias)
        parts = {"bias_correction": accuracy, "scale_shift": sqrt(yy / xx), "location_shift": u}
        if n > 2 and abs(c) < 1 - 1e-12:
            shift = c * u * u
            variance = (
                accuracy**2 * ((1 - r * r) * (1 - c * c) - shift**2 / 2) + 2 * accuracy * c * (1 - c) * shift
            )
            se = sqrt(max(variance, 0) / (n - 2))
            low, high = (tanh(atanh(c) + z * se / (1 - c * c)) for z in (-Z95, Z95))
    if table.subjects is not None or not high - low > 1e-6:
        robust = _fixed_raters(table, "A", c)
        se, low, high = robust.se, min(low, robust.ci_low), max(high, robust.ci_high)
    return Concordance(c, se, low, high, None, **parts)


def _error(squares: MeanSquares, model: str) -> tuple[float, int]:
    n, k = squares.n, squares.k
    return (squares.within, n * (k - 1)) if model == "1" else (squares.error, (n - 1) * (k - 1))


def _rest(squares: MeanSquares, model: str) -> float:
    """The denominator of a single-rating ICC, less the mean square of the items."""
    rest = (squares.k - 1) * _error(squares, model)[0]
    return rest + squares.k * (squares.raters - squares.error) / squares.n if model == "A" else rest


def _obstacle(squares: MeanSquares, model: str) -> str | None:
    if not (total := squares.items + squares.within):
        return NO_VARIETY
    return ITEMS_ALIKE if squares.items + _rest(squares, model) <= 1e-24 * total else None


def _fixed_raters(table: Ratings, model: str, estimate: float) -> Estimate:
    values = table.value.reshape(-1, len(table.raters)) - table.value[0]
    k, means = values.shape[1], table.count @ values / table.n_items
    centred = values - (means.mean() if model == "1" else means)
    observed = 2 * (centred if model == "C" else values).var(1, ddof=1)
    together = (centred.sum(1) ** 2 - np.vecdot(centred, centred)) / (k * (k - 1))
    sums = summed(
        observed, observed + 2 * together, table.count, squares=table.count, subjects=table.subjects
    )
    return coefficient(sums, slips=MEASUREMENTS, estimate=estimate)
