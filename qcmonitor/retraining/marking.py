"""How a test's answers are written and compared, on each scale.

Answers are rows of numbers, with a column for each part of the task that is scored.
"""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.config import Task
from qcmonitor.errors import UserError
from qcmonitor.monitor.outlines.analysis import dice_against
from qcmonitor.scales import scale_of
from qcmonitor.scales.multilabel import NO_OPTION
from qcmonitor.words import count

NOTHING_DRAWN = -1  # the stratum of a mask task's items in which the experts found nothing
_SIZE_BANDS = 5
_FEWEST_DIFFERENCES = 20
_USUAL_SHARE = 0.95
_LEAST_DICE = 0.5


class Marker:
    """For one answer from a list."""

    how_to_answer = "Give one of these answers for each item"
    graded = False  # a near miss may count as right
    checks_bias = False

    def __init__(self, task: Task) -> None:
        self.task = task
        self.parts = scale_of(task).parts()

    @property
    def choices(self) -> list[str]:
        return list(self.task.categories)

    def stored(self, answer: Floats) -> str:
        """As a file would give it."""
        return self.parts[""].text(answer[0])

    def shown(self, answer: Floats) -> str:
        return self.stored(answer)

    def side_by_side(self, answer: Floats, gold: Floats) -> tuple[str, str]:
        return self.shown(answer), self.shown(gold)

    def compared(
        self, connection: Connection, task: str, given: Sequence[str], key: Sequence[str]
    ) -> tuple[Floats, Floats]:
        """A test's stored answers and its key, as numbers."""
        return self.values(given), self.values(key)

    def values(self, answers: Sequence[str]) -> Floats:
        try:
            return np.array(
                [[part.value(answer) for part in self.parts.values()] for answer in answers], float
            )
        except ValueError as remedy:
            raise UserError(f"A test's answer no longer fits its task: {remedy}.") from None

    def strata(self, gold: Floats) -> Ints:
        return np.unique(gold, axis=0, return_inverse=True)[1].ravel()

    def best_guess(self, gold: Floats, strata: Ints, tolerance: float) -> int:
        """How many of these items one fixed answer could get right."""
        return max(int(self.right(answer, gold, tolerance).sum()) for answer in gold)

    def usual_tolerance(self, differences: Floats) -> float | None:
        """Where the settings give none, from steady raters' differences from the experts."""
        return 0

    def tolerance_words(self, tolerance: float) -> str:
        return "matches the experts' answer"

    def right(self, answers: Floats, gold: Floats, tolerance: float) -> Bools:
        return np.asarray((np.abs(answers - gold) <= tolerance * (1 + 1e-9)).all(axis=1))


class _Grades(Marker):
    graded = True

    def tolerance_words(self, tolerance: float) -> str:
        steps = int(tolerance)
        within = f"is within {count(steps, 'grade')} of the experts' answer"
        return within if steps else super().tolerance_words(tolerance)


class _Options(Marker):
    how_to_answer = f'Give every option that applies, joined by "|", or "{NO_OPTION}"'

    def stored(self, answer: Floats) -> str:
        return (
            "|".join(option for option, chosen in zip(self.parts, answer, strict=True) if chosen) or NO_OPTION
        )


class _Measurements(Marker):
    graded = checks_bias = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.how_to_answer = f"Give your measurement of each item{f', in {task.unit}' if task.unit else ''}"

    def stored(self, answer: Floats) -> str:
        return repr(float(answer[0]))

    def shown(self, answer: Floats) -> str:
        return self.parts[""].text(answer[0])

    def strata(self, gold: Floats) -> Ints:
        return size_bands(gold[:, 0])

    def usual_tolerance(self, differences: Floats) -> float | None:
        return self.task.acceptable_difference or _usual_gap(differences)

    def tolerance_words(self, tolerance: float) -> str:
        return f"is within {self.shown(np.array([tolerance]))} of the experts' measurement"


class _Outlines(Marker):
    """Stored answers are masks, and compared ones are 1 - Dice, negative where the outline is the smaller."""

    how_to_answer = "Outline each item, and give the name of its mask's file, which you return too"
    graded = True

    @property
    def choices(self) -> list[str]:
        return []

    def side_by_side(self, answer: Floats, gold: Floats) -> tuple[str, str]:
        worst = int(np.abs(answer).argmax())
        size = "smaller" if answer[worst] < 0 else "larger"
        return f"{size}, Dice {1 - abs(answer[worst]):.2f}", list(self.parts)[worst] or "their outline"

    def compared(
        self, connection: Connection, task: str, given: Sequence[str], key: Sequence[str]
    ) -> tuple[Floats, Floats]:
        masks, panels = self.values(given)[:, 0], [np.array(panel.split(), float) for panel in key]
        parts = self.parts.values()
        dice = np.column_stack([dice_against(connection, task, part, masks, panels) for part in parts])
        if unaligned := np.isnan(dice).any(axis=1).sum():
            raise UserError(
                f"{unaligned} of the test's masks cannot be aligned with the experts'. Export them on the "
                "grid of their image, void their import with --misread, and import them again."
            )
        return 1 - dice, np.zeros_like(dice)

    def best_guess(self, gold: Floats, strata: Ints, tolerance: float) -> int:
        return len(gold) if tolerance >= 1 else int((strata == NOTHING_DRAWN).sum())

    def usual_tolerance(self, differences: Floats) -> float | None:
        gap = _usual_gap(differences)
        return None if gap is None else min(round(gap, 2), 1 - _LEAST_DICE)

    def tolerance_words(self, tolerance: float) -> str:
        each = " of each structure" if len(self.parts) > 1 else ""
        return f"has a Dice of at least {1 - tolerance:.2f} with the experts' outline{each}"


def size_bands(sizes: Floats) -> Ints:
    return np.argsort(np.argsort(sizes)) * _SIZE_BANDS // max(len(sizes), 1)


def _usual_gap(differences: Floats) -> float | None:
    if len(differences) < _FEWEST_DIFFERENCES:
        return None
    return float(f"{np.quantile(np.abs(differences).max(axis=1), _USUAL_SHARE):.2g}")


_MARKERS = {
    "nominal": Marker,
    "ordinal": _Grades,
    "multilabel": _Options,
    "continuous": _Measurements,
    "mask": _Outlines,
}


def marker_of(task: Task) -> Marker:
    return _MARKERS[task.scale](task)
