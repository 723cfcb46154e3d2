"""Describes a change: when it began, what kind it is, and whether gold bears it out."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import betainc

from qcmonitor.arrays import Floats, Ints
from qcmonitor.charts.attribution import Case
from qcmonitor.charts.comparisons import Step
from qcmonitor.charts.ledger import Ledger
from qcmonitor.charts.signals import Fault, Signal
from qcmonitor.roles import Reference, Tier

HIGHER, LOWER = ("measures_high", "grades_higher"), ("measures_low", "grades_lower")
LEAST_PAIRS = 5
NEW_VERSION = 100  # comparisons within which a rise in agreement is put down to a model update
CAUTION = 0.8  # flattens the likelihood of the onset, since the stretch was chosen for looking bad
ONSET_RANGE = (0.025, 0.975)
SHOWN = 1e-3  # small, because the test is repeated at each new gold label
OPPOSITE: dict[Fault | None, Fault] = {
    "measures_high": "measures_low",
    "measures_low": "measures_high",
    "grades_higher": "grades_lower",
    "grades_lower": "grades_higher",
}


def describe(ledger: Ledger, case: Case, at: int) -> Signal:
    rows, alternative = ledger.rows, ledger.evidence.alternatives[case.alternative]
    # Gold arrives out of order, so the onset is sought along the party's own time.
    past = case.past[np.argsort(rows.time[case.past], kind="stable")]
    support = np.cumsum(ledger.logs(past, case.alternative)[0, ::-1])[::-1]
    belief = np.cumsum(np.exp(CAUTION * (support - support.max())) * (ledger.news[0, past] > 0) + 1e-300)
    quantiles = np.searchsorted(belief, belief[-1] * np.array([ONSET_RANGE[0], 0.5, ONSET_RANGE[1]]))
    earliest, onset, latest = rows.time[past[quantiles]].tolist()

    category = None
    if alternative.fault == "missed_class":
        about = case.rows[(ledger.evidence.focus[case.rows] == alternative.group) & ledger.checks[case.rows]]
        surprise = (ledger.evidence.features(about) - ledger.mean[:, about]).sum(0)
        category = int(np.bincount(rows.reference[about], surprise, 1).argmax())
    return Signal(
        kind="drift" if alternative.fault else "independence",
        rater=case.party,
        signalled_at=at,
        reference=_telling_step(ledger, case).reference,
        fault=_fault(ledger, case),
        category=category,
        onset_at=onset,
        onset_range=(earliest, latest),
    )


def from_other_side(signal: Signal, reference: Reference) -> Signal:
    """The same change, told of the counterpart, against the party that the signal was about."""
    fault = "more_errors" if signal.fault == "missed_class" else OPPOSITE.get(signal.fault, signal.fault)
    return replace(signal, fault=fault, category=None, reference=reference)


def about_researchers(signal: Signal, researchers: list[int], tier: Tier) -> Signal:
    """A signal about an algorithm or an expert, as one about the team that it was compared with."""
    team = replace(signal, rater=None, among=tuple(researchers), team=True)
    return from_other_side(team, Reference[tier.name])


def _fault(ledger: Ledger, case: Case) -> Fault | None:
    """A shift also trips the charts for noise, so it is named where it explains more than the spread does."""
    alternatives = ledger.evidence.alternatives
    fault = alternatives[case.alternative].fault
    before, after = _gaps(ledger, case, _telling_step(ledger, case))
    if fault != "more_noise" or not len(before):
        return fault
    shift = np.median(after) - np.median(before)
    old, new = (np.pi / 2 * np.mean(np.abs(gaps - np.median(gaps))) ** 2 for gaps in (before, after))
    if shift**2 <= max(new - old, old / 4):
        return fault
    return next(a.fault for a in alternatives if a.fault in (HIGHER if shift > 0 else LOWER))


def _telling_step(ledger: Ledger, case: Case) -> Step:
    return Step(int(np.bincount(ledger.rows.step[case.rows], case.logs).argmax()))


def _gaps(ledger: Ledger, case: Case, step: int) -> tuple[Floats, Floats]:
    """The party's differences at one step, before the stretch and in it."""
    rows = ledger.rows
    before, after = (part[rows.step[part] == step] for part in (case.before, case.rows))
    return rows.gap[before].astype(float), rows.gap[after].astype(float)


def shows_plainly(ledger: Ledger, case: Case) -> bool:
    """Whether more noise, which the charts judge size by size, also shows in the differences as they are."""
    if _fault(ledger, case) != "more_noise":
        return True
    before, after = _gaps(ledger, case, _telling_step(ledger, case))
    return not len(before) or bool(np.abs(after).mean() > np.abs(before).mean())


def is_improvement(ledger: Ledger, case: Case) -> bool:
    """Whether the change is a better model version, or a bias that has shrunk."""
    rows, fault = ledger.rows, _fault(ledger, case)
    if fault is None:
        is_algorithm = Step(rows.step[case.rows[0]]).tier is Tier.ALGORITHM
        return is_algorithm and int((rows.party[case.before] == case.party).sum()) < NEW_VERSION
    if fault not in HIGHER + LOWER:
        return False
    for step in np.unique(rows.step[case.rows])[::-1].tolist():  # the most authoritative reference first
        before, after = _gaps(ledger, case, step)
        if min(len(before), len(after)) >= LEAST_PAIRS:
            was_biased = abs(before.mean()) > 4 * before.std() / np.sqrt(len(before))
            return bool(was_biased and abs(after.mean()) < abs(before.mean()) * 0.75)
    return False


def with_gold_verdict(ledger: Ledger, signal: Signal, until: int) -> Signal:
    """Marks `independence` as copying once answers that match the algorithm's prove wrong more often.

    Someone who has simply improved matches the algorithm more often and is right when they do. Looking only
    at matching answers also makes it harmless that a draw favours disagreements.
    """
    rows, evidence = ledger.rows, ledger.evidence
    matched = np.flatnonzero((rows.step == Step.RESEARCHER_GOLD) & evidence.agreed & evidence.usable)
    matched = matched[rows.at[matched] <= until]
    since = rows.time[matched] >= (signal.onset_at or 0)
    before, after = matched[~since], matched[since & np.isin(rows.party[matched], signal.parties)]
    if not len(after):
        return signal
    wrong, count = np.cumsum(evidence.far[after]), np.arange(1, len(after) + 1)
    known: Ints = np.searchsorted(before, after)
    wrong_before = np.r_[0, np.cumsum(evidence.far[before])][known]
    shown = np.flatnonzero(chance_of_more_wrong(wrong_before, known, wrong, count) < SHOWN)
    if not len(shown):
        return signal
    at = max(int(rows.at[after[shown[0]]]), signal.signalled_at)
    return replace(signal, fault="copies_algorithm", reference=Reference.ALGORITHM, confirmed_at=at)


def chance_of_more_wrong(
    wrong_before: ArrayLike, before: ArrayLike, wrong: ArrayLike, after: ArrayLike
) -> Floats:
    """Given how many were wrong in all, the chance that so many of them would fall in the later period."""
    share = np.divide(after, np.maximum(np.add(after, before), 1e-9))
    chance = betainc(np.maximum(wrong, 1e-9), np.add(wrong_before, 1), share)
    return np.asarray(np.where(np.asarray(wrong) > 0, chance, 1), float)
