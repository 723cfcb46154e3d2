"""Turns the arrays and DataFrames that users give into `Ratings`.

Every statistic takes a table with a row for each item and a column for each rater, with NaN or None where a
rating is missing, or a long DataFrame with the columns `item`, `rater` and `value`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np
lazy import pandas as pd

from qcmonitor.errors import UserError, suggestion
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import Floats, Integers

type RatingsLike = Any  # `Ratings`, `Cells`, a DataFrame, or a two-dimensional array
MAX_CATEGORIES = 1000


@dataclass(frozen=True)
class Cells:
    """A table of items by raters, as the cells that hold a rating. A crowd's would be too large in full.

    No cell is given twice.
    """

    shape: tuple[int, int]
    item: Integers
    rater: Integers
    value: Floats


def categorical(
    data: RatingsLike, categories: Sequence[Any] | None = None, *, subject: Any = None
) -> Ratings:
    """Ratings on a scale of categories: those declared, in their order, or else those observed.

    `subject` has an entry for each row of the table, or names one of its columns.
    """
    if isinstance(data, Ratings) and data.categories and categories is None and subject is None:
        return data
    layout, values = _laid_out(data, subject, None)
    if categories is None and getattr(values.dtype, "ordered", False):
        categories = list(values.dtype.categories)
    codes, names = _coded(values)
    codes, layout = layout.merged(codes, len(names))
    used = np.flatnonzero(np.bincount(codes + 1)[1:])
    found = names[used].tolist()
    scale, ordered = _scale(found, categories)
    position = {category: i for i, category in enumerate(scale)}
    positions = np.zeros(len(names), dtype=np.intp)
    positions[used] = [position[value] for value in found]
    table = layout.ratings(codes, codes >= 0)
    table = table.select(table.sizes >= 2)
    return replace(table, value=positions[table.value], categories=scale, ordered=ordered)


def measured(data: RatingsLike, *, subject: Any = None, condition: Any = None) -> Ratings:
    """Ratings as numbers. Categories that are rising numbers keep their values; others count as positions."""
    if isinstance(data, Ratings) and subject is None and condition is None:
        if not data.categories:
            return data
        scale = np.array(data.categories)
        if scale.dtype.kind in "iuf" and data.ordered and (np.diff(scale) > 0).all():
            return replace(data, value=scale[data.value].astype(float), categories=())
        return data.positions()
    layout, values = _laid_out(data, subject, condition)
    try:
        numbers = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise UserError(f"Measurements must be numbers ({error}). Correct the value.") from None
    if len(numbers) and np.fmax.reduce(np.abs(numbers)) > 1e60:
        raise UserError("A measurement is infinite or beyond 1e60. Correct it, or leave it out.")
    table = layout.ratings(numbers, ~np.isnan(numbers))
    shared = table.select(table.sizes >= 2)
    return shared if shared is table else replace(shared, lone=table.select(table.sizes == 1))


@dataclass(frozen=True)
class _Layout:
    """Where each value of a flat array belongs. A wide table lists all its cells, row by row."""

    raters: tuple[str, ...]
    count: Floats
    subject: Integers | None
    condition: Integers | None
    cells: Integers | None = None

    def merged(self, codes: Integers, size: int) -> tuple[Integers, _Layout]:
        """Like rows of a wide table merged, which makes a million items as cheap as a few."""
        shape = (size + 1,) * len(self.raters)
        if self.cells is not None or self.subject is not None or (size + 1) ** len(shape) > len(codes) // 8:
            return codes, self
        first, *others = codes.reshape(-1, len(shape)).T
        pattern = first + 1
        for column in others:
            pattern *= size + 1
            pattern += column
            pattern += 1
        count = np.bincount(pattern)
        seen = np.flatnonzero(count)
        rows = np.column_stack(np.unravel_index(seen, shape)) - 1
        return rows.ravel(), replace(self, count=count[seen].astype(float))

    def ratings(self, values: Any, given: Any) -> Ratings:
        if self.cells is None:
            cells, values = np.flatnonzero(given), values[given]
        else:
            cells, first = np.unique(self.cells[given], return_index=True)  # the first answer counts
            values = values[given][first]
        item = cells // len(self.raters)
        rater = cells - item * len(self.raters)
        return Ratings(
            item, rater, values, self.count, self.raters, subject=self.subject, condition=self.condition
        )


def _laid_out(data: RatingsLike, subject: Any, condition: Any) -> tuple[_Layout, Any]:
    if isinstance(data, Ratings):
        raise UserError(
            "These ratings are coded already. Give categories and subjects with the table itself."
        )
    groups = [subject, condition]
    if isinstance(data, Cells):
        return _from_cells(data, groups)
    if hasattr(data, "columns"):
        named = [group for group in groups if isinstance(group, str)]
        for name in named:
            if name not in data.columns:
                raise UserError(f"There is no column {name!r}. {suggestion(name, map(str, data.columns))}")
        groups = [data[group] if isinstance(group, str) else group for group in groups]
        if {"item", "rater", "value"} <= set(data.columns):
            return _long(data, groups)
        data = data.drop(columns=named) if named else data
        raters, shape, values = tuple(map(str, data.columns)), data.shape, _row_by_row(data)
    else:
        values = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
        shape = values.shape
        raters, values = _numbered(shape[-1] if shape else 0), values.ravel()
    if len(shape) != 2 or shape[1] < 2:
        raise UserError("Ratings need a row for each item and a column for each of two or more raters.")
    subject, condition = (_ids(group, shape[0]) for group in groups)
    return _Layout(raters, np.ones(shape[0]), subject, condition), values


def _from_cells(cells: Cells, groups: list[Any]) -> tuple[_Layout, Any]:
    items, raters = cells.shape
    subject, condition = (_ids(group, items) for group in groups)
    layout = _Layout(_numbered(raters), np.ones(items), subject, condition)
    at = cells.item * raters + cells.rater
    if items * raters > 4 * len(at):
        return replace(layout, cells=at), cells.value
    values = np.full(items * raters, np.nan)  # a full table is quicker, since like rows can be merged
    values[at] = cells.value
    return layout, values


def _numbered(raters: int) -> tuple[str, ...]:
    return tuple(str(number + 1) for number in range(raters))


def _row_by_row(frame: Any) -> Any:
    if all(isinstance(kind, np.dtype) for kind in frame.dtypes):
        return frame.to_numpy().ravel()
    # Text and categories are many times quicker in pandas' own arrays than as Python objects.
    stacked = pd.concat([column for _, column in frame.items()], ignore_index=True).array
    return stacked.take(np.arange(frame.size).reshape(frame.shape[::-1]).T.ravel())


def _long(frame: Any, groups: list[Any]) -> tuple[_Layout, Any]:
    (item, items), (rater, raters) = frame["item"].factorize(), frame["rater"].factorize()
    if len(frame) and min(item.min(), rater.min()) < 0:
        raise UserError("A row has no item or no rater. Fill it in, or leave the row out.")
    if len(raters) < 2:
        raise UserError("Agreement needs two or more raters.")
    per_item: list[Integers | None] = []
    for ids in (_ids(group, len(frame)) for group in groups):
        of_item = None
        if ids is not None:
            of_item = np.empty(len(items), dtype=np.intp)
            of_item[item] = ids
            if (clash := np.flatnonzero(of_item[item] != ids)).size:
                raise UserError(
                    f"Item {str(items[item[clash[0]]])!r} has more than one subject or condition. "
                    "Give each occasion an item name of its own."
                )
        per_item.append(of_item)
    cells = item * len(raters) + rater
    layout = _Layout(tuple(map(str, raters)), np.ones(len(items)), per_item[0], per_item[1], cells)
    return layout, frame["value"].array


def _ids(group: Any, rows: int) -> Integers | None:
    if group is None:
        return None
    ids: Integers = pd.factorize(
        group if hasattr(group, "dtype") else np.array(group, dtype=object, ndmin=1)
    )[0]
    if len(ids) != rows or (ids < 0).any():
        raise UserError("Subjects and conditions need one entry for each row, with none missing.")
    return ids


def _coded(values: Any) -> tuple[Integers, Any]:
    """Codes, with -1 for missing, and what each stands for. Small whole numbers are their own codes."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iu" and len(values):
        codes = values.astype(np.intp, copy=False)
        if (highest := codes.view(np.uintp).max()) < 16:  # seen unsigned, negative numbers are huge
            return codes, np.arange(int(highest) + 1)
    codes, names = pd.factorize(values)
    return codes, names


def _scale(found: list[Any], declared: Sequence[Any] | None) -> tuple[tuple[Any, ...], bool]:
    """The categories, and whether their order means anything."""
    if len(found if declared is None else declared) > MAX_CATEGORIES:
        raise UserError(f"There are over {MAX_CATEGORIES} categories. If they are measurements, say so.")
    if declared is None:
        try:
            return tuple(sorted(found, key=float)), all(isfinite(float(value)) for value in found)
        except TypeError, ValueError:
            return tuple(sorted(found, key=str)), len(found) <= 2
    known = set(declared)
    if len(known) < len(declared):
        raise UserError("A category is declared twice. List each one once.")
    for value in found:
        if value not in known:
            raise UserError(
                f"{value!r} is not one of the categories. {suggestion(str(value), map(str, declared))}"
            )
    return tuple(declared), True
