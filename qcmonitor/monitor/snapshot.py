"""The study as the last cycle left it: what `status`, `alerts` and the reports show."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection

from qcmonitor import __version__
from qcmonitor.config import Monitoring, Settings
from qcmonitor.monitor.alerts import Alert, load_alerts, match, settling
from qcmonitor.monitor.gaps import researchers_quiet_since
from qcmonitor.monitor.results import CHARTED_KINDS, RaterResult, State, TaskResult, TaskResults
from qcmonitor.roles import Tier
from qcmonitor.store.labels import count_labels, has_live_labels
from qcmonitor.store.results import computed_tasks, last_changes, logged_cycles
from qcmonitor.times import moment
from qcmonitor.words import count

RESULTS_FORMAT = f"{__version__}:"  # results from another release are recomputed, never read
_URGENCY = list(State)


@dataclass(frozen=True)
class Snapshot:
    settings: Settings
    labels: int
    last_cycle_at: datetime | None
    tasks: list[TaskResult]  # with states that reflect the open alerts and the age of the feed
    alerts: list[Alert]  # all of them, oldest first
    failures: dict[str, str]  # the tasks that could not be computed, and why
    out_of_date: list[str]  # the tasks whose labels or settings have changed since

    @property
    def raters(self) -> list[RaterResult]:
        return [rater for task in self.tasks for rater in task.raters]

    @property
    def open_alerts(self) -> list[Alert]:
        return [alert for alert in self.alerts if alert.is_open]

    def document(self) -> dict[str, Any]:
        """What `status --json` prints."""
        return {
            "name": self.settings.name,
            "labels": self.labels,
            "last_cycle_at": self.last_cycle_at,
            "open_alerts": len(self.open_alerts),
            "failures": self.failures,
            "out_of_date": self.out_of_date,
            "remarks": [{"task": task.name} | r.model_dump() for task in self.tasks for r in task.remarks],
            "raters": [rater.model_dump() for rater in self.raters],
        }


def load_snapshot(
    connection: Connection, settings: Settings, now: datetime, *, ended_alerts: bool = True
) -> Snapshot:
    """Leaving out `ended_alerts` saves most of the time in a long-running study."""
    stored, wanted = computed_tasks(connection), current_fingerprints(connection, settings)
    rows = [stored[task] for task in settings.tasks if task in stored]
    current = {row["task"] for row in rows if row["fingerprint"] == wanted[row["task"]] or row["failure"]}
    last = logged_cycles(connection, latest=1)
    snapshot = Snapshot(
        settings=settings,
        labels=count_labels(connection),
        last_cycle_at=moment(last[0]["finished_at"]) if last else None,
        tasks=[
            result
            for row in rows
            if row["fingerprint"].startswith(RESULTS_FORMAT)
            for result in TaskResults.model_validate_json(row["results"]).root
        ],
        alerts=load_alerts(connection, include_ended=ended_alerts),
        failures={row["task"]: row["failure"] for row in rows if row["failure"]}
        | tasks_left_out(connection, settings),
        out_of_date=[task for task in settings.tasks if task not in current],
    )
    for task in snapshot.tasks:
        bring_up_to_date(task, snapshot.open_alerts, settings.monitoring, now)
    return snapshot


def tasks_left_out(connection: Connection, settings: Settings) -> dict[str, str]:
    """The tasks that have labels but are missing from the settings, each with what to do about it."""
    return {
        task: f"It has labels, but study.toml no longer has [tasks.{task}], so nobody on it is monitored. "
        "Put the task back, even if it has ended or goes on under a new name, or void its imports."
        for task in last_changes(connection)
        if task not in settings.tasks and has_live_labels(connection, task)
    }


def current_fingerprints(connection: Connection, settings: Settings) -> dict[str, str]:
    """For each task, a text that changes whenever its results would."""
    changes = last_changes(connection)
    shared = settings.model_dump_json(include={"timezone", "monitoring", "raters", "aliases"})
    inputs = {
        name: f"{changes.get(name)}{shared}{task.model_dump_json()}" for name, task in settings.tasks.items()
    }
    return {name: RESULTS_FORMAT + sha256(text.encode()).hexdigest() for name, text in inputs.items()}


def bring_up_to_date(
    task: TaskResult, open_alerts: Sequence[Alert], monitoring: Monitoring, now: datetime
) -> None:
    """Overlay what changes between cycles: which alerts are open, and how old the feed is."""
    raters = {rater.rater: rater for rater in task.raters}
    if task.last_received_at and now - task.last_received_at > monitoring.stale_after:
        _mark_stale(task.raters, "No new label has arrived", now - task.last_received_at)
    elif last := researchers_quiet_since(task, monitoring, now):
        researchers = [rater for rater in task.raters if rater.tier == Tier.RESEARCHER.word]
        _mark_stale(researchers, "No researcher has made a label", now - last)
    charted = [alert for alert in open_alerts if alert.task == task.name and alert.kind in CHARTED_KINDS]
    continued, _ = match(task.findings, charted)
    for alert in charted:
        named = settling(alert, task.findings)
        # An alert that named someone stops accusing them while the labels cannot tell who moved.
        today = continued.get(alert.id)
        shown = today if today and (today.overturned or (alert.rater and not today.rater)) else alert
        gone = f"Alert {alert.id} is still open, but its signal has gone. It said: " if alert.vanished else ""
        state = State(shown.kind) if shown.rater and not shown.overturned else State.UNCLEAR
        for name in set(shown.concerns) & set(raters):
            if named is None or name == named.rater:  # later labels have cleared the other candidates
                _escalate(raters[name], state, gone + shown.summary)


def _mark_stale(raters: Sequence[RaterResult], silence: str, lasted: timedelta) -> None:
    for rater in raters:
        if rater.state in (State.OK, State.NO_MINIMUM):
            _escalate(
                rater, State.STALE, f"{silence} for {count(lasted.days, 'day')}. Until then: {rater.reason}"
            )


def _escalate(rater: RaterResult, state: State, reason: str) -> None:
    if _URGENCY.index(state) < _URGENCY.index(rater.state):
        rater.state, rater.reason = state, reason
