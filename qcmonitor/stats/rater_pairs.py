"""Every pair of raters on the items that the two share, and the statistics that average over pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from qcmonitor.errors import UserError
from qcmonitor.stats.coefficients import Categories
from qcmonitor.stats.disagreement_parts import absolute_icc
from qcmonitor.stats.inputs import RatingsLike, categorical, measured
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import Figure, Floats

MAX_RATERS = 2000


@dataclass(frozen=True)
class RaterPairs:
    """Square arrays, with NaN on the diagonal and wherever a pair's figure is undefined."""

    raters: tuple[str, ...]
    estimate: Floats
    shared: Floats  # items


def pairwise_kappa(
    ratings: RatingsLike, *, categories: Categories = None, quadratic: bool = False
) -> RaterPairs:
    """Cohen's kappa, plain or quadratic, of each pair."""
    table = categorical(ratings, categories)
    if quadratic:
        shared, ratio = _squared_ratio(table.positions())
        return _pairs(table, 1 - ratio, shared)
    shared = _crossed(table, 1.0, 1.0)
    agreed, chance = np.zeros((2, *shared.shape))
    for category in np.unique(table.value):
        gave = table.value == category
        agreed += _crossed(table, gave, gave)
        margin = _crossed(table, gave, 1.0)
        chance += margin * margin.T
    return _pairs(table, _quotient(shared * agreed - chance, shared * shared - chance), shared)


def pairwise_icc(ratings: RatingsLike) -> RaterPairs:
    """ICC(A,1) of each pair."""
    table = measured(ratings)
    shared, ratio = _squared_ratio(table)
    return _pairs(table, absolute_icc(ratio, np.maximum(shared, 1)), shared)


def light_kappa(ratings: RatingsLike, *, categories: Categories = None) -> Figure:
    """Light (1971): the mean of Cohen's kappa over the pairs for which it is defined."""
    kappas = pairwise_kappa(ratings, categories=categories).estimate
    if np.isnan(kappas).all():
        return Figure(undefined="no pair of raters has a kappa")
    return Figure(float(np.nanmean(kappas)))


def _squared_ratio(table: Ratings) -> tuple[Floats, Floats]:
    values = table.value - (np.median(table.value) if table.n_items else 0)
    shared, products = _crossed(table, 1.0, 1.0), _crossed(table, values, values)
    totals, squares = _crossed(table, values, 1.0), _crossed(table, values * values, 1.0)
    both = squares + squares.T
    expected = both - 2 * totals * totals.T / np.maximum(shared, 1)
    return shared, _quotient(both - 2 * products, np.where(expected > 1e-12 * both, expected, 0))


def _crossed(table: Ratings, left: Any, right: Any) -> Floats:
    """For each two raters, the sum over shared items of the one's `left` times the other's `right`."""
    if len(table.raters) > MAX_RATERS:
        raise UserError(f"Pairs of raters can be compared for at most {MAX_RATERS} raters. Select some.")
    sides = left * table.count[table.item], right * np.ones(len(table.item))
    return cross_products(*(items_by_raters(table, side) for side in sides))


def items_by_raters(table: Ratings, values: Floats) -> Any:
    """A matrix that has a value for each rating, and 0 elsewhere. It is sparse where ratings are few."""
    shape = len(table.count), len(table.raters)
    if shape[0] * shape[1] > 4 * len(table.item) + 10_000:
        at = np.flatnonzero(values)
        return scipy.sparse.csr_array((values[at], (table.item[at], table.rater[at])), shape)
    matrix = np.zeros(shape)
    matrix[table.item, table.rater] = values
    return matrix


def cross_products(first: Any, second: Any) -> Floats:
    """Of the columns of two matrices from `items_by_raters`."""
    products = first.T @ second
    return np.asarray(products if isinstance(products, np.ndarray) else products.toarray())


def _quotient(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)


def _pairs(table: Ratings, estimate: Floats, shared: Floats) -> RaterPairs:
    np.fill_diagonal(estimate, np.nan)
    return RaterPairs(table.raters, estimate, shared)
