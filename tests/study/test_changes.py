"""What a quality lead records when the trial changes."""

from datetime import date

import pytest
from support.studies import SETTINGS, labels

from qcmonitor import UserError
from qcmonitor.store.alerts import recorded_rows
from qcmonitor.store.settings import settings_versions


def test_a_reason_is_kept_though_a_cycle_saw_the_change_first(new_study):
    study = new_study()
    study.run(report=False, reason="Protocol 1")
    (study.folder / "study.toml").write_text(SETTINGS.replace("0.6", "0.65"))
    for reason in ("", "Amendment 2", "Amendment 2"):
        study.run(report=False, reason=reason)
    with study.database.reading() as connection:
        reasons = [row["reason"] for row in recorded_rows(connection, settings_versions)]
    assert reasons == ["Protocol 1", "", "Amendment 2"]


def test_a_rebaseline_takes_a_raters_name_in_any_letter_case_and_no_other_name(new_study):
    study = new_study()
    study.import_labels(labels("r1", ["neg", "pos"]))
    study.rebaseline(rater="R1", reason="A new screen")
    with pytest.raises(UserError, match="No label is by 'i0'"):
        study.rebaseline(rater="i0", reason="An item's name")


def test_the_api_takes_names_and_dates_as_python_users_give_them(new_study):
    study = new_study(SETTINGS + '[aliases]\nr1 = "login7"')
    study.import_labels(labels("r1", ["neg", "pos"] * 10).assign(item=range(20)))
    study.import_labels(labels("e1", ["neg", "pos"] * 5).assign(item=range(10)))
    assert study.correct(task="finding", item=12, rater="r1", value="pos", reason="A slip").old == "neg"
    assert study.rebaseline(reason="Guideline 2", at=date(2026, 1, 6)).day == 6
    assert study.rolling("finding", "Login7")["rater"].tolist() == ["r1"]
    drawn = study.sample("expert", 4, tasks="finding", raters="login7", readers="e1")
    assert drawn.worklist["reader"].tolist() == ["e1"] * 4


def test_a_correction_starts_from_its_own_labels_latest_answer(new_study_on_each):
    study = new_study_on_each()
    study.import_labels(labels("r1", [1, 2, 3], task="size"))
    changes = [("i2", 30), ("i0", 10), ("i1", 20), ("i2", 31), ("i0", 11)]
    olds = [
        study.correct(task="size", item=i, rater="r1", value=new, reason="A slip").old for i, new in changes
    ]
    assert (olds, study.labels()["value"].tolist()) == (["3", "1", "2", "30", "10"], [11, 20, 31])
