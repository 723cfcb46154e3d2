"""When nobody was watching, from the log of cycles."""

import json
from collections.abc import Sequence
from datetime import timedelta
from itertools import pairwise

from sqlalchemy import Connection

from qcmonitor.audit.actions import Import
from qcmonitor.audit.scope import Scope
from qcmonitor.scales.figures import Moment, Record
from qcmonitor.store.cycle_log import cycles_ended_by
from qcmonitor.times import microseconds


class LoggedCycle(Record):
    id: int
    started_at: Moment
    finished_at: Moment | None  # None where it was cut short
    raised: int
    failed: list[str]  # tasks and steps


class CycleGap(Record):
    start: Moment
    end: Moment
    labels: int  # that arrived meanwhile

    @property
    def days(self) -> float:
        return (self.end - self.start) / timedelta(days=1)


def load_cycles(connection: Connection, scope: Scope) -> list[LoggedCycle]:
    rows = cycles_ended_by(connection, microseconds(scope.as_of))
    return [LoggedCycle.model_validate({**row, "failed": json.loads(row["failed"])}) for row in rows]


def cycle_gaps(
    cycles: Sequence[LoggedCycle], imports: Sequence[Import], scope: Scope, longest: timedelta
) -> list[CycleGap]:
    """The stretches since the first import that went longer than allowed without a finished cycle."""
    if not imports:
        return []
    finished = sorted(c.finished_at for c in cycles if c.finished_at and c.finished_at >= imports[0].at)
    found = []
    for i, (start, end) in enumerate(pairwise([imports[0].at, *finished, scope.as_of])):
        if end - start > longest and scope.period.meets(start, end):
            arrived = [one.stored for one in imports if (i == 0 or one.at > start) and one.at <= end]
            found.append(CycleGap(start=start, end=end, labels=sum(arrived)))
    return found
