"""Measurements."""

import numpy as np
lazy from scipy.special import stdtrit

from qcmonitor.arrays import Floats, Ints
from qcmonitor.scales.base import Compared, ScoredScale
from qcmonitor.scales.consensus import median
from qcmonitor.scales.figures import Figures
from qcmonitor.stats.paired import MeasuredAgreement, measured_agreement
from qcmonitor.stats.results import Z95, Band
from qcmonitor.stats.rolling import rolling_icc
from qcmonitor.words import figure
lazy from qcmonitor.stats.limits_of_agreement import Verdict, bland_altman, mixed_limits_of_agreement


class Continuous(ScoredScale):
    numeric = True
    metric = "icc_a_1"
    metric_name = "ICC"

    def value(self, answer: str) -> float:
        try:
            return float(answer)
        except ValueError:
            raise ValueError("it is not a number. Give the task its categories again in study.toml") from None

    def text(self, value: float) -> str:
        return f"{value:.6g} {self.task.unit}".rstrip()

    def consensus(self, answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
        return median(answers, start, stop, own)

    def figures(self, pairs: Compared) -> Figures:
        found = measured_agreement(
            pairs.reference,
            pairs.value,
            weight=pairs.weight,
            subject=pairs.subject,
            condition=pairs.condition,
        )
        figures = self._figures(pairs, found.reliability, **limits_of(found))
        if self.task.acceptable_difference and figures.sd is not None:
            figures.acceptable = _verdict(pairs, found, self.task.acceptable_difference)
        return figures

    def rolling(self, pairs: Compared, window: int, stops: Ints) -> Band:
        return rolling_icc(
            pairs.reference,
            pairs.value,
            window=window,
            stops=stops,
            weight=pairs.weight,
            subject=pairs.subject,
        )

    def contrast(self, before: Figures, after: Figures, category: str | None) -> str:
        unit = f" {self.task.unit}".rstrip()
        digits = f"z.{_decimals(after.sd or before.sd)}f"
        signed = f"+{digits}"
        return (
            f"mean difference {figure(before.bias, signed)} → {figure(after.bias, signed)}{unit}, "
            f"SD {figure(before.sd, digits)} → {figure(after.sd, digits)}{unit}, "
            f"ICC {figure(before.estimate)} → {figure(after.estimate)}"
        )


def limits_of(found: MeasuredAgreement) -> dict[str, float]:
    """As fields of `Figures`."""
    return {
        "bias": found.bias,
        "sd": found.sd,
        "lower_limit": found.lower,
        "upper_limit": found.upper,
        "mixed_limits": found.mixed,
    }


def _verdict(pairs: Compared, found: MeasuredAgreement, bound: float) -> Verdict | None:
    both = np.column_stack([pairs.reference, pairs.value])
    if found.mixed:
        limits = mixed_limits_of_agreement(
            both, subject=pairs.subject, condition=pairs.condition, acceptable=bound
        )
        return limits.verdict
    if pairs.weight is None and pairs.subject is None:
        return bland_altman(both, acceptable=bound).verdict
    # Bland and Altman's (1999) interval, on Kish's effective number of subjects.
    subject = (
        np.arange(len(both)) if pairs.subject is None else np.unique(pairs.subject, return_inverse=True)[1]
    )
    weights = np.bincount(subject, pairs.weight)
    if (n := weights.sum() ** 2 / (weights @ weights)) < 2:
        return "inconclusive"
    margin = stdtrit(n - 1, 0.975) * found.sd * np.sqrt(1 / n + Z95**2 / (2 * (n - 1)))
    excess = max(-found.lower, found.upper) - bound
    return "acceptable" if excess <= -margin else "unacceptable" if excess > margin else "inconclusive"


def _decimals(spread: float | None) -> int:
    """Enough to show two digits of the spread."""
    return max(0, 1 - int(f"{spread:e}".split("e")[1])) if spread else 1
