"""Keeps the items of a retraining pack out of that rater's later checks."""

from dataclasses import replace
from datetime import tzinfo

import numpy as np
from sqlalchemy import Connection

from qcmonitor.arrays import Bools, Ints
from qcmonitor.config import Settings
from qcmonitor.roles import Purpose
from qcmonitor.store.labels import TaskLabels
from qcmonitor.store.retraining import retired_items
from qcmonitor.times import microseconds, moment


def retire(
    connection: Connection,
    settings: Settings,
    task: str,
    stored: TaskLabels,
    names: list[str],
    rater: Ints,
    *,
    up_to: int,
) -> TaskLabels:
    """The labels, with each answer made after a pack showed its item to its author counted as training."""
    rows = stored.rows
    for retired in retired_items(connection, task, up_to=up_to):
        theirs = [code for code, name in enumerate(names) if settings.same_person(name, retired.rater)]
        later = np.flatnonzero(rows.entry_id > retired.entry_id)
        later = later[_since(rows.labelled_at[later], retired.at, settings.zone)]
        later = later[np.isin(rater[later], theirs) & np.isin(rows.item[later], retired.items)]
        if len(later):
            rows = replace(rows, purpose=rows.purpose.copy())
            rows.purpose[later] = Purpose.TRAINING
    return replace(stored, rows=rows)


def _since(times: Ints, at: int, zone: tzinfo) -> Bools:
    """A pack's answer sheet is dated to the second, and a label that has only a date counts from midnight."""
    exact = moment(at).astimezone(zone).replace(microsecond=0)
    midnight = exact.replace(hour=0, minute=0, second=0)
    return np.asarray((times >= microseconds(exact)) | (times == microseconds(midnight)))
