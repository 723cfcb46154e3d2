"""Pictures of one rater against a reference, from plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qcmonitor.reports.canvas import DOTTED, MUTED, ORANGE, SOLID, Canvas, Plot, extent
from qcmonitor.reports.formats import measure

MOST_CLASSES = 12


def bland_altman(
    means: ArrayLike,
    differences: ArrayLike,
    *,
    bias: float | None,
    lower: float | None,
    upper: float | None,
    acceptable: float | None = None,
    marked: ArrayLike | None = None,
    x_label: str = "Mean of the two",
    y_label: str = "Difference",
) -> Plot:
    """Each pair's difference against its mean (Bland and Altman 1986). `marked` pairs are triangles."""
    x, y = np.asarray(means, dtype=float), np.asarray(differences, dtype=float)
    flagged = np.zeros(len(x), bool) if marked is None else np.asarray(marked, dtype=bool)
    bounds = [-acceptable, acceptable] if acceptable else []
    heights = extent(y, np.array([0, lower, upper, *bounds], dtype=float), margin=0.1)
    canvas = Canvas(extent(x), heights, x_label=x_label, y_label=y_label, height=270)
    alpha = 0.8 if len(x) < 60 else 0.5
    canvas.points(x[~flagged], y[~flagged], size=4.5, alpha=alpha)
    canvas.points(x[flagged], y[flagged], colour=ORANGE, marker="^", size=6, alpha=0.8)
    for bound in bounds:
        canvas.level(bound, colour=MUTED, dashes=DOTTED)
    alt = f"Bland-Altman plot of {len(x):,} pairs."
    if bias is not None:
        canvas.level(bias, dashes=SOLID)
    if lower is not None and upper is not None:
        canvas.level(lower)
        canvas.level(upper)
        bias_text, low, high = (measure(value, upper - lower, sign=True) for value in (bias, lower, upper))
        alt += f" The mean difference is {bias_text}, and the limits of agreement are {low} to {high}."
    return canvas.plot(alt)


@dataclass(frozen=True)
class Confusion:
    """A table for the `confusion` macro. It is text, so that it can be read aloud, searched and copied."""

    categories: list[str]
    counts: list[list[int]]
    shares: list[list[float]]  # of each row
    left_out: int  # rarer classes, pooled in the last row and column


def confusion_matrix(table: ArrayLike, categories: Sequence[str]) -> Confusion:
    """`table` has the reference in rows. A long scale keeps only its most used classes apart."""
    counts = np.asarray(table, dtype=float)
    names, left_out = list(categories), 0
    if len(names) > MOST_CLASSES:
        use = counts.sum(0) + counts.sum(1)
        kept = np.sort(np.argsort(-use, kind="stable")[: min(MOST_CLASSES, np.count_nonzero(use))])
        left_out = int(np.count_nonzero(use)) - len(kept)
        groups = np.eye(len(names))[kept]
        names = [names[i] for i in kept]
        if left_out:
            groups = np.vstack([groups, 1 - groups.sum(0)])
            names.append(f"{left_out} more")
        counts = groups @ counts @ groups.T
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1e-300)
    return Confusion(names, counts.round().astype(int).tolist(), shares.tolist(), left_out)
