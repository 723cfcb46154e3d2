"""A bad row, a full disk or a kill leaves the study as it was."""

import resource
import subprocess
import sys

import pandas as pd
import pytest
from sqlalchemy import event, select
from support.studies import command, labels

from qcmonitor import UserError
from qcmonitor.store.schema import metadata


def contents(study):
    with study.database.reading() as connection:
        return {table.name: connection.execute(select(table)).all() for table in metadata.sorted_tables}


def large_file(folder, rows):
    frame = pd.DataFrame({"item": range(rows), "task": "size", "rater": "r2", "value": 1.5})
    frame.assign(labelled_at="2026-02-01T10:00:00Z").to_csv(folder / "large.csv", index=False)
    return folder / "large.csv"


@pytest.fixture
def study(new_study):
    study = new_study()
    study.import_labels(labels("r1", ["pos", "neg"]))
    return study


def test_a_bad_row(new_study_on_each):
    study = new_study_on_each()
    before = contents(study)
    with pytest.raises(UserError, match=r"(?s)Poss.*pos"):
        study.import_labels(labels("r2", ["pos", "neg", "Neg", "Poss"]))
    assert contents(study) == before


def test_a_conflict_found_after_other_tasks_were_written(new_study_on_each):
    study = new_study_on_each()
    for task, value in (("finding", "pos"), ("size", 1)):
        study.import_labels(labels("r1", [value], task=task, tier="researcher"))
    before = contents(study)
    for clash, other in ((("finding", "pos"), ("size", 1)), (("size", 1), ("finding", "pos"))):
        rows = [
            labels("r1", [clash[1]], task=clash[0], tier="expert"),
            labels("r9", [other[1]], task=other[0]),
        ]
        with pytest.raises(UserError, match="another tier"):
            study.import_labels(pd.concat(rows))
    assert contents(study) == before


def test_a_dry_run_counts_and_stores_nothing(new_study_on_each):
    study = new_study_on_each()
    study.import_labels(labels("r1", ["pos", "neg"]))
    before = contents(study)
    done = study.import_labels(labels("r1", ["pos", "neg", "pos", "NA"]), dry_run=True)
    assert (done.id, done.stored, done.known, done.without_answer) == (None, 1, 2, 1)
    assert contents(study) == before


def test_a_full_database(study, tmp_path):
    before = contents(study)
    event.listen(study.database.engine, "checkout", lambda db, *_: db.execute("PRAGMA max_page_count = 1"))
    with pytest.raises(UserError, match=r"disk is full.*changed nothing"):
        study.import_labels(large_file(tmp_path, 5000))
    assert contents(study) == before


@pytest.mark.slow
def test_a_disk_that_takes_no_more_bytes(study, tmp_path):
    before, file = contents(study), large_file(tmp_path, 30_000)
    study.close()
    done = command(
        study.folder,
        "import",
        file,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600_000,) * 2),
    )
    assert done.returncode == 1
    assert "changed nothing" in done.stderr
    assert "Traceback" not in done.stderr
    assert contents(study) == before
    assert study.import_labels(file).stored == 30_000


# With so small a cache, the labels reach the disk before the process is killed.
KILLED_BEFORE_SEALING = """
import os, signal, sys, sqlalchemy, qcmonitor, qcmonitor.store.chain as chain
study = qcmonitor.Study(sys.argv[1])
sqlalchemy.event.listen(study.database.engine, "checkout", lambda db, *_: db.execute("PRAGMA cache_size = 5"))
chain.Entry.seal = lambda _: os.kill(os.getpid(), signal.SIGKILL)
study.import_labels(sys.argv[2])
"""


def test_a_kill_in_mid_write(study, tmp_path):
    before, file = contents(study), large_file(tmp_path, 5000)
    study.close()
    killed = subprocess.run([sys.executable, "-c", KILLED_BEFORE_SEALING, study.folder, file], check=False)
    assert killed.returncode == -9
    assert (study.folder / "study.db-wal").stat().st_size > 100_000
    assert contents(study) == before
