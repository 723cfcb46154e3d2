"""A task's stored labels as tables that people can read, and that import again."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection

from qcmonitor.arrays import Bools, Ints
from qcmonitor.config import Settings
from qcmonitor.lookups import places_in
from qcmonitor.monitor.answers.authors import authors_of
from qcmonitor.monitor.outlines.files import paths_of
from qcmonitor.roles import Purpose, Tier
from qcmonitor.store.auditing import import_receipts
from qcmonitor.store.labels import LabelRows, TaskLabels
from qcmonitor.store.terms import texts_of

_BLOCK = 25_000  # rows that are turned into text at once


class Ledger:
    """The labels stay integer-coded, and `table` spells out some of them at a time."""

    def __init__(
        self,
        connection: Connection,
        settings: Settings,
        task: str,
        stored: TaskLabels,
        *,
        folder: Path | None = None,
    ) -> None:
        """A mask shows as its digest or, given the study's `folder`, as its path, which may name people."""
        self._connection, self._stored, self._folder = connection, stored, folder
        self.task, self.rows = task, stored.corrected()
        self.tier = authors_of(connection, settings, self.rows).tier
        self._corrected = np.zeros(len(self.rows), bool)
        self._corrected[stored.corrections.row] = True
        self._imports = import_receipts(connection)

    def recorded_at(self, entry_ids: Ints) -> Ints:
        return self._of_import("recorded_at", entry_ids)

    def text_array(self, ids: Ints) -> pa.Array:
        """The id 0 is a missing value."""
        return pa.array(map(texts_of(self._connection, ids).get, ids.tolist()), pa.large_string())

    def texts(self, ids: Ints) -> pd.Categorical:
        """For columns with few distinct terms, such as raters."""
        which, distinct = pd.factorize(ids)
        places, texts = pd.factorize(pd.array(self.text_array(distinct), "str"))
        return pd.Categorical.from_codes(places[which], texts, validate=False)

    def table(self, chosen: Ints, identifiers: Callable[[Ints], Any]) -> pd.DataFrame:
        """`identifiers` gives the text to show for the term ids of items and subjects.

        `value` is the answer in force: a corrected label shows its correction, and a voided one nothing.
        """
        rows, corrected = self.rows[chosen], self._corrected[chosen]
        return pd.DataFrame(
            {
                "item": identifiers(rows.item),
                "task": _named(np.ones(len(rows), np.int8), [self.task]),
                "rater": self.texts(rows.rater),
                "value": self._values(rows, rows.live),
                "labelled_at": utc_times(rows.labelled_at),
                "tier": _named(self.tier[chosen], [tier.word for tier in Tier]),
                "subject": identifiers(rows.subject),
                "condition": self.texts(rows.condition),
                "probability": rows.probability,
                "purpose": _named(rows.purpose, [purpose.name.lower() for purpose in Purpose]),
                "reading": _named(rows.reading, ["assisted", "blind"]),
                "gold": _named(self._stored.gold[chosen], ["true"]),
                "status": _named(np.where(rows.live, 1 + corrected, 3), ["live", "corrected", "voided"]),
                "original_value": self._values(self._stored.rows[chosen], corrected | ~rows.live),
                "recorded_at": utc_times(self.recorded_at(rows.entry_id)),
                "import": self._of_import("id", rows.entry_id),
            }
        )

    def _values(self, rows: LabelRows, shown: Bools) -> Any:
        """Numbers, texts or, where a task has changed its scale, both. Rows not `shown` are missing."""
        numbers, answers = np.where(shown, rows.number, np.nan), np.where(shown, rows.answer, 0)
        if not answers.any():
            return numbers
        texts = self.texts(answers)
        if self._folder:
            texts = paths_of(self._connection, self.task, rows, texts, self._folder)
            texts[~shown] = None
        return texts if np.isnan(numbers).all() else np.where(answers == 0, numbers, texts.astype(object))

    def _of_import(self, column: str, entry_ids: Ints) -> Ints:
        return self._imports[column][np.searchsorted(self._imports["entry_id"], entry_ids)]


def label_tables(ledger: Ledger, chosen: Bools | None = None) -> Iterator[pd.DataFrame]:
    """The chosen labels, or else all, under their real names. There is at least one block."""
    rows = ledger.rows
    places = np.arange(len(rows)) if chosen is None else np.flatnonzero(chosen)
    # The database finds terms fastest in order of id, and the blocks find them fastest in order of use.
    ids = pd.Index(identifier_ids(rows if chosen is None else rows[places]))
    ordered = np.sort(ids)
    texts = pa.concat_arrays([ledger.text_array(some) for some in blocks(ordered)])
    texts = texts.take(places_in(ordered, ids.to_numpy()))
    for block in blocks(places):
        yield ledger.table(block, lambda some: pd.array(texts.take(ids.get_indexer(some)), "str"))


def blocks(values: Ints) -> Iterator[Ints]:
    """At least one, which is empty where `values` is."""
    return (values[start : start + _BLOCK] for start in range(0, len(values) or 1, _BLOCK))


def identifier_ids(rows: LabelRows) -> Ints:
    """The distinct term ids of items and subjects, with 0 if some label has no subject."""
    return np.asarray(pd.unique(np.r_[pd.unique(rows.item), pd.unique(rows.subject)]), np.int64)


def utc_times(microseconds: Ints) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(microseconds.astype("datetime64[us]"), tz="UTC")


def _named(codes: Any, names: list[str]) -> pd.Categorical:
    """Codes count from 1, and 0 is a missing value."""
    return pd.Categorical.from_codes(codes.astype(np.int8) - 1, names, validate=False)
