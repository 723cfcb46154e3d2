"""Columns are narrow and parts are made one at a time, which only large or wide tasks put to the test."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from support.studies import START

from qcmonitor import paging
from qcmonitor.arrays import compact, rows_by
from qcmonitor.roles import Reference

TIERS = '[raters]\nalgorithm = ["model"]\nexpert = ["e*"]\n'


def read_by_all_tiers(items, raters, answers, rng):
    item = np.tile(np.arange(items), 3)
    wrong = rng.random(len(item)) < 0.2
    answer = np.where(wrong, rng.integers(len(answers), size=len(item)), item % len(answers))
    researchers = [f"r{number}" for number in rng.integers(raters, size=items)]
    return pd.DataFrame(
        {
            "item": item,
            "task": "finding",
            "rater": ["model"] * items + researchers + ["e1"] * items,
            "value": np.array(answers)[answer],
            "labelled_at": START + pd.to_timedelta(item, "min"),
        }
    )


@pytest.mark.slow
def test_more_raters_and_rows_than_a_short_integer_holds(new_study):
    study = new_study('[tasks.finding]\nscale = "nominal"\ncategories = ["a", "b", "c"]\n' + TIERS)
    labels = read_by_all_tiers(33_000, 130, list("abc"), np.random.default_rng(0))
    study.import_labels(labels)
    assert study.run(report=False).failures == {}
    gold = labels[labels["rater"] == "e1"].set_index("item")["value"]
    found = {result.rater: result.against for result in study.snapshot().raters}
    for rater in ("model", "r0", "r99"):  # r99 is the last by name
        own = labels[labels["rater"] == rater]
        expected = cohen_kappa_score(own["value"], gold[own["item"]])
        assert found[rater]["expert"].estimate == pytest.approx(expected)


@pytest.mark.slow
def test_a_cycle_needs_little_more_memory_for_six_options_than_for_two(new_study):
    def peak(options):
        study = new_study(f'[tasks.finding]\nscale = "multilabel"\ncategories = {options}\n' + TIERS)
        study.import_labels(read_by_all_tiers(4000, 1, options, np.random.default_rng(0)))
        tracemalloc.start()
        assert study.run(report=False).failures == {}
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    _, two, six = peak(["a"]), peak(list("ab")), peak(list("abcdef"))  # the first also loads modules
    assert six < 1.2 * two


@pytest.mark.parametrize("values", [[], [3, 3], [3, 4], [np.nan, np.nan], [np.nan, 1], [-0.5]])
def test_a_compact_column_keeps_its_values(values):
    np.testing.assert_array_equal(compact(np.array(values)), values)


@pytest.mark.parametrize("most", [0, 126, 127, 255, 70_000])
def test_rows_are_grouped_as_a_plain_search_would(most):
    key = np.random.default_rng(most).choice([-1, 0, most], 50).astype(np.int32)
    expected = {number: np.flatnonzero(key == number).tolist() for number in np.unique(key).tolist()}
    assert {number: rows.tolist() for number, rows in rows_by(key).items()} == expected


def test_items_are_the_same_when_the_server_keeps_them_on_disk(new_study, monkeypatch):
    study = new_study('[tasks.finding]\nscale = "nominal"\ncategories = ["a", "b", "c"]\n' + TIERS)
    labels = read_by_all_tiers(301, 3, list("abc"), np.random.default_rng(0))
    study.import_labels(labels)
    study.run(report=False)
    monkeypatch.setattr(paging, "LONGEST_HELD", 10)
    before = set(paging._maps)
    (task,) = study.snapshot().tasks
    gold = labels[labels["rater"] == "e1"].set_index("item")["value"]
    for result in (one for one in task.raters if one.rater != "e1"):
        _, pairs = study.pairs(task, result, Reference.EXPERT, only_differing=False, descending=False)
        own = labels[labels["rater"] == result.rater]
        expected = zip(own["item"].astype(str), own["value"], gold[own["item"]], strict=True)
        assert [(pair.item, pair.answer, pair.reference) for pair in pairs] == list(expected)
    answers = {(answer.rater, answer.answer) for answer in study.answers_on(task, "300")}
    assert answers == set(labels.loc[labels["item"] == 300, ["rater", "value"]].itertuples(index=False))
    assert len(set(paging._maps) - before) == 1
