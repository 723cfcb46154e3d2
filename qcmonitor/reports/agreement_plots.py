"""The pictures on the page of agreement statistics."""

from dataclasses import dataclass
from math import isfinite

import numpy as np
import scipy

from qcmonitor.reports.canvas import BLUE, DASHED, INK, MUTED, ORANGE, PALE_BLUE, Canvas, Plot, extent
from qcmonitor.reports.comparison import bland_altman
from qcmonitor.stats.catalogue import Request
from qcmonitor.stats.limits_of_agreement import Limits, differences
from qcmonitor.stats.results import Floats

MOST_POINTS = 2000


@dataclass(frozen=True)
class Picture:
    image: Plot
    title: str
    caption: str


def limits_picture(request: Request, limits: Limits) -> Picture:
    first, second = request.table.raters
    size, y = differences(*_thinned(request), unit=request.unit, against=request.against)
    bias, lower, upper = (v if isfinite(v) else None for v in (limits.bias, limits.lower, limits.upper))
    acceptable = request.acceptable
    if request.unit == "ratio":
        bias, lower, upper, acceptable = (v and float(np.log(v)) for v in (bias, lower, upper, acceptable))
    y_label, what = {
        "difference": ("Difference", f"{second} minus {first}"),
        "percent": ("Difference (%)", f"{second} minus {first}, as a percentage"),
        "ratio": ("Log of the ratio", f"The natural logarithm of {second} over {first}"),
    }[request.unit]
    x_label = "Mean of the two" if request.against == "mean" else "Reference"
    image = bland_altman(
        size, y, bias=bias, lower=lower, upper=upper, acceptable=acceptable, x_label=x_label, y_label=y_label
    )
    dotted = " Dotted lines mark the acceptable difference." if acceptable else ""
    caption = f"{what}. The solid line is the bias and the dashed lines are the limits.{dotted}"
    return Picture(image, "Bland-Altman plot", caption + _thinning(request))


def scatter_picture(request: Request) -> Picture:
    x, y = _thinned(request)
    span = extent(x, y)
    canvas = Canvas(span, span, x_label="First rater", y_label="Second rater", height=270)
    canvas.line(span, span, colour=INK, width=1, dashes=DASHED)
    canvas.points(x, y, size=4.5, alpha=0.8 if len(x) < 60 else 0.45)
    first, second = request.table.raters
    caption = f"{second} against {first}. Perfect agreement lies on the dashed line."
    if (distinct := len(np.unique(x))) >= 10:
        canvas.line(*_spline(x, y, pieces=min(distinct // 30 + 1, 4)), colour=ORANGE)
        caption += " The solid curve is a regression spline."
    image = canvas.plot(f"Scatter plot of {len(x):,} pairs with the line of identity.")
    return Picture(image, "One rater against the other", caption + _thinning(request))


def agreement_chart(request: Request, counts: Floats, *, ordered: bool) -> Picture:
    """Bangdiwala's chart: a rectangle of the two raters' totals for each category, filled as they agree."""
    across, up = (np.append(0, np.cumsum(counts.sum(axis))) for axis in (1, 0))
    span = (0.0, float(across[-1]))
    canvas = Canvas(
        span, span, x_ticks={}, y_ticks={}, x_label="First rater", y_label="Second rater", height=380
    )
    used = np.flatnonzero(counts.sum(0) + counts.sum(1))
    for k in used:
        for reach, colour in [(1, PALE_BLUE), (0, BLUE)][not ordered :]:
            start, stop = max(k - reach, 0), k + reach + 1
            x = across[k] + np.array([counts[k, :start].sum(), counts[k, :stop].sum()])
            low, high = up[k] + np.array([counts[:start, k].sum(), counts[:stop, k].sum()])
            canvas.band(x, [low, low], [high, high], colour=colour)
    corners = np.add.outer(used, [0, 1, 1, 0, 0]), np.add.outer(used, [0, 0, 1, 1, 0])
    outlines = (
        np.c_[edges[at], np.full(len(used), np.nan)].ravel()
        for edges, at in zip((across, up), corners, strict=True)
    )
    canvas.line(*outlines, colour=INK, width=1, clip=False)
    canvas.line(span, span, colour=MUTED, width=1, dashes=DASHED)
    first, second = request.table.raters
    names = ", ".join(str(request.table.categories[k]) for k in used[:12]) + (
        ", ..." if len(used) > 12 else ""
    )
    caption = (
        f"From bottom left: {names}. Each box is as wide as {first}'s total and as tall as {second}'s. "
        f"Dark is agreement{', and pale is within one grade' if ordered else ''}. "
        "Corners off the dashed line show that one rater uses a category more."
    )
    return Picture(canvas.plot("Bangdiwala's agreement chart."), "Agreement chart", caption)


def _thinned(request: Request) -> tuple[Floats, Floats]:
    first, second = request.table.pair()
    shown = np.random.default_rng(request.seed).choice(
        len(first), min(len(first), MOST_POINTS), replace=False
    )
    return first[shown], second[shown]


def _thinning(request: Request) -> str:
    n = request.table.n_items
    return f" A random {MOST_POINTS:,} of the {n:,} pairs are drawn." if n > MOST_POINTS else ""


def _spline(x: Floats, y: Floats, *, pieces: int) -> tuple[Floats, Floats]:
    """A quadratic spline by least squares, with its knots at quantiles."""
    knots = np.pad(np.quantile(np.unique(x), np.linspace(0, 1, pieces + 1)), 2, mode="edge")
    basis = scipy.interpolate.BSpline.design_matrix(x, knots, 2).toarray()
    along = np.linspace(x.min(), x.max(), 100)
    return along, scipy.interpolate.BSpline(knots, np.linalg.lstsq(basis, y)[0], 2)(along)
