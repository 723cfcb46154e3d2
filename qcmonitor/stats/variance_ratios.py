"""Robinson's, Finn's and Janson and Olsson's coefficients, from the items that every rater rated."""

from dataclasses import dataclass
from math import inf, nan
from typing import Literal

import numpy as np
import scipy

from qcmonitor.stats.coefficients import Categories, conger_kappa
from qcmonitor.stats.inputs import RatingsLike, categorical, measured
from qcmonitor.stats.intraclass import TOO_FEW_COMPLETE, MeanSquares
from qcmonitor.stats.results import NO_VARIETY, Figure, Floats


@dataclass(frozen=True)
class Finn(Figure):
    f: float = nan
    p: float = nan  # for the one-way model only


def robinson_a(ratings: RatingsLike) -> Figure:
    """Robinson (1957): the share of the variation, apart from that of raters, which lies between items."""
    return share_between_items(measured(ratings).matrix())


def share_between_items(matrix: Floats) -> Figure:
    if len(matrix) < 2:
        return Figure(undefined=TOO_FEW_COMPLETE)
    if (matrix == matrix[0]).all():
        return Figure(undefined="no rater tells the items apart")
    squares = MeanSquares.of(matrix)
    return Figure(squares.items / (squares.items + (squares.k - 1) * squares.error))


def finn(
    ratings: RatingsLike, *, categories: Categories = None, model: Literal["oneway", "twoway"] = "oneway"
) -> Finn:
    """Finn (1970): the variance within items, against that of grades given uniformly at random."""
    table = categorical(ratings, categories)
    if len(matrix := table.positions().matrix()) < 2:
        return Finn(undefined=TOO_FEW_COMPLETE)
    if not (chance := (len(table.categories) ** 2 - 1) / 12):
        return Finn(undefined=NO_VARIETY)
    squares = MeanSquares.of(matrix)
    error, df = squares.within if model == "oneway" else squares.error, squares.n * (squares.k - 1)
    p = float(scipy.special.chdtr(df, df * error / chance)) if model == "oneway" else nan
    return Finn(1 - error / chance, None, chance / error if error else inf, p)


def iota(ratings: RatingsLike, *, scale: Literal["quantitative", "nominal"] = "quantitative") -> Figure:
    """Janson and Olsson (2001), for one variable. On categories it is Conger's kappa."""
    if scale == "nominal":
        kappa = conger_kappa(categorical(ratings).complete())
        return Figure(kappa.estimate, kappa.undefined)
    if len(matrix := measured(ratings).matrix()) < 2:
        return Figure(undefined=TOO_FEW_COMPLETE)
    squares = MeanSquares.of(matrix)
    shared = (squares.items - squares.error) * (squares.n - 1) / (squares.n * squares.k)
    return Figure(shared / (shared + squares.within)) if np.ptp(matrix) else Figure(undefined=NO_VARIETY)
