"""CSV, TSV and their relatives, as people and spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.csv

from qcmonitor.errors import UserError
from qcmonitor.sources import limits
from qcmonitor.sources.tables.columns import Indices, quoted
from qcmonitor.sources.tables.header import ROWS_SEARCHED, find_header, only_data
from qcmonitor.sources.tables.table import Table, check_shape, tidy_headings

_SEPARATORS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_SAMPLE = 1_000_000

csv.field_size_limit(2**31 - 1)


def read_delimited(text: str, expected: Collection[str]) -> Table:
    """Rows are numbered as a spreadsheet would number them."""
    hint = _EXCEL_HINT.match(text)
    if hint:
        text = text[hint.end() :]
    sample = text[:_SAMPLE]
    separator = hint[1] if hint else max(_SEPARATORS, key=lambda mark: _fit(sample, mark, expected))
    first_rows = _first_rows(sample, separator)
    if not first_rows:
        raise UserError("it is empty. Check that it was saved or copied in full.")
    _, header, headings = find_header(first_rows, expected)
    lines = (text.count("\n") or text.count("\r")) + (not text.endswith(("\n", "\r")))
    check_shape(lines - 1, len(headings))
    one_line_each = not re.search("[\r\n]", "".join(chain(*first_rows[: header + 1])))
    plain = one_line_each and lines * len(headings) <= 2 * len(text)
    arrays = _plain_columns(text, separator, header, len(headings), lines) if plain else None
    rows: Indices = np.arange(header + 2, lines + 1)
    if arrays is None:
        arrays, rows = _awkward_columns(text, separator, header, len(headings))
    table = Table(tidy_headings(headings), arrays, rows, decimal_comma_likely=separator == ";")
    return only_data(table)


def _rows(text: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    return list(islice(_rows(sample, separator), ROWS_SEARCHED))


def _fit(sample: str, separator: str, expected: Collection[str]) -> tuple[int, int, int]:
    """Greater for the separator that yields expected headings, and then rows of one width."""
    rows = _first_rows(sample, separator)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, count = widths.most_common(1)[0] if widths else (0, 0)
    check_shape(0, width)
    return find_header(rows, expected).known if widths else 0, count, width


def _plain_columns(
    text: str, separator: str, header: int, width: int, lines: int
) -> list[pa.ChunkedArray] | None:
    """The quick way, for a file with one row a line and the same number of cells in each."""
    if '"' in text and (text.count('"') % 2 or f'{separator} "' in text):
        return None
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows_after_names=header + 1, use_threads=False, block_size=1 << 23
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except (ValueError, pa.ArrowException):
        return None
    return list(table.columns) if table.num_rows == lines - header - 1 else None


def _awkward_columns(text: str, separator: str, header: int, width: int) -> tuple[list[pa.Array], Indices]:
    """For short rows and line breaks inside cells, and to name the row at fault. Also gives row numbers."""
    body: dict[int, list[str]] = {}
    number = 0
    unpadded = re.sub(f'" +(?=[{re.escape(separator)}\r\n]|$)', '"', text)
    try:
        for number, row in enumerate(_rows(unpadded, separator, strict=True), 1):
            if number > header + 1 and any(row):
                body[number] = row
    except csv.Error:
        raise UserError(
            f'row {number + 1} has a quotation mark (") that is not closed where its cell ends. '
            'Close it, or write "" for a quotation mark inside a quoted cell.'
        ) from None
    check_shape(len(body), width, limits.SHEET_CELLS)
    for long, row in body.items():
        if len(row) > width and any(extra := [cell.strip() for cell in row[width:]]):
            raise UserError(
                f"row {long} has {len(row)} cells, but the header has {width}; the spare one holds "
                f"{quoted(max(extra, key=len))}. Put quotation marks round any cell that contains "
                f"{separator!r}, or give the last column a heading."
            )
    short = [at for at, row in body.items() if 1 < len(row) < width]
    if short == [number] and not text.endswith(("\n", "\r")):
        raise UserError(
            f"row {number} stops after {len(body[number])} of {width} cells, so the file seems cut short. "
            "Copy or export it again, or end the row with a line break if it is complete."
        )
    columns = zip_longest([""] * width, *(row[:width] for row in body.values()), fillvalue="")
    return [pa.array(column[1:], pa.string()) for column in columns], np.fromiter(body, np.int64)
