"""Tables whose cells have types of their own: DataFrames, Parquet and SAS transport files."""

import hashlib
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from qcmonitor.errors import UserError
from qcmonitor.sources import limits
from qcmonitor.sources.tables.cell_text import as_text, text_array, tidy_headings
from qcmonitor.sources.tables.table import Table

_CELLS_AT_ONCE = 100_000


def read_frame(frame: pd.DataFrame) -> Table:
    """A named index counts as a column."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    limits.check_shape(*frame.shape)
    return _table(list(frame.columns), [_array(column) for _, column in frame.items()], len(frame))


def content_hash(table: Table) -> str:
    digest = hashlib.sha256(repr((table.headings, len(table))).encode())
    for array in table.arrays:
        for start in range(0, len(array), _CELLS_AT_ONCE):
            cells = pa.chunked_array(as_text(array[start : start + _CELLS_AT_ONCE])).combine_chunks()
            digest.update(
                pc.binary_join(pa.ListArray.from_arrays([0, len(cells)], cells), "\0")[0].as_buffer()
            )
            digest.update(b"\0")
    return digest.hexdigest()


def read_parquet(content: bytes) -> Table:
    try:
        described = pq.read_metadata(pa.BufferReader(content))
        limits.check_shape(described.num_rows, described.num_columns)
        size = sum(described.row_group(index).total_byte_size for index in range(described.num_row_groups))
        if size > limits.EXPANDED_BYTES:
            raise limits.expands_too_far()
        # As dictionaries, a text that is repeated a million times is held once.
        file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=described.schema.names)
        read = file.read(use_threads=False)
        read.validate(full=True)
        headings = read.column_names
    except pa.ArrowException, OSError, UnicodeError, KeyError:
        raise UserError("this Parquet file is damaged or cut short. Copy or export it again.") from None
    if sum(map(_size_as_text, read.columns)) > limits.EXPANDED_BYTES:
        raise limits.expands_too_far()
    return _table(headings, read.columns, read.num_rows)


def read_transport(content: bytes, encoding: str | None) -> Table:
    """SAS transport version 5, in which SDTM datasets are exchanged."""
    try:
        if len(content) % 80:
            raise EOFError
        with pd.read_sas(
            io.BytesIO(content), format="xport", encoding=encoding or "utf-8", iterator=True
        ) as file:
            # pandas takes blanks in the last row for padding, and would drop that row.
            file.nobs = -(-len(content[file.record_start :].rstrip(b" ")) // file.record_length)
            frame = file.read()
    except UnicodeError:
        raise UserError("its text is not in UTF-8. Set its source's `encoding`, or save it as CSV.") from None
    except Exception:  # A damaged header can raise almost anything.
        raise UserError(
            "it is damaged, or not SAS transport version 5. Export it again, or as CSV."
        ) from None
    numbers = frame.select_dtypes("number")
    frame[numbers.columns] = numbers.mask(numbers.abs() < 1e-78, 0)  # pandas reads zero as 5.4e-79
    return read_frame(frame)


def _size_as_text(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type):
        return 0
    lengths = (pc.binary_length(as_text(chunk.dictionary)).take(chunk.indices) for chunk in column.chunks)
    return sum(pc.sum(length, min_count=0).as_py() for length in lengths)


def _array(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    if column.dtype == object:  # Arrow would give cells of mixed kinds, or times in mixed zones, one type.
        return text_array(column.where(column.notna(), None))
    try:
        return pa.array(column, from_pandas=True)
    except pa.ArrowException:
        return _array(column.astype(object))


def _table(headings: list[str], arrays: list[pa.Array | pa.ChunkedArray], rows: int) -> Table:
    table = Table(tidy_headings(headings), arrays, np.arange(1, rows + 1))
    return table.without_blank_rows()
