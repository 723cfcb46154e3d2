"""Reads stored answers on today's scale, which may differ from the one they were imported under."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlalchemy import Connection

from qcmonitor.arrays import Floats, Ints
from qcmonitor.errors import UserError
from qcmonitor.scales.base import Scale, ScoredScale
from qcmonitor.store.labels import TaskLabels
from qcmonitor.store.terms import each_text

Keys = NDArray[Any]  # measurements, or positions among a task's distinct answers


class Codebook:
    """Turns keys into values, so that a task of many parts keeps its answers once."""

    def __init__(self, words: Iterable[str], parts: dict[str, ScoredScale]) -> None:
        """The words are not kept, as every mask is one of its own."""
        self.faults: dict[int, str] = {}  # of the words that are not on the scale
        values = (self._value(scale, key, word) for key, word in enumerate(words) for scale in parts.values())
        self._tables = dict(zip(parts, np.fromiter(values, float).reshape(-1, len(parts)).T, strict=True))

    def values(self, part: str, keys: Keys) -> Floats:
        """NaN for an answer that is not on the scale."""
        return keys if keys.dtype.kind == "f" else self._tables[part][keys]

    def _value(self, scale: ScoredScale, key: int, word: str) -> float:
        try:
            return scale.value(word)
        except ValueError as remedy:
            self.faults[key] = f"{word!r}, but {remedy}"
            return np.nan


def code_answers(
    connection: Connection, task: str, scale: Scale, stored: TaskLabels, in_force: Ints
) -> tuple[Keys, Codebook]:
    """A key for each version of each label. The versions `in_force` must be on the scale."""
    answer = np.r_[stored.rows.answer, stored.corrections.answer]
    number = np.r_[stored.rows.number, stored.corrections.number]
    is_text, keys = answer != 0, np.full(len(answer), -1, np.int32)
    keys[is_text], ids = pd.factorize(answer[is_text], sort=True)
    words = each_text(connection, ids)
    if not scale.numeric:  # numbers are stored where the task used to be continuous
        which, numbers = pd.factorize(number[~is_text])
        keys[~is_text] = len(ids) + which
        words = chain(words, (f"{number:.15g}" for number in numbers.tolist()))
    book = Codebook(words, scale.parts())
    for key in keys[in_force[np.isin(keys[in_force], list(book.faults))]][:1].tolist():
        raise UserError(f"Stored labels of {task} have the answer {book.faults[key]}.")
    if scale.numeric:
        number[is_text] = book.values("", keys[is_text])
    return number if scale.numeric else keys, book
