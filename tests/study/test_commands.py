import json
import sys
from subprocess import CompletedProcess

import pandas as pd
import pytest
from support.studies import SETTINGS, Clock, labels

from qcmonitor import Study
from qcmonitor.cli import main


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs the program's entry point in this process, which saves starting Python each time."""

    def run(folder, *words):
        monkeypatch.setattr(sys, "argv", ["qcmonitor", "--study", str(folder), *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        return CompletedProcess(sys.argv, ended.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "study.toml").write_text(SETTINGS)
    rows = [labels("r[bold]1", ["neg"] * 8), labels("e1", ["neg"] * 8)]
    pd.concat(rows).to_csv(tmp_path / "good.csv", index=False)
    labels("r2", ["pos", "Poss"]).to_csv(tmp_path / "bad.csv", index=False)
    return tmp_path


def test_from_a_hand_written_settings_file_to_the_status(command, folder):
    imported = command(folder, "import", folder / "bad.csv", folder / "good.csv")
    assert imported.returncode == 1
    assert "16 labels stored" in imported.stdout
    assert "bad.csv: row 3" in imported.stderr
    assert command(folder, "run", "--no-report").returncode == 0

    status = json.loads(command(folder, "status", "--json").stdout)
    figures = status["raters"][1]["against"]["expert"]
    assert (status["labels"], figures["pairs"], figures["estimate"], figures["agreement"]) == (16, 8, None, 1)
    assert status["raters"][1]["first_label_at"] == "2026-01-05T00:00:00+00:00"
    table = command(folder, "status").stdout
    assert "too few pairs" in table
    assert "r[bold]1" in table


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["import", "nowhere.csv"], "nowhere.csv"),
        (["export", "labels", "--output", "no/such/folder.csv"], "no/such"),
        (["close", 9, "--cause", "x"], "There is no alert 9"),
        (["rebaseline", "--reason", "caf\udce9"], "UTF-8"),
        (["rebaseline", "--reason", "x", "--at", "0001-01-01T00:00+05:00"], "not a time"),
        (["correct", "--task=size", "--item=i0", "--rater=r1", "--value=1e200", "--reason=x"], "this large"),
    ],
)
def test_a_mistake_gets_a_message_and_no_traceback(command, folder, words, message):
    done = command(folder, *words)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_folder_that_is_no_study_is_left_alone(command, tmp_path):
    assert "qcmonitor init" in command(tmp_path, "status").stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["study.db", "study.toml"])
def test_no_table_or_page_is_written_over_the_study(command, folder, name):
    with Study(folder) as study:
        study.import_labels(folder / "good.csv")
    before = (folder / name).read_bytes()
    assert "left alone" in command(folder, "export", "labels", "--output", folder / name).stderr
    assert "left alone" in command(folder, "selftest", "--output", folder / name).stderr
    assert (folder / name).read_bytes() == before


def test_a_worklist_is_replaced_until_somebody_types_into_it(new_study, tmp_path):
    study, path = new_study(), tmp_path / "worklist.csv"
    study.import_labels(labels("r1", ["neg", "pos"] * 5))
    for _ in range(2):
        study.sample("expert", 2, output=path)
    path.write_text(answered := path.read_text().replace("finding", "finding,pos"))
    study.sample("expert", 2, output=path)
    (kept,) = set(tmp_path.iterdir()) - {path}
    assert (kept.name, kept.read_text()) == ("worklist-kept-1.csv", answered)
    assert "pos" not in path.read_text()


def test_a_misspelt_reader_is_not_just_told_that_nothing_waits(command, folder):
    assert "No worklist has named 'el'" in command(folder, "worklist", "--reader", "el").stderr


def test_no_alerts_is_not_all_that_is_said_before_a_cycle(command, folder):
    command(folder, "import", folder / "good.csv")
    assert "Not up to date: finding" in command(folder, "alerts").stderr
    command(folder, "run", "--no-report")
    assert command(folder, "alerts").stderr == ""


def test_the_status_gives_a_reason_once_for_all_options_and_says_who_has_stopped(command, new_study):
    study = new_study('[tasks.signs]\nscale = "multilabel"\ncategories = ["cyst", "tear"]', clock=Clock(50))
    study.import_labels(labels("r1", ["cyst", "tear"] * 20, task="signs"))
    study.import_labels(labels("r2", ["cyst"], task="signs", day=45, first_item=100))
    study.run(report=False)
    shown = command(study.folder, "status").stdout
    assert shown.count("Send a sample") == 1
    assert "r1 made no label in the last 30 days" in shown


def test_an_export_gives_the_answer_in_force_and_only_a_backup_keeps_the_score(command, new_study, tmp_path):
    def agreement(study):
        study.run(report=False)
        return study.reliability().set_index("rater").loc["r1", "agreement"]

    study, elsewhere = new_study(), new_study()
    study.import_labels(pd.concat([labels("r1", ["pos", "pos"]), labels("e1", ["pos", "neg"])]))
    study.correct(task="finding", item="i1", rater="r1", value="neg", reason="Saw the expert's answer")
    command(study.folder, "export", "labels", "--output", tmp_path / "all.csv")
    changed = pd.read_csv(tmp_path / "all.csv").query("status == 'corrected'")
    assert changed[["value", "original_value"]].to_numpy().tolist() == [["neg", "pos"]]
    elsewhere.import_labels(tmp_path / "all.csv")
    study.backup(tmp_path / "study.zip")
    command(study.folder, "restore", tmp_path / "study.zip", tmp_path / "copy")
    with Study(tmp_path / "copy") as restored:
        assert [agreement(one) for one in (study, restored, elsewhere)] == [0.5, 0.5, 1]
    assert "backup" in command(study.folder, "export", "labels", "--help").stdout


def test_a_flood_of_alerts_is_cut_short(command, folder):
    truth = ["neg", "pos"] * 30
    poor = [labels(f"r{n}", truth[1:]) for n in range(25)]
    pd.concat([labels("e1", truth), *poor]).to_csv(folder / "poor.csv", index=False)
    command(folder, "import", folder / "poor.csv")
    said = command(folder, "run", "--no-report").stdout
    rest = len(json.loads(command(folder, "alerts", "--json").stdout)) - 20
    assert (said.count("New alert"), said.count("No pack was sent")) == (20, 21)
    assert f"And {rest} more new alerts." in said
    assert "No pack was sent for 5 more alerts." in said
