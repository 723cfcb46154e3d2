"""A category that joins a running trial changes what every answer means, so the charts must learn anew."""

import json
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from qcmonitor.config import Settings
from qcmonitor.monitor.analysis import Analysis, Question
from qcmonitor.monitor.results import Remark
from qcmonitor.store.alerts import recorded_rows
from qcmonitor.store.settings import settings_versions
from qcmonitor.times import microseconds, moment
from qcmonitor.words import day

_IN_USE = 10  # labels
_REMARK = "new_category"


def added_categories(connection: Connection, settings: Settings, task: str, *, up_to: int) -> set[str]:
    """Those that a stored version of the settings lacked, where it had no others."""
    now, added = set(settings.tasks[task].categories), set()
    for row in recorded_rows(connection, settings_versions, up_to=up_to):
        then = set(json.loads(row["settings"])["tasks"].get(task, {}).get("categories", ()))
        if then and then < now:
            added |= now - then
    return added


def first_uses(question: Question, added: set[str]) -> dict[str, int]:
    """When each added category came into use.

    A rare answer that was merely missing from the list changes nothing. It is told from a new one by its
    pace: at that of its first ten labels, a new one would have had ten before.
    """
    found = {}
    for category, code in question.scale.declared.items():
        if category not in added:
            continue
        rows = np.flatnonzero(question.reads.value == code)
        if len(rows) >= _IN_USE and rows[0] > rows[_IN_USE - 1] - rows[0]:
            found[category] = int(question.reads.time[rows[0]])
    return found


def restart_remark(category: str, at: int, settings: Settings) -> Remark:
    summary = (
        f"The new category “{category}” came into use on {day(at, settings.zone)}, so the charts started "
        "afresh then. Figures on all pairs mix the old scale with the new."
    )
    return Remark(kind=_REMARK, rater=None, at=moment(at), summary=summary)


def scored_from(analysis: Analysis) -> int | None:
    """For an option that joined a multilabel task, when it came into use."""
    if analysis.settings.tasks[analysis.question.task].scale != "multilabel":
        return None
    return next((microseconds(r.at) for r in analysis.remarks if r.kind == _REMARK and r.at), None)


def from_first_use(analysis: Analysis) -> Analysis:
    """A label made before an option existed says nothing about it, so it gives that option no pair."""
    if (start := scored_from(analysis)) is None:
        return analysis
    since = day(start, analysis.settings.zone)
    summary = f"{analysis.question.name} is scored on the labels made since {since}, when it came into use."
    return replace(
        analysis,
        pairs={
            name: kept for name, pairs in analysis.pairs.items() if len(kept := pairs[pairs.time >= start])
        },
        remarks=[
            r.model_copy(update={"summary": summary}) if r.kind == _REMARK else r for r in analysis.remarks
        ],
    )
