"""What a cycle finds about one task."""

from enum import StrEnum
from typing import Literal, get_args

from pydantic import Field, RootModel

from qcmonitor.charts.signals import Fault, Kind
from qcmonitor.monitor.workflow import Workflow
from qcmonitor.roles import Reference
from qcmonitor.scales.figures import Figures, Interval, Moment, Number, Record

GapKind = Literal["gold_overdue", "unchecked_rater", "quiet_feed"]
CHARTED_KINDS = get_args(Kind)  # the kinds of alert that share the false-alert budget
GAP_KINDS = get_args(GapKind)  # gaps in checking, which accuse nobody


class State(StrEnum):
    """In order of urgency. Only OK says that all is well."""

    DRIFT = "drift"
    BELOW_MINIMUM = "below_minimum"
    INDEPENDENCE = "independence"
    UNCLEAR = "unclear"  # in an alert that cannot tell who moved
    INCONCLUSIVE = "inconclusive"
    REVIEWED_ONLY = "reviewed_only"
    UNCHECKED = "unchecked"
    ASSISTED_ONLY = "assisted_only"
    STALE = "stale"
    UNDEFINED = "undefined"
    NO_MINIMUM = "no_minimum"
    OK = "ok"
    TOO_FEW_PAIRS = "too_few_pairs"
    CROWD_MEMBER = "crowd_member"  # scored, but held to no minimum alone
    GOLD_STANDARD = "gold_standard"  # an expert who shares no item with another


class RaterResult(Record):
    task: str
    rater: str
    tier: str
    state: State
    reason: str
    judged_against: Reference | None  # the comparison on which the state rests
    detectable_drop: Number = None  # the smallest fall that the latest window could have shown
    against: dict[Reference, Figures]
    labels: int  # first answers
    awaiting_gold: int  # of those, the ones that no expert has read
    first_label_at: Moment
    last_label_at: Moment
    checked: int  # labels with any reference
    unchecked: int = 0  # labels made since the last one that anybody read independently
    unchecked_since: Moment | None = None  # the first of those
    learning: int  # checked labels still needed before the drift chart can signal
    chart_level: float  # the drift chart now, as a share of its limit
    false_alerts_a_year: Number  # what the budget allows at this rater's pace


class Finding(Record):
    """A signal with its diagnosis, or a gap in checking, from which an alert is raised."""

    kind: Kind | GapKind
    task: str
    rater: str | None
    among: list[str] = []  # where the data cannot tell who moved, the candidates
    team: bool = False  # the change is common to all of those
    summary: str
    advice: str
    fault: Fault | None = None
    category: str | None = None
    signalled_at: Moment
    onset_at: Moment | None = None
    onset_range: tuple[Moment, Moment] | None = None
    reference: Reference | None = None  # a gap has none
    before: Figures | None = None
    after: Figures | None = None
    labels_since_onset: int | None = None
    unconfirmed: bool = False  # a drift that today's figures do not bear out
    overturned: bool = False  # later gold shows that the other side moved instead

    @property
    def concerns(self) -> list[str]:
        return [self.rater] if self.rater is not None else self.among

    @property
    def episode(self) -> tuple[str, str, str | None, str | None]:
        """Findings that share this belong to one alert for as long as it is open."""
        return self.task, self.kind, self.rater, next(iter(self.concerns), None)


class Remark(Record):
    """Worth knowing, but no alert."""

    kind: str
    rater: str | None
    at: Moment | None
    summary: str


class Recovery(Record):
    """A rater's reliability around an alert that has been closed."""

    alert_id: int
    rater: str
    reference: Reference
    before: Figures | None  # the onset
    during: Figures | None
    after: Figures | None  # the alert was closed
    change: Interval | None  # after minus before, once there are enough pairs


class TaskResult(Record):
    name: str  # "task/part" where a task is scored in parts, as a multilabel one is
    task: str  # as in the settings
    scale: str
    metric: str
    metric_name: str
    categories: list[str]
    unit: str
    minimum: float | None
    labels_by_tier: dict[str, int]  # first answers
    last_received_at: Moment | None
    raters: list[RaterResult]
    findings: list[Finding]
    remarks: list[Remark]
    recoveries: list[Recovery] = []
    workflow: Workflow = Field(default_factory=Workflow)


TaskResults = RootModel[list[TaskResult]]
