"""Gives the stored labels back."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from qcmonitor.roles import Tier
from qcmonitor.store.labels import stored_tasks
from qcmonitor.study.alerting import Alerting

if TYPE_CHECKING:
    import pandas as pd


class Exporting(Alerting):
    def labels(self, task: str | None = None) -> "pd.DataFrame":
        """Every stored label in the standard columns, and what has happened to it since."""
        import pandas as pd

        return pd.concat(map(_plain, self._label_tables(task)), ignore_index=True)

    def export_labels(self, output: str | os.PathLike[str], task: str | None = None) -> int:
        """Write `labels` as CSV, holding few of them as text at a time. Returns the number of rows."""
        from qcmonitor.sources.spreadsheet import write_csv

        tables, rows = self._label_tables(task), 0
        tables = chain([next(tables)], tables)  # an unknown task is refused before the file is touched
        with Path(output).open("wb") as file:
            for number, table in enumerate(tables):
                write_csv(table, file, header=number == 0)
                rows += len(table)
        return rows

    def labels_to_reread(self, alert_id: int) -> "pd.DataFrame":
        """The labels that an alert casts doubt on: its raters', from the onset until it ended."""
        alert, settings = self.alert(alert_id), self.settings
        labels = self.labels(settings.task_of(alert.task))
        people = alert.concerns
        logins = [
            login for login in labels["rater"].unique() if any(settings.same_person(login, p) for p in people)
        ]
        keep = labels["rater"].isin(logins) if people else labels["tier"] == Tier.RESEARCHER.word
        keep &= (labels["status"] != "voided") & (labels["purpose"] != "training")
        if alert.onset_at:
            keep &= labels["labelled_at"] >= alert.onset_at
        if alert.covers_until:
            keep &= labels["labelled_at"] <= alert.covers_until
        return labels[keep].reset_index(drop=True)

    def _label_tables(self, task: str | None) -> Iterator["pd.DataFrame"]:
        from qcmonitor.monitor.ledger import label_tables

        with self.database.reading() as connection:
            stored = stored_tasks(connection)
            tasks = stored if task is None else [task if task in stored else self._task(task)]
            for name in tasks or [""]:
                yield from label_tables(connection, self.settings, name, self.folder)


def _plain(table: "pd.DataFrame") -> "pd.DataFrame":
    return table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))
