"""Reads stored answers on today's scale, which may differ from the one they were imported under."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlalchemy import Connection

from qcmonitor.arrays import Floats, Ints
from qcmonitor.errors import UserError
from qcmonitor.scales.base import Scale, ScoredScale
from qcmonitor.store.labels import TaskLabels
from qcmonitor.store.terms import texts_of

Keys = NDArray[Any]  # measurements, or positions among a task's distinct answers


class Codebook:
    """Turns keys into values, so that a task of many parts keeps its answers once."""

    def __init__(self, words: list[str], parts: dict[str, ScoredScale]) -> None:
        self.words = words
        self.remedies: dict[int, str] = {}  # for the words that are not on the scale
        self._tables = {
            part: np.array([self._value(scale, key) for key in range(len(words))], float)
            for part, scale in parts.items()
        }

    def values(self, part: str, keys: Keys) -> Floats:
        """NaN for an answer that is not on the scale."""
        return keys if keys.dtype.kind == "f" else self._tables[part][keys]

    def _value(self, scale: ScoredScale, key: int) -> float:
        try:
            return scale.value(self.words[key])
        except ValueError as remedy:
            self.remedies[key] = str(remedy)
            return np.nan


def code_answers(
    connection: Connection, task: str, scale: Scale, stored: TaskLabels, in_force: Ints
) -> tuple[Keys, Codebook]:
    """A key for each version of each label. The versions `in_force` must be on the scale."""
    answer = np.r_[stored.rows.answer, stored.corrections.answer]
    number = np.r_[stored.rows.number, stored.corrections.number]
    is_text, keys = answer != 0, np.full(len(answer), -1, np.int32)
    keys[is_text], ids = pd.factorize(answer[is_text])
    texts = texts_of(connection, ids)
    words = [texts[term] for term in ids.tolist()]
    if not scale.numeric:  # numbers are stored where the task used to be continuous
        which, numbers = pd.factorize(number[~is_text])
        keys[~is_text] = len(words) + which
        words += [f"{number:.15g}" for number in numbers.tolist()]
    book = Codebook(words, scale.parts())
    for key in keys[in_force[np.isin(keys[in_force], list(book.remedies))]][:1].tolist():
        raise UserError(f"Stored labels of {task} have the answer {words[key]!r}, but {book.remedies[key]}.")
    if scale.numeric:
        number[is_text] = book.values("", keys[is_text])
    return number if scale.numeric else keys, book
