"""Each item's weight must average 1 over the draws, counting 0 where it is not read."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score
from support.sampling import FEW_FALSE_ALERTS, team
from support.studies import SETTINGS, Clock, labels, result

from qcmonitor.config import Settings
from qcmonitor.monitor.draws.weights import item_weights
from qcmonitor.roles import Tier
from qcmonitor.sampling.drawing import Request, sample_task
from qcmonitor.sampling.lottery import Lottery
from qcmonitor.sampling.strata import Stratified
from qcmonitor.store.draws import Draw, Picks, TaskDraw

ITEMS = np.arange(600)
HARD, REFERRED, WEEK = ITEMS % 6 == 0, ITEMS % 15 == 0, ITEMS // 200
UNKNOWN = SETTINGS.replace('gold_sampling = "random"', "")


class Trial:
    """Draws without a store."""

    def __init__(self, seed):
        self.seed, self.rng, self.draws, self.read = seed, np.random.default_rng(seed), [], ITEMS[:0]

    def draw(self, weeks, size, *, hard=HARD, design="directed", share_read=1):
        items, number = ITEMS[: 200 * weeks], len(self.draws) + 1
        keys = [("r01", "", "agrees"), ("r01", "", "disagrees")]
        strata = Stratified(items, hard[items] * 1, keys, np.zeros(2, int), np.array([1, 4]), np.zeros(2))
        request = Request(Tier.EXPERT, [], lambda _: size, self.seed, design)
        sample = sample_task(strata, self.draws, self.read, Settings(), request, Lottery(self.seed, number))
        nothing = np.zeros_like(sample.items)
        picks = Picks(nothing, nothing, nothing, sample.items, nothing, nothing, nothing)
        head = Draw(number, Tier.EXPERT, design, self.seed, (), 0, "")
        self.draws.append(TaskDraw(head, sample.strata, sample.changes, picks))
        self.add(self.rng.permutation(sample.items)[: round(share_read * size)])

    def add(self, items):
        self.read = np.union1d(self.read, items)

    def weights(self, at_random):
        weights = np.zeros(len(ITEMS))
        own = np.full(len(self.read), at_random)
        weights[self.read] = item_weights(self.draws, ITEMS, ITEMS * 0, self.read, own)
        return weights


def growing(trial):
    for weeks, size in [(1, 20), (2, 60), (3, 30)]:
        trial.draw(weeks, size)


def overlapping(trial):
    trial.draw(3, 90)
    trial.draw(3, 60, design="simple")
    trial.draw(3, 90, hard=REFERRED)  # the strata have changed


def partly_read(trial):
    trial.draw(2, 80, share_read=0.5)
    trial.draw(3, 60, share_read=0.3)


def referred_first(trial):
    trial.add(ITEMS[REFERRED])
    growing(trial)


def referred_later(trial):
    trial.draw(3, 80)
    trial.add(ITEMS[REFERRED])
    trial.draw(3, 80)


def audited_first(trial):
    trial.add(ITEMS[trial.rng.random(600) < np.where(WEEK == 0, 0.3, 0.1)])
    growing(trial)


def audited_later(trial):
    trial.draw(2, 60)
    trial.add(ITEMS[trial.rng.random(600) < 0.2])


@pytest.mark.parametrize(
    "story", [growing, overlapping, partly_read, referred_first, referred_later, audited_first, audited_later]
)
def test_weights_are_unbiased(story):
    weights = []
    for seed in range(49):
        story(trial := Trial(seed))
        weights.append(trial.weights(at_random=story.__name__.startswith("audited")))
    for group in (HARD, ~HARD, REFERRED, WEEK == 0, WEEK == 1, WEEK == 2):
        means = np.array(weights)[:, group].mean(1)
        assert means.mean() == pytest.approx(1, abs=0.02 + 3 * means.std() / 7)


@pytest.mark.parametrize("at_random", [False, True])
def test_where_everything_is_read_every_weight_is_one(at_random):
    growing(trial := Trial(1))
    trial.add(ITEMS)
    assert trial.weights(at_random) == pytest.approx(1)


def test_the_first_read_of_a_worklist_does_not_swamp_the_rest():
    trial = Trial(1)
    trial.draw(2, 80)
    trial.draw(3, 40, share_read=1 / 40)
    assert trial.weights(False).max() < 40


def test_the_estimate_is_kappa_weighted_by_the_recorded_probabilities(new_study):
    study = new_study()
    work, gold = team(np.random.default_rng(1), 900, errors=[0.08])
    study.import_labels(work)
    study.import_labels(gold.merge(study.sample("expert", 200, seed=1).worklist))
    read = study.draw_frame(1).query("drawn").merge(gold, on="item")
    expected = cohen_kappa_score(read["category"], read["value"], sample_weight=1 / read["probability"])
    assert result(study, "r01").against["expert"].estimate == pytest.approx(expected)
    assert cohen_kappa_score(read["category"], read["value"]) < expected - 0.1


def test_both_tiers_draws_are_undone_in_the_algorithms_figure(new_study):
    study = new_study(clock=Clock(1))
    values = np.repeat(["pos", "neg"], [100, 900])
    truth = np.repeat(["pos", "neg", "neg"], [50, 50, 900])
    study.import_labels(labels("model", values))
    for tier, name, size in [("researcher", "r01", 400), ("expert", "e1", 200)]:
        lines = study.sample(tier, size, seed=1).worklist[["item"]]
        study.import_labels(labels(name, truth, day=1).merge(lines))
    assert result(study, "model").against["expert"].agreement == pytest.approx(0.95, abs=0.01)


def test_a_draw_mends_gold_that_only_saw_disagreements_and_accuses_nobody(new_study):
    study = new_study(UNKNOWN + FEW_FALSE_ALERTS)
    work, gold = team(np.random.default_rng(2), 2400, errors=[0.04])
    answers = work.pivot(index="item", columns="rater", values="value").loc[gold["item"]]
    study.import_labels(pd.concat([work, gold[(answers["model"] != answers["r01"]).to_numpy()]]))
    lines = study.sample("expert", 200, seed=1).worklist
    assert result(study, "r01").state == "reviewed_only"
    study.import_labels(gold.merge(lines).assign(labelled_at=gold["labelled_at"].max()))
    found = result(study, "r01")
    assert found.state == "ok"
    truth = cohen_kappa_score(answers["r01"], gold["value"])
    assert found.against["expert"].estimate == pytest.approx(truth, abs=0.04)
    assert "below_minimum" not in set(study.alerts()["kind"])
