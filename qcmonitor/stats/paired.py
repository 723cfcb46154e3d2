"""One rater against one reference, as the monitor scores them.

`first` is the reference and differences are second minus first. Categories are positions from 0 to
size - 1. `weight` is the inverse of each pair's probability of being read; `subject` and `condition` are ids.
"""

from dataclasses import dataclass
from math import isnan, nan, sqrt

import numpy as np

from qcmonitor.stats.disagreement import (
    MEASUREMENTS,
    NOMINAL,
    SCORES,
    Disagreement,
    Slips,
    coefficient,
    summed,
)
from qcmonitor.stats.disagreement_parts import absolute_icc, nominal_parts, score_parts, squared_parts
from qcmonitor.stats.mixed_model import obstacle, stratified
from qcmonitor.stats.results import Z95, Estimate, Floats, Integers
from qcmonitor.stats.subjects import Subjects, repeated, totals_by


@dataclass(frozen=True)
class CategoricalAgreement:
    reliability: Estimate  # Cohen's kappa, plain or quadratic
    agreement: float
    gwet_ac1: float
    sensitivity: Floats  # for each class; NaN where the reference never gave it
    specificity: Floats
    table: Floats  # weighted, with the reference in rows


@dataclass(frozen=True)
class MeasuredAgreement:
    reliability: Estimate  # ICC(A,1)
    bias: float
    sd: float
    lower: float
    upper: float
    mixed: bool  # whether the limits come from the mixed model


def categorical_agreement(
    first: Integers,
    second: Integers,
    *,
    size: int,
    quadratic: bool,
    weight: Floats | None = None,
    subject: Integers | None = None,
) -> CategoricalAgreement:
    """Cohen's kappa, and the figures that explain it when a class is rare."""
    cells = first.astype(np.intp, copy=False) * size + second
    weight, subjects = _weights(weight, first), repeated(subject)
    flat, squares = totals_by(cells, weight, size * size), None
    if subjects is None and len(cells) > len(flat):  # the cells of the table stand in for the pairs
        squares = totals_by(cells, weight * weight, len(flat))
        (first, second), weight = np.divmod(np.arange(len(flat)), size), flat
    sums = kappa_sums(first, second, weight, size, quadratic, squares=squares, subjects=subjects)
    table = flat.reshape(size, size)
    given, called = totals_by(first, weight, size), totals_by(second, weight, size)
    hits = totals_by(first, weight * (first == second), size)
    total = given.sum()
    agreement = float(hits.sum() / total)
    chance = float(gwet_chance((given + called) / (2 * total), size))
    others = total - given
    return CategoricalAgreement(
        reliability=coefficient(sums, slips=kappa_slips(size, quadratic)),
        agreement=agreement,
        gwet_ac1=(agreement - chance) / (1 - chance),
        sensitivity=hits / np.where(given > 0, given, nan),
        specificity=np.maximum(1 - (called - hits) / np.where(others > 0, others, nan), 0),
        table=table,
    )


def measured_agreement(
    first: Floats,
    second: Floats,
    *,
    weight: Floats | None = None,
    subject: Integers | None = None,
    condition: Integers | None = None,
) -> MeasuredAgreement:
    """ICC(A,1) with the bias and the limits of agreement.

    The interval is for these two raters, not for raters drawn at random, and assumes no normal errors.
    Where subjects repeat the limits come from the mixed model. That model has no place for unequal
    weights, so with those they come from the weighted mean and spread of all differences.
    """
    weight, subjects = _weights(weight, first), repeated(subject)
    sums = summed(*squared_parts(first, second, weight), weight, subjects=subjects)
    differences = np.subtract(second, first, dtype=float)
    if subjects is not None and not np.ptp(weight) and not obstacle(subjects, condition):
        fit = stratified(differences, subjects, condition).fit()
        bias, sd, mixed = float(fit.bias[0]), float(fit.sd[0]), True
    else:
        bias, mixed = float(weight @ differences / sums.w), False
        spread = float(weight @ np.square(differences - bias) / sums.w)
        sd = sqrt(spread / (1 - 1 / sums.items)) if sums.items > 1 + 1e-9 else nan
    return MeasuredAgreement(_icc(sums), bias, sd, bias - Z95 * sd, bias + Z95 * sd, mixed)


def mean_score(scores: Floats, *, weight: Floats | None = None, subject: Integers | None = None) -> Estimate:
    """The mean of scores that lie between 0 and 1, such as Dice."""
    if not len(scores):
        return Estimate(undefined="there is nothing to score")
    sums = summed(*score_parts(scores), _weights(weight, scores), subjects=repeated(subject))
    return coefficient(sums, slips=SCORES, floor=0)


def kappa_sums(
    first: Integers,
    second: Integers,
    weight: Floats,
    size: int,
    quadratic: bool,
    *,
    squares: Floats | None = None,
    subjects: Subjects | None = None,
) -> Disagreement:
    """The sums behind Cohen's kappa, from pairs or from the cells of tables."""
    parts = squared_parts(first, second, weight) if quadratic else nominal_parts(first, second, weight, size)
    return summed(*parts, weight, squares=squares, subjects=subjects)


def kappa_slips(size: int, quadratic: bool) -> Slips:
    return Slips(1, (size - 1) ** 2) if quadratic else NOMINAL


def gwet_chance(shares: Floats, credit: float) -> Floats:
    """Chance agreement after Gwet (2008). `credit` is the sum of the agreement weights of all cells."""
    size = shares.shape[-1]
    return np.asarray(credit / (size * max(size - 1, 1)) * (1 - np.vecdot(shares, shares)))


def _icc(sums: Disagreement) -> Estimate:
    estimate = absolute_icc(sums.ratio, sums.items)
    if sums.we > 0 and isnan(estimate):
        return Estimate(undefined="it takes at least two items that differ in size")
    return coefficient(sums, slips=MEASUREMENTS, estimate=estimate)


def _weights(weight: Floats | None, values: Floats | Integers) -> Floats:
    return np.ones(len(values)) if weight is None else np.asarray(weight, dtype=float)
