"""What every format is read into: named columns of text, and where the user finds each row."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qcmonitor.errors import UserError, suggestion
from qcmonitor.sources import limits
from qcmonitor.sources.decoding import NAME_THE_ENCODING, UNREADABLE
from qcmonitor.sources.tables.cell_text import (
    INVISIBLE,
    as_text,
    text_array,
    tidied,
    tidy_headings,
)
from qcmonitor.sources.tables.columns import Column, Indices, flags
from qcmonitor.sources.words import listed

# Columns that a source may name beside a table's own.
ROW = "(row)"  # 1 for the first row of data, 2 for the next
FILE = "(file)"  # the file's name, without its ending
FOLDER = "(folder)"
SHEET = "(sheet)"


_SAMPLE = 10_000
_UTF8_MISREAD = r"[ÂÃÄÅ][^\x00-\x7fÀ-ÿ]|â€"  # as Windows-1252 shows a Latin letter or a curly quote
_JOINED_FILES = "the file is partly in UTF-8 and partly not, as when files are joined. Save each part alike"


def heading_key(heading: str) -> str:
    """The same for `labelled_at`, `Labelled At` and `labeledAt`."""
    plain = unicodedata.normalize("NFKC", heading).casefold()
    return re.sub(r"[\s_\-\ufeff\u200b]", "", plain).replace("labeled", "labelled")


@dataclass
class Table:
    headings: list[str]
    arrays: list[pa.Array | pa.ChunkedArray]
    rows: Indices
    """The number of each row as the user sees it."""
    unit: str = "row"
    places: Sequence[str] | None = None
    """Each row's place in words, for formats in which a number would not lead the user to it."""
    decimal_comma_likely: bool = False
    has_unreadable_bytes: bool = False
    """If so, a column that holds any is refused when it is asked for. The others are safe to read."""
    encoding_assumed: bool = False
    notes: list[str] = field(default_factory=list)
    attachments: dict[str, bytes] = field(default_factory=dict)
    constants: Mapping[str, str] = field(default_factory=dict)
    """Further columns, each with one text throughout, such as the parts of the file's name."""

    def __len__(self) -> int:
        return len(self.rows)

    def place(self, position: int) -> str:
        return f"{self.unit} {self.rows[position]}" if self.places is None else self.places[position]

    def has(self, name: str) -> bool:
        return name == ROW or name in self.constants or heading_key(name) in self._indices

    def column(self, name: str, *, merge: bool = True) -> Column:
        """Without `merge`, equal texts may stay apart, which is quicker where few repeat."""
        if name == ROW and ROW not in self.headings:
            return self.numbered()
        alike = self._indices.get(heading_key(name), [])
        found = [index for index in alike if self.headings[index] == name] or alike
        if not found and name in self.constants:
            return self.constant(name, self.constants[name])
        if not found:
            raise UserError(f"there is no column {name!r}. {suggestion(name, filter(None, self.headings))}")
        if not all(self.arrays[index].equals(self.arrays[found[0]]) for index in found[1:]):
            numbers = " and ".join(str(index + 1) for index in found[:5])
            raise UserError(f"columns {numbers} are all headed {name!r}, and differ. Rename or remove one.")
        column = self._column(self.headings[found[0]], self.arrays[found[0]], merge)
        if self.has_unreadable_bytes:
            column.check(column.matches(UNREADABLE), NAME_THE_ENCODING)
        if self.encoding_assumed:
            column.check(column.matches(_UTF8_MISREAD), _JOINED_FILES)
        return column

    def numbered(self) -> Column:
        return self._column(ROW, pa.array(np.arange(1, len(self) + 1)))

    def constant(self, name: str, text: str) -> Column:
        """A column with the same text in every row."""
        texts = pa.array([text][: len(self)], pa.string())
        return Column(name, texts, np.zeros(len(self), np.int32), self._positions, self.place)

    def with_constants(self, constants: Mapping[str, str]) -> Table:
        return replace(self, constants={**self.constants, **constants})

    def without_blank_rows(self) -> Table:
        """Also drops rows that repeat the header, as where files were joined.

        It keeps those under headings such as 1, 2 or A, B, where they are more likely to hold ratings.
        """
        spare = self._rows_holding([""] * len(self.headings))
        if any(heading[1:] and not heading.isdecimal() for heading in self.headings):
            spare = np.union1d(spare, self._rows_holding(self.headings))
        return self.without(spare) if len(spare) else self

    def without(self, positions: Sequence[int] | Indices) -> Table:
        kept = np.delete(np.arange(len(self)), positions)
        places = None if self.places is None else [self.places[position] for position in kept.tolist()]
        return replace(self, arrays=[a.take(kept) for a in self.arrays], rows=self.rows[kept], places=places)

    def describe_headings(self) -> str:
        return listed([heading for heading in self.headings if heading], 20)

    def _rows_holding(self, texts: Sequence[str]) -> Indices:
        rows = np.arange(len(self))
        for text, array in zip(texts, self.arrays, strict=True):
            cells = pc.utf8_trim(as_text(array if len(rows) == len(self) else array.take(rows)), INVISIBLE)
            rows = rows[flags(pc.equal(cells, text))]
            if not len(rows):
                break
        return rows

    @cached_property
    def _indices(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, heading in enumerate(self.headings):
            indices.setdefault(heading_key(heading), []).append(index)
        return indices

    @cached_property
    def _positions(self) -> Indices:
        return np.arange(len(self), dtype=np.int32)

    def _column(self, name: str, array: pa.Array | pa.ChunkedArray, merge: bool = True) -> Column:
        cells = as_text(array)
        if not merge and len(cells) > _SAMPLE and len(cells[:_SAMPLE].unique()) > _SAMPLE / 4:
            cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
            return Column(name, tidied(cells), self._positions, self._positions, self.place)
        encoded = cells.dictionary_encode()
        if isinstance(encoded, pa.ChunkedArray):
            encoded = encoded.combine_chunks()
        column = Column(name, encoded.dictionary, encoded.indices.to_numpy(), self._positions, self.place)
        return column.respelt(tidied(column.texts))


def table_of_records(
    records: Sequence[Mapping[str, Any]], *, headings: Sequence[str] = (), **details: Any
) -> Table:
    """A column for each of the headings, and for each other key that a record has."""
    headings = list(dict.fromkeys(chain(headings, *records)))
    limits.check_shape(len(records), len(headings), limits.SHEET_CELLS)
    arrays = [text_array([record.get(heading) for record in records]) for heading in headings]
    details.setdefault("rows", np.arange(1, len(records) + 1))
    return Table(tidy_headings(headings), arrays, **details)
