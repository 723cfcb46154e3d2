"""Label Studio exports: what is a label, and whose."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Outline
from PIL import Image
from support.files import (
    TASKS,
    annotation,
    choice,
    plain,
    read,
    read_hook,
    region,
    saved,
    settings,
    studio_task,
)
from support.shared import shared_path

from qcmonitor.config import parse_settings
from qcmonitor.errors import UserError
from qcmonitor.sources.labels import read_labels
from qcmonitor.study.drafting import start_study

FIRST, LATER = "2026-03-04T09:00:00", "2026-04-04T09:00:00"
REPLAY = "data/exports/label_studio/replay_1.23.2"


def pixels(file, name):
    return np.array(Image.open(io.BytesIO(file.attachments[name])))


def test_predictions_are_labels_and_skips_and_drafts_are_not(tmp_path):
    model = {"id": 1, "model_version": "v2", "created_at": f"{FIRST}Z", "result": [choice("found", "0")]}
    task = studio_task(
        7,
        annotation(1, {"id": 1, "email": "r01@example.org"}, choice("found", "1"), ground_truth=True),
        annotation(2, 2, choice("found", "0"), ground_truth=False, parent_prediction=1, prediction=model),
        annotation(3, 3, choice("found", "1"), was_cancelled=True),
        predictions=[1],
        drafts=[annotation(4, 4, choice("found", "1"))],
    )
    file = read(tmp_path, [task], top='timezone = "Asia/Tokyo"')
    assert plain(file, "item", "rater", "value", "time", "tier", "gold", "blind") == [
        ("7", "v2", "0", FIRST, 1, -1, -1),
        ("7", "user1", "1", FIRST, 0, 1, -1),
        ("7", "user2", "0", FIRST, 0, 0, 0),
    ]
    assert file.notes == ("Left out 1 skipped or unsubmitted annotation and 1 draft.",)


def test_a_taxonomy_is_the_same_with_or_without_parents():
    def taxonomy(*paths):
        return {"from_name": "t", "type": "taxonomy", "value": {"taxonomy": paths}}

    task = studio_task(
        1, annotation(1, 1, taxonomy(["a"], ["a", "b"], ["c"])), annotation(2, 2, taxonomy(["c"], ["a", "b"]))
    )
    given = parse_settings('[tasks.t]\nscale = "multilabel"\ncategories = ["a", "a > b", "c"]')
    assert read_hook(task, given).labels["answer"].tolist() == ["a > b|c"] * 2


def test_a_refusal_names_the_task_and_annotation(tmp_path):
    with pytest.raises(UserError, match="task 7, annotation 12, column 'value' holds 'maybe'"):
        read(tmp_path, [studio_task(7, annotation(12, 1, choice("found", "maybe")))])


def test_boxes_are_percentages_and_turn_about_their_corner(tmp_path):
    box = region("rectanglelabels", x=10, y=20, width=25, height=30, rectanglelabels=["a"])
    turned = region("rectanglelabels", x=50, y=20, width=25, height=30, rotation=90, rectanglelabels=["a"])
    file = read(tmp_path, [studio_task(1, annotation(1, 1, box), annotation(2, 2, turned), annotation(3, 3))])
    upright, sideways, nothing = (pixels(file, name) for name in file.labels["answer"])
    assert upright[2:5, 2:7].all()
    assert sideways[2:7, 7:10].all()
    assert (upright.sum(), sideways.sum(), nothing.sum()) == (15, 15, 0)


def test_polygons_fill_the_pixels_that_matplotlib_finds_inside():
    rng = np.random.default_rng(0)
    centres = np.stack(np.meshgrid(np.arange(40) + 0.5, np.arange(30) + 0.5), axis=-1)
    for points in rng.uniform(-10, 110, size=(10, 7, 2)):
        task = studio_task(1, annotation(1, 1, region("polygon", (30, 40), points=points.tolist())))
        file = read_hook(task, settings())
        inside = Outline(points * [0.4, 0.3]).contains_points(centres.reshape(-1, 2))
        np.testing.assert_array_equal(pixels(file, file.labels["answer"][0]).ravel(), inside)


def test_history_gives_each_answer_to_whoever_made_it(tmp_path):
    def step(action, user, at, grade):
        results = [choice("grade", grade), choice("found", "1")]
        return {"action": action, "created_by": user, "created_at": f"{at}.2Z", "result": results}

    history = [step("fixed_and_accepted", 9, LATER, "mild"), step("submitted", 1, FIRST, "None")]
    made = annotation(1, 1, *history[0]["result"], updated_at=f"{LATER}Z", ground_truth=True, history=history)
    assert plain(read(tmp_path, [studio_task(1, made)]), "task", "rater", "value", "time", "gold") == [
        ("grade", "user1", "None", FIRST, -1),
        ("found", "user1", "1", FIRST, 1),
        ("grade", "user9", "mild", LATER, 1),
    ]


@pytest.mark.parametrize(
    ("grade", "changes", "added"),
    [
        ("mild", {"updated_by": 1}, [("user1", "mild")]),
        ("mild", {"updated_by": 2}, [("user2", "mild")]),
        ("mild", {"updated_by": 2, "ground_truth": True}, [("user2", "mild")]),
        ("mild", {"updated_by": 2, "last_action": "accepted", "last_created_by": 2}, [("user1", "mild")]),
        ("mild", {"updated_by": 3, "last_action": "updated", "last_created_by": 2}, [("user2", "mild")]),
        ("None", {"updated_by": 2, "ground_truth": True}, []),
        ("None", {"updated_by": 2, "ground_truth": False}, []),
    ],
)
def test_a_later_export_adds_only_what_was_edited(tmp_path, new_study, grade, changes, added):
    before = annotation(1, 1, choice("grade", "None"), choice("found", "1"))
    after = annotation(1, 1, choice("grade", grade), choice("found", "1"), updated_at=f"{LATER}Z", **changes)
    saved_again = after | {"updated_at": "2026-05-04T09:00:00Z"}
    with new_study(TASKS) as study:
        for state in (before, after, after, saved_again):
            study.import_labels(saved(tmp_path, [studio_task(1, state)], "export.json"))
        labels = study.labels().sort_values("labelled_at")
    assert len(labels) == 2 + len(added)
    assert list(labels[["rater", "value"]].itertuples(index=False, name=None))[2:] == added


@pytest.fixture(scope="module")
def replay(tmp_path_factory):
    drafted = start_study(
        tmp_path_factory.mktemp("replay"), [shared_path(f"{REPLAY}/export_1_before_edits.json")]
    )
    given = parse_settings(drafted.path.read_text(encoding="utf-8"))
    return lambda name: read_labels(shared_path(f"{REPLAY}/{name}"), given), given


def test_brush_masks_have_the_published_pixel_counts(replay):
    file = replay[0]("export_1_before_edits.json")
    expected = pd.read_csv(shared_path(f"{REPLAY}/expected_mask_pixels.csv"))
    masks = file.labels[file.labels["task"] == "mask"]
    found = {(m.item, int(m.rater[4])): np.count_nonzero(pixels(file, m.answer)) for m in masks.itertuples()}
    assert len(found) == 78
    assert found.items() <= {(row.case, row.read): row.pixels for row in expected.itertuples()}.items()


def test_an_annotation_is_the_same_label_in_every_export(replay):
    def labels(name):
        return set(plain(replay[0](name)))

    full = labels("export_2_after_edits.json")
    assert labels("export_2_snapshot.json") == full
    short = labels("export_2.csv")
    assert labels("export_2_json_min.json") == short
    # They do not say who saved annotations 6 and 8 again.
    assert {(item, rater) for item, _, rater, *_ in short - full} == {
        ("LIDC-IDRI-0115", "user3"),
        ("LIDC-IDRI-0001", "user2"),
    }
    bodies = map(json.loads, shared_path(f"{REPLAY}/webhooks.jsonl").read_text().splitlines())
    created = [body for body in bodies if body["action"] == "ANNOTATION_CREATED"]
    hooked = {label for body in created[:6] for label in plain(read_hook(body, replay[1]))}
    assert len(hooked) == 40
    assert hooked <= labels("export_1_before_edits.json")
