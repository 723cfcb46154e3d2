"""Measurements that name their unit, brought to the task's."""

import numpy as np
from numpy.typing import NDArray

from qcmonitor.scales.base import is_blank
from qcmonitor.sources.tables.columns import Column

_SIZES = [  # UCUM codes, in lower case, and each one's size
    {"um": 1e-3, "µm": 1e-3, "mm": 1, "cm": 10, "m": 1e3},
    {"um2": 1e-6, "mm2": 1, "cm2": 100, "m2": 1e6},
    {"mm3": 1, "ul": 1, "cm3": 1e3, "ml": 1e3, "cc": 1e3, "l": 1e6},
]


def conversion(units: Column, task: str, unit: str) -> NDArray[np.float64]:
    """The factor for each cell. An empty cell is in the task's unit."""
    units = units.respelt(["" if is_blank(text) else text for text in units.texts.to_pylist()])
    used = {_key(text) for text in units.texts.to_pylist()} - {""}

    def factor(text: str) -> float:
        if not text or _key(text) == _key(unit) or (not unit and len(used) == 1):
            return 1
        if not unit:
            raise ValueError(f"the file mixes units. Add `unit = ...` under [tasks.{task}] to convert them")
        for sizes in _SIZES:
            if _key(text) in sizes and _key(unit) in sizes:
                return sizes[_key(text)] / sizes[_key(unit)]
        raise ValueError(
            f"this cannot be converted to the unit of [tasks.{task}], {unit}. Correct one of them"
        )

    return np.asarray(np.array(units.convert(factor), np.float64)[units.codes])


def _key(unit: str) -> str:
    return unit.lower().replace("²", "2").replace("³", "3").replace("^", "")
