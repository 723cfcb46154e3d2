"""Every rolling window of a task. A cycle keeps only a few hundred of each series."""

import os
from collections.abc import Iterator
from itertools import chain
from typing import Any

lazy import numpy as np
lazy import pandas as pd
lazy import pyarrow as pa

from qcmonitor.allocator import give_back
from qcmonitor.errors import UserError, suggestion
from qcmonitor.study.frames import frame_of
from qcmonitor.study.workspace import Workspace
lazy from qcmonitor.config.settings import FIRST_WINDOW
lazy from qcmonitor.monitor.analysis import Analysis
lazy from qcmonitor.monitor.answers.listing import utc_times
lazy from qcmonitor.monitor.assessment import analyse_task
lazy from qcmonitor.monitor.reliability import rolling

_TEXTS = ("task", "rater", "reference")
_NUMBERS = ("labelled_at", "pairs", "estimate", "ci_low", "ci_high")
Series = dict[str, Any]  # one text under each of the former, and an array under each of the latter


class Windows(Workspace):
    def rolling(self, task: str, rater: str | None = None) -> pd.DataFrame:
        """Every rolling window of a task, for each rater and reference, from the labels as they are now."""
        return _table(list(self._series(task, rater)))

    def export_rolling(self, output: str | os.PathLike[str], task: str) -> int:
        """Write `rolling` as CSV, a series at a time. Returns the number of rows."""
        tables = (_table([series]) for series in self._series(task, None))
        return self._save_tables(chain(tables, [_table([])]), output)  # which has a header at least

    def _series(self, task: str, rater: str | None) -> Iterator[Series]:
        names = set[str]()
        with self.database.reading() as connection:
            for analysis in analyse_task(connection, self.settings, self._task(task)):
                names.update(analysis.question.raters)
                yield from _windows(analysis, rater)
                del analysis  # before the next part's is made
        if rater is not None and not any(self.settings.same_person(rater, name) for name in names):
            raise UserError(f"{rater!r} has no labels on {task}. {suggestion(rater, sorted(names))}")


def _windows(analysis: Analysis, rater: str | None) -> Iterator[Series]:
    for code, references in analysis.scored.items():
        name = analysis.question.raters[code]
        wanted = rater is None or analysis.settings.same_person(rater, name)
        for reference, pairs in references.items() if wanted else ():
            if len(stops := np.arange(FIRST_WINDOW, len(pairs) + 1)):
                columns = {
                    "task": analysis.question.name,
                    "rater": name,
                    "reference": reference.value,
                    "labelled_at": pairs.time[stops - 1],
                    "pairs": stops.clip(max=analysis.settings.monitoring.window),
                }
                yield columns | vars(rolling(analysis, pairs, stops))


def _table(series: list[Series]) -> pd.DataFrame:
    """Empties the series a column at a time, as the table can take more memory than the task."""
    if not series:
        return frame_of([], [*_TEXTS, *_NUMBERS])
    lengths, numbers = [len(one["pairs"]) for one in series], {}
    for name in _NUMBERS:
        numbers[name] = np.concatenate([one.pop(name) for one in series])
        if len(series) > 1:  # an export comes here for each series, and frees too little to matter
            give_back()
    texts = {name: _repeated([one[name] for one in series], lengths) for name in _TEXTS}
    columns: dict[str, Any] = texts | numbers | {"labelled_at": utc_times(numbers["labelled_at"])}
    return pd.DataFrame(columns, copy=False)


def _repeated(texts: list[str], lengths: list[int]) -> Any:
    """The runs of one text share their memory."""
    longest = dict(sorted(zip(texts, lengths, strict=True)))
    runs = {text: pa.repeat(pa.scalar(text, pa.large_string()), most) for text, most in longest.items()}
    parts = [runs[text][:length] for text, length in zip(texts, lengths, strict=True)]
    return pd.array(pa.chunked_array(parts), "str")
