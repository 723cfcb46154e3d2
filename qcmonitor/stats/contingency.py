"""Statistics of two raters' contingency table."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
import scipy

from qcmonitor.errors import UserError
from qcmonitor.stats.coefficients import Categories, Coefficient, brennan_prediger
from qcmonitor.stats.inputs import RatingsLike, categorical
from qcmonitor.stats.results import TOO_FEW, Figure, Floats

ALWAYS_AGREE = "the raters never disagree"


@dataclass(frozen=True)
class ChiSquare:
    statistic: float = nan
    df: int = 0
    p: float = nan
    undefined: str | None = None


@dataclass(frozen=True)
class TestedFigure(ChiSquare):
    estimate: float = nan


def contingency_table(ratings: RatingsLike, *, categories: Categories = None) -> Floats:
    """Counts, with the first rater in rows."""
    table = categorical(ratings, categories)
    (first, second), size = table.pair(), len(table.categories)
    return np.bincount(first * size + second, table.count, size * size).astype(float).reshape(size, size)


def bangdiwala_b(
    ratings: RatingsLike, *, categories: Categories = None, weights: Sequence[float] = (1.0,)
) -> Figure:
    """The shaded share of Bangdiwala's agreement chart. `weights[d]` credits a distance of d grades."""
    table = categorical(ratings, categories)
    if len(weights) > 1:
        table.require_order()
    counts = contingency_table(table)
    if not (rectangles := counts.sum(0) @ counts.sum(1)):
        return Figure(undefined="the raters have no category in common" if counts.any() else TOO_FEW)
    apart = np.abs(np.subtract.outer(np.arange(len(counts)), np.arange(len(counts))))
    areas = [(near := counts * (apart <= d)).sum(0) @ near.sum(1) for d in range(len(weights))]
    return Figure(float(np.diff(areas, prepend=0) @ weights / rectangles))


def stuart_maxwell(ratings: RatingsLike, *, categories: Categories = None) -> ChiSquare:
    """Do two raters use the categories equally often (Stuart 1955)? On two it is McNemar's test."""
    counts = contingency_table(ratings, categories=categories)
    swaps = counts + counts.T
    eigenvalues, vectors = np.linalg.eigh(np.diag(swaps.sum(1)) - swaps)
    free = eigenvalues > 1e-12 * counts.sum()  # a category that is never confused adds no freedom
    if not free.any():
        return ChiSquare(undefined=ALWAYS_AGREE if counts.any() else TOO_FEW)
    shifts = (counts.sum(1) - counts.sum(0)) @ vectors[:, free]
    return chi_square(float(shifts @ (shifts / eigenvalues[free])), int(free.sum()))


def bhapkar(ratings: RatingsLike, *, categories: Categories = None) -> ChiSquare:
    """Bhapkar's (1966) more powerful form of the Stuart-Maxwell test."""
    table = categorical(ratings, categories)
    score = stuart_maxwell(table)
    if score.undefined:
        return score
    if (rest := 1 - score.statistic / table.n_items) < 1e-9:
        return ChiSquare(undefined="every item shifts in the same way, which leaves no variance")
    return chi_square(score.statistic / rest, score.df)


def rater_bias(ratings: RatingsLike, *, categories: Categories = None) -> TestedFigure:
    """The share of disagreements in which the second rater is higher, tested against a half."""
    table = categorical(ratings, categories)
    table.require_order()
    first, second = table.pair()
    higher, lower = float(table.count @ (second > first)), float(table.count @ (second < first))
    if not higher + lower:
        return TestedFigure(undefined=ALWAYS_AGREE if table.n_items else TOO_FEW)
    test = chi_square((higher - lower) ** 2 / (higher + lower), 1)
    return TestedFigure(**vars(test), estimate=higher / (higher + lower))


def maxwell_re(ratings: RatingsLike, *, categories: Categories = None) -> Coefficient:
    """Maxwell's (1977) random error coefficient: Brennan-Prediger for two raters and two categories."""
    table = categorical(ratings, categories)
    if len(table.categories) > 2 or len(table.raters) != 2:
        raise UserError("Maxwell's coefficient is for two raters and two categories. Use Brennan-Prediger.")
    return brennan_prediger(table)


def chi_square(statistic: float, df: int) -> ChiSquare:
    return ChiSquare(statistic, df, float(scipy.special.chdtrc(df, statistic)))
