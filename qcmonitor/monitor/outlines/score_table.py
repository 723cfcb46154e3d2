"""Looks up the scores of many pairs of a mask and a panel at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qcmonitor.arrays import Bools, Floats, Ints, kept
from qcmonitor.paging import paged

Keys = NDArray[np.complex128]
_MIRRORED = {"size": "reference_size", "reference_size": "size"}


def pair_keys(masks: NDArray[Any], panels: NDArray[Any]) -> Keys:
    """A complex number holds both exactly, and NumPy sorts and searches those by one and then the other."""
    return np.asarray(masks + 1j * panels)


def each_pair(keys: Keys) -> Iterator[tuple[int, int]]:
    return ((int(key.real), int(key.imag)) for key in keys)


def places(ordered: Keys, wanted: Keys) -> Ints:
    """Where each is among the ordered keys, or -1."""
    at = np.searchsorted(ordered, wanted)
    return np.where(np.r_[ordered, np.nan][at] == wanted, at, -1)


@dataclass(frozen=True)
class Scores:
    """Of some pairs. Each column is NaN for those that have none."""

    _columns: dict[str, Floats]
    _rows: Ints
    _mirrored: Bools

    def __getitem__(self, name: str) -> Floats:
        own = self._columns[name][self._rows]
        if name in _MIRRORED:
            own[self._mirrored] = self._columns[_MIRRORED[name]][self._rows[self._mirrored]]
        return own


class ScoreTable:
    def __init__(self, columns: dict[str, Floats], refusals: dict[tuple[int, int], str]) -> None:
        """Empties `columns` as it goes. `refusals` say why some pairs could not be compared."""
        keys = pair_keys(columns.pop("mask"), columns.pop("panel"))
        order = np.argsort(keys)
        self._keys, self._refusals = paged(keys[order]), refusals
        self._columns = {name: kept(np.r_[columns.pop(name)[order], np.nan]) for name in list(columns)}

    def of(self, masks: Floats, panels: Floats) -> Scores:
        """Two single masks may have been scored the other way round."""
        rows = places(self._keys, pair_keys(masks, panels))
        mirrored = rows < 0
        rows[mirrored] = places(self._keys, pair_keys(panels[mirrored], masks[mirrored]))
        return Scores(self._columns, rows, mirrored)

    def refused(self, wanted: Keys) -> Iterator[tuple[int, str]]:
        """The place of each of these pairs that could not be compared, and why."""
        if self._refusals:
            for place, (mask, panel) in enumerate(each_pair(wanted)):
                if why := self._refusals.get((mask, panel)) or self._refusals.get((panel, mask)):
                    yield place, why
