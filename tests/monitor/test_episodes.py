"""One alert per episode, however many cycles run."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support.drifting import edit_settings
from support.studies import SETTINGS, Clock, answers, at, labels, result
from support.trials import CLASSES, SIZES, trial_with

from qcmonitor import UserError
from qcmonitor.config import Settings
from qcmonitor.monitor.alerts import MONITOR, reconcile
from qcmonitor.monitor.analysis import Question, analyse
from qcmonitor.monitor.diagnosis import diagnose
from qcmonitor.monitor.results import Finding
from qcmonitor.scales import scale_of
from qcmonitor.simulation.trial import TEAM

# These tests count alerts, so the budget is too strict for a chance one.
STRICT = SETTINGS + "\n[monitoring]\nfalse_alert_every = 300000\n"


def week(number, error, size=100):
    """r1 errs at the given rate; r2 and r3 are steady. The expert reads everything."""
    rng, frames = np.random.default_rng(number), []
    for i, (rater, rate) in enumerate({"r1": error, "r2": 0.03, "r3": 0.03}.items()):
        truth, place = rng.random(size) < 0.4, {"day": 7 * number, "first_item": (3 * number + i) * size}
        frames += [
            labels("model", answers(rng, truth, 0.05), **place),
            labels("e1", answers(rng, truth, 0), **place),
        ]
        frames.append(labels(rater, answers(rng, truth, rate), **place))
    return pd.concat(frames)


@pytest.fixture
def clock():
    return Clock(7 * 8)


@pytest.fixture
def drifted(new_study_on_each, clock):
    study = new_study_on_each(STRICT.replace("minimum = 0.6", "minimum = 0.3"), clock=clock)
    study.import_labels(pd.concat(week(number, 0.03) for number in range(7)))
    study.import_labels(week(7, 0.3))
    study.run(report=False)
    return study


def drifts(study):
    return [alert for alert in study.alert_records(include_ended=True) if alert.kind == "drift"]


def test_an_algorithm_stops_being_accused_once_late_gold_shows_that_the_team_moved(new_study):
    simulated = trial_with(SIZES, (TEAM, "bias", 1), gold_delay_days=14, weeks=15)
    frame, study = simulated.frame("size"), new_study(STRICT, clock=Clock(7 * 18))
    early = simulated.reads.time < simulated.trial.time_of(11)
    study.import_labels(frame[early])
    assert result(study, "model-v1", "size").state == "drift"
    study.import_labels(frame[~early])
    model = result(study, "model-v1", "size")
    assert (model.state, "the researchers moved instead" in model.reason) == ("unclear", True)
    first, second = drifts(study)
    assert (first.rater, first.has_step("in_doubt"), second.team) == ("model-v1", True, True)


def test_the_alert_says_who_since_when_and_how_much(drifted):
    (alert,) = drifts(drifted)
    pattern = r"r1 has .* finding.* since about \d+ February 2026: .*kappa 0\.\d\d → 0\.\d\d on \d+ pairs\."
    assert re.fullmatch(pattern, alert.summary)
    assert alert.before.estimate > alert.after.estimate + 0.2
    assert at(42) <= alert.onset_at <= alert.signalled_at < at(50)
    assert result(drifted, "r1").state == "drift"
    to_reread = drifted.labels_to_reread(alert.id)
    assert (set(to_reread["rater"]), len(to_reread)) == ({"r1"}, alert.labels_since_onset)


def test_more_cycles_and_more_evidence_change_nothing(drifted):
    before = drifts(drifted)
    assert drifted.run(report=False).recomputed == []
    drifted.import_labels(week(8, 0.3))
    assert drifted.run(report=False).recomputed == ["finding"]
    assert drifts(drifted) == before


def test_a_signal_that_disappears_is_annotated_and_stays_open(drifted):
    drifted.void(2, reason="another trial's file")
    drifted.run(report=False)
    (alert,) = drifts(drifted)
    assert (alert.is_open, alert.vanished) == (True, True)
    assert "its signal has gone" in result(drifted, "r1").reason
    drifted.import_labels(week(7, 0.3))
    drifted.run(report=False)
    assert [alert.vanished for alert in drifts(drifted)] == [False]


@pytest.mark.slow
def test_only_labels_made_after_the_close_can_raise_another(drifted, clock):
    clock.day = 7 * 9 - 1
    drifted.close_alert(drifts(drifted)[0].id, cause="retrained")
    drifted.import_labels(week(8, 0.3))
    assert result(drifted, "r1").state != "drift"
    assert len(drifts(drifted)) == 1
    drifted.import_labels(week(9, 0.3))
    drifted.run(report=False)
    first, second = drifts(drifted)
    assert (first.state, second.is_open) == ("closed", True)
    assert second.signalled_at > first.ended_at
    drifted.import_labels(week(10, 0.3))
    drifted.run(report=False)
    assert len(drifts(drifted)) == 2
    with pytest.raises(UserError, match="already closed"):
        drifted.dismiss(first.id, reason="x")


def test_a_rebaseline_makes_the_new_level_normal(new_study):
    study = new_study(STRICT.replace("minimum = 0.6", ""))
    study.import_labels(pd.concat(week(number, 0.03 if number < 7 else 0.15) for number in range(10)))
    study.rebaseline(task="finding", at=at(49), reason="new guideline")
    study.run(report=False)
    assert drifts(study) == []


def test_a_rater_who_was_always_poor_is_below_the_minimum(new_study):
    study = new_study()
    study.import_labels(pd.concat(week(number, 0.35) for number in range(3)))
    assert result(study, "r1").state == "below_minimum"
    assert re.match(r"r1 is under the minimum of 0\.6 on finding: kappa 0\.[1-4]", result(study, "r1").reason)


def test_a_task_that_fails_does_not_stop_the_others(new_study):
    study = new_study()
    study.import_labels(pd.concat([labels("r1", ["pos", "neg"]), labels("r1", [1, 2], task="size")]))
    (study.folder / "study.toml").write_text(SETTINGS.replace('"pos"', '"positive"'))
    cycle = study.run(report=False)
    assert cycle.recomputed == ["size"]
    assert "have the answer 'pos'" in cycle.failures["finding"]
    (study.folder / "study.toml").write_text(SETTINGS)
    assert study.run(report=False).recomputed == ["finding"]


def test_expert_reads_settle_who_moved_and_only_then_a_pack_goes_out(new_study):
    rng, size = np.random.default_rng(1), 900
    truth, error = rng.random(size) < 0.4, np.where(np.arange(size) < 600, 0.03, 0.35)
    study = new_study(STRICT.replace("minimum = 0.6", ""), clock=Clock(10))
    for day, part in enumerate(np.split(np.arange(size), 9)):
        place = {"day": day, "first_item": 100 * day}
        rates = {"model": 0.03, "r1": error[part[0]]}
        study.import_labels(
            pd.concat(labels(n, answers(rng, truth[part], r), **place) for n, r in rates.items())
        )
    study.run(report=False)
    assert [(alert.rater, {*alert.among}) for alert in drifts(study)] == [(None, {"r1", "model"})]
    assert not study.packs()
    study.import_labels(labels("e1", answers(rng, truth[600:], 0), day=9, first_item=600))
    study.run(report=False)
    assert [alert.rater for alert in drifts(study)] == [None, "r1"]
    assert [step.note for step in study.alert(1).steps if step.step == "settled"] == [
        "Later labels point to r1, in an alert of their own."
    ]
    assert "unclear" not in set(study.status()["state"])
    assert [pack.rater for pack in study.packs()] == ["r1"]


def test_a_drift_that_the_figures_do_not_show_is_unconfirmed():
    simulated = trial_with(SIZES, ("r01", "bias", 2))
    settings = Settings.model_validate({"tasks": {"size": {"scale": "continuous"}}})
    reads, scale = simulated.reads, scale_of(settings.tasks["size"])
    analysis = analyse(
        Question("size", "", scale, 1, simulated.names, reads, reads.value, reads[:0], None), settings
    )
    signal = next(s for s in analysis.detection.signals if s.rater == simulated.rater("r01"))
    assert not diagnose(analysis, signal).unconfirmed
    contradicted = diagnose(analysis, replace(signal, fault="measures_low"))
    assert contradicted.unconfirmed
    assert "Have an expert read a sample" in contradicted.advice


@pytest.mark.slow
def test_a_second_signal_that_disappears_is_annotated_though_the_first_remains(drifted, clock):
    clock.day = 7 * 9 - 1
    drifted.close_alert(drifts(drifted)[0].id, cause="retrained")
    later = drifted.import_labels(week(9, 0.3))
    drifted.run(report=False)
    drifted.void(later.id, reason="another trial's file")
    drifted.run(report=False)
    assert [(alert.is_open, alert.vanished) for alert in drifts(drifted)] == [(False, False), (True, True)]


@pytest.mark.parametrize(("rater", "day", "raised"), [("r1", 5, 0), ("r1", 11, 1), ("r2", 5, 1)])
def test_labels_from_before_the_close_do_not_reopen_an_alert_under_a_name(new_study, rater, day, raised):
    study = new_study(clock=Clock(10))

    def found(**about):
        finding = Finding(kind="drift", task="finding", summary="", advice="", **about)
        with study.database.recording("alerts", actor=MONITOR) as entry:
            return reconcile(entry, [finding], tasks=["finding"], kinds=["drift"])

    (unclear,) = found(rater=None, among=["r1", "model"], signalled_at=at(4))
    study.close_alert(unclear, cause="retrained")
    assert len(found(rater=rater, signalled_at=at(day))) == raised


@pytest.mark.parametrize("expert_pace", [0, 1], ids=["at one instant", "one by one"])
def test_expert_reads_of_a_closed_episode_accuse_nobody_else(new_study, expert_pace):
    study = new_study(STRICT.replace("minimum = 0.6", ""), clock=Clock(7 * 11))
    rows = pd.concat(week(number, 0.03 if number < 7 else 0.4) for number in range(11))
    late = (rows["rater"] == "e1") & (rows["labelled_at"] >= at(7 * 7))
    study.import_labels(rows[~late])
    study.run(report=False)
    study.close_alert(drifts(study)[0].id, cause="retrained")
    gold = rows[late].sample(frac=1, random_state=0)
    study.import_labels(gold.assign(labelled_at=[at(78 + expert_pace * i / 200) for i in range(len(gold))]))
    study.run(report=False)
    assert [(alert.rater, alert.state) for alert in drifts(study)] == [("r1", "closed")]


def test_an_alert_follows_its_rater_to_a_new_alias(new_study, clock):
    study = new_study(STRICT.replace("minimum = 0.6", ""), clock=clock)
    study.import_labels(pd.concat(week(number, 0.03 if number < 7 else 0.3) for number in range(8)))
    study.run(report=False)
    edit_settings(study, "[raters]", '[aliases]\nreader-one = ["r1"]\n[raters]')
    assert result(study, "reader-one").state == "drift"
    assert [(alert.rater, alert.vanished) for alert in drifts(study)] == [("reader-one", False)]
    study.close_alert(1, cause="retrained")
    assert study.run(report=False).open_alerts == 0


def test_labels_dated_after_the_close_but_stored_before_it_raise_nothing(new_study):
    study = new_study(STRICT.replace("minimum = 0.6", ""), clock=Clock(48))
    study.import_labels(pd.concat(week(number, 0.03 if number < 7 else 0.3) for number in range(8)))
    (alert,) = study.run(report=False).raised
    study.close_alert(alert.id, cause="retrained")
    assert study.alert(alert.id).ended_at < alert.signalled_at
    assert study.run(report=False).raised == []
    assert len(study.labels_to_reread(alert.id)) == alert.labels_since_onset
    study.import_labels(week(8, 0.3))
    assert [alert.rater for alert in study.run(report=False).raised] == ["r1"]


def lone_researcher(new_study, seed):
    """An empty study, and the labels of a trial whose only researcher grows careless in week 10."""
    simulated = trial_with(CLASSES, ("r01", "careless", 4), seed=seed, researchers=1, gold_share=0.2)
    rows = simulated.frame("finding", ["a", "b", "c"])
    settings = STRICT.replace("minimum = 0.6", "").replace('"neg", "pos"', '"a", "b", "c"')
    return new_study(settings.replace("300000", "100000"), clock=Clock(7 * 20)), rows


def test_earlier_labels_that_arrive_late_add_no_unclear_alert_beside_a_named_one(new_study):
    study, rows = lone_researcher(new_study, seed=12)
    for part in (rows[rows["labelled_at"] > at(7 * 6)], rows):
        study.import_labels(part)
        study.run(report=False)
    assert [finding.rater for finding in study.snapshot().tasks[0].findings] == [None, "r01"]
    assert [(alert.rater, alert.vanished) for alert in drifts(study)] == [("r01", False)]
    study.close_alert(1, cause="retrained")
    assert study.run(report=False).raised == []


def drift(who, onset, signal, **more):
    about = {"rater": who} if isinstance(who, str) else {"rater": None, "among": who}
    times = {"onset_at": at(onset), "signalled_at": at(signal)}
    return Finding(kind="drift", task="finding", summary="", advice="", **about, **times, **more)


@pytest.mark.parametrize(
    ("first", "now", "raised", "steps"),
    [
        (drift("r1", 2, 5), [drift(["r1", "model"], 3, 4)], 0, ["in_doubt"]),
        (drift(["r1", "model"], 2, 5), [drift(["model", "r1"], 3, 4)], 0, []),
        (drift("r1", 2, 5), [drift(["r2", "model"], 3, 4)], 1, ["vanished"]),
        (drift("r1", 2, 5), [drift(["r1", "model"], 7, 9)], 1, ["vanished"]),
        (drift("r1", 2, 5), [drift(["r1", "r2"], 3, 4, team=True)], 1, ["vanished"]),
        (drift("r1", 2, 5), [drift("r1", 2, 5), drift(["model", "r1"], 3, 8)], 1, []),
    ],
    ids=["same change", "other order", "other raters", "other time", "whole team", "a second suspect"],
)
def test_a_signal_that_names_nobody_joins_the_alert_of_the_same_change(new_study, first, now, raised, steps):
    study = new_study(clock=Clock(10))
    for findings in ([first], now, now):
        with study.database.recording("alerts", actor=MONITOR) as entry:
            reconcile(entry, findings, tasks=["finding"], kinds=["drift"])
    earlier, *later = drifts(study)
    assert (len(later), [step.step for step in earlier.steps]) == (raised, steps)


def test_a_task_that_leaves_the_settings_is_reported_until_its_labels_are_void(new_study):
    study = new_study(clock=Clock(14))
    study.import_labels(week(1, 0.45))
    assert study.run(report=False).open_alerts
    edit_settings(study, "tasks.finding", "tasks.result")
    assert "[tasks.finding]" in study.snapshot().document()["failures"]["finding"]
    cycle = study.run()
    assert cycle.problems == []
    assert any("[tasks.finding]" in note for note in cycle.notes)
    assert "[tasks.finding]" in cycle.report.read_text(encoding="utf-8")
    assert any("[tasks.finding]" in problem for problem in study.check())
    study.void(1, reason="imported under the wrong name")
    assert study.run(report=False).notes == []
    assert study.troubles() == []


def test_a_named_rater_is_unclear_once_labels_that_were_missing_leave_it_open(new_study):
    study, rows = lone_researcher(new_study, seed=0)
    study.import_labels(rows[~rows["labelled_at"].between(at(7 * 10), at(7 * 14))])
    assert result(study, "r01").state == "drift"
    study.import_labels(rows)
    assert [result(study, name).state for name in ("r01", "model-v1")] == ["unclear", "unclear"]
    assert [(alert.rater, alert.has_step("in_doubt")) for alert in drifts(study)] == [("r01", True)]
