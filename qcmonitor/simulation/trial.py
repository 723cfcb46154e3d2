"""What a simulated trial looks like, and what goes wrong in it."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from qcmonitor.arrays import Floats
from qcmonitor.times import DAY

WEEK = 7 * DAY
TEAM = "team"  # as a party: every researcher
ALGORITHM = "algorithm"  # as a party: whichever version is running
CASES = "cases"  # as a party: the items themselves


@dataclass(frozen=True)
class Change:
    """One planted change.

    | `kind`     | `size`                                                                         |
    |------------|--------------------------------------------------------------------------------|
    | `careless` | multiplies the party's error                                                   |
    | `misses`   | the share of items of the last class that are given the first                  |
    | `creep`    | the share of items graded one step higher (negative: lower)                    |
    | `bias`     | a shift of measurements, in units of the trial's `error`                       |
    | `copies`   | the share of the algorithm's answers accepted unchecked                        |
    | `mix`      | for `CASES`: multiplies the last class's odds, or the spread of the true sizes |
    """

    party: str  # a rater's name, TEAM, ALGORITHM or CASES
    kind: Literal["careless", "misses", "creep", "bias", "copies", "mix"]
    size: float
    week: float  # when it starts
    ramp_weeks: float = 0  # how long it takes to reach its full size
    until_week: float = float("inf")

    def reached(self, week: Floats) -> Floats:
        """How much of the change is in force, from 0 to 1."""
        grown = np.clip((week - self.week) / self.ramp_weeks, 0, 1) if self.ramp_weeks else week >= self.week
        return np.where(week < self.until_week, grown, 0.0)


@dataclass(frozen=True)
class Trial:
    """One task. Researchers are r01, r02..., experts e1, e2... and versions model-v1, model-v2..."""

    prevalence: tuple[float, ...] = (0.6, 0.3, 0.1)  # empty for measurements
    ordered: bool = False
    error: float = 0.06  # a typical researcher's share of wrong answers, or the SD of their measurements
    algorithm_error: float | None = 1.5  # as a multiple of `error`; None where there is no algorithm
    expert_error: float = 0.25  # likewise
    skill_spread: float = 0.2  # the SD of researchers' log errors, and of their biases in units of `error`
    skills: tuple[float, ...] = ()  # sets the first researchers' errors instead, as multiples of `error`

    size: float = 30  # the median true measurement
    size_spread: float = 0.35  # the SD of its logarithm
    heavy_tails: bool = False  # errors follow Student's t on 3 degrees of freedom
    error_grows: bool = False  # in proportion to the true measurement

    researchers: int = 5
    experts: int = 1
    weeks: int = 40
    labels_a_week: float = 50  # for an average researcher
    bursty: bool = False  # unequal workloads, each done on a few days
    readers_per_item: int = 1
    items_per_subject: int = 1
    subject_share: float = 0.3  # of the variance in difficulty and in measurement error
    acceptance: float = 0  # the share of the algorithm's answers that every researcher accepts unchecked
    updates: tuple[float, ...] = ()  # the weeks in which a new version of the algorithm takes over

    gold_share: float = 0.15  # of the researchers' items
    gold_delay_days: float = 0
    gold_batch_days: float = 0  # experts read everything that is due once in this many days
    directed_from_week: float = float("inf")  # from then on, draws favour disagreements and rare classes

    changes: tuple[Change, ...] = ()
    start: datetime = datetime(2026, 1, 5, tzinfo=UTC)

    @property
    def versions(self) -> list[str]:
        count = 0 if self.algorithm_error is None else len(self.updates) + 1
        return [f"model-v{number + 1}" for number in range(count)]

    @property
    def researcher_names(self) -> list[str]:
        width = max(2, len(str(self.researchers)))
        return [f"r{number + 1:0{width}}" for number in range(self.researchers)]

    @property
    def expert_names(self) -> list[str]:
        return [f"e{number + 1}" for number in range(self.experts)]

    def time_of(self, week: float) -> int:
        """In the microseconds of `Reads.time`."""
        return round(self.start.timestamp() * 1e6 + week * WEEK)
