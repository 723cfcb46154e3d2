"""Shewhart and EWMA charts for people to read. They raise no alerts.

Pairs fall into disjoint groups, and each group is judged against a baseline of the rater's earliest groups.
Nothing about a group depends on what follows it, so appending pairs moves no earlier point or limit.
Unequal weights and shared subjects make a group count as fewer independent pairs (Kish 1965).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.charts.display_limits import ewma_width, mean_margin, rate_limit, sd_limit
from qcmonitor.stats.subjects import repeated

SMOOTHING = 0.2
# (first group judged, groups in its baseline). The baseline lags, so that a drift is slow to join it.
BASELINES = ((2, 2), (6, 4), (12, 8), (24, 16))
FEWEST_SUBJECTS = 5  # in a baseline that sets limits
_SHORTEST_RUN = 20  # groups per false signal, however lax the budget
_LEAST_KURTOSIS = 6  # Laplace's: readers make rare large errors, which a short baseline seldom holds
_DECAY = (1 - SMOOTHING) ** np.arange(160)  # older groups weigh less than a rounding error


@dataclass(frozen=True)
class ControlChart:
    """One point for each complete group. NaN is no limit."""

    stop: Ints  # how many pairs there are up to the end of the group
    value: Floats
    centre: Floats
    lower: Floats
    upper: Floats

    @property
    def signals(self) -> Bools:
        slack = 1e-9 * np.abs(self.value)
        return (self.value - slack > self.upper) | (self.value + slack < self.lower)


@dataclass(frozen=True)
class _Baseline:
    mean: float
    sd: float
    kurtosis: float
    correlation: float  # between two pairs of one subject
    size: float  # in independent pairs
    subjects: int


@dataclass(frozen=True)
class _Mass:
    """The sums of weights that say how many independent pairs a weighted mean is worth."""

    total: Floats
    squares: Floats
    subject_squares: Floats  # of each subject's total

    def size(self, correlation: float) -> Floats:
        return self.total**2 / (self.squares + correlation * (self.subject_squares - self.squares))


_Limits = tuple[float, Floats | float, Floats | float]  # centre, lower, upper


class Groups:
    """One rater's values, in order, in groups of about `size`. A run of one subject is never split."""

    def __init__(
        self, values: Floats, *, size: int, false_signal_every: float, weight: Floats, subject: Ints
    ) -> None:
        runs = np.flatnonzero(np.diff(subject, prepend=subject[:1] - 1))
        edges = runs[np.diff(runs // size, prepend=-1) > 0]  # the last group may still grow
        self.stop, counts = edges[1:], np.diff(edges)
        self._group = np.repeat(np.arange(len(counts)), counts)
        used = slice(len(self._group))
        self._values, self._subject = values[used], subject[used]
        # Only the weights within a group matter, so that a change of sampling rate tilts no average.
        self._weight = weight[used] * (counts / self._sums(weight[used]))[self._group]
        self._run_length = max(false_signal_every / size, _SHORTEST_RUN)

        squares = self._sums(self._weight**2)
        shared = self._by_subject() if repeated(self._subject) else squares
        self._mass = _Mass(counts.astype(float), squares, shared)
        self._means = self._sums(self._weight * self._values) / counts
        self._baselines = list(self._stages())

    def mismatches(self, *, smoothed: bool = False) -> ControlChart:
        """The share of values that are 1, with an upper limit."""
        values, mass, tail = self._smoothed() if smoothed else (self._means, self._mass, 1 / self._run_length)

        def limits(past: _Baseline, sizes: Floats) -> _Limits:
            return past.mean, np.nan, rate_limit(sizes, rate=past.mean, baseline=past.size, tail=tail)

        return self._chart(values, mass, limits)

    def means(self, *, smoothed: bool = False) -> ControlChart:
        values, mass, tail = (
            self._smoothed() if smoothed else (self._means, self._mass, 0.5 / self._run_length)
        )

        def limits(past: _Baseline, sizes: Floats) -> _Limits:
            df = min(past.subjects, max(past.size, 2)) - 1
            margin = mean_margin(sizes, sd=past.sd or np.nan, baseline=past.size, df=df, tail=tail)
            return past.mean, past.mean - margin, past.mean + margin

        return self._chart(values, mass, limits)

    def spreads(self) -> ControlChart:
        """The SD within each group, with an upper limit."""
        squares = self._sums(self._weight * (self._values - self._means[self._group]) ** 2)
        free = self._mass.total - self._mass.squares / self._mass.total
        tail = 1 / self._run_length

        def limits(past: _Baseline, sizes: Floats) -> _Limits:
            sd, kurtosis = past.sd or np.nan, max(past.kurtosis, _LEAST_KURTOSIS)
            return past.sd, np.nan, sd_limit(sizes, sd=sd, baseline=past.size, kurtosis=kurtosis, tail=tail)

        return self._chart(np.sqrt(squares / np.where(free > 1e-9, free, np.nan)), self._mass, limits)

    def _smoothed(self) -> tuple[Floats, _Mass, float]:
        """The EWMA (Roberts 1959) is one more weighted mean, so the same limits serve it."""

        def decayed(sums: Floats, power: int = 1) -> Floats:
            return np.convolve(np.r_[sums, 0], _DECAY**power)[: len(sums)].astype(float)

        own = self._mass
        mass = _Mass(decayed(own.total), decayed(own.squares, 2), decayed(own.subject_squares, 2))
        tail = float(ndtr(-ewma_width(SMOOTHING, self._run_length)))
        return decayed(self._means * own.total) / mass.total, mass, tail

    def _chart(
        self, values: Floats, mass: _Mass, limits: Callable[[_Baseline, Floats], _Limits]
    ) -> ControlChart:
        centre, lower, upper = np.full((3, len(values)), np.nan)
        for judged, past in self._baselines:
            centre[judged], lower[judged], upper[judged] = limits(past, mass.size(past.correlation)[judged])
        return ControlChart(self.stop, values, centre, lower, upper)

    def _stages(self) -> Iterator[tuple[slice, _Baseline]]:
        ends = [first for first, _ in BASELINES[1:]] + [len(self.stop)]
        for (first, groups), end in zip(BASELINES, ends, strict=True):
            if first < len(self.stop):
                pairs = slice(self.stop[groups - 1])
                subject = np.unique(self._subject[pairs], return_inverse=True)[1]
                if subject.max() + 1 >= FEWEST_SUBJECTS:
                    yield slice(first, end), _baseline(self._values[pairs], self._weight[pairs], subject)

    def _by_subject(self) -> Floats:
        """For each group, the sum of the squares of its subjects' total weights."""
        order = np.lexsort((self._subject, self._group))
        starts = np.flatnonzero(np.diff(self._subject[order], prepend=0) | np.diff(self._group, prepend=-1))
        return np.bincount(self._group[starts], np.add.reduceat(self._weight[order], starts) ** 2).astype(
            float
        )

    def _sums(self, values: Floats) -> Floats:
        return np.bincount(self._group, values).astype(float)


def _baseline(values: Floats, weight: Floats, subject: Ints) -> _Baseline:
    shares = weight / weight.sum()
    mean = float(shares @ values) if np.ptp(values) else float(values[0])
    errors, totals = values - mean, np.bincount(subject, shares)
    variance = float(shares @ errors**2)
    kurtosis = float(shares @ (errors**2 / variance) ** 2) if variance else 3.0
    mass = _Mass(np.asarray(1.0), np.asarray(shares @ shares), np.asarray(totals @ totals))

    # Few subjects, or a few large errors, say little about the correlation. Until they say more it is
    # drawn towards 1, at which a subject counts once.
    correlation = 1.0
    if variance and (repeats := np.count_nonzero(np.bincount(subject) > 1)):
        products = np.square(np.bincount(subject, shares * errors)).sum() - np.square(shares * errors).sum()
        seen = np.clip(products / (variance * (mass.subject_squares - mass.squares)), 0, 1)
        evidence = min(float(repeats), len(values) / kurtosis)
        correlation = float((evidence * seen + 1) / (evidence + 1))
    size = float(mass.size(correlation))
    sd = float(np.sqrt(variance * size / max(size - 1, 1)))
    return _Baseline(mean, sd, kurtosis, correlation, size, len(totals))
