"""The one way in which plots are drawn: as paths on Matplotlib's SVG renderer.

Matplotlib's figures, axes and text layout would take ten times as long, so they are not used, and the browser
sets the labels. Users' text belongs in the caption, where it can wrap.
"""

import io
import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from html import escape

import numpy as np
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_rgba
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Bbox
from numpy.typing import ArrayLike

from qcmonitor.arrays import Floats

# These differ in lightness as well as hue, so they survive colour blindness and a grey printer.
INK, MUTED, RULE = "#1c2733", "#566270", "#e3e7eb"
BLUE, PALE_BLUE = "#0f62a3", "#d3e4f3"
ORANGE, PALE_ORANGE = "#b5400c", "#fbe9dc"
SOLID, DASHED, DOTTED = (), (4, 3), (1, 2)  # lengths on and off, in line widths

Range = tuple[float, float]
Dashes = tuple[int, ...]

_IN_PIXELS = Affine2D()
_FONT = "font: 11.5px system-ui, Arial, sans-serif"
_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
_COATS = 5  # see-through points are split among this many paths, as only separate paths darken each other
_CLIP_NAME = re.compile(r'<clipPath id="([^"]+)')


@dataclass(frozen=True)
class Plot:
    """An image for the `plot` macro."""

    uri: str
    alt: str
    width: int
    height: int


@dataclass(frozen=True)
class _Mark:
    path: Path  # in pixels from the bottom left
    colour: str
    width: float = 0  # of its line; 0 fills it instead
    dashes: Dashes = SOLID
    alpha: float = 1
    layer: int = 2
    clip: bool = False


def extent(*values: ArrayLike, margin: float = 0.06) -> Range:
    """A range that holds every finite value, with some room around them."""
    joined = np.concatenate([np.ravel(np.asarray(part, dtype=float)) for part in values])
    finite = joined[np.isfinite(joined)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    room = margin * (high - low) if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1
    return low - room, high + room


def ticks(span: Range, text: Callable[[float], str] = "{:z,.10g}".format, most: int = 5) -> dict[float, str]:
    """Round values within `span`, with their labels."""
    slack = 1e-9 * (span[1] - span[0])
    values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(*span)
    return {float(v): text(v).replace("-", "−") for v in values if span[0] - slack <= v <= span[1] + slack}


class Canvas:
    """One panel with linear scales. Later marks cover earlier ones."""

    def __init__(
        self,
        x: Range,
        y: Range,
        *,
        x_ticks: Mapping[float, str] | None = None,
        y_ticks: Mapping[float, str] | None = None,
        x_label: str = "",
        y_label: str = "",
        width: int = 420,
        height: int = 200,
    ) -> None:
        self.x, self.y, self._size = x, y, (width, height)
        x_ticks = ticks(x) if x_ticks is None else x_ticks
        y_ticks = ticks(y) if y_ticks is None else y_ticks
        left = max(34, 8 + 7 * max(map(len, y_ticks.values()), default=0)) + 16 * bool(y_label)
        bottom, top = 22 + 16 * bool(x_label), height - 18
        self._panel = left, bottom, width - 8 - left, top - bottom  # its corner, width and height
        self._marks: list[_Mark] = []
        self._texts: list[str] = []

        self.line([*x, np.nan] * len(y_ticks), np.repeat(list(y_ticks), 3), colour=RULE, width=0.8, layer=1)
        for value, label in y_ticks.items():
            self._text(left - 6, self._at(x[0], value)[1] - 4, label, align="end")
        self.line(x, (y[0], y[0]), colour=MUTED, width=0.8, clip=False)
        feet = self._pixels(list(x_ticks), np.full(len(x_ticks), y[0]))
        self._marks.append(_Mark(_repeated([(0, 0), (0, -4)], feet), MUTED, width=1))
        for value, label in x_ticks.items():
            half = 3.7 * len(label)
            self._text(min(max(self._at(value, y[0])[0], half), width - half), bottom - 17, label)
        self._text((left + width - 8) / 2, 4, x_label)
        self._text(11, (bottom + top) / 2, y_label, turn=90)

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        colour: str = BLUE,
        width: float = 1.7,
        dashes: Dashes = SOLID,
        layer: int = 2,
        clip: bool = True,
    ) -> None:
        """NaN leaves a gap."""
        self._marks.append(_Mark(Path(self._pixels(x, y)), colour, width, dashes, layer=layer, clip=clip))

    def points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        colour: str = BLUE,
        marker: str = "o",
        size: float = 4,
        alpha: float = 1,
    ) -> None:
        """A point beyond the vertical range is drawn at its edge."""
        centres = self._pixels(x, np.clip(np.asarray(y, dtype=float), *self.y))
        centres = centres[np.isfinite(centres).all(axis=1)]
        # A dot is a line of no length with round ends, which is far shorter to write than a circle.
        shape, width = ([(0, 0), (0.1, 0)], size) if marker == "o" else (size * _outline(marker), 0)
        coats = min(_COATS if alpha < 1 else 1, len(centres))
        self._marks += [
            _Mark(_repeated(shape, centres[coat::coats]), colour, width, alpha=alpha) for coat in range(coats)
        ]

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, *, colour: str = PALE_BLUE) -> None:
        """NaN leaves a gap."""
        rows = np.column_stack([x, np.clip(low, *self.y), np.clip(high, *self.y)])
        known = np.flatnonzero(np.isfinite(rows).all(axis=1))
        for run in np.split(known, np.flatnonzero(np.diff(known) > 1) + 1):
            if len(run) > 1:
                outline = np.r_[rows[run][:, :2], rows[run[::-1]][:, ::2]]
                self._marks.append(_Mark(Path(self._pixels(*outline.T)), colour, layer=0, clip=True))

    def level(self, y: float, label: str = "", *, colour: str = INK, dashes: Dashes = DASHED) -> None:
        """A horizontal line, named at its left end."""
        self.line(self.x, (y, y), colour=colour, width=1, dashes=dashes)
        self._text(self._panel[0] + 4, self._at(self.x[0], y)[1] + 4, label, align="start", colour=colour)

    def event(self, x: float, label: str = "", *, colour: str = ORANGE, dashes: Dashes = SOLID) -> None:
        """A vertical line, named above the panel."""
        self.line((x, x), self.y, colour=colour, width=1.2, dashes=dashes, clip=False)
        across = min(self._at(x, self.y[0])[0], self._size[0] - 3.2 * len(label))
        self._text(across, self._at(x, self.y[1])[1] + 5, label, colour=colour)

    def plot(self, alt: str) -> Plot:
        """`alt` says in words what the picture shows."""
        svg = io.StringIO()
        renderer = RendererSVG(*self._size, svg, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]
        for mark in sorted(self._marks, key=lambda mark: mark.layer):
            self._draw(renderer, mark)
        renderer.finalize()  # type: ignore[no-untyped-call]
        shown = svg.getvalue().replace("</svg>", f'<g style="{_FONT}">{"".join(self._texts)}</g></svg>')
        for name in _CLIP_NAME.findall(shown):  # it is random, and the same plot must give the same bytes
            shown = shown.replace(name, "panel")
        return Plot(f"data:image/svg+xml;base64,{b64encode(shown.encode()).decode()}", alt, *self._size)

    def _at[T: (float, Floats)](self, x: T, y: T) -> tuple[T, T]:
        left, bottom, width, height = self._panel
        return (
            left + width * (x - self.x[0]) / (self.x[1] - self.x[0]),
            bottom + height * (y - self.y[0]) / (self.y[1] - self.y[0]),
        )

    def _pixels(self, x: ArrayLike, y: ArrayLike) -> Floats:
        return np.column_stack(self._at(np.asarray(x, float), np.asarray(y, float))).round(1)

    def _draw(self, renderer: RendererSVG, mark: _Mark) -> None:
        pen, colour = renderer.new_gc(), to_rgba(mark.colour, mark.alpha)
        pen.set_foreground(colour, isRGBA=True)
        pen.set_linewidth(mark.width)
        pen.set_capstyle("butt" if mark.dashes else "round")
        pen.set_dashes(0, [length * mark.width for length in mark.dashes] or None)
        pen.set_clip_rectangle(Bbox.from_bounds(*self._panel) if mark.clip else None)
        mark.path.should_simplify = False
        renderer.draw_path(pen, mark.path, _IN_PIXELS, None if mark.width else colour)  # type: ignore[no-untyped-call]

    def _text(
        self, x: float, y: float, words: str, *, align: str = "middle", colour: str = MUTED, turn: int = 0
    ) -> None:
        if words:
            place = f"translate({x:.1f} {self._size[1] - y:.1f}) rotate({-turn})"
            self._texts.append(
                f'<text transform="{place}" text-anchor="{align}" fill="{colour}">{escape(words)}</text>'
            )


def _repeated(shape: ArrayLike, centres: Floats) -> Path:
    """One path with a copy of the shape at each centre."""
    corners = np.asarray(shape, float)
    codes = np.tile([Path.MOVETO, *[Path.LINETO] * (len(corners) - 1)], len(centres))
    return Path((centres[:, None] + corners).reshape(-1, 2), codes)


@cache
def _outline(marker: str) -> Floats:
    """The corners of one of Matplotlib's straight-sided markers, one unit across."""
    style = MarkerStyle(marker)
    return np.asarray(style.get_transform().transform(style.get_path().vertices))
