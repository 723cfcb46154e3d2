"""A category that joins a running trial accuses nobody."""

import numpy as np
import pandas as pd
import pytest
from support.sampling import FEW_FALSE_ALERTS
from support.studies import SETTINGS, Clock, answers, labels

WIDER = SETTINGS.replace('["neg", "pos"]', '["neg", "pos", "faint"]') + FEW_FALSE_ALERTS


def week(number, faint):
    """People call this share of the positives faint, which the model cannot."""
    rng = np.random.default_rng(number)
    truth, place = rng.random(300) < 0.4, {"day": 7 * number, "first_item": 300 * number}
    people = np.where(truth & (rng.random(300) < faint), "faint", answers(rng, truth, 0.03))
    names = [f"r{item % 3}" for item in range(300)]
    return pd.concat([labels("model", answers(rng, truth, 0.05), **place), labels(names, people, **place)])


@pytest.mark.parametrize(
    ("declared_all_along", "faint", "alerts", "restarted"),
    [(False, 0.4, False, True), (True, 0.4, True, False), (False, 0.008, False, False)],
    ids=["added", "always on the scale", "rare and merely unlisted"],
)
def test_only_an_added_category_in_real_use_restarts_the_charts(
    new_study, declared_all_along, faint, alerts, restarted
):
    study = new_study(WIDER if declared_all_along else WIDER.replace(', "faint"', ""), clock=Clock(200))
    study.import_labels(pd.concat(week(number, 0) for number in range(6)))
    study.run(report=False)
    (study.folder / "study.toml").write_text(WIDER)
    later = pd.concat(week(number, faint) for number in range(6, 24))
    assert (later["value"] == "faint").sum() >= 10
    study.import_labels(later)
    assert any(alert.kind == "drift" for alert in study.run(report=False).raised) == alerts
    said = [remark.summary for remark in study.snapshot().tasks[0].remarks if remark.kind == "new_category"]
    assert ["“faint” came into use on 16 February 2026" in words for words in said] == [True] * restarted


def test_an_option_that_joins_a_multilabel_task_restarts_its_own_charts(new_study):
    wider = WIDER.replace('"nominal"', '"multilabel"')
    study = new_study(wider.replace(', "faint"', ""), clock=Clock(200))
    study.import_labels(pd.concat(week(number, 0) for number in range(6)))
    study.run(report=False)
    (study.folder / "study.toml").write_text(wider)
    later = pd.concat(week(number, 0.4) for number in range(6, 12))
    study.import_labels(later.replace({"value": {"faint": "pos|faint"}}))
    assert [alert.summary for alert in study.run(report=False).raised if alert.kind == "drift"] == []
    restarted = [
        task.name for task in study.snapshot().tasks for r in task.remarks if r.kind == "new_category"
    ]
    assert restarted == ["finding/faint"]


def test_a_new_option_is_not_scored_on_labels_made_before_it_existed(new_study):
    wider = WIDER.replace('"nominal"', '"multilabel"')
    study = new_study(wider.replace(', "faint"', ""), clock=Clock(40))
    study.import_labels(labels(["r1", "gone"] * 100, ["pos"] * 200))
    study.run(report=False)
    (study.folder / "study.toml").write_text(wider)
    right = ["pos|faint", "pos|faint", "pos", "pos"]
    study.import_labels(labels("r1", right * 10, day=30, first_item=200))
    study.import_labels(labels("e1", right * 60, day=31))
    study.run(report=False)
    found = {one.rater: one for one in study.snapshot().raters if one.task == "finding/faint"}
    assert (found["r1"].against["expert"].pairs, found["r1"].against["expert"].estimate) == (40, 1)
    assert (found["gone"].state, found["gone"].against) == ("too_few_pairs", {})
