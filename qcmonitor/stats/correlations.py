"""Whether raters order the items alike, from the items that every rater rated."""

import numpy as np

from qcmonitor.stats.contingency import TestedFigure, chi_square
from qcmonitor.stats.inputs import RatingsLike, measured
from qcmonitor.stats.intraclass import TOO_FEW_COMPLETE
from qcmonitor.stats.results import Figure, Floats
from qcmonitor.stats.variance_ratios import share_between_items


def kendall_w(ratings: RatingsLike) -> TestedFigure:
    """Kendall's coefficient of concordance, corrected for ties: do the raters rank the items alike?"""
    ranks = _ranks(measured(ratings).matrix())
    found = share_between_items(ranks)
    if found.undefined:
        return TestedFigure(undefined=found.undefined)
    n, k = ranks.shape
    return TestedFigure(**vars(chi_square(k * (n - 1) * found.estimate, n - 1)), estimate=found.estimate)


def mean_pearson(ratings: RatingsLike) -> Figure:
    """The correlations of all pairs of raters, averaged on Fisher's z scale."""
    return _mean_correlation(measured(ratings).matrix())


def mean_spearman(ratings: RatingsLike) -> Figure:
    """The rank correlations of all pairs of raters, averaged on Fisher's z scale."""
    return _mean_correlation(_ranks(measured(ratings).matrix()))


def _mean_correlation(matrix: Floats) -> Figure:
    if len(matrix) < 2:
        return Figure(undefined=TOO_FEW_COMPLETE)
    if (matrix == matrix[0]).all(0).any():
        return Figure(undefined="a rater gives every item the same value")
    r = np.asarray(np.corrcoef(matrix.T))[np.triu_indices(matrix.shape[1], 1)]
    if (np.abs(r) > 1 - 1e-12).any():
        if np.ptp(r) < 1e-12:
            return Figure(float(r[0]))
        return Figure(undefined="two raters correlate perfectly, and their z is infinite")
    return Figure(float(np.tanh(np.arctanh(r).mean())))


def _ranks(matrix: Floats) -> Floats:
    """Within each column. Ties share their mean rank."""
    ranks = np.empty(matrix.shape)
    for rater, column in enumerate(matrix.T):
        _, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks[:, rater] = (np.cumsum(counts) - (counts - 1) / 2)[inverse]
    return ranks
