import numpy as np
import pandas as pd
import pytest
from support.drifting import SETTINGS
from support.studies import Clock, at

from qcmonitor.study import inbox

Image = pytest.importorskip("PIL.Image")
TASK = '[tasks.lesion]\nscale = "mask"\nreading = "blind"\ngold_sampling = "random"\n'
ITEMS = 240


def square(folder, name, side):
    pixels = np.zeros((48, 48), np.uint8)
    pixels[2 : 2 + side, 2 : 2 + side] = 255
    Image.fromarray(pixels).save(folder / name)
    return name


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)


@pytest.mark.slow
def test_a_rater_whose_outlines_shrink_is_tested_by_dice(new_study):
    study, rng = new_study(SETTINGS + TASK, clock=Clock(ITEMS / 10)), np.random.default_rng(1)
    study.import_inbox()
    box, sides, rows = study.folder / "inbox", rng.integers(24, 40, ITEMS), []
    files = {side: square(box, f"{side}.png", side) for side in range(10, 44)}
    for number, side in enumerate(sides):
        rater = ("r01", "r03")[number % 2]
        drawn = side + rng.integers(-2, 3) - 10 * (rater == "r03" and number >= 190)
        rows += [(number, "e1", files[side], at(number / 10)), (number, rater, files[drawn], at(number / 10))]
    table = pd.DataFrame(rows, columns=["item", "rater", "value", "labelled_at"])
    table.assign(task="lesion").to_csv(box / "masks.csv", index=False)
    assert (study.run_if_due().problems, study.refused_files()) == ([], [])
    (alert,) = study.alert_records()
    pack = study.retrain(alert.id, rater="r03", note="The expert's outlines are unchanged")
    assert (pack.rater, len(pack.examples)) == ("r03", 8)
    assert all(int(e.item) >= 190 and e.answer.startswith("smaller") for e in pack.examples[:5])
    assert 1 - pack.exam.tolerance == pytest.approx(0.92, abs=0.015)  # two pixels off on a side of about 25

    sheet = pd.read_csv(study.write_pack(pack.id, study.folder / "out").with_name("answers.csv"))
    sheet["value"] = [files[sides[item] - 10 * (row < 4)] for row, item in enumerate(sheet["item"])]
    sheet.to_csv(box / "answers.csv", index=False)
    assert study.run_if_due().problems == []
    assert (study.pack(pack.id).score.right, study.pack(pack.id).state) == (26, "passed")


def test_a_mask_that_is_imported_from_the_inbox_is_not_reported_lost(new_study):
    source = '[sources.drawn]\nfile_name = "{item}_{rater}.png"\n'
    source += 'defaults = { task = "lesion", labelled_at = "2026-01-05" }'
    study = new_study(SETTINGS + TASK + source)
    study.import_inbox()
    for side in (20, 21):
        square(study.folder / "inbox", "i1_r01.png", side)
        assert [imported.stored for imported in study.import_inbox()] == [1]
    study.run(report=False)
    assert (study.snapshot().tasks[-1].remarks, list((study.folder / "inbox").glob("*.png"))) == ([], [])
