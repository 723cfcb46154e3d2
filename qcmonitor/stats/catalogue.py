"""Every statistic that applies to a scale, with its key and its title."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, get_args

from qcmonitor.stats import coefficients, contingency, correlations, intraclass, variance_ratios
from qcmonitor.stats.alpha import krippendorff_alpha
from qcmonitor.stats.distances import weights_by_steps
from qcmonitor.stats.inter_intra import inter_intra_reliability
from qcmonitor.stats.limits_of_agreement import Against, Unit, bland_altman, mixed_limits_of_agreement
from qcmonitor.stats.rater_pairs import light_kappa
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.reml import icc_reml


@dataclass(frozen=True)
class Request:
    """The ratings, and the choices that only some statistics use."""

    table: Ratings
    unit: Unit = "difference"
    against: Against = "mean"
    acceptable: float | None = None
    seed: int = 0
    credits: tuple[float, ...] = ()  # custom weights, for grades 0, 1, 2... steps apart
    replicates: Any = None  # a long DataFrame that includes each rater's repeats

    @property
    def two(self) -> bool:
        return len(self.table.raters) == 2


@dataclass(frozen=True)
class Statistic:
    key: str
    title: str
    compute: Callable[[Ratings], Any]


def _kappas(request: Request, weights: str) -> Iterator[Statistic]:
    plain = weights == "unweighted"
    given = (
        weights_by_steps(request.credits, len(request.table.categories)) if weights == "custom" else weights
    )
    family: dict[str, tuple[str, Callable[..., Any]]] = {
        "cohen_kappa": ("Cohen's kappa", coefficients.cohen_kappa),
        "fleiss_kappa": ("Fleiss' kappa", coefficients.fleiss_kappa),
        "conger_kappa": ("Conger's kappa", coefficients.conger_kappa),
        "gwet_ac": ("Gwet's AC1" if plain else "Gwet's AC2", coefficients.gwet_ac),
        "brennan_prediger": ("Brennan-Prediger", coefficients.brennan_prediger),
    }
    for key, (title, function) in family.items():
        if request.two or key != "cohen_kappa":
            names = (key, title) if plain else (f"{key}_{weights}", f"{title} ({weights} weights)")
            yield Statistic(*names, partial(function, weights=given))


def _alpha(level: Any) -> Statistic:
    title = f"Krippendorff's alpha ({level})"
    return Statistic(f"krippendorff_alpha_{level}", title, partial(krippendorff_alpha, level=level))


def nominal_statistics(request: Request) -> Iterator[Statistic]:
    yield Statistic("percent_agreement", "Percent agreement", coefficients.percent_agreement)
    yield from _kappas(request, "unweighted")
    yield _alpha("nominal")
    yield Statistic("light_kappa", "Light's kappa", light_kappa)
    yield Statistic("iota", "Iota", partial(variance_ratios.iota, scale="nominal"))
    if request.two:
        yield Statistic("bangdiwala_b", "Bangdiwala's B", contingency.bangdiwala_b)
        yield Statistic("stuart_maxwell", "Stuart-Maxwell test", contingency.stuart_maxwell)
        yield Statistic("bhapkar", "Bhapkar test", contingency.bhapkar)
        if len(request.table.categories) <= 2:
            yield Statistic("maxwell_re", "Maxwell's RE", contingency.maxwell_re)
    else:
        yield Statistic("unanimous_agreement", "Unanimous agreement", coefficients.unanimous_agreement)
    for name in request.table.categories:
        one = partial(coefficients.fleiss_kappa_category, category=name)
        yield Statistic(f"fleiss_kappa_category_{name}", f"Fleiss' kappa for {name}", one)


def _ranked(request: Request) -> Iterator[Statistic]:
    yield Statistic("kendall_w", "Kendall's W", correlations.kendall_w)
    yield Statistic("mean_spearman", "Mean Spearman correlation", correlations.mean_spearman)


def ordinal_statistics(request: Request) -> Iterator[Statistic]:
    if request.credits:
        yield from _kappas(request, "custom")
    yield from _kappas(request, "quadratic")
    yield from _kappas(request, "linear")
    yield _alpha("ordinal")
    yield from _ranked(request)
    yield Statistic("finn", "Finn's coefficient (one-way)", variance_ratios.finn)
    yield Statistic(
        "finn_twoway", "Finn's coefficient (two-way)", partial(variance_ratios.finn, model="twoway")
    )
    if request.two:
        yield Statistic("rater_bias", "Rater bias", contingency.rater_bias)
    yield from nominal_statistics(request)


def continuous_statistics(request: Request) -> Iterator[Statistic]:
    for form in get_args(intraclass.Form):
        yield Statistic(
            f"icc_{form.lower().replace(',', '_')}", f"ICC({form})", partial(intraclass.icc, form=form)
        )
    yield Statistic("fixed_rater_icc", "ICC(A,1) for these raters", intraclass.fixed_rater_icc)
    yield Statistic("icc_reml", "ICC(A,1) by REML", icc_reml)
    yield Statistic("icc_reml_oneway", "ICC(1,1) by REML", partial(icc_reml, model="oneway"))
    error = intraclass.standard_error_of_measurement
    yield Statistic("standard_error_of_measurement", "Standard error of measurement", error)
    if request.two:
        choices: dict[str, Any] = {name: getattr(request, name) for name in ("unit", "against", "acceptable")}
        yield Statistic("lin_ccc", "Lin's concordance", intraclass.lin_ccc)
        yield Statistic("bland_altman", "Limits of agreement", partial(bland_altman, **choices))
        if request.table.subject is not None:
            mixed = partial(mixed_limits_of_agreement, rng=request.seed, **choices)
            yield Statistic("mixed_limits_of_agreement", "Mixed-model limits of agreement", mixed)
    yield from map(_alpha, ("interval", "ratio"))
    yield from _ranked(request)
    yield Statistic("mean_pearson", "Mean Pearson correlation", correlations.mean_pearson)
    yield Statistic("robinson_a", "Robinson's A", variance_ratios.robinson_a)
    yield Statistic("iota", "Iota", variance_ratios.iota)
    if request.replicates is not None:
        title = "Eliasziw's reliability"
        yield Statistic(
            "inter_intra_reliability", title, lambda _: inter_intra_reliability(request.replicates)
        )
