"""How wide the intervals of kappa and alpha will be, by simulating two raters.

The first rater's classes have the given shares. The second gives another class to the share `error` of each,
so an error of 0.2 makes [[40, 10], [10, 40]] of balanced classes and [[64, 16], [4, 16]] of 80/20.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import nan

import numpy as np

from qcmonitor.errors import UserError
from qcmonitor.stats.alpha import alpha_of
from qcmonitor.stats.disagreement import Disagreement, band
from qcmonitor.stats.paired import kappa_sums
from qcmonitor.stats.results import Band, Floats
from qcmonitor.stats.sample_sizes import MOST_ITEMS, class_shares, least_items

SIZES = (30, 50, 100, 200, 300, 500, 1000, 2000)
PREVALENCES = (0.5, 0.2, 0.1, 0.05)
ERRORS = (0.02, 0.05, 0.1, 0.2)
MOST_TRIALS = 20_000


@dataclass(frozen=True)
class Performance:
    """How one coefficient fares over the simulated trials."""

    true: float
    mean: float
    width: float  # the mean; a trial with no estimate counts as the whole range
    coverage: float  # among trials with an estimate
    undefined: float  # the share of trials without one


@dataclass(frozen=True)
class Cell:
    n: int
    shares: tuple[float, ...]
    error: float
    kappa: Performance
    alpha: Performance


@dataclass(frozen=True)
class Design:
    """A way to choose the items, and the least number that gives the width (None if beyond reach)."""

    n: int | None
    estimates: float  # the value that it converges to


@dataclass(frozen=True)
class WidthPlan:
    width: float
    shares: tuple[float, ...]
    error: float
    trials: int
    random: Design  # a random sample, for kappa
    random_alpha: Design
    balanced: Design  # each of the first rater's classes equally often, taken at face value
    reweighted: Design  # the same, weighted back to the population
    by_error: list[Cell]  # at the given shares
    by_balance: list[Cell]  # at the given error


def population_table(prevalence: float | Sequence[float], error: float) -> Floats:
    """The share of each pair of answers, with the first rater in rows."""
    shares = class_shares(prevalence)
    if not 0 <= error <= 0.5:
        raise UserError("The error rate is a share from 0 to 0.5, such as 0.05.")
    return shares[:, None] * np.where(np.eye(len(shares)), 1 - error, error / (len(shares) - 1))


def simulate_grid(
    sizes: Sequence[int],
    prevalences: Sequence[float | Sequence[float]],
    errors: Sequence[float],
    *,
    trials: int = 1000,
    rng: np.random.Generator | int = 0,
) -> list[Cell]:
    """Kappa and alpha for every combination of prevalence, error rate and sample size."""
    if not (100 <= trials <= MOST_TRIALS and all(2 <= n <= MOST_ITEMS for n in sizes)):
        raise UserError(f"Ask for 100 to {MOST_TRIALS:,} trials, and sizes from 2 to {MOST_ITEMS:,}.")
    rng, cells = np.random.default_rng(rng), []
    for prevalence, error, n in product(prevalences, errors, sizes):
        truth = population_table(prevalence, error)
        tables = _drawn(truth, n, trials, rng)
        kappa = _performance(_kappa(tables), _true_kappa(truth))
        alpha = _performance(_alpha(tables), _true_kappa(truth + truth.T))
        cells.append(Cell(n, _shares(prevalence), error, kappa, alpha))
    return cells


def plan_width(
    width: float,
    *,
    prevalence: float | Sequence[float],
    error: float,
    sizes: Sequence[int] = SIZES,
    trials: int = 1000,
    rng: np.random.Generator | int = 0,
) -> WidthPlan:
    """The least number of items, labelled twice, whose 95% interval is on average no wider than `width`."""
    if not 0 < width < 2:
        raise UserError(
            "The width is that of the whole interval, between 0 and 2: 0.2 means plus or minus 0.1."
        )
    rng, shares, sizes = np.random.default_rng(rng), _shares(prevalence), sorted(set(sizes))
    balances = sorted({shares, *map(_shares, PREVALENCES)} if len(shares) == 2 else {shares, _even(shares)})
    by_error = simulate_grid(sizes, [shares], sorted({error, *ERRORS}), trials=trials, rng=rng)
    others = simulate_grid(sizes, [b for b in balances if b != shares], [error], trials=trials, rng=rng)
    by_balance = sorted(others + [cell for cell in by_error if cell.error == error], key=lambda c: c.shares)

    truth, even = population_table(shares, error), population_table(_even(shares), error)
    seed = rng.integers(2**32)  # the same draws at each size keep the search steady

    def least(sampled: Floats, *, alpha: bool = False, weight: Floats | float = 1.0) -> Design:
        def enough(n: int) -> bool:
            tables = _drawn(sampled, n, trials, np.random.default_rng(seed))
            return _mean_width(_alpha(tables) if alpha else _kappa(tables, weight)) <= width

        return Design(least_items(enough), _true_kappa(sampled + sampled.T if alpha else sampled * weight))

    designs = (
        least(truth),
        least(truth, alpha=True),
        least(even),
        least(even, weight=np.array(shares)[:, None]),
    )
    return WidthPlan(width, shares, error, trials, *designs, by_error, by_balance)


def _shares(prevalence: float | Sequence[float]) -> tuple[float, ...]:
    return tuple(class_shares(prevalence).round(9).tolist())


def _even(shares: tuple[float, ...]) -> tuple[float, ...]:
    return _shares([1 / len(shares)] * len(shares))


def _drawn(truth: Floats, n: int, trials: int, rng: np.random.Generator) -> Floats:
    return rng.multinomial(n, truth.ravel(), trials).reshape(trials, *truth.shape).astype(float)


def _sums(tables: Floats, weight: Floats | float = 1.0) -> Disagreement:
    size = tables.shape[-1]
    weights, squares = ((tables * weight**power).reshape(-1, size * size) for power in (1, 2))
    first, second = np.divmod(np.arange(size * size), size)
    return kappa_sums(first, second, weights, size, False, squares=squares)


def _kappa(tables: Floats, weight: Floats | float = 1.0) -> Band:
    return band(_sums(tables, weight))


def _alpha(tables: Floats) -> Band:
    sums = _sums((tables + tables.mT) / 2)  # alpha does not tell the two raters apart
    return band(sums, estimate=alpha_of(sums.ratio, 2 * sums.w))


def _true_kappa(table: Floats) -> float:
    return float(1 - _sums(table).ratio[0])


def _mean_width(found: Band) -> float:
    return float(np.nan_to_num(found.ci_high - found.ci_low, nan=2.0).mean())


def _performance(found: Band, true: float) -> Performance:
    defined = ~np.isnan(found.estimate)
    covered = (found.ci_low <= true + 1e-12) & (true - 1e-12 <= found.ci_high)
    mean, coverage = (float(x[defined].mean()) if defined.any() else nan for x in (found.estimate, covered))
    return Performance(true, mean, _mean_width(found), coverage, float(1 - defined.mean()))
