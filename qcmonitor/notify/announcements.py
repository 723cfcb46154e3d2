"""What there is to tell, worked out from what is stored and from the topics that messages already cover.

No process has to remember anything, so one that is killed after raising an alert loses no message.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from qcmonitor.config import Settings
from qcmonitor.monitor.alerts import (
    ESCALATED,
    IN_DOUBT,
    MONITOR,
    PACK_HELD,
    REDIAGNOSED,
    SETTLED,
    VANISHED,
    Alert,
)
from qcmonitor.monitor.snapshot import Snapshot
from qcmonitor.notify.destinations import Audience, destinations
from qcmonitor.retraining.packs import Pack
from qcmonitor.words import count, day

MOST_PARAGRAPHS = 20
NEWS_FOR = timedelta(days=7)  # an address that is added later is not sent every old result


@dataclass(frozen=True)
class Announcement:
    audience: Audience
    topics: list[str]
    title: str
    body: str
    rater: str | None = None
    pack_id: int | None = None


@dataclass(frozen=True)
class Trouble:
    """Something that stops the monitoring itself."""

    topic: str
    words: str


def announcement(
    settings: Settings, audience: Audience, topics: Sequence[str], subject: str, paragraphs: Sequence[str]
) -> Announcement:
    if len(paragraphs) > MOST_PARAGRAPHS:
        rest = len(paragraphs) - MOST_PARAGRAPHS + 1
        paragraphs = [*paragraphs[: MOST_PARAGRAPHS - 1], f"There are {rest:,} more, which the report lists."]
    simulated = " (simulated data)" if settings.simulated else ""
    body = "\n\n".join(filter(None, [*paragraphs, settings.notify.link]))
    return Announcement(
        audience, list(topics), f"{' '.join(settings.name.split())[:100]}{simulated}: {subject}", body
    )


def for_coordinator(
    snapshot: Snapshot,
    packs: Sequence[Pack],
    troubles: Sequence[Trouble],
    covered: Collection[str],
    now: datetime,
) -> Announcement | None:
    """All the news in one message."""
    settings = snapshot.settings
    topics = [trouble.topic for trouble in troubles if trouble.topic not in covered]
    paragraphs = list(dict.fromkeys(trouble.words for trouble in troubles if trouble.topic not in covered))
    subject = ["monitoring needs attention"] if topics else []
    raised = 0
    for alert in sorted(snapshot.open_alerts, key=lambda alert: alert.signalled_at, reverse=True):
        news = {topic: words for topic, words in _news(alert, packs, settings) if topic not in covered}
        if news:
            is_new = f"alert:{alert.id}" in news
            raised += is_new
            heading = f"Alert {alert.id}" if is_new else f"Alert {alert.id}, {_about(alert)}"
            paragraphs.append(f"{heading}: " + "\n".join(news.values()))
            topics += news
    for pack in packs:
        if (
            pack.ending
            and pack.score
            and now - pack.ending.at < NEWS_FOR
            and f"result:{pack.id}" not in covered
        ):
            topics.append(f"result:{pack.id}")
            paragraphs.append(_result(pack, pack.score.summary, snapshot.open_alerts))
            subject.append("test results")
    if not topics:
        return None
    if raised:
        subject.insert(0, count(raised, "new alert"))
    title = ", ".join(dict.fromkeys(subject)) or "news of an alert"
    return announcement(settings, "coordinator", topics, title, paragraphs)


def escalation(snapshot: Snapshot, covered: Collection[str]) -> Announcement | None:
    overdue = [
        alert
        for alert in snapshot.open_alerts
        if alert.has_step(ESCALATED) and alert.unattended and f"escalated:{alert.id}" not in covered
    ]
    if not overdue:
        return None
    zone = snapshot.settings.zone
    paragraphs = [
        f"Alert {alert.id}, raised on {day(alert.raised_at, zone)}: {alert.summary}\n"
        f"To take it on: qcmonitor acknowledge {alert.id}"
        for alert in overdue
    ]
    subject = f"{count(len(overdue), 'alert')} that nobody has acknowledged"
    return announcement(
        snapshot.settings, "escalation", [f"escalated:{a.id}" for a in overdue], subject, paragraphs
    )


def digest(
    snapshot: Snapshot, packs: Sequence[Pack], covered: Collection[str], began: datetime, now: datetime
) -> Announcement | None:
    """One for the latest whole period since the first cycle. It comes even when all is well."""
    settings, every = snapshot.settings, snapshot.settings.notify.digest_every
    if not every or now - began < every:
        return None
    ended = now - (now - began) % every
    if (topic := f"digest:{ended.isoformat()}") in covered:
        return None
    since = ended - every
    raised = sum(alert.raised_at > since for alert in snapshot.alerts)
    over = sum(alert.ended_at is not None and alert.ended_at > since for alert in snapshot.alerts)
    standings = [
        f"{task.name}: " + ", ".join(f"{n} {state.replace('_', ' ')}" for state, n in states.most_common())
        for task in snapshot.tasks
        if (states := Counter(rater.state for rater in task.raters))
    ]
    standings += [f"{task}: could not be computed" for task in snapshot.failures]
    paragraphs = [
        f"Since {day(since, settings.zone)}: {count(raised, 'alert')} raised and {over} ended. "
        f"The study holds {count(snapshot.labels, 'label')}.",
        "\n".join(["Raters by state:", *standings]) if standings else "No rater has been scored yet.",
        *(f"Alert {alert.id} ({alert.state}): {alert.summary}" for alert in snapshot.open_alerts),
        *(
            f"Pack {pack.id}, for {pack.rater} since {day(pack.assigned_at, settings.zone)}: {pack.progress}"
            for pack in packs
            if pack.unanswered
        ),
    ]
    subject = f"digest, {count(len(snapshot.open_alerts), 'open alert')}"
    return announcement(settings, "coordinator", [topic], subject, paragraphs)


def _about(alert: Alert) -> str:
    return f"{alert.rater} on {alert.task}" if alert.rater else f"on {alert.task}"


def _news(alert: Alert, packs: Sequence[Pack], settings: Settings) -> Iterator[tuple[str, str]]:
    yield (
        f"alert:{alert.id}",
        f"{alert.summary}\nWhat to do: {alert.advice}\nTo take it on: qcmonitor acknowledge {alert.id}",
    )
    for step in alert.steps:
        if step.step in (REDIAGNOSED, IN_DOUBT, SETTLED) or (step.step == VANISHED and alert.vanished):
            yield f"{step.step}:{alert.id}", step.note
        elif step.step == PACK_HELD and alert.state != "retraining":
            yield f"{PACK_HELD}:{alert.id}", _held(alert, step.note)
    for pack in packs:
        if alert.id in pack.alerts and pack.assigned_by == MONITOR and not pack.ending:
            yield f"assigned:{pack.id}:{alert.id}", " ".join(handing_over(pack, settings))


def _held(alert: Alert, why: str) -> str:
    return f"{why} If it still applies: qcmonitor retrain {alert.id}"


def news_of_packs(
    snapshot: Snapshot, packs: Sequence[Pack], packs_before: Sequence[Pack], alerts_before: Sequence[Alert]
) -> list[str]:
    """What a cycle did, for whoever ran it: a study may have no address to tell."""
    states, steps = {p.id: p.state for p in packs_before}, {a.id: len(a.steps) for a in alerts_before}
    news = [
        f"Alert {alert.id}: {_held(alert, step.note)}"
        for alert in snapshot.open_alerts
        for step in alert.steps[steps.get(alert.id, 0) :]
        if step.step == PACK_HELD
    ]
    if (rest := len(news) - MOST_PARAGRAPHS) > 0:
        summary = f"No pack was sent for {count(rest, 'more alert')}. `qcmonitor alerts` says why."
        news[MOST_PARAGRAPHS:] = [summary]
    for pack in packs:
        if pack.id not in states:
            news.append(" ".join(handing_over(pack, snapshot.settings)))
        elif pack.score and pack.state != states[pack.id]:
            news.append(_result(pack, pack.score.summary, snapshot.open_alerts))
    return news


def handing_over(pack: Pack, settings: Settings) -> list[str]:
    """What the coordinator should know, and do, now that a pack is assigned."""
    notify, command = settings.notify, f"qcmonitor pack {pack.id} --output DIR"
    said = [f"{pack.rater} is assigned {pack.purpose} pack {pack.id}."]
    if not destinations(settings, "rater", pack.rater):
        said.append(f"[notify.raters] has no address for them, so hand it over yourself: {command}")
    elif not (notify.send_items or notify.link):
        said.append(f"Their mail names no items, so hand over the full pack yourself: {command}")
    if pack.no_exam:
        said.insert(1, f"It has no test. {pack.no_exam}")
    elif pack.exam and pack.exam.team_score is not None and pack.exam.team_score < pack.exam.pass_mark:
        said.insert(
            1,
            f"The other researchers get {int(100 * pack.exam.team_score)}% of such items right, "
            f"so the pass mark of {pack.exam.pass_mark:.0%} may be too high for this task.",
        )
    return said


def _result(pack: Pack, score: str, open_alerts: Sequence[Alert]) -> str:
    verdict = "passed" if pack.state == "passed" else "did not pass"
    words = f"{pack.rater} {verdict} the test on {pack.task}: {score}"
    for alert in open_alerts:
        if alert.id in pack.alerts and pack.state == "passed":
            words += f'\nIf the cause is dealt with: qcmonitor close {alert.id} --cause "..."'
        elif alert.id in pack.alerts:
            words += f"\nFor another pack, with new items: qcmonitor retrain {alert.id}"
    return words
