"""Each rater's state, with its reason. Silence is never green: only evidence earns `ok`."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from qcmonitor.arrays import Ints
from qcmonitor.config import Monitoring
from qcmonitor.config.settings import FIRST_WINDOW
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.new_categories import scored_from
from qcmonitor.monitor.results import State
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.figures import Figures, Interval
from qcmonitor.words import count, day, figure

# A two-sided 5% test finds a drop of 2.8 standard errors four times in five; half an interval is 1.96.
_DETECTABLE_PER_HALF_INTERVAL = (1.96 + 0.84) / 1.96


@dataclass(frozen=True)
class Judgement:
    state: State
    reason: str
    against: Reference | None = None
    detectable_drop: float | None = None


def judge(
    analysis: Analysis, rater: int, tier: Tier, times: Ints, against: dict[Reference, Figures]
) -> Judgement:
    """What the figures alone say. `times` are those of the rater's labels."""
    monitoring = analysis.settings.monitoring
    if (start := scored_from(analysis)) is not None:
        times = times[times >= start]
    independent: dict[Reference, Interval] = {
        reference: interval
        for reference, figures in against.items()
        if reference is not Reference.SELF and (interval := figures if figures.independent else figures.blind)
    }
    enough = [
        reference for reference, interval in independent.items() if interval.pairs >= monitoring.enough_pairs
    ]
    if in_crowd(analysis, tier) and enough:
        reason = "One of a crowd: the minimum applies to the pooled answer."
        return Judgement(State.CROWD_MEMBER, reason, enough[0])
    if not enough:
        return _without_enough_pairs(tier, len(times), against, independent, monitoring)
    if silence := _unchecked_lately(analysis, rater, tier, times):
        return Judgement(State.UNCHECKED, silence, enough[0])
    found = _by_minimum(analysis, enough[0], against[enough[0]], independent[enough[0]])
    if found.state is State.OK and found.against is Reference.PEERS and _peers_assisted(analysis, rater):
        others = dict(against)
        del others[Reference.PEERS]
        return judge(analysis, rater, tier, times, others)
    doubt = _doubt_from_gold(analysis, against.get(Reference.EXPERT), enough[0], independent[enough[0]])
    if found.state is State.OK and doubt:
        return Judgement(State.INCONCLUSIVE, doubt, Reference.EXPERT)
    return found


def _doubt_from_gold(
    analysis: Analysis, gold: Figures | None, used: Reference, found: Interval
) -> str | None:
    """Two raters can share a mistake, so even a few expert reads outrank any number of their pairs."""
    minimum = analysis.scale.task.minimum or 0
    if gold is None or gold.reviewed_only or gold.pairs < FIRST_WINDOW:
        return None
    if gold.estimate is None or gold.estimate >= minimum or (gold.ci_high or 0) >= (found.estimate or 0):
        return None
    return (
        f"The minimum of {minimum:g} is met against {used.phrase}, but {analysis.scale.metric_name} is only "
        f"{gold.with_interval} against the experts on {count(gold.pairs, 'pair')}. "
        "More expert reads would settle it."
    )


def _peers_assisted(analysis: Analysis, rater: int) -> bool:
    """Researchers who both accept the algorithm's answer agree. Whether too few other pairs are left."""
    if (with_algorithm := analysis.scored[rater].get(Reference.ALGORITHM)) is None:
        return False
    read = analysis.scored[rater][Reference.PEERS].read
    shared = np.isin(read, with_algorithm.read[~with_algorithm.blind])
    if shared.any():
        shared &= ~analysis.read_blind[read]
    return bool((~shared).sum() < analysis.settings.monitoring.enough_pairs)


def in_crowd(analysis: Analysis, tier: int) -> bool:
    pooled = analysis.question.workflow.crowd is not None
    return analysis.scale.task.crowd and not pooled and tier == Tier.RESEARCHER


def _without_enough_pairs(
    tier: Tier,
    labels: int,
    against: dict[Reference, Figures],
    independent: dict[Reference, Interval],
    monitoring: Monitoring,
) -> Judgement:
    most = max(independent, key=lambda reference: independent[reference].pairs, default=None)
    so_far = (
        f"Only {count(independent[most].pairs, 'pair')} with {most.phrase}" if most else "No independent pair"
    )
    needed = f"{so_far} so far; {monitoring.enough_pairs} are needed to judge."
    for figures in against.values():
        if not figures.independent and figures.pairs >= monitoring.enough_pairs:
            accepted = (
                f"The algorithm's answer was accepted {figure(figures.acceptance_rate, '.0%')} of the time"
            )
            reason = f"{accepted}, which proves little, as it was on screen. {needed}"
            return Judgement(State.ASSISTED_ONLY, reason, most)
    if most is None and tier is Tier.EXPERT:
        return Judgement(
            State.GOLD_STANDARD, "Sets the gold standard; no other expert has read the same items."
        )
    if most is None and labels >= monitoring.enough_pairs:
        reason = (
            f"No independent consensus covers any of these {labels:,} labels. Send a sample to an expert."
        )
        return Judgement(State.UNCHECKED, reason)
    return Judgement(State.TOO_FEW_PAIRS, needed, most)


def unchecked_times(analysis: Analysis, rater: int, times: Ints) -> Ints:
    """Those of a rater's `times` that come after the last label that somebody else read independently."""
    for reference, pairs in analysis.scored[rater].items():
        if reference is not Reference.SELF and pairs.blind.any():
            times = times[times > pairs.time[pairs.blind][-1]]
    return times


def _unchecked_lately(analysis: Analysis, rater: int, tier: Tier, times: Ints) -> str | None:
    monitoring, since = analysis.settings.monitoring, unchecked_times(analysis, rater, times)
    if (
        len(since) < monitoring.window
        or timedelta(microseconds=int(since[-1] - since[0])) < monitoring.unchecked_after
    ):
        return None
    remedy = "Send a sample to an expert."
    if tier is Tier.EXPERT:
        remedy = "Have another expert read some of them, by adding second reads to the next sample."
    return (
        f"Nobody has independently read any of the {count(len(since), 'label')} made since "
        f"{day(int(times[-len(since) - 1]), analysis.settings.zone)}. {remedy}"
    )


def _by_minimum(analysis: Analysis, reference: Reference, figures: Figures, overall: Interval) -> Judgement:
    name, minimum = analysis.scale.metric_name, analysis.scale.task.minimum
    name = name[0].upper() + name[1:]
    if overall.estimate is None:
        why = (figures.undefined or "the answers do not vary").rstrip(".")
        return Judgement(
            State.UNDEFINED, f"{name} against {reference.phrase} is undefined: {why}.", reference
        )
    found = f"{name} is {overall.with_interval} against {reference.phrase} on {count(overall.pairs, 'pair')}"
    latest = figures.latest if figures.independent and figures.latest else overall
    if figures.reviewed_only:
        state = State.REVIEWED_ONLY
        unread = any(left.tier == Tier.EXPERT.word for left in analysis.question.workflow.outstanding)
        remedy = (
            "Have the experts finish their worklists" if unread else "Draw a random sample for the experts"
        )
        reason = f"{found}, on the reviewed items only: they differ from the rest. {remedy}."
    elif minimum is None:
        state = State.NO_MINIMUM
        reason = f"{found}, but the task has no minimum to hold it against. Set one in study.toml."
    elif overall.estimate < minimum and latest.ci_low is not None and latest.ci_low >= minimum:
        state = State.INCONCLUSIVE
        reason = (
            f"{found}: under the minimum of {minimum:g}. The latest {latest.pairs} pairs give "
            f"{figure(latest.estimate)}, so look for the cause in earlier labels. One gross slip can do it."
        )
    elif overall.ci_high is not None and overall.ci_high < minimum:
        state = State.INCONCLUSIVE
        reason = (
            f"{found}: under the minimum of {minimum:g}. The test behind alerts allows for repeated looks, "
            "and needs more pairs before it raises one."
        )
    elif overall.estimate < minimum:
        state = State.INCONCLUSIVE
        reason = (
            f"{found}: under the minimum of {minimum:g}, though not by enough to raise an alert. "
            "More expert reads would settle it."
        )
    elif latest.ci_high is not None and latest.ci_high < minimum:
        state = State.INCONCLUSIVE
        reason = (
            f"{found}, but only {figure(latest.estimate)} on the latest {latest.pairs}, "
            f"under the minimum of {minimum:g}."
        )
    elif (_detectable_drop(overall) or 0) >= overall.estimate:
        state = State.TOO_FEW_PAIRS
        reason = f"{found}: too few subjects, or cases of each kind, to have shown even a drop to zero."
    else:
        basis = overall if latest.estimate is None else latest
        reason = f"{found}, which meets the minimum of {minimum:g}.{_about_latest(basis, minimum)}"
        return Judgement(State.OK, reason, reference, _detectable_drop(basis))
    return Judgement(state, reason, reference)


def _detectable_drop(interval: Interval) -> float | None:
    if interval.estimate is None or interval.ci_low is None:
        return None
    return _DETECTABLE_PER_HALF_INTERVAL * (interval.estimate - interval.ci_low)


def _about_latest(latest: Interval, minimum: float) -> str:
    drop, estimate, pairs = _detectable_drop(latest), latest.estimate or 0, f"The latest {latest.pairs} pairs"
    dip = f" They give only {figure(estimate)}, which chance could explain." if estimate < minimum else ""
    if not drop:
        return ""
    if drop >= estimate:
        return f" {pairs} are too few to show a drop.{dip}"
    return f" {pairs} could have shown a drop of about {figure(drop)}.{dip}"
