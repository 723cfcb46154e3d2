"""What the report's first page says, arranged for the macros in `overview.html.j2`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from statistics import median

from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.detail import RaterDetail, Rolling
from qcmonitor.monitor.results import CHARTED_KINDS, RaterResult, Remark, State, TaskResult
from qcmonitor.monitor.snapshot import Snapshot
from qcmonitor.reports.canvas import Plot
from qcmonitor.reports.formats import capital
from qcmonitor.reports.sampling import Organisation, organisation
from qcmonitor.reports.series import Course, Sparkline, level_before, rolling_plot, sparkline
from qcmonitor.reports.wording import STATES, Label
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.figures import Figures

Details = Mapping[str, Mapping[str, RaterDetail]]  # by task, then by rater

MOST_PICTURES = 6  # beside alerts
MOST_CARDS = 12  # further open alerts are folded away
MOST_PAST_ALERTS = 50
_ROWS_UNFOLDED, _URGENT_ROWS = 80, 10  # past the first in all, each task shows only its most urgent raters
_YEAR, _SHORTEST_SPAN = timedelta(days=365.25), timedelta(weeks=4)
_URGENCY: dict[str, int] = {state: rank for rank, state in enumerate(State)}


@dataclass(frozen=True)
class Row:
    result: RaterResult
    reference: Reference | None
    figures: Figures | None
    trend: Sparkline | None


@dataclass(frozen=True)
class Table:
    task: TaskResult
    rows: list[Row]  # the most urgent first
    too_few: list[Row]  # those with too little data

    @cached_property
    def tones(self) -> Counter[str]:
        return Counter(STATES[result.state].tone for result in self.task.raters)

    @cached_property
    def standings(self) -> dict[Tier, Standing | None]:
        return {tier: _standing(tier, self) for tier in Tier}


@dataclass(frozen=True)
class Gap:
    """The raters who are in one state that is neither an alert nor an all-clear."""

    label: Label
    raters: dict[str, list[str]]  # by task


@dataclass(frozen=True)
class Standing:
    """How a tier does on one task, against the best reference that it has."""

    reference: Reference
    raters: int  # who have that figure
    of_raters: int
    median: float
    lowest: float
    highest: float
    reviewed_only: int  # how many of them have it on the reviewed items alone


@dataclass(frozen=True)
class TierSummary:
    tier: Tier
    raters: int
    labels: int
    tones: dict[str, int]  # raters, by the tone of their most urgent state


@dataclass(frozen=True)
class Budget:
    """The false alerts that the limits allow."""

    so_far: float
    team_a_year: float
    rater_a_year: float  # the median, over all of a rater's tasks


@dataclass(frozen=True)
class Overview:
    snapshot: Snapshot
    people: int
    alerts: list[Alert]  # open ones, the most urgent first
    further_alerts: list[Alert]  # open ones beyond those
    pictures: dict[int, tuple[Plot, str]]  # with a title, by alert
    past_alerts: list[Alert]  # the latest
    gaps: list[Gap]
    unjudged: int  # raters with too little data on every task
    remarks: list[tuple[str, Remark]]
    tiers: list[TierSummary]
    tables: list[Table]
    budget: Budget | None
    organisation: Organisation

    @property
    def compared_tiers(self) -> list[Tier]:
        return [tier for tier in Tier if any(table.standings[tier] for table in self.tables)]

    def unfolded(self, table: Table) -> int:
        """How many of a table's rows show before the reader asks for the rest."""
        if sum(len(one.rows) for one in self.tables) <= _ROWS_UNFOLDED:
            return len(table.rows)
        return min(table.tones["alert"] + table.tones["caution"], _URGENT_ROWS)


def overview(snapshot: Snapshot, details: Details) -> Overview:
    tables = [
        _table(task, details[task.name], snapshot.settings.monitoring.window) for task in snapshot.tasks
    ]
    alerts = sorted(snapshot.open_alerts, key=lambda a: (a.vanished, _URGENCY.get(a.kind, len(State)), -a.id))
    people = {result.rater for task in snapshot.tasks if not task.workflow.crowd for result in task.raters}
    return Overview(
        snapshot=snapshot,
        people=len(people),
        alerts=alerts[:MOST_CARDS],
        further_alerts=alerts[MOST_CARDS:],
        pictures={a.id: shown for a in alerts[:MOST_PICTURES] if (shown := _picture(a, snapshot, details))},
        past_alerts=[alert for alert in reversed(snapshot.alerts) if not alert.is_open][:MOST_PAST_ALERTS],
        gaps=_gaps(snapshot),
        unjudged=len(people - {row.result.rater for table in tables for row in table.rows}),
        remarks=[(task.name, remark) for task in snapshot.tasks for remark in task.remarks],
        tiers=[_tier(tier, tables) for tier in Tier],
        tables=tables,
        budget=_budget(snapshot),
        organisation=organisation(snapshot.tasks),
    )


def _picture(alert: Alert, snapshot: Snapshot, details: Details) -> tuple[Plot, str] | None:
    """The rolling figure that an alert's sentence quotes, or else the one that its rater is judged on."""
    detail = details.get(alert.task, {}).get(next(iter(alert.concerns), ""))
    if detail is None or alert.kind not in CHARTED_KINDS:
        return None
    task = next(task for task in snapshot.tasks if task.name == alert.task)
    for comparison in sorted(
        detail.comparisons, key=lambda comparison: comparison.reference != alert.reference
    ):
        rolling, reference = comparison.rolling, comparison.reference
        if rolling and (alert.kind == "independence" or not rolling.acceptance):
            name = "acceptance rate" if rolling.acceptance else task.metric_name
            course = Course(comparison.timeline, [alert], snapshot.settings.zone, noun="", height=160)
            minimum = task.minimum if alert.kind == "below_minimum" else None
            image = rolling_plot(course, rolling, name=name, minimum=minimum, reference=reference)
            key = (
                ", with the earlier level in grey"
                if level_before([alert], rolling, reference) is not None
                else ""
            )
            key = ", with the minimum dashed" if minimum else key
            figures = next(r for r in task.raters if r.rater == alert.concerns[0]).against[reference]
            blind = "" if figures.independent or rolling.acceptance else " on blind reads"
            return image, f"{capital(name)} against {reference.phrase}{blind}{key}"
    return None


def _budget(snapshot: Snapshot) -> Budget | None:
    """Raters come and go, so the team's pace is its work over the whole study, not the sum of theirs."""
    parts, every = (
        Counter(task.task for task in snapshot.tasks),
        snapshot.settings.monitoring.false_alert_every,
    )
    allowed: dict[str, float] = {}
    for task in snapshot.tasks:
        for result in task.raters:
            if result.checked:
                allowed[result.rater] = (
                    allowed.get(result.rater, 0) + result.checked / parts[task.task] / every
                )
    if not allowed:
        return None
    span = max(r.last_label_at for r in snapshot.raters) - min(r.first_label_at for r in snapshot.raters)
    years, total = max(span, _SHORTEST_SPAN) / _YEAR, sum(allowed.values())
    return Budget(total, total / years, median(allowed.values()) / years)


def _gaps(snapshot: Snapshot) -> list[Gap]:
    gaps = {state: Gap(label, {}) for state, label in STATES.items() if label.tone == "caution"}
    for result in snapshot.raters:
        if result.state in gaps:
            gaps[result.state].raters.setdefault(result.task, []).append(result.rater)
    return [gap for gap in gaps.values() if gap.raters]


def _table(task: TaskResult, details: Mapping[str, RaterDetail], window: int) -> Table:
    main = {rater: detail.comparisons[0] for rater, detail in details.items() if detail.comparisons}
    trends: dict[str, Rolling] = {}
    for result in task.raters:
        if result.state != State.TOO_FEW_PAIRS and (shown := main.get(result.rater)) and shown.rolling:
            trends[result.rater] = shown.rolling
    # One scale for the whole table, so that trends can be compared. Early, short windows do not set it.
    settled = [y for t in trends.values() for y in t.estimate[len(t.estimate) // 4 :] if y is not None]
    bottom = min(*settled, task.minimum or 1, 0.9)

    table = Table(task, [], [])
    for result in sorted(task.raters, key=lambda result: _URGENCY[result.state]):
        trend = None
        if rolling := trends.get(result.rater):
            minimum = None if rolling.acceptance else task.minimum
            trend = sparkline(rolling, bottom=bottom, minimum=minimum, window=window)
        reference = main[result.rater].reference if result.rater in main else None
        row = Row(result, reference, result.against.get(reference) if reference else None, trend)
        (table.too_few if result.state == State.TOO_FEW_PAIRS else table.rows).append(row)
    return table


def _tier(tier: Tier, tables: list[Table]) -> TierSummary:
    tasks = [table.task for table in tables if not table.task.workflow.crowd]  # a pooled answer is nobody's
    results = [result for task in tasks for result in task.raters if result.tier == tier.word]
    worst = {r.rater: STATES[r.state].tone for r in sorted(results, key=lambda r: -_URGENCY[r.state])}
    # The parts of one task hold the same labels.
    labels = {task.task: task.labels_by_tier.get(tier.word, 0) for task in tasks}
    return TierSummary(tier, len(worst), sum(labels.values()), Counter(worst.values()))


def _standing(tier: Tier, table: Table) -> Standing | None:
    for reference in Reference:
        found = [
            row.figures
            for row in table.rows
            if row.result.tier == tier.word and row.reference == reference and row.figures
        ]
        if values := [f.estimate for f in found if f.independent and f.estimate is not None]:
            partial = sum(figures.reviewed_only for figures in found)
            members = sum(result.tier == tier.word for result in table.task.raters)
            return Standing(
                reference, len(values), members, median(values), min(values), max(values), partial
            )
    return None
