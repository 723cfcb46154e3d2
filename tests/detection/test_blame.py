"""One change gives one signal, about the party that changed, with the right fault and onset."""

from dataclasses import replace

import numpy as np
import pytest
from support.trials import CLASSES, GRADES, ONSET, SIZES, accused, found, trial_with, week_of, with_reads

from qcmonitor.roles import Tier
from qcmonitor.simulation.trial import ALGORITHM, CASES, TEAM, Change
from qcmonitor.times import DAY

MANY_CLASSES = replace(CLASSES, prevalence=(1,) * 19 + (6,))


@pytest.mark.parametrize(
    ("trial", "change", "fault", "category"),
    [
        (CLASSES, ("careless", 5), "more_errors", None),
        (replace(CLASSES, error=0.02), ("misses", 0.8), "missed_class", 2),
        (MANY_CLASSES, ("misses", 0.8), "missed_class", 19),
        (GRADES, ("creep", 0.3), "grades_higher", None),
        (GRADES, ("creep", -0.3), "grades_lower", None),
        (replace(GRADES, prevalence=(1,) * 12, error=0.3), ("creep", 0.7), "grades_higher", None),
        (SIZES, ("bias", 1.5), "measures_high", None),
        (SIZES, ("bias", -8), "measures_low", None),
        (replace(SIZES, algorithm_error=None, gold_share=1), ("bias", 3), "measures_high", None),
        (SIZES, ("careless", 3), "more_noise", None),
    ],
)
def test_a_researcher_is_named_with_the_fault_and_its_onset(trial, change, fault, category):
    simulated = trial_with(trial, ("r02", *change))
    detection = found(simulated)
    assert accused(simulated, detection) == [("drift", "r02")]
    (signal,) = detection.signals
    assert (signal.fault, signal.category) == (fault, category)
    earliest, latest = signal.onset_range
    assert earliest <= signal.onset_at <= latest <= signal.signalled_at
    assert week_of(simulated, signal.onset_at) == pytest.approx(ONSET, abs=3)


@pytest.mark.slow
def test_the_range_usually_holds_the_true_onset():
    held = []
    for seed in range(20):
        simulated = trial_with(GRADES, ("r01", "creep", 0.2), seed=seed, researchers=3)
        (signal,) = found(simulated).signals
        first = simulated.reads.time[
            (simulated.reads.rater == signal.rater) & (week_of(simulated, simulated.reads.time) >= ONSET)
        ][0]
        held.append(signal.onset_range[0] <= first <= signal.onset_range[1])
    assert sum(held) >= 16


def test_a_slow_ramp_is_caught():
    simulated = trial_with(SIZES, Change("r01", "bias", 1, week=5, ramp_weeks=15))
    assert accused(simulated, found(simulated)) == [("drift", "r01")]


@pytest.mark.parametrize(
    ("trial", "change", "fields", "party"),
    [
        (CLASSES, (ALGORITHM, "careless", 3), {}, "model-v1"),
        (CLASSES, (ALGORITHM, "misses", 0.7), {"bursty": True}, "model-v1"),
        (CLASSES, (ALGORITHM, "careless", 3), {"readers_per_item": 5}, "model-v1"),
        (CLASSES, ("model-v2", "careless", 3), {"updates": (ONSET,)}, "model-v2"),
        (SIZES, ("model-v2", "bias", -2.5), {"updates": (ONSET,)}, "model-v2"),
        (SIZES, ("model-v2", "bias", 20), {"updates": (ONSET,)}, "model-v2"),
        (SIZES, (ALGORITHM, "bias", 6), {}, "model-v1"),
        (SIZES, (ALGORITHM, "bias", 2), {"acceptance": 0.8}, "model-v1"),
        (GRADES, ("e1", "creep", 0.4), {}, "e1"),
        (SIZES, ("e2", "bias", 2), {"experts": 3}, "e2"),
        (SIZES, ("e1", "bias", 2), {"algorithm_error": None}, "e1"),
    ],
)
def test_a_fault_in_a_reference_accuses_no_researcher(trial, change, fields, party):
    simulated = trial_with(trial, change, **fields)
    assert accused(simulated, found(simulated)) == [("drift", party)]


def test_gold_exposes_an_algorithm_whose_every_answer_is_accepted():
    simulated = trial_with(CLASSES, (ALGORITHM, "careless", 4), acceptance=1, experts=2, gold_share=0.3)
    assert accused(simulated, found(simulated)) == [("drift", "model-v1")]


def test_two_faults_give_two_signals():
    changes = Change(ALGORITHM, "bias", 3, week=6), Change("r03", "careless", 3, week=14)
    simulated = trial_with(SIZES, *changes)
    assert accused(simulated, found(simulated)) == [("drift", "model-v1"), ("drift", "r03")]


@pytest.mark.parametrize(
    ("fields", "candidates"),
    [
        ({"researchers": 1, "experts": 0}, {"r01", "model-v1"}),
        ({"researchers": 1, "algorithm_error": None, "gold_share": 1}, {"r01", "e1"}),
        ({"researchers": 2, "readers_per_item": 2, "algorithm_error": None, "experts": 0}, {"r01", "r02"}),
    ],
)
def test_without_a_witness_nobody_is_named(fields, candidates):
    simulated = trial_with(SIZES, ("r01", "bias", 2), **fields)
    (signal,) = found(simulated).signals
    assert (signal.rater, {simulated.names[party] for party in signal.among}) == (None, candidates)
    assert signal.fault == ("measures_low" if simulated.names[signal.among[0]] != "r01" else "measures_high")


@pytest.mark.parametrize("party", ["r01", "model-v1"])
def test_gold_tells_a_lone_researcher_from_the_algorithm(party):
    simulated = trial_with(SIZES, (party, "bias", 2), researchers=1, gold_share=0.5)
    assert accused(simulated, found(simulated)) == [("drift", party)]


@pytest.mark.parametrize(("trial", "change"), [(GRADES, ("creep", 0.2)), (SIZES, ("careless", 2))])
def test_gold_shows_that_the_whole_team_moved_and_not_the_algorithm(trial, change):
    trials = [trial_with(trial, (TEAM, *change), gold_share=0.4, weeks=14, seed=seed) for seed in range(6)]
    blamed = [{name[0] for _, *names in accused(one, found(one)) for name in names} for one in trials]
    assert blamed.count({"r"}) >= 5


@pytest.mark.parametrize("party", [TEAM, ALGORITHM])
def test_late_gold_overturns_a_signal_about_the_algorithm_only_if_the_team_moved(party):
    simulated = trial_with(SIZES, (party, "bias", 1), gold_delay_days=14)
    first, *later = found(simulated).signals
    assert simulated.names[first.rater] == "model-v1"
    expected = [(True, "measures_high", first.overturned_at)] if party == TEAM else []
    assert [(signal.team, signal.fault, signal.signalled_at) for signal in later] == expected
    assert (first.overturned_at is not None) == (party == TEAM)


def test_gold_clears_the_team_of_the_faults_of_an_algorithm_that_labelled_everything_beforehand():
    simulated = trial_with(SIZES, (ALGORITHM, "bias", 1))
    reads = simulated.reads
    beforehand = with_reads(simulated, time=np.where(reads.tier == Tier.ALGORITHM, 0, reads.time))
    team, model = found(beforehand).signals
    assert (team.team, team.overturned_at) == (True, model.signalled_at)
    assert (simulated.names[model.rater], model.fault) == ("model-v1", "measures_high")


def test_experts_who_read_days_after_one_who_slipped_are_not_named():
    trial = replace(SIZES, algorithm_error=None, gold_share=0.6, expert_error=0.4)
    simulated = trial_with(trial, ("e1", "careless", 8))
    steady, reads = trial_with(trial).reads, simulated.reads
    second = steady[steady.gold]  # the same items, as neither simulation draws them differently
    assert np.array_equal(second.item, reads.item[reads.gold])
    value = second.value + np.random.default_rng(0).normal(0, 1, len(second))
    second = replace(
        second, rater=second.rater * 0 + 9, time=second.time + 7 * DAY, value=value, corrected=value
    )
    both = {name: np.r_[column, vars(second)[name]] for name, column in vars(reads).items()}
    assert [signal.rater for signal in found(with_reads(simulated, **both)).signals] == [
        simulated.rater("e1")
    ]


def test_a_second_expert_shows_that_the_team_moved_and_not_the_first():
    simulated = trial_with(SIZES, (TEAM, "bias", 1), algorithm_error=None, experts=2, gold_share=0.4)
    assert [signal.team for signal in found(simulated).signals] == [True]


def test_peers_who_all_change_together_give_one_signal_about_the_team():
    fields = {"researchers": 6, "readers_per_item": 3, "algorithm_error": None, "experts": 0}
    (signal,) = found(trial_with(CLASSES, (TEAM, "careless", 4), **fields)).signals
    assert (signal.rater, signal.team, len(signal.among)) == (None, True, 6)


@pytest.mark.parametrize(
    ("trial", "size"), [(CLASSES, 9), (replace(CLASSES, prevalence=(1, 1)), 0.1), (SIZES, 0.4)]
)
@pytest.mark.parametrize("researchers", [1, 5])
def test_a_new_case_mix_is_noted_and_accuses_nobody(trial, size, researchers):
    simulated = trial_with(trial, (CASES, "mix", size), researchers=researchers)
    detection = found(simulated)
    assert detection.signals == []
    (note,) = detection.notes
    assert (note.kind, week_of(simulated, note.at)) == ("case_mix", pytest.approx(ONSET, abs=1))


def test_a_drifting_side_is_no_change_in_case_mix():
    assert found(trial_with(GRADES, (TEAM, "creep", 0.5))).notes == []


@pytest.mark.parametrize("trial", [CLASSES, SIZES])
def test_copying_is_a_fault_only_once_gold_shows_it(trial):
    fields = {"algorithm_error": 2.5, "gold_share": 0.3}
    simulated = trial_with(trial, ("r01", "copies", 0.97), **fields)
    detection = found(simulated)
    assert accused(simulated, detection) == [("independence", "r01")]
    (signal,) = detection.signals
    assert signal.fault == "copies_algorithm"
    assert signal.confirmed_at >= signal.signalled_at

    without_gold = replace(simulated, reads=simulated.reads[~simulated.reads.gold])
    assert [(s.kind, s.fault) for s in found(without_gold).signals] == [("independence", None)]


def test_a_researcher_who_improves_is_not_at_fault():
    simulated = trial_with(CLASSES, ("r01", "careless", 0.05), skills=(4,), algorithm_error=0.5)
    assert [(s.kind, s.fault) for s in found(simulated).signals] == [("independence", None)]


def test_losing_a_bias_is_not_drift():
    simulated = trial_with(SIZES, Change("r01", "bias", 2, week=0, until_week=ONSET), algorithm_error=None)
    assert found(simulated).signals == []


def test_a_better_model_raises_nothing():
    simulated = trial_with(CLASSES, ("model-v2", "careless", 0.05), algorithm_error=4, updates=(ONSET,))
    assert found(simulated).signals == []


def test_a_team_that_stops_checking_gives_one_signal():
    (signal,) = found(trial_with(CLASSES, (TEAM, "copies", 0.98))).signals
    assert (signal.kind, signal.rater, signal.team) == ("independence", None, True)
    assert signal.fault == "copies_algorithm"


def test_a_rater_who_was_always_worse_is_pointed_out_and_has_not_drifted():
    simulated = trial_with(CLASSES, skills=(1, 5))
    detection = found(simulated)
    assert detection.signals == []
    assert [(n.kind, simulated.names[n.rater]) for n in detection.notes] == [("worse_than_team", "r02")]


def test_a_rater_whom_the_experts_side_with_is_not_pointed_out():
    changes = Change(TEAM, "bias", 3, week=0), Change("r02", "bias", -3, week=0)
    fields = {"readers_per_item": 5, "algorithm_error": None, "gold_delay_days": 200}
    assert [note.kind for note in found(trial_with(SIZES, *changes, **fields, experts=0)).notes] == [
        "worse_than_team"
    ]
    assert found(trial_with(SIZES, *changes, **fields)).notes == []


def test_one_mistyped_measurement_neither_alarms_nor_blinds():
    simulated = trial_with(SIZES, ("r01", "bias", 1.5))
    value = simulated.reads.value.copy()
    value[np.flatnonzero(simulated.reads.rater == simulated.rater("r02"))[[3, 30, 300]]] *= 1000
    assert accused(simulated, found(with_reads(simulated, value=value))) == [("drift", "r01")]


def test_of_three_who_measure_each_item_the_steady_two_are_not_named():
    peers = {"researchers": 3, "readers_per_item": 3, "algorithm_error": None, "experts": 0}
    simulated = trial_with(SIZES, ("r02", "bias", 4), **peers)
    by_day = with_reads(simulated, time=simulated.reads.time // 86_400_000_000)
    (signal,) = found(by_day).signals
    assert simulated.rater("r02") in signal.parties
