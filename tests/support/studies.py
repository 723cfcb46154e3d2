"""Small studies and labels for tests."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from qcmonitor.times import microseconds

START = datetime(2026, 1, 5, tzinfo=UTC)
COMMAND = [sys.executable, "-m", "qcmonitor"]
SETTINGS = """
[tasks.finding]
scale = "nominal"
categories = ["neg", "pos"]
minimum = 0.6
reading = "blind"
gold_sampling = "random"

[tasks.size]
scale = "continuous"
minimum = 0.7
reading = "blind"
gold_sampling = "random"

[raters]
algorithm = ["model*"]
expert = ["e*"]
"""


class Clock:
    """Stands still until it is moved. Pass it as a study's `clock`."""

    def __init__(self, day=0):
        self.day = day

    def __call__(self):
        return microseconds(at(self.day))


def at(day):
    return START + timedelta(days=float(day))


def labels(rater, values, *, task="finding", day=0, first_item=0, **columns):
    """One rater's answers on items i0, i1..., a minute apart."""
    items = range(first_item, first_item + len(values))
    return pd.DataFrame(
        {
            "item": [f"i{item}" for item in items],
            "task": task,
            "rater": rater,
            "value": list(values),
            "labelled_at": pd.date_range(at(day), periods=len(items), freq="min", unit="us"),
            **columns,
        }
    )


def answers(rng, truth, error):
    """neg or pos, wrong at the given rate."""
    return np.where(truth ^ (rng.random(len(truth)) < error), "pos", "neg")


def result(study, rater, task="finding"):
    """Runs a cycle, and returns what it found about one rater."""
    assert study.run(report=False).failures == {}
    return next(found for found in study.snapshot().raters if (found.task, found.rater) == (task, rater))


def command(folder, *words, **options):
    arguments = [*COMMAND, "--study", str(folder), *map(str, words)]
    return subprocess.run(arguments, capture_output=True, text=True, check=False, **options)
