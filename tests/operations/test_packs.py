import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from support.drifting import END, ONSET, SETTINGS, edit_settings, notify, team, truth_of
from support.studies import at, labels

from qcmonitor import UserError
from qcmonitor.retraining.assigning import reason_to_hold
from qcmonitor.roles import Reference
from qcmonitor.store.chain import head

TRUTH = truth_of(team())


def only_pack(study):
    assert study.run(report=False).problems == []
    (pack,) = study.packs()
    return pack


def key(pack, truth=TRUTH):
    return {item.item: truth[item.item] for item in pack.exam.items}


def sheet(pack, answers, day=END):
    columns = {"item": list(answers), "value": list(answers.values()), "task": pack.task, "rater": pack.rater}
    return pd.DataFrame(columns | {"labelled_at": at(day), "purpose": "training"})


def test_a_pack_holds_the_raters_own_misses_and_unseen_balanced_items(drifted, new_study_on_each):
    study = drifted(
        '[retraining]\nitem_url = "https://viewer.example.org/{task}?id={item}"', on=new_study_on_each
    )
    pack, given = only_pack(study), team().query("rater == 'r03'").set_index("item")
    assert (pack.rater, pack.alerts, study.alert(1).state) == ("r03", [1], "retraining")
    assert "you have answered “neg” more often on finding where the experts said “pos”" in pack.changes[0]
    assert len(pack.examples) == 8
    for example in pack.examples:
        assert (
            (example.answer, example.expert)
            == (given["value"][example.item], TRUTH[example.item])
            == ("neg", "pos")
        )
        assert example.at >= at(ONSET - 1)
        assert example.link == f"https://viewer.example.org/finding?id={example.item}"
    assert not set(key(pack)) & set(given.index)
    assert sorted(key(pack).values()) == ["neg"] * 15 + ["pos"] * 15
    assert list(key(pack).values()) not in (
        sorted(key(pack).values()),
        ["neg", "pos"] * 15,
        ["pos", "neg"] * 15,
    )
    assert {name for item in json.loads(pack.model_dump_json())["exam"]["items"] for name in item} == {
        "item",
        "link",
    }
    assert only_pack(study) == pack


def test_the_raters_mail_names_items_only_when_allowed_and_never_the_gold(drifted, mail, tmp_path):
    study = drifted(notify(mail))
    only_pack(study)
    (letter,) = mail.to("r03@example.org")
    assert (letter.recipients, list(letter.files), mail.to("r02@example.org")) == (
        ["r03@example.org"],
        ["pack.html"],
        [],
    )
    assert "scan-" not in letter.text + letter.files["pack.html"].decode()
    edit_settings(study, "[notify]", "[notify]\nsend_items = true")
    pack = study.retrain(1)
    study.deliver()
    letter = mail.to("r03@example.org")[-1]
    assert pack.examples[0].item in letter.files["pack.html"].decode()
    assert b"pos" not in letter.files["answers.csv"].replace(b"purpose", b"")
    assert "withdrawn" in mail.to("r03@example.org")[-2]["Subject"]
    assert not set(key(pack)) & set(key(study.pack(1)))


@pytest.mark.parametrize("case", ["algorithm", "unclear", "old", "turned off"])
def test_no_pack_goes_out_unless_it_is_clearly_about_one_person_now(drifted, mail, clock, case):
    given = team()
    if case == "algorithm":
        given["rater"] = given["rater"].replace("r03", "model")
    if case == "unclear":  # two people who are only ever compared with each other
        given = team(raters=("r03",)).replace({"rater": {"e1": "r02"}})
    clock.day += 400 * (case == "old")
    study = drifted("[retraining]\nautomatic = false\n" * (case == "turned off") + notify(mail), given)
    alerts = [alert for alert in study.run(report=False).raised if alert.kind == "drift"]
    assert {alert.rater for alert in alerts} == {{"algorithm": "model", "unclear": None}.get(case, "r03")}
    assert (study.packs(), [letter.recipients for letter in mail.received]) == ([], [["lead@example.org"]])
    if case in ("algorithm", "unclear"):
        with pytest.raises(UserError, match=r"not a person|cannot tell who"):
            study.retrain(alerts[0].id)
    else:
        assert (f"qcmonitor retrain {alerts[0].id}" in mail.received[0].text) == (case == "old")
        assert study.retrain(alerts[0].id).assigned_by == "lead"
        assert study.alert(alerts[0].id).acknowledged


@pytest.mark.parametrize("still_drifting", [True, False])
def test_an_old_signal_earns_a_pack_only_while_the_fault_lasts(drifted, clock, still_drifting):
    clock.day = 80
    study = drifted(labels=pd.concat([team(), team(END, 80, drifting=("r03",) * still_drifting)]))
    assert study.run(report=False).raised[0].signalled_at < at(END)
    assert len(study.packs()) == still_drifting


@pytest.mark.parametrize("overtaken_by", ["dismissal", "void"])
def test_a_pack_that_waits_in_the_outbox_is_stopped_when_its_alert_falls(drifted, mail, overtaken_by):
    study = drifted(notify(mail))
    mail.stop()
    only_pack(study)
    if overtaken_by == "dismissal":
        study.dismiss(1, reason="The scanner was at fault")
        assert study.pack(1).state == "withdrawn"
    else:
        study.void(1, reason="Another study's file", misread=True)
    mail.start()
    study.run(report=False)
    assert mail.to("lead@example.org")
    assert mail.to("r03@example.org") == []


@pytest.mark.slow
def test_only_first_answers_count_against_the_mark_fixed_at_assignment(drifted, new_study_on_each):
    study = drifted(on=new_study_on_each)
    pack = only_pack(study)
    right = key(pack)
    wrong = dict.fromkeys([item for item in right if right[item] == "neg"][:7], "pos")
    first = study.import_labels(sheet(pack, wrong, END + 1))
    assert (only_pack(study).progress, len(study.pack(1).unanswered)) == ("7 of 30 answered.", 23)
    study.correct(task="finding", item=next(iter(wrong)), rater="r03", value="neg", reason="A slip")
    study.void(first.id, reason="Second thoughts")
    edit_settings(study, "[raters]", "[retraining]\npass_mark = 0.5\n[raters]")
    study.import_labels(sheet(pack, right, END - 5))
    study.import_labels(sheet(pack, right).assign(rater="r02"))
    score = only_pack(study).score
    assert (score.right, score.items, score.passed) == (23, 30, False)
    assert [standing.status for standing in study.roster() if standing.rater == "r03"] == ["not passed"]


@pytest.mark.parametrize(("missed", "passes"), [(3, True), (4, False)])
def test_the_class_that_was_missed_must_reach_the_mark_by_itself(drifted, missed, passes):
    study = drifted()
    answers = key(pack := only_pack(study))
    answers |= dict.fromkeys([item for item in answers if answers[item] == "pos"][:missed], "neg")
    assert study.submit_answers(pack.id, answers).score.passed is passes
    assert study.alert(1).state == "retraining"
    with pytest.raises(UserError, match="already over"):
        study.submit_answers(pack.id, answers)


@pytest.mark.parametrize(("bias", "passes"), [(0.2, True), (1.5, False)])
def test_measurements_are_marked_within_the_teams_scatter_and_for_bias(drifted, bias, passes):
    study = drifted(labels=(given := team(task="size")))
    pack = only_pack(study)
    assert pack.exam.tolerance == pytest.approx(1.96, abs=0.15)  # the simulated SD is 1
    gaps = [float(example.answer[:-3]) - float(example.expert[:-3]) for example in pack.examples]
    assert min(gaps) > 3
    answers = {item: size + bias for item, size in key(pack, truth_of(given)).items()}
    score = study.submit_answers(pack.id, answers).score
    assert (score.right, score.passed) == (30, passes)


@pytest.mark.parametrize(
    ("task", "choices", "near_miss"),
    [
        ('scale = "multilabel"\ncategories = ["a", "b"]', ["a", "b", "a|b", "none"], None),
        (
            'scale = "ordinal"\ncategories = [0, 1, 2, 3, 4]\n[retraining.tasks.q]\ntolerance = 1',
            "01234",
            "12343",
        ),
    ],
)
def test_the_same_test_qualifies_a_new_rater(new_study, clock, task, choices, near_miss):
    study = new_study(f"{SETTINGS}[tasks.q]\n{task}", clock=clock)
    gold = labels("e1", list(choices) * 20, task="q")
    disputed = labels("e2", [choices[1]] * 20 + [choices[0]] * 20, task="q")
    study.import_labels(pd.concat([gold, disputed]))
    pack = study.qualify("r09", task="q")
    answers, second = key(pack, truth_of(gold)), disputed.set_index("item")["value"]
    assert all(second.get(item, answer) == answer for item, answer in answers.items())
    assert (pack.examples, pack.changes, study.roster()[0].status) == ([], [], "in training")
    if near_miss:
        answers = {item: near_miss[int(answer)] for item, answer in answers.items()}
    clock.day += 1
    assert study.submit_answers(pack.id, answers).score.right == 30
    (standing,) = study.roster()
    assert (standing.rater, standing.status, standing.qualifications[0].at) == (
        "r09",
        "qualified",
        at(END + 1),
    )


@pytest.mark.parametrize(
    ("gold", "reason"), [(["pos", "neg"] * 4, "study has 8"), (["neg"] * 50, "fixed answer")]
)
def test_no_test_is_made_of_too_few_or_too_alike_items(new_study, gold, reason):
    study = new_study(SETTINGS)
    study.import_labels(labels("e1", gold))
    with pytest.raises(UserError, match=reason):
        study.qualify("r09", task="finding")


def test_a_test_rests_on_marked_and_corrected_gold_among_items_that_have_none(new_study, clock):
    study, truth = new_study(f"{SETTINGS}[retraining]\ntest_items = 12\n", clock=clock), ["neg", "pos"] * 6
    study.import_labels(labels("r01", ["neg"] * 50, first_item=100))
    study.import_labels(labels("r02", truth[:6], day=1, gold=True))
    study.import_labels(labels("e1", ["pos", *truth[7:]], day=2, first_item=6))
    study.correct(task="finding", item="i100", rater="r01", value="pos", reason="A slip")
    study.correct(task="finding", item="i6", rater="e1", value="neg", reason="A slip")
    pack = study.qualify("r09", task="finding")
    marked = study.submit_answers(pack.id, {f"i{number}": answer for number, answer in enumerate(truth)})
    assert (marked.score.right, marked.score.items) == (12, 12)


def test_bad_answers_store_nothing(drifted):
    study = drifted()
    item = next(iter(key(only_pack(study))))
    for answers, reason in (
        ({item: "maybe"}, "categories"),
        ({item: "pos", "scan-x": "pos"}, "not in the test"),
    ):
        with pytest.raises(UserError, match=reason):
            study.submit_answers(1, answers)
    assert len(study.imports()) == 1


def test_a_packs_items_are_retired_from_that_raters_later_checks(drifted, clock):
    study = drifted()
    pack = only_pack(study)
    kept = "scan-00002"  # r03's, and in no pack
    again = {example.item: example.expert for example in pack.examples} | key(pack) | {kept: TRUTH[kept]}
    clock.day += 20
    study.import_labels(sheet(pack, again, END + 20).assign(purpose="routine"))
    study.run(report=False)
    (against,) = (result.against for result in study.snapshot().raters if result.rater == "r03")
    assert (against[Reference.SELF].pairs, against[Reference.EXPERT].pairs) == (1, 400)


def test_reliability_afterwards_stands_beside_that_before_the_onset(drifted, clock):
    study = drifted()
    only_pack(study)
    study.close_alert(1, cause="Used the old guideline")
    clock.day = 60
    study.import_labels(later := team(END, 60, drifting=()))
    study.run(report=False)
    (recovery,) = study.snapshot().tasks[0].recoveries
    given = pd.concat([team(), later])
    own, onset = given[given["rater"] == "r03"], study.alert(1).onset_at
    periods = np.searchsorted([onset, at(END)], own["labelled_at"].tolist(), side="right")
    for period, figures in enumerate((recovery.before, recovery.during, recovery.after)):
        part = own[periods == period]
        assert figures.estimate == pytest.approx(
            cohen_kappa_score(part["value"], part["item"].map(truth_of(given)))
        )
    assert recovery.change.ci_low < 0 < recovery.change.ci_high


def test_packs_and_the_roster_are_kept_as_they_stood(drifted, clock):
    study = drifted()
    study.record_qualification("R01", task="finding", evidence="Training log", at="2025-12-01")
    pack = only_pack(study)
    with study.database.reading() as connection:
        then = head(connection).id
    study.confirm_reading(pack.id)
    study.confirm_reading(pack.id)
    study.submit_answers(pack.id, key(pack))
    assert [step.step for step in study.packs("r03")[0].steps] == ["read", "passed"]
    assert (study.packs(up_to=then), study.packs("r02")) == ([pack], [])
    assert [standing.status for standing in study.roster(up_to=then)] == ["qualified", "in training"]
    standings = {
        standing.rater: (standing.status, standing.labelled_unqualified) for standing in study.roster()
    }
    assert standings["r01"] == ("qualified", False)
    assert standings["r02"] == ("no record", True)
    assert standings["r03"] == ("qualified", True)


def test_the_stored_settings_state_the_mark_that_a_task_inherits(new_study):
    settings = new_study(f"{SETTINGS}[retraining]\npass_mark = 0.9\ntasks.size.examples = 2").settings
    stored = json.loads(settings.without_secrets())["retraining"]["tasks"]["size"]
    assert (stored["pass_mark"], stored["examples"]) == (0.9, 2)
    assert (
        settings.retraining.rules("finding").pass_mark,
        settings.retraining.rules("finding").examples,
    ) == (0.9, 8)


def test_a_pack_is_held_for_someone_who_is_also_in_an_alert_that_cannot_tell_who_moved(drifted):
    study = drifted("[retraining]\nautomatic = false")
    study.run(report=False)
    snapshot = study.snapshot()
    (own,) = snapshot.alerts
    assert reason_to_hold(own, snapshot, study.now()) is None
    snapshot.alerts.append(own.model_copy(update={"id": 2, "rater": None, "among": ["r02", "r03"]}))
    assert "alert 2 may be the same change" in reason_to_hold(own, snapshot, study.now())


def test_a_cycle_says_once_that_it_assigned_a_pack_and_a_withdrawn_one_is_not_handed_out(drifted, tmp_path):
    study = drifted()
    (note,) = study.run(report=False).notes
    assert note.startswith("r03 is assigned retraining pack 1.")
    assert study.run(report=False).notes == []
    study.withdraw_pack(1, reason="They have left")
    with pytest.raises(UserError, match="withdrawn"):
        study.write_pack(1, tmp_path / "out")


@pytest.mark.parametrize(("misses", "state"), [(0, "passed"), (4, "failed")])
def test_an_option_that_was_being_missed_must_reach_the_mark_by_itself(drifted, misses, state):
    given = team().assign(task="signs").replace({"value": {"pos": "cyst|tear", "neg": "none"}})
    given["value"] = given["value"].mask(
        (given["rater"] == "r03") & (given["item"].map(TRUTH) == "pos") & (given["value"] == "none"), "cyst"
    )
    study = drifted('[tasks.signs]\nscale = "multilabel"\ncategories = ["cyst", "tear"]\n', given)
    pack = only_pack(study)
    assert pack.exam.focus == ("tear", "yes")
    answers = key(pack, truth_of(given))
    answers |= dict.fromkeys([item for item in answers if "tear" in answers[item]][:misses], "cyst")
    assert study.submit_answers(pack.id, answers).state == state
