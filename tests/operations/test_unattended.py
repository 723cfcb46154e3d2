import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sqlalchemy import exc, select
from support.drifting import END, SETTINGS, edit_settings, notify, team
from support.studies import labels

from qcmonitor import Study, UserError
from qcmonitor.config import parse_settings
from qcmonitor.config.notify import Notify
from qcmonitor.store.database import DatabaseUnavailableError
from qcmonitor.store.schema import metadata
from qcmonitor.study import inbox
from qcmonitor.study.backups import restore


def contents(study):
    with study.database.reading() as connection:
        return {t.name: set(map(tuple, connection.execute(select(t)))) for t in metadata.sorted_tables}


def test_check_says_what_needs_a_person_and_nothing_else(drifted, clock):
    study = drifted()
    assert "No cycle has run" in study.check()[0]
    study.run(report=False)
    assert [problem[:30] for problem in study.check()] == ["Alert 1 is not acknowledged: r"]
    study.acknowledge(1)
    clock.day += 25 / 1440
    assert study.check() == []
    clock.day += 10 / 1440
    assert "Cycles have stopped" in study.check()[0]


def test_status_check_is_silent_or_exits_1(new_study, typed):
    study = new_study(SETTINGS)
    assert typed(study, "status", "--check").exit_code == 1
    study.run(report=False)
    done = typed(study, "status", "--check")
    assert (done.exit_code, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.slow
def test_an_idle_run_and_status_load_nothing_for_sending(drifted, mail):
    study = drifted(notify(mail))
    study.run(report=False)
    program = (
        "import sys; from qcmonitor import Study\n"
        f"study = Study(sys.argv[1], clock=lambda: {study.database.clock()})\n"
        "study.snapshot(); assert 'pandas' not in sys.modules\n"
        "study.run(report=False); assert 'apprise' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, study.folder], check=True)


def test_a_bad_file_task_or_report_stops_nothing_else(drifted, web, monkeypatch):
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0)
    study = drifted(f'[notify]\nurls = "{web.url}"', team(task="size"))
    study.import_labels(labels("r01", ["pos"]))
    edit_settings(study, '"pos"]', '"other"]')
    (study.folder / "inbox" / "patient-7.csv").write_text("nothing,useful\n1,2\n")
    (study.folder / "reports" / "index.html").mkdir()
    cycle = study.run_if_due()
    assert (list(cycle.failures), list(cycle.troubles), len(cycle.raised)) == (
        ["finding"],
        ["writing the report"],
        1,
    )
    study.run()
    (post,) = web.received
    assert all(
        words in post["message"] for words in ("computing finding", "the report", "refused", "Alert 1")
    )
    assert "patient-7" not in post["message"]
    assert len(study.check()) == 4


@pytest.mark.slow
def test_a_dead_process_frees_its_turn(new_study_on_each):
    study = new_study_on_each(SETTINGS)
    program = (
        "import sys; from qcmonitor import Study\n"
        "with Study(sys.argv[1]).database.turn('cycle'): print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        ThreadPoolExecutor() as threads,
        subprocess.Popen([sys.executable, "-c", program, study.folder], **pipes) as holder,
    ):
        holder.stdout.readline()
        cycle = threads.submit(study.run, report=False)
        with pytest.raises(TimeoutError):
            cycle.result(0.3)
        holder.kill()
        assert cycle.result(60).problems == []


@pytest.mark.slow
def test_a_backup_restores_every_row_and_file(drifted, new_study_on_each, mail, tmp_path):
    study = drifted("# A comment\n" + notify(mail), on=new_study_on_each)
    study.run(report=False)
    (study.folder / "materials" / "guide.md").write_text("# Guide")
    (study.folder / "materials" / "loop").symlink_to(study.folder)
    study.backup(study.folder / "backups" / "first.zip")
    kept = study.backup(study.folder / "backups" / "second.zip")
    assert restore(study.folder / "backups" / "second.zip", tmp_path / "new") == kept
    names = zipfile.ZipFile(study.folder / "backups" / "second.zip").namelist()
    assert sorted(names) == ["materials/guide.md", "study.db", "study.toml"]
    with Study(tmp_path / "new", clock=study.database.clock) as restored:
        assert (restored.database.is_sqlite, contents(restored)) == (True, contents(study))
        assert restored.run(report=False).delivered.sent == 0
    assert "# A comment" in (tmp_path / "new" / "study.toml").read_text()


def test_a_restored_copy_has_no_addresses_unless_asked(new_study, mail, tmp_path):
    study = new_study(notify(mail) + SETTINGS.replace('name = "Chest trial"', ""))
    study.backup(tmp_path / "study.zip")
    restore(tmp_path / "study.zip", tmp_path / "live", notify=True)
    assert Study(tmp_path / "live").settings == study.settings
    restore(tmp_path / "study.zip", tmp_path / "copy")
    copy = Study(tmp_path / "copy")
    assert (copy.settings.notify, copy.settings.tasks) == (Notify(), study.settings.tasks)
    kept, _, commented = (tmp_path / "copy/study.toml").read_text().partition("lines below.")
    assert parse_settings(kept + commented.replace("\n# ", "\n")) == study.settings


def test_a_backup_of_a_live_study_holds_whole_imports(new_study, tmp_path):
    study, stop = new_study(SETTINGS), threading.Event()
    study.import_labels(labels("r01", ["pos"] * 100))

    def keep_importing():
        while not stop.is_set():
            study.import_labels(labels("r01", ["pos"] * 100, first_item=100 * len(study.imports())))

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(keep_importing)
        kept = [study.backup(tmp_path / f"{number}.zip") for number in range(5)]
        stop.set()
        writer.result()
    for number, expected in enumerate(kept):
        restore(tmp_path / f"{number}.zip", tmp_path / str(number))
        with Study(tmp_path / str(number)) as restored:
            assert len(restored.labels()) == expected.labels == 100 * len(restored.imports())


def test_backup_and_restore_replace_nothing_and_refuse_damage(drifted, tmp_path):
    study, file = drifted(), tmp_path / "study.zip"
    study.backup(file)
    with pytest.raises(UserError, match="exists"):
        study.backup(file)
    with pytest.raises(UserError, match="not empty"):
        restore(file, study.folder)
    whole = file.read_bytes()
    for damaged, reason in (
        (whole[:-100], "not a whole backup"),
        (whole[:5000] + bytes(50) + whole[5050:], "damaged"),
    ):
        file.write_bytes(damaged)
        with pytest.raises(UserError, match=reason):
            restore(file, tmp_path / "new")
        assert not list((tmp_path / "new").glob("*"))


@pytest.mark.slow
def test_a_move_takes_the_whole_history_and_running_programs_follow(
    drifted, postgres, mail, clock, monkeypatch
):
    study = drifted(notify(mail), pd.concat([team(), team(task="size")]))
    study.run(report=False)
    before, old = contents(study), study.database
    monkeypatch.setenv("QC_DATABASE", postgres.new_database())
    with Study(study.folder) as mover:
        assert mover.move_to_postgresql("${QC_DATABASE}").labels == 6400
    assert (study.settings.database, study.database.is_sqlite) == ("${QC_DATABASE}", False)
    assert contents(study) == before
    with pytest.raises(DatabaseUnavailableError, match="has moved"), old.writing():
        pass
    with pytest.raises(exc.DBAPIError, match="append-only"), study.database.writing() as connection:
        connection.exec_driver_sql("DELETE FROM packs")
    study.import_labels(team(END, END + 1))
    assert study.run(report=False).raised == []
    monkeypatch.delenv("QC_DATABASE")
    with pytest.raises(UserError, match="QC_DATABASE"):
        Study(study.folder).status()


def test_no_history_is_overwritten_or_left_behind(drifted, new_study, postgres):
    study, taken = drifted(), postgres.new_database()
    new_study(SETTINGS, database=taken).run(report=False)
    with pytest.raises(UserError, match="already holds a study"):
        study.move_to_postgresql(taken)
    with pytest.raises(UserError, match="password in the environment"):
        study.move_to_postgresql(taken.replace("qc@", "qc:word@"))
    assert study.import_labels(labels("r01", ["pos"])).stored == 1
    edit_settings(study, "name =", f'database = "{postgres.new_database()}"\nname =')
    with pytest.raises(UserError, match="qcmonitor move"):
        study.status()


@pytest.mark.slow
def test_each_command_does_what_it_says(drifted, mail, typed, tmp_path):
    study = drifted("[retraining]\nautomatic = false\n" + notify(mail))
    study.run(report=False)
    for words, expected in (
        (["retrain", 1], "r03 is assigned retraining pack 1"),
        (["qualify", "r09", "--task", "finding"], "has no address for them"),
        (["pack", 1, "--output", tmp_path / "pack"], "pack.html"),
        (["withdraw", 2, "--reason", "Not joining"], "withdrawn"),
        (["close", 1, "--cause", "Retrained"], "Alert 1 is closed"),
        (["packs"], "0 of 30 answered"),
        (["packs", "--json"], '"state": "withdrawn"'),
        (["qualified", "r01", "r02", "--task", "finding", "--evidence", "Training log"], "r02 as qualified"),
        (["roster"], "(Training log)"),
        (["roster", "--json"], '"status": "in training"'),
        (["materials"], "file or link"),
        (["notify", "list"], "raters.r03"),
        (["notify", "send"], "Sent 0 messages"),
        (["cycles", "--json"], '"raised": 1'),
        (["backup", tmp_path / "study.zip"], "3,200 labels"),
        (["restore", tmp_path / "study.zip", tmp_path / "new"], "3,200 labels"),
    ):
        done = typed(study, *words)
        assert (done.exception, expected in done.stdout) == (None, True), words
