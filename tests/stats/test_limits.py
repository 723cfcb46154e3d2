import numpy as np
import pandas as pd
import pytest
import scipy
from support.shared import shared_path

from qcmonitor import UserError, stats
from qcmonitor.stats.mixed_model import stratified
from qcmonitor.stats.subjects import repeated

approx = pytest.approx


@pytest.fixture
def growing():
    """The second rater reads 10% higher, with an error of 2%."""
    rng = np.random.default_rng(0)
    first = rng.uniform(10, 100, 500)
    return np.column_stack([first, first * 1.1 * np.exp(rng.normal(0, 0.02, 500))])


def test_ratios_and_percentages_recover_a_proportional_bias(growing):
    ratio = stats.bland_altman(growing, unit="ratio")
    assert [ratio.bias, ratio.lower, ratio.upper] == approx(1.1 * np.exp([0, -0.0392, 0.0392]), abs=0.005)
    assert ratio.upper_ci_low < ratio.upper < ratio.upper_ci_high
    assert stats.bland_altman(growing, unit="percent", against="reference").bias == approx(10, abs=0.2)
    assert stats.bland_altman(growing, unit="percent").bias == approx(100 * 0.1 / 1.05, abs=0.2)


def test_the_test_of_proportional_bias_is_that_of_a_regression(growing):
    few = growing[:6]
    found, line = stats.bland_altman(few), scipy.stats.linregress(few.mean(1), few[:, 1] - few[:, 0])
    assert (found.slope, found.slope_p) == approx((line.slope, line.pvalue))


def test_repeated_subjects_do_not_fake_a_proportional_bias():
    rng, subject, naive, allowed = np.random.default_rng(1), np.arange(15).repeat(10), [], []
    for _ in range(150):
        size, difference = rng.normal(size=(2, 15))[:, subject] + rng.normal(0, 0.5, (2, 150))
        ratings = np.column_stack([size - difference / 2, size + difference / 2])
        naive.append(stats.bland_altman(ratings).slope_p < 0.05)
        allowed.append(stats.mixed_limits_of_agreement(ratings, subject=subject, replicates=0).slope_p < 0.05)
    assert np.mean(allowed) < 0.13 < 0.3 < np.mean(naive)


@pytest.mark.parametrize(
    ("bound", "verdict"), [(1.2, "acceptable"), (1.14, "inconclusive"), (1.1, "unacceptable")]
)
def test_the_verdict_uses_the_intervals_of_the_limits(growing, bound, verdict):
    assert stats.bland_altman(growing, unit="ratio", acceptable=bound).verdict == verdict
    assert stats.bland_altman(growing[:, ::-1], unit="ratio", acceptable=bound).verdict == verdict


def test_large_samples_continue_the_exact_intervals():
    ratings = np.random.default_rng(0).normal(size=(10_001, 2))
    exact, normal = stats.bland_altman(ratings[1:]), stats.bland_altman(ratings)
    assert (normal.upper_ci_low, normal.upper_ci_high) == approx(
        (exact.upper_ci_low, exact.upper_ci_high), abs=2e-3
    )


def test_a_ratio_of_zero_is_refused():
    with pytest.raises(UserError, match="above zero, which 1 of 2 pairs lack"):
        stats.bland_altman([[0, 1], [2, 3]], unit="ratio")


def test_the_bootstrap_is_seeded_and_near_the_published_one():
    rows = pd.read_csv(shared_path("reference/data/parker2016.csv"))[["subject", "activity", "RRox", "RRacc"]]
    found = stats.mixed_limits_of_agreement(rows, subject="subject", condition="activity")
    published = {"bias": (-2.63, -1.74), "sd": (3.00, 3.57), "lower": (-9.33, -7.89), "upper": (3.59, 4.95)}
    for name, ends in published.items():
        assert (vars(found)[f"{name}_ci_low"], vars(found)[f"{name}_ci_high"]) == approx(ends, abs=0.2)
    assert found.bias_se_ci_low < found.bias_se < found.bias_se_ci_high
    assert found == stats.mixed_limits_of_agreement(rows, subject="subject", condition="activity")


@pytest.mark.slow
def test_simulated_strata_behave_like_new_subject_effects_and_residuals():
    rng = np.random.default_rng(3)
    subject = np.repeat(np.arange(10), rng.integers(2, 8, 10))
    condition, effects = rng.integers(0, 3, len(subject)), np.array([-2.0, 0, 3])

    def new_rows():
        y = effects[condition] + rng.normal(0, 1, 10)[subject] + rng.normal(0, 2, len(subject))
        return stratified(y, repeated(subject), condition)

    slow, strata = [new_rows().fit() for _ in range(800)], new_rows()
    quick = strata.simulated(effects - strata.centre, 1.0, 4.0, 3000, rng).fit()
    for name in ("bias", "bias_se", "sd", "var_between"):
        rows = np.concatenate([getattr(fit, name) for fit in slow])
        assert scipy.stats.ks_2samp(rows, getattr(quick, name)).pvalue > 0.001, name


def test_a_balanced_design_gives_the_analysis_of_variance_even_if_the_correlation_is_negative():
    y = np.random.default_rng(4).normal(size=(15, 4))
    y -= 0.5 * y.mean(1, keepdims=True)
    within, means = y.var(1, ddof=1).mean(), y.mean(1).var(ddof=1)
    found = stats.mixed_limits_of_agreement(np.c_[np.zeros(60), y.ravel()], subject=np.arange(15).repeat(4))
    assert found.var_between < 0
    assert (found.var_within, found.var_between) == approx((within, means - within / 4), rel=1e-4)
    assert (found.bias, found.bias_se) == approx((y.mean(), (means / 15) ** 0.5), rel=1e-4)


@pytest.mark.parametrize(
    ("subject", "reason"), [([1, 2, 3, 4], "no subject has two"), ([1] * 4, "one subject")]
)
def test_a_model_that_cannot_be_fitted_says_why(subject, reason):
    found = stats.mixed_limits_of_agreement([[1, 2], [2, 2], [3, 5], [4, 3]], subject=subject)
    assert reason in found.undefined
    assert np.isnan(found.bias)
