"""Sorts a task's items into strata, using only what the drift charts condition on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.lookups import first_rows
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.draws.matching import source_tier
from qcmonitor.monitor.results import RaterResult
from qcmonitor.roles import Reference, Tier
from qcmonitor.sampling.lottery import Lottery
from qcmonitor.store.terms import ids_of

MOST_FAVOUR = 10  # no stratum is likelier than this times a common agreement, which bounds the weights
_BANDS = (0.7, 0.9)  # the quantiles of a measurement's gap at which "apart" and "far apart" begin
_BAND_FAVOUR = 1.5  # for each band over the one before: a gap says less about an error than a mismatch does
_CONTRASTS = ("", "agrees", "disagrees", "close", "apart", "far apart")
_NONE, _AGREES, _DISAGREES, _CLOSE = range(4)


@dataclass(frozen=True)
class Stratified:
    item: Ints
    stratum: Ints  # for each item
    keys: list[tuple[str, str, str]]  # rater, category and contrast, with each rater's together
    rater: Ints  # for each stratum, as are the rest
    favour: Floats
    level: Floats  # of the rater's drift chart


def stratify(parts: Iterator[Analysis], tier: Tier, charted: Sequence[RaterResult] = ()) -> Stratified:
    """The frame of a draw for this tier. `parts` are the separately scored parts of one task.

    `charted` are that task's results where they are up to date, which saves running its charts again.
    """
    first_part = next(parts)
    reads, names = first_part.reads, first_part.question.raters
    rows = _one_per_item(first_part, np.flatnonzero(reads.tier == source_tier(reads, tier)))
    ticked, gap, level = _across_parts(chain([first_part], parts), rows, len(names), charted)
    category, categories = _categories(first_part, rows, ticked)
    contrast, favour = _contrasts(gap, are_classes=bool(first_part.scale.categories))
    # A rare class moves kappa most. Where the answers differ, that matters more than the class.
    counts = np.bincount(category, minlength=1)
    rarity = np.sqrt(counts.max() / np.maximum(counts, 1))
    favour = np.where(
        contrast == _DISAGREES, favour * np.average(rarity, weights=counts + 1e-9), favour * rarity[category]
    )

    shape = len(names), len(categories), len(_CONTRASTS)
    code = np.ravel_multi_index((reads.rater[rows], category, contrast), shape)
    first = first_rows(code)
    codes = code[first]
    rater, *others = np.unravel_index(codes, shape)
    keys = [(names[r], categories[c], _CONTRASTS[g]) for r, c, g in zip(rater, *others, strict=True)]
    favour = np.minimum(favour[first], MOST_FAVOUR)
    return Stratified(reads.item[rows], codes.searchsorted(code), keys, rater, favour, level[rater])


def _across_parts(
    parts: Iterable[Analysis], rows: Ints, raters: int, charted: Sequence[RaterResult]
) -> tuple[Bools, Floats, Floats]:
    """Whether each of these reads ticks each part, each one's largest gap, and each rater's highest chart.

    The parts are gone through once, so that they need not all be in memory.
    """
    ticked, gap, level = [], np.full(len(rows), np.nan), np.zeros(raters)
    for part in parts:
        ticked.append(part.reads.value[rows] == 1)
        gap = np.fmax(gap, _gaps(part)[rows])
        for rater, height in _levels(part, charted).items():
            level[rater] = max(level[rater], height)
    return np.stack(ticked), gap, level


def _levels(part: Analysis, charted: Sequence[RaterResult]) -> dict[int, float]:
    """Where each rater's drift chart stands."""
    if not charted:
        return {rater: trace.level[-1] for rater, trace in part.detection.traces.items() if len(trace.level)}
    codes = {name: code for code, name in enumerate(part.question.raters)}
    return {codes[r.rater]: r.chart_level for r in charted if r.task == part.question.name}


def _gaps(part: Analysis) -> Floats:
    """How far each read is from the algorithm's or the other researchers'; NaN where it has neither."""
    gap = np.full(len(part.reads), np.nan)
    for reference in (Reference.ALGORITHM, Reference.PEERS):
        if (pairs := part.pairs.get(reference)) is not None:
            apart = np.nan_to_num(np.abs(pairs.value - pairs.reference), nan=1)  # peers may be tied
            gap[pairs.read] = np.fmax(gap[pairs.read], apart)
    return gap


def _one_per_item(analysis: Analysis, rows: Ints) -> Ints:
    """The algorithm's latest version, or one of an item's researchers: the same one in every draw."""
    reads = analysis.reads
    if len(rows) and reads.tier[rows[0]] == Tier.RESEARCHER:
        people = ids_of(analysis.question.raters)
        rows = rows[Lottery(0, 0).shuffled("stratum", reads.item[rows] ^ people[reads.rater[rows]])]
    rows = rows[::-1]
    return rows[first_rows(reads.item[rows])]


def _categories(part: Analysis, rows: Ints, ticked: Bools) -> tuple[Ints, Sequence[str]]:
    """The answer, or the rarest of the options that a set of answers holds."""
    if len(ticked) > 1:
        order = np.argsort(ticked.sum(1), kind="stable")
        options = [*part.settings.tasks[part.question.task].categories, "none"]
        return np.where(ticked.any(0), order[ticked[order].argmax(0)], len(ticked)), options
    if categories := part.scale.categories:
        return part.reads.value[rows].astype(int), categories
    return np.zeros(len(rows), int), [""]


def _contrasts(gap: Floats, *, are_classes: bool) -> tuple[Ints, Floats]:
    """Each gap's position in `_CONTRASTS`, and the favour that it earns."""
    known = ~np.isnan(gap)
    contrast, favour = np.full(len(gap), _NONE), np.ones(len(gap))
    if not known.any():
        return contrast, favour
    if are_classes:
        differs = gap[known] > 0
        contrast[known] = np.where(differs, _DISAGREES, _AGREES)
        # Neyman's allocation, where about half of the disagreements are errors, and where errors among the
        # agreements are an eighth as common as disagreements are.
        favour[known] = np.where(differs, np.sqrt(2 / max(differs.mean(), 1e-9)), 1)
    else:
        band = np.searchsorted(np.quantile(gap[known], _BANDS), gap[known])
        contrast[known], favour[known] = _CLOSE + band, _BAND_FAVOUR**band
    favour[~known] = favour[known].mean()
    return contrast, favour
