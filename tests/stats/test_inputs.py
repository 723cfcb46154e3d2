"""Every form of a table gives one answer, on any data, and agrees with other libraries."""

from dataclasses import asdict, astuple
from functools import partial
from itertools import combinations

import krippendorff
import numpy as np
import pandas as pd
import pytest
from support import simulated_ratings as simulated

from qcmonitor import UserError, stats
from qcmonitor.stats.catalogue import Request
from qcmonitor.stats.findings import SELECTIONS
from qcmonitor.stats.inputs import Cells

approx = partial(pytest.approx, nan_ok=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(
    "statistic",
    [stats.fleiss_kappa, stats.conger_kappa, stats.gwet_ac, stats.krippendorff_alpha, stats.light_kappa],
)
def test_arrays_wide_frames_and_long_frames_agree(statistic, rng):
    numbers = simulated.categories(2000, 3, 0.6, (0.5, 0.3, 0.2), rng, missing=0.2)
    words = pd.DataFrame(numbers).map({0: "no", 1: "maybe", 2: "yes"}.get)
    long = (
        words.rename_axis("item").reset_index().melt("item", var_name="rater").sample(frac=1, random_state=0)
    )
    with_repeats = pd.concat([long.dropna(), long.dropna().assign(value="no")])
    expected = astuple(statistic(numbers))
    for form in (words, words.astype("category"), words.to_numpy().tolist(), long, with_repeats):
        assert astuple(statistic(form)) == approx(expected)


@pytest.mark.parametrize("shift", [-1, 0, 100])
def test_whole_numbers_of_any_sign_are_categories(shift, rng):
    grades = simulated.grades(300, 2, 0.7, rng)
    found = stats.cohen_kappa((grades + shift).astype(np.int8), weights="linear")
    assert astuple(found) == approx(astuple(stats.cohen_kappa(grades.astype(str), weights="linear")))


@pytest.mark.parametrize("level", ["nominal", "ordinal", "interval", "ratio"])
def test_alpha_with_hundreds_of_values_matches_the_krippendorff_package(level, rng):
    values = np.exp(2 * simulated.measurements(130, 4, 0.8, rng)).round(3)
    values[rng.random(values.shape) < 0.1] = np.nan
    values[:3, :2] = 0
    expected = krippendorff.alpha(values.T, level_of_measurement=level)
    assert stats.krippendorff_alpha(values, level=level).estimate == approx(expected, abs=1e-10)


@pytest.mark.parametrize(("raters", "missing"), [(4, 0.2), (60, 0.9)], ids=["dense", "sparse"])
def test_each_cell_of_the_rater_matrix_is_the_figure_for_that_pair(raters, missing, rng):
    ratings = simulated.categories(800, raters, 0.7, (0.4, 0.3, 0.3), rng, missing)
    for matrix, statistic in (
        (stats.pairwise_kappa(ratings), stats.cohen_kappa),
        (
            stats.pairwise_kappa(ratings, quadratic=True),
            partial(stats.cohen_kappa, categories=range(3), weights="quadratic"),
        ),
        (stats.pairwise_icc(ratings), stats.icc),
    ):
        for pair in combinations(range(4), 2):
            found = statistic(ratings[:, pair])
            assert (matrix.estimate[pair], matrix.shared[pair]) == approx((found.estimate, found.n_items))


def test_custom_weights(rng):
    grades, position = simulated.grades(80, 3, 0.7, rng), np.arange(5)
    linear = 1 - np.abs(position[:, None] - position) / 4
    assert astuple(stats.gwet_ac(grades, weights=linear)) == approx(
        astuple(stats.gwet_ac(grades, weights="linear"))
    )
    with pytest.raises(UserError, match="1 on the diagonal"):
        stats.gwet_ac(grades, weights=1 - linear)


def test_measurements_far_from_zero_lose_no_precision(rng):
    values = simulated.measurements(50, 2, 0.8, rng)
    for statistic in (
        stats.icc,
        stats.lin_ccc,
        stats.fixed_rater_icc,
        partial(stats.krippendorff_alpha, level="interval"),
    ):
        assert astuple(statistic(values + 1e9))[:4] == approx(astuple(statistic(values))[:4], rel=1e-4)


def test_the_profile_interval_of_a_complete_one_way_design_is_near_the_exact_one(rng):
    values = simulated.measurements(60, 3, 0.7, rng)
    found, exact = stats.icc_reml(values, model="oneway"), stats.icc(values, form="1,1")
    assert (found.icc_agreement, found.ci_low, found.ci_high) == approx(astuple(exact)[:3], abs=0.003)


def test_the_bootstrap_resamples_subjects_where_given(rng):
    once = simulated.grades(40, 2, 0.8, rng)
    copied = stats.categorical(once.repeat(5, axis=0), subject=np.arange(40).repeat(5))
    found = stats.bootstrap(stats.light_kappa, copied, resamples=300)
    assert found.se == approx(stats.cohen_kappa(once).se, rel=0.15)
    assert found == stats.bootstrap(stats.light_kappa, copied, resamples=300)


@pytest.mark.parametrize("scale", SELECTIONS)
def test_any_tiny_table_gives_sound_figures_or_reasons(scale, rng):
    for _ in range(80):
        n, raters, size = rng.integers(1, 6), rng.integers(2, 4), rng.integers(1, 4)
        values = np.where(rng.random((n, raters)) < 0.15, np.nan, rng.integers(0, size, (n, raters)))
        subject = rng.integers(0, 3, n) if rng.random() < 0.3 else None
        if scale == "continuous":
            table = stats.measured(values * 0.1 + 0.7, subject=subject)
        else:
            table = stats.categorical(values, range(3), subject=subject)
        for key, finding in SELECTIONS[scale].findings(Request(table), everything=True).items():
            found = asdict(finding.result)
            main = next(found[name] for name in ("estimate", "bias", "icc_agreement", "p") if name in found)
            assert np.isfinite(main) != bool(found["undefined"]), (key, values)
            low, high = found.get("ci_low", np.nan), found.get("ci_high", np.nan)
            assert np.isnan(low) or low - 1e-9 <= main <= high + 1e-9 > low + 2e-9, (key, values)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: stats.cohen_kappa([[1, 2, 3]]), "two raters, not 3"),
        (lambda: stats.fleiss_kappa([1, 2, 3]), "a column for each"),
        (lambda: stats.icc([["1", "big"]]), "must be numbers"),
        (lambda: stats.icc([[1, np.inf]]), "infinite"),
        (lambda: stats.cohen_kappa([[1, 2]], weights="cubic"), "Unknown weights"),
        (lambda: stats.cohen_kappa(np.arange(4000.0).reshape(-1, 2)), "over 1000 categories"),
        (lambda: stats.measured([[1, 2], [3, 4]], subject=["a", None]), "none missing"),
        (
            lambda: stats.measured(pd.DataFrame({"a": [1], "b": [1], "slide": [1]}), subject="Slide"),
            "'slide'",
        ),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(UserError, match=message):
        call()


@pytest.mark.parametrize("level", ["interval", "ratio"])
def test_numeric_categories_keep_their_values_where_distances_count(level):
    doses = np.array([[0, 0], [0, 10], [10, 10], [10, 100], [100, 100], [0, 0]])
    declared = stats.krippendorff_alpha(doses, level=level, categories=[0, 10, 100])
    assert declared.estimate == pytest.approx(stats.krippendorff_alpha(doses, level=level).estimate)


@pytest.mark.parametrize("raters", [3, 40])  # a full table and a sparse one
def test_the_cells_that_hold_a_rating_stand_for_the_whole_table(raters):
    rng = np.random.default_rng(0)
    table = rng.integers(3, size=(200, raters)).astype(float)
    table[rng.random(table.shape) > 2.5 / raters] = np.nan
    rater, item = np.nonzero(~np.isnan(table.T))
    cells, subject = Cells(table.shape, item, rater, table[item, rater]), np.arange(200) // 4
    for coded, statistic in ((stats.categorical, stats.conger_kappa), (stats.measured, stats.icc_reml)):
        found, expected = (statistic(coded(given, subject=subject)) for given in (cells, table))
        assert not expected.undefined
        np.testing.assert_equal(vars(found), vars(expected))


@pytest.mark.parametrize(("items", "raters"), [(200, 3), (4, 110)])
@pytest.mark.parametrize("level", [0, 1e8])  # with zeros, and with ratios within a millionth of 1
def test_ratio_alpha_of_many_values_is_that_from_all_their_pairs(items, raters, level):
    rng = np.random.default_rng(0)
    table = level + (rng.normal(5, 4, (items, 1)) + rng.normal(0, 3, (items, raters))).clip(0)

    def mean_distance(values):
        distances = ((values[:, None] - values) / np.maximum(values[:, None] + values, 1e-300)) ** 2
        return distances.sum() / (len(values) * (len(values) - 1))

    expected = 1 - np.mean([mean_distance(row) for row in table]) / mean_distance(table.ravel())
    assert stats.krippendorff_alpha(table, level="ratio").estimate == pytest.approx(expected, abs=1e-7)
