"""Gives the stored labels back."""

import os
from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection
lazy import numpy as np
lazy import pandas as pd

from qcmonitor.roles import Purpose, Tier
from qcmonitor.store.labels import NOW, load_labels, logins_on, stored_tasks
from qcmonitor.study.alerting import Alerting
from qcmonitor.times import microseconds
lazy from qcmonitor.monitor.answers.listing import Ledger, label_tables
lazy from qcmonitor.monitor.crowd import CROWD, EXPERTS


class Exporting(Alerting):
    def labels(self, task: str | None = None) -> pd.DataFrame:
        """Every stored label in the standard columns, and what has happened to it since."""
        return _joined(self._label_tables(task))

    def export_labels(self, output: str | os.PathLike[str], task: str | None = None) -> int:
        """Write `labels` as CSV, holding few of them as text at a time. Returns the number of rows."""
        return self._save_tables(self._label_tables(task), output)

    def labels_to_reread(self, alert_id: int) -> pd.DataFrame:
        """The labels that an alert casts doubt on: its raters', from the onset until it ended."""
        alert, settings = self.alert(alert_id), self.settings
        task, tiers = settings.task_of(alert.task), [] if alert.concerns else [Tier.RESEARCHER]
        if alert.task != task and alert.task.endswith(f"/{CROWD}"):
            pooled = {CROWD: Tier.RESEARCHER, EXPERTS: Tier.EXPERT}  # each stands for a whole tier
            tiers += [pooled[name] for name in alert.concerns if name in pooled]
        start = microseconds(alert.onset_at) if alert.onset_at else -NOW
        stop = microseconds(alert.covers_until) if alert.covers_until else NOW

        def is_theirs(login: str) -> bool:
            return any(settings.same_person(login, person) for person in alert.concerns)

        with self.database.reading() as connection:
            theirs = logins_on(connection, task, is_theirs) if alert.concerns else np.empty(0, np.int64)
            ledger = self._ledger(connection, task, between=(start, stop), raters=None if tiers else theirs)
            keep = np.isin(ledger.rows.rater, theirs) | np.isin(ledger.tier, tiers)
            keep &= ledger.rows.live & (ledger.rows.purpose != Purpose.TRAINING)
            return _joined(label_tables(ledger, keep))

    def _label_tables(self, task: str | None) -> Iterator[pd.DataFrame]:
        with self.database.reading() as connection:
            stored = stored_tasks(connection)
            tasks = stored if task is None else [task if task in stored else self._task(task)]
            for name in tasks or [""]:
                yield from label_tables(self._ledger(connection, name))

    def _ledger(self, connection: Connection, task: str, **only: Any) -> Ledger:
        stored = load_labels(connection, task, **only)
        return Ledger(connection, self.settings, task, stored, folder=self.folder)


def _joined(tables: Iterator[pd.DataFrame]) -> pd.DataFrame:
    """Most columns of text are the same in block after block, and then share their memory."""
    blocks = [_plain(next(tables))]
    for table in map(_plain, tables):
        last = blocks[-1].select_dtypes("str")
        blocks.append(table.assign(**{name: of for name, of in last.items() if of.equals(table[name])}))
    return pd.concat(blocks, ignore_index=True)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """With text in place of categories. `astype` would make a Python string of every cell."""
    coded = {name: column.cat for name, column in table.select_dtypes("category").items()}
    texts = {
        n: c.categories.astype("str").array.take(c.codes.to_numpy(), allow_fill=True)
        for n, c in coded.items()
    }
    return table.assign(**texts)
