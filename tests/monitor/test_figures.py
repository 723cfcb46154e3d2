"""Figures agree with other libraries, and depend on what is stored alone."""

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from support.shared import shared_path
from support.studies import SETTINGS, at

GRADES = ["neg", "ind", "pos", "strong"]
GRADED = SETTINGS + f'[tasks.grade]\nscale = "ordinal"\ncategories = {GRADES}\nminimum = 0.5\n'


def trial(seed, items=150):
    """All tiers, with shared instants, subjects, tied panels and re-reads."""
    rng = np.random.default_rng(seed)
    size, frames = rng.gamma(4, 5, items), []
    for rater, share, noise in (
        ("model", 1, 3),
        ("r1", 0.9, 2),
        ("r2", 0.6, 9),
        ("e1", 0.6, 1),
        ("e2", 0.3, 1),
    ):
        for again in (0, 30):
            item = np.flatnonzero(rng.random(items) < share * (0.2 if again else 1))
            seen = (size[item] + rng.normal(0, noise, len(item))).round(1)
            values = {
                "size": seen,
                "grade": np.array(GRADES)[np.digitize(seen, [12, 20, 30])],
                "finding": np.where(seen > 22, "pos", "neg"),
            }
            days = item // 10 + rng.integers(0, 3, len(item)) + again
            shared = {"item": item, "rater": rater, "subject": item // 3, "labelled_at": list(map(at, days))}
            frames += [
                pd.DataFrame({"task": task, "value": value, **shared}) for task, value in values.items()
            ]
    return pd.concat(frames, ignore_index=True)


def icc(a, b):
    long = pd.DataFrame({"item": [*range(len(a))] * 2, "rater": np.repeat([0, 1], len(a)), "y": [*a, *b]})
    return pingouin.intraclass_corr(long, "item", "rater", "y").set_index("Type").loc["ICC(A,1)", "ICC"]


@pytest.mark.parametrize(
    ("task", "metric"),
    [
        ("finding", cohen_kappa_score),
        ("grade", lambda a, b: cohen_kappa_score(a, b, labels=GRADES, weights="quadratic")),
        ("size", icc),
    ],
)
def test_overall_and_rolling_figures_agree_with_other_libraries(new_study, task, metric):
    rows = trial(1).query("task == @task and rater in ('r1', 'e1')").drop_duplicates(["item", "rater"])
    rows["labelled_at"] += pd.to_timedelta(rows["item"], "s")
    study = new_study(GRADED)
    study.import_labels(rows)
    study.run(report=False)
    pairs = (
        rows[rows["rater"] == "r1"].merge(rows[rows["rater"] == "e1"], on="item").sort_values("labelled_at_x")
    )
    mine, gold = list(pairs["value_x"]), list(pairs["value_y"])
    overall = study.reliability().set_index("rater").loc["r1"]
    assert (overall["pairs"], overall["estimate"]) == (len(mine), pytest.approx(metric(mine, gold)))
    windows = study.rolling(task, "r1")
    assert list(windows["labelled_at"]) == list(pairs["labelled_at_x"][9:])
    for stop in (10, 31, 50, 51, len(mine)):
        part = slice(max(0, stop - 50), stop)
        assert windows["estimate"][stop - 10] == pytest.approx(metric(mine[part], gold[part]))


@pytest.mark.slow
@settings(max_examples=5)
@given(seed=st.integers(0, 1000), files=st.integers(2, 4), cycles=st.booleans())
def test_splitting_shuffling_or_repeating_imports_changes_no_figure(new_study, seed, files, cycles):
    def figures(study):
        assert study.run(report=False).failures == {}
        tasks = study.snapshot().tasks
        findings = [(task.findings, task.remarks, study.details(task.name)) for task in tasks]
        raters = [rater.model_dump(exclude={"state", "reason"}) for task in tasks for rater in task.raters]
        return study.snapshot().labels, raters, findings

    rows, whole, pieces = trial(seed), new_study(GRADED), new_study(GRADED)
    whole.import_labels(rows)
    shuffled = rows.sample(frac=1, random_state=seed)
    for number in range(files):
        overlap = rows.sample(frac=0.2, random_state=number)
        pieces.import_labels(pd.concat([shuffled[number::files], overlap]))
        if cycles:
            pieces.run(report=False)
    assert pieces.import_labels(shuffled).stored == 0
    assert figures(pieces) == figures(whole)


@pytest.mark.slow
def test_the_htt_study_with_the_example_settings(new_study, request):
    study = new_study((request.config.rootpath / "examples/htt/study.toml").read_text(encoding="utf-8"))
    study.import_labels(shared_path("data/datasets/htt_tils/pilotHTT.csv"))
    study.run(report=False)
    found = (
        study.reliability().query("reference == 'expert' and rater == 'pathologist4776'").set_index("task")
    )
    assert found["pairs"].to_dict() == {"region": 71, "density": 57}
    assert found["estimate"].to_dict() == pytest.approx({"region": 0.451596, "density": 0.831292}, abs=1e-6)
