"""Retraining packs, what became of them, and qualifications earned elsewhere."""

from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection, ForeignKey, Table, delete, insert, select

from qcmonitor.arrays import Ints
from qcmonitor.store.alerts import alerts
from qcmonitor.store.base import audited, metadata, text, trail, whole
from qcmonitor.store.labels import NOW

packs = audited("packs", text("task"), text("rater"), text("content"))  # JSON: all that the rater may see

pack_items = audited(
    "pack_items",
    whole("pack_id", ForeignKey(packs.c.id), index=True),
    whole("item"),
    text("gold", nullable=True),  # the answer key of a test item; an example has none
)

pack_alerts = audited(
    "pack_alerts", whole("pack_id", ForeignKey(packs.c.id)), whole("alert_id", ForeignKey(alerts.c.id))
)

pack_steps = audited(
    "pack_steps",
    whole("pack_id", ForeignKey(packs.c.id)),
    text("step"),
    text("score", nullable=True),  # JSON
)

qualifications = audited("qualifications", text("task"), text("rater"), whole("qualified_at"))

pack_progress = Table(
    "pack_progress",
    metadata,
    whole("pack_id", primary_key=True),
    text("fingerprint"),  # of the task's labels when the answers were last looked for
    text("answered"),  # JSON: the test items that have an answer
)


@dataclass(frozen=True)
class Retired:
    """Items that a pack showed to a rater, whose later answers on them are no check of their work."""

    rater: str
    entry_id: int
    at: int
    items: Ints


def retired_items(connection: Connection, task: str, *, up_to: int = NOW) -> list[Retired]:
    query = select(packs.c.id, packs.c.rater, packs.c.entry_id, trail.c.recorded_at).join(trail)
    found = []
    for pack_id, *about in connection.execute(query.where(packs.c.task == task, trail.c.id <= up_to)).all():
        items = connection.scalars(select(pack_items.c.item).where(pack_items.c.pack_id == pack_id)).all()
        found.append(Retired(about[0], about[1], about[2], np.array(items, np.int64)))
    return found


def checked_fingerprints(connection: Connection) -> dict[int, str]:
    return dict(connection.execute(select(pack_progress.c.pack_id, pack_progress.c.fingerprint)).all())


def answer_key(connection: Connection, pack_id: int) -> dict[int, str]:
    query = select(pack_items.c.item, pack_items.c.gold).where(pack_items.c.pack_id == pack_id)
    return dict(connection.execute(query.where(pack_items.c.gold.is_not(None))).all())


def note_progress(connection: Connection, pack_id: int, *, fingerprint: str, answered: str) -> None:
    connection.execute(delete(pack_progress).where(pack_progress.c.pack_id == pack_id))
    connection.execute(
        insert(pack_progress).values(pack_id=pack_id, fingerprint=fingerprint, answered=answered)
    )
