"""Whether two sets of items have the same mix of classes."""

import numpy as np
lazy from scipy.special import chdtrc, xlogy

from qcmonitor.arrays import Bools, Floats, Ints

LEAST_EXPECTED = 2  # rarer cells are pooled, or one item in them would decide the test
CUTS = (0.1, 0.3, 0.7, 0.9)


def coarse(values: Floats, categorical: bool) -> Ints:
    """Categories as they are; measurements in five bands."""
    if categorical or not len(values):
        return values.astype(np.int64)
    return np.searchsorted(np.quantile(values, CUTS), values)


def chance_alike(second: Bools, classes: Ints) -> float:
    size = int(classes.max(initial=0)) + 1
    counts = np.bincount(second * size + classes, minlength=2 * size)
    return chance_of_table(counts.reshape(2, size).astype(float))


def chance_of_table(table: Floats) -> float:
    """The p-value of the likelihood-ratio test that both rows come from one distribution."""
    if not table.any(1).all():
        return 1
    rare = table.sum(0) * table.sum(1).min() / table.sum() < LEAST_EXPECTED
    table = np.c_[table[:, ~rare], table[:, rare].sum(1)]
    table = table[:, table.any(0)]
    if table.shape[1] < 2:
        return 1
    expected = np.outer(table.sum(1), table.sum(0)) / table.sum()
    return float(chdtrc(table.shape[1] - 1, max(2 * xlogy(table, table / expected).sum(), 0)))
