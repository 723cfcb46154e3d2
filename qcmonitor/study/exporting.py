"""Gives the stored labels back."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from qcmonitor.roles import Purpose, Tier
from qcmonitor.store.labels import load_labels, stored_tasks
from qcmonitor.study.alerting import Alerting
from qcmonitor.times import microseconds

if TYPE_CHECKING:
    import pandas as pd

    from qcmonitor.monitor.answers.listing import Ledger


class Exporting(Alerting):
    def labels(self, task: str | None = None) -> "pd.DataFrame":
        """Every stored label in the standard columns, and what has happened to it since."""
        return _joined(self._label_tables(task))

    def export_labels(self, output: str | os.PathLike[str], task: str | None = None) -> int:
        """Write `labels` as CSV, holding few of them as text at a time. Returns the number of rows."""
        return self._save_tables(self._label_tables(task), output)

    def labels_to_reread(self, alert_id: int) -> "pd.DataFrame":
        """The labels that an alert casts doubt on: its raters', from the onset until it ended."""
        import numpy as np

        from qcmonitor.monitor.answers.listing import label_tables
        from qcmonitor.monitor.crowd import CROWD, EXPERTS

        alert, settings = self.alert(alert_id), self.settings
        with self.database.reading() as connection:
            ledger = self._ledger(connection, settings.task_of(alert.task))
            rows, logins = ledger.rows, ledger.texts(ledger.rows.rater)
            theirs = [n for n in logins.categories if any(settings.same_person(n, p) for p in alert.concerns)]
            keep = logins.isin(theirs) if alert.concerns else ledger.tier == Tier.RESEARCHER
            if alert.concerns and alert.task != ledger.task and alert.task.endswith(f"/{CROWD}"):
                pooled = {CROWD: Tier.RESEARCHER, EXPERTS: Tier.EXPERT}  # each stands for a whole tier
                keep |= np.isin(ledger.tier, [pooled[name] for name in alert.concerns if name in pooled])
            keep &= rows.live & (rows.purpose != Purpose.TRAINING)
            if alert.onset_at:
                keep &= rows.labelled_at >= microseconds(alert.onset_at)
            if alert.covers_until:
                keep &= rows.labelled_at <= microseconds(alert.covers_until)
            return _joined(label_tables(ledger, keep))

    def _label_tables(self, task: str | None) -> Iterator["pd.DataFrame"]:
        from qcmonitor.monitor.answers.listing import label_tables

        with self.database.reading() as connection:
            stored = stored_tasks(connection)
            tasks = stored if task is None else [task if task in stored else self._task(task)]
            for name in tasks or [""]:
                yield from label_tables(self._ledger(connection, name))

    def _ledger(self, connection: Connection, task: str) -> "Ledger":
        from qcmonitor.monitor.answers.listing import Ledger

        return Ledger(connection, self.settings, task, load_labels(connection, task), folder=self.folder)


def _joined(tables: Iterator["pd.DataFrame"]) -> "pd.DataFrame":
    """Most columns of text are the same in block after block, and then share their memory."""
    import pandas as pd

    blocks = [_plain(next(tables))]
    for table in map(_plain, tables):
        last = blocks[-1].select_dtypes("str")
        blocks.append(table.assign(**{name: of for name, of in last.items() if of.equals(table[name])}))
    return pd.concat(blocks, ignore_index=True)


def _plain(table: "pd.DataFrame") -> "pd.DataFrame":
    """With text in place of categories. `astype` would make a Python string of every cell."""
    coded = {name: column.cat for name, column in table.select_dtypes("category").items()}
    texts = {
        n: c.categories.astype("str").array.take(c.codes.to_numpy(), allow_fill=True)
        for n, c in coded.items()
    }
    return table.assign(**texts)
