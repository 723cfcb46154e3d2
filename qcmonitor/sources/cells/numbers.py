"""Numbers as people write them. A spelling with two readings is refused, never guessed."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qcmonitor.config.sources import DecimalMark
from qcmonitor.sources.tables.columns import Column, flags
from qcmonitor.sources.tables.table import Table

LARGEST = 1e15

_PLAIN = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
# 1,234 or 1.234, whose mark may be decimal or may separate thousands
_EITHER = r"^[+-]?[1-9]\d{{0,2}}[{0}]\d{{3}}$"
# 1,234,567.8, or the Indian 12,34,567
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}(?:(?:[{0}]\d{{3}})+|(?:,\d\d)+,\d{{3}})(?:[{1}]\d*)?$"
_WITH_UNIT = re.compile(r"[+-]?[\d.,]+ ?([^\d\s.,+-].{0,11})")


def read_numbers(
    columns: Sequence[Column],
    table: Table,
    *,
    decimal: DecimalMark | None,
    unit: str = "",
    how_to_settle: str,
) -> list[NDArray[np.float64]]:
    """The number in each cell. No cell may be blank, and together they must show their decimal mark."""
    spellings = [column.texts for column in columns]
    if decimal == "," or table.decimal_comma_likely or not all(one.matches(_PLAIN).all() for one in columns):
        spellings = [_bare(texts, unit) for texts in spellings]
        if decimal is None:
            decimal, doubtful = _decimal_mark(pa.concat_arrays(spellings), table.decimal_comma_likely)
            for column, texts in zip(columns, spellings, strict=True) if doubtful else ():
                column.check(
                    flags(pc.match_substring_regex(texts, _EITHER.format(doubtful))),
                    f"its mark may be a decimal one or may separate thousands. {how_to_settle}",
                )
        spellings = [_with_points(texts, decimal) for texts in spellings]
    return [_parsed(column, texts, unit) for column, texts in zip(columns, spellings, strict=True)]


def _parsed(column: Column, texts: pa.Array, unit: str) -> NDArray[np.float64]:
    wrong = ~flags(pc.match_substring_regex(texts, _PLAIN))
    if wrong.any():
        first = column.texts[int(column.codes[wrong[column.codes].argmax()])].as_py()
        column.refuse(wrong, _remedy(first, unit))
    numbers = np.asarray(texts.cast(pa.float64()).to_numpy(), dtype=np.float64) + 0.0  # -0 is 0
    column.check(~(np.abs(numbers) <= LARGEST), "no measurement is this large; correct it")
    return np.asarray(numbers[column.codes], float)


def trailing_unit(text: str) -> str:
    found = _WITH_UNIT.fullmatch(text)
    return found[1] if found and not re.match(r"[eE][+-]?\d", found[1]) else ""


def _bare(texts: pa.Array, unit: str) -> pa.Array:
    """Without the unit, a typographic minus, or spaces and apostrophes between thousands."""
    if unit:
        literal = "".join(f"\\x{{{ord(letter):x}}}" for letter in unit)
        texts = pc.replace_substring_regex(texts, rf"(?i)\s*{literal}$", "")
    texts = pc.replace_substring_regex(texts, "^[−–]", "-")
    spaced = pc.match_substring_regex(texts, r"^[+-]?\d{1,3}(?:[ \x{202f}\x{2009}'’]\d{3})+(?:[.,]\d*)?$")
    return pc.if_else(spaced, pc.replace_substring_regex(texts, r"[ \x{202f}\x{2009}'’]", ""), texts)


def _decimal_mark(texts: pa.Array, comma_likely: bool) -> tuple[DecimalMark, str]:
    """The mark, and those marks that stay in doubt in spellings such as 1,234 and 1.234."""
    telling = texts.filter(pc.invert(pc.match_substring_regex(texts, _EITHER.format(".,"))))

    def shown(pattern: str, among: pa.Array = telling) -> bool:
        return bool(pc.any(pc.match_substring_regex(among, pattern)).as_py())

    points = shown(r"^[^.]*\.\d+(?:[eE].*)?$|^[\d+-]+,\d+,")
    commas = shown(r"^[^,]*,\d+(?:[eE].*)?$|^[\d+-]+\.\d+\.")
    # Among 1.5 and 2.25, a 1,234 is more likely typed with the wrong mark than a thousand times as large.
    large = shown(r"^[+-]?(?:\d{3}|\d+[.,]\d{3}[.,])")
    if points and commas:
        return ".", ".,"
    if points:
        return ".", "" if large else ","
    if commas:
        return ",", "" if large else "."
    if not comma_likely:
        return ".", ","
    return (",", ".") if shown(r"^[+-]?\d{1,3}$") or shown(",", texts) else (".", "")


def _with_points(texts: pa.Array, decimal: DecimalMark) -> pa.Array:
    thousands = "." if decimal == "," else ","
    grouped = pc.match_substring_regex(texts, _GROUPED.format(thousands, decimal))
    texts = pc.if_else(grouped, pc.replace_substring(texts, thousands, ""), texts)
    return pc.replace_substring(texts, ",", ".")


def _remedy(text: str, unit: str) -> str:
    if found := trailing_unit(text):
        if unit:
            return f"this is not a number in the task's unit, {unit}; convert it"
        return f'write the number alone or, in a study, give its task `unit = "{found}"`'
    return "this is not a number. Write one such as 12.5, or leave the cell empty for no answer"
