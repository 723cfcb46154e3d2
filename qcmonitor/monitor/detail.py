"""What a rater's page plots and lists, kept small enough to store.

Raters work in bursts, so series run over the pair's number, counted from 1 in the rater's own order.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.charts.display import BASELINES, ControlChart, Groups
from qcmonitor.charts.signals import Trace
from qcmonitor.config import Task
from qcmonitor.config.settings import FIRST_WINDOW
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.outlines.detail import Outlines, as_sizes, worst_outlines
from qcmonitor.monitor.results import RaterResult, State
from qcmonitor.reads import Pairs
from qcmonitor.roles import Reference
from qcmonitor.scales.figures import Figures, Moment, Record
from qcmonitor.stats.rolling import rolling_mean

MOST_POINTS = 120  # of a line or a control chart
MOST_DOTS = 200  # of a scatter plot
MOST_DISAGREEMENTS = 8
LARGEST_GROUP = 100

Series = list[float | None]  # NaN is stored as null, and so comes back as None


class Timeline(Record):
    """When some of the numbered pairs or labels were made, the first and the last among them."""

    number: list[int]
    time: list[int]  # microseconds since 1970


class Rolling(Record):
    acceptance: bool  # the share of identical answers, in place of the metric, where reads are assisted
    stop: list[int]
    estimate: Series
    ci_low: Series
    ci_high: Series


class Chart(Record):
    """The latest points of a `ControlChart`."""

    stop: list[int]
    value: Series
    centre: Series
    lower: Series
    upper: Series
    signals: list[bool]


class Dots(Record):
    """An even sample of the pairs, for a Bland-Altman plot."""

    time: list[int]
    mean: list[float]
    difference: list[float]


class Disagreement(Record):
    item: str
    at: Moment
    answer: str
    reference: str


class Comparison(Record):
    """A rater against one reference."""

    reference: Reference
    timeline: Timeline
    rolling: Rolling | None
    group_size: int
    charts: dict[str, Chart]  # only those that have limits
    disagreements: int
    latest_disagreements: list[Disagreement]
    cells: list[tuple[int, int, int]] = []  # the reference's class, the rater's, and how many pairs
    dots: Dots | None = None
    outlines: list[Outlines] | None = None  # for masks, in place of the latest disagreements


class Evidence(Record):
    """The chart that raises alerts, with the highest level of each stretch of labels."""

    timeline: Timeline
    level: list[float]


class RaterDetail(Record):
    task: str
    rater: str
    comparisons: list[Comparison] = []  # the one that the state rests on comes first
    evidence: Evidence | None = None


@dataclass(frozen=True)
class _Picture:
    disagrees: Bools
    cells: list[tuple[int, int, int]] = field(default_factory=list)
    dots: Dots | None = None


@dataclass(frozen=True)
class _View:
    """What differs by scale."""

    error: Callable[[Floats, Floats], Floats]  # what is charted, from the value and its reference
    charts: Callable[[Groups], dict[str, ControlChart]]
    picture: Callable[[Pairs, Figures, Task], _Picture]


def _table(pairs: Pairs, figures: Figures, task: Task) -> _Picture:
    size = len(task.categories)
    cells, counts = np.unique((pairs.reference * size + pairs.value).astype(int), return_counts=True)
    listed = [(cell // size, cell % size, n) for cell, n in zip(cells.tolist(), counts.tolist(), strict=True)]
    return _Picture(pairs.value != pairs.reference, cells=listed)


def _scatter(pairs: Pairs, figures: Figures, task: Task) -> _Picture:
    difference, some = pairs.value - pairs.reference, _spaced(0, len(pairs) - 1, MOST_DOTS)
    mean = pairs.reference[some] + difference[some] / 2
    dots = Dots(time=pairs.time[some].tolist(), mean=mean.tolist(), difference=difference[some].tolist())
    return _Picture(np.abs(difference) > notable_difference(figures, task) * (1 + 1e-9), dots=dots)


def _sizes(pairs: Pairs, figures: Figures, task: Task) -> _Picture:
    return _Picture(np.zeros(len(pairs), bool), dots=_scatter(as_sizes(pairs), figures, task).dots)


def notable_difference(figures: Figures, task: Task) -> float:
    """Two measurements disagree beyond what is acceptable, or else beyond twice the rater's usual scatter."""
    return task.acceptable_difference or 2 * (figures.sd or 0)


_CATEGORIES = _View(
    error=lambda value, reference: (value != reference).astype(float),
    charts=lambda groups: {
        "mismatch": groups.mismatches(),
        "mismatch_ewma": groups.mismatches(smoothed=True),
    },
    picture=_table,
)
_MEASUREMENTS = _View(
    error=np.subtract,
    charts=lambda groups: {
        "mean": groups.means(),
        "mean_ewma": groups.means(smoothed=True),
        "spread": groups.spreads(),
    },
    picture=_scatter,
)
_MASKS = _View(
    error=lambda value, reference: np.abs(value - reference),
    charts=lambda groups: {"lost": groups.means(), "lost_ewma": groups.means(smoothed=True)},
    picture=_sizes,
)
_VIEWS = {"nominal": _CATEGORIES, "ordinal": _CATEGORIES, "continuous": _MEASUREMENTS, "mask": _MASKS}


def rater_detail(
    analysis: Analysis, rater: int, result: RaterResult, texts: Callable[[Ints], dict[int, str]]
) -> RaterDetail:
    """`texts` gives the names of items and subjects by their identifiers."""
    signalled = [s.reference for s in analysis.detection.signals if rater in (s.rater, *s.among)]
    shown = {
        reference: _comparison(analysis, rater, reference, result.against[reference], texts)
        for reference in dict.fromkeys([_main_reference(result), *signalled])
        if reference is not None and reference in result.against
    }
    if shown and not any(comparison.charts for comparison in shown.values()):
        # Gold is scarce, so a reference with more pairs may have charts to show.
        fullest = max(result.against, key=lambda reference: result.against[reference].pairs)
        if fullest not in shown and result.against[fullest].pairs > analysis.settings.monitoring.window:
            shown[fullest] = _comparison(analysis, rater, fullest, result.against[fullest], texts)
    evidence = _evidence(analysis.detection.traces.get(rater))
    return RaterDetail(task=result.task, rater=result.rater, comparisons=[*shown.values()], evidence=evidence)


def _main_reference(result: RaterResult) -> Reference | None:
    if result.state is State.ASSISTED_ONLY:
        return next(reference for reference, figures in result.against.items() if not figures.independent)
    return result.judged_against or next(iter(result.against), None)


def _comparison(
    analysis: Analysis,
    rater: int,
    reference: Reference,
    figures: Figures,
    texts: Callable[[Ints], dict[int, str]],
) -> Comparison:
    scale = analysis.scale
    view, scored = _VIEWS[scale.task.scale], analysis.scored[rater][reference]
    # These include the pairs whose consensus is now tied, which the charts keep and the estimates drop.
    pairs = analysis.pairs[reference].of_rater(rater)
    group_size = min(max(analysis.settings.monitoring.window // 2, FIRST_WINDOW), LARGEST_GROUP)
    picture = view.picture(scored, figures, scale.task)
    latest = np.flatnonzero(picture.disagrees)[: -MOST_DISAGREEMENTS - 1 : -1]
    items = analysis.reads.item[scored.read[latest]]
    names = texts(items) if len(items) else {}
    return Comparison(
        reference=reference,
        timeline=_timeline(pairs.time, _spaced(0, len(pairs) - 1, MOST_POINTS)),
        rolling=_rolling(analysis, scored, np.flatnonzero(~np.isnan(pairs.reference)) + 1),
        group_size=group_size,
        charts=_charts(analysis, rater, pairs, view, group_size),
        disagreements=int(picture.disagrees.sum()),
        latest_disagreements=[
            Disagreement(
                item=names[item],
                at=scored.time[row],
                answer=scale.text(scored.value[row]),
                reference=scale.text(scored.reference[row]),
            )
            for row, item in zip(latest, items.tolist(), strict=True)
        ],
        cells=picture.cells,
        dots=picture.dots,
        outlines=worst_outlines(analysis, scored, texts),
    )


def _rolling(analysis: Analysis, pairs: Pairs, numbers: Ints) -> Rolling | None:
    """The metric on the blind reads, where there are enough, and else the acceptance rate on the others."""
    acceptance = int(pairs.blind.sum()) <= FIRST_WINDOW
    if not pairs.blind.all() or acceptance:
        pairs, numbers = pairs[pairs.blind != acceptance], numbers[pairs.blind != acceptance]
    if len(pairs) <= FIRST_WINDOW:
        return None
    window = analysis.settings.monitoring.window
    # Neighbouring windows share most of their pairs, so a few points to a window draw the whole line.
    stops = _spaced(FIRST_WINDOW, len(pairs), min(max(6 * len(pairs) // window, 40), MOST_POINTS))
    both = analysis.compared(pairs)
    if acceptance:
        same = (pairs.value == pairs.reference).astype(float)
        band = rolling_mean(same, window=window, stops=stops, weight=both.weight, subject=both.subject)
    else:
        band = analysis.scale.rolling(both, window, stops)
    rounded = {name: values.round(3).tolist() for name, values in vars(band).items()}
    return Rolling(acceptance=acceptance, stop=numbers[stops - 1].tolist(), **rounded)


def _charts(analysis: Analysis, rater: int, pairs: Pairs, view: _View, size: int) -> dict[str, Chart]:
    rebaselines = [r.at for r in analysis.restarts if r.new_baseline and r.rater in (None, rater)]
    start = int(np.searchsorted(pairs.time, max(rebaselines), side="right")) if rebaselines else 0
    if len(pairs) - start <= size * (BASELINES[0][0] + 1):
        return {}
    pairs = pairs[start:]
    groups = Groups(
        view.error(pairs.value, pairs.first_reference),
        size=size,
        false_signal_every=analysis.design.false_alert_every,
        weight=pairs.weight,
        subject=analysis.reads.subject[pairs.read],
    )
    shown = slice(-MOST_POINTS, None)
    return {
        name: Chart(
            **{key: values[shown].tolist() for key, values in vars(chart).items() if key != "stop"},
            stop=(start + chart.stop[shown]).tolist(),
            signals=chart.signals[shown].tolist(),
        )
        for name, chart in view.charts(groups).items()
        if np.isfinite(chart.upper).any()
    }


def _evidence(trace: Trace | None) -> Evidence | None:
    if trace is None or len(trace.time) <= FIRST_WINDOW or (trace.learning and not trace.level.any()):
        return None
    ends = _spaced(0, len(trace.time) - 1, 2 * MOST_POINTS)
    peaks = np.maximum.reduceat(trace.level, np.r_[0, ends[:-1] + 1])
    return Evidence(timeline=_timeline(trace.time, ends), level=peaks.round(3).tolist())


def _timeline(time: Ints, rows: Ints) -> Timeline:
    return Timeline(number=(rows + 1).tolist(), time=time[rows].tolist())


def _spaced(first: int, last: int, most: int) -> Ints:
    return np.linspace(first, last, min(most, last - first + 1)).round().astype(np.int64)
