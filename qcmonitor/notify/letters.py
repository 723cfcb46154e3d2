"""What a rater is sent: their own pack, its result, or its withdrawal. The text names no item."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from qcmonitor.config import Settings
from qcmonitor.notify.announcements import NEWS_FOR, Announcement, announcement
from qcmonitor.notify.destinations import destinations
from qcmonitor.retraining.packs import Pack
from qcmonitor.words import count


def for_raters(
    settings: Settings,
    packs: Sequence[Pack],
    covered: Collection[str],
    received: Collection[int],
    now: datetime,
) -> Iterator[Announcement]:
    """`received` holds the packs whose message has arrived."""
    for pack in packs:
        topic = f"letter:{pack.id}:{pack.state}"
        if topic in covered or not destinations(settings, "rater", pack.rater):
            continue
        if pack.ending is None:
            if pack.read or now - pack.assigned_at > settings.retraining.recent_within:
                continue  # their address was added too late for this to be news
            subject, paragraphs = f"your {pack.purpose} pack for {pack.task}", _invitation(pack, settings)
        elif pack.score and now - pack.ending.at < NEWS_FOR:
            verdict = "You passed" if pack.score.passed else "You did not pass this time"
            subject = f"your result on {pack.task}"
            paragraphs = [
                f"{verdict}: {pack.score.summary}",
                "Your coordinator will tell you what comes next.",
            ]
        elif pack.state == "withdrawn" and pack.id in received:
            subject = f"your pack for {pack.task} is withdrawn"
            paragraphs = [f"Pack {pack.id} is withdrawn, and you need do nothing more about it."]
        else:
            continue
        letter = announcement(
            settings, "rater", [topic], " ".join(subject.split()), [f"Dear {pack.rater},", *paragraphs]
        )
        yield replace(letter, rater=pack.rater, pack_id=None if pack.ending else pack.id)


def _invitation(pack: Pack, settings: Settings) -> list[str]:
    paragraphs = list(pack.changes) or [f"This pack prepares and qualifies you to label {pack.task}."]
    if pack.changes:
        paragraphs.append(
            "This comes from routine statistical monitoring, which can be wrong. "
            "If you know of another cause, such as new equipment or guidance, tell your coordinator."
        )
    if pack.materials:
        titles = (f"{m.title}: {m.url}" if m.url and m.url != m.title else m.title for m in pack.materials)
        paragraphs.append("\n".join(["Please read:", *(f"- {title}" for title in titles)]))
    if pack.examples:
        paragraphs.append(
            f"Then go through {count(len(pack.examples), 'item')} where you and the experts differed."
        )
    if pack.exam:
        paragraphs.append(
            " ".join([f"The test has {len(pack.exam.items)} items that are new to you.", *pack.exam.rules])
        )
    if (pack.examples or pack.exam) and not settings.notify.send_items:
        where = "Sign in to see them" if settings.notify.link else "Your coordinator has them for you"
        paragraphs.append(f"To protect patients, this message names no items. {where}.")
    return paragraphs
