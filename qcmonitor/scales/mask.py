"""Segmentations. An answer is the digest of a mask, and each structure in it is scored as a part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.config import Task
from qcmonitor.config.tasks import spelling_key
from qcmonitor.reads import Pairs
from qcmonitor.scales.base import Compared, Scale, ScoredScale
from qcmonitor.scales.continuous import limits_of
from qcmonitor.scales.figures import Figures, Interval, OutlineFigures
from qcmonitor.stats.paired import mean_score, measured_agreement
from qcmonitor.stats.results import Band, Estimate
from qcmonitor.stats.rolling import rolling_mean
from qcmonitor.words import figure

PREFIX = "mask:"
_ANSWER = re.compile(PREFIX + "[0-9a-f]{64}")


def mask_number(digest: str) -> int:
    """What stands for a mask or a panel in arrays: the 52 bits that a float holds exactly."""
    return int(digest[:13], 16)


@dataclass(frozen=True)
class OutlinePairs(Pairs):
    """`value - reference` is 1 - Dice, signed as the difference in size; likewise for `first_reference`."""

    mask: Ints
    panel: Ints  # today's reference: one mask, or several
    charted: Bools  # the first reference and the mask were not both empty
    size: Floats
    reference_size: Floats
    dimensions: Ints
    physical: Bools
    dice: Floats  # NaN where both are empty
    hd95: Floats  # NaN where either is
    mean_distance: Floats
    surface_dice: Floats

    @property
    def alike(self) -> Bools:
        """The pairs in the commonest unit, as pixels cannot be averaged with millimetres."""
        unit, found = 2 * self.dimensions + self.physical, ~np.isnan(self.dice)
        return np.asarray(found & (unit == np.bincount(unit[found], minlength=1).argmax()))


class Mask(Scale):
    files = True

    def parts(self) -> dict[str, ScoredScale]:
        return {name: Structure(self.task, name) for name in self.task.categories or [""]}


class Structure(ScoredScale):
    """One of the task's categories, or with none of those everything that a file marks."""

    files = True
    metric = "dice"
    metric_name = "Dice"
    wording = {
        "measures_high": "has drawn larger outlines on {task}, judged against {reference},",
        "measures_low": "has drawn smaller outlines on {task}, judged against {reference},",
        "more_noise": "has drawn less accurate outlines on {task}, judged against {reference},",
    }

    def __init__(self, task: Task, name: str) -> None:
        super().__init__(task)
        self.name = name
        self.empty: set[int] = set()  # the masks known to lack this structure
        self.panels: dict[int, list[int]] = {}  # the masks behind each consensus of several
        self._keys = {spelling_key(key) for key in task.structures.get(name, [name])}
        in_order = name and not task.structures and not all(map(str.isdecimal, task.categories))
        self._position = task.categories.index(name) + 1 if in_order else None

    @property
    def definition(self) -> str:
        """All the settings that a pair's scores depend on."""
        rule = sorted(self._keys), self._position, self._takes_any
        return repr((self.name, rule, self.task.surface_tolerance))

    @property
    def _takes_any(self) -> bool:
        return len(self.task.categories) == 1 and not self.task.structures

    def holds(self, number: int, name: str, segments: int) -> bool:
        """Whether a segment, in a file with so many, belongs to this structure."""
        if not self.name or {spelling_key(name), str(number)} & self._keys:
            return True
        nameless = not name or name.startswith("#")  # a colour
        return nameless and (number == self._position or (segments == 1 and self._takes_any))

    def value(self, answer: str) -> float:
        if not _ANSWER.fullmatch(answer):
            raise ValueError("it is not a mask. Give the task its earlier scale again in study.toml")
        return mask_number(answer.removeprefix(PREFIX))

    def text(self, value: float) -> str:
        return "an outline"

    def consensus(self, answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
        """Names each panel, whose voxels are voted on later. Half of it finding nothing is a tie."""
        result: Floats = answers[start + (own == start)]
        for row in np.flatnonzero(stop - start - (own >= 0) > 1).tolist():
            masks = [int(answers[at]) for at in range(start[row], stop[row]) if at != own[row]]
            tied = 2 * sum(mask in self.empty for mask in masks) == len(masks)
            result[row] = np.nan if tied else self.panel_of(masks)
        return result

    def panel_of(self, masks: Sequence[int]) -> int:
        number = mask_number(sha256(repr(sorted(masks)).encode()).hexdigest())
        self.panels[number] = sorted(masks)
        return number

    def figures(self, pairs: Compared) -> Figures:
        outlines = _outlines(pairs)
        found, alike = ~np.isnan(outlines.dice), outlines.alike
        dice = Estimate(undefined="neither side found anything to outline")
        if found.any():
            dice = mean_score(outlines.dice[found], **_design(pairs, found))
        icc, limits = None, {}
        if alike.any():
            condition = None if pairs.condition is None else pairs.condition[alike]
            both = outlines.reference_size[alike], outlines.size[alike]
            sizes = measured_agreement(*both, condition=condition, **_design(pairs, alike))
            icc = Interval(pairs=int(alike.sum()), **vars(sizes.reliability))
            limits = limits_of(sizes)
        figures = self._figures(pairs, dice, outlines=_outline_figures(outlines, icc), **limits)
        figures.pairs = int(found.sum())
        return figures

    def rolling(self, pairs: Compared, window: int, stops: Ints) -> Band:
        """Windows count the pairs that have a Dice."""
        dice = _outlines(pairs).dice
        found = ~np.isnan(dice)
        so_far = np.cumsum(found)[stops - 1]
        columns = np.full((3, len(stops)), np.nan)
        if so_far.any():
            band = rolling_mean(dice[found], window=window, stops=so_far[so_far > 0], **_design(pairs, found))
            columns[:, so_far > 0] = band.estimate, band.ci_low, band.ci_high
        return Band(*columns)

    def contrast(self, before: Figures, after: Figures, category: str | None) -> str:
        words = f"Dice {figure(before.estimate)} → {figure(after.estimate)}"
        old, new = before.outlines, after.outlines
        if old and new and old.size_ratio is not None and new.size_ratio is not None:
            old_excess, new_excess = (figure(one - 1, "+z.0%") for one in (old.size_ratio, new.size_ratio))
            words += f", {new.size_name} difference {old_excess} → {new_excess}"
        return words


def _outlines(pairs: Compared) -> OutlinePairs:
    assert isinstance(pairs.pairs, OutlinePairs)
    return pairs.pairs


def _design(pairs: Compared, rows: Bools) -> dict[str, Any]:
    return {name: of[rows] for name in ("weight", "subject") if (of := getattr(pairs, name)) is not None}


def _outline_figures(pairs: OutlinePairs, icc: Interval | None) -> OutlineFigures:
    def mean(values: Floats, rows: Bools | bool = True) -> float:
        known = ~np.isnan(values) & rows
        return float(np.average(values[known], weights=pairs.weight[known])) if known.any() else np.nan

    alike = pairs.alike
    length, power = "mm" if pairs.physical[alike.argmax()] else "px", pairs.dimensions[alike.argmax()]
    return OutlineFigures(
        both_empty=int(np.isnan(pairs.dice).sum()),
        missed=int(((pairs.size == 0) & (pairs.reference_size > 0)).sum()),
        extra=int(((pairs.size > 0) & (pairs.reference_size == 0)).sum()),
        jaccard=mean(pairs.dice / (2 - pairs.dice)),
        hd95=mean(pairs.hd95, alike),
        mean_surface_distance=mean(pairs.mean_distance, alike),
        surface_dice=mean(pairs.surface_dice),
        size_ratio=mean(pairs.size, alike) / (mean(pairs.reference_size, alike) or np.nan),
        size_icc=icc,
        size_name="volume" if power == 3 else "area",
        size_unit=length + ("³" if power == 3 else "²"),
        length_unit=length,
    )
