"""Every rolling window of a task. A cycle keeps only a few hundred of each series."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from qcmonitor.errors import UserError, suggestion
from qcmonitor.study.frames import frame_of
from qcmonitor.study.workspace import Workspace

if TYPE_CHECKING:
    import pandas as pd

    from qcmonitor.monitor.analysis import Analysis

_COLUMNS = ["task", "rater", "reference", "labelled_at", "pairs", "estimate", "ci_low", "ci_high"]


class Windows(Workspace):
    def rolling(self, task: str, rater: str | None = None) -> "pd.DataFrame":
        """Every rolling window of a task, for each rater and reference, from the labels as they are now."""
        import pandas as pd

        return pd.concat(self._series(task, rater), ignore_index=True)

    def export_rolling(self, output: str | os.PathLike[str], task: str) -> int:
        """Write `rolling` as CSV, a series at a time. Returns the number of rows."""
        return self._save_tables(self._series(task, None), output)

    def _series(self, task: str, rater: str | None) -> Iterator["pd.DataFrame"]:
        """At least one table, which may be empty."""
        from qcmonitor.monitor.assessment import analyse_task

        names, found = set[str](), False
        with self.database.reading() as connection:
            for analysis in analyse_task(connection, self.settings, self._task(task)):
                names.update(analysis.question.raters)
                for series in _windows(analysis, rater):
                    found = True
                    yield series
                del analysis  # before the next part's is made
        if rater is not None and not any(self.settings.same_person(rater, name) for name in names):
            raise UserError(f"{rater!r} has no labels on {task}. {suggestion(rater, sorted(names))}")
        if not found:
            yield frame_of([], _COLUMNS)


def _windows(analysis: "Analysis", rater: str | None) -> Iterator["pd.DataFrame"]:
    import numpy as np
    import pandas as pd

    from qcmonitor.config.settings import FIRST_WINDOW
    from qcmonitor.monitor.reliability import rolling

    for code, references in analysis.scored.items():
        name = analysis.question.raters[code]
        wanted = rater is None or analysis.settings.same_person(rater, name)
        for reference, pairs in references.items() if wanted else ():
            if len(stops := np.arange(FIRST_WINDOW, len(pairs) + 1)):
                columns = {
                    "task": analysis.question.name,
                    "rater": name,
                    "reference": reference.value,
                    "labelled_at": pd.to_datetime(pairs.time[stops - 1], unit="us", utc=True),
                    "pairs": stops.clip(max=analysis.settings.monitoring.window),
                }
                yield pd.DataFrame(columns | vars(rolling(analysis, pairs, stops)))
