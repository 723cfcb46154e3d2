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
from qcmonitor.lookups import among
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
CHECKED_IN_A_CYCLE = 5_000  # items of one task
_TROUBLES = {
    "changed": "has changed since it was imported. Put the original back, or void its import and repeat it",
    "gone": "is gone or cannot be read. Put it back, or import its labels again from where it now is",
}
_log = logging.getLogger(__name__)


def check_files(database: Database, task: str, folder: Path) -> None:
    """Notes which files are no longer as imported. Only one whose size or times have moved is hashed."""
    with database.reading() as connection:
        due = mask_files.items_due(connection, task, CHECKED_IN_A_CYCLE + 1)
        files = mask_files.load_locations(connection, task, items := due[:CHECKED_IN_A_CYCLE])
        known = mask_files.load_checks(connection, files["id"].to_numpy())
        found, news = {}, {}
        for location, path, sha256 in files[["id", "path", "sha256"]].to_numpy().tolist():
            before = known.get(location, ("", ""))
            if (now := _examine(os.path.join(folder, path), sha256, *before)) != before:
                found[location] = now
            if now[1] != before[1]:
                news[location] = path
        counting = _in_force(connection, task, np.array(list(news))).tolist() if news else []
    with database.writing() as connection:
        mask_files.save_checks(connection, found)
        mask_files.end_turn(connection, task, int(items[-1]) if len(due) > len(items) else None)
        if counting:
            mask_files.have_recomputed(connection, task)
    if lost := [news[location] for location in counting if found[location][1]]:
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
    rows = rows[rows.live & among(rows.item, located["item"].to_numpy())]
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
