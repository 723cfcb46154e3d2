"""The faults that the charts look for, and what each comparison says about them.

A comparison has a few features, such as "is a mismatch". A fault makes some of them more likely, by a
factor `1 + stake * feature`. Dividing that factor by its expected value gives a likelihood ratio.
"""

from dataclasses import dataclass

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints, compact, narrow
from qcmonitor.charts.comparisons import Comparisons, Step
from qcmonitor.charts.running_sums import numbered
from qcmonitor.charts.signals import Design, Fault
from qcmonitor.charts.units import LARGEST_Z, standardised
from qcmonitor.paging import paged

CLASS_GROUPS = 8  # beyond this many classes, several share one "missed class" chart
NO_CLASS = CLASS_GROUPS
GAP_EDGES = (-3.0, -2.0, -1.2, -0.5, 0.5, 1.2, 2.0, 3.0)  # in standard deviations


@dataclass(frozen=True)
class Alternative:
    fault: Fault | None  # None: agreement with the algorithm rose
    weight: float  # its share of the false-alert budget
    features: tuple[int, ...]
    stake: float = 1.0  # against a reference about as noisy as the party
    gold_stake: float = 1.0  # against a decisive one
    group: int = NO_CLASS


@dataclass(frozen=True)
class Evidence:
    """The comparisons as the charts see them. Two-dimensional arrays have a column for each comparison."""

    alternatives: list[Alternative]
    basis: Bools | Floats  # of the features: the events themselves, or two standardised differences
    binary: bool  # features are events; otherwise they are the factors themselves
    usual: Floats  # a first guess at each feature's mean
    dispersion: Floats  # for factors, their variance over their squared mean
    usable: Bools
    outcome: Ints  # of the earlier steps; 0 at the first
    agreed: Bools  # the first step's two answers were alike
    given: Ints  # the class, or the band of sizes, that expectations are conditional on
    focus: Ints  # the group of classes that the comparison speaks about
    far: Bools  # a mismatch, or a large difference

    def features(self, rows: slice | Ints) -> Floats:
        basis = self.basis[:, rows].astype(float, "C")
        return basis if self.binary else _factors(*basis)

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean) if self.binary else self.dispersion * mean * mean

    def bounded(self, mean: Floats) -> Floats:
        return mean.clip(1e-5, 0.995 if self.binary else None)


def evidence_of(rows: Comparisons, design: Design, values: Floats, source: Ints) -> Evidence:
    """`values` are those of the reads; `source` tells apart differences that need their own unit."""
    if design.categories and not (design.ordered and design.categories > CLASS_GROUPS):
        return _of_categories(rows, design)
    return _of_measurements(rows, design, values, source)


def _of_categories(rows: Comparisons, design: Design) -> Evidence:
    gap, later = rows.gap, rows.later
    features = np.stack([gap > 0, gap < 0]) if design.ordered else (gap != 0)[None]
    every = tuple(range(len(features)))
    groups = min(design.categories, CLASS_GROUPS)
    # Stakes are odds ratios less 1. About half of a mismatch with a noisy reference is the reference's
    # doing, so a fault shows half as strongly there as against gold.
    alternatives = [
        Alternative("more_errors", 2, every, 0.75, 1.5),
        Alternative("more_errors", 1, every, 2, 4),
        Alternative(None, 1, every, -0.85, -0.85),
        *(Alternative("missed_class", 2 / groups, every, 3, 6, group) for group in range(groups)),
    ]
    if design.ordered:
        alternatives += [Alternative("grades_higher", 1.5, (0,), 2, 4)]
        alternatives += [Alternative("grades_lower", 1.5, (1,), 2, 4)]

    def outcome(gaps: Floats) -> Ints:
        kinds = np.sign(gaps) + 2 if design.ordered else (gaps != 0) + 1
        return np.where(np.isnan(gaps), 0, kinds).astype(np.int8)

    # The reference's class says most about a missed class, but a draw selects on the researcher's.
    experts = rows.at_steps(Step.EXPERT_RESEARCHER, Step.EXPERT_ALGORITHM)
    on_own = later | rows.drawn
    given = np.where(on_own, rows.selected_on, rows.reference)
    suggested = np.where(later & ~experts, rows.reference + gap - rows.first_gap, rows.reference).astype(
        np.int16
    )
    focus = np.where(rows.drawn & ~later & ~experts, NO_CLASS, suggested % groups)
    return Evidence(
        alternatives=alternatives,
        basis=features,
        binary=True,
        usual=np.full((len(features), 1), 0.2 / len(features)),
        dispersion=np.ones(1),
        usable=np.ones(len(rows), bool),
        outcome=narrow(4 * outcome(rows.first_gap) + outcome(rows.second_gap)),
        agreed=rows.first_gap == 0,
        given=narrow(given),
        focus=narrow(focus),
        far=gap != 0,
    )


def _of_measurements(rows: Comparisons, design: Design, values: Floats, source: Ints) -> Evidence:
    # Unlike either answer, the middle of the two is nearly unrelated to their difference.
    band = _band(values[rows.read] - rows.gap / 2)
    z, unit, usable = standardised(rows, numbered(source, band))
    plain = rows.gap / unit

    def outcome(gaps: Floats, edges: tuple[float, ...]) -> Ints:
        return narrow(np.where(np.isnan(gaps), 0, np.searchsorted(edges, gaps / unit) + 1))

    high: Fault = "grades_higher" if design.categories else "measures_high"
    low: Fault = "grades_lower" if design.categories else "measures_low"
    faults: list[tuple[Fault | None, float]] = [(high, 1), (high, 0.5), (low, 1), (low, 0.5)]
    faults += [("more_noise", 2), ("more_noise", 1), (None, 1)]
    normal = np.linspace(-5, 5, 201)
    density = np.exp(-(normal**2) / 2) / np.exp(-(normal**2) / 2).sum()
    usual, square = (_factors(normal, normal) ** power @ density[:, None] for power in (1, 2))
    return Evidence(
        alternatives=[Alternative(fault, weight, (row,)) for row, (fault, weight) in enumerate(faults)],
        basis=paged(np.stack([z, plain], 1)).T,
        binary=False,
        usual=usual,
        dispersion=square / usual**2 - 1,
        usable=usable,
        outcome=narrow(4 * outcome(rows.first_gap, GAP_EDGES) + outcome(rows.second_gap, (-1, 1))),
        agreed=np.abs(rows.first_gap) <= GAP_EDGES[4] * unit,
        given=narrow(np.where(rows.later, 0, band)),
        focus=compact(np.full(len(rows), NO_CLASS, np.int8)),
        far=np.abs(plain) > 1.5,
    )


def _band(size: Floats) -> Ints:
    """Sizes within a factor of the square root of 2 of each other, and of one sign."""
    return narrow(2 * np.floor(2 * np.log2(np.maximum(np.abs(size), 1e-30))).astype(np.int16) + (size < 0))


def _factors(z: Floats, plain: Floats) -> Floats:
    """Normal likelihood ratios, up to a constant and with their tails cut off.

    The faults are shifts of half and of one standard deviation either way, a variance 1.6 or 3 times as
    large, and answers that keep close to the reference.
    """
    shifts = np.outer([0.5, 1, -0.5, -1], z.clip(-2.5, 2.5))
    spreads = np.outer((1 - 1 / np.array([1.6, 3])) / 2, z.clip(-LARGEST_Z, LARGEST_Z) ** 2)
    factors: Floats = np.exp(np.concatenate([shifts, spreads, [-2 * plain.clip(-5, 5) ** 2]]))
    factors[-1] += 0.05
    return factors
