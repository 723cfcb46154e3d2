"""Lists alerts, takes them to their end, and restarts charts."""

from datetime import datetime
from functools import partial

from sqlalchemy import Connection
lazy import pandas as pd

from qcmonitor.config.base import duration_words
from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import (
    COVERS_LABELS_UNTIL,
    ESCALATED,
    MONITOR,
    Alert,
    add_step,
    load_alerts,
    overdue,
)
from qcmonitor.monitor.results import CHARTED_KINDS
from qcmonitor.retraining.assigning import withdraw
from qcmonitor.retraining.packs import load_packs
from qcmonitor.store.alerts import rebaselines
from qcmonitor.store.chain import Entry
from qcmonitor.store.labels import NOW, label_rows, logins_on
from qcmonitor.store.terms import id_of
from qcmonitor.study.frames import frame_of
from qcmonitor.study.workspace import Workspace
from qcmonitor.times import moment

_COLUMNS = "id kind task rater state summary advice fault signalled_at onset_at labels_since_onset raised_at"


class Alerting(Workspace):
    def alerts(self, *, include_ended: bool = False) -> pd.DataFrame:
        """The alerts that are neither closed nor dismissed, or else all of them."""
        return frame_of(map(dict, self.alert_records(include_ended=include_ended)), _COLUMNS.split())

    def alert_records(self, *, include_ended: bool = False) -> list[Alert]:
        """Like `alerts`, with each one's whole diagnosis and history."""
        with self.database.reading() as connection:
            return load_alerts(connection, include_ended=include_ended)

    def alert(self, alert_id: int) -> Alert:
        with self.database.reading() as connection:
            return find_alert(connection, alert_id)

    def acknowledge(self, alert_id: int, *, note: str = "") -> None:
        """Record that somebody is looking into an alert."""
        self._step(alert_id, "acknowledged", note.strip() or None)

    def close_alert(self, alert_id: int, *, cause: str) -> None:
        """End an alert whose cause was found and dealt with. The rater's chart starts afresh."""
        self._step(alert_id, "closed", cause)

    def dismiss(self, alert_id: int, *, reason: str) -> None:
        """End an alert that needs no action. The rater's chart starts afresh, and its pack is withdrawn."""
        self._step(alert_id, "dismissed", reason)

    def rebaseline(
        self,
        *,
        reason: str,
        task: str | None = None,
        rater: str | None = None,
        at: datetime | str | None = None,
    ) -> datetime:
        """Have the charts learn anew from `at` (now), as after a new guideline. Returns that time."""
        tasks = list(self.settings.tasks) if task is None else [self._task(task)]
        with self._recording("rebaseline", reason) as entry:
            if rater and not self._has_labels(entry.connection, rater):
                raise UserError(f"No label is by {rater!r}. `qcmonitor status` lists the raters.")
            starts_at = entry.at if at is None else self._instant(at)
            for name in tasks:
                entry.add(rebaselines, task=name, rater=rater, starts_at=starts_at)
                entry.changes(name)
        return moment(starts_at)

    def _has_labels(self, connection: Connection, rater: str) -> bool:
        settings = self.settings
        return any(
            len(logins_on(connection, task, partial(settings.same_person, rater))) for task in settings.tasks
        )

    def _step(self, alert_id: int, step: str, note: str | None) -> None:
        with self._recording(f"alert {step}", note) as entry:
            alert = find_alert(entry.connection, alert_id)
            if not alert.is_open or alert.has_step(step):
                raise UserError(f"Alert {alert_id} is already {step if alert.is_open else alert.state}.")
            add_step(entry, alert_id, step, (note or "").strip())
            if step in ("closed", "dismissed"):
                entry.changes(task := self.settings.task_of(alert.task))
                _cover_labels_dated_ahead(entry, alert, task)
            if step == "dismissed":
                dismissed = {alert_id} | {a.id for a in load_alerts(entry.connection) if a.state == step}
                for pack in load_packs(entry.connection):
                    if alert_id in pack.alerts and not pack.ending and dismissed.issuperset(pack.alerts):
                        withdraw(entry, pack)

    def _escalate(self) -> None:
        patience = self.settings.notify.escalate_after
        if overdue(self.alert_records(), self.now() - patience):
            with self.database.recording("alert escalated", actor=MONITOR) as entry:
                for alert in overdue(load_alerts(entry.connection), self.now() - patience):
                    add_step(
                        entry,
                        alert.id,
                        ESCALATED,
                        f"Nobody acknowledged it within {duration_words(patience)}.",
                    )


def _cover_labels_dated_ahead(entry: Entry, alert: Alert, task: str) -> None:
    """A wrong clock or time zone can date a label after the close of an alert that it helped to raise."""
    ahead = label_rows(entry.connection, id_of(task), between=(entry.at + 1, NOW))
    if alert.kind in CHARTED_KINDS and ahead.live.any():
        add_step(entry, alert.id, COVERS_LABELS_UNTIL, moment(ahead.labelled_at[ahead.live][-1]).isoformat())


def find_alert(connection: Connection, alert_id: int) -> Alert:
    for alert in load_alerts(connection, only=alert_id):
        return alert
    raise UserError(f"There is no alert {alert_id}. `qcmonitor alerts --all` lists them.")
