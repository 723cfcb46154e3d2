"""The demo's simulated trial: chest CT scans read by a model, six researchers and two experts."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import numpy as np
lazy import pandas as pd

from qcmonitor.arrays import Bools
from qcmonitor.roles import Tier
from qcmonitor.simulation.demo_masks import draw_outlines
from qcmonitor.simulation.labels import Simulated, simulate
from qcmonitor.simulation.trial import Change, Trial

SEED = 1
OUTLINES = "outlines"  # the folder of the masks
RETRAINED = "r02"  # whose alert is over by the end
_UPDATE_WEEK = 22
TEAM = Trial(
    researchers=6,
    experts=2,
    weeks=30,
    labels_a_week=50,
    gold_share=0.3,
    gold_delay_days=1,
    updates=(_UPDATE_WEEK,),
)


@dataclass(frozen=True)
class DemoTask:
    name: str
    settings: dict[str, Any]  # its table in study.toml
    trial: Trial
    stories: tuple[str, ...] = ()  # what each of the trial's changes does, in words
    every: int = 1  # one scan in so many has this task
    without: tuple[str, ...] = ()  # researchers whose scans do not have it


@dataclass(frozen=True)
class Planted:
    task: str
    rater: str
    since: datetime
    story: str


_OUTLINE = DemoTask(
    "nodule",
    {"scale": "mask", "minimum": 0.8},
    replace(
        TEAM,
        prevalence=(),
        size=12,
        size_spread=0.12,
        error=0.5,
        changes=(Change("r05", "bias", 4, week=15),),
    ),
    ("starts to outline nodules 2 pixels too wide",),
    every=20,
    without=("r01", "r02", "r03"),
)
TASKS = (
    DemoTask(
        "finding",
        {"scale": "nominal", "categories": ["no", "yes"], "minimum": 0.7},
        replace(
            TEAM,
            prevalence=(0.9, 0.1),
            error=0.018,
            changes=(Change(RETRAINED, "careless", 9, week=10, until_week=14.2),),
        ),
        ("starts a month of careless reading",),
    ),
    DemoTask(
        "grade",
        {"scale": "ordinal", "categories": ["none", "mild", "moderate", "severe"], "minimum": 0.75},
        replace(
            TEAM,
            prevalence=(0.35, 0.35, 0.2, 0.1),
            ordered=True,
            error=0.1,
            changes=(Change("r03", "creep", 0.4, week=20, ramp_weeks=2),),
        ),
        ("starts to grade four scans in ten one step too high",),
    ),
    DemoTask(
        "diameter",
        {"scale": "continuous", "unit": "mm", "minimum": 0.9},
        replace(
            TEAM,
            prevalence=(),
            size=18,
            error=1.2,
            algorithm_error=1.1,
            changes=(Change("model-v2", "bias", -2.5, week=_UPDATE_WEEK),),
        ),
        ("takes over from model-v1, and measures 3 mm too small",),
    ),
    _OUTLINE,
)


_DESCRIPTIONS = {
    "instrument": "A simulated viewer for chest CT, with a model that pre-reads every scan.",
    "subject_population": "Simulated adults in a lung screening trial, with one scan each.",
    "rater_population": "Simulated research readers, with simulated thoracic radiologists as the experts.",
    "rationale": "The grade is the primary endpoint, and no earlier study measured its reliability here.",
    "sample_size": "Three in ten of the researchers' scans go to an expert, about 220 a reader on each task.",
    "sampling_method": "Researchers read four scans in five, and the experts a random share of those.",
    "rating_process": "Each reader works alone, and sees neither the model's answer nor a colleague's.",
    "independence": "Experts do not see the researchers' answers, and did not train the model.",
    "characteristics": "Six researchers of slightly unequal skill; a finding in one scan in ten.",
    "relevance": "Labels made under an alert are to be read again before the database is locked.",
}


def demo_settings() -> dict[str, Any]:
    return {
        "name": "Chest CT demo trial",
        "simulated": True,
        # The default would allow several false alerts in a trial of this size.
        "monitoring": {"false_alert_every": 500_000, "stale_after": "70d"},
        # The labels arrive seven to ten weeks apart. A real study does well to send them daily.
        "retraining": {"recent_within": "70d"},
        "audit": {"longest_gap": "56d", **_DESCRIPTIONS},
        "tasks": {
            task.name: task.settings | {"reading": "blind", "gold_sampling": "random"} for task in TASKS
        },
        "raters": {"algorithm": ["model-*"], "expert": TEAM.expert_names, "researcher": ["*"]},
    }


def demo_labels(today: date) -> pd.DataFrame:
    """In the standard columns. The answers are always the same, and the last was given last week."""
    frames = []
    for task in TASKS:
        frame = _simulated(task, today).frame(task.name, task.settings.get("categories", ()))
        frames.append(frame.assign(value=_paths(frame)) if task is _OUTLINE else frame.round({"value": 1}))
    labels = pd.concat(frames).sort_values("labelled_at", kind="stable", ignore_index=True)
    return labels[["item", "task", "rater", "value", "labelled_at"]].astype({"value": str})


def demo_masks(today: date) -> dict[str, Bools]:
    """The pictures that the labels name, by path."""
    simulated = _simulated(_OUTLINE, today)
    pictures = draw_outlines(simulated, rng=np.random.default_rng(SEED))
    return dict(zip(_paths(simulated.frame(_OUTLINE.name)), pictures, strict=True))


def expert_answers(name: str, today: date) -> pd.Series:
    """What an expert would say of each scan, if a draw asked them."""
    task = next(task for task in TASKS if task.name == name)
    everything = _simulated(replace(task, trial=replace(task.trial, gold_share=1)), today)
    labels = everything.frame(name, task.settings.get("categories", ()))
    return labels[labels["tier"] == Tier.EXPERT.word].set_index("item")["value"]


def planted(today: date) -> list[Planted]:
    return [
        Planted(task.name, change.party, start(today) + timedelta(weeks=change.week), story)
        for task in TASKS
        for change, story in zip(task.trial.changes, task.stories, strict=True)
    ]


def _simulated(task: DemoTask, today: date) -> Simulated:
    # One seed for all, so that a scan has the same reader on every task.
    simulated = simulate(replace(task.trial, start=start(today)), rng=np.random.default_rng(SEED))
    reads = simulated.reads
    # Scans arrive in random order, so those with even numbers are a fair sample for people to read.
    read = (reads.item % 2 == 0) | ((reads.tier == Tier.ALGORITHM) & (reads.item % 8 == 1))
    read &= ~np.isin(reads.item, reads.item[np.isin(reads.rater, [*map(simulated.rater, task.without)])])
    return replace(simulated, reads=reads[read & (reads.item % task.every == 0)])


def _paths(labels: pd.DataFrame) -> pd.Series:
    return f"{OUTLINES}/" + labels["item"] + "_" + labels["rater"] + ".png"


def start(today: date) -> datetime:
    return datetime.combine(today - timedelta(days=today.weekday(), weeks=TEAM.weeks), time(), UTC)
