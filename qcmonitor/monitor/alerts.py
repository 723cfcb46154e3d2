"""Alert episodes: one alert for as long as a finding lasts, however many cycles see it."""

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal, get_args

from sqlalchemy import Connection

from qcmonitor.config import Settings
from qcmonitor.monitor.results import Finding
from qcmonitor.scales.figures import Moment, Record
from qcmonitor.store.alerts import alert_steps, alerts, recorded_rows
from qcmonitor.store.chain import Entry
from qcmonitor.store.labels import NOW
from qcmonitor.store.settings import settings_in_force
from qcmonitor.words import listed

AlertState = Literal["open", "acknowledged", "retraining", "closed", "dismissed"]
_STATES: dict[str, AlertState] = {state: state for state in get_args(AlertState)}
_ENDED = ("closed", "dismissed")
# Steps that a cycle adds. They change no state, since only a person ends an alert.
VANISHED, RETURNED, REDIAGNOSED, ESCALATED = "vanished", "returned", "rediagnosed", "escalated"
IN_DOUBT, SETTLED, PACK_HELD, PACK_WITHDRAWN = "in_doubt", "settled", "pack_held", "pack_withdrawn"
# Added when an alert ends while stored labels are dated later. Its note is the latest of their times.
COVERS_LABELS_UNTIL = "covers_labels_until"
MONITOR = "qcmonitor"  # the actor of what nobody did by hand


class Step(Record):
    step: str
    at: Moment
    by: str
    note: str


class Alert(Finding):
    id: int
    state: AlertState
    raised_at: Moment
    steps: list[Step]

    @property
    def is_open(self) -> bool:
        return self.state not in _ENDED

    @property
    def ended_at(self) -> datetime | None:
        return next((step.at for step in self.steps if step.step in _ENDED), None)

    @property
    def covers_until(self) -> datetime | None:
        """For an alert that has ended, the time up to which labels belong to it and can raise no other."""
        ahead = (datetime.fromisoformat(s.note) for s in self.steps if s.step == COVERS_LABELS_UNTIL)
        return next(ahead, self.ended_at)

    @property
    def vanished(self) -> bool:
        """Whether the labels as they now stand no longer give this signal."""
        return [step.step for step in self.steps if step.step in (VANISHED, RETURNED)][-1:] == [VANISHED]

    @property
    def acknowledged(self) -> bool:
        """Whether a person has taken it on. A pack that went out by itself is not that."""
        return self.has_step("acknowledged")

    @property
    def unattended(self) -> bool:
        return self.is_open and not self.acknowledged and not self.vanished

    def has_step(self, name: str) -> bool:
        return any(step.step == name for step in self.steps)


def load_alerts(
    connection: Connection,
    *,
    up_to: int = NOW,
    include_ended: bool = True,
    only: int | None = None,
    tasks: Collection[str] | None = None,
) -> list[Alert]:
    """Oldest first. Raters have the names that results give them, so an alert follows a later alias.

    `tasks` names whole tasks, or parts of them as `task/part`.
    """
    rows = recorded_rows(connection, alerts, up_to=up_to)
    if tasks is not None:
        parts = tuple(f"{task}/" for task in tasks)
        rows = [row for row in rows if row["task"] in tasks or row["task"].startswith(parts)]
    if not rows:
        return []
    aliases = json.loads(settings_in_force(connection, up_to=up_to) or "{}").get("aliases", {})
    settings = Settings.model_construct(aliases=aliases)
    steps = defaultdict(list)
    for row in recorded_rows(connection, alert_steps, up_to=up_to):
        step = Step(step=row["step"], at=row["recorded_at"], by=row["actor"], note=row["note"])
        steps[row["alert_id"]].append(step)
    rows = [row for row in rows if only in (None, row["id"])]
    rows = [row for row in rows if include_ended or _state_after(steps[row["id"]]) not in _ENDED]
    return [
        Alert(
            **dict(_with_aliases(Finding.model_validate_json(row["finding"]), settings)),
            id=row["id"],
            state=_state_after(steps[row["id"]]),
            raised_at=row["recorded_at"],
            steps=steps[row["id"]],
        )
        for row in rows
    ]


def _with_aliases(finding: Finding, settings: Settings) -> Finding:
    finding.rater = finding.rater and settings.person(finding.rater)
    finding.among = list(dict.fromkeys(map(settings.person, finding.among)))
    return finding


def _state_after(steps: Sequence[Step]) -> AlertState:
    names = [step.step for step in steps]
    last_of_packs = [name for name in names if name in ("retraining", PACK_WITHDRAWN)][-1:]
    reached = (name for name in (*_ENDED, *last_of_packs, "acknowledged") if name in names)
    return next((_STATES[name] for name in reached if name in _STATES), "open")


def reconcile(
    entry: Entry, findings: Sequence[Finding], *, tasks: Collection[str], kinds: Collection[str]
) -> list[int]:
    """Raise new findings and return their ids. Annotate the open alerts of these tasks and kinds."""
    stored = load_alerts(entry.connection, tasks={*tasks, *(finding.task for finding in findings)})
    continued, new = match(findings, stored)
    for alert in stored:
        if alert.is_open and not alert.has_step(SETTLED) and (named := settling(alert, findings)):
            note = f"Later labels point to {named.rater}, in an alert of their own."
            add_step(entry, alert.id, SETTLED, note)
        if finding := continued.get(alert.id):
            _annotate(entry, alert, finding)
        elif alert.is_open and alert.task in tasks and alert.kind in kinds and not alert.vanished:
            note = "The labels and settings as they now stand no longer give this signal."
            add_step(entry, alert.id, VANISHED, note)
    return [
        entry.add(alerts, task=f.task, kind=f.kind, rater=f.rater, finding=f.model_dump_json()) for f in new
    ]


def match(findings: Sequence[Finding], stored: Sequence[Alert]) -> tuple[dict[int, Finding], list[Finding]]:
    """The finding that continues each open alert, by the alert's id; and the findings that need a new one."""
    ended, still_open = [a for a in stored if not a.is_open], [a for a in stored if a.is_open]
    latest = {f.episode: f for f in sorted(findings, key=lambda finding: finding.signalled_at)}
    continued: dict[int, Finding] = {}
    new = []
    # Those that name a rater go first, so that each takes its own alert.
    for finding in sorted(latest.values(), key=lambda f: (f.rater is None, f.signalled_at)):
        answered = {alert.episode for alert in ended if _answers(alert, finding)}
        if finding.episode in answered:
            continue
        own = [alert for alert in still_open if alert.episode == finding.episode]
        if not own and (answered or settling(finding, latest.values())):
            continue
        # Labels that arrive out of order can leave the same change with other candidates than before.
        own = own or [a for a in still_open if a.episode not in latest and _includes(finding, a)]
        continued |= {alert.id: finding for alert in own}
        if not own:
            new.append(finding)
    return continued, sorted(new, key=lambda finding: finding.signalled_at)


def _annotate(entry: Entry, alert: Alert, finding: Finding) -> None:
    if alert.vanished:
        add_step(entry, alert.id, RETURNED, "The signal is back on the labels as they now stand.")
    if alert.rater and not finding.rater:
        if not alert.has_step(IN_DOUBT):
            note = f"Labels that came later leave it open whether {listed(finding.among, 'or')} moved."
            add_step(entry, alert.id, IN_DOUBT, f"{note} {finding.advice}")
    elif finding.overturned and not alert.overturned:
        if not alert.has_step(IN_DOUBT):
            add_step(entry, alert.id, IN_DOUBT, f"{finding.summary} {finding.advice}")
    elif finding.fault and not alert.fault and not alert.has_step(REDIAGNOSED):
        add_step(entry, alert.id, REDIAGNOSED, finding.summary)


def _answers(alert: Alert, finding: Finding) -> bool:
    """Whether the signal is history: it dates from before the end of a like alert about the same raters."""
    if (alert.task, alert.kind) != (finding.task, finding.kind):
        return False
    theirs = alert.episode == finding.episode or _all_among(finding.concerns, alert.concerns)
    in_time = alert.covers_until is not None and finding.signalled_at <= alert.covers_until
    return in_time and (theirs or _includes(finding, alert))


def settling(unclear: Finding, findings: Collection[Finding]) -> Finding | None:
    """The later signal, if any, that says who is behind one that could not tell."""
    later = (
        finding for finding in findings if finding.rater and finding.signalled_at >= unclear.signalled_at
    )
    return next((finding for finding in later if _includes(unclear, finding)), None)


def _includes(unclear: Finding, other: Finding) -> bool:
    """Whether a finding that names nobody is the other's change, with its raters among the candidates."""
    alike = (unclear.task, unclear.kind, unclear.team) == (other.task, other.kind, other.team)
    overlap = _had_begun(unclear, other.signalled_at) and _had_begun(other, unclear.signalled_at)
    return alike and overlap and _all_among(other.concerns, unclear.among)


def _all_among(raters: Collection[str], others: Collection[str]) -> bool:
    return bool(raters) and set(raters) <= set(others)


def _had_begun(finding: Finding, at: datetime) -> bool:
    earliest = finding.onset_range[0] if finding.onset_range else finding.onset_at
    return earliest is None or earliest <= at


def overdue(alerts: Sequence[Alert], raised_before: datetime) -> list[Alert]:
    """Those that are due to be escalated, which happens once."""
    return [a for a in alerts if a.unattended and a.raised_at <= raised_before and not a.has_step(ESCALATED)]


def add_step(entry: Entry, alert_id: int, step: str, note: str) -> None:
    entry.add(alert_steps, alert_id=alert_id, step=step, note=note)
