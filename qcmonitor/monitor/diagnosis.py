"""Turns the detector's signals into findings: what happened, in figures and a sentence, and what to do."""

import numpy as np

from qcmonitor.charts.signals import Note, Signal
from qcmonitor.config.settings import FIRST_WINDOW
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.results import Finding, Remark
from qcmonitor.reads import Pairs
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.figures import Figures
from qcmonitor.times import moment
from qcmonitor.words import count, day, listed

_WHAT_HAPPENED = {
    None: "has agreed less with {reference} on {task}",
    "more_errors": "has agreed less with {reference} on {task}",
    "missed_class": "has missed more cases of “{category}” on {task}, judged against {reference},",
    "grades_higher": "has given higher grades than {reference} on {task}",
    "grades_lower": "has given lower grades than {reference} on {task}",
    "measures_high": "has measured {task} higher, judged against {reference},",
    "measures_low": "has measured {task} lower, judged against {reference},",
    "more_noise": "has measured {task} less consistently, judged against {reference},",
    "copies_algorithm": "has agreed more with {reference} on {task}",
}
_ADVICE = {
    Tier.ALGORITHM: "Check what changed in the model or its images. Re-read its labels since the onset.",
    Tier.RESEARCHER: "Go through the latest disagreements with them. Re-read their labels since the onset.",
    Tier.EXPERT: "Have a second expert read their recent items, as other raters are scored against them.",
}
_UNCONFIRMED = "Treat this as unconfirmed. Have an expert read a sample of their recent items before acting."


def diagnose(analysis: Analysis, signal: Signal) -> Finding:
    names, reads = analysis.question.raters, analysis.reads
    scored = signal.among[0] if signal.rater is None else signal.rater
    tier = analysis.tier_of(scored)
    raters = [rater for rater in signal.among if analysis.tier_of(rater) is tier] if signal.team else [scored]
    own = np.concatenate([analysis.reads_of[rater] for rater in raters])
    before, after = _before_and_after(analysis, signal, scored, tier, raters)
    since = None if signal.onset_at is None else int((reads.time[own] >= signal.onset_at).sum())
    finding = Finding(
        kind=signal.kind,
        task=analysis.question.name,
        rater=None if signal.rater is None else names[signal.rater],
        among=[names[rater] for rater in signal.among] if signal.rater is None else [],
        team=signal.team,
        summary="",
        advice="",
        fault=signal.fault,
        category=None if signal.category is None else analysis.scale.categories[signal.category],
        signalled_at=moment(signal.signalled_at),
        onset_at=None if signal.onset_at is None else moment(signal.onset_at),
        onset_range=signal.onset_range and (moment(signal.onset_range[0]), moment(signal.onset_range[1])),
        reference=signal.reference,
        before=before,
        after=after,
        labels_since_onset=since,
        overturned=signal.overturned_at is not None,
    )
    who = "The team" if signal.team else names[scored]
    describe = _shortfall if signal.kind == "below_minimum" else _change
    finding.summary, finding.advice = describe(analysis, signal, finding, who, tier)
    return finding


def remark(analysis: Analysis, note: Note) -> Remark:
    task, when = analysis.question.name, day(note.at, analysis.settings.zone)
    rater = None if note.rater is None else analysis.question.raters[note.rater]
    summary = {
        "case_mix": f"The mix of cases in {task} changed around {when}. That alone moves "
        f"{analysis.scale.metric_name}, and counts against nobody.",
        "worse_than_team": f"{rater} disagrees with others on {task} far more than the rest of the team.",
    }[note.kind]
    return Remark(kind=note.kind, rater=rater, at=moment(note.at), summary=summary)


def _is_reference(signal: Signal, tier: Tier) -> bool:
    """An expert has no pairs with the lower tiers: theirs with the expert show the change instead."""
    return tier is Tier.EXPERT and signal.reference is not Reference.PEERS


def _before_and_after(
    analysis: Analysis, signal: Signal, scored: int, tier: Tier, raters: list[int]
) -> tuple[Figures | None, Figures | None]:
    reversed_roles = _is_reference(signal, tier)
    pairs = analysis.pairs[Reference.EXPERT if reversed_roles else signal.reference]
    if len(raters) == 1 and tier is Tier.RESEARCHER:  # nobody else's pairs are needed
        pairs = pairs.of_rater(scored)
    pairs = pairs.where(~np.isnan(pairs.reference))
    tiers = analysis.reads.tier[pairs.read]
    if reversed_roles:
        theirs = np.isin(pairs.first_author, raters) & (tiers == Tier[signal.reference.name])
    else:
        theirs = np.isin(pairs.rater, raters)
    time = pairs.first_at if reversed_roles else pairs.time
    restarts = [r.at for r in analysis.restarts if r.rater in (None, scored) and r.at < signal.signalled_at]
    if signal.kind == "below_minimum":
        return None, _figures(analysis, pairs[theirs & (time > max(restarts, default=-np.inf))])

    onset = signal.signalled_at if signal.onset_at is None else signal.onset_at
    if not (time[theirs] >= onset).any():  # an algorithm may have labelled everything beforehand
        time = pairs.first_at
    before = theirs & (time < onset)
    if restarts and (recent := before & (time > max(restarts))).sum() >= FIRST_WINDOW:
        before = recent
    if tier is Tier.ALGORITHM and before.sum() < analysis.settings.monitoring.enough_pairs:
        before = (tiers == tier) & (time < onset)  # a new version's past is the earlier versions'
    after = np.flatnonzero(theirs & (time >= onset))
    after = after[np.argsort(time[after], kind="stable")]
    # At least a window where there is one, as the pairs that tripped the chart overstate the fall.
    shown = max(int((time[after] <= signal.signalled_at).sum()), analysis.settings.monitoring.window)
    return _figures(analysis, pairs[before]), _figures(analysis, pairs[after[:shown]])


def _figures(analysis: Analysis, pairs: Pairs) -> Figures | None:
    return analysis.scale.figures(analysis.compared(pairs)) if len(pairs) else None


def _shortfall(analysis: Analysis, signal: Signal, finding: Finding, who: str, tier: Tier) -> tuple[str, str]:
    scale, found = analysis.scale, finding.after
    summary = f"{who} is under the minimum of {scale.task.minimum:g} on {finding.task}"
    if found:
        summary += (
            f": {scale.metric_name} {found.with_interval} "
            f"against {signal.reference.phrase} on {count(found.pairs, 'pair')}"
        )
    if signal.rater is None:
        summary += f". The data cannot tell whether {listed(finding.among, 'or')} is at fault"
    if tier is Tier.ALGORITHM:
        advice = "Do not rely on its labels unchecked until the model is improved."
    elif signal.reference is Reference.PEERS:
        advice = "Peers can be wrong too. Have an expert settle a sample of the disagreements."
    else:
        advice = "Go through the latest disagreements with them, and consider retraining."
    return summary + ".", advice


def _change(analysis: Analysis, signal: Signal, finding: Finding, who: str, tier: Tier) -> tuple[str, str]:
    before, after, is_rise = finding.before, finding.after, signal.kind == "independence"
    sign = -1 if _is_reference(signal, tier) else 1
    what = (_WHAT_HAPPENED | analysis.scale.wording)["copies_algorithm" if is_rise else signal.fault]
    others = [name for name in analysis.scale.categories if name != finding.category]
    if signal.fault == "missed_class" and len(others) == 1:
        what = "has answered “{other}” more often on {task} where {reference} said “{category}”"
    names = {"task": finding.task, "category": finding.category, "other": "".join(others[:1])}
    what = what.format(reference=signal.reference.phrase, **names)
    when = day(finding.onset_at or finding.signalled_at, analysis.settings.zone)
    summary = f"{who} {what} since about {when}"
    if before and after and _borne_out(finding, before, after, sign):
        contrast = analysis.scale.contrast(before, after, finding.category if sign > 0 else None)
        whose = "" if sign > 0 else f"for {signal.reference.phrase} against them, "
        summary += f": {whose}{contrast} on {count(after.pairs, 'pair')}"
    elif before and after:
        finding.unconfirmed = not is_rise
        summary += (
            ". The overall figures do not show it: the chart compares like cases, as judged at the time"
        )
    remark, advice = _verdict(signal, finding, tier)
    return f"{summary}. {remark}".rstrip(), advice


def _borne_out(finding: Finding, before: Figures, after: Figures, sign: int) -> bool:
    """Whether the plain figures show the fault. The charts allow for the mix of cases, and they do not."""

    def rose(old: float | None, new: float | None, direction: int = 1) -> bool:
        return old is not None and new is not None and direction * (new - old) > 0

    old, new = (before.estimate, after.estimate)
    if old is None or new is None:
        old, new = before.agreement, after.agreement
    if finding.kind == "independence":
        return rose(old, new)
    if finding.fault in ("measures_high", "measures_low") and before.outlines is None:
        return rose(before.bias, after.bias, sign if finding.fault == "measures_high" else -sign)
    if finding.fault == "more_noise" and before.outlines is None:
        return rose(before.sd, after.sd)
    rates = [c.sensitivity for f in (before, after) for c in f.classes if c.category == finding.category]
    if sign > 0 and len(rates) == 2 and None not in rates:
        return rose(rates[1], rates[0])
    return rose(new, old)


def _verdict(signal: Signal, finding: Finding, tier: Tier) -> tuple[str, str]:
    """What the change means, where that needs saying, and what to do."""
    if signal.fault == "copies_algorithm":
        return (
            "Expert reads show that they now repeat its errors.",
            "Hide the algorithm's answer from them for a while. Re-read their labels since the onset.",
        )
    if signal.kind == "independence":
        improved = (
            "They or the algorithm may have improved, or they"
            if signal.team
            else "They may have improved, or"
        )
        return (
            f"{improved} may have stopped checking it.",
            "Send a sample of their recent items to an expert. Retrain only if that shows a fault.",
        )
    if signal.overturned_at is not None:
        mover = "the algorithm" if signal.team else "the researchers"
        return (
            f"Later expert reads show that {mover} moved instead.",
            f"Dismiss this alert, and act on the one about {mover}.",
        )
    if signal.rater is not None:
        return "", _UNCONFIRMED if finding.unconfirmed else _ADVICE[tier]
    ask = "Ask for independent expert reads of recent items before anyone is retrained."
    if signal.team:
        return "No one rater explains it: the cases, the guideline or the reference may have changed.", ask
    return f"The data cannot tell whether {listed(finding.among, 'or')} moved.", ask
