"""Alerts, their steps, and rebaselines. An alert never changes: each step is a new row."""

from functools import cache
from typing import Any

from sqlalchemy import Connection, ForeignKey, RowMapping, Select, Table, bindparam, select

from qcmonitor.store.base import audited, text, trail, whole
from qcmonitor.store.labels import NOW

alerts = audited(
    "alerts",
    text("task"),
    text("kind"),
    text("rater", nullable=True),
    text("finding"),  # JSON: the diagnosis when it was raised
)

alert_steps = audited("alert_steps", whole("alert_id", ForeignKey(alerts.c.id)), text("step"), text("note"))

rebaselines = audited("rebaselines", text("task"), text("rater", nullable=True), whole("starts_at"))


def recorded_rows(connection: Connection, table: Table, *, up_to: int = NOW) -> list[RowMapping]:
    """A small audited table's rows, each with who recorded it, when and why."""
    return list(connection.execute(_with_entries(table), {"up_to": up_to}).mappings())


@cache  # building the query takes longer than running it
def _with_entries(table: Table) -> Select[Any]:
    query = select(table, trail.c.recorded_at, trail.c.actor, trail.c.reason)
    query = query.join(trail, trail.c.id == table.c.entry_id)
    return query.where(table.c.entry_id <= bindparam("up_to")).order_by(table.c.id)
