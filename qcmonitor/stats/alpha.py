"""Krippendorff's alpha (Computing Krippendorff's Alpha-Reliability, 2011)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log, nan, sqrt
from typing import Any, Literal

import numpy as np
lazy import pandas as pd

from qcmonitor.errors import UserError
from qcmonitor.stats.coefficients import Categories
from qcmonitor.stats.disagreement import MEASUREMENTS, Slips, coefficient, summed
from qcmonitor.stats.distances import category_disagreement, pairwise_disagreement, possible_slips
from qcmonitor.stats.inputs import RatingsLike, categorical, measured
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import TOO_FEW, Estimate, Floats

type Level = Literal["nominal", "ordinal", "interval", "ratio"]
# For each item, the mean distance between its ratings and from them to all ratings.
type _Parts = tuple[Floats, Floats, Slips]
_MOST_PAIRED = 100  # ratings of one item, up to which visiting their pairs is the quicker way


@dataclass(frozen=True)
class Alpha(Estimate):
    n_items: int = 0


def krippendorff_alpha(
    ratings: RatingsLike, *, level: Level = "nominal", categories: Categories = None
) -> Alpha:
    """Alpha from every item with two or more ratings."""
    if level not in _METRICS:
        raise UserError(f"Unknown level {level!r}. Choose nominal, ordinal, interval or ratio.")
    if level in ("nominal", "ordinal"):
        table = categorical(ratings, categories)
    else:
        table = measured(ratings if categories is None else categorical(ratings, categories))
    if not (n := table.n_items):
        return Alpha(undefined=TOO_FEW)
    if level == "ratio" and table.value.min() < 0:
        return Alpha(undefined="a ratio scale has no negative values", n_items=n)
    observed, away, slips = _METRICS[level](table)
    weight = table.count * table.sizes  # alpha counts ratings, not items
    expected = 2 * away - weight @ away / weight.sum()
    sums = summed(observed, expected, weight, squares=weight * table.sizes, subjects=table.subjects)
    found = coefficient(sums, slips=slips, estimate=alpha_of(sums.ratio, sums.w))
    if found.undefined or n < 2:
        return Alpha(**vars(replace(found, se=nan)), n_items=n)
    # Gwet's linearisation, in which the small-sample correction gives uneven items a term of their own.
    uneven = (table.sizes - sums.w / n) * sums.wd / sums.w**2
    residuals = table.sizes * (observed - sums.ratio * expected) + uneven
    se = sqrt(table.count @ residuals**2 * sums.design_effect * n / (n - 1)) / sums.we
    return Alpha(**vars(replace(found, se=float(se))), n_items=n)


def alpha_of(ratio: Any, ratings: Any) -> Any:
    """From observed over expected disagreement. Chance never pairs a rating with itself."""
    return 1 - ratio * (1 - 1 / ratings)


def _nominal(table: Ratings) -> _Parts:
    return _by_matrix(table, _shares(table), 1 - np.eye(len(table.categories)))


def _ordinal(table: Ratings) -> _Parts:
    table.require_order()
    shares = _shares(table)
    ranks = np.cumsum(shares) - shares / 2
    return _by_matrix(table, shares, np.square(ranks[:, None] - ranks))


def _shares(table: Ratings) -> Floats:
    totals = np.bincount(table.value, table.count[table.item], len(table.categories))
    return np.asarray(totals / totals.sum())


def _by_matrix(table: Ratings, shares: Floats, distance: Floats) -> _Parts:
    away = table.item_means((distance @ shares)[table.value])
    return category_disagreement(table, distance), away, possible_slips(table, distance)


def _interval(table: Ratings) -> _Parts:
    values = table.value - table.value[0]
    means = table.item_means(values)
    values -= means[table.item]
    within = table.item_means(np.square(values, out=values))
    weight = table.count * table.sizes / (table.count @ table.sizes)
    spread = within + np.square(means - weight @ means)
    return 2 * within * table.sizes / (table.sizes - 1), spread + weight @ spread, MEASUREMENTS


def _ratio(table: Ratings) -> _Parts:
    codes, values = pd.factorize(table.value)
    shares = np.bincount(codes, table.count[table.item]) / (table.count @ table.sizes)
    if len(values) <= 300:
        coded = replace(table, value=codes)
        return *_by_matrix(coded, shares, _ratio_distance(values[:, None], values))[:2], MEASUREMENTS
    # Visiting every pair is quadratic, so many values, or many raters of an item, go by coordinates.
    crowded = table.sizes.max() > _MOST_PAIRED
    observed = np.zeros(len(table.count)) if crowded else pairwise_disagreement(table, _ratio_distance)
    away = np.zeros(len(values))
    for coordinate in _ratio_coordinates(values):
        squares = np.square(coordinate - shares @ coordinate)
        away += squares + shares @ squares
        if crowded:
            observed += 2 * table.item_variances(coordinate[codes])
    return observed, table.item_means(away[codes]), MEASUREMENTS


def _ratio_distance(a: Floats, b: Floats) -> Floats:
    return np.square((a - b) / np.maximum(a + b, 1e-300))


def _ratio_coordinates(values: Floats) -> Iterator[Floats]:
    """Coordinates whose squared differences add up to the ratio distance.

    With f(x) = x exp(-x), that distance is the integral over log t of 2 (f(ta) - f(tb))^2, and the trapezoid
    rule gives it to about ten digits. The integral holds only half of the distance from 0.
    """
    step, zero = 0.3, values == 0
    yield sqrt(0.5) * zero
    for t in np.exp(np.arange(-log(values.max()) - 14, 3.5 - log(values[~zero].min()), step)):
        yield sqrt(2 * step) * t * values * np.exp(-t * values)


_METRICS = {"nominal": _nominal, "ordinal": _ordinal, "interval": _interval, "ratio": _ratio}
