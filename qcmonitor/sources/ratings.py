"""One question's answers by item and rater, for agreement statistics outside any study."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qcmonitor.config import Source
from qcmonitor.config.sources import DecimalMark
from qcmonitor.config.tasks import MOST_CATEGORIES, spelling_key
from qcmonitor.errors import UserError, suggestion
from qcmonitor.scales.base import is_blank
from qcmonitor.sources import limits
from qcmonitor.sources.cells.answers import without_blanks
from qcmonitor.sources.cells.categories import answer_counts, answer_key, observed_categories
from qcmonitor.sources.cells.identifiers import identifier, one_spelling_each
from qcmonitor.sources.cells.numbers import read_numbers, trailing_unit
from qcmonitor.sources.files import opened
from qcmonitor.sources.rater_columns import rater_columns
from qcmonitor.sources.tables.columns import Column, Indices
from qcmonitor.sources.tables.table import Table, heading_key
from qcmonitor.sources.words import listed, quoted
from qcmonitor.stats.inputs import Cells
from qcmonitor.words import count

_SETTLE = "Say which is the decimal mark with --decimal , or --decimal ."


@dataclass(frozen=True)
class Ratings:
    """Each value of `cells` is a measurement, or a position in `categories`.

    Items that nobody rated are left out. `subject` and `condition` hold a code from 0 for each item.
    """

    name: str
    cells: Cells
    items: tuple[str, ...]
    raters: tuple[str, ...]
    categories: tuple[str, ...]
    subject: NDArray[np.int64] | None
    condition: NDArray[np.int64] | None
    repeats: int
    """Ratings left out because that rater had already rated that item."""
    replicates: pd.DataFrame | None
    """Where there are repeats, every rating in file order: its `item` (by number), `rater` and `value`."""
    notes: tuple[str, ...]


def read_ratings(
    given: Path | pd.DataFrame,
    *,
    scale: str,
    categories: Sequence[str] | None = None,
    wide: bool = False,
    raters: Sequence[str] | None = None,
    subject: str | None = None,
    condition: str | None = None,
    task: str | None = None,
    decimal: DecimalMark | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Ratings:
    """From columns `item`, `rater` and `value` or, if `wide`, a column for each rater.

    `task` picks one task from a file that has several. Raters are in order of first appearance.
    """
    if scale == "continuous" and categories:
        raise UserError("A continuous scale has no categories. Leave them out, or use --scale ordinal.")
    groups = [name for name in (subject, condition) if name]
    expected = [*groups, *(raters or ())] if wide else ["item", "rater", "value", *groups]
    with opened(given, encoding) as file:
        table = file.table(Source(sheet=sheet), set(map(heading_key, expected)))
        notes = list(table.notes)
        rows = _rows_of_task(table, task)
        if wide:
            names, cells = _wide_cells(table, rows, raters or rater_columns(table, groups, scale, notes))
        else:
            names, cells = _long_cells(table, rows, raters, notes)
        scale_words = () if scale == "continuous" else _categories(cells, scale, categories, notes)
        if scale == "continuous":
            read = _measurements(cells, table, decimal)
        else:
            read = [_answers(column, scale_words) for column in cells]
        positions = np.concatenate([positions for positions, _ in read])
        if not len(positions):
            raise UserError("it holds no ratings. Check that the right columns were chosen.")
        if len(positions) > limits.ROWS:
            raise UserError(
                f"it holds {len(positions):,} ratings, and the limit is {limits.ROWS:,}. "
                "Choose fewer with --raters."
            )
        rated, row = np.unique_inverse(positions)
        items = _items(table, rated, wide)
        item, order = pd.factorize(items.codes)
        every = Cells(
            (len(order), len(names)),
            item[row],
            np.repeat(np.arange(len(names)), [len(at) for at, _ in read]),
            np.concatenate([numbers for _, numbers in read]),
        )
        first, replicates = _without_repeats(every), None
        if repeats := len(every.value) - len(first.value):
            columns = {"item": every.item, "rater": np.array(names)[every.rater], "value": every.value}
            replicates = pd.DataFrame(columns).iloc[np.argsort(positions)].reset_index(drop=True)
            notes.append(
                f"Left out {count(repeats, 'repeated rating')}: where a rater repeats an item, "
                "the first row counts."
            )
        return Ratings(
            name=file.name,
            cells=first,
            items=tuple(items.texts.take(order).to_pylist()),
            raters=tuple(names),
            categories=scale_words,
            subject=_group(table, subject, rated, item),
            condition=_group(table, condition, rated, item),
            repeats=repeats,
            replicates=replicates,
            notes=tuple(dict.fromkeys(notes)),
        )


def _rows_of_task(table: Table, task: str | None) -> Indices:
    if task is None and not table.has("task"):
        return np.arange(len(table))
    column = table.column("task")
    names = [name for name in column.texts.to_pylist() if name]
    if task is None and len(set(map(spelling_key, names))) > 1:
        raise UserError(f"it holds several tasks ({listed(names)}). Choose one with --task NAME.")
    if task is None:
        return np.arange(len(table))
    chosen = column.is_any_of([task])
    if not chosen.any():
        raise UserError(f"it has no task {task!r}. {suggestion(task, names)}")
    return np.flatnonzero(chosen)


def _wide_cells(table: Table, rows: Indices, raters: Sequence[str]) -> tuple[list[str], list[Column]]:
    cells = [table.column(name).take(rows) for name in raters]
    return _checked([column.name for column in cells]), cells


def _long_cells(
    table: Table, rows: Indices, raters: Sequence[str] | None, notes: list[str]
) -> tuple[list[str], list[Column]]:
    if lacking := [name for name in ("item", "rater", "value") if not table.has(name)]:
        raise UserError(
            f"it has no column {listed(lacking)}; its columns are {table.describe_headings()}. "
            "Head them item, rater and value or, if each rater has a column, add --wide."
        )
    values = table.column("value").take(rows)
    values = values.take(np.flatnonzero(values.matches(".")[values.codes]))
    who = one_spelling_each(identifier([table.column("rater").take(values.positions)]), raters or (), notes)
    who.check(who.matches("^$"), "a rating needs its rater. Fill it in on every row")
    present = who.texts.to_pylist()
    names = list(raters or [present[code] for code in pd.unique(who.codes)])
    if strangers := [name for name in names if name not in present]:
        raise UserError(f"it has no rating by {strangers[0]!r}. {suggestion(strangers[0], present)}")
    _checked(names)
    order = np.argsort(who.codes, kind="stable")
    by_rater = dict(zip(present, np.split(order, np.cumsum(np.bincount(who.codes))[:-1]), strict=False))
    return names, [values.take(by_rater[name]) for name in names]


def _checked(raters: list[str]) -> list[str]:
    if len(set(raters)) < len(raters):
        raise UserError(f"a rater is named twice among {listed(raters)}. Name each once.")
    if len(raters) < 2:
        found = f"only {quoted(raters[0])}" if raters else "no rater with a rating"
        raise UserError(f"agreement needs two raters, and there is {found}.")
    if len(raters) > limits.COLUMNS:
        raise UserError(
            f"it has {len(raters):,} raters, and the limit is {limits.COLUMNS:,}. Choose with --raters."
        )
    return raters


def _categories(
    cells: list[Column], scale: str, declared: Sequence[str] | None, notes: list[str]
) -> tuple[str, ...]:
    if declared:
        names = tuple(str(name).strip() for name in declared)
        if not all(names) or len(set(map(answer_key, names))) < len(names):
            raise UserError(f"the categories {listed(names)} hold a repeat or an empty name. Give each once.")
    else:
        observed = observed_categories(answer_counts(cells))
        names = observed.categories
        if scale == "ordinal" and not observed.ordered and 2 < len(names) <= MOST_CATEGORIES:
            raise UserError(
                f"the order of its grades ({listed(names)}) cannot be told from their names. "
                "Give them from lowest to highest with --categories=A,B,C."
            )
        if scale == "ordinal" or "none" in map(answer_key, names):
            notes.append(
                f"Took the scale to be {listed(names)}. --categories gives another, or unused grades."
            )
    if len(names) > MOST_CATEGORIES:
        raise UserError(
            f"it has {len(names):,} different answers, and a scale may have {MOST_CATEGORIES}. "
            "If they are measurements, use --scale continuous."
        )
    return names


def _measurements(
    cells: list[Column], table: Table, decimal: DecimalMark | None
) -> list[tuple[Indices, NDArray[np.float64]]]:
    """For each rater, the positions in the table that hold a rating, and the ratings."""
    cells = [without_blanks(column) for column in cells]
    units = {trailing_unit(text) for column in cells for text in column.texts[:1000].to_pylist()}
    unit = min(units) if len(units) == 1 else ""  # One that is written with every number changes nothing.
    read = read_numbers(cells, table, decimal=decimal, unit=unit, how_to_settle=_SETTLE)
    return [(column.positions, numbers) for column, numbers in zip(cells, read, strict=True)]


def _answers(cells: Column, categories: tuple[str, ...]) -> tuple[Indices, NDArray[np.float64]]:
    positions = {answer_key(category): position for position, category in enumerate(categories)}

    def position(text: str) -> float:
        if answer_key(text) not in positions and not is_blank(text):
            raise ValueError(f"it is not one of the categories. {suggestion(text, categories)}")
        return positions.get(answer_key(text), np.nan)

    values = np.array(cells.convert(position), np.float64)[cells.codes]
    return cells.positions[~np.isnan(values)], values[~np.isnan(values)]


def _items(table: Table, rows: Indices, wide: bool) -> Column:
    if wide:
        return table.numbered().take(rows)
    items = identifier([table.column("item").take(rows)])
    items.check(items.matches("^$"), "a rating needs its item. Fill it in on every row")
    return items


def _without_repeats(every: Cells) -> Cells:
    """Each rater's first rating of an item is kept."""
    first = np.unique(every.rater * every.shape[0] + every.item, return_index=True)[1]
    return Cells(every.shape, every.item[first], every.rater[first], every.value[first])


def _group(table: Table, name: str | None, rows: Indices, item: Indices) -> NDArray[np.int64] | None:
    if name is None:
        return None
    column = identifier([table.column(name).take(rows)])
    column.check(column.matches("^$"), "fill it in on every row that has a rating")
    codes = np.asarray(pd.factorize(column.codes)[0], np.int64)
    of_item = codes[np.unique(item, return_index=True)[1]]
    if len(strays := np.flatnonzero(of_item[item] != codes)):
        stray = column.take(strays)
        stray.refuse(
            np.ones(len(stray.texts), bool),
            "an earlier row gives this item another. Each measurement occasion needs an item name of its own",
        )
    return of_item
