"""Limits of agreement for repeated measures (Parker et al. 2016, PLOS ONE 11:e0168321).

Differences of one subject share one correlation, which may be negative. Such data split into independent
strata: the contrasts within subjects, and the means of the subjects of each size. A stratum's cross products
are sufficient, so a REML fit or a bootstrap replicate costs the same however many rows there are.
"""

from dataclasses import dataclass, replace
from math import nan
from typing import Any

import numpy as np

from qcmonitor.stats.results import Z95, Floats, Integers
from qcmonitor.stats.subjects import Subjects

MAX_CONDITIONS = 100
# The variance of the largest subject's mean, over what independence would give, as a logarithm.
_GRID = np.arange(-6, 25, 0.25)
_ZOOM = np.linspace(-0.25, 0.25, 41)


@dataclass(frozen=True)
class MixedFit:
    """Each field has one entry for each sample in the strata."""

    bias: Floats
    bias_se: Floats
    var_between: Floats  # the covariance of two differences of a subject, so it may be negative
    var_within: Floats
    effects: Floats  # the mean of each condition, less the centre of the strata

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.var_between + self.var_within)

    @property
    def lower(self) -> Floats:
        return self.bias - Z95 * self.sd

    @property
    def upper(self) -> Floats:
        return self.bias + Z95 * self.sd


@dataclass(frozen=True)
class Strata:
    """Cross products of the condition dummies x and the centred differences y, for one or many samples."""

    size: Floats  # rows per subject; 0 for the contrasts within subjects
    count: Floats  # dimensions
    xx: Floats  # stratum, condition, condition
    xy: Floats  # stratum, sample, condition
    yy: Floats  # stratum, sample
    centre: float

    def fit(self) -> MixedFit:
        """The spread comes from the model with conditions, and the bias from the model without."""
        ratio, within, effects, variance = self._reml()
        mean = effects
        if self.xx.shape[-1] > 1:
            pooled = replace(self, xx=self.xx.sum((1, 2), keepdims=True), xy=self.xy.sum(2, keepdims=True))
            _, _, mean, variance = pooled._reml()
        return MixedFit(self.centre + mean[:, 0], np.sqrt(variance), ratio * within, within, effects)

    def simulated(self, effects: Floats, between: float, within: float, samples: int, rng: Any) -> Strata:
        """The strata of new data with the same layout: new subject effects and new residuals."""
        eigenvalues, vectors = np.linalg.eigh(self.xx)
        spanned = eigenvalues > 1e-9 * self.count.sum()
        root = vectors * np.sqrt(eigenvalues * spanned)[:, None]
        variance = (within + self.size * between)[:, None]
        noise = rng.standard_normal((len(self.size), samples, len(effects))) * spanned[:, None]
        y = (effects @ root)[:, None] + np.sqrt(variance)[..., None] * noise
        left = np.maximum(self.count - spanned.sum(1), 0)[:, None]
        rest = 2 * variance * rng.standard_gamma(left / 2, (len(self.size), samples))
        return replace(self, xy=y @ root.mT, yy=np.vecdot(y, y) + rest)

    def _reml(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Between over within variance, the within variance, the fixed effects, and the first's variance."""
        best = _valley(_GRID, self._deviance(_GRID))
        if len(best) == 1 and best[0]:
            best = _valley(best + _ZOOM, self._deviance(best + _ZOOM), default=best[0])
        ratio = np.expm1(best) / self.size[-1]
        precision = 1 / (1 + ratio[:, None] * self.size)
        inverse = np.linalg.inv(np.einsum("bs,spq->bpq", precision, self.xx))
        xy = np.einsum("bs,sbp->bp", precision, self.xy)
        effects = np.matvec(inverse, xy)
        within = np.maximum(np.vecdot(precision, self.yy.T) - np.vecdot(effects, xy), 0) / self._df
        return ratio, within, effects, within * inverse[:, 0, 0]

    def _deviance(self, grid: Floats) -> Floats:
        """Minus twice the restricted log likelihood, for each point of the grid and each sample."""
        precision = 1 / (1 + np.expm1(grid)[:, None] * (self.size / self.size[-1]))
        xx, xy = _mixture(precision, self.xx), _mixture(precision, self.xy)
        if xx.shape[-1] == 1:
            fitted, volume = xy[..., 0] ** 2 / xx[:, 0], np.log(xx[:, 0, 0])
        else:
            fitted, volume = np.vecdot(xy @ np.linalg.inv(xx), xy), np.linalg.slogdet(xx)[1]
        total = precision @ self.yy
        rest = np.maximum(total - fitted, 1e-14 * total + 1e-300)
        return np.asarray(self._df * np.log(rest) + (volume - np.log(precision) @ self.count)[:, None])

    @property
    def _df(self) -> float:
        return float(self.count.sum() - self.xx.shape[-1])


def obstacle(subjects: Subjects | None, condition: Integers | None) -> str | None:
    """Why the model cannot be fitted, if it cannot."""
    if subjects is None:
        return "no subject has two pairs, so the classic limits apply"
    if subjects.count < 2:
        return "all pairs are from one subject"
    conditions = 1 if condition is None else len(np.unique(condition))
    if conditions > MAX_CONDITIONS:
        return f"there are {conditions} conditions, and the model takes at most {MAX_CONDITIONS}"
    if len(subjects.codes) < conditions + 2:
        return "there are too few pairs for the number of conditions"
    return None


def stratified(differences: Floats, subjects: Subjects, condition: Integers | None) -> Strata:
    centre = float(differences.mean())
    y, rows = differences - centre, np.bincount(subjects.codes)
    level = np.zeros_like(subjects.codes) if condition is None else np.unique_inverse(condition)[1]
    levels = int(level.max()) + 1
    x = np.bincount(subjects.codes * levels + level, minlength=len(rows) * levels).reshape(-1, levels)
    totals = subjects.totals(y)
    within = y - (totals / rows)[subjects.codes]

    order = np.argsort(rows)
    sizes, counts = np.unique_counts(rows)
    means = (np.column_stack([x, totals]) / np.sqrt(rows)[:, None])[order]
    ends = np.cumsum(counts)
    products = np.zeros((len(sizes) + 1, levels + 1, levels + 1))
    for stratum, (start, end) in enumerate(zip(ends - counts, ends, strict=True), 1):
        products[stratum] = means[start:end].T @ means[start:end]
    products[0, :-1, :-1] = np.diag(x.sum(0)) - products[1:, :-1, :-1].sum(0)
    products[0, -1] = np.append(np.bincount(level, within), within @ within)
    return Strata(
        size=np.append(0.0, sizes),
        count=np.append(float(len(y) - len(rows)), counts),
        xx=products[:, :-1, :-1],
        xy=products[:, -1:, :-1],
        yy=products[:, -1:, -1],
        centre=centre,
    )


def _mixture(precision: Floats, products: Floats) -> Floats:
    sums: Floats = (precision @ products.reshape(len(products), -1)).reshape(-1, *products.shape[1:])
    return sums


def _valley(grid: Floats, deviance: Floats, default: float = 0.0) -> Floats:
    """The lowest turning point of each column, refined by a parabola.

    With uneven subjects the likelihood can climb all the way to the most negative correlation, where the
    largest subject's mean would pass for the exact bias. That edge gives way to independence.
    """
    before, here, after = deviance[:-2], deviance[1:-1], deviance[2:]
    turning = (here <= before) & (here <= after) & (before + after - 2 * here > 1e-7)
    at = np.where(turning, here, np.inf).argmin(0), np.arange(deviance.shape[1])
    curvature = np.where(turning[at], before[at] + after[at] - 2 * here[at], nan)
    vertex = grid[at[0] + 1] + (grid[1] - grid[0]) * (before[at] - after[at]) / (2 * curvature)
    exact = deviance[-1] < deviance[-2] - 0.1  # the differences of a subject are all alike
    best: Floats = np.where(turning[at], vertex, np.where(exact, grid[-1], default))
    return best
