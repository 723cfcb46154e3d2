"""Runs the real pairing and charts on simulated trials, to see how soon faults are caught."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from qcmonitor.arrays import Floats
from qcmonitor.charts.detection import detect
from qcmonitor.charts.signals import Design, Detection, Signal
from qcmonitor.config.settings import Monitoring
from qcmonitor.monitor.pairing import pair
from qcmonitor.roles import Tier
from qcmonitor.scales.consensus import median, most_frequent
from qcmonitor.simulation.labels import Simulated, simulate
from qcmonitor.simulation.trial import ALGORITHM, TEAM, WEEK, Change, Trial
from qcmonitor.stats.disagreement import summed
from qcmonitor.stats.disagreement_parts import nominal_parts, squared_parts
from qcmonitor.times import microseconds

_DEFAULTS = Monitoring()


@dataclass(frozen=True)
class Rehearsal:
    """Arrays have an entry for each trial with a fault, unless its party had a false alert first."""

    labels: Floats  # made by the party from the onset to the alert, or to the end of the trial
    weeks: Floats  # likewise
    caught: Floats  # 1 where an alert pointed to the party, alone or among others
    named: Floats  # 1 where it named the party alone
    false_alerts: int  # about parties that had not changed, each counted until its first
    steady_labels: int  # their checked labels until then


def design_of(
    trial: Trial, *, false_alert_every: float = _DEFAULTS.false_alert_every, minimum: float | None = None
) -> Design:
    late_after = microseconds(_DEFAULTS.late_after)
    return Design(len(trial.prevalence), trial.ordered, false_alert_every, minimum, True, late_after)


def monitor(simulated: Simulated, design: Design) -> Detection:
    pairs = pair(simulated.reads, most_frequent if design.categories else median)
    return detect(simulated.reads, pairs, design)


def rehearse(
    trial: Trial,
    *,
    trials: int,
    false_alert_every: float = _DEFAULTS.false_alert_every,
    minimum: float | None = None,
    counted: Tier | None = None,
    progress: Callable[[], object] = lambda: None,
    rng: np.random.Generator,
) -> Rehearsal:
    """Delays are those of the trial's first change; `counted` limits false alerts to one tier's."""
    design = design_of(trial, false_alert_every=false_alert_every, minimum=minimum)
    delays, false_alerts, steady_labels = [], 0, 0
    for _ in range(trials):
        simulated = simulate(trial, rng=rng)
        detection = monitor(simulated, design)
        if trial.changes and (delay := _delay(simulated, detection.signals, trial.changes[0])):
            delays.append(delay)
        alerts, labels = _false_alerts(simulated, detection, counted)
        false_alerts, steady_labels = false_alerts + alerts, steady_labels + labels
        progress()
    labels_made, weeks, caught, named = np.array(delays, float).reshape(-1, 4).T
    return Rehearsal(labels_made, weeks, caught, named, false_alerts, steady_labels)


def with_drop(trial: Trial, before: float, after: float, *, week: float) -> Trial:
    """The trial in which the first researcher's kappa or ICC against the experts falls as given."""
    sample = Trial(
        prevalence=trial.prevalence,
        ordered=trial.ordered,
        size=trial.size,
        size_spread=trial.size_spread,
        algorithm_error=None,
        expert_error=trial.expert_error,
        skill_spread=0,
        researchers=1,
        labels_a_week=1000,
        gold_share=1,
    )
    usual = _error_for(before, lambda error: replace(sample, error=error))
    worse = _error_for(after, lambda error: replace(sample, error=usual, skills=(error / usual,)))
    change = Change(trial.researcher_names[0], "careless", worse / usual, week)
    return replace(trial, error=usual, skills=(1,), changes=(change,))


def _error_for(reliability: float, sample: Callable[[float], Trial]) -> float:
    """By bisection on one large simulated sample."""
    trial = sample(1)
    low, high = 0.0, 1.0 if trial.prevalence else 3 * trial.size
    for _ in range(16):
        error = (low + high) / 2
        reads = simulate(sample(error), rng=np.random.default_rng(0)).reads
        own, gold = reads.value[np.argsort(reads.item, kind="stable")].reshape(-1, 2).T
        weight = np.ones(len(own))
        if trial.prevalence and not trial.ordered:
            parts = nominal_parts(own.astype(np.int64), gold.astype(np.int64), weight, len(trial.prevalence))
        else:
            parts = squared_parts(own, gold, weight)
        low, high = (error, high) if 1 - summed(*parts, weight).ratio > reliability else (low, error)
    return (low + high) / 2


def _parties(simulated: Simulated, change: Change) -> list[int]:
    groups = {TEAM: simulated.trial.researcher_names, ALGORITHM: simulated.trial.versions}
    return [
        simulated.rater(name) for name in groups.get(change.party, [change.party]) if name in simulated.names
    ]


def _delay(simulated: Simulated, signals: list[Signal], change: Change) -> tuple[float, ...] | None:
    reads, parties, onset = simulated.reads, _parties(simulated, change), simulated.trial.time_of(change.week)
    first = next(
        (s for s in signals if s.rater in parties or (s.signalled_at >= onset and {*s.among} & {*parties})),
        None,
    )
    if not parties or (first and first.signalled_at < onset):
        return None
    end = first.signalled_at if first else simulated.trial.time_of(simulated.trial.weeks)
    made = np.isin(reads.rater, parties) & (reads.time >= onset) & (reads.time <= end)
    return int(made.sum()), (end - onset) / WEEK, first is not None, bool(first and first.rater is not None)


def _false_alerts(simulated: Simulated, detection: Detection, counted: Tier | None) -> tuple[int, int]:
    """A signal that names nobody is false if no candidate had changed, and counts against the first."""
    reads, trial = simulated.reads, simulated.trial
    steady_until = np.full(len(simulated.names), reads.time[-1] + 1)
    for change in trial.changes:
        parties = _parties(simulated, change)
        steady_until[parties] = np.minimum(steady_until[parties], trial.time_of(change.week))
    watched = np.isin(np.arange(len(steady_until)), reads.rater[(counted is None) | (reads.tier == counted)])
    changed_at = steady_until.copy()
    alerts = 0
    for signal in detection.signals:
        parties = list(signal.parties)
        if signal.signalled_at < min(changed_at[parties].min(), steady_until[parties[0]]):
            alerts += int(watched[parties[0]])
            steady_until[parties[0]] = signal.signalled_at
    traces = detection.traces.items()
    return alerts, sum(int((trace.time <= steady_until[who]).sum()) for who, trace in traces if watched[who])
