"""CSV that a spreadsheet can open without running anything, and that import reads back exactly."""

from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_RUNS = r"'*(?:[\t\r]|\s*[=+\-@])"
_SPLITS = r'[",;\t\r\n]'  # some spreadsheets start a new cell at a semicolon or a tab
_NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_ROWS_AT_ONCE = 200_000


def write_csv(frame: pd.DataFrame, target: Path | str | IO[bytes] | IO[str], *, header: bool = True) -> None:
    """UTF-8, to a path or to an open file of either kind. Times with a zone are written in ISO 8601."""
    if isinstance(target, Path | str):
        with Path(target).open("wb") as file:
            return write_csv(frame, file, header=header)
    file_of_either_kind: Any = target

    def write(lines: pa.Array) -> None:
        text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0]
        for part in (text, pa.scalar("\n")):
            file_of_either_kind.write(part.as_py() if hasattr(target, "encoding") else part.as_buffer())

    if header:
        write(pa.array([",".join(_fields(pd.Series([str(name) for name in frame.columns])).to_pylist())]))
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        fields = [_fields(column) for _, column in frame.iloc[start : start + _ROWS_AT_ONCE].items()]
        write(pc.binary_join_element_wise(*fields, ",", null_handling="replace"))
    return None


def unguarded(texts: pa.Array) -> pa.Array:
    """Without the `'` that `write_csv` adds, or the ="..." in which other programs wrap identifiers."""
    if not pc.any(pc.or_(pc.starts_with(texts, "'"), pc.starts_with(texts, '="'))).as_py():
        return texts
    texts = pc.replace_substring_regex(texts, r'^="([^"]*)"$', r"\1")
    return pc.if_else(pc.match_substring_regex(texts, f"^'{_RUNS}"), pc.utf8_slice_codeunits(texts, 1), texts)


def _fields(column: pd.Series) -> pa.Array:
    if pd.api.types.is_numeric_dtype(column):
        return _array(column).cast(pa.string())
    if isinstance(column.dtype, pd.StringDtype):
        return _guarded(_array(column).cast(pa.string()))
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.DatetimeIndex):
        texts = _times(distinct)
    else:
        texts = _guarded(_array(distinct.astype(str)).cast(pa.string()))
    return texts.take(pa.array(codes, mask=codes < 0))


def _array(values: pd.Series | pd.Index) -> pa.Array:
    array = pa.array(values, from_pandas=True)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _times(times: pd.DatetimeIndex) -> pa.Array:
    texts = pc.binary_replace_slice(
        pa.array(times.tz_localize(None).as_unit("us")).cast(pa.string()), 10, 11, "T"
    )
    texts = pc.if_else(
        times.as_unit("us").asi8 % 1_000_000 == 0, pc.binary_replace_slice(texts, 19, 26, ""), texts
    )
    if times.tz is None:
        return texts
    codes, offsets = pd.factorize((times.tz_localize(None) - times.tz_convert(None)) // pd.Timedelta("1min"))
    zones = [f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" if m else "Z" for m in offsets]
    return pc.binary_join_element_wise(texts, pa.array(zones, pa.string()).take(codes), "")


def _guarded(texts: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(texts, f"^{_RUNS}|{_SPLITS}")).as_py():
        return texts
    runs = pc.and_not(pc.match_substring_regex(texts, f"^{_RUNS}"), pc.match_substring_regex(texts, _NUMBER))
    texts = pc.if_else(runs, pc.binary_join_element_wise("'", texts, ""), texts)
    wrapped = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, _SPLITS), wrapped, texts)
