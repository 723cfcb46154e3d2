"""Keeps track of masks' files. Scores rest on the copies made at import, so a lost file costs no figure."""

import logging
import os
from collections.abc import Iterable
from hashlib import file_digest
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection

from qcmonitor.arrays import Ints
from qcmonitor.masks.packing import unpacked_bytes
from qcmonitor.monitor.results import Remark
from qcmonitor.store import mask_files
from qcmonitor.store.database import Database
from qcmonitor.store.labels import LabelRows, label_rows
from qcmonitor.store.mask_files import LABEL
from qcmonitor.store.masks import each_copy
from qcmonitor.store.terms import id_of
from qcmonitor.words import count, listed

MOST_REMARKS = 20  # of one kind, on one task
CHECKED_IN_A_CYCLE = 10_000
_TROUBLES = {
    "changed": "has changed since it was imported. Put the original back, or void its import and repeat it",
    "gone": "is gone or cannot be read. Put it back, or import its labels again from where it now is",
}
_log = logging.getLogger(__name__)


def check_files(database: Database, tasks: Iterable[str], folder: Path, cycle: int) -> None:
    """Notes which files are no longer as imported. Only one whose size or times have moved is hashed."""
    with database.reading() as connection:
        files = mask_files.due_for_checking(connection, cycle, CHECKED_IN_A_CYCLE)
    rows, changed = [], {}
    for file in files:
        stamp, trouble = _examine(os.path.join(folder, file.path), file.sha256, file.stamp, file.trouble)
        if (stamp, trouble) != (file.stamp, file.trouble):
            rows.append({"location": file.id, "stamp": stamp, "trouble": trouble})
        if trouble != file.trouble:
            changed[file.id] = file.path if trouble else ""
    if not rows:
        return
    with database.reading() as connection:
        news = {
            task: _in_force(connection, task, np.array(list(changed))).tolist()
            for task in tasks
            if any(file.id in changed for file in files if file.task == id_of(task))
        }
    with database.writing() as connection:
        mask_files.save_checks(connection, rows)
        for task in filter(news.get, news):
            mask_files.have_recomputed(connection, task)
    for task, ids in news.items():
        if lost := [path for one in ids if (path := changed[one])]:
            _log.warning("%s: masks have changed or gone, and are scored as imported: %s", task, listed(lost))


def altered_copies(connection: Connection) -> list[str]:
    """The paths of the masks whose copies in the database no longer match their labels."""
    masks = [mask for mask, data, digest in each_copy(connection) if unpacked_bytes(data, digest) is None]
    if not masks:
        return []
    return list(mask_files.each_path(connection, mask_files.latest_locations(connection, np.array(masks))))


def file_remarks(connection: Connection, task: str) -> list[Remark]:
    remarks = []
    for trouble, words in _TROUBLES.items():
        if len(ids := mask_files.troubled(connection, trouble)):
            every = mask_files.each_path(connection, _in_force(connection, task, ids))
            paths = pa.array(every, pa.large_string()).unique().sort()
            summaries = (f"The mask {path} {words}. It is scored as it was imported." for path in paths)
            kind = f"mask_{trouble}"
            remarks += some_remarks(kind, summaries, len(paths), f"mask of {task}", f"also {trouble}")
    return remarks


def some_remarks(kind: str, summaries: Iterable[str], total: int, noun: str, state: str) -> list[Remark]:
    """One for each of the first few, and one for the rest."""
    shown = list(islice(summaries, MOST_REMARKS))
    if rest := total - len(shown):
        thing, _, whose = noun.partition(" ")
        shown.append(f"{count(rest, f'more {thing}')} {whose}: {state}.")
    return [Remark(kind=kind, rater=None, at=None, summary=summary) for summary in shown]


def paths_of(connection: Connection, task: str, rows: LabelRows, answers: Any, folder: Path) -> Any:
    """The labels' `answers`, with each mask's digest replaced by its path as a table would give it."""
    if not mask_files.has_locations(connection, task):
        return answers
    files = mask_files.load_locations(connection, task, rows.item)
    files["path"] = [
        f"{os.path.join(folder, path)}{'#' * bool(structure)}{structure}"
        for path, structure in zip(files["path"], files["structure"], strict=True)
    ]
    paths = _labels(rows).merge(files[[*LABEL, "path"]], how="left", on=LABEL)["path"]
    return np.where(paths.isna(), answers, paths.to_numpy(object))


def _labels(rows: LabelRows) -> pd.DataFrame:
    return pd.DataFrame({name: getattr(rows, name) for name in LABEL})


def _in_force(connection: Connection, task: str, ids: Ints) -> Ints:
    """Those of the locations that are the latest of one of the task's live labels."""
    located = mask_files.located_labels(connection, task)
    if (located := located[located["id"].isin(ids)]).empty:
        return ids[:0]
    rows = label_rows(connection, id_of(task))
    rows = rows[rows.live & pd.Index(rows.item).isin(located["item"])]
    return np.unique(located.merge(_labels(rows), on=LABEL)["id"])


def _examine(path: str, sha256: str, stamp: str, trouble: str) -> tuple[str, str]:
    try:
        state = os.stat(path)
        if (now := f"{state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}") == stamp:
            return stamp, trouble
        with open(path, "rb") as stream:
            return now, "" if file_digest(stream, "sha256").hexdigest() == sha256 else "changed"
    except OSError:
        return "", "gone"
