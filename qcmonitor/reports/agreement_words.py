"""Agreement statistics as table rows, as a sentence for a paper, and as a JSON document."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from math import ceil, inf, isfinite, log10, nan
from typing import Any

from qcmonitor.reports.formats import measure, percent
from qcmonitor.stats.findings import Agreement, Finding
from qcmonitor.stats.inter_intra import InterIntra
from qcmonitor.stats.limits_of_agreement import Limits
from qcmonitor.words import count, figure

_VERDICTS = {
    "acceptable": "Both limits and their intervals lie within the acceptable difference of {}.",
    "unacceptable": "A limit and its whole interval lie beyond the acceptable difference of {}.",
    "inconclusive": "The data cannot tell whether the limits lie within the acceptable difference of {}.",
}


@dataclass(frozen=True)
class Row:
    title: str
    value: str
    interval: str = ""
    detail: str = ""
    why: str = ""
    part: bool = False  # of the statistic above


def rows(found: Agreement, *, recommended: bool) -> list[Row]:
    chosen = {key: finding for key, finding in found.findings.items() if bool(finding.why) == recommended}
    return [row for key, finding in chosen.items() for row in _rows(key, finding)]


def description(found: Agreement) -> str:
    table = found.request.table
    who = " and ".join(table.raters) if found.request.two else count(len(table.raters), "rater")
    return f"{count(table.n_items, 'item')} rated by {who}, {found.scale} scale"


def limits_of(found: Agreement) -> Limits | None:
    """The recommended limits of agreement, if the scale has any."""
    return next((f.result for f in found.findings.values() if f.why and isinstance(f.result, Limits)), None)


def paper_sentence(found: Agreement) -> str:
    key, headline = next(iter(found.findings.items()))
    row, table = next(_rows(key, headline)), found.request.table
    opening = f"Across {count(table.n_items, 'item')} and {count(len(table.raters), 'rater')},"
    reason = headline.result.undefined
    if rate := found.statistics.get("percent_agreement"):
        kappa = (
            f"; {row.title} is undefined: {reason}" if reason else f", with a {row.title} of {_cited(row)}"
        )
        return f"{opening} the agreement rate was {percent(rate.estimate)}{kappa}."
    words = f"{opening} {row.title} " + (f"is undefined: {reason}." if reason else f"was {_cited(row)}.")
    if row.interval and key == "icc_reml":
        words += " The interval is from the profile likelihood, with raters taken as a random sample."
    if not row.interval and (alpha := _recommended_row(found, "krippendorff_alpha_interval")).interval:
        words += f" {alpha.title} was {_cited(alpha)}."
    limits = limits_of(found)
    if limits is None or limits.undefined:
        return words
    first, second = table.raters
    bias, lower, upper = _limit_rows(limits)[:3]
    what = (
        f"geometric mean ratio ({second} over"
        if limits.unit == "ratio"
        else f"mean difference ({second} minus"
    )
    model = ", from a mixed model for repeated measures" if table.subjects is not None else ""
    words += (
        f" The {what} {first}) was {_cited(bias)}, with 95% limits of agreement of "
        f"{_cited(lower)} and {_cited(upper)}{model}."
    )
    if limits.verdict:
        bound = {"difference": "±{:g}", "percent": "±{:g}%", "ratio": "a factor of {:g}"}[limits.unit]
        words += " " + _VERDICTS[limits.verdict].format(bound.format(found.request.acceptable))
    return words


def document(found: Agreement) -> dict[str, Any]:
    table = found.request.table
    return {
        "scale": found.scale,
        "n_items": table.n_items,
        "raters": table.raters,
        "categories": table.categories,
        "sentence": paper_sentence(found),
        "notes": found.notes,
        "recommended": {key: finding.why for key, finding in found.findings.items() if finding.why},
        "statistics": {key: asdict(result) for key, result in found.statistics.items()},
    }


def _recommended_row(found: Agreement, key: str) -> Row:
    finding = found.findings.get(key)
    return next(_rows(key, finding)) if finding and finding.why else Row("", "")


def _rows(key: str, finding: Finding) -> Iterator[Row]:
    result, title, why = finding.result, finding.title, finding.why or ""
    if result.undefined:
        yield Row(title, figure(None), detail=result.undefined, why=why)
    elif isinstance(result, Limits):
        bias, lower, upper, sd = _limit_rows(result)
        slope = result.slope
        trend = f"proportional bias: slope {figure(slope, 'z.3g')}, {_p(result.slope_p)}"
        yield Row(title, f"{lower.value} to {upper.value}", detail=trend if isfinite(slope) else "", why=why)
        yield from (bias, lower, upper, sd)
    elif isinstance(result, InterIntra):
        for words, value, bound in (
            ("between", result.inter_random, result.lower_inter_random),
            ("within", result.intra_random, result.lower_intra),
        ):
            yield Row(f"{title} {words} raters", figure(value), f"above {figure(bound)}")
    else:
        estimate = getattr(result, "estimate", None)
        low, high = getattr(result, "ci_low", nan), getattr(result, "ci_high", nan)
        show = _form(key, estimate, low, high)
        test = (
            f"χ² = {result.statistic:,.2f} on {result.df:,} df, {_p(result.p)}"
            if hasattr(result, "df")
            else ""
        )
        if estimate is None:
            yield Row(title, _p(result.p), detail=test.rpartition(", ")[0], why=why)
        else:
            yield Row(title, show(estimate), _between(show, low, high), test, why)


def _form(key: str, estimate: float | None, low: float, high: float) -> Callable[[float], str]:
    decimals = _decimals(high - low)
    if key in ("percent_agreement", "unanimous_agreement"):
        return percent if decimals <= 2 else partial(figure, form=f"z.{decimals - 2}%")
    if key == "standard_error_of_measurement":
        return partial(measure, spread=min(estimate or 0, 100 * (high - low)))
    # Two decimals would make a near-perfect figure look perfect.
    gap = 1 - max(value for value in (estimate or 0, low, 0) if value < 1 - 1e-12)
    return partial(figure, form=f"z.{max(decimals, 2, _decimals(gap / 2))}f")


def _decimals(gap: float) -> int:
    """Enough, up to six, to tell two figures apart, so that an interval does not read as a point."""
    return min(ceil(-log10(gap)), 6) if 0 < gap < 1 else 0


def _limit_rows(limits: Limits) -> list[Row]:
    spread = (limits.upper - limits.lower) / 2 or limits.bias
    spread = min(abs(spread), 100 * (limits.bias_ci_high - limits.bias_ci_low) or inf)

    def show(value: float) -> str:
        return measure(value, spread) + ("%" if limits.unit == "percent" else "")

    titles = {"bias": "Bias", "lower": "Lower limit", "upper": "Upper limit"}
    titles["sd"] = "SD of log ratios" if limits.unit == "ratio" else "SD of differences"
    fields = vars(limits)
    return [
        Row(
            title,
            show(fields[name]),
            _between(show, fields[f"{name}_ci_low"], fields[f"{name}_ci_high"]),
            part=True,
        )
        for name, title in titles.items()
    ]


def _between(show: Callable[[float], str], low: float, high: float) -> str:
    if isfinite(high) and low == float("-inf"):
        return f"below {show(high)}"
    return f"{show(low)} to {show(high)}" if isfinite(low) and isfinite(high) else ""


def _cited(row: Row) -> str:
    return f"{row.value} (95% CI {row.interval})" if row.interval else row.value


def _p(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
