"""The figures of `paired` over sliding windows: for each stop, pairs max(0, stop - window) to stop.

Windows that overlap heavily come from cumulative sums, at a cost that does not depend on their length.
Windows that are few, or in which subjects repeat, are laid side by side as one batch.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from qcmonitor.stats.disagreement import MEASUREMENTS, SCORES, Disagreement, band, summed
from qcmonitor.stats.disagreement_parts import absolute_icc, score_parts, squared_parts
from qcmonitor.stats.paired import kappa_slips, kappa_sums
from qcmonitor.stats.results import Band, Floats, Integers
from qcmonitor.stats.subjects import Subjects, repeated

CHUNK = 1 << 16  # numbers at a time, to stay in the processor's cache


def rolling_kappa(
    first: Integers,
    second: Integers,
    *,
    size: int,
    quadratic: bool,
    window: int,
    stops: Integers,
    weight: Floats | None = None,
    subject: Integers | None = None,
) -> Band:
    """Cohen's kappa, plain or quadratic, in each window."""
    windows = _Windows(len(first), window, stops, weight, subject)
    if quadratic:
        slips = kappa_slips(size, quadratic)
        return _joined(band(sums, slips=slips) for sums in _squared_sums(first, second, windows))
    if windows.cumulative and size * size <= window:
        return _joined(map(band, _table_sums(first.astype(np.intp) * size + second, size, windows)))
    return _joined(
        band(kappa_sums(first[at], second[at], w, size, False, subjects=subjects))
        for at, w, subjects in windows.side_by_side(width=size // 8)
    )


def rolling_icc(
    first: Floats,
    second: Floats,
    *,
    window: int,
    stops: Integers,
    weight: Floats | None = None,
    subject: Integers | None = None,
) -> Band:
    """ICC(A,1) in each window."""
    batches = _squared_sums(first, second, _Windows(len(first), window, stops, weight, subject))
    return _joined(
        band(sums, slips=MEASUREMENTS, estimate=absolute_icc(sums.ratio, sums.items)) for sums in batches
    )


def rolling_mean(
    scores: Floats,
    *,
    window: int,
    stops: Integers,
    weight: Floats | None = None,
    subject: Integers | None = None,
) -> Band:
    """The mean of scores between 0 and 1 in each window."""
    windows = _Windows(len(scores), window, stops, weight, subject)

    def terms(span: slice, w: Floats) -> list[Floats]:
        lost = w * (1 - scores[span])
        return [w, lost, w * w, w * lost, lost * lost]

    if windows.cumulative:
        batches = (
            Disagreement(w, wd, w, ww, wwd, ww, wwdd, wwd, ww) for w, wd, ww, wwd, wwdd in windows.sums(terms)
        )
    else:
        batches = (summed(*score_parts(scores[at]), w, subjects=s) for at, w, s in windows.side_by_side())
    return _joined(band(sums, slips=SCORES, floor=0) for sums in batches)


class _Windows:
    def __init__(
        self, pairs: int, window: int, stops: Integers, weight: Floats | None, subject: Integers | None
    ) -> None:
        self.length, self.stops = max(min(window, pairs), 1), np.asarray(stops, dtype=np.intp)
        self.weight = np.broadcast_to(1.0, pairs) if weight is None else np.asarray(weight, dtype=float)
        self.subject = subject
        dense = len(stops) * self.length > 4 * pairs + CHUNK // 8
        self.cumulative = dense and repeated(subject) is None

    def side_by_side(self, width: int = 0) -> Iterator[tuple[Integers, Floats, Subjects | None]]:
        """Batches of positions, weights and subjects. A short window is padded with weightless pairs."""
        rows = max(CHUNK // max(self.length, width), 1)
        for start in range(0, len(self.stops), rows):
            wanted = self.stops[start : start + rows, None] + np.arange(-self.length, 0)
            at = np.maximum(wanted, 0)
            subjects = None if self.subject is None else repeated(self.subject[at])
            yield at, self.weight[at] * (wanted >= 0), subjects

    def sums(self, terms: Callable[[slice, Floats], list[Floats]]) -> Iterator[Floats]:
        """Batches of each term's window sums, with a row for each term.

        A window is the tail of one block and the head of the next. Nothing is subtracted, so a wild value
        costs no precision once it has left the window.
        """
        length = self.length
        reach = max(CHUNK // 8, 4 * length)
        for stops in np.split(self.stops, np.flatnonzero(np.diff(self.stops // reach)) + 1):
            span = slice(max(stops[0] - length, 0), stops[-1])
            values = terms(span, self.weight[span])
            count = span.stop - span.start
            padded = np.zeros((len(values), (count // length + 2) * length))
            padded[:, length : length + count] = values
            blocks = padded.reshape(len(values), -1, length)
            totals = np.empty_like(blocks[:, 1:])
            np.cumsum(blocks[:, :-1, ::-1], axis=2, out=totals[:, :, ::-1])
            totals[:, :, 1:] += np.cumsum(blocks[:, 1:, :-1], axis=2)
            yield totals.reshape(len(values), -1).take(stops - span.start, axis=1)


def _table_sums(cells: Integers, size: int, windows: _Windows) -> Iterator[Disagreement]:
    every = np.arange(size * size)

    def terms(span: slice, w: Floats) -> list[Floats]:
        tables = (cells[span] == every[:, None]) * w
        return [*tables, *(tables * w)]

    for totals in windows.sums(terms):
        tables, squares = np.split(totals.T, 2, axis=1)
        yield kappa_sums(*np.divmod(every, size), tables, size, False, squares=squares)


def _squared_sums(first: Any, second: Any, windows: _Windows) -> Iterator[Disagreement]:
    if not windows.cumulative:
        for at, w, subjects in windows.side_by_side():
            yield summed(*squared_parts(first[at], second[at], w), w, subjects=subjects)
        return

    def terms(span: slice, w: Floats) -> list[Floats]:
        centre = np.median(first[span])
        a, b = first[span] - centre, second[span] - centre
        basis = [w, w * a, w * b, w * a * b, w * np.square(b - a)]
        return basis + [x * y for i, x in enumerate(basis) for y in basis[i:]]

    for w, wa, wb, wab, wd, ww, wwa, wwb, wwp, wwd, aa, ab, ap, ad, bb, bp, bd, pp, pd, dd in windows.sums(
        terms
    ):
        # With p = ab, each pair's expected part is d + 2c, where c = p - y a - x b + x y.
        x, y = wa / w, wb / w
        c = wwp - y * wwa - x * wwb + x * y * ww
        cd = pd - y * ad - x * bd + x * y * wwd
        cc = (
            (pp - y * ap - x * bp + x * y * wwp)
            - y * (ap - y * aa - x * ab + x * y * wwa)
            - x * (bp - y * ab - x * bb + x * y * wwb)
            + x * y * c
        )
        we = wd + 2 * (wab - x * wb)
        we[we < 1e-12 * np.abs(wab)] = 0  # what rounding leaves of a constant window
        yield Disagreement(w, wd, we, ww, wwd, wwd + 2 * c, dd, dd + 2 * cd, dd + 4 * (cd + cc))


def _joined(batches: Iterator[Band]) -> Band:
    columns = [(found.estimate, found.ci_low, found.ci_high) for found in batches]
    return Band(*np.concatenate([np.empty((3, 0)), *columns], axis=1))
