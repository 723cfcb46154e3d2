from datetime import date, timedelta
from pathlib import Path

import pytest
from support.studies import command

from qcmonitor import Study, UserError
from qcmonitor.simulation import demo as trial
from qcmonitor.study import demo


@pytest.mark.slow
def test_the_alerts_name_the_planted_faults_and_nobody_else(tmp_path):
    done = command(tmp_path, "demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "simulated" in done.stdout
    report = Path(done.stdout.splitlines()[-1])
    assert report == tmp_path / "demo" / "reports" / "index.html"
    assert "Simulated data" in report.read_text(encoding="utf-8")
    with Study(tmp_path / "demo") as study:
        snapshot, today = study.snapshot(), study.now().date()
    since = {(fault.task, fault.rater): fault.since for fault in trial.planted(today)}
    assert {(alert.task, alert.rater) for alert in snapshot.alerts} == set(since)
    faults = {(alert.rater, alert.fault) for alert in snapshot.alerts if alert.kind == "drift"}
    assert {rater for rater, _ in faults} == {"r02", "r03", "model-v2", "r05"}
    assert faults > {("r03", "grades_higher"), ("model-v2", "measures_low"), ("r05", "measures_high")}
    assert all(alert.signalled_at >= since[alert.task, alert.rater] for alert in snapshot.alerts)
    assert {result.tier for result in snapshot.raters} == {"algorithm", "researcher", "expert"}

    assert [alert.rater for alert in snapshot.alerts if alert.state == "closed"] == ["r02"]
    audit_report = next((tmp_path / "demo" / "reports" / "audit").glob("*/index.html"))
    assert str(audit_report) in done.stdout
    page = audit_report.read_text(encoding="utf-8")
    for words in ("Test passed", "1 correction and 1 voided import", "1 revision", "gave the same items"):
        assert words in page
    assert "not supplied" not in page


def test_the_trial_ends_just_before_today_with_the_same_answers_on_any_day():
    days = [date(2026, 3, 2), date(2027, 8, 15)]  # a Monday and a Sunday
    frames = [trial.demo_labels(today) for today in days]
    assert frames[0].value.equals(frames[1].value)
    for today, frame in zip(days, frames, strict=True):
        assert today - timedelta(days=10) < frame.labelled_at.max().date() < today
    assert (
        frames[0].query("task == 'finding' and rater in ['e1', 'e2']").value == "yes"
    ).mean() == pytest.approx(0.1, abs=0.02)


@pytest.fixture
def small_demo(monkeypatch, tmp_path):
    few = trial.demo_labels(date(2026, 3, 2)).head(20)
    monkeypatch.setattr(demo, "demo_labels", lambda today: few)
    monkeypatch.setattr(demo.Events, "play", lambda events: events._export("all"))
    demo.build_demo(tmp_path)
    return few


@pytest.mark.slow
def test_an_earlier_demo_is_replaced_and_other_files_are_kept(small_demo, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert demo.build_demo(tmp_path).labels == len(small_demo)
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.slow
def test_a_demo_that_holds_somebodys_own_labels_is_left_alone(small_demo, tmp_path):
    with Study(tmp_path, actor="lead") as study:
        study.import_labels(small_demo[small_demo.task == "grade"].assign(rater="r77"))
    with pytest.raises(UserError, match="left alone"):
        demo.build_demo(tmp_path)
    with Study(tmp_path) as study:
        assert len(study.imports()) == 2


@pytest.mark.parametrize("name", ["study.toml", "labels.csv"])
def test_any_other_folder_or_file_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("simulated = true")
    for target in (tmp_path, tmp_path / name):
        with pytest.raises(UserError, match="left alone"):
            demo.build_demo(target)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "simulated = true")]
