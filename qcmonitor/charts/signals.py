"""What the detector is told, and what it reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from qcmonitor.arrays import Floats, Ints
from qcmonitor.roles import Reference

Kind = Literal["drift", "independence", "below_minimum"]
Fault = Literal[
    "more_errors",
    "missed_class",
    "grades_higher",
    "grades_lower",
    "measures_high",
    "measures_low",
    "more_noise",
    "copies_algorithm",  # shown by gold to repeat the algorithm's errors
]


@dataclass(frozen=True)
class Restart:
    """Labels made up to `at` no longer count as evidence against `rater` (None: against anyone)."""

    at: int
    rater: int | None
    new_baseline: bool  # a rebaseline, after which the expected rates are learnt again
    kind: Kind | None = None  # of the alert that closed; None for a rebaseline


@dataclass(frozen=True)
class Design:
    """How a task is labelled and how strictly it is watched."""

    categories: int  # 0 for measurements
    ordered: bool
    false_alert_every: float
    minimum: float | None
    random_gold: bool  # items with no probability reached the experts at random
    late_after: int  # a reference that comes later than this is no evidence of drift
    restarts: Sequence[Restart] = ()
    overlap: bool = False  # differences are signed dissimilarities, and reliability is 1 less their mean size


@dataclass(frozen=True)
class Signal:
    """The first crossing of a limit since the last restart."""

    kind: Kind
    rater: int | None  # None where the data cannot tell who moved
    signalled_at: int  # the time of the label that completed the evidence
    reference: Reference  # the comparison that shows the change best
    among: tuple[int, ...] = ()  # where `rater` is None: the scored rater, then the other candidates
    fault: Fault | None = None
    category: int | None = None  # the class that is missed
    onset_at: int | None = None
    onset_range: tuple[int, int] | None = None
    team: bool = False  # the change is common to those in `among`
    confirmed_at: int | None = None  # when gold showed that an `independence` signal is copying
    overturned_at: int | None = None  # when gold showed that the other side had moved instead

    @property
    def parties(self) -> tuple[int, ...]:
        return self.among if self.rater is None else (self.rater,)


@dataclass(frozen=True)
class Note:
    """Something worth knowing that accuses nobody."""

    kind: Literal["case_mix", "worse_than_team"]
    rater: int | None
    at: int


@dataclass(frozen=True)
class Trace:
    """One rater's alerting chart."""

    time: Ints  # of the rater's own labels, ascending
    level: Floats  # the evidence as a share of the limit: 0 is none and 1 signals
    checked: int  # labels with any reference, which is what the budget counts
    learning: int  # checked labels still needed before the chart can signal


@dataclass(frozen=True)
class Detection:
    signals: list[Signal] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    traces: dict[int, Trace] = field(default_factory=dict)
    reviewed_differ: set[int] = field(default_factory=set)  # raters whose gold is not a fair sample
