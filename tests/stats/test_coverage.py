"""Intervals hold the truth, and are not needlessly wide. benchmarks/stat_coverage.py runs more cells."""

from functools import partial

import numpy as np
import pytest
from support import simulated_ratings as simulated

from qcmonitor import stats
from qcmonitor.stats.paired import categorical_agreement, mean_score


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def holds(statistic, draw, truth, trials=300):
    coverage, width = simulated.performance(statistic, draw, truth, trials=trials)
    assert coverage >= 0.9
    assert width < 1.5


def test_kappa_and_alpha_cover_in_every_cell():
    balanced = stats.simulate_grid([30, 100, 1000], [0.5], [0.3, 0.2, 0.1, 0.05], trials=2000)
    rare = stats.simulate_grid([30, 100, 1000], [0.1], [0.175, 0.1, 0.04, 0.02], trials=2000)
    for name in ("kappa", "alpha"):
        coverage = [getattr(cell, name).coverage for cell in balanced + rare]
        assert min(coverage) >= 0.9
        assert 0.93 <= np.mean(coverage) <= 0.97


@pytest.mark.parametrize("statistic", [stats.fleiss_kappa, stats.krippendorff_alpha])
def test_many_raters_with_a_rare_class_and_missing_ratings(statistic, rng):
    holds(statistic, partial(simulated.categories, 30, 4, 0.7, (0.9, 0.1), rng, 0.2), 0.7)


@pytest.mark.parametrize("statistic", [stats.icc, stats.fixed_rater_icc])
@pytest.mark.parametrize(("n", "truth"), [(30, 0.4), (100, 0.9)])
def test_icc(statistic, n, truth, rng):
    holds(statistic, partial(simulated.measurements, n, 2, truth, rng), truth)


def test_reml_covers_where_three_random_raters_differ_in_bias(rng):
    draw = partial(simulated.measurements, 300, 3, 0.8, rng, rater_share=0.3)
    assert simulated.performance(stats.icc_reml, draw, 0.8, trials=300)[0] >= 0.9
    assert simulated.performance(stats.icc, draw, 0.8, trials=300)[0] < 0.9


def test_quadratic_kappa_allows_for_far_slips_not_yet_seen(rng):
    kappa = partial(stats.cohen_kappa, categories=range(5), weights="quadratic")
    draw = partial(simulated.categories, 100, 2, 0.9, (0.2, 0.3, 0.25, 0.15, 0.1), rng)
    assert simulated.performance(kappa, draw, 0.9, trials=600)[0] >= 0.93


def test_mean_dice_allows_for_complete_misses_not_yet_seen(rng):
    holds(mean_score, partial(simulated.dice, 30, 0.03, rng), simulated.USUAL_DICE * 0.97)


@pytest.mark.parametrize("form", ["1,1", "A,1", "C,1"])
def test_rounding_noise_does_not_collapse_an_interval(form, rng):
    alike = np.tile(rng.normal(size=(40, 1)), 3)
    assert stats.icc(alike, form=form).ci_low < 0.99
    assert stats.krippendorff_alpha(alike, level="interval").ci_low < 0.99


def test_standard_error_of_measurement(rng):
    holds(stats.standard_error_of_measurement, partial(simulated.measurements, 50, 3, 0.75, rng), 0.5)


def test_eight_subjects_need_the_clustered_interval(rng):
    draw, truth = partial(simulated.clustered, 8, 40, 0.5, None, rng), 1 / 1.16
    holds(stats.fixed_rater_icc, draw, truth)
    assert simulated.performance(stats.icc, lambda: draw().matrix(), truth, trials=100)[0] < 0.6


def test_a_directed_sample_that_often_sees_no_error_among_the_agreements(rng):
    def kappa(reads):
        return categorical_agreement(*reads[:2], size=2, quadratic=False, weight=reads[2]).reliability

    truth = kappa(simulated.directed_reads(300_000, (0.9, 0.1), 0.025, 1, rng)).estimate
    holds(kappa, partial(simulated.directed_reads, 2000, (0.9, 0.1), 0.025, 0.05, rng), truth)


@pytest.mark.slow
def test_the_mixed_model_bootstrap(rng):
    upper = partial(simulated.mixed_figure, "upper", rng)
    holds(upper, partial(simulated.repeated_measures, 12, 6, 0.4, rng), 1.96, trials=120)
