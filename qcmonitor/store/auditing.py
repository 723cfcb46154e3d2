"""The secret behind the pseudonyms, the reports that were issued, and what those read of the trail."""

import json
import secrets
from typing import Any

import numpy as np
from sqlalchemy import Connection, RowMapping, func, select

from qcmonitor.arrays import Ints
from qcmonitor.store.base import audited, text, trail
from qcmonitor.store.bulk import Array, select_columns
from qcmonitor.store.chain import Entry
from qcmonitor.store.label_tables import corrections, gold_marks, imports, labels
from qcmonitor.store.outbox import deliveries, messages
from qcmonitor.store.retraining import packs, qualifications

pseudonym_keys = audited("pseudonym_keys", text("secret"))

issued_reports = audited(
    "issued_reports",
    text("folder"),  # relative to the study's, where it lies inside that
    text("manifest"),  # its SHA-256
    text("scope"),  # JSON
    text("figures"),  # JSON: what the next report compares itself with
    # Bundles publish the chain's head. Without a secret between two heads, a name could be guessed from them.
    text("salt"),
)


def pseudonym_key(connection: Connection) -> bytes | None:
    secret = connection.scalar(select(pseudonym_keys.c.secret).order_by(pseudonym_keys.c.id).limit(1))
    return None if secret is None else str(secret).encode()


def add_pseudonym_key(entry: Entry) -> bytes:
    entry.add(pseudonym_keys, secret=(secret := secrets.token_hex(32)))
    return secret.encode()


def add_issued_report(entry: Entry, **row: str) -> int:
    return entry.add(issued_reports, **row, salt=secrets.token_hex(16))


def last_label(connection: Connection) -> int:
    return connection.scalar(select(func.max(imports.c.last_label))) or 0


def last_entry_but_imports(connection: Connection) -> int:
    query = select(trail.c.id).where(trail.c.action != "import").order_by(trail.c.id.desc()).limit(1)
    return connection.scalar(query) or 0


def import_receipts(connection: Connection) -> dict[str, Array]:
    """Each import's `id`, `entry_id` and `recorded_at`, oldest first."""
    query = select(imports.c.id, imports.c.entry_id, trail.c.recorded_at).join(trail)
    return select_columns(connection, query.order_by(imports.c.id))


def authorship(connection: Connection, *, after: int = 0) -> list[tuple[int, int, int]]:
    """Each login, stated tier and condition that occur together `after` a label, in order of receipt."""
    columns = labels.c.rater, labels.c.tier, labels.c.condition
    query = select(*columns).where(labels.c.id > after).group_by(*columns).order_by(func.min(labels.c.id))
    return [(rater, tier, condition) for rater, tier, condition in connection.execute(query)]


def identifiers(connection: Connection) -> Ints:
    """The term ids of all items and subjects, in order."""
    both = select_columns(connection, select(labels.c.item, labels.c.subject)).values()
    ids = np.sort(np.concatenate([*both]))
    return ids.compress((ids != 0) & (ids != np.r_[0, ids[:-1]]))


def trainees(connection: Connection) -> list[str]:
    return [
        name
        for t in (packs, qualifications)
        for name in connection.scalars(select(t.c.rater).order_by(t.c.id))
    ]


def first_deliveries(connection: Connection, *, up_to: int) -> dict[str, int]:
    """When a message on each topic first reached anybody."""
    query = select(messages.c.topics, trail.c.recorded_at).select_from(deliveries.join(messages))
    query = query.join(trail, trail.c.id == deliveries.c.entry_id).where(trail.c.id <= up_to)
    rows = connection.execute(query.order_by(trail.c.id.desc()))  # the first is written last
    return {topic: at for topics, at in rows for topic in json.loads(topics)}


def trail_entries(connection: Connection, *, up_to: int) -> list[RowMapping]:
    columns: list[Any] = [column for column in trail.c if column is not trail.c.covers]
    return list(
        connection.execute(select(*columns).where(trail.c.id <= up_to).order_by(trail.c.id)).mappings()
    )


def amendments(connection: Connection, task_id: int, *, up_to: int) -> list[RowMapping]:
    """A task's corrections, and the gold marks that were made by hand, each with who, when and why."""
    found: list[RowMapping] = []
    for table in (corrections, gold_marks):
        query = select(table, trail.c.recorded_at, trail.c.actor, trail.c.reason).join(trail)
        query = query.where(table.c.task == task_id, trail.c.id <= up_to)
        found += connection.execute(query.where(trail.c.id.not_in(select(imports.c.entry_id)))).mappings()
    return sorted(found, key=lambda row: row["entry_id"])
