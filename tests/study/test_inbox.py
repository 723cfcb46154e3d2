import signal
import subprocess
import threading

import pytest
from support.studies import COMMAND, SETTINGS, labels

from qcmonitor.study import inbox


@pytest.fixture
def study(new_study, monkeypatch):
    monkeypatch.setattr(inbox, "SETTLE_SECONDS", 0.3)
    study = new_study(SETTINGS + '[schedule]\nevery = "1s"')
    (study.folder / "inbox").mkdir(exist_ok=True)
    return study


def csv(frame):
    return frame[["item", "task", "rater", "labelled_at", "value"]].to_csv(index=False)


def test_a_refused_file_is_set_aside_with_the_reason(study):
    box = study.folder / "inbox"
    for _ in range(2):
        (box / "bad.csv").write_text(csv(labels("r1", ["Poss"])))
        (box / "good.csv").write_text(csv(labels("r1", ["pos"])))
        assert [done.name for done in study.import_inbox()] == ["good.csv"]
    assert sorted(file.name for file in (box / "imported").iterdir()) == ["good-2.csv", "good.csv"]
    assert "Poss" in (box / "refused/bad.csv.reason.txt").read_text(encoding="utf-8")
    assert list(box.glob("*.csv")) == []


def test_a_copy_that_stalled_in_a_row_is_left_for_later(study):
    file, text = study.folder / "inbox/week.csv", csv(labels("r1", [10.5, 12.5], task="size"))
    file.write_text(text[:-3])
    assert study.import_inbox() == []
    file.write_text(text)
    study.import_inbox()
    assert list(study.labels()["value"]) == [10.5, 12.5]


def test_a_file_that_is_growing_is_left_for_later(study):
    file, stop = study.folder / "inbox/week.csv", threading.Event()
    file.write_text(text := csv(labels("r1", ["pos"])))

    def grow():
        while not stop.wait(0.01):
            with file.open("a") as stream:
                stream.write(text.splitlines(keepends=True)[-1])

    (writer := threading.Thread(target=grow)).start()
    found = study.import_inbox()
    stop.set()
    writer.join()
    assert (found, file.exists()) == ([], True)


@pytest.mark.slow
def test_watch_imports_runs_and_stops_on_a_signal(study):
    arguments = [*COMMAND, "--study", study.folder, "watch"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as watch:
        (timeout := threading.Timer(120, watch.kill)).start()
        next(line for line in watch.stderr if "Recomputed" in line)
        (study.folder / "inbox/week.csv").write_text(csv(labels("r1", ["pos", "neg"])))
        next(line for line in watch.stderr if "2 labels stored" in line)
        watch.send_signal(signal.SIGTERM)
        assert "Traceback" not in watch.stderr.read()
    timeout.cancel()
    assert watch.returncode == 0
    assert "r1" in (study.folder / "reports/index.html").read_text(encoding="utf-8")
