"""Everything that a cycle works out about one task, from what is stored alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from sqlalchemy import Connection

from qcmonitor.charts.signals import Kind, Restart, Signal
from qcmonitor.config import Settings
from qcmonitor.config.settings import name_key
from qcmonitor.monitor.alerts import Alert, load_alerts
from qcmonitor.monitor.analysis import Analysis, Question, analyse
from qcmonitor.monitor.diagnosis import diagnose, remark
from qcmonitor.monitor.new_categories import added_categories, first_uses, from_first_use, restart_remark
from qcmonitor.monitor.outlines.analysis import analyse_outlines
from qcmonitor.monitor.questions import load_questions
from qcmonitor.monitor.recovery import recoveries
from qcmonitor.monitor.reliability import figures_against
from qcmonitor.monitor.results import CHARTED_KINDS, RaterResult, TaskResult
from qcmonitor.monitor.states import in_crowd, judge, unchecked_times
from qcmonitor.roles import Reference, Tier
from qcmonitor.store.alerts import rebaselines, recorded_rows
from qcmonitor.store.labels import NOW, TaskLabels
from qcmonitor.times import DAY, microseconds, moment

_SHORTEST_PACE = 7 * DAY  # one day's burst says little about a year


def analyse_task(
    connection: Connection,
    settings: Settings,
    task: str,
    *,
    up_to: int = NOW,
    stored: TaskLabels | None = None,
) -> Iterator[Analysis]:
    """One analysis for each scored part of the task, from what was recorded up to an entry of the trail.

    Each is made as it is asked for, as `load_questions` does, so keep the connection open until the last.
    """
    alerts = load_alerts(connection, up_to=up_to, tasks=[task])
    marks = [
        (row["rater"], row["starts_at"])
        for row in recorded_rows(connection, rebaselines, up_to=up_to)
        if row["task"] == task
    ]
    added = added_categories(connection, settings, task, up_to=up_to)

    def analysis_of(question: Question) -> Analysis:
        uses = first_uses(question, added)
        restarts = _restarts(question, settings, alerts, [*marks, *((None, at) for at in uses.values())])
        if question.scale.files:
            analysis: Analysis = analyse_outlines(connection, question, settings, restarts)
        else:
            analysis = analyse(question, settings, restarts)
        remarks = [restart_remark(category, at, settings) for category, at in uses.items()]
        return from_first_use(replace(analysis, remarks=[*analysis.remarks, *remarks]))

    return map(analysis_of, load_questions(connection, settings, task, up_to=up_to, stored=stored))


def assess(analysis: Analysis, alerts: Sequence[Alert] = ()) -> TaskResult:
    question, scale, reads = analysis.question, analysis.scale, analysis.reads
    detection = analysis.detection  # first, while least else is in memory
    return TaskResult(
        name=question.name,
        task=question.task,
        scale=scale.task.scale,
        metric=scale.metric,
        metric_name=scale.metric_name,
        categories=list(scale.categories),
        unit=scale.task.unit,
        minimum=scale.task.minimum,
        labels_by_tier={tier.word: int((reads.tier == tier).sum()) for tier in Tier},
        last_received_at=None if question.last_received_at is None else moment(question.last_received_at),
        workflow=question.workflow,
        raters=[_rater_result(analysis, rater) for rater in analysis.reads_of],
        findings=[diagnose(analysis, signal) for signal in detection.signals if _counts(analysis, signal)],
        remarks=[*analysis.remarks, *(remark(analysis, note) for note in detection.notes)],
        recoveries=recoveries(analysis, alerts),
    )


def _counts(analysis: Analysis, signal: Signal) -> bool:
    """An untrained observer is not expected to reach the minimum alone."""
    if signal.kind != "below_minimum" or signal.rater is None:
        return True
    return not in_crowd(analysis, analysis.tier_of(signal.rater))


def _rater_result(analysis: Analysis, rater: int) -> RaterResult:
    reads, rows = analysis.reads, analysis.reads_of[rater]
    tier, times = analysis.tier_of(rater), reads.time[rows]
    against = {reference: figures_against(analysis, rater, reference) for reference in analysis.scored[rater]}
    judgement = judge(analysis, rater, tier, times, against)
    trace = analysis.detection.traces.get(rater)
    checked = trace.checked if trace else 0
    with_gold = analysis.pairs.get(Reference.EXPERT)
    a_year = checked * 365.25 * DAY / max(reads.time[-1] - times[0], _SHORTEST_PACE)
    unchecked = unchecked_times(analysis, rater, times)
    return RaterResult(
        task=analysis.question.name,
        rater=analysis.question.raters[rater],
        tier=tier.word,
        state=judgement.state,
        reason=judgement.reason,
        judged_against=judgement.against,
        detectable_drop=judgement.detectable_drop,
        against=against,
        labels=len(rows),
        awaiting_gold=int(
            (reads.tier[rows] != Tier.EXPERT).sum() - (len(with_gold.of_rater(rater)) if with_gold else 0)
        ),
        first_label_at=times[0],
        last_label_at=times[-1],
        checked=checked,
        unchecked=len(unchecked),
        unchecked_since=unchecked[0] if len(unchecked) else None,
        learning=trace.learning if trace else 0,
        chart_level=trace.level[-1] if trace and len(trace.level) else 0,
        false_alerts_a_year=a_year / analysis.design.false_alert_every,
    )


def _restarts(
    question: Question, settings: Settings, alerts: Sequence[Alert], marks: Sequence[tuple[str | None, int]]
) -> list[Restart]:
    codes = {name_key(name): code for code, name in enumerate(question.raters)}

    def raters(names: Sequence[str]) -> list[int | None]:
        keys = [name_key(settings.person(name)) for name in names]
        return [codes[key] for key in keys if key in codes] if names else [None]

    found = [Restart(at - 1, rater, True) for name, at in marks for rater in raters([name] if name else [])]
    for alert in alerts:
        if alert.task == question.name and alert.covers_until and alert.kind in CHARTED_KINDS:
            ended_at = microseconds(alert.covers_until)
            found += [
                Restart(ended_at, rater, False, cast(Kind, alert.kind)) for rater in raters(alert.concerns)
            ]
    return sorted(found, key=lambda restart: restart.at)
