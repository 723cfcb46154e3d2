"""The simulated trials on which drift.py measures false alerts and delays."""

from dataclasses import dataclass, replace

from qcmonitor.simulation.trial import ALGORITHM, CASES, TEAM, Change, Trial

CLASSES = Trial()
GRADES = Trial(prevalence=(0.3, 0.35, 0.25, 0.1), ordered=True)
RARE = Trial(prevalence=(0.9, 0.1), error=0.025)
SIZES = Trial(prevalence=(), error=2, algorithm_error=1.25, expert_error=0.5)
ONSET = 16  # weeks: 800 labels a researcher


@dataclass(frozen=True)
class Situation:
    trial: Trial
    false_alert_every: float = 10_000
    minimum: float | None = 0.4


def changed(trial: Trial, party: str, kind: str, size: float, ramp_weeks: float = 0) -> Trial:
    """r01 is then a typical researcher, and the change starts two fifths of the way through."""
    change = Change(party, kind, size, 0.4 * trial.weeks, ramp_weeks)
    return replace(trial, skills=(1,), changes=(change,))


def _on_both_scales(**fields) -> list[Situation]:
    return [Situation(replace(trial, **fields)) for trial in (CLASSES, SIZES)]


def _after(party: str, of_classes: tuple, of_sizes: tuple, **fields) -> list[Situation]:
    trials = replace(CLASSES, **fields), replace(SIZES, **fields)
    return [Situation(changed(t, party, *c)) for t, c in zip(trials, (of_classes, of_sizes), strict=True)]


# Each has a version with classes and one with measurements, or None. Every party not changed is steady.
STEADY = {
    "5 researchers": _on_both_scales(),
    "1 researcher": _on_both_scales(researchers=1),
    "2 researchers": _on_both_scales(researchers=2),
    "50 researchers": _on_both_scales(researchers=50, weeks=20),
    "very unequal skills": _on_both_scales(skill_spread=0.6),
    "uneven, bursty workloads": _on_both_scales(bursty=True),
    "no algorithm": _on_both_scales(algorithm_error=None, gold_share=0.5),
    "no expert": _on_both_scales(experts=0),
    "2 raters and nothing else": _on_both_scales(
        algorithm_error=None, experts=0, researchers=2, readers_per_item=2
    ),
    "crowd of 20 on every item": _on_both_scales(researchers=20, readers_per_item=20, weeks=20),
    "gold 3 weeks late, in fortnightly batches": _on_both_scales(gold_delay_days=21, gold_batch_days=14),
    "2% prevalence": [Situation(Trial(prevalence=(0.98, 0.02), error=0.005)), None],
    "heavy tails": [None, Situation(replace(SIZES, heavy_tails=True))],
    "error that grows with size": [None, Situation(replace(SIZES, error_grows=True, size_spread=0.8))],
    "10 items a patient": _on_both_scales(items_per_subject=10),
    "40 items a patient": _on_both_scales(items_per_subject=40),
    "switch to directed sampling": _on_both_scales(directed_from_week=ONSET),
    "assisted reading": _on_both_scales(acceptance=0.8),
    "a model update every 4 weeks": _on_both_scales(updates=tuple(range(4, 40, 4))),
    "new case mix": _after(CASES, ("mix", 6), ("mix", 0.5)),
    "new case mix, 1 researcher": _after(CASES, ("mix", 0.15), ("mix", 2), researchers=1),
    "a colleague drifts": _after("r01", ("careless", 4), ("careless", 3)),
    "an expert slips": _after("e1", ("careless", 12), ("bias", 1.5)),
    "the algorithm degrades": _after(ALGORITHM, ("careless", 2.5), ("careless", 2)),
    "a model update is far off": _after("model-v2", ("creep", 0.6), ("bias", -4), updates=(ONSET,)),
    # These researchers' true kappa is 0.862, and their ICC 0.963.
    "raters just above the minimum": [
        Situation(replace(CLASSES, skill_spread=0), minimum=0.85),
        Situation(replace(SIZES, skill_spread=0), minimum=0.96),
    ],
    "budget of 1,000": [Situation(trial, 1_000) for trial in (CLASSES, SIZES)],
    "budget of 100,000": [Situation(replace(trial, weeks=400), 100_000) for trial in (CLASSES, SIZES)],
}

# What happens to r01.
FAULTS = {
    "errors triple": changed(CLASSES, "r01", "careless", 3),
    "errors triple over a quarter of the trial": changed(CLASSES, "r01", "careless", 3, 10),
    "misses half of a 10% class": changed(RARE, "r01", "misses", 0.5),
    "grades 15% one step up": changed(GRADES, "r01", "creep", 0.15),
    "accepts 95% of the algorithm's answers": changed(CLASSES, "r01", "copies", 0.95),
    "measures 1 SD high": changed(SIZES, "r01", "bias", 1),
    "measures with 1.7 times the SD": changed(SIZES, "r01", "careless", 1.7),
}
SETTINGS = {
    "three tiers": {},
    "gold in weekly batches": {"gold_batch_days": 7},
    "no algorithm": {"algorithm_error": None},
    "300 labels a rater": {"weeks": 6},
}

# Faults that are not one researcher's, or that need a witness.
BLAME = {
    "the algorithm's errors grow 2.5 times": changed(CLASSES, ALGORITHM, "careless", 2.5),
    "the same, in a model update": changed(replace(CLASSES, updates=(ONSET,)), "model-v2", "careless", 2.5),
    "the same, with 90% of its answers accepted": changed(
        replace(CLASSES, acceptance=0.9), ALGORITHM, "careless", 2.5
    ),
    "the algorithm misses half of a 10% class": changed(RARE, ALGORITHM, "misses", 0.5),
    "the algorithm measures 1 SD high": changed(SIZES, ALGORITHM, "bias", 1),
    "the only expert grades 20% one step up": changed(GRADES, "e1", "creep", 0.2),
    "one of 3 experts measures 1.5 SD high": changed(replace(SIZES, experts=3), "e1", "bias", 1.5),
    "the whole team stops checking the algorithm": changed(
        replace(CLASSES, acceptance=0.5), TEAM, "copies", 0.98
    ),
    "the whole team's errors grow 5 times": changed(CLASSES, TEAM, "careless", 5),
    "the whole team measures 1 SD high": changed(SIZES, TEAM, "bias", 1),
    "the same, with gold in weekly batches": changed(replace(SIZES, gold_batch_days=7), TEAM, "bias", 1),
    "the only researcher's errors triple": changed(replace(CLASSES, researchers=1), "r01", "careless", 3),
    "the same, with no expert": changed(replace(CLASSES, researchers=1, experts=0), "r01", "careless", 3),
    "one of 6 peers' errors triple, 3 to an item": changed(
        replace(CLASSES, researchers=6, readers_per_item=3, algorithm_error=None, experts=0),
        "r01",
        "careless",
        3,
    ),
    "errors triple, with 10 items a patient": changed(
        replace(CLASSES, items_per_subject=10), "r01", "careless", 3
    ),
    "errors triple, under directed sampling": changed(
        replace(CLASSES, directed_from_week=0), "r01", "careless", 3
    ),
}
