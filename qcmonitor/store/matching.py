"""Which of a file's labels the study already has, and whether the file contradicts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qcmonitor.arrays import Bools, Ints
from qcmonitor.errors import UserError
from qcmonitor.store.bulk import Array
from qcmonitor.store.label_tables import DETAILS
from qcmonitor.store.labels import LabelRows

IDENTITY = ("labelled_at", "item", "rater", "answer", "number")
"""Two rows of one task that agree in these columns are the same label."""

_ODD_MULTIPLIER = np.uint64(0x9E37_79B9_7F4A_7C15)


@dataclass(frozen=True)
class Matched:
    held: Ints  # for each given label, the id of the row that stands for it
    original: Ints  # for each given label, the id of the first row that ever gave it
    new: Ints  # the positions of the given labels that need a row
    repeats: Ints  # for each of those, the id of the label that it gives again with other details, or 0
    made_live: int  # how many of the labels no unvoided import held before
    changes_something: bool


def match(old: LabelRows, given: Mapping[str, Array], last_label: int, file: str) -> Matched:
    """`old` has every stored row of the task at the given times. New rows get ids after `last_label`."""
    both = {name: np.concatenate([getattr(old, name), given[name]]) for name in (*IDENTITY, *DETAILS)}
    first_of_label = first_of_row = first_alike([both[name] for name in IDENTITY])
    if not _all_equal([both[name] for name in DETAILS], first_of_label):
        first_of_row = first_alike([first_of_label, *(both[name] for name in DETAILS)])
        _refuse_conflicts(both, first_of_label, old.live, given["row"], file)
    stored = len(old)
    new = np.flatnonzero(first_of_row[stored:] == np.arange(stored, len(first_of_row)))
    ids = np.concatenate([old.id, np.zeros(len(given["row"]), np.int64)])
    ids[stored + new] = last_label + 1 + np.arange(len(new))
    held, original = ids[first_of_row[stored:]], ids[first_of_label[stored:]]
    made_live = np.zeros(len(ids), bool)
    made_live[first_of_label[stored:]] = True
    made_live[first_of_label[:stored][old.live]] = False
    repeats = np.where(original[new] == held[new], 0, original[new])
    changes = len(new) > 0 or not old.live[first_of_row[stored:]].all()
    return Matched(held, original, new, repeats, int(made_live.sum()), changes)


def first_alike(columns: Sequence[Array]) -> Ints:
    """For each row, the position of the first row that equals it. NaN equals NaN."""
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes = (hashes ^ _bits(column)) * _ODD_MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    first = _first_of_group(pd.factorize(hashes)[0])
    if _all_equal(columns, first):
        return first
    frame = pd.DataFrame(dict(enumerate(columns)))  # Two different rows share a hash.
    return _first_of_group(frame.groupby(list(frame.columns), sort=False, dropna=False).ngroup().to_numpy())


def _bits(column: Array) -> Array:
    """Equal values give equal bits, which two NaNs, or 0 and -0, need not have."""
    if column.dtype.kind == "f":
        return np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)
    return column.astype(np.int64, copy=False).view(np.uint64)


def _first_of_group(group: Ints) -> Ints:
    first = np.empty(len(group), np.int64)
    first[group[::-1]] = np.arange(len(group))[::-1]  # The earliest row is written last.
    return first[group]


def _all_equal(columns: Sequence[Array], other: Ints) -> bool:
    """Whether each row equals the row whose position `other` gives."""
    rows = np.flatnonzero(other != np.arange(len(other)))
    return all(np.array_equal(column[rows], column[other[rows]], equal_nan=True) for column in columns)


def _refuse_conflicts(
    both: Mapping[str, Array], label: Ints, live: Bools, file_rows: Ints, file: str
) -> None:
    stored = len(live)
    in_force = np.concatenate([live, np.ones(len(file_rows), bool)])
    for name in DETAILS:
        if name == "condition":  # One answer may well be given under two conditions.
            continue
        stated = np.flatnonzero(in_force & (np.nan_to_num(both[name]) != 0))
        earlier = stated[first_alike([label[stated]])]
        for clash in np.flatnonzero(both[name][stated] != both[name][earlier])[:1]:
            row, other = file_rows[stated[clash] - stored], earlier[clash] - stored
            where = f"row {file_rows[other]}" if other >= 0 else "an earlier import"
            fix = "Correct one of the two" if other >= 0 else "Correct the file, or first void that import"
            raise UserError(
                f"{file}, row {row}, column {name}: {where} has the same label with another {name}. {fix}."
            )
