"""A column of answers to one task, checked against its scale."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from qcmonitor.config import Source, Task
from qcmonitor.config.tasks import spelling_key
from qcmonitor.scales import scale_of
from qcmonitor.scales.base import Scale, is_blank
from qcmonitor.sources.cells.categories import answer_key, is_number
from qcmonitor.sources.cells.numbers import read_numbers
from qcmonitor.sources.cells.units import conversion
from qcmonitor.sources.tables.columns import Column, Flags, flags
from qcmonitor.sources.tables.table import Table


@dataclass(frozen=True)
class Values:
    cells: Column
    """Those that hold an answer, in its canonical spelling."""
    numbers: NDArray[np.float64] | None = None
    """For each cell, where the scale is numeric."""


@dataclass(frozen=True)
class ValueReader:
    source: Source
    table: Table
    folder: Path
    confined: bool
    units: Column | None
    source_heading: str

    def read(self, name: str, task: Task, columns: Sequence[Column]) -> list[Values]:
        """The task has one column, or one for each rater."""
        scale = scale_of(task)
        columns = [self._decoded(name, cells) for cells in columns]
        if scale.numeric:
            return self._measurements(name, task, [without_blanks(cells) for cells in columns])
        if scale.files:
            columns = [without_blanks(cells) for cells in columns]
            return [Values(cells.respelt(cells.convert(self._mask_file))) for cells in columns]
        columns = [cells.respelt(cells.convert(partial(_answer, scale))) for cells in columns]
        return [Values(_without(cells, flags(pc.equal(cells.texts, "")))) for cells in columns]

    def _decoded(self, task: str, cells: Column) -> Column:
        meanings = {spelling_key(code): text for code, text in self.source.codes.get(task, {}).items()}
        meanings |= dict.fromkeys(map(spelling_key, self.source.missing), "")
        if not meanings:
            return cells
        return cells.respelt([meanings.get(spelling_key(text), text) for text in cells.texts.to_pylist()])

    def _measurements(self, name: str, task: Task, columns: list[Column]) -> list[Values]:
        settle = f'Add `decimal = ","` or `decimal = "."` under {self.source_heading} in study.toml'
        read = read_numbers(
            columns, self.table, decimal=self.source.decimal, unit=task.unit, how_to_settle=settle
        )
        if self.units is not None:
            for cells, numbers in zip(columns, read, strict=True):
                numbers *= conversion(self.units.take(cells.positions), name, task.unit)
        return list(map(Values, columns, read, strict=True))

    def _mask_file(self, text: str) -> str:
        """An absolute path, and then any #name that picks one structure in the file."""
        if text in self.table.attachments:
            return text
        spelt = text.replace("\\", "/")
        ends = [len(text), *(mark.start() for mark in re.finditer("#", text))]
        for end in ends[:5]:
            with suppress(OSError, ValueError):
                if self._within_reach(path := self.folder / spelt[:end]) and path.is_file():
                    return f"{path.resolve()}{text[end:]}"
        raise ValueError(f"there is no such mask file. Give its path from the table's folder, {self.folder}")

    def _within_reach(self, path: Path) -> bool:
        """By its spelling first, so that nothing outside a confining folder is even looked at."""
        return not self.confined or (
            Path(os.path.normpath(path)).is_relative_to(self.folder)
            and path.resolve().is_relative_to(self.folder.resolve())
        )


def _answer(scale: Scale, text: str) -> str:
    """Empty for no answer. A grade of 1,0 is 1.0, unless the scale has its own use for the comma."""
    try:
        return scale.answer(text) or ""
    except ValueError:
        if is_number(text):
            with suppress(ValueError):
                return scale.answer(f"{float(answer_key(text)):.15g}") or ""
        raise


def blanks(column: Column) -> Flags:
    """For each distinct text, whether it means "no answer". None with a digit does, so those are skipped."""
    blank = ~column.matches(r"\d")
    blank[blank] = [is_blank(text) for text in column.texts.filter(blank).to_pylist()]
    return blank


def without_blanks(column: Column) -> Column:
    return _without(column, blanks(column))


def _without(column: Column, texts: Flags) -> Column:
    return column.take(np.flatnonzero(~texts[column.codes])) if texts.any() else column
