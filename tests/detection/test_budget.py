"""A small seeded version of benchmarks/drift.py."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import poisson
from support.shared import shared_path

from qcmonitor.monitor.rehearsal import rehearse, with_drop
from qcmonitor.roles import Tier
from qcmonitor.simulation.labels import simulate
from qcmonitor.simulation.trial import Trial

pytestmark = pytest.mark.slow

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
SITUATIONS = runpy.run_path(str(BENCHMARKS / "drift_situations.py"))
EVERY = 2000  # a loose budget, so that one trial of each situation allows several false alerts


def test_the_budget_holds_in_each_situation_and_is_not_left_unused():
    rng, alerts, allowed = np.random.default_rng(1), 0, 0
    for name, situations in SITUATIONS["STEADY"].items():
        for situation in filter(None, situations):
            trial = replace(
                situation.trial,
                weeks=min(situation.trial.weeks, 30),
                researchers=min(situation.trial.researchers, 20),
            )
            found = rehearse(
                trial,
                trials=1,
                false_alert_every=EVERY,
                minimum=situation.minimum,
                counted=Tier.RESEARCHER,
                rng=rng,
            )
            assert poisson.sf(found.false_alerts - 1, found.steady_labels / EVERY) > 0.005, name
            alerts, allowed = alerts + found.false_alerts, allowed + found.steady_labels / EVERY
    assert 0.25 * allowed < alerts < allowed


def test_the_charts_are_sooner_than_rolling_kappa():
    delays = runpy.run_path(str(BENCHMARKS / "drift_baselines.py"))["delays"]
    rng, trial = np.random.default_rng(1), SITUATIONS["FAULTS"]["grades 15% one step up"]
    by_gold, same_data = delays(trial, 10_000, rng, 150, 50)
    ours = rehearse(trial, trials=12, rng=rng).labels.mean()
    assert ours < by_gold / 2
    assert ours < same_data


@pytest.mark.parametrize("column", ["labelROI", "densityTILs"])
def test_the_budget_holds_on_the_shuffled_htt_study(column):
    path = shared_path("data/datasets/htt_tils/pilotHTT.csv")
    false_alerts = runpy.run_path(str(BENCHMARKS / "drift_htt.py"))["false_alerts"]
    alerts, checked = false_alerts(path, column, 8, np.random.default_rng(1))
    assert poisson.sf(alerts - 1, checked / 10_000) > 0.05


def test_a_planned_drop_has_the_kappas_asked_for():
    from sklearn.metrics import cohen_kappa_score

    trial = Trial(
        prevalence=(0.8, 0.2), researchers=1, labels_a_week=1000, gold_share=1, algorithm_error=None
    )
    simulated = simulate(with_drop(trial, 0.85, 0.7, week=20), rng=np.random.default_rng(5))
    table = simulated.frame("finding").pivot(index="item", columns="rater", values="value")
    kappas = [cohen_kappa_score(half["r01"], half["e1"]) for half in (table[:19_000], table[21_000:])]
    assert kappas == pytest.approx([0.85, 0.7], abs=0.02)
