"""Finds raters whose reliability has changed or is too low, within one false-alert budget."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from qcmonitor.allocator import give_back
from qcmonitor.arrays import Bools, rows_by
from qcmonitor.charts.baselines import WARM_UP, Baselines, identities
from qcmonitor.charts.comparisons import Comparisons, compare
from qcmonitor.charts.drift import Charts
from qcmonitor.charts.episodes import without_repeats
from qcmonitor.charts.faults import evidence_of
from qcmonitor.charts.ledger import Ledger
from qcmonitor.charts.minimum import MINIMUM_SHARE, below_minimum
from qcmonitor.charts.notes import case_mix, worse_than_team
from qcmonitor.charts.relapse import relapses
from qcmonitor.charts.reviewed_items import Review
from qcmonitor.charts.settling import with_settlements
from qcmonitor.charts.signals import Design, Detection, Restart, Signal, Trace
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference

QUIET = 1 / 50  # the height under which a chart is drawn at 0


def detect(reads: Reads, pairs: Mapping[Reference, Pairs], design: Design) -> Detection:
    """Every signal that these labels have ever given, in order of time."""
    give_back()
    found, crossings = _changes(reads, pairs, design)
    review = Review(reads, pairs, design)
    signals = found.signals + below_minimum(reads, pairs, design, review, crossings)
    signals.sort(key=lambda signal: signal.signalled_at)
    return replace(found, signals=signals, reviewed_differ=review.differing())


def _changes(
    reads: Reads, pairs: Mapping[Reference, Pairs], design: Design
) -> tuple[Detection, list[Signal]]:
    """All that the drift charts show, and the signals that they gave as they ran."""
    if (rows := compare(reads, pairs, design)) is None:
        return Detection(), []
    charts = _charts(reads, rows, design)
    changes = charts.signals + relapses(charts, design.restarts)
    signals = without_repeats(with_settlements(reads, changes, design), design.restarts)
    notes = case_mix(reads, charts.ledger, design, charts.signals)
    notes += worse_than_team(reads, charts.ledger, charts.signals, pairs.get(Reference.EXPERT))
    return Detection(signals, notes, _traces(charts)), charts.signals


def _charts(reads: Reads, rows: Comparisons, design: Design) -> Charts:
    restarts = sorted((r for r in design.restarts if r.kind != "below_minimum"), key=lambda r: r.at)
    who = identities(rows, [(r.at, r.rater) for r in restarts if r.new_baseline], reads.subject)
    evidence = evidence_of(rows, design, reads.value, who.source)
    limit = design.false_alert_every / (1 - MINIMUM_SHARE)
    raters = max([int(reads.rater.max()), *(r.rater or 0 for r in restarts)]) + 1
    baselines = Baselines(rows, evidence, who)  # before the ledger, as it needs much memory for a moment
    charts = Charts(Ledger(rows, evidence, who), baselines, limit, raters, _doubted(reads, rows, restarts))
    charts.run(restarts)
    return charts


def _doubted(reads: Reads, rows: Comparisons, restarts: list[Restart]) -> Bools:
    """The comparisons that come after a close, but rest on a label that someone made before it."""
    doubted = np.zeros(len(rows), bool)
    closes = [(r.rater, r.at) for r in restarts if r.kind == "drift" and r.rater is not None]
    if not closes:
        return doubted
    labels_of, none = rows_by(reads.rater), np.zeros(0, np.int64)
    for rows_of in map(rows_by, (rows.other, rows.third)):
        for rater, at in closes:
            later, earlier = rows_of.get(rater, none), labels_of.get(rater, none)
            later, earlier = later[rows.at[later] > at], earlier[reads.time[earlier] <= at]
            doubted[later] |= np.isin(reads.item[rows.read[later]], reads.item[earlier])
    return doubted


def _traces(charts: Charts) -> dict[int, Trace]:
    traces = {}
    for party, own in charts.ledger.of_party.items():
        # A label is drawn where the chart stood once it, and any gold before the next label, had come in.
        checks = np.flatnonzero(charts.ledger.checks[own])
        settled = np.minimum.accumulate(np.where(charts.last_of_instant[own], own, own[-1])[::-1])[::-1]
        height = charts.height[settled[np.r_[checks[1:], len(own)] - 1]].astype(float)
        level = np.log(height.clip(QUIET, QUIET**0.01) / QUIET) / -np.log(QUIET)
        level[np.isinf(height)] = 1
        learnt = int((own[checks] >= charts.learnt_from[party]).sum())
        time = np.sort(charts.rows.time[own[checks]], kind="stable")
        traces[party] = Trace(time, level, len(checks), max(WARM_UP - learnt, 0))
    return traces
