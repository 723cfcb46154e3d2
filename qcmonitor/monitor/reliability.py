"""A rater's figures against each reference, overall and in rolling windows."""

import numpy as np
lazy from scipy.special import betainc

from qcmonitor.arrays import Ints
from qcmonitor.config.settings import FIRST_WINDOW
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.reads import Pairs
from qcmonitor.roles import Reference
from qcmonitor.scales.figures import Figures, Interval
from qcmonitor.stats.results import Band

_COVERED = 0.98  # of the weight; the rest is gold that has come since the last draw
_CLOSE_GAPS = 0.8  # the share of differences in measurements that count as agreement
_CHANCE = 0.001


def figures_against(analysis: Analysis, rater: int, reference: Reference) -> Figures:
    pairs = analysis.scored[rater][reference]
    figures = analysis.scale.figures(analysis.compared(pairs))
    window = analysis.settings.monitoring.window
    if figures.pairs > window:
        band = rolling(analysis, pairs, np.array([len(pairs)]))
        figures.latest = Interval(
            pairs=window, estimate=band.estimate[0], ci_low=band.ci_low[0], ci_high=band.ci_high[0]
        )
    elif figures.pairs >= FIRST_WINDOW:
        figures.latest = _interval(figures)
    figures.reviewed_only = reference is Reference.EXPERT and (
        (rater in analysis.detection.reviewed_differ and not _covered_by_draws(analysis, pairs))
        or _out_of_proportion(analysis, rater, pairs)
    )
    if not pairs.blind.all():
        seen = pairs.where(~pairs.blind)
        figures.independent = False
        figures.acceptance_rate = float(np.average(seen.value == seen.reference, weights=seen.weight))
        if pairs.blind.any():
            figures.blind = _interval(analysis.scale.figures(analysis.compared(pairs[pairs.blind])))
    return figures


def rolling(analysis: Analysis, pairs: Pairs, stops: Ints) -> Band:
    return analysis.scale.rolling(analysis.compared(pairs), analysis.settings.monitoring.window, stops)


def _covered_by_draws(analysis: Analysis, pairs: Pairs) -> bool:
    """Whether the weights put the reviewed items back in proportion."""
    return bool(np.average(analysis.gold_has_weight[pairs.read], weights=pairs.weight) >= _COVERED)


def _out_of_proportion(analysis: Analysis, rater: int, gold: Pairs) -> bool:
    """Whether, even weighted, the gold has under half or over twice the rater's share of disputed items.

    No weight makes up for a lost worklist that took every disagreement, or for experts who skip them.
    """
    opinions = map(analysis.scored[rater].get, (Reference.ALGORITHM, Reference.RESEARCHER, Reference.PEERS))
    other = max(filter(None, opinions), key=len, default=None)
    if other is None or (gold.weight == 1).all():
        return False
    other = other.where(other.time <= gold.time[-1])
    _, checked, with_gold = np.intersect1d(other.read, gold.read, return_indices=True)
    if not len(checked):
        return False
    gap, weight = np.abs(other.value - other.reference), gold.weight[with_gold]
    disputed = gap > (0 if analysis.scale.categories else np.quantile(gap, _CLOSE_GAPS))
    share, seen = np.average(disputed, weights=other.weight), np.average(disputed[checked], weights=weight)
    if share / 2 <= seen <= 2 * share:
        return False
    items = weight.sum() ** 2 / (weight @ weight)
    rate, found = (1 - share, (1 - seen) * items) if seen < share else (share, seen * items)
    return bool(betainc(found, items - found + 1, rate) < _CHANCE)  # the binomial's upper tail


def _interval(figures: Figures) -> Interval:
    return Interval(**{name: getattr(figures, name) for name in Interval.model_fields})
