"""Limits of agreement (Bland and Altman 1986, 1999). Differences are the second rater minus the first."""

from dataclasses import dataclass
from math import exp, log, nan, sqrt
from typing import Any, Literal

import numpy as np
import scipy

from qcmonitor.errors import UserError
from qcmonitor.stats.inputs import RatingsLike, measured
from qcmonitor.stats.mixed_model import MixedFit, Strata, obstacle, stratified
from qcmonitor.stats.results import TOO_FEW, Z95, Floats
from qcmonitor.stats.subjects import Subjects, repeated

type Unit = Literal["difference", "percent", "ratio"]
type Against = Literal["mean", "reference"]
type Verdict = Literal["acceptable", "unacceptable", "inconclusive"]

_EXACT_UP_TO = 10_000  # beyond this the noncentral t is slow, and as good as normal
_BATCH = 2_000  # conditions times replicates, fitted at a time
_ENDS = ("lower_ci_low", "lower_ci_high", "upper_ci_low", "upper_ci_high")
_LEVELS = ("bias", "bias_ci_low", "bias_ci_high", "lower", "upper", *_ENDS)


@dataclass(frozen=True)
class Limits:
    """As ratios, the bias is a geometric mean, and `sd` and `bias_se` are those of the logarithms."""

    bias: float = nan
    bias_se: float = nan
    sd: float = nan
    lower: float = nan
    upper: float = nan
    bias_ci_low: float = nan
    bias_ci_high: float = nan
    sd_ci_low: float = nan
    sd_ci_high: float = nan
    lower_ci_low: float = nan
    lower_ci_high: float = nan
    upper_ci_low: float = nan
    upper_ci_high: float = nan
    slope: float = nan  # of the difference on the size of the measurement: proportional bias
    slope_p: float = nan
    unit: Unit = "difference"
    verdict: Verdict | None = None
    undefined: str | None = None


@dataclass(frozen=True)
class BlandAltman(Limits):
    n_items: int = 0


@dataclass(frozen=True)
class MixedLimits(Limits):
    bias_se_ci_low: float = nan
    bias_se_ci_high: float = nan
    var_between: float = nan  # negative where the correlation within subjects is
    var_within: float = nan
    n_pairs: int = 0
    n_subjects: int = 0


def bland_altman(
    ratings: RatingsLike,
    *,
    unit: Unit = "difference",
    against: Against = "mean",
    acceptable: float | None = None,
) -> BlandAltman:
    """The classic limits for independent items, with exact intervals from the noncentral t."""
    size, y = differences(*measured(ratings).pair(), unit=unit, against=against)
    n, special = len(y), scipy.special
    if n < 2:
        return BlandAltman(unit=unit, n_items=n, undefined=TOO_FEW)
    bias = float(y.mean())
    y = y - bias
    yy = float(y @ y)
    sd = sqrt(yy / (n - 1))
    se = sd / sqrt(n)
    reach = special.stdtrit(n - 1, 0.975) * se
    if n <= _EXACT_UP_TO:
        near, far = special.nctdtrit(n - 1, Z95 * sqrt(n), [0.025, 0.975]) * se
    else:
        near, far = Z95 * sd + np.array([-reach, reach]) * sqrt(1 + Z95**2 / 2)
    figures = _interval("bias", bias, bias - reach, bias + reach)
    figures |= _interval("sd", sd, *np.sqrt(yy / special.chdtri(n - 1, [0.025, 0.975])))
    figures |= _interval("lower", bias - Z95 * sd, bias - far, bias - near)
    figures |= _interval("upper", bias + Z95 * sd, bias + near, bias + far)
    figures |= _trend(size, y, None)
    return BlandAltman(**_judged(figures, unit, acceptable), bias_se=se, n_items=n)


def mixed_limits_of_agreement(
    ratings: RatingsLike,
    *,
    subject: Any = None,
    condition: Any = None,
    unit: Unit = "difference",
    against: Against = "mean",
    acceptable: float | None = None,
    replicates: int = 2000,
    rng: np.random.Generator | int = 0,
) -> MixedLimits:
    """Limits for repeated measures (Parker et al. 2016), with intervals from a parametric bootstrap.

    `subject` and `condition` have an entry for each row of a wide table, or name its columns.
    With no `replicates` there are no intervals.
    """
    table = measured(ratings, subject=subject, condition=condition)
    size, y = differences(*table.pair(), unit=unit, against=against)
    subjects = repeated(table.subject)
    reason = obstacle(subjects, table.condition)
    if reason or subjects is None:
        return MixedLimits(unit=unit, n_pairs=len(y), undefined=reason)
    strata = stratified(y, subjects, table.condition)
    fit = strata.fit()
    names = ("bias", "bias_se", "sd", "lower", "upper", "var_between", "var_within")
    figures = {name: float(getattr(fit, name)[0]) for name in names} | _trend(size, y, subjects)
    if replicates > 0 and figures["sd"] > 0:
        figures |= _bootstrap(strata, fit, replicates, np.random.default_rng(rng))
    return MixedLimits(**_judged(figures, unit, acceptable), n_pairs=len(y), n_subjects=subjects.count)


def differences(first: Floats, second: Floats, *, unit: Unit, against: Against) -> tuple[Floats, Floats]:
    """The two axes of a Bland-Altman plot. Ratios are given as logarithms."""
    if against not in ("mean", "reference") or unit not in ("difference", "percent", "ratio"):
        raise UserError("Choose a unit of difference, percent or ratio, against the mean or the reference.")
    size = (first + second) / 2 if against == "mean" else first
    if unit == "difference":
        return size, second - first
    if refused := np.count_nonzero(size <= 0 if unit == "percent" else np.minimum(first, second) <= 0):
        raise UserError(
            f"A {unit} needs measurements above zero, which {refused} of {len(size)} pairs lack. "
            "Use plain differences."
        )
    return size, 100 * (second - first) / size if unit == "percent" else np.log(second / first)


def _trend(size: Floats, y: Floats, subjects: Subjects | None) -> dict[str, float]:
    """The regression of difference on size. Where subjects repeat, its variance is the sandwich over them."""
    x, y = size - size.mean(), y - y.mean()
    if len(x) < 3 or not np.ptp(x) or y @ y <= 1e-24 * (xx := float(x @ x)):
        return {}
    slope = float(x @ y) / xx
    residuals, df = y - slope * x, len(x) - 2
    variance = residuals @ residuals / (df * xx)
    if subjects is not None:
        scores, df = subjects.totals(x * residuals), subjects.count - 1
        variance = max(variance, scores @ scores / xx**2 * subjects.count / df)
    t = abs(slope) / sqrt(max(variance, 1e-300))
    return {"slope": slope, "slope_p": float(2 * scipy.special.stdtr(df, -t))}


def _bootstrap(strata: Strata, fit: MixedFit, replicates: int, rng: np.random.Generator) -> dict[str, float]:
    """Studentised intervals, since plain percentiles are too narrow with few subjects."""
    between = max(fit.var_between[0], 0)
    within = fit.sd[0] ** 2 - between
    batch = max(_BATCH // fit.effects.shape[1], 1)
    refits = [
        strata.simulated(fit.effects[0], between, within, min(batch, replicates - done), rng).fit()
        for done in range(0, replicates, batch)
    ]
    new = MixedFit(*map(np.concatenate, zip(*(vars(refit).values() for refit in refits), strict=True)))
    (mean_variance, sd_variance), (new_mean, new_sd) = (
        _rough_variances(strata, fit),
        _rough_variances(strata, new),
    )
    # Replicates keep each subject's conditions. The bias's own standard error also feels their mix.
    mean_variance = np.maximum(mean_variance, fit.bias_se**2)
    shift, growth = new.bias - new.bias.mean(), new.sd - fit.sd

    def ends(pivots: Floats) -> Floats:
        return np.quantile(pivots, [0.975, 0.025])

    sd = fit.sd * np.exp(
        -ends(np.log(new.sd / fit.sd) * new.sd / np.sqrt(new_sd)) * np.sqrt(sd_variance) / fit.sd
    )
    se = fit.bias_se * np.median(new.bias_se) / np.maximum(ends(new.bias_se), 1e-9 * fit.sd)
    figures = _interval("sd", fit.sd[0], *sd) | _interval("bias_se", fit.bias_se[0], *se)
    for name, z in (("bias", 0), ("lower", -Z95), ("upper", Z95)):
        estimate, pivots = fit.bias + z * fit.sd, (shift + z * growth) / np.sqrt(new_mean + z * z * new_sd)
        figures |= _interval(
            name, estimate[0], *(estimate - ends(pivots) * np.sqrt(mean_variance + z * z * sd_variance))
        )
    return figures


def _rough_variances(strata: Strata, fit: MixedFit) -> tuple[Floats, Floats]:
    """Of the bias and the SD, as if subjects were equal in size. They only scale the bootstrap's pivots."""
    rows, subjects = strata.count.sum(), strata.count[1:].sum()
    between = np.maximum(fit.var_between, 0)
    within = fit.sd**2 - between
    of_means = between + within * subjects / rows
    of_total = 2 * of_means**2 / (subjects - 1) + 2 * within**2 * (rows - subjects) / rows**2
    return of_means / subjects, of_total / (4 * fit.sd**2)


def _interval(name: str, estimate: float, low: float, high: float) -> dict[str, float]:
    return {name: float(estimate), f"{name}_ci_low": float(low), f"{name}_ci_high": float(high)}


def _judged(figures: dict[str, float], unit: Unit, acceptable: float | None) -> dict[str, Any]:
    """Add the verdict, and turn logarithms back into ratios."""
    verdict: Verdict | None = None
    if acceptable is not None:
        if not acceptable > (unit == "ratio"):
            raise UserError("The acceptable difference must be above 0, or above 1 for ratios, such as 1.2.")
        bound = log(acceptable) if unit == "ratio" else acceptable
        ends = {end: figures.get(end, nan) for end in _ENDS}
        if -bound <= ends["lower_ci_low"] and ends["upper_ci_high"] <= bound:
            verdict = "acceptable"
        elif ends["lower_ci_high"] < -bound or ends["upper_ci_low"] > bound:
            verdict = "unacceptable"
        else:
            verdict = "inconclusive"
    if unit == "ratio":
        figures = figures | {name: exp(min(figures[name], 700)) for name in _LEVELS if name in figures}
    return {**figures, "unit": unit, "verdict": verdict}
