"""Keeps track of masks' files. Scores rest on the copies made at import, so a lost file costs no figure."""

import logging
from hashlib import file_digest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.masks.packing import unpacked_bytes
from qcmonitor.monitor.results import Remark
from qcmonitor.store.database import Database
from qcmonitor.store.labels import LabelRows, label_rows
from qcmonitor.store.masks import LABEL, load_copy, load_locations, mask_paths, save_checks
from qcmonitor.store.terms import id_of
from qcmonitor.words import count, listed

MOST_REMARKS = 20  # of one kind, on one task
_TROUBLES = {
    "changed": "has changed since it was imported. Put the original back, or void its import and repeat it",
    "gone": "is gone or cannot be read. Put it back, or import its labels again from where it now is",
}
_log = logging.getLogger(__name__)


def check_files(database: Database, task: str, folder: Path) -> None:
    """Notes which files are no longer as imported. Only one whose size or times have moved is hashed."""
    with database.reading() as connection:
        files = _live_locations(connection, task)
    rows, news, lost = [], False, []
    for file in files.itertuples():
        stamp, trouble = _examine(folder / file.path, file.sha256, file.stamp, file.trouble)
        if (stamp, trouble) != (file.stamp, file.trouble):
            rows.append({"location": file.id, "stamp": stamp, "trouble": trouble})
        news |= trouble != file.trouble
        lost += [file.path] * (trouble not in ("", file.trouble))
    if rows:
        with database.writing() as connection:
            save_checks(connection, task, rows, news=news)
    if lost:
        _log.warning("%s: masks have changed or gone, and are scored as imported: %s", task, listed(lost))


def altered_copies(connection: Connection) -> list[str]:
    """The paths of the masks whose copies in the database no longer match their labels."""
    paths = mask_paths(connection)
    return [path for mask, path in paths.items() if unpacked_bytes(*load_copy(connection, mask)) is None]


def file_remarks(connection: Connection, task: str) -> list[Remark]:
    files, remarks = _live_locations(connection, task), []
    for trouble, words in _TROUBLES.items():
        paths = sorted(set(files["path"][files["trouble"] == trouble]))
        summaries = [f"The mask {path} {words}. It is scored as it was imported." for path in paths]
        remarks += some_remarks(f"mask_{trouble}", summaries, f"mask of {task}", f"also {trouble}")
    return remarks


def some_remarks(kind: str, summaries: list[str], noun: str, state: str) -> list[Remark]:
    """One for each of the first few, and one for the rest."""
    if (rest := len(summaries) - MOST_REMARKS) > 0:
        thing, _, whose = noun.partition(" ")
        summaries = [*summaries[:MOST_REMARKS], f"{count(rest, f'more {thing}')} {whose}: {state}."]
    return [Remark(kind=kind, rater=None, at=None, summary=summary) for summary in summaries]


def paths_of(connection: Connection, task: str, rows: LabelRows, answers: Any, folder: Path) -> Any:
    """The labels' `answers`, with each mask's digest replaced by its path as a table would give it."""
    files = load_locations(connection, task)
    if files.empty:
        return answers
    files["path"] = [
        f"{folder / path}{'#' * bool(structure)}{structure}"
        for path, structure in zip(files["path"], files["structure"], strict=True)
    ]
    paths = _labels(rows).merge(files, how="left", on=LABEL)["path"]
    return np.where(paths.isna(), answers, paths.to_numpy(object))


def _labels(rows: LabelRows) -> pd.DataFrame:
    return pd.DataFrame({name: getattr(rows, name) for name in LABEL})


def _live_locations(connection: Connection, task: str) -> pd.DataFrame:
    rows = label_rows(connection, id_of(task))
    return load_locations(connection, task).merge(_labels(rows[rows.live]).drop_duplicates(), on=LABEL)


def _examine(path: Path, sha256: str, stamp: str, trouble: str) -> tuple[str, str]:
    try:
        state = path.stat()
        if (now := f"{state.st_size} {state.st_mtime_ns} {state.st_ctime_ns}") == stamp:
            return stamp, trouble
        with path.open("rb") as stream:
            return now, "" if file_digest(stream, "sha256").hexdigest() == sha256 else "changed"
    except OSError:
        return "", "gone"
