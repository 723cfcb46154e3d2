"""A bootstrap for any statistic of a table of ratings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import Estimate


def bootstrap(
    statistic: Callable[[Ratings], Any],
    ratings: Ratings,
    *,
    resamples: int = 2000,
    rng: np.random.Generator | int = 0,
) -> Estimate:
    """Resample items, or subjects where given, recompute the whole statistic and take percentiles.

    `ratings` comes from `categorical` or `measured`. Percentiles cover poorly with few items or a rare class,
    so prefer a statistic's own interval where it has one.
    """
    found = statistic(ratings)
    if found.undefined:
        return Estimate(undefined=found.undefined)
    rng, subjects = np.random.default_rng(rng), ratings.subjects
    units = ratings.count if subjects is None else np.ones(subjects.count)
    plain = replace(ratings, subject=None)
    estimates = np.empty(resamples)
    for i in range(resamples):
        drawn = rng.multinomial(int(units.sum()), units / units.sum()).astype(float)
        count = drawn if subjects is None else drawn[subjects.codes]
        estimates[i] = statistic(replace(plain, count=count).select(count > 0)).estimate
    estimates = estimates[~np.isnan(estimates)]
    if len(estimates) < 2 or np.ptp(estimates) < 1e-12:
        return Estimate(found.estimate)  # a point is no interval
    low, high = np.quantile(estimates, [0.025, 0.975])
    return Estimate(found.estimate, float(estimates.std(ddof=1)), float(low), float(high))
