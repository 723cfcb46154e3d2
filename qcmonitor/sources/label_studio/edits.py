"""Whether an annotation that was saved again holds a new answer.

An export keeps only an annotation's latest state, and starring it looks the same as editing it. So the
reader offers each such answer twice, as its author's and as an edit, and what is already stored decides.
"""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from qcmonitor.sources.label_studio.tasks import LIKELY_EDIT, ORIGINAL
from qcmonitor.words import count

Stored = Callable[[str, int, int], pd.DataFrame]
"""A task's stored labels between two times, with `item`, `rater`, `labelled_at`, `answer` and `number`."""

_Known = dict[tuple[str, str, str], dict[int, set[Any]]]


def settle_edits(
    labels: pd.DataFrame, versions: list[str], stored: Stored | None, notes: list[str]
) -> pd.DataFrame:
    """Each doubtful answer has two rows, the original and then the edit. Keeps one of the two."""
    originals = [index for index, version in enumerate(versions) if version == ORIGINAL]
    if not originals:
        return labels
    rows = list(labels.itertuples(index=False))
    certain: _Known = {}
    for row, version in zip(rows, versions, strict=True):
        if not version:
            _remember(certain, row.task, row)
    known = _stored_between(labels.iloc[[i for index in originals for i in (index, index + 1)]], stored)
    keep = np.ones(len(labels), bool)
    times = labels["labelled_at"].to_numpy().copy()
    overwritten = set()
    for index in originals:
        original, edit = rows[index], rows[index + 1]
        author, editor = (original.task, original.item, original.rater), (edit.task, edit.item, edit.rater)
        first = {answer for held in (known, certain) for answer in held.get(author, {}).get(times[index], ())}
        earlier_edits = [
            time
            for time, answers in known.get(editor, {}).items()
            if original.labelled_at < time <= edit.labelled_at
            and _answer(edit) in answers
            and time not in certain.get(editor, {})
        ]
        edited = _answer(original) not in first and bool(
            first or earlier_edits or versions[index + 1] == LIKELY_EDIT
        )
        keep[index if edited else index + 1] = False
        times[index + 1] = min(earlier_edits, default=edit.labelled_at)
        if edited and not first:
            overwritten.add((original.item, original.rater, original.labelled_at))
    if overwritten:
        notes.append(
            f"{count(len(overwritten), 'annotation')} had been saved again, and the export holds only "
            "the latest answers. They count for whoever saved them. Import often to keep first answers."
        )
    settled = labels.assign(labelled_at=times)[keep].reset_index(drop=True)
    return settled.assign(rater=settled["rater"].cat.remove_unused_categories())


def _stored_between(doubtful: pd.DataFrame, stored: Stored | None) -> _Known:
    known: _Known = {}
    if stored is not None:
        for task, labels in doubtful.groupby("task", observed=True):
            found = stored(task, int(labels["labelled_at"].min()), int(labels["labelled_at"].max()))
            for row in found[found["item"].isin(set(labels["item"]))].itertuples(index=False):
                _remember(known, task, row)
    return known


def _remember(known: _Known, task: str, row: Any) -> None:
    known.setdefault((task, row.item, row.rater), {}).setdefault(row.labelled_at, set()).add(_answer(row))


def _answer(row: Any) -> Any:
    """A drawing is stored under a path, which holds the name that it was given by its content."""
    if not np.isnan(row.number):
        return row.number
    drawing = re.search(r"[0-9a-f]{32}\.png", str(row.answer))
    return drawing[0] if drawing else row.answer
