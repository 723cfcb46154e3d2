"""Silence is never green."""

import numpy as np
import pandas as pd
import pytest
from support.studies import SETTINGS, Clock, answers, labels, result

TRUTH = np.random.default_rng(0).random(300) < 0.4
GOLD = np.where(TRUTH, "pos", "neg")
GOOD = answers(np.random.default_rng(1), TRUTH, 0.04)


def state(study, *frames, rater="r1"):
    study.import_labels(pd.concat(frames))
    found = result(study, rater)
    return found.state, found.reason


def test_ok_comes_with_the_smallest_drop_that_could_have_shown(new_study):
    study = new_study()
    assert state(study, labels("r1", GOOD), labels("e1", GOLD))[0] == "ok"
    assert 0.1 < result(study, "r1").detectable_drop < 0.4
    assert result(study, "e1").state == "gold_standard"


@pytest.mark.parametrize(
    ("frames", "expected", "words"),
    [
        ([labels("r1", GOOD), labels("e1", GOLD[:12])], "too_few_pairs", "Only 12 pairs with the experts"),
        ([labels("r1", GOOD)], "unchecked", "any of these 300 labels"),
        ([labels("r1", ["neg"] * 40), labels("e1", ["neg"] * 40)], "undefined", "is undefined"),
        ([labels("r1", ["neg"] * 39 + ["pos"]), labels("e1", ["neg"] * 40)], "inconclusive", "Kappa is 0.00"),
        (
            [
                labels("r1", GOOD),
                labels("model", GOOD),
                labels("e1", np.r_[GOLD[:8], np.where(TRUTH[8:15], "neg", "pos")]),
            ],
            "inconclusive",
            "against the experts on 15 pairs",
        ),
        (
            [labels("r1", GOOD[:100]), labels("e1", GOLD[:100])]
            + [labels("r1", GOOD[:40], day=day, first_item=10 * day) for day in (20, 60)],
            "unchecked",
            "80 labels made since 5 January 2026",
        ),
    ],
)
def test_each_kind_of_silence_has_its_state_and_reason(new_study, frames, expected, words):
    found, reason = state(new_study(), *frames)
    assert found == expected
    assert words in reason


def test_without_a_minimum_nobody_is_ok(new_study):
    study = new_study(SETTINGS.replace("minimum = 0.6", ""))
    assert state(study, labels("r1", GOOD), labels("e1", GOLD))[0] == "no_minimum"


def test_agreeing_with_an_algorithm_on_screen_earns_ok_for_neither(new_study):
    study = new_study(SETTINGS.replace('reading = "blind"', ""))
    assert state(study, labels("r1", GOOD, day=1), labels("model", GOLD))[0] == "assisted_only"
    assert result(study, "model").state == "assisted_only"
    assert result(study, "r1").against["algorithm"].acceptance_rate == pytest.approx((GOOD == GOLD).mean())


@pytest.mark.parametrize(
    ("on_screen", "peer", "expected"),
    [(80, "assisted", "assisted_only"), (80, "blind", "ok"), (10, "assisted", "ok")],
)
def test_peers_who_both_accept_the_algorithm_earn_no_ok(new_study, on_screen, peer, expected):
    study, given = new_study(), ["pos", "neg"] * 40
    study.import_labels(labels("model", given[:on_screen]))
    study.import_labels(labels("r1", given, day=1, reading="assisted"))
    study.import_labels(labels("r2", given, day=2, reading=peer))
    assert result(study, "r1").state == expected


def test_the_share_that_was_read_blind_gives_the_independent_figure(new_study):
    study = new_study(SETTINGS.replace('reading = "blind"', ""))
    frames = labels("r1", GOOD, day=1, reading=["blind", "assisted", ""] * 100), labels("model", GOLD)
    assert state(study, *frames)[0] == "ok"
    assert result(study, "r1").against["algorithm"].blind.pairs == 100


def test_gold_on_disagreements_only_accuses_nobody(new_study):
    study, rng = new_study(SETTINGS.replace('gold_sampling = "random"', "")), np.random.default_rng(2)
    truth = rng.random(1500) < 0.4
    mine, model = answers(rng, truth, 0.05), answers(rng, truth, 0.05)
    gold = labels("e1", np.where(truth, "pos", "neg"), day=2)[mine != model]
    found, reason = state(study, labels("r1", mine, day=1), labels("model", model), gold)
    assert found == "reviewed_only"
    assert "on the reviewed items only" in reason
    assert "below_minimum" not in set(study.alerts()["kind"])


def test_a_feed_that_stops_is_not_ok_even_if_no_cycle_runs(new_study):
    study = new_study(clock=(clock := Clock(1)))
    assert state(study, labels("r1", GOOD), labels("e1", GOLD))[0] == "ok"
    clock.day = 20
    assert study.status().set_index("rater").loc["r1", "state"] == "stale"


def test_pairs_that_could_not_have_shown_any_drop_are_not_ok(new_study):
    one_case = ["neg"] * 39 + ["pos"]
    found, reason = state(new_study(), labels("r1", one_case), labels("e1", one_case))
    assert found == "too_few_pairs"
    assert "even a drop to zero" in reason


def test_an_old_slip_is_not_put_down_to_too_few_expert_reads(new_study):
    study, sizes = new_study(), np.random.default_rng(2).normal(30, 8, 120).round(1)
    given = (sizes + np.random.default_rng(3).normal(0, 1, 120)) * np.r_[100, np.ones(119)]
    study.import_labels(pd.concat([labels("r1", given, task="size"), labels("e1", sizes, task="size")]))
    assert "look for the cause in earlier labels" in result(study, "r1", "size").reason


def test_an_expert_who_accepts_the_algorithm_on_screen_earns_it_no_ok(new_study):
    study = new_study()
    frames = labels("model", GOOD), labels("e1", GOOD, day=1, reading="assisted")
    assert state(study, *frames, rater="model")[0] == "assisted_only"


def test_a_draw_after_a_lost_worklist_that_took_the_disagreements_earns_no_ok(new_study):
    study, rng = new_study(clock=Clock(1)), np.random.default_rng(2)
    truth = rng.random(800) < 0.4
    study.import_labels(pd.concat(labels(name, answers(rng, truth, 0.1)) for name in ("model", "r1")))
    study.sample("expert", 500, seed=1)
    drawn = study.sample("expert", 150, seed=2).worklist
    found, reason = state(study, labels("e1", answers(rng, truth, 0), day=1).merge(drawn))
    assert found == "reviewed_only"
    assert "finish their worklists" in reason


def test_gold_that_comes_after_all_the_labelling_names_the_poor_one_of_two(new_study):
    study = new_study(clock=Clock(3))
    poor = labels("r1", answers(np.random.default_rng(3), TRUTH, 0.45))
    assert state(study, poor, labels("r2", GOOD))[0] == "unclear"
    assert state(study, labels("e1", GOLD, day=2))[0] == "below_minimum"
    assert result(study, "r2").state == "ok"
    assert [pack.rater for pack in study.packs()] == ["r1"]


def test_neither_training_nor_the_algorithm_keeps_a_stopped_feed_fresh(new_study):
    study = new_study(clock=(clock := Clock(1)))
    assert state(study, labels("r1", GOOD), labels("model", GOOD), labels("e1", GOLD))[0] == "ok"
    clock.day = 21
    assert state(study, labels("r1", GOOD[:3], day=20, purpose="training"))[0] == "stale"
    found, reason = state(study, labels("model", GOOD, day=20, first_item=300))
    assert (found, reason[:43]) == ("stale", "No researcher has made a label for 20 days.")
    assert [(alert.kind, alert.vanished) for alert in study.alert_records()] == [("quiet_feed", False)]


def test_a_first_expert_who_is_outvoted_puts_nobody_under_the_minimum(new_study):
    sloppy = labels("e1", answers(np.random.default_rng(3), TRUTH, 0.45), day=1)
    frames = labels("r1", GOOD), sloppy, labels("e2", GOLD, day=2), labels("e3", GOLD, day=3)
    assert state(new_study(), *frames)[0] == "ok"
