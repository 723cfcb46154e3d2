"""Gaps in checking. They depend on the clock, so they come from stored results and never from labels.

A gap is signalled at the moment it fell due, which later cycles do not move: once its alert is closed, only
a new gap raises another. Work that had already ended when it was imported leaves no gap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from qcmonitor.config import Monitoring, Settings
from qcmonitor.monitor.results import Finding, GapKind, RaterResult, TaskResult
from qcmonitor.roles import Tier
from qcmonitor.words import count, day

# What falls due during a leave of this length or more gets its whole time again afterwards.
_LONG_LEAVE = timedelta(days=3)


def find_gaps(results: Sequence[TaskResult], settings: Settings, now: datetime) -> list[Finding]:
    tasks = {result.task: result for result in reversed(results)}  # the parts of a task share their gaps
    checks = [_Gaps(result, settings, now) for result in reversed(tasks.values())]
    gaps = [gap for check in checks for gap in (*check.gold(), *check.raters(), *check.feed())]
    return list({gap.episode: gap for gap in sorted(gaps, key=lambda gap: gap.signalled_at)}.values())


def researchers_quiet_since(result: TaskResult, monitoring: Monitoring, now: datetime) -> datetime | None:
    """Their last label, where the algorithm's go on arriving and would hide that their feed stopped."""
    last = max((r.last_label_at for r in result.raters if r.tier == Tier.RESEARCHER.word), default=None)
    for model in (r for r in result.raters if r.tier == Tier.ALGORITHM.word):
        has_new_items = model.unchecked >= monitoring.enough_pairs  # and is not just catching up on old ones
        if (
            last
            and has_new_items
            and now - model.last_label_at <= monitoring.stale_after < model.last_label_at - last
        ):
            return last
    return None


@dataclass(frozen=True)
class _Gaps:
    result: TaskResult
    settings: Settings
    now: datetime

    def gold(self) -> Iterator[Finding]:
        task, experts = self.result.task, self._of_tier(Tier.EXPERT)
        lists = [
            left
            for left in self.result.workflow.outstanding
            if left.tier == Tier.EXPERT.word and len(left.picks) > left.rereads
        ]
        for reader in dict.fromkeys(left.reader for left in lists):
            people = [reader] if reader else [expert.rater for expert in experts]
            late = [
                (due, left)
                for left in lists
                if left.reader == reader
                and (due := self._due(left.drawn_at, self.settings.sampling.read_within, people))
            ]
            if late:
                items = count(sum(len(left.picks) - left.rereads for _, left in late), "item")
                summary = (
                    f"Gold for {task} is overdue: {reader or 'the experts'} {'has' if reader else 'have'} "
                )
                summary += f"not read {items}, the oldest drawn on {self._day(late[0][1].drawn_at)}."
                advice = (
                    "Import the answers if they exist. Otherwise send what is left of the worklist again."
                )
                yield self._gap("gold_overdue", reader, late[-1][0], summary, advice)

        checked = self._of_tier(Tier.RESEARCHER) or self._of_tier(Tier.ALGORITHM)
        working = [rater for rater in checked if self._working(rater)]
        last = max((expert.last_label_at for expert in experts), default=None)
        if last and working and all(left.drawn_at < last for left in lists):
            people = [expert.rater for expert in experts]
            due = self._due(last, self.settings.monitoring.unchecked_after, people)
            if due and max(rater.last_label_at for rater in working) > due:
                summary = f"No expert has read {task} since {self._day(last)}, while labelling goes on."
                yield self._gap("gold_overdue", None, due, summary, "Draw a sample for the experts.")

    def raters(self) -> Iterator[Finding]:
        monitoring = self.settings.monitoring
        if self.settings.tasks[self.result.task].crowd:
            return  # its members come and go, and it is the pooled answer that is checked
        for rater in self._of_tier(Tier.RESEARCHER):
            since = rater.unchecked_since
            if since and rater.unchecked >= monitoring.enough_pairs and self._working(rater):
                due = self._due(since, monitoring.unchecked_after, [rater.rater])
                if due and rater.last_label_at >= due:
                    summary = (
                        f"Nobody has independently read any of the {count(rater.unchecked, 'label')} that "
                    )
                    summary += f"{rater.rater} has made on {self.result.task} since {self._day(since)}."
                    advice = "Draw a sample of their work for an expert. This is no fault of theirs."
                    yield self._gap("unchecked_rater", rater.rater, due, summary, advice)

    def feed(self) -> Iterator[Finding]:
        received, patience = self.result.last_received_at, self.settings.monitoring.stale_after
        if received is None:
            return
        recent = [rater for rater in self.result.raters if received - rater.last_label_at <= patience]
        people = [rater.rater for rater in recent if rater.tier != Tier.ALGORITHM.word]
        advice = "Check the export that feeds the inbox. If labelling has ended, close this alert."
        if recent and (due := self._due(received, patience, people)):
            summary = f"No label for {self.result.task} has arrived since {self._day(received)}."
            yield self._gap("quiet_feed", None, due, summary, advice)
        elif last := researchers_quiet_since(self.result, self.settings.monitoring, self.now):
            people = [r.rater for r in self._of_tier(Tier.RESEARCHER) if last - r.last_label_at <= patience]
            if due := self._due(last, patience, people):
                summary = f"No researcher has labelled {self.result.task} since {self._day(last)}, "
                yield self._gap("quiet_feed", None, due, f"{summary}while the algorithm goes on.", advice)

    def _due(self, since: datetime, allowed: timedelta, people: Sequence[str]) -> datetime | None:
        """When the first of these people who is not away ran out of time; None if nobody has."""
        starts = [self._back_at(person, since, allowed) for person in people] if people else [since]
        return min(
            (start + allowed for start in starts if start and start + allowed <= self.now), default=None
        )

    def _back_at(self, person: str, since: datetime, allowed: timedelta) -> datetime | None:
        """When their time starts to run; None while they are on leave."""
        zone = self.settings.zone
        today = self.now.astimezone(zone).date()
        for leave in sorted(self.settings.sampling.leave, key=lambda leave: leave.first_day):
            if leave.first_day > today or not self.settings.same_person(leave.rater, person):
                continue
            if leave.last_day >= today:
                return None
            in_time = leave.first_day <= (since + allowed).astimezone(zone).date()
            if in_time and leave.last_day - leave.first_day + timedelta(days=1) >= _LONG_LEAVE:
                since = max(since, datetime.combine(leave.last_day + timedelta(days=1), time(), zone))
        return since

    def _working(self, rater: RaterResult) -> bool:
        return self.now - rater.last_label_at <= self.settings.monitoring.stale_after

    def _of_tier(self, tier: Tier) -> list[RaterResult]:
        return [rater for rater in self.result.raters if rater.tier == tier.word]

    def _day(self, at: datetime) -> str:
        return day(at, self.settings.zone)

    def _gap(self, kind: GapKind, rater: str | None, due: datetime, summary: str, advice: str) -> Finding:
        return Finding(
            kind=kind, task=self.result.task, rater=rater, summary=summary, advice=advice, signalled_at=due
        )
