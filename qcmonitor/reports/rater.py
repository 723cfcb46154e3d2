"""What a rater's page shows on one task, arranged for the macros in `rater.html.j2`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from qcmonitor.config import Settings, Task
from qcmonitor.config.settings import FIRST_WINDOW
from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.detail import Comparison, RaterDetail, notable_difference
from qcmonitor.monitor.results import CHARTED_KINDS, RaterResult, TaskResult
from qcmonitor.reports.canvas import Plot
from qcmonitor.reports.comparison import bland_altman, confusion_matrix
from qcmonitor.reports.masks import overlay_plot
from qcmonitor.reports.series import Course, control_plot, evidence_plot, rolling_plot
from qcmonitor.scales.figures import Figures
from qcmonitor.times import microseconds


@dataclass(frozen=True)
class _Shown:
    """What a scale's picture is made from."""

    task: TaskResult
    settings: Task
    comparison: Comparison
    figures: Figures
    since: int | None  # the earliest onset of an open alert


def _confusion(shown: _Shown) -> dict[str, object]:
    table = np.zeros((len(shown.task.categories),) * 2)
    for reference, answer, pairs in shown.comparison.cells:
        table[reference, answer] = pairs
    return {"matrix": confusion_matrix(table, shown.task.categories)}


def _scatter(shown: _Shown) -> dict[str, object]:
    dots, figures, image = shown.comparison.dots, shown.figures, None
    if dots and len(dots.time) >= FIRST_WINDOW:
        image = bland_altman(
            dots.mean,
            dots.difference,
            bias=figures.bias,
            lower=figures.lower_limit,
            upper=figures.upper_limit,
            acceptable=shown.settings.acceptable_difference,
            marked=np.array(dots.time) >= shown.since if shown.since else None,
        )
    return {
        "image": image,
        "marked": shown.since is not None,
        "acceptable": shown.settings.acceptable_difference,
        "notable": notable_difference(figures, shown.settings),
    }


def _overlays(shown: _Shown) -> dict[str, object]:
    overlays = [(pair, overlay_plot(pair)) for pair in shown.comparison.outlines or []]
    return _scatter(shown) | {"overlays": overlays}


@dataclass(frozen=True)
class _ScalePlots:
    template: str  # with the macros `tiles`, `picture`, `disagreement`, `headings` and `cells`
    picture: Callable[[_Shown], dict[str, object]]


_CATEGORIES = _ScalePlots("scale_categories.html.j2", _confusion)
_SCALES = {
    "nominal": _CATEGORIES,
    "ordinal": _CATEGORIES,
    "continuous": _ScalePlots("scale_measurements.html.j2", _scatter),
    "mask": _ScalePlots("scale_masks.html.j2", _overlays),
}


@dataclass(frozen=True)
class _ChartStyle:
    title: str
    caption: str
    shares: bool = False
    from_zero: bool = False


_SMOOTHED = "A moving average of the groups that favours the recent ones. It shows small, lasting changes."
_CHARTS = {
    "mismatch": _ChartStyle(
        "Mismatches in each group (Shewhart)",
        "The share of answers that differ from the reference.",
        True,
        True,
    ),
    "mismatch_ewma": _ChartStyle("Mismatches, smoothed (EWMA)", _SMOOTHED, True, True),
    "mean": _ChartStyle("Mean difference in each group (Shewhart)", "The rater minus the reference."),
    "mean_ewma": _ChartStyle("Mean difference, smoothed (EWMA)", _SMOOTHED),
    "lost": _ChartStyle(
        "1 − Dice in each group (Shewhart)", "Higher is worse. Two empty masks count as 0.", from_zero=True
    ),
    "lost_ewma": _ChartStyle("1 − Dice, smoothed (EWMA)", _SMOOTHED, from_zero=True),
    "spread": _ChartStyle(
        "Scatter in each group (Shewhart)",
        "The SD of the differences. One wild measurement can lift a group over the limit.",
        from_zero=True,
    ),
}


@dataclass(frozen=True)
class Against:
    comparison: Comparison
    figures: Figures
    rolling: Plot | None
    minimum: float | None  # where it applies to this reference
    charts: list[tuple[Plot, str, str]]  # with a title and a caption
    picture: dict[str, object]


@dataclass(frozen=True)
class Section:
    task: TaskResult
    result: RaterResult
    template: str
    alerts: Sequence[Alert]
    against: list[Against]
    evidence: Plot | None


def section(
    task: TaskResult,
    result: RaterResult,
    detail: RaterDetail | None,
    alerts: Sequence[Alert],
    settings: Settings,
) -> Section:
    """Draws the plots. `alerts` are those that concern this rater on this task, closed ones included."""
    plots, zone = _SCALES[task.scale], settings.zone
    detail = detail or RaterDetail(task=task.name, rater=result.rater)
    since = min((microseconds(a.onset_at) for a in alerts if a.onset_at and a.is_open), default=None)
    charted = [alert for alert in alerts if alert.kind in CHARTED_KINDS]
    against = []
    for comparison in detail.comparisons:
        course, figures = Course(comparison.timeline, charted, zone), result.against[comparison.reference]
        rolling = minimum = None
        if comparison.rolling:
            if comparison.reference == result.judged_against and not comparison.rolling.acceptance:
                minimum = task.minimum
            name = "acceptance rate" if comparison.rolling.acceptance else task.metric_name
            rolling = rolling_plot(
                course, comparison.rolling, name=name, minimum=minimum, reference=comparison.reference
            )
        charts = []
        for kind, chart in comparison.charts.items():
            style = _CHARTS[kind]
            image = control_plot(
                course, chart, name=style.title, shares=style.shares, from_zero=style.from_zero
            )
            charts.append((image, style.title, style.caption))
        picture = plots.picture(_Shown(task, settings.tasks[task.task], comparison, figures, since))
        against.append(Against(comparison, figures, rolling, minimum, charts, picture))
    evidence = None
    if detail.evidence:
        changes = [alert for alert in alerts if alert.kind in ("drift", "independence")]
        evidence = evidence_plot(Course(detail.evidence.timeline, changes, zone, "Labels"), detail.evidence)
    return Section(task, result, plots.template, alerts, against, evidence)
