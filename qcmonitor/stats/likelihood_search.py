"""The lowest point and a contour of a smooth, nearly convex deviance of two parameters from 0 to `FARTHEST`.

A surface is computed on a whole grid at once, and is dear for each x but cheap for each y. SciPy's optimisers
ask for one point at a time, which takes twenty times as long.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import sqrt

import numpy as np

from qcmonitor.stats.results import Floats

# `surface(x)(y)` has a row for each x and a column for each y.
type Surface = Callable[[Floats], Callable[[Floats], Floats]]
FARTHEST = 30.0
_STEP = 1e-2  # with less, rounding swamps the differences where the residual is almost nil
_STENCIL = np.array([-_STEP, 0, _STEP])
_COARSE = np.arange(0, FARTHEST, 0.25)
_NODES = (1 - np.cos(np.linspace(0, np.pi, 11))) / 2  # Chebyshev's, from 0 to 1
_ACROSS = np.linspace(0, 1, 65)
_INTERPOLATION = np.vander(2 * _ACROSS - 1, len(_NODES)) @ np.linalg.inv(np.vander(2 * _NODES - 1))


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    height: float
    curvature_x: float
    curvature_y: float


def lowest_point(surface: Surface, x: float) -> Point:
    """Newton's method, from x and the best y of a coarse grid. A step that climbs is cut short."""
    best, around_x = None, surface(x + _STENCIL)
    y = float(_COARSE[around_x(_COARSE)[1].argmin()])
    for _ in range(200):
        (sw, w, nw), (s, here, n), (se, e, ne) = around_x(y + _STENCIL).tolist()  # by the compass
        if best is None or here < best.height:
            xx, yy = (max(abs(a + b - 2 * here) / _STEP**2, 1e-4) for a, b in ((w, e), (s, n)))
            best = Point(x, y, here, xx, yy)
            slopes = (e - w) / (2 * _STEP), (n - s) / (2 * _STEP)
            x, y = _newton_step(best, *slopes, twist=(ne - nw - se + sw) / (4 * _STEP**2))
        else:
            x, y = (3 * best.x + x) / 4, (3 * best.y + y) / 4
        if abs(x - best.x) + abs(y - best.y) < _STEP / 2:  # the next Newton step would be its square
            break
        around_x = surface(x + _STENCIL)
    assert best is not None
    return Point(x, y, best.height, best.curvature_x, best.curvature_y)


def contour(surface: Surface, best: Point, *, rise: float) -> tuple[Floats, Floats]:
    """Points around the region that lies less than `rise` above the lowest point, within the bounds."""
    reach_x, reach_y = (min(sqrt(2 * rise / c), 4) for c in (best.curvature_x, best.curvature_y))
    # Left, right, down and up. A variance's likelihood has its long tail above.
    reach = np.array([1.4 * reach_x, (1.4 + reach_x) * reach_x, 1.4 * reach_y, (1.4 + reach_y / 4) * reach_y])
    while True:
        box = np.minimum(np.maximum([best.x, best.x, best.y, best.y] + reach * [-1, 1, -1, 1], 0), FARTHEST)
        left, right, bottom, top = box.tolist()
        x, y = left + (right - left) * _ACROSS, bottom + (top - bottom) * _ACROSS
        excess = _INTERPOLATION @ (surface(left + (right - left) * _NODES)(y) - (best.height + rise))
        inside = excess < 0
        touched = np.array([inside[0], inside[-1], inside[:, 0], inside[:, -1]]).any(1)
        if not (cramped := touched & (box > 0) & (box < FARTHEST)).any():
            break
        reach[cramped] *= 2
    (x1, y1), (y2, x2) = _crossings(excess, x, y), _crossings(excess.T, y, x)
    corners = inside[:: len(x) - 1, :: len(y) - 1].nonzero()
    return np.concatenate([x1, x2, box[corners[0]]]), np.concatenate([y1, y2, box[2 + corners[1]]])


def _newton_step(at: Point, slope_x: float, slope_y: float, *, twist: float) -> tuple[float, float]:
    xx, yy = at.curvature_x, at.curvature_y
    if twist * twist > 0.98 * xx * yy or not (0 < at.x < FARTHEST and 0 < at.y < FARTHEST):
        twist = 0  # on an edge or a saddle, each parameter goes downhill by itself
    determinant = xx * yy - twist * twist
    dx, dy = (twist * slope_y - yy * slope_x) / determinant, (twist * slope_x - xx * slope_y) / determinant
    if not (0 <= at.x + dx <= FARTHEST and 0 <= at.y + dy <= FARTHEST):
        dx, dy = -slope_x / xx, -slope_y / yy
    dx, dy = min(max(dx, -at.x), FARTHEST - at.x), min(max(dy, -at.y), FARTHEST - at.y)
    excess = max(abs(dx) / 2, abs(dy) / 2, 1)
    return at.x + dx / excess, at.y + dy / excess


def _crossings(excess: Floats, rows: Floats, columns: Floats) -> tuple[Floats, Floats]:
    """Where the excess changes sign from one row to the next."""
    below = excess < 0
    i, j = (below[:-1] != below[1:]).nonzero()
    before = excess[i, j]
    return rows[i] + (rows[1] - rows[0]) * before / (before - excess[i + 1, j]), columns[j]
