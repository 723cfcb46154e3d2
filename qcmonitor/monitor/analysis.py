"""Pairs one question's reads and runs its charts. Figures, states, findings and plots all start from this."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints, rows_by
from qcmonitor.charts.detection import detect
from qcmonitor.charts.signals import Design, Detection, Restart
from qcmonitor.config import Settings
from qcmonitor.monitor.pairing import pair, pair_with_self
from qcmonitor.monitor.results import Remark
from qcmonitor.monitor.workflow import Workflow
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.base import Compared, ScoredScale
from qcmonitor.times import microseconds


@dataclass(frozen=True)
class Question:
    """A task, or one separately scored part of it, with its answers."""

    task: str
    part: str
    scale: ScoredScale
    budget_share: float  # of the task's false alerts
    raters: list[str]
    reads: Reads
    gold_answers: Floats  # what each read that counts as gold says
    rereads: Reads  # each rater's first later answer on an item after the washout
    last_received_at: int | None
    workflow: Workflow = field(default_factory=Workflow)
    chance: Floats | None = None  # the inverse of each read's weight, which gold that no draw chose has too

    @property
    def weighed_reads(self) -> Reads:
        return self.reads if self.chance is None else replace(self.reads, probability=self.chance)

    @property
    def name(self) -> str:
        return f"{self.task}/{self.part}" if self.part else self.task


@dataclass(frozen=True)
class Analysis:
    question: Question
    settings: Settings
    pairs: dict[Reference, Pairs]
    restarts: Sequence[Restart] = ()
    remarks: Sequence[Remark] = ()  # on answers that could not be paired or found

    @property
    def scale(self) -> ScoredScale:
        return self.question.scale

    @property
    def reads(self) -> Reads:
        return self.question.reads

    @cached_property
    def design(self) -> Design:
        monitoring, task = self.settings.monitoring, self.scale.task
        return Design(
            categories=len(self.scale.categories),
            ordered=self.scale.ordered,
            false_alert_every=monitoring.false_alert_every / self.question.budget_share,
            minimum=task.minimum,
            random_gold=task.gold_sampling == "random",
            late_after=microseconds(monitoring.late_after),
            restarts=self.restarts,
            overlap=self.scale.files,
        )

    @cached_property
    def detection(self) -> Detection:
        return detect(self.reads, self.pairs, self.design) if len(self.reads) else Detection()

    @cached_property
    def reads_of(self) -> dict[int, Ints]:
        """Each rater's rows of `reads`."""
        return rows_by(self.reads.rater)

    def tier_of(self, rater: int) -> Tier:
        """That of their latest label."""
        return Tier(self.reads.tier[self.reads_of[rater][-1]])

    @cached_property
    def read_blind(self) -> Bools:
        """The reads whose item some researcher read without sight of the algorithm's answer."""
        reads = self.reads
        return reads.on_items_of(reads.blind & (reads.tier == Tier.RESEARCHER))

    @cached_property
    def gold_has_weight(self) -> Bools:
        return self.question.weighed_reads.with_drawn_gold()

    @cached_property
    def scored(self) -> dict[int, dict[Reference, Pairs]]:
        """Each rater's pairs that have a consensus today, with references in order of authority."""
        found: dict[int, dict[Reference, Pairs]] = {rater: {} for rater in self.reads_of}
        for reference in Reference:
            if (pairs := self.pairs.get(reference)) is not None:
                for rater, own in pairs.by_rater():
                    if len(settled := own.where(~np.isnan(own.reference))):
                        found[rater][reference] = settled
        return found

    def compared(self, pairs: Pairs) -> Compared:
        subject, condition = self.reads.subject[pairs.read], self.reads.condition[pairs.read]
        return Compared(
            value=pairs.value,
            reference=pairs.reference,
            weight=pairs.weight if (pairs.weight != 1).any() else None,
            subject=subject if (subject != self.reads.item[pairs.read]).any() else None,
            condition=condition if condition.any() else None,
            pairs=pairs,
        )


def analyse(question: Question, settings: Settings, restarts: Sequence[Restart] = ()) -> Analysis:
    pairs = pair(question.weighed_reads, question.scale.consensus, question.gold_answers)
    if len(question.rereads):
        pairs[Reference.SELF] = pair_with_self(question.weighed_reads, question.rereads)
    return Analysis(question, settings, pairs, restarts)
