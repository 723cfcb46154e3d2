"""Finds ids among millions. NumPy's own calls for this take longer for each row the more rows there are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qcmonitor.arrays import Bools, Ints
from qcmonitor.paging import page_out


def among(ids: Ints, wanted: Ints) -> Bools:
    """As `np.isin`."""
    import pandas as pd

    return np.asarray(pd.Index(ids, copy=False).isin(wanted))


def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """As `np.unique`, where there is no NaN."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:].compress(ordered[1:] != ordered[:-1])])


def first_rows(ids: Ints) -> Ints:
    """The row in which each id first appears, in order of id."""
    import pandas as pd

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


def serial_numbers(ids: Ints) -> Ints:
    """Numbers identifiers from 0 as they first appear. Unlike hashes, these keep neighbours together."""
    import pandas as pd

    page_out()  # to make room for the hash table
    return np.asarray(pd.factorize(ids)[0], np.int32)
