"""Works out the statistics that a scale calls for: the recommended few, or all that apply."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from qcmonitor.stats import (
    catalogue,
    recommendations,
)
from qcmonitor.stats.catalogue import Request, Statistic
from qcmonitor.stats.rater_pairs import RaterPairs, pairwise_icc, pairwise_kappa
from qcmonitor.stats.ratings import Ratings


@dataclass(frozen=True)
class Finding:
    title: str
    result: Any
    why: str | None  # given for the recommended statistics


@dataclass(frozen=True)
class Selection:
    """What one scale calls for."""

    applicable: Callable[[Request], Iterator[Statistic]]
    recommended: Callable[[Request], dict[str, str]]  # keys with their reasons, the headline first
    pairwise: Callable[[Ratings], RaterPairs]
    pairwise_title: str
    graded: bool = False  # whether neighbouring categories are near each other

    def findings(self, request: Request, *, everything: bool) -> dict[str, Finding]:
        reasons, known = self.recommended(request), {s.key: s for s in self.applicable(request)}
        chosen = [known[key] for key in dict.fromkeys([*reasons, *(known if everything else ())])]
        return {s.key: Finding(s.title, s.compute(request.table), reasons.get(s.key)) for s in chosen}


SELECTIONS = {
    "nominal": Selection(
        catalogue.nominal_statistics, recommendations.nominal_advice, pairwise_kappa, "Cohen's kappa"
    ),
    "ordinal": Selection(
        catalogue.ordinal_statistics,
        recommendations.ordinal_advice,
        partial(pairwise_kappa, quadratic=True),
        "Quadratic kappa",
        graded=True,
    ),
    "continuous": Selection(
        catalogue.continuous_statistics, recommendations.continuous_advice, pairwise_icc, "ICC(A,1)"
    ),
}


@dataclass(frozen=True)
class Agreement:
    """Everything that `qcmonitor agreement` found in one file."""

    name: str
    scale: str
    request: Request
    findings: dict[str, Finding]  # the headline first
    notes: tuple[str, ...]

    @property
    def statistics(self) -> dict[str, Any]:
        return {key: finding.result for key, finding in self.findings.items()}
