"""A task's figures over a period: for each rater, and pooled for each tier."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from qcmonitor.audit.scope import Period
from qcmonitor.charts.signals import Detection
from qcmonitor.lookups import among
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.reliability import figures_against
from qcmonitor.monitor.results import RaterResult
from qcmonitor.monitor.states import judge
from qcmonitor.reads import Pairs
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.base import Compared
from qcmonitor.scales.figures import Figures, Interval, Record
from qcmonitor.times import moment

_WHOLE_TIER = -1  # in place of a rater's code


class Pooled(Record):
    """All of one tier's pairs with one reference."""

    tier: str
    reference: Reference
    rater_count: int
    figures: Figures

    @property
    def independent(self) -> Interval | None:
        return self.figures if self.figures.independent else self.figures.blind


class Flow(Record):
    """One tier's first answers."""

    tier: str
    rater_count: int
    labels: int
    items: int
    subjects: int | None  # None where no file gave any
    from_below: int | None  # of its items, those that the tier below also labelled
    below: int | None  # all that the tier below labelled
    rereads: int


@dataclass(frozen=True, kw_only=True)
class Excerpt(Analysis):
    """The pairs whose scored label was made in a period. References, weights and charts stay whole."""

    whole: Analysis
    period: Period

    @classmethod
    def of(cls, whole: Analysis, period: Period) -> Self:
        given: dict[str, Any] = {field.name: getattr(whole, field.name) for field in fields(Analysis)}
        if not period.is_whole:
            given["pairs"] = {name: of.kept_copy(period.holds(of.time)) for name, of in whole.pairs.items()}
        return cls(**given, whole=whole, period=period)

    @cached_property
    def detection(self) -> Detection:
        return self.whole.detection


class PooledTier(Excerpt):
    """One tier's pairs with one reference, in order of time, as if a single rater had made them all."""

    @classmethod
    def within(cls, excerpt: Excerpt, tier: Tier, reference: Reference) -> Self:
        pairs = excerpt.pairs[reference]
        rows = np.flatnonzero((excerpt.reads.tier[pairs.read] == tier) & ~np.isnan(pairs.reference))
        given: dict[str, Any] = {field.name: getattr(excerpt, field.name) for field in fields(excerpt)}
        given["pairs"] = {reference: pairs.kept_copy(rows[np.argsort(pairs.time[rows], kind="stable")])}
        return cls(**given)

    @cached_property
    def scored(self) -> dict[int, dict[Reference, Pairs]]:
        return {_WHOLE_TIER: self.pairs}

    def compared(self, pairs: Pairs) -> Compared:
        """Several raters' pairs on one item are no more independent than the items of one subject."""
        return replace(super().compared(pairs), subject=self.reads.subject[pairs.read])


def pooled_figures(excerpt: Excerpt) -> list[Pooled]:
    """Only one tier's pairs with one reference are copied at a time."""
    references = [reference for reference in Reference if reference in excerpt.pairs]
    found = (_pooled(excerpt, tier, reference) for tier in Tier for reference in references)
    return [one for one in found if one]


def _pooled(excerpt: Excerpt, tier: Tier, reference: Reference) -> Pooled | None:
    pooled = PooledTier.within(excerpt, tier, reference)
    if not (raters := set(pd.unique(pooled.pairs[reference].rater).tolist())):
        return None
    figures = figures_against(pooled, _WHOLE_TIER, reference)
    differ = not raters.isdisjoint(excerpt.detection.reviewed_differ)
    figures.reviewed_only = reference is Reference.EXPERT and differ
    return Pooled(tier=tier.word, reference=reference, rater_count=len(raters), figures=figures)


def rater_figures(excerpt: Excerpt, results: list[RaterResult]) -> list[RaterResult]:
    """`results` are over the whole trial, in the order of `Analysis.scored`."""
    if excerpt.period.is_whole:
        return [result.model_copy() for result in results]
    found = []
    for (rater, references), result in zip(excerpt.scored.items(), results, strict=True):
        times = excerpt.reads.time[excerpt.reads_of[rater]]
        times = times[excerpt.period.holds(times)]
        if not len(times) and not references:
            continue
        against = {reference: figures_against(excerpt, rater, reference) for reference in references}
        judged = judge(excerpt, rater, Tier[result.tier.upper()], times, against)
        update = {"state": judged.state, "reason": judged.reason, "judged_against": judged.against}
        span = {"first_label_at": moment(times[0]), "last_label_at": moment(times[-1])} if len(times) else {}
        counted = {"against": against, "labels": len(times), "detectable_drop": judged.detectable_drop}
        found.append(result.model_copy(update=update | span | counted))
    return found


def flow(excerpt: Excerpt) -> list[Flow]:
    """A tier's reads of the period's items count as checks of them even if they came later."""
    reads, again = excerpt.reads, excerpt.question.rereads
    in_period, again = excerpt.period.holds(reads.time), again[excerpt.period.holds(again.time)]
    has_subjects = (reads.subject != reads.item).any()
    found, below = [], None
    for tier in Tier:
        own = in_period & (reads.tier == tier)
        items, ever = pd.unique(reads.item[own]), reads.item[reads.tier == tier]
        found.append(
            Flow(
                tier=tier.word,
                rater_count=len(pd.unique(reads.rater[own])),
                labels=int(own.sum()),
                items=len(items),
                subjects=len(pd.unique(reads.subject[own])) if has_subjects else None,
                from_below=None if below is None else int(among(below, ever).sum()),
                below=None if below is None else len(below),
                rereads=int((again.tier == tier).sum()),
            )
        )
        below = items if len(items) else below
    return found
