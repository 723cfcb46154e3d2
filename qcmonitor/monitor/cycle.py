"""Recomputes the tasks whose labels or settings have changed, and raises their alerts."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from qcmonitor.config import Settings
from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import MONITOR, load_alerts, reconcile
from qcmonitor.monitor.results import CHARTED_KINDS, TaskResults
from qcmonitor.monitor.snapshot import current_fingerprints
from qcmonitor.scales import tasks_with_files
from qcmonitor.store.alerts import recorded_rows
from qcmonitor.store.database import Database, DatabaseUnavailableError
from qcmonitor.store.results import fingerprints, replace_results
from qcmonitor.store.settings import settings_in_force, settings_versions
from qcmonitor.store.terms import texts_of
lazy from qcmonitor.monitor.assessment import analyse_task, assess
lazy from qcmonitor.monitor.detail import rater_detail
lazy from qcmonitor.monitor.outlines.analysis import score_new_pairs
lazy from qcmonitor.monitor.outlines.files import check_files

_log = logging.getLogger(__name__)


@dataclass
class Recomputed:
    tasks: list[str] = field(default_factory=list)
    raised: list[int] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)


def record_settings(database: Database, settings: Settings, *, actor: str, reason: str) -> None:
    """A reason that comes late, as when `watch` saw the change first, stores the version again."""
    with database.recording("settings", actor=actor, reason=reason) as entry:
        changed = settings_in_force(entry.connection) != (text := settings.without_secrets())
        if changed or (reason and not recorded_rows(entry.connection, settings_versions)[-1]["reason"]):
            entry.add(settings_versions, settings=text)


def recompute(
    database: Database, settings: Settings, progress: Callable[[str], None], folder: Path
) -> Recomputed:
    """A task that fails is recorded as failed and tried again next time; the others go on."""
    with_files = tasks_with_files(settings)
    for task in with_files:
        check_files(database, task, folder)
    with database.reading() as connection:
        done, wanted = fingerprints(connection), current_fingerprints(connection, settings)
    outcome = Recomputed()
    due = [task for task in settings.tasks if done.get(task) != wanted[task]]
    for number, task in enumerate(due, 1):
        progress(f"Computing {task} ({number} of {len(due)})")
        try:
            if task in with_files:
                score_new_pairs(database, settings, task, progress)
            outcome.raised += _recompute_task(database, settings, task, wanted[task])
            outcome.tasks.append(task)
        except DatabaseUnavailableError:
            raise
        except UserError as error:
            outcome.failures[task] = str(error)
        except Exception as error:
            _log.exception("Computing %s failed", task)
            outcome.failures[task] = f"A fault in qcmonitor ({error!r}). Please report it."
        if task in outcome.failures:
            with database.writing() as connection:
                replace_results(connection, task, fingerprint="", failure=outcome.failures[task])
    return outcome


def _recompute_task(database: Database, settings: Settings, task: str, fingerprint: str) -> list[int]:
    results, details = [], []
    with database.reading() as connection:
        alerts = load_alerts(connection, tasks=[task])
        for analysis in analyse_task(connection, settings, task):
            results.append(result := assess(analysis, alerts))
            for rater, found in zip(analysis.scored, result.raters, strict=True):
                detail = rater_detail(analysis, rater, found, partial(texts_of, connection))
                details.append(
                    {"name": result.name, "rater": found.rater, "detail": detail.model_dump_json()}
                )
            del analysis  # before the next part's is made
    with database.recording("alerts", actor=MONITOR) as entry:
        text = TaskResults(results).model_dump_json()
        replace_results(entry.connection, task, fingerprint=fingerprint, results=text, rater_details=details)
        findings = [finding for result in results for finding in result.findings]
        return reconcile(entry, findings, tasks=[result.name for result in results], kinds=CHARTED_KINDS)
