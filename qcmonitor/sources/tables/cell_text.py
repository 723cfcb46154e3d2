"""Any cell as text, in one spelling whatever saved it."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date, time
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qcmonitor.sources.spreadsheet import unguarded

OPTION_SEPARATOR = "|"
INVISIBLE = " \t\r\n\v\f\u00a0\u2007\u2009\u202f\u3000\u200b\u200e\u200f\u2060\ufeff\x1a"


def tidied(texts: pa.Array) -> pa.Array:
    """Without the differences that nobody can see, or a spreadsheet's quoting."""
    texts = pc.utf8_trim(texts, INVISIBLE)
    if not pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        texts = pa.array(map(_composed, texts.to_pylist()), pa.string())
    return unguarded(texts)


def _composed(text: str) -> str:
    full_width = re.fullmatch("[\uff01-\uff5e]+", text)
    return unicodedata.normalize("NFKC" if full_width else "NFC", text).replace("\u00a0", " ")


def tidy_headings(headings: Iterable[Any]) -> list[str]:
    return list(tidied(pa.array(map(cell_text, headings), pa.string())).to_pylist())


def as_text(array: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    try:
        if pa.types.is_timestamp(array.type) and array.type.tz:  # Arrow is ten times slower with the zone.
            in_utc = array.cast(pa.timestamp(array.type.unit)).cast(pa.string())
            array = pc.binary_join_element_wise(in_utc, "Z", "")
        return pc.fill_null(array.cast(pa.string()), "")
    except pa.ArrowNotImplementedError, pa.ArrowInvalid:
        return text_array(array.to_pylist())


def text_array(cells: Iterable[Any]) -> pa.Array:
    texts = [cell if type(cell) is str else cell_text(cell) for cell in cells]
    try:
        return pa.array(texts, pa.string())
    except UnicodeEncodeError:  # JSON may hold half of a character, as where an emoji was cut in two.
        return pa.array([text.encode(errors="replace") for text in texts], pa.string())


def cell_text(cell: Any) -> str:
    """A typed cell as a CSV file would spell it. A list is a set of options."""
    if cell is None or (isinstance(cell, float) and cell != cell):
        return ""
    if isinstance(cell, bool | np.bool_):
        return str(cell).lower()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(float(cell))
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, list | tuple | set | frozenset | np.ndarray):
        return OPTION_SEPARATOR.join(sorted(map(cell_text, cell))) or "none"
    return str(cell)
