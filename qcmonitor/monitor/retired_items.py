"""Keeps the items of a retraining pack out of that rater's later checks."""

from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from qcmonitor.config import Settings
from qcmonitor.reads import Ints
from qcmonitor.roles import Purpose
from qcmonitor.store.labels import TaskLabels
from qcmonitor.store.retraining import retired_items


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
        later = np.flatnonzero((rows.entry_id > retired.entry_id) & (rows.labelled_at > retired.at))
        later = later[np.isin(rater[later], theirs) & np.isin(rows.item[later], retired.items)]
        if len(later):
            rows = replace(rows, purpose=rows.purpose.copy())
            rows.purpose[later] = Purpose.TRAINING
    return replace(stored, rows=rows)
