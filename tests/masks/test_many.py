"""A task with more masks than are handled at a time."""

import numpy as np
import pandas as pd
import pytest
from support.masks import AFFINE, bar, save, settings, table
from support.studies import labels

from qcmonitor.monitor.outlines import files, importing
from qcmonitor.monitor.outlines.score_table import ScoreTable
from qcmonitor.store import bulk

OTHERS = '[tasks.size]\nscale = "continuous"\n[tasks.finding]\nscale = "nominal"\ncategories = ["no", "yes"]'


def masks(items):
    return {
        (f"i{item:02}", rater): bar(2, 4 + (item + shift) % 9)
        for item in range(items)
        for shift, rater in enumerate(("r01", "e1"))
    }


def summaries(study):
    assert study.run(report=False).failures == {}
    return [remark.summary for task in study.snapshot().tasks for remark in task.remarks]


@pytest.mark.slow
def test_batches_change_nothing_in_a_file_of_several_tasks(new_study_on_each, tmp_path, monkeypatch):
    file = table(tmp_path, masks(7))
    rows = [pd.read_csv(file), labels("r01", [1.5, 2], task="size"), labels("r01", ["yes"] * 7)]
    pd.concat(rows).sample(frac=1, random_state=0).to_csv(file, index=False)
    found = []
    for size in (1000, 3):
        monkeypatch.setattr(importing, "_ROWS_AT_ONCE", size)
        monkeypatch.setattr(bulk, "_PER_QUERY", size)
        study = new_study_on_each(settings(OTHERS))
        assert (study.import_labels(file).stored, study.import_labels(file).stored) == (23, 0)
        assert (summaries(study), study.verify().problems) == ([], [])
        found.append((study.labels().drop(columns="recorded_at"), study.reliability()))
    for whole, in_batches in zip(*found, strict=True):
        pd.testing.assert_frame_equal(whole, in_batches)
    assert found[1][0].query("task == 'lesion'")["value"].nunique() == 14


@pytest.mark.slow
def test_cycles_take_turns_over_the_files_and_miss_none(new_study_on_each, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CHECKED_IN_A_CYCLE", 1)
    study = new_study_on_each(settings())
    for export in ("monday", "tuesday"):  # the first one's files take up no turns
        study.import_labels(table(tmp_path / export, masks(3)))
    (tmp_path / "tuesday").rename(tmp_path / "away")
    assert [len(summaries(study)) for _ in range(4)] == [2, 4, 6, 6]
    (tmp_path / "away").rename(tmp_path / "tuesday")
    assert [len(summaries(study)) for _ in range(3)] == [4, 2, 0]


def test_an_equal_reread_in_a_later_batch_is_no_news_at_the_next_import(new_study, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "_ROWS_AT_ONCE", 3)
    first, again = table(tmp_path, masks(2)), table(tmp_path / "again", masks(1), day=40)
    rows = [pd.read_csv(first), pd.read_csv(again).assign(value=lambda rows: "again/" + rows["value"])]
    pd.concat(rows).to_csv(first, index=False)
    study, recomputed = new_study(settings()), []
    for _ in range(2):
        study.import_labels(first)
        recomputed.append(study.run(report=False).recomputed)
    assert recomputed == [["lesion"], []]


def test_only_the_first_lost_files_and_misfits_are_named(new_study, tmp_path):
    coarse = save(tmp_path / "coarse.nii", bar(2, 8), AFFINE @ np.diag([2, 2, 1, 1]))
    given = {(f"i{n:02}", "r01"): bar(0, 1 + n % 19, 1 + n // 19) for n in range(23)}
    study = new_study(settings())
    study.import_labels(table(tmp_path, given | {(item, "e1"): coarse for item, _ in given}))
    for path in tmp_path.glob("*.nii.gz"):
        path.unlink()
    said = summaries(study)
    misfits, lost = ([one for one in said if word in one] for word in ("compared", "gone"))
    assert [one.split(",")[0] for one in misfits[:20]] == [f"On item i{n:02}" for n in range(20)]
    assert misfits[20:] == ["3 more sets of masks on lesion: not compared."]
    assert ("i19_r01" in lost[19], lost[20:]) == (True, ["3 more masks of lesion: also gone."])


def test_scores_are_found_either_way_round_however_long_the_numbers():
    rng = np.random.default_rng(0)
    mask, panel = (2.0**52 - rng.permutation(400).reshape(2, -1)).round()
    size, other = rng.random((2, 200))
    scores = ScoreTable({"mask": mask, "panel": panel, "size": size, "reference_size": other}, {})
    found = scores.of(np.r_[mask, panel, mask[:-1]], np.r_[panel, mask, panel[1:]])
    np.testing.assert_array_equal(found["size"], np.r_[size, other, np.full(199, np.nan)])
