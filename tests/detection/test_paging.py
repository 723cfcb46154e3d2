"""A very large task keeps its long columns on disk. Here the threshold is lowered, so that small ones do."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from support.trials import CLASSES, GRADES, SIZES, found, trial_with

from qcmonitor import paging
from qcmonitor.errors import UserError
from qcmonitor.simulation.trial import ALGORITHM, Change

LONG = np.arange(paging.LONGEST_IN_MEMORY + 1)


@pytest.mark.parametrize("trial", [CLASSES, GRADES, SIZES])
def test_charts_come_out_the_same_from_disk(trial, monkeypatch):
    changes = ("r01", "careless", 4), Change(ALGORITHM, "careless", 2, 15)
    simulated = trial_with(trial, *changes, items_per_subject=3, readers_per_item=2, experts=2)
    in_memory = found(simulated, false_alert_every=300)
    monkeypatch.setattr(paging, "LONGEST_IN_MEMORY", 10)
    on_disk = found(simulated, false_alert_every=300)
    assert in_memory.signals
    assert (on_disk.signals, on_disk.notes) == (in_memory.signals, in_memory.notes)
    for rater, trace in in_memory.traces.items():
        np.testing.assert_array_equal(on_disk.traces[rater].level, trace.level)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_paging_out_gives_the_memory_back_and_keeps_what_was_written():
    def resident():
        return 1024 * int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])

    column = paging.paged(LONG)
    column += 1
    in_use = resident()
    paging.page_out()
    assert in_use - resident() > 0.9 * LONG.nbytes
    np.testing.assert_array_equal(column, LONG + 1)


def test_a_paged_column_has_no_file_that_could_be_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    column = paging.paged(LONG)
    assert column is not LONG
    assert not list(tmp_path.iterdir())


def test_no_working_space_is_an_error_that_names_the_folder_and_the_fix(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(UserError, match=r"working space in .*gone: No such file.*TMPDIR"):
        paging.paged(LONG)
