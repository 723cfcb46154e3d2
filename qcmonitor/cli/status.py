"""How the last cycle's results are shown on a terminal."""

from collections.abc import Sequence
from itertools import groupby
from textwrap import fill

from qcmonitor.cli.output import show, show_table, tell
lazy from qcmonitor.config import Settings
lazy from qcmonitor.config.base import duration_words
lazy from qcmonitor.monitor.results import RaterResult, State, TaskResult
lazy from qcmonitor.monitor.snapshot import Snapshot
lazy from qcmonitor.words import count, figure, listed

_MOST_LISTED = 10  # reasons for one task, and raters with too few pairs


def warn_of_missing_results(snapshot: Snapshot) -> None:
    """For every command whose output comes from the last cycle, so that silence is not read as good news."""
    for task, why in snapshot.failures.items():
        tell(f"{task} was not computed. {why}")
    if snapshot.out_of_date:
        tell(f"Not up to date: {', '.join(snapshot.out_of_date)}. Run `qcmonitor run`.")


def show_status(snapshot: Snapshot, *, everyone: bool) -> None:
    simulated = " (simulated data)" if snapshot.settings.simulated else ""
    alerts = count(len(snapshot.open_alerts), "open alert")
    show(f"{snapshot.settings.name}{simulated}: {count(snapshot.labels, 'label')}, {alerts}")
    for _, grouped in groupby(snapshot.tasks, key=lambda result: result.task):
        parts = list(grouped)
        for part in parts:
            _show_part(part, everyone)
        raters = _most_urgent_first([rater for part in parts for rater in part.raters])
        _show_reasons(raters)
        notes = [remark.summary for part in parts for remark in part.remarks]
        for note in dict.fromkeys([*notes, *_who_has_stopped(raters, snapshot.settings)]):
            show(fill(f"Note: {note}", 100, subsequent_indent="  "))
    if any(rater.state is State.OK for rater in snapshot.raters):
        show(f"\nLatest: the figure on the latest {snapshot.settings.monitoring.window} pairs.")
        show("Visible drop: the smallest fall that those pairs could have shown.")


def _most_urgent_first(raters: Sequence[RaterResult]) -> list[RaterResult]:
    return sorted(raters, key=lambda rater: list(State).index(rater.state))


def _show_part(part: TaskResult, everyone: bool) -> None:
    show(f"\n{part.name}" + (f" (minimum {part.minimum:g})" if part.minimum else ""))
    if not part.raters:
        show("No labels yet.")
        return
    judged = [rater for rater in part.raters if rater.state is not State.TOO_FEW_PAIRS]
    others = len(part.raters) - len(judged)
    fold = not everyone and others > _MOST_LISTED
    headings = ["rater", "tier", "state", "against", "pairs", part.metric_name, "95% interval", "latest"]
    show_table([*headings, "visible drop"], map(_row, _most_urgent_first(judged if fold else part.raters)))
    if fold:
        show(f"and {others:,} raters with too few pairs (--all lists them)")


def _show_reasons(raters: Sequence[RaterResult]) -> None:
    """The reason for each state that calls for a person. Raters who share a reason share a line."""
    urgent = list(State)[: list(State).index(State.OK)]
    sharing: dict[str, list[RaterResult]] = {}
    for rater in raters:
        if rater.state in urgent:
            sharing.setdefault(rater.reason, []).append(rater)
    in_parts = len({rater.task for rater in raters}) > 1
    for reason, own in list(sharing.items())[:_MOST_LISTED]:
        who = listed(list(dict.fromkeys(rater.rater for rater in own)))
        where = f" on {own[0].task}" if in_parts and len(own) == 1 else ""
        line = reason if reason.startswith(f"{who} ") else f"{who}{where}: {reason}"
        show(fill(line, 100, initial_indent="* ", subsequent_indent="  "))
    if len(sharing) > _MOST_LISTED:
        show("The report and --json give the other raters' reasons.")


def _who_has_stopped(raters: Sequence[RaterResult], settings: Settings) -> list[str]:
    """A rater who has left keeps their last state, which says nothing about today's work."""
    patience = settings.monitoring.unchecked_after
    newest = max((rater.last_label_at for rater in raters), default=None)
    names = sorted({r.rater for r in raters if newest and newest - r.last_label_at > patience})
    if not 0 < len(names) <= len({r.rater for r in raters}) / 2:  # a team may well work in bursts
        return []
    return [f"{listed(names)} made no label in the last {duration_words(patience)} of this task's work."]


def _row(rater: RaterResult) -> list[object]:
    row: list[object] = [rater.rater, rater.tier, rater.state.replace("_", " "), rater.judged_against]
    if rater.judged_against is None:
        return [*row, None, None, None, None, None]
    figures = rater.against[rater.judged_against]
    shown = figures.blind or figures
    interval = None if shown.ci_low is None else f"{figure(shown.ci_low)} to {figure(shown.ci_high)}"
    latest = figure(figures.latest.estimate) if figures.latest and figures.independent else None
    visible = rater.detectable_drop if rater.state is State.OK else None
    drop = figure(max(visible, 0.01)) if visible else None  # 0.00 would promise too much
    if visible and visible >= (shown.estimate or 0):
        drop = "none"
    return [*row, shown.pairs, figure(shown.estimate), interval, latest, drop]
