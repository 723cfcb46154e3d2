"""Everything that an audit report says. It is gathered under real names, and blinded as a whole."""

from qcmonitor.audit.actions import Amendment, Drawn, Import, Rebaseline, Restoration, Training, Void
from qcmonitor.audit.cycle_gaps import CycleGap, LoggedCycle
from qcmonitor.audit.digital_pathology import Validation
from qcmonitor.audit.figures import Flow, Pooled
from qcmonitor.audit.pictures import TierPicture
from qcmonitor.audit.restatement import Restatement
from qcmonitor.audit.scope import Scope
from qcmonitor.audit.settings_history import Change
from qcmonitor.config import Settings
from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.detail import Comparison
from qcmonitor.monitor.results import GAP_KINDS, Finding, Recovery, TaskResult
from qcmonitor.retraining.roster import Standing
from qcmonitor.scales.figures import Moment, Record


class Part(Record):
    """A task, or one separately scored part of it."""

    result: TaskResult  # its raters' figures and states are those of the period
    pooled: list[Pooled]
    main: list[Pooled]  # one for each tier
    pictures: list[TierPicture]
    unraised: list[Finding]  # signals for which no cycle had raised an alert


class LabelCounts(Record):
    """What became of a task's stored labels of the period."""

    task: str
    flow: list[Flow] = []
    stored: int
    voided: int
    set_aside: int  # training and adjudication reads
    late: int  # received longer after they were made than `stale_after`
    median_delay_days: float | None
    first_label_at: Moment | None
    last_label_at: Moment | None


class Episode(Record):
    alert: Alert
    affected: int | None = None  # first answers from the onset until it ended
    recovery: Recovery | None = None
    course: Comparison | None = None  # for its plot
    told_at: Moment | None = None  # when a message about it was first delivered

    @property
    def is_gap(self) -> bool:
        return self.alert.kind in GAP_KINDS


class Dossier(Record):
    scope: Scope
    settings: Settings
    plan_recorded_at: Moment
    changes: list[Change]
    label_counts: list[LabelCounts] = []
    parts: list[Part] = []
    failures: dict[str, str] = {}  # the tasks that could not be worked out, and why
    draws: list[Drawn] = []
    episodes: list[Episode] = []
    roster: list[Standing] = []
    training: list[Training] = []
    imports: list[Import] = []
    voids: list[Void] = []
    amendments: list[Amendment] = []
    rebaselines: list[Rebaseline] = []
    restorations: list[Restoration] = []
    cycles: list[LoggedCycle] = []
    cycle_gaps: list[CycleGap] = []
    validations: list[Validation] = []
    restatement: Restatement | None = None
