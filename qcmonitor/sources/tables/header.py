"""Which row of a sheet or text file is the header, and which others are not data."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import NamedTuple

import pyarrow.compute as pc

from qcmonitor.sources.tables.cell_text import as_text
from qcmonitor.sources.tables.headings import likeness
from qcmonitor.sources.tables.table import Table, heading_key

ROWS_SEARCHED = 50

_NUMERIC = re.compile(r"[\d\s.,:/+\-TZ]*\d[\d\s.,:/+\-TZ]*")
_UNIT = re.compile(r"[-–]|[(\[].*[)\]]|[µumcdk]?[mlLg][23²³]?|%|HU|°|units?")
_SUMMARY = re.compile(r"(?i)(?:(?:grand )?totals?|sum|mean|average|median|sd|std ?dev):?")
_FIGURE = re.compile(r"(?!\d+[-.]\d+[-.]\d+$)[\d\s.,%+-]+")  # and no date
_MOST_SUMMARIES = 5


class Header(NamedTuple):
    known: int
    """How many of its headings were expected."""
    row: int
    """From 0."""
    headings: Sequence[str] = ()


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> Header:
    """The row with the most expected headings (as `heading_key`), or else the first that spans the table."""
    rows = _with_groups_joined(rows[:ROWS_SEARCHED])
    known = [len({heading_key(cell) for cell in row if len(cell) < 200} & {*expected}) for row in rows]
    if max(known, default=0) >= 2:
        header = known.index(max(known))
        return Header(known[header], header, rows[header])
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled), default=0)
    spanning = [index for index, cells in enumerate(filled) if 2 * len(cells) > widest]
    if not spanning:
        return Header(0, 0, rows[0] if rows else ())
    header = spanning[0]
    for below in spanning[1:]:  # A line such as "Study, HTT" can span a narrow table.
        cells = filled[below]
        wordy = len(set(cells)) == len(cells) and not any(map(_NUMERIC.fullmatch, cells))
        unnamed_index = not rows[header][0].strip() and len(filled[header]) == widest - 1
        if wordy and len(cells) > len(filled[header]) and not unnamed_index:
            header = below
        elif len(cells) != len(filled[header]) or not wordy or len(cells) == widest:
            break
    return Header(known[header], header, rows[header])


def _with_groups_joined(rows: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """Where Reader 1 and Reader 2 each span Grade and Size, the lower row becomes Reader 1 Grade..."""
    for index, (upper, lower) in enumerate(pairwise(rows)):
        if any(map(_NUMERIC.fullmatch, lower)):
            continue
        starts = [at for at, cell in enumerate(upper) if cell.strip()]
        spans = {
            start: tuple(filter(None, lower[start:stop])) for start, stop in pairwise([*starts, len(lower)])
        }
        groups = {start: under for start, under in spans.items() if len(set(under)) > 1}
        if len(groups) < 2 or len(set(groups.values())) > 1:
            continue
        joined = [cell or "".join(upper[at : at + 1]) for at, cell in enumerate(lower)]
        for start, under in groups.items():
            joined[start : start + len(under)] = [f"{upper[start].strip()} {cell.strip()}" for cell in under]
        return [*[()] * (index + 1), joined, *rows[index + 2 :]]
    return rows


def only_data(table: Table) -> Table:
    """Without blank rows, a row of units under the header, or totals and means at the foot."""
    table = table.without_blank_rows()
    if len(table) < 2:
        return table

    def cells(position: int) -> list[str]:
        return [as_text(array[position : position + 1])[0].as_py().strip() for array in table.arrays]

    pairs = [(cell, below) for cell, below in zip(cells(0), cells(1), strict=True) if cell]
    are_units = all(_UNIT.fullmatch(cell) for cell, _ in pairs) and any(
        _NUMERIC.fullmatch(b) for _, b in pairs
    )
    spare = {0: "units"} if are_units else {}
    for position in range(len(table) - 1, max(len(table) - 1 - _MOST_SUMMARIES, 0), -1):
        label, *figures = filter(None, cells(position))
        sums = figures and all(map(_FIGURE.fullmatch, figures))
        if not _SUMMARY.fullmatch(label) or not sums or _is_a_read(table, position):
            break
        spare[position] = repr(label)
    table.notes += [f"Left out {table.place(position)} ({what})." for position, what in sorted(spare.items())]
    return table.without(list(spare)) if spare else table


def _is_a_read(table: Table, position: int) -> bool:
    """SD may be someone's initials, and Total an item: the row then names a rater who has other rows."""
    for heading, array in zip(table.headings, table.arrays, strict=True):
        if likeness(heading, "rater") and (rater := as_text(array)[position]).as_py().strip():
            return bool(pc.sum(pc.equal(as_text(array), rater)).as_py() > 1)
    return False
