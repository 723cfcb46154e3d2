"""Signals depend on the past alone, restart when told to, and survive odd data."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from support.trials import CLASSES, GRADES, ONSET, SIZES, accused, found, trial_with, week_of, with_reads

from qcmonitor.charts import drift
from qcmonitor.charts.detection import detect
from qcmonitor.charts.running_sums import Groups, numbered, recur
from qcmonitor.charts.signals import Restart
from qcmonitor.charts.tallies import PassingTally
from qcmonitor.monitor.pairing import pair
from qcmonitor.monitor.rehearsal import design_of
from qcmonitor.scales.consensus import median
from qcmonitor.simulation.trial import ALGORITHM, Change
from qcmonitor.times import DAY

EVENTFUL = {
    "items_per_subject": 3,
    "gold_delay_days": 9,
    "updates": (6,),
    "experts": 2,
    "readers_per_item": 2,
}


def as_first_raised(signals):
    signals = [replace(signal, overturned_at=None) for signal in signals]
    return [replace(s, fault=None, confirmed_at=None) if s.kind == "independence" else s for s in signals]


@pytest.mark.slow
@pytest.mark.parametrize("trial", [CLASSES, GRADES, SIZES])
def test_later_labels_never_move_an_earlier_signal(trial):
    simulated = trial_with(trial, ("r01", "careless", 4), Change(ALGORITHM, "careless", 2, 15), **EVENTFUL)
    design = {"false_alert_every": 300, "minimum": 0.95, "random_gold": False}
    whole = found(simulated, **design).signals
    assert len(whole) >= 4
    for cut in (whole[1].signalled_at - 1, whole[2].signalled_at, whole[-1].signalled_at):
        early = replace(simulated, reads=simulated.reads[simulated.reads.time <= cut])
        expected = [signal for signal in whole if signal.signalled_at <= cut]
        assert as_first_raised(found(early, **design).signals) == as_first_raised(expected)


def test_the_size_of_the_working_blocks_changes_no_signal(monkeypatch):
    simulated = trial_with(GRADES, ("r01", "creep", 0.3), weeks=14)
    whole = found(simulated, 3000).signals
    monkeypatch.setattr(drift, "BLOCKS", (97, 97))
    assert found(simulated, 3000).signals == whole != []


def test_an_instant_too_large_for_one_block_gives_the_same_signals(monkeypatch):
    simulated = trial_with(GRADES, ("r01", "creep", 0.3), ("r02", "creep", 0.3), weeks=14)
    by_week = with_reads(simulated, time=simulated.reads.time // (7 * DAY) * 7 * DAY)
    whole = found(by_week, 3000).signals
    monkeypatch.setattr(drift, "LARGEST_BLOCK", 61)
    assert found(by_week, 3000).signals == whole != []


def test_dates_without_times_are_enough():
    simulated = trial_with(GRADES, ("r01", "creep", 0.3))
    by_day = with_reads(simulated, time=simulated.reads.time // DAY * DAY)
    assert accused(by_day, found(by_day)) == [("drift", "r01")]


def test_nothing_drifts_within_one_instant_but_a_poor_rater_is_still_found():
    simulated = trial_with(CLASSES, ("r01", "careless", 12), gold_share=1)
    at_once = with_reads(simulated, time=np.zeros_like(simulated.reads.time))
    assert accused(at_once, found(at_once, 10_000, minimum=0.6)) == [("below_minimum", "r01")]


def test_gold_that_is_months_late_feeds_the_minimum_and_not_drift():
    simulated = trial_with(
        SIZES, ("r01", "bias", 8), algorithm_error=None, gold_delay_days=200, gold_share=0.5
    )
    assert accused(simulated, found(simulated, minimum=0.9)) == [("below_minimum", "r01")]


@pytest.mark.parametrize(("until", "signals"), [(14, 1), (99, 2)])
def test_after_an_alert_is_closed_only_new_labels_can_raise_another(until, signals):
    simulated = trial_with(SIZES, Change("r01", "bias", 2, ONSET, until_week=until), gold_delay_days=20)
    closed = simulated.trial.time_of(14)
    detection = found(simulated, restarts=[Restart(closed, simulated.rater("r01"), False, "drift")])
    assert accused(simulated, detection) == [("drift", "r01")] * signals
    assert detection.signals[0] == found(simulated).signals[0]
    assert all(signal.onset_range[0] > closed for signal in detection.signals[1:])


@pytest.mark.parametrize(
    ("party", "rebaselined"), [("r01", "r01"), (ALGORITHM, "model-v1"), (ALGORITHM, None)]
)
def test_a_rebaseline_makes_the_new_level_normal_and_the_charts_carry_on(party, rebaselined):
    simulated = trial_with(SIZES, (party, "bias", 3), Change("r04", "careless", 3, week=17))
    restart = Restart(simulated.trial.time_of(ONSET), rebaselined and simulated.rater(rebaselined), True)
    assert accused(simulated, found(simulated, restarts=[restart])) == [("drift", "r04")]


def test_a_trace_has_a_level_for_each_label_and_reaches_one_at_the_signal():
    simulated = trial_with(SIZES, ("r01", "bias", 2))
    detection, rater = found(simulated), simulated.rater("r01")
    trace, at = detection.traces[rater], detection.signals[0].signalled_at
    assert np.array_equal(trace.time, simulated.reads.time[simulated.reads.rater == rater])
    assert (trace.checked, trace.learning) == (1000, 0)
    assert week_of(simulated, trace.time[trace.level == 1][0]) == pytest.approx(
        week_of(simulated, at), abs=0.01
    )
    assert all(0 <= t.level.min() <= t.level.max() < 1 for who, t in detection.traces.items() if who != rater)


def test_raters_with_a_handful_of_labels_are_still_learning_but_expose_the_algorithm():
    simulated = trial_with(CLASSES, (ALGORITHM, "careless", 4), researchers=500, labels_a_week=0.3)
    detection = found(simulated)
    assert accused(simulated, detection) == [("drift", "model-v1")]
    assert detection.traces[simulated.rater("r007")].learning == 4


@pytest.mark.parametrize("trial", [CLASSES, SIZES])
def test_constant_answers_never_alarm_however_long_they_go_on(trial):
    simulated = trial_with(trial, researchers=2)
    constant = with_reads(simulated, value=np.zeros(len(simulated.reads)))
    assert found(constant, 100, minimum=0.9).signals == []


def test_skewed_measurements_with_many_ties_are_charted():
    simulated = trial_with(SIZES, ("r01", "bias", 2), size=5, size_spread=1, error_grows=True, error=1)
    rounded = with_reads(simulated, value=np.round(simulated.reads.value.clip(0) / 5) * 5)
    assert accused(rounded, found(rounded)) == [("drift", "r01")]


@pytest.mark.parametrize("unit", [1e-12, 1e9])
def test_the_unit_of_measurement_does_not_change_who_is_named(unit):
    simulated = trial_with(SIZES, ("r01", "bias", 2))
    rescaled = with_reads(simulated, value=simulated.reads.value * unit)
    assert accused(rescaled, found(rescaled)) == [("drift", "r01")]


def test_a_wild_measurement_among_vanishing_ones_overflows_nothing():
    simulated = trial_with(SIZES, weeks=6)
    values = simulated.reads.value * 1e-44
    values[-50] = 1e15
    assert found(with_reads(simulated, value=values)).signals == []


@pytest.mark.parametrize("seed", range(40))
def test_any_small_odd_trial_gives_well_formed_results(seed):
    rng = np.random.default_rng(seed)
    researchers = int(rng.integers(1, 6))
    simulated = trial_with(
        replace(
            CLASSES, prevalence=(1,) * rng.choice([0, 2, 5, 500]), ordered=bool(rng.integers(2)), error=0.3
        ),
        Change(
            str(rng.choice(["r01", "e1", ALGORITHM, "team"])), str(rng.choice(["careless", "copies"])), 3, 2
        ),
        seed=seed,
        weeks=4,
        labels_a_week=rng.choice([0.3, 3, 25]),
        researchers=researchers,
        readers_per_item=int(rng.integers(1, researchers + 1)),
        experts=int(rng.integers(3)),
        algorithm_error=rng.choice([None, 1]),
        items_per_subject=int(rng.choice([1, 7])),
        updates=(1, 2.5),
        gold_share=0.5,
        directed_from_week=rng.choice([0, 9]),
    )
    reads = simulated.reads
    jumbled = (reads.time + rng.integers(rng.choice([1, 3 * DAY]), size=len(reads))) // rng.choice([1, DAY])
    simulated = with_reads(simulated, time=jumbled, gold=reads.gold | (rng.random(len(reads)) < 0.05))
    kinds = [None, "drift", "independence", "below_minimum"]
    restarts = [
        Restart(int(rng.choice(jumbled)), rng.choice([None, int(reads.rater[0])]), kind is None, kind)
        for kind in rng.choice(kinds, rng.integers(3))
    ]
    detection = found(simulated, 100, minimum=0.7, random_gold=bool(seed % 2), restarts=restarts)
    for signal in detection.signals:
        assert signal.signalled_at in jumbled
        assert set(signal.parties) <= set(reads.rater)
        assert signal.onset_at is None or signal.onset_at <= signal.signalled_at
    for trace in detection.traces.values():
        assert len(trace.time) == len(trace.level) == trace.checked
        assert ((trace.level >= 0) & (trace.level <= 1)).all()


@pytest.mark.parametrize("count", [1, 2, 7, 64, 333])
def test_running_sums_and_the_recursion_match_plain_loops(count):
    rng = np.random.default_rng(count)
    factor, term = rng.random((2, count)) * 2
    first, second = rng.integers(-2, 2, count), rng.choice([0, 10**9], count)
    x, sums, totals = [0.0], [], {}
    for f, t, key in zip(factor, term, zip(first, second, strict=True), strict=True):
        x.append(f * x[-1] + t)
        sums.append(totals.get(key, 0))
        totals[key] = sums[-1] + t
    assert recur(factor, term) == pytest.approx(x[1:])
    assert Groups.of(numbered(first, second)).before(term) == pytest.approx(sums)


@pytest.mark.parametrize("lifetime", [1, 5, 400])
def test_a_tally_that_reuses_its_entries_matches_a_plain_loop(lifetime):
    rng = np.random.default_rng(lifetime)
    key, values = numbered(np.arange(600) // 2 + rng.integers(lifetime, size=600)), rng.random((1, 600))
    tally, start = PassingTally(key, 1), 0
    while start < 600:
        block, taken = slice(start, start + 50), int(rng.integers(1, 51))
        _, sums = tally.before(block, np.ones(600)[block], values[:, block])
        expected = [values[0, :row][key[:row] == key[row]].sum() for row in range(600)[block]]
        assert sums[0] == pytest.approx(expected)
        tally.keep(slice(0, taken))
        start += taken
    assert lifetime > 5 or len(tally.table) < 15


@pytest.mark.slow
def test_memory_stays_under_350_bytes_a_label():
    simulated = trial_with(SIZES, labels_a_week=600, items_per_subject=3)
    pairs, design = pair(simulated.reads, median), design_of(simulated.trial)
    found(trial_with(SIZES))  # imports are not counted
    tracemalloc.start()
    detect(simulated.reads, pairs, design)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / len(simulated.reads) < 350
