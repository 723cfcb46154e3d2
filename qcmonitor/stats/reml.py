"""The ICC of an incomplete design, from variance components by restricted maximum likelihood.

The search runs on two axes, the logarithms of the expected mean squares of items and of raters over the
residual's. On those axes the deviance of a complete design is convex, and that of others nearly so.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, nan
from typing import Any, Literal

import numpy as np
lazy from numpy.polynomial.chebyshev import chebpts1, chebvander

from qcmonitor.stats.inputs import RatingsLike, measured
from qcmonitor.stats.likelihood_search import FARTHEST, contour, lowest_point
from qcmonitor.stats.rater_pairs import cross_products, items_by_raters
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import NO_VARIETY, Z95, Floats, Integers

MAX_RATERS = 1000
_MOST_NODES = 24
_LEAST_ERROR = 1e-9  # a share of all variation; with none, the likelihood has no maximum


@dataclass(frozen=True)
class RemlIcc:
    """ICCs of a single rating. The interval is for `icc_agreement`, from the profile likelihood."""

    icc_agreement: float = nan
    icc_consistency: float = nan
    ci_low: float = nan
    ci_high: float = nan
    var_item: float = nan
    var_rater: float = nan
    var_residual: float = nan
    mean: float = nan
    n_items: int = 0
    undefined: str | None = None

    @property
    def estimate(self) -> float:
        return self.icc_agreement


def icc_reml(ratings: RatingsLike, *, model: Literal["twoway", "oneway"] = "twoway") -> RemlIcc:
    """Fit value = mean + item + rater + error, with random items and, in the two-way model, random raters.

    The model knows nothing of subjects, so there is no interval where they repeat.
    """
    table = measured(ratings)
    n, twoway = table.n_items, model == "twoway"
    if n < 2 or (twoway and table.count @ (table.sizes - 1) < np.count_nonzero(np.bincount(table.rater))):
        return RemlIcc(n_items=n, undefined="there are too few ratings to tell items, raters and error apart")
    if (table.value == table.value[0]).all():
        return RemlIcc(n_items=n, undefined=NO_VARIETY)
    if twoway and len(table.raters) > MAX_RATERS:
        return RemlIcc(n_items=n, undefined=f"the two-way model takes at most {MAX_RATERS} raters")
    likelihood = _Likelihood(_every_rating(table), twoway)
    best = lowest_point(likelihood.deviance, likelihood.first_guess())
    item, rater = float(likelihood.item_ratio(best.x)), float(likelihood.rater_ratio(best.y))
    residual, mean = likelihood.residual_and_mean(item, rater)
    agreement = item / (1 + item + rater)
    low = high = nan
    if table.subjects is None:
        x, y = contour(likelihood.deviance, best, rise=Z95**2)
        items, raters = likelihood.item_ratio(x), likelihood.rater_ratio(y)
        plausible = np.append(items / (1 + items + raters), agreement)
        if plausible.min() < 1 - 10 * _LEAST_ERROR and plausible.max() > 10 * _LEAST_ERROR:  # never a point
            low, high = float(plausible.min()), float(plausible.max())
    components = item * residual, rater * residual if twoway else nan, residual
    return RemlIcc(agreement, item / (1 + item) if twoway else nan, low, high, *components, mean, n)


def _every_rating(table: Ratings) -> Ratings:
    """With the lone ratings, and without raters who rated nothing."""
    item, rater, value, count = table.item, table.rater, table.value, table.count
    if (lone := table.lone) is not None:
        item, rater = np.concatenate([item, lone.item + len(count)]), np.concatenate([rater, lone.rater])
        value, count = np.concatenate([value, lone.value]), np.concatenate([count, lone.count])
    active = np.bincount(rater) > 0
    names = tuple(table.raters[i] for i in active.nonzero()[0])
    return Ratings(item, (active.cumsum() - 1)[rater], value, count, names)


class _Likelihood:
    """Items of one size enter alike, so the data reduce to cross products of rater dummies, values and 1.

    `between` has those of the item means, for each of the `nodes` that stand for the sizes, and `within`
    those of the rest. Given the item variance, one eigendecomposition gives the deviance at every rater
    variance.
    """

    def __init__(self, table: Ratings, twoway: bool) -> None:
        self.centre = float(table.value.mean())
        values, weight = table.value - self.centre, table.count[table.item]
        means = table.item_means(values)[table.item]
        values -= means
        counts = np.bincount(table.sizes.astype(np.intp), table.count)
        self.sizes = counts.nonzero()[0]
        self.counts, self.df = counts[self.sizes], weight.sum() - 1
        self.nodes, shares = _interpolation(self.sizes)
        stratum, strata = self.sizes.searchsorted(table.sizes)[table.item], len(self.sizes)
        cells, k = stratum * len(table.raters) + table.rater, len(table.raters) * twoway

        between, within = np.zeros((len(self.nodes), k + 2, k + 2)), np.zeros((k + 2, k + 2))
        for column, partners in ((-2, weight * means), (-1, weight)):
            by_rater = shares.T @ np.bincount(cells, partners, strata * len(table.raters)).reshape(strata, -1)
            between[:, :k, column] = between[:, column, :k] = by_rater[:, :k]
            between[:, -1, column] = between[:, column, -1] = by_rater.sum(1)
        between[:, -2, -2] = np.bincount(stratum, weight * means * means) @ shares
        within[-2, -2] = weight @ (values * values)
        workloads = by_rater.sum(0)
        if twoway:
            rated = items_by_raters(table, np.sqrt(table.count / table.sizes)[table.item])
            for size, share in zip(self.sizes.tolist(), shares, strict=True):
                rows = rated[table.sizes == size]
                together = cross_products(rows, rows)
                for node in share.nonzero()[0].tolist():
                    between[node, :k, :k] += share[node] * together
            within[:k, :k] = np.diag(workloads) - between[:, :k, :k].sum(0)
            within[:k, -2] = within[-2, :k] = np.bincount(table.rater, weight * values)
        self.between, self.within, self.busiest = between, within, workloads.max()
        within[-2, -2] += _LEAST_ERROR * (within[-2, -2] + between[:, -2, -2].sum())

    def item_ratio(self, x: Any) -> Any:
        """The items' variance over the residual's, at a point of the search."""
        return np.expm1(x) / self.sizes[-1]

    def rater_ratio(self, y: Any) -> Any:
        """Likewise for the raters. It is 0 in the one-way model."""
        return np.expm1(y) * ((len(self.within) > 2) / self.busiest)

    def first_guess(self) -> float:
        """At x, from the one-way analysis of variance."""
        items = self.counts.sum()
        between = self.between[:, -2, -2].sum() / (items - 1)
        within = self.within[-2, -2] / (self.df + 1 - items)
        return min(log(max(between / within, 1)), FARTHEST)

    def deviance(self, x: Floats) -> Callable[[Floats], Floats]:
        """Minus twice the restricted log likelihood, with a row for each x and a column for each y."""
        item = self.item_ratio(x)[:, None]
        products, roots, _, effects, rest = self._spectrum(item)
        volume = np.log1p(item * self.sizes) @ self.counts + np.log(products[:, -1, -1])
        explained = (effects * effects * roots)[:, None]

        def at(y: Floats) -> Floats:
            spread = 1 + roots[:, :, None] * self.rater_ratio(y)
            squares = rest[:, None] + (explained @ (1 / spread))[:, 0]
            return np.asarray(self.df * np.log(squares) + np.log(spread).sum(1) + volume[:, None])

        return at

    def residual_and_mean(self, item: float, rater: float) -> tuple[float, float]:
        products, roots, vectors, effects, rest = (part[0] for part in self._spectrum(np.array([[item]])))
        left = effects / (1 + roots * rater)
        total = products[-1, -2] - products[-1, :-2] @ vectors @ (effects - left)
        residual = (rest + left @ (effects * roots)) / self.df
        return float(residual), self.centre + float(total / products[-1, -1])

    def _spectrum(self, item: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """For a column of item ratios: the weighted cross products; then, with the mean swept out, the
        eigenvalues and eigenvectors of the raters' contrasts, the least-squares effects along those, and the
        sum of squares that they leave."""
        between = (1 / (1 + item * self.nodes)) @ self.between.reshape(len(self.nodes), -1)
        products = self.within + between.reshape(-1, *self.within.shape)
        swept = products - products[:, :, -1:] * (products[:, -1:] / products[:, -1:, -1:])
        roots, vectors = np.linalg.eigh(swept[:, :-2, :-2])
        roots, vectors = np.maximum(roots[:, 1:], 1e-15 * self.busiest), vectors[..., 1:]
        totals = np.vecmat(swept[:, -2, :-2], vectors)
        effects = totals / roots
        rest = np.maximum(swept[:, -2, -2] - np.vecdot(effects, totals), 1e-15 * self.within[-2, -2])
        return products, roots, vectors, effects, rest


def _interpolation(sizes: Integers) -> tuple[Floats, Floats]:
    """The sizes at which an item's weight is worked out, and each actual size's shares in those.

    Each node takes memory for every pair of raters, and a crowd's items may have hundreds of sizes. The
    weight is so smooth in the logarithm of the size that Chebyshev's nodes give it to six digits or more.
    """
    if len(sizes) <= _MOST_NODES:
        return sizes.astype(float), np.eye(len(sizes))
    span, nodes = log(sizes[-1] / sizes[0]), chebpts1(_MOST_NODES)
    at_sizes = chebvander(2 * np.log(sizes / sizes[0]) / span - 1, _MOST_NODES - 1)
    shares = at_sizes @ np.linalg.inv(chebvander(nodes, _MOST_NODES - 1))
    return sizes[0] * np.exp((nodes + 1) / 2 * span), shares
