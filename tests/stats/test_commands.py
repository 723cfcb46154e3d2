"""`qcmonitor agreement` and `qcmonitor plan`, as a user runs them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import simulated_ratings as simulated
from typer.testing import CliRunner

from qcmonitor import UserError, stats
from qcmonitor.cli import app
from qcmonitor.reports.agreement_words import rows as table_rows
from qcmonitor.study.agreement import agreement

FOLDER = Path(__file__).parent / "reference"
REPEATED = [
    FOLDER / "synth_repeated_no_subject_effect.csv",
    "--wide",
    "--scale",
    "continuous",
    "--subject",
    "subject",
]


def run(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def document(*words):
    return json.loads(run(*words, "--json").stdout)


def text(*words):
    return " ".join(run(*words).stdout.split())


def test_the_default_is_a_few_statistics_with_reasons_and_a_sentence():
    words = ["agreement", FOLDER / "confusion_balanced_error20.csv", "--scale", "nominal"]
    few, every = document(*words), document(*words, "--all")
    assert list(few["statistics"]) == list(few["recommended"])
    assert len(few["statistics"]) <= 5 < len(every["statistics"])
    assert few["statistics"]["cohen_kappa"]["estimate"] == pytest.approx(0.6)
    assert "the agreement rate was 80%, with a Cohen's kappa of 0.60 (95% CI 0.43 to 0.74)." in text(*words)


def test_what_is_undefined_is_null_with_its_reason():
    found = document("agreement", FOLDER / "synth_constant.csv", "--scale", "nominal")
    assert found["statistics"]["fleiss_kappa"]["estimate"] is None
    assert "undefined: every answer is the same" in found["sentence"]


def test_repeated_measures_get_the_mixed_model_and_a_verdict():
    found = document(
        "agreement", *REPEATED, "--raters", "reference,device", "--condition", "activity", "--acceptable", 9
    )
    limits = found["statistics"]["mixed_limits_of_agreement"]
    assert (limits["bias"], limits["sd"]) == pytest.approx((0.0872, 1.9282), abs=1e-4)
    assert limits["verdict"] == "acceptable"
    assert "device minus reference" in found["sentence"]
    assert "bland_altman" not in found["statistics"]


def test_an_incomplete_design_leads_with_reml():
    found = document("agreement", FOLDER / "synth_continuous_incomplete.csv", "--scale", "continuous")
    assert "ICC(A,1) by REML was 0.67" in found["sentence"]


@pytest.mark.parametrize(("raters", "headline"), [(2, "fixed_rater_icc"), (3, "icc_reml")])
def test_the_sentence_cites_an_icc_interval_that_holds(tmp_path, raters, headline):
    values = simulated.measurements(60, raters, 0.7, np.random.default_rng(0), rater_share=0.3)
    pd.DataFrame(values).add_prefix("r").to_csv(tmp_path / "r.csv", index=False)
    found = document("agreement", tmp_path / "r.csv", "--wide", "--scale", "continuous")
    assert (
        "(95% CI {ci_low:.2f} to {ci_high:.2f})".format(**found["statistics"][headline]) in found["sentence"]
    )
    assert "covers too rarely" in found["recommended"]["icc_a_1"]


def test_custom_weights_that_fall_evenly_are_the_linear_ones(tmp_path):
    pd.DataFrame({"r01": [0, 0, 1, 1, 2, 2], "r02": [0, 1, 1, 2, 2, 2]}).to_csv(
        tmp_path / "r.csv", index=False
    )
    words = ["agreement", tmp_path / "r.csv", "--wide", "--scale", "ordinal", "--weights"]
    found = document(*words, "1,0.5")
    assert found["statistics"]["cohen_kappa_custom"]["estimate"] == pytest.approx(0.625)
    assert "custom weights" in found["sentence"]
    with pytest.raises(UserError, match="fall from 1"):
        run(*words, "0,1,2")


def test_a_narrow_interval_is_not_printed_as_a_point():
    grades = pd.DataFrame(simulated.grades(100_000, 2, 0.8, np.random.default_rng(0))).add_prefix("r")
    for scale in ("ordinal", "continuous"):
        for row in table_rows(agreement(grades, scale=scale, wide=True), recommended=True):
            low, _, high = row.interval.partition(" to ")
            assert low != high or not row.interval


def test_repeats_feed_only_the_reliability_within_raters(tmp_path):
    rng = np.random.default_rng(0)
    cube = rng.normal(0, 3, (12, 1, 1)) + rng.normal(size=(12, 2, 3))
    item, rater, _ = np.indices(cube.shape).reshape(3, -1)
    pd.DataFrame({"item": item, "rater": rater, "value": cube.ravel()}).to_csv(
        tmp_path / "r.csv", index=False
    )
    found = document("agreement", tmp_path / "r.csv", "--scale", "continuous", "--all")
    assert found["statistics"]["icc_a_1"]["estimate"] == pytest.approx(stats.icc(cube[..., 0]).estimate)
    within = found["statistics"]["inter_intra_reliability"]["sem_intra"]
    assert within == pytest.approx(cube.var(2, ddof=1).mean() ** 0.5)
    assert any("the first row counts" in note for note in found["notes"])


@pytest.mark.parametrize(
    ("options", "raters", "shown"),
    [
        (["--scale", "ordinal"], 2, ["Agreement chart", "Counts"]),
        (
            ["--scale", "continuous", "--unit", "ratio", "--acceptable", 2],
            2,
            ["Bland-Altman plot", "a factor of 2"],
        ),
        (["--scale", "nominal", "--all"], 20, ["16 busiest of 20 raters", "Other statistics"]),
    ],
)
def test_the_page_has_the_plots_for_its_scale_and_keeps_names_as_text(tmp_path, options, raters, shown):
    grades = simulated.grades(60, raters, 0.8, np.random.default_rng(0)) + 1
    pd.DataFrame(grades).add_prefix("<i>$r").to_csv(tmp_path / "r.csv", index=False)
    run("agreement", tmp_path / "r.csv", "--wide", *options, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert all(words in page for words in [*shown, "&lt;i&gt;$r0"])
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ("1,a,1\n2,b,1", [], "no item has two ratings"),
        ("1,a,1\n1,b,1", ["--acceptable", 2], "--scale continuous"),
        ("1,a,1\n1,b,1", ["--condition", "item"], "subject column"),
        ("1,a,1\n1,b,1", ["--html", "r.csv"], "was left alone"),
    ],
)
def test_a_mistake_is_named(tmp_path, monkeypatch, rows, options, message):
    monkeypatch.chdir(tmp_path)
    Path("r.csv").write_text(f"item,rater,value\n{rows}\n")
    with pytest.raises(UserError, match=message):
        run("agreement", "r.csv", "--scale", "nominal", *options)


def test_plan_width_recommends_one_n_in_every_form(tmp_path):
    words = ["plan", "width", "--prevalence", "0.8,0.2", "--error", 0.2, "--sizes", "50,500", "--trials", 100]
    n = document(*words, "--html", tmp_path / "plan.html")["n"]
    assert f"Label {n} items twice" in text(*words)
    assert f"Label {n} items twice" in (tmp_path / "plan.html").read_text(encoding="utf-8")


def test_plan_power_and_icc():
    assert "Label 309 items" in text(
        "plan", "power", "--kappa", 0.8, "--threshold", 0.6, "--prevalence", 0.1, "--two-sided"
    )
    found = document("plan", "icc", "--icc", 0.85, "--width", 0.1)
    assert 0.099 < found["ci_high"] - found["ci_low"] <= 0.1


@pytest.mark.slow
def test_more_expert_reads_catch_a_drop_sooner():
    words = ["plan", "monitoring", "--no-algorithm", "--researchers", 2, "--to", 0.55, "--trials", 12]
    few, many = document(*words, "--reads", "15,100")["plans"]
    assert many["caught"] == 1
    assert many["median_weeks"] < few["median_weeks"] / 2
    with pytest.raises(UserError, match="at most the team's 100 labels"):
        run(*words, "--reads", 101)
