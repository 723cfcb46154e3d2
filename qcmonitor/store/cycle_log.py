"""The audited copy of the log of cycles. It is made daily, so that idle cycles do not swell the trail."""

import json

from sqlalchemy import Connection, RowMapping, func, select

from qcmonitor.store.base import audited, text, trail, whole
from qcmonitor.store.database import Database
from qcmonitor.store.results import cycles
from qcmonitor.times import DAY

chained_cycles = audited(
    "chained_cycles",  # under the ids that they have in the log
    whole("started_at"),
    whole("finished_at", nullable=True),  # none where it was cut short
    whole("raised"),
    text("failed"),  # JSON: tasks and steps, without the reasons, which can quote any file
)


def chain_cycles(database: Database, *, actor: str, daily: bool = False) -> None:
    """Copies the cycles that have ended since the last time; with `daily`, only if that was a day ago."""
    with database.recording("log of cycles", actor=actor) as entry:
        copied = select(chained_cycles.c.id, trail.c.recorded_at).join(trail)
        last = entry.connection.execute(copied.order_by(chained_cycles.c.id.desc()).limit(1)).first()
        if daily and last and entry.at - last.recorded_at < DAY:
            return
        query = select(cycles).where(cycles.c.id > (last.id if last else 0)).order_by(cycles.c.id)
        rows = list(entry.connection.execute(query).mappings())
        if rows and rows[-1]["finished_at"] is None:  # it may still be running
            rows.pop()
        # Any other cycle would have made a copy itself, so its row was added or moved to hide a gap.
        copies = [entry.at, *([last.recorded_at] if last else [])]
        rows = [row for row in rows if any(abs((row["finished_at"] or at) - at) < DAY for at in copies)]
        entry.add_many(
            chained_cycles,
            **{name: [row[name] for row in rows] for name in ("id", "started_at", "finished_at", "raised")},
            failed=[json.dumps([*json.loads(row["failures"]), *json.loads(row["troubles"])]) for row in rows],
        )


def cycles_ended_by(connection: Connection, moment: int) -> list[RowMapping]:
    """Oldest first. One that was cut short counts from when a later one finished."""
    last = select(func.max(chained_cycles.c.id)).where(chained_cycles.c.finished_at <= moment)
    query = select(chained_cycles).where(chained_cycles.c.id <= last.correlate(None).scalar_subquery())
    return list(connection.execute(query.order_by(chained_cycles.c.id)).mappings())
