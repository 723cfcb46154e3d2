"""Runs a cycle."""

import json
from dataclasses import dataclass, replace
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

from qcmonitor.monitor.alerts import MONITOR, Alert, reconcile
from qcmonitor.monitor.gaps import find_gaps
from qcmonitor.monitor.results import GAP_KINDS
from qcmonitor.monitor.snapshot import Snapshot, current_fingerprints
from qcmonitor.roles import Tier
from qcmonitor.store.cycle_log import chain_cycles
from qcmonitor.store.results import computed_tasks, fingerprints, log_finish, log_start, logged_cycles
from qcmonitor.study.failures import attempt
from qcmonitor.study.inbox import Inbox
from qcmonitor.study.retraining import Retraining
from qcmonitor.study.sampling import Sampling
from qcmonitor.times import moment
from qcmonitor.words import count, listed
lazy from qcmonitor.monitor.cycle import recompute, record_settings
lazy from qcmonitor.notify.announcements import Trouble, news_of_packs
lazy from qcmonitor.notify.courier import Delivered
lazy from qcmonitor.reports.report_folder import write_report

_NEARLY = 0.75  # of the interval: a cycle that had to wait must not make the next one look early
type _Delivered = Delivered  # a dataclass would load the name at once


@dataclass(frozen=True)
class Cycle:
    recomputed: list[str]  # the other tasks had not changed
    raised: list[Alert]
    failures: dict[str, str]  # the tasks that could not be computed, and why
    troubles: dict[str, str]  # likewise the cycle's other steps
    report: Path | None
    open_alerts: int
    notes: list[str]  # on new raters, tasks that left the settings, its draws, and packs
    delivered: _Delivered

    @property
    def summary(self) -> str:
        alerts = f"{count(len(self.raised), 'new alert')}, {self.open_alerts} open"
        sent = f"; {count(self.delivered.sent, 'message')} sent" if self.delivered.sent else ""
        return f"Recomputed {count(len(self.recomputed), 'task')}; {alerts}{sent}."

    @property
    def problems(self) -> list[str]:
        return problems(self.failures, self.troubles)


def problems(failures: dict[str, str], troubles: dict[str, str]) -> list[str]:
    return [
        *(f"{task} was not computed. {why}" for task, why in failures.items()),
        *(f"The cycle failed at {step}. {why}" for step, why in troubles.items()),
    ]


def _newcomers(known: set[str], snapshot: Snapshot) -> list[str]:
    """A name that `[raters]` does not match is a researcher, even if it is a new model or a second login."""
    researchers = {result.rater for result in snapshot.raters if result.tier == Tier.RESEARCHER.word}
    renamed = set(map(snapshot.settings.person, known))
    if not known or not (new := sorted(researchers - renamed)):
        return []
    return [
        f"New among the researchers: {listed(new)}. "
        "A new model or expert belongs under [raters] in study.toml, and a second login under [aliases]."
    ]


class Running(Retraining, Sampling, Inbox):
    def run(self, *, report: bool = True, reason: str = "") -> Cycle:
        """One cycle: figures, alerts, packs, report and messages. `reason` is why the settings changed."""
        with self.database.turn("cycle"):
            cycle = self._cycle({}, report=report, reason=reason, draw=False)
        return replace(cycle, delivered=self.deliver())

    def run_if_due(self) -> Cycle | None:
        """What `watch` does at each interval: import the inbox, draw what is due, and run a cycle.

        There is no cycle where another process has just run one and nothing has changed since.
        """
        troubles: dict[str, str] = {}
        with attempt("importing the inbox", troubles):
            self.import_inbox()
        with self.database.turn("cycle"):
            if not troubles and not self._is_due():
                return None
            cycle = self._cycle(troubles, report=True, reason="", draw=True)
        return replace(cycle, delivered=self.deliver())

    def check_gaps(self) -> list[int]:
        """Raise alerts for overdue gold, unchecked raters and quiet feeds, and return the new ones' ids."""
        snapshot = self.snapshot()
        current = [result for result in snapshot.tasks if result.task not in snapshot.out_of_date]
        gaps = find_gaps(current, snapshot.settings, self.now())
        with self.database.recording("alerts", actor=MONITOR) as entry:
            return reconcile(entry, gaps, tasks={result.task for result in current}, kinds=GAP_KINDS)

    def _is_due(self) -> bool:
        settings = self.settings
        with self.database.reading() as connection:
            last = logged_cycles(connection, latest=1, cut_short=True)
            wanted, done = current_fingerprints(connection, settings), computed_tasks(connection)
        if not last or last[0]["finished_at"] is None:
            return True
        if any(task not in done or done[task]["fingerprint"] not in (wanted[task], "") for task in wanted):
            return True
        return (
            not timedelta(0) <= self.now() - moment(last[0]["started_at"]) < _NEARLY * settings.schedule.every
        )

    def _cycle(self, troubles: dict[str, str], *, report: bool, reason: str, draw: bool) -> Cycle:
        """Each step starts from what is stored, so the next cycle finishes whatever this one could not."""
        database, settings = self.database, self.settings
        with database.writing() as connection:
            cycle_id = log_start(connection, database.clock())
        record_settings(database, settings, actor=self.actor, reason=reason)
        notes: list[str] = []
        if draw:
            with attempt("drawing samples", troubles):
                notes = [drawn.summary for drawn in self.draw_due()]
        known = self._raters_before_a_change()
        outcome = recompute(database, settings, self.progress, self.folder)
        with attempt("looking for gaps in checking", troubles):
            outcome.raised += self.check_gaps()
        packs_before, alerts_before = self.packs(), self.alert_records()
        self._score_due(troubles)
        self._escalate()
        snapshot, path = self.snapshot(), None
        failures = snapshot.failures | outcome.failures
        left_out = {task: why for task, why in failures.items() if task not in settings.tasks}
        if self._assign_due(snapshot, troubles):
            snapshot = self.snapshot()
        notes += problems(left_out, {})  # no failure of the cycle, which did all that it was asked to
        notes += _newcomers(known, snapshot)
        notes += news_of_packs(snapshot, self.packs(), packs_before, alerts_before)
        if report:
            with attempt("writing the report", troubles):
                path = self._write_report(replace(snapshot, last_cycle_at=self.now()))
        with attempt("writing messages", troubles):
            self._announce(snapshot, self._to_tell(failures, troubles))
        with database.writing() as connection:
            log_finish(
                connection,
                cycle_id,
                finished_at=database.clock(),
                recomputed=len(outcome.tasks),
                raised=len(outcome.raised),
                failures=json.dumps(failures),
                troubles=json.dumps(troubles),
            )
        chain_cycles(database, actor=MONITOR, daily=True)
        raised = [alert for alert in snapshot.alerts if alert.id in outcome.raised]
        return Cycle(
            recomputed=outcome.tasks,
            raised=raised,
            failures={task: why for task, why in failures.items() if task not in left_out},
            troubles=troubles,
            report=path,
            open_alerts=len(snapshot.open_alerts),
            notes=notes,
            delivered=Delivered(),
        )

    def _raters_before_a_change(self) -> set[str]:
        """Empty where no task has changed, so that an idle cycle reads no results for this."""
        with self.database.reading() as connection:
            changed = (
                current_fingerprints(connection, self.settings).items() - fingerprints(connection).items()
            )
        return {result.rater for result in self.snapshot().raters} if changed else set()

    def _write_report(self, snapshot: Snapshot) -> Path:
        self.progress("Writing the report")
        with self.database.reading() as connection:
            version = fingerprints(connection)
        packs, roster = self.packs(), self._roster(snapshot.raters)
        folder = self.folder / "reports"
        return write_report(folder, snapshot, self.details, packs, roster, details_version=version)

    def _to_tell(self, failures: dict[str, str], troubles: dict[str, str]) -> list[Trouble]:
        """A lasting failure is told weekly. Reasons and file names can name patients, so they stay here."""
        week = f"{self.now():%G-%V}"
        steps = [*(f"computing {task}" for task in failures if task in self.settings.tasks), *troubles]
        found = [
            Trouble(
                f"failed:{week}:{step}", f"The cycle failed at {step}. `qcmonitor status --check` says why."
            )
            for step in steps
        ]
        found += [  # once, since the digest goes on listing it
            Trouble(f"left out:{task}", f"{task} has labels but has left study.toml, and is not monitored.")
            for task in failures
            if task not in self.settings.tasks
        ]
        refusal = "The inbox refused one or more files, whose labels are not monitored. See inbox/refused/."
        for file in self.refused_files():
            identity = sha256(f"{file.name!a}{file.stat().st_mtime_ns}".encode()).hexdigest()[:16]
            found.append(Trouble(f"refused:{identity}", refusal))
        return found
