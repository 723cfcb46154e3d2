"""Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from qcmonitor.errors import UserError, suggestion
from qcmonitor.sources import limits
from qcmonitor.sources.tables.cell_text import cell_text, text_array, tidy_headings
from qcmonitor.sources.tables.header import ROWS_SEARCHED, Header, find_header, only_data
from qcmonitor.sources.tables.headings import likeness
from qcmonitor.sources.tables.table import ROW, SHEET, Table, heading_key
from qcmonitor.sources.words import listed


@dataclass(frozen=True)
class _Sheet:
    name: str
    header: Header
    headings: list[str]
    body: list[list[Any]]

    @property
    def keys(self) -> set[str]:
        return {heading_key(heading) for heading in self.headings if heading}

    def continues(self, other: _Sheet, expected: Collection[str]) -> bool:
        """Whether both sheets are parts of one table. One may have a column of remarks that the other lacks,
        or any further column if both name the rater.
        """
        shared = self.keys & other.keys & {*expected}
        if len(shared) > 2 and any(likeness(key, "rater") for key in shared):
            return True
        return all(likeness(key, "remark") for key in self.keys ^ other.keys)


def read_workbook(content: bytes, sheet: str | None, expected: Collection[str]) -> Table:
    """The named sheet, or else the likeliest visible one and any others that continue it."""
    sheets = [_sheet(name, rows, expected) for name, rows in _cells(content, sheet).items() if rows]
    if not sheets:
        raise UserError(f"{f'sheet {sheet!r}' if sheet else 'every visible sheet'} is empty.")
    best = max(sheets, key=lambda one: (one.header.known, len(one.body) * (len(one.keys) > 1)))
    alike = [one for one in sheets if one.continues(best, expected)]
    table = _stacked(alike)
    if len(sheets) > 1:
        unread = [one.name for one in sheets if one not in alike]
        table.notes.append(
            f"Read the sheet{'s' if alike[1:] else ''} {listed([one.name for one in alike])}"
            f"{f', and not {listed(unread)}' if unread else ''}. A source's `sheet` setting picks one."
        )
    return table.with_constants({SHEET: best.name})


def _cells(content: bytes, wanted: str | None) -> dict[str, list[list[Any]]]:
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            _check_archive(zipfile.ZipFile(io.BytesIO(content)))
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        if wanted and wanted not in book.sheet_names:
            raise UserError(f"it has no sheet {wanted!r}. {suggestion(wanted, book.sheet_names)}")
        visible = [
            sheet.name
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        return {name: _rows(book, name) for name in ([wanted] if wanted else visible)}
    except calamine.PasswordError:
        raise UserError("it is protected by a password. Save a copy without one.") from None
    except UserError, KeyboardInterrupt, SystemExit:
        raise
    except BaseException:  # A fault in calamine arrives as a panic, which is not an Exception.
        raise UserError(
            "it is damaged, or is not a workbook. Open it in a spreadsheet and save it again as .xlsx or CSV."
        ) from None


def _check_archive(archive: zipfile.ZipFile) -> None:
    if sum(member.file_size for member in archive.infolist()) > limits.EXPANDED_BYTES:
        raise limits.expands_too_far()
    if not {"[Content_Types].xml", "content.xml"} & set(archive.namelist()):
        raise UserError("it is a zip archive. Unpack it, and import the files inside.")
    for name in archive.namelist():
        _check_span(archive.read(name))  # Reading also shows that the sizes above are true.


def _check_span(sheet: bytes) -> None:
    """calamine makes room for every cell up to the last, so one stray far cell could exhaust memory."""
    columns = {match[1] for match in re.finditer(rb' r=["\']([A-Z]{2,})\d', sheet)}
    letters = max(columns, key=lambda name: (len(name), name), default=b"Z")
    width = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(letters[:9])))
    rows = re.findall(rb' r=["\'][A-Z]*(\d{%d,18})' % (5 if columns else 7), sheet)
    limits.check_shape(max(map(int, rows), default=0), width, limits.SHEET_CELLS)


def _rows(book: calamine.CalamineWorkbook, name: str) -> list[list[Any]]:
    """A cell that is merged down several rows, as an item's often is, holds for each of them."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    if sheet.end is None:
        return []
    limits.check_shape(sheet.end[0] + 1, sheet.end[1] + 1, limits.SHEET_CELLS)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    spans = [(top, min(bottom + 1, len(rows)), left) for (top, left), (bottom, _) in merged]
    if sum(max(stop - top, 0) for top, stop, _ in spans) > len(rows) * len(rows[0]):
        raise ValueError("merged cells overlap")
    for top, stop, left in spans:
        for row in rows[top + 1 : stop] if left < len(rows[0]) else ():
            row[left] = rows[top][left]
    return [[cell.value if type(cell) is calamine.CellError else cell for cell in row] for row in rows]


def _sheet(name: str, rows: list[list[Any]], expected: Collection[str]) -> _Sheet:
    header = find_header([list(map(cell_text, row)) for row in rows[:ROWS_SEARCHED]], expected)
    return _Sheet(name, header, tidy_headings(header.headings), rows[header.row + 1 :])


def _stacked(sheets: list[_Sheet]) -> Table:
    tables = [_table(sheet, named=len(sheets) > 1) for sheet in sheets]
    if len(tables) == 1:
        return tables[0]
    headings = list({heading_key(name): name for table in tables[::-1] for name in table.headings}.values())
    headings = list(filter(None, headings))

    def cells(table: Table, name: str) -> pa.Array:
        return (table.column(name) if table.has(name) else table.constant(name, "")).cells()

    return Table(
        [*headings, SHEET, ROW],
        [
            *(pa.concat_arrays([cells(table, name) for table in tables]) for name in headings),
            text_array(one.name for one, table in zip(sheets, tables, strict=True) for _ in table.rows),
            pa.concat_arrays([table.numbered().cells() for table in tables]),
        ],
        np.concatenate([table.rows for table in tables]),
        places=[table.place(position) for table in tables for position in range(len(table))],
        notes=[note for table in tables for note in table.notes],
    )


def _table(sheet: _Sheet, *, named: bool) -> Table:
    arrays = [text_array(row[index] for row in sheet.body) for index in range(len(sheet.headings))]
    rows = np.arange(len(sheet.body)) + sheet.header.row + 2
    return only_data(Table(sheet.headings, arrays, rows, f"sheet {sheet.name!r}, row" if named else "row"))
