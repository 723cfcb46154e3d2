"""CSV, TSV and their relatives, as people and spreadsheets save them."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qcmonitor.errors import UserError
from qcmonitor.sources import limits
from qcmonitor.sources.decoding import NAME_THE_ENCODING, UNREADABLE, Text
from qcmonitor.sources.tables.cell_text import tidy_headings
from qcmonitor.sources.tables.columns import Indices
from qcmonitor.sources.tables.header import ROWS_SEARCHED, find_header, only_data
from qcmonitor.sources.tables.table import Table
from qcmonitor.sources.words import quoted

_SEPARATORS = ",;\t|"
_EXCEL_HINT = re.compile(rb'"?sep=([^\r\n"\x80-\xff])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_SAMPLE = 1_000_000
_CELLS_AT_ONCE = 500_000
_LINE_ENDS = (b"\n", b"\r")

csv.field_size_limit(2**31 - 1)


def read_delimited(content: Text, expected: Collection[str]) -> Table:
    """Rows are numbered as a spreadsheet would number them."""
    hint = _EXCEL_HINT.match(content.utf8)
    text = content.utf8[hint.end() :] if hint else content.utf8
    sample = text[:_SAMPLE].decode(errors="ignore")  # It may end in the middle of a letter.
    separator = hint[1].decode() if hint else max(_SEPARATORS, key=lambda mark: _fit(sample, mark, expected))
    first_rows = _first_rows(sample, separator)
    if not first_rows:
        raise UserError("it is empty. Check that it was saved or copied in full.")
    _, header, headings = find_header(first_rows, expected)
    if content.has_unreadable_bytes and (garbled := [name for name in headings if UNREADABLE in name]):
        raise UserError(f"row {header + 1} has the heading {quoted(garbled[0])}: {NAME_THE_ENCODING}.")
    lines = (text.count(b"\n") or text.count(b"\r")) + (not text.endswith(_LINE_ENDS))
    limits.check_shape(lines - 1, len(headings))
    plain = lines * len(headings) <= 2 * len(text)  # Otherwise most rows must be short.
    if arrays := plain and _plain_columns(text, separator, header, len(headings), lines):
        rows: Indices = np.arange(len(arrays[0]), dtype=np.int32) + header + 2
    else:
        limits.check_shape(lines - 1, len(headings), limits.SHEET_CELLS)
        arrays, rows = _awkward_columns(text, separator, header, len(headings))
    table = Table(tidy_headings(headings), arrays, rows, decimal_comma_likely=separator == ";")
    table.has_unreadable_bytes = content.has_unreadable_bytes
    return only_data(table)


def _rows(lines: Iterable[str], separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    return list(islice(_rows(io.StringIO(sample, newline=""), separator), ROWS_SEARCHED))


def _fit(sample: str, separator: str, expected: Collection[str]) -> tuple[int, int, int]:
    """Greater for the separator that yields expected headings, and then rows of one width."""
    rows = _first_rows(sample, separator)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    limits.check_shape(0, width)
    return find_header(rows, expected).known if widths else 0, count, width


def _plain_columns(
    text: bytes, separator: str, header: int, width: int, lines: int
) -> list[pa.ChunkedArray] | None:
    """The quick way, for a file whose rows all have the same number of cells. None for any other."""
    has_quotes = b'"' in text
    if has_quotes and (text.count(b'"') % 2 or f'{separator} "'.encode() in text):
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows_after_names=header + 1, use_threads=False, block_size=1 << 23
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, ignore_empty_lines=False, newlines_in_values=has_quotes
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except ValueError, pa.ArrowException:
        return None
    # Arrow would let two stray quotation marks swallow the rows between them.
    trusted = table.num_rows == lines - header - 1 or (has_quotes and _is_well_quoted(text, separator))
    return list(table.columns) if trusted else None


def _is_well_quoted(text: bytes, separator: str) -> bool:
    """Whether each quotation mark that opens a cell is closed where that cell ends."""
    ends = rf"\x{ord(separator):02x}\r\n"
    cell = rf'(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?'
    buffers = [None, pa.py_buffer(np.array([0, len(text)], np.int64)), pa.py_buffer(text)]
    whole = pa.Array.from_buffers(pa.large_binary(), 1, buffers)  # one cell, without a copy of the text
    return bool(pc.match_substring_regex(whole, rf"\A{cell}(?:[{ends}]{cell})*\z")[0].as_py())


def _awkward_columns(
    text: bytes, separator: str, header: int, width: int
) -> tuple[list[pa.ChunkedArray], Indices]:
    """The slower way, for short rows and to name a row that is at fault. Also gives each row's number."""
    body = _body(text, separator, header, width)
    parts, numbers = [], array("q")
    while batch := list(islice(body, max(_CELLS_AT_ONCE // max(width, 1), 1000))):
        numbers.extend(number for number, _ in batch)
        rows = pa.array([row for _, row in batch], pa.list_(pa.string()))
        starts, lengths = rows.offsets.to_numpy()[:-1], rows.value_lengths().to_numpy()
        cells = (pa.array(starts + index, mask=lengths <= index) for index in range(width))
        parts.append([rows.values.take(positions).fill_null("") for positions in cells])
    arrays = [pa.chunked_array([part[index] for part in parts], pa.string()) for index in range(width)]
    return arrays, np.array(numbers, np.int64)


def _body(text: bytes, separator: str, header: int, width: int) -> Iterator[tuple[int, list[str]]]:
    """Each row below the header that is not blank, with its number."""
    unpadded = re.sub(f'" +(?=[{re.escape(separator)}\r\n]|$)'.encode(), b'"', text)
    lines = io.TextIOWrapper(io.BytesIO(unpadded), "utf-8", newline="")
    number, short = 0, dict[int, int]()
    try:
        for number, row in enumerate(_rows(lines, separator, strict=True), 1):
            if number <= header + 1 or not any(row):
                continue
            if len(row) > width and any(spare := [cell.strip() for cell in row[width:]]):
                raise UserError(
                    f"row {number} has {len(row)} cells, but the header has {width}; the spare one holds "
                    f"{quoted(max(spare, key=len))}. Put quotation marks round any cell that contains "
                    f"{separator!r}, or give the last column a heading."
                )
            if 1 < len(row) < width and not short:
                short[number] = len(row)
            yield number, row
    except csv.Error:
        raise UserError(
            f'row {number + 1} has a quotation mark (") that is not closed where its cell ends. '
            'Close it, or write "" for a quotation mark inside a quoted cell.'
        ) from None
    if number in short and not text.endswith(_LINE_ENDS):  # Only the last row is short.
        raise UserError(
            f"row {number} stops after {short[number]} of {width} cells, so the file seems cut short. "
            "Copy or export it again, or end the row with a line break if it is complete."
        )
