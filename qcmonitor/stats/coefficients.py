"""Agreement on categories, for any number of raters and with missing ratings.

The coefficients differ only in what they take chance to be. Standard errors are linearised, as in Gwet's
Handbook of Inter-Rater Reliability (2014). Intervals come from `disagreement.band`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import erfc, nan, sqrt
from typing import Any

import numpy as np
import scipy

from qcmonitor.stats.disagreement import coefficient, summed
from qcmonitor.stats.distances import Weights, category_disagreement, distance_matrix, possible_slips
from qcmonitor.stats.inputs import RatingsLike, categorical, measured
from qcmonitor.stats.paired import gwet_chance
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import TOO_FEW, Estimate, Floats

type Categories = Sequence[Any] | None


@dataclass(frozen=True)
class Coefficient(Estimate):
    p: float = nan  # two-sided, against no agreement beyond chance
    pa: float = nan  # observed agreement
    pe: float = nan  # chance agreement
    n_items: int = 0


@dataclass(frozen=True)
class Kappa(Coefficient):
    """With the classic test, whose variance assumes independent items and a kappa of 0."""

    se_null: float = nan
    z_null: float = nan
    p_null: float = nan


def percent_agreement(ratings: RatingsLike, *, categories: Categories = None) -> Coefficient:
    """The mean, over items, of the share of pairs of raters who agree. It is a proportion."""
    table = categorical(ratings, categories)
    return replace(
        _corrected(table, "unweighted", lambda *_: np.ones(len(table.count)), floor=0), p=nan, pe=nan
    )


def unanimous_agreement(ratings: RatingsLike, *, within: float = 0) -> Estimate:
    """The share of items whose highest and lowest ratings are at most `within` apart."""
    table = measured(ratings) if within else categorical(ratings)
    if not table.n_items:
        return Estimate(undefined=TOO_FEW)
    starts = (np.cumsum(table.sizes) - table.sizes).astype(int)
    apart = (
        np.maximum.reduceat(table.value, starts) - np.minimum.reduceat(table.value, starts) > within + 1e-12
    )
    sums = summed(
        apart.astype(float), np.ones(len(apart)), table.count, squares=table.count, subjects=table.subjects
    )
    return coefficient(sums, floor=0)


def cohen_kappa(
    ratings: RatingsLike, *, categories: Categories = None, weights: Weights = "unweighted"
) -> Kappa:
    """Cohen (1960, 1968), with the variances of Fleiss, Cohen and Everitt (1969)."""
    table = categorical(ratings, categories)
    first, second = table.pair()
    found = _corrected(table, weights, _own_rates, large_sample=True)
    if found.undefined:
        return _tested(found, nan)
    distance, size = distance_matrix(table, weights), len(table.categories)
    rows, columns = (np.bincount(codes, table.count, size) / found.n_items for codes in (first, second))
    chance = 1 - found.pe
    influence = distance - (distance @ columns)[:, None] - rows @ distance + chance
    return _tested(found, sqrt(rows @ influence**2 @ columns / found.n_items) / chance)


def conger_kappa(
    ratings: RatingsLike, *, categories: Categories = None, weights: Weights = "unweighted"
) -> Coefficient:
    """Conger (1980): Cohen's kappa for many raters, each of whom guesses at their own rates."""
    return _corrected(categorical(ratings, categories), weights, _own_rates)


def fleiss_kappa(
    ratings: RatingsLike, *, categories: Categories = None, weights: Weights = "unweighted"
) -> Kappa:
    """Fleiss (1971): all raters guess at the pooled rates. For two raters it is Scott's pi."""
    table = categorical(ratings, categories)
    found = _corrected(table, weights, _pooled_rates)
    if found.undefined or np.ptp(table.sizes) or not (isinstance(weights, str) and weights == "unweighted"):
        return _tested(found, nan)
    shares, size = _shares(table), table.sizes[0]
    spread = shares * (1 - shares)
    skew = spread @ (1 - 2 * shares) / spread.sum() ** 2
    return _tested(found, sqrt(max(2 * (1 - skew), 0) / (found.n_items * size * (size - 1))))


def fleiss_kappa_category(ratings: RatingsLike, category: Any, *, categories: Categories = None) -> Kappa:
    """Fleiss' kappa for one category against all the others."""
    table = categorical(ratings, categories)
    position = table.categories.index(category) if category in table.categories else -1
    return fleiss_kappa(replace(table, value=(table.value == position) * 1, categories=(False, True)))


def gwet_ac(
    ratings: RatingsLike, *, categories: Categories = None, weights: Weights = "unweighted"
) -> Coefficient:
    """Gwet's AC1, or with weights AC2. It stays high where one class is rare and kappa does not."""
    return _corrected(categorical(ratings, categories), weights, _hard_items)


def brennan_prediger(
    ratings: RatingsLike, *, categories: Categories = None, weights: Weights = "unweighted"
) -> Coefficient:
    """Brennan and Prediger (1981): a guess is equally likely to be any category."""
    table = categorical(ratings, categories)
    return _corrected(table, weights, lambda _, distance: np.full(len(table.count), distance.mean()))


def _corrected(
    table: Ratings,
    weights: Weights,
    chance: Callable[[Ratings, Floats], Floats],
    *,
    floor: float = -1.0,
    large_sample: bool = False,
) -> Coefficient:
    n = table.n_items
    if not n:
        return Coefficient(undefined=TOO_FEW)
    distance = distance_matrix(table, weights)
    observed, expected = category_disagreement(table, distance), chance(table, distance)
    sums = summed(observed, expected, table.count, squares=table.count, subjects=table.subjects)
    found = coefficient(sums, slips=possible_slips(table, distance), floor=floor)
    se = found.se if large_sample else found.se * sqrt(n / (n - 1)) if n > 1 else nan
    units = n if sums.subjects is None else sums.subjects
    p = 2 * scipy.special.stdtr(units - 1, -abs(found.estimate) / se) if se > 1e-7 else nan
    return Coefficient(
        **vars(replace(found, se=se)),
        p=float(p),
        pa=float(1 - sums.wd / n),
        pe=float(1 - sums.we / n),
        n_items=n,
    )


def _tested(found: Coefficient, se_null: float) -> Kappa:
    z = found.estimate / se_null if se_null > 1e-12 else nan
    return Kappa(**vars(found), se_null=se_null, z_null=z, p_null=erfc(abs(z) / sqrt(2)))


# Each model of chance gives every item's part in the expected disagreement.


def _shares(table: Ratings) -> Floats:
    totals = np.bincount(table.value, (table.count / table.sizes)[table.item], len(table.categories))
    return np.asarray(totals / totals.sum())


def _pooled_rates(table: Ratings, distance: Floats) -> Floats:
    shares = _shares(table)
    away = distance @ shares
    chance: Floats = 2 * table.item_means(away[table.value]) - shares @ away
    return chance


def _hard_items(table: Ratings, distance: Floats) -> Floats:
    shares, size = _shares(table), len(distance)
    credit = (1 - distance).sum()
    own = credit / (size * max(size - 1, 1)) * table.item_means(1 - shares[table.value])
    return np.asarray(1 + gwet_chance(shares, credit) - 2 * own)


def _own_rates(table: Ratings, distance: Floats) -> Floats:
    size = len(distance)
    cells = table.rater * size + table.value
    counts = np.bincount(cells, table.count[table.item], len(table.raters) * size).reshape(-1, size)
    rated = counts.sum(1, keepdims=True)
    raters = np.count_nonzero(rated)
    rates = counts / np.maximum(rated, 1)
    away = (rates.sum(0) - rates) @ distance / (raters * (raters - 1))
    usual = np.vecdot(rates, away)[:, None]
    influence = (away - usual) * table.n_items / np.maximum(rated, 1)
    return np.asarray(usual.sum() + 2 * np.bincount(table.item, influence.ravel()[cells], len(table.count)))
