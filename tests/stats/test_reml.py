"""The ICC by REML against the analysis of variance, and against the likelihood written out in full."""

import numpy as np
import pytest
from scipy import optimize

from qcmonitor import stats


def ratings(seed, n, k, error, bias, missing=0.0):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, 1)) + rng.normal(0, error, (n, k)) + bias * np.linspace(-1, 1, k)
    return np.where(rng.random((n, k)) < missing, np.nan, values)


def deviance(values, item_ratio, rater_ratio):
    item, rater = np.nonzero(~np.isnan(values))
    y = values[item, rater]
    covariance = (
        np.eye(len(y)) + item_ratio * (item == item[:, None]) + rater_ratio * (rater == rater[:, None])
    )
    precision = np.linalg.inv(covariance)
    rest = y @ precision @ y - (precision @ y).sum() ** 2 / precision.sum()
    return (len(y) - 1) * np.log(rest) + np.linalg.slogdet(covariance)[1] + np.log(precision.sum())


def profile(values, icc):
    def at(root):
        return deviance(values, icc / (1 - icc) * np.exp(root), np.expm1(root))

    return min(at(0), optimize.minimize_scalar(at, bounds=(0, 14)).fun)


@pytest.mark.parametrize("error", [0.5, 1e-3, 1e-5, 0])
@pytest.mark.parametrize(("n", "k", "bias"), [(12, 7, 3), (500, 20, 0.3), (40, 2, 1)])
def test_a_complete_design_gives_the_classic_icc_however_small_the_error(n, k, bias, error):
    values = ratings(0, n, k, error, bias)
    assert stats.icc_reml(values).estimate == pytest.approx(stats.icc(values).estimate, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_the_estimate_and_interval_of_an_incomplete_design(seed):
    values = ratings(seed, 20, 2 + seed, error=0.5, bias=seed % 3, missing=0.3)
    found = stats.icc_reml(values)
    least = deviance(values, found.var_item / found.var_residual, found.var_rater / found.var_residual)
    assert least <= min(profile(values, found.estimate + nudge) for nudge in (-1e-3, 0, 1e-3)) + 1e-6
    for end in (found.ci_low, found.ci_high):
        assert profile(values, end) - least == pytest.approx(3.8415, abs=0.05)


def test_raters_who_differ_only_by_constants():
    values = np.tile([1.0, 2.0, 4.0], (10, 1))
    assert stats.icc_reml(values).estimate == pytest.approx(0, abs=1e-9)


def test_a_crowd_whose_items_have_many_different_numbers_of_ratings():
    values = ratings(0, 30, 31, error=0.5, bias=1)
    values[np.triu_indices(30, 2, 31)] = np.nan  # from 2 to 31 ratings
    found = stats.icc_reml(values)
    fitted = np.array([found.var_item, found.var_rater]) / found.var_residual
    for nudge in np.vstack([np.eye(2), -np.eye(2)]) * 1e-3:
        assert deviance(values, *fitted) < deviance(values, *fitted * (1 + nudge))
