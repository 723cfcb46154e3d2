"""Finds ids among millions. NumPy's own calls for this take longer for each row the more rows there are."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from qcmonitor.arrays import Bools, Ints
from qcmonitor.paging import page_out

_SORTED_AT_ONCE, _HASHED_AT_ONCE = 512, 131_072  # rows, which then stay in the processor's cache


def among(ids: Ints, wanted: Ints) -> Bools:
    """As `np.isin`."""
    return np.asarray(pd.Index(ids, copy=False).isin(wanted))


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """As `np.unique`, where there is no NaN."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:].compress(ordered[1:] != ordered[:-1])])


def first_rows(ids: Ints) -> Ints:
    """The row in which each id first appears, in order of id."""
    rows = np.flatnonzero(~pd.Index(ids, copy=False).duplicated())
    return rows[ids[rows].argsort()]


def first_alike(keys: Ints) -> Ints:
    """For each row, the first that has its key. It is quickest where few keys are repeated."""
    ordered, first = np.sort(keys), np.arange(len(keys), dtype=np.int32)
    rows = np.flatnonzero(among(keys, ordered[1:].compress(ordered[1:] == ordered[:-1])))
    leaders = rows[first_rows(keys[rows])]
    first[rows] = leaders[places_in(keys[leaders], keys[rows])]
    return first


def places_in(ordered: NDArray[Any], values: NDArray[Any]) -> Ints:
    """As `np.searchsorted`, which leaps about in memory unless the values are in order too."""
    order, places = values.argsort(), np.empty(len(values), np.intp)
    places[order] = ordered.searchsorted(values[order])
    return places


def stretches(keys: Ints, size: int) -> Iterator[slice]:
    """Cuts sorted keys into stretches of about this size, with equal keys together."""
    start = 0
    while start < len(keys):
        stop = int(keys.searchsorted(keys[min(start + size, len(keys)) - 1], side="right"))
        yield slice(start, stop)
        start = stop


def order_by(ordered: Ints, then_by: Callable[[slice], list[NDArray[Any]]]) -> Ints:
    """As `np.lexsort`, where the main key is in order already. `then_by` gives the others for some rows."""
    order = np.empty(len(ordered), np.intp)
    for some in stretches(ordered, _SORTED_AT_ONCE):
        order[some] = some.start + np.lexsort([*reversed(then_by(some)), ordered[some]])
    return order


def serial_numbers(ids: Ints) -> Ints:
    """Numbers identifiers from 0 as they first appear. Unlike hashes, these keep neighbours together."""
    if len(ids) <= _HASHED_AT_ONCE:
        return np.asarray(pd.factorize(ids)[0], np.int32)
    page_out()  # to make room
    numbers, found, count = np.empty(len(ids), np.int32), [], 0
    for start in range(0, len(ids), _HASHED_AT_ONCE):
        within, each = pd.factorize(ids[start : start + _HASHED_AT_ONCE])
        numbers[start : start + len(within)] = count + within
        found.append(each)
        count += len(each)
    first = first_alike(np.concatenate(found))  # few ids are in more than one part
    serial = np.cumsum(first == np.arange(count), dtype=np.int32) - 1
    return serial[first][numbers]
