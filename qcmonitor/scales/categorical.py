"""Answers chosen from a list. A value is the answer's position in it."""

import numpy as np

from qcmonitor.arrays import Floats, Ints
from qcmonitor.config import Task
from qcmonitor.config.tasks import spelling_key
from qcmonitor.errors import suggestion
from qcmonitor.scales.base import Compared, ScoredScale, is_blank
from qcmonitor.scales.consensus import most_frequent
from qcmonitor.scales.figures import ClassFigures, Figures
from qcmonitor.stats.paired import categorical_agreement
from qcmonitor.stats.results import Band
from qcmonitor.stats.rolling import rolling_kappa
from qcmonitor.words import figure


class Nominal(ScoredScale):
    metric = "cohen_kappa"
    metric_name = "kappa"
    ordered = False

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.categories = task.categories
        self._positions = {spelling_key(category): i for i, category in enumerate(task.categories)}

    def answer(self, text: str) -> str | None:
        if spelling_key(text) not in self._positions and is_blank(text):
            return None
        return self.text(self.value(text))

    def value(self, answer: str) -> float:
        if (position := self._positions.get(spelling_key(answer))) is None:
            hint = suggestion(answer.strip(), self.categories)
            raise ValueError(f"it is not one of the task's categories. {hint} Or add it in study.toml")
        return position

    def text(self, value: float) -> str:
        return self.categories[int(value)]

    def consensus(self, answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
        return most_frequent(answers, start, stop, own)

    def figures(self, pairs: Compared) -> Figures:
        reference, value, size = pairs.reference.astype(int), pairs.value.astype(int), len(self.categories)
        found = categorical_agreement(
            reference, value, size=size, quadratic=self.ordered, weight=pairs.weight, subject=pairs.subject
        )
        chosen = np.bincount(reference, minlength=size)
        matched = np.bincount(reference[reference == value], minlength=size)
        classes = [
            ClassFigures(
                category=self.categories[c],
                reference_count=int(chosen[c]),
                found=int(matched[c]),
                sensitivity=found.sensitivity[c],
                specificity=found.specificity[c],
            )
            for c in np.flatnonzero(chosen + np.bincount(value, minlength=size))
        ]
        return self._figures(
            pairs, found.reliability, agreement=found.agreement, gwet_ac1=found.gwet_ac1, classes=classes
        )

    def rolling(self, pairs: Compared, window: int, stops: Ints) -> Band:
        return rolling_kappa(
            pairs.reference.astype(int),
            pairs.value.astype(int),
            size=len(self.categories),
            quadratic=self.ordered,
            window=window,
            stops=stops,
            weight=pairs.weight,
            subject=pairs.subject,
        )

    def contrast(self, before: Figures, after: Figures, category: str | None) -> str:
        if before.estimate is None or after.estimate is None:
            return f"agreement {figure(before.agreement, '.0%')} → {figure(after.agreement, '.0%')}"
        words = f"{self.metric_name} {figure(before.estimate)} → {figure(after.estimate)}"
        rates = [c.sensitivity for f in (before, after) for c in f.classes if c.category == category]
        if len(rates) == 2 and None not in rates:
            return f"sensitivity for “{category}” {rates[0]:.0%} → {rates[1]:.0%}, {words}"
        return words


class Ordinal(Nominal):
    metric = "cohen_kappa_quadratic"
    metric_name = "weighted kappa"
    ordered = True
