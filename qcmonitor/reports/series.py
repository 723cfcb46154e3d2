"""Plots that run over a rater's pairs in order, with dates as tick labels and alerts marked."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, tzinfo

import numpy as np

from qcmonitor.arrays import Floats
from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.detail import Chart, Evidence, Rolling, Timeline
from qcmonitor.reports.canvas import (
    DASHED,
    DOTTED,
    INK,
    MUTED,
    ORANGE,
    PALE_ORANGE,
    SOLID,
    Canvas,
    Plot,
    Range,
    extent,
    ticks,
)
from qcmonitor.reports.formats import percent
from qcmonitor.roles import Reference
from qcmonitor.times import DAY, microseconds, moment
from qcmonitor.words import count, figure

_DATES = 5  # along the axis


@dataclass(frozen=True)
class Course:
    """The horizontal axis that a rater's plots share."""

    timeline: Timeline
    alerts: Sequence[Alert]
    zone: tzinfo
    noun: str = "Pairs"  # for the axis; "" leaves it unnamed
    height: int = 200

    def canvas(self, y: Range, y_ticks: dict[float, str], *, first: int = 1) -> Canvas:
        last = self.timeline.number[-1]
        room = 0.015 * (last - first)
        label = self.noun and f"{self.noun} in the order they were made"
        dates = self._dates(first, last)
        canvas = Canvas(
            (first - room, last + room), y, x_ticks=dates, y_ticks=y_ticks, x_label=label, height=self.height
        )
        shown = [alert for alert in self.alerts if self._number(alert.signalled_at) >= first]
        for alert in shown:
            if alert.onset_range:
                start, end = (max(self._number(at), first) for at in alert.onset_range)
                canvas.band((start, end), (y[0], y[0]), (y[1], y[1]), colour=PALE_ORANGE)
            if alert.onset_at and self._number(alert.onset_at) >= first:
                canvas.event(self._number(alert.onset_at), dashes=DOTTED)
            canvas.event(self._number(alert.signalled_at), "alert" if alert is shown[-1] else "")
        return canvas

    def _number(self, at: datetime) -> float:
        return float(np.interp(microseconds(at), self.timeline.time, self.timeline.number))

    def _dates(self, first: int, last: int) -> dict[float, str]:
        """Each date once, so that a burst shows as a long stretch under one date."""
        numbers, times = self.timeline.number, self.timeline.time
        rows = np.searchsorted(numbers, np.linspace(first, last, _DATES).round())
        form = "{0.day} {0:%b}" if times[-1] - times[rows[0]] < 360 * DAY else "{0:%b %Y}"
        found: dict[str, float] = {}
        for row in rows:
            found.setdefault(form.format(moment(times[row]).astimezone(self.zone)), numbers[row])
        return {number: text for text, number in found.items()}


def level_before(alerts: Sequence[Alert], rolling: Rolling, reference: Reference) -> float | None:
    """The figure before the latest alert, which for a new version of an algorithm is the old one's."""
    quoted = [alert.before for alert in alerts if alert.before and alert.reference == reference]
    return quoted[-1].estimate if quoted and not rolling.acceptance else None


def rolling_plot(
    course: Course, rolling: Rolling, *, name: str, minimum: float | None, reference: Reference
) -> Plot:
    before = level_before(course.alerts, rolling, reference)
    estimate, low, high = map(_array, (rolling.estimate, rolling.ci_low, rolling.ci_high))
    # The first windows are short, and their wide band would flatten the rest.
    bottom = extent(estimate, low[len(low) // 4 :], [minimum or 1, before or 1, 0.95], margin=0.12)[0]
    span = (max(bottom, -1.05), 1 + 0.03 * (1 - bottom))
    canvas = course.canvas(span, ticks((span[0], 1), percent if rolling.acceptance else figure, most=6))
    canvas.band(rolling.stop, low, high)
    canvas.line(rolling.stop, estimate)
    canvas.points(rolling.stop[-1:], estimate[-1:], size=6)
    if minimum:
        canvas.level(minimum)
    if before is not None:
        canvas.level(before, colour=MUTED, dashes=SOLID)
    known = estimate[np.isfinite(estimate)]
    if not len(known):
        return canvas.plot(f"Rolling {name}, which is undefined throughout.")
    start, lowest, end = figure(known[0]), figure(known.min()), figure(known[-1])
    return canvas.plot(f"Rolling {name}. It starts at {start}, is {lowest} at its lowest, and ends at {end}.")


def control_plot(course: Course, chart: Chart, *, name: str, shares: bool, from_zero: bool) -> Plot:
    value, lower, upper = map(_array, (chart.value, chart.lower, chart.upper))
    stop, outside = np.array(chart.stop), np.array(chart.signals)
    # Likewise the limits from the first, short baseline may run off the plot.
    late = slice(len(stop) // 3, None) if np.isfinite(upper[len(stop) // 3 :]).any() else slice(None)
    span = extent(value, lower[late], upper[late], [0], margin=0.1)
    span = (0 if from_zero else span[0], span[1])
    y_ticks = ticks((span[0], min(span[1], 1)), "{:.0%}".format) if shares else ticks(span)
    first = max(1, int(2 * stop[0] - stop[1]))
    canvas = course.canvas(span, y_ticks, first=first)
    middles = (stop[1:] + stop[:-1]) / 2
    steps = np.r_[stop[0], np.repeat(middles, 2), course.timeline.number[-1]]
    canvas.line(steps, np.repeat(_array(chart.centre), 2), colour=MUTED, width=0.9)
    limits = np.r_[np.repeat(lower, 2), np.nan, np.repeat(upper, 2)]
    canvas.line(np.r_[steps, np.nan, steps], limits, colour=INK, width=1, dashes=DASHED)
    canvas.line(stop, value, width=1.2)
    canvas.points(stop[~outside], value[~outside], size=4.5 if len(stop) < 50 else 3)
    canvas.points(stop[outside], value[outside], colour=ORANGE, marker="^", size=8 if len(stop) < 50 else 6)
    return canvas.plot(f"{name}: {count(len(stop), 'group')}, {outside.sum()} outside the limits.")


def evidence_plot(course: Course, evidence: Evidence) -> Plot:
    canvas = course.canvas((-0.04, 1.1), {0: "none", 1: "limit"})
    numbers, level = evidence.timeline.number, np.clip(evidence.level, 0, 1)
    canvas.band(numbers, np.zeros(len(level)), level)
    canvas.line(numbers, level, width=1.2)
    canvas.level(1)
    peak = "reached its limit" if level.max() >= 1 else "stayed under its limit"
    return canvas.plot(f"The evidence of a change, which has {peak}.")


@dataclass(frozen=True)
class Sparkline:
    """A word-sized trend, in a box of 100 by 30. It is inline, since a table may hold thousands."""

    path: str
    end: tuple[float, float]
    minimum: float | None
    alt: str


def sparkline(rolling: Rolling, *, bottom: float, minimum: float | None, window: int) -> Sparkline | None:
    """`bottom` is the value at the foot of the box, and 1 is at its top."""

    def height(value: float) -> float:
        return round(3 + 24 * min((1 - value) / (1 - bottom), 1), 1)

    known = [(stop, y) for stop, y in zip(rolling.stop, rolling.estimate, strict=True) if y is not None]
    if len(known) < 2:
        return None
    if known[-1][0] >= 2 * window:  # the first, short windows would read as a trend
        known = [point for point in known[:-2] if point[0] >= window] + known[-2:]
    known = known[:: -(len(known) // 50 + 1)][::-1]
    first, last = known[0][0], known[-1][0]
    points = [(round(2 + 94 * (stop - first) / (last - first), 1), height(y)) for stop, y in known]
    return Sparkline(
        path="M" + " ".join(f"{x:g},{y:g}" for x, y in points),
        end=points[-1],
        minimum=height(minimum) if minimum else None,
        alt=f"From {figure(known[0][1])} to {figure(known[-1][1])}",
    )


def _array(values: Sequence[float | None]) -> Floats:
    return np.array(values, dtype=float)
