"""One column of text, held as its distinct texts, so that each is checked once however long the file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qcmonitor.config.tasks import spelling_key
from qcmonitor.errors import UserError
from qcmonitor.sources.words import quoted

Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Column:
    name: str
    texts: pa.Array
    """Distinct, never null, and each used by some cell. An empty cell is ""."""
    codes: Indices
    """For each cell, its index in `texts`."""
    positions: Indices
    """For each cell, its position in the table."""
    place: Callable[[int], str]
    """Where the user finds a position, such as "row 12"."""
    given_once: bool = False
    """An option or a setting stands in for the column."""

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, cells: Indices) -> Self:
        """A column of only these cells, given by their distinct indices in order."""
        if len(cells) == len(self):
            return self
        codes = self.codes[cells]
        used = np.zeros(len(self.texts), bool)
        used[codes] = True
        codes = (np.cumsum(used, dtype=np.int32) - 1)[codes]
        return replace(self, texts=self.texts.filter(used), codes=codes, positions=self.positions[cells])

    def respelt(self, texts: pa.Array | Sequence[str]) -> Self:
        """The same cells, with a new spelling for each distinct text."""
        spellings = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.string())
        if spellings.equals(self.texts):
            return self
        merged = spellings.dictionary_encode()
        return replace(self, texts=merged.dictionary, codes=merged.indices.to_numpy()[self.codes])

    def holding(self, cells: pa.Array) -> Self:
        """The same cells, with other content."""
        encoded = cells.dictionary_encode()
        return replace(self, texts=encoded.dictionary, codes=encoded.indices.to_numpy())

    def cells(self) -> pa.Array:
        return self.texts.take(self.codes)

    def matches(self, pattern: str) -> Flags:
        """For each distinct text, whether the pattern occurs in it."""
        return flags(pc.match_substring_regex(self.texts, pattern))

    def is_any_of(self, texts: Iterable[str]) -> Flags:
        """For each cell, whether it is one of these texts, whatever its letter case and spacing."""
        keys = set(map(spelling_key, texts))
        found: Flags = np.array([spelling_key(text) in keys for text in self.texts.to_pylist()], bool)
        return found.take(self.codes)

    def convert[T](self, read: Callable[[str], T]) -> list[T]:
        """Applies `read` to each distinct text. It raises ValueError with the remedy for a wrong one."""
        results = []
        faults: dict[int, str] = {}
        for index, text in enumerate(self.texts.to_pylist()):
            try:
                results.append(read(text))
            except ValueError as fault:
                faults[index] = str(fault)
                if len(faults) > 100:  # Enough to refuse the file, and each remedy takes time to work out.
                    break
        if faults:
            wrong = np.zeros(len(self.texts), bool)
            wrong[list(faults)] = True
            first = self.codes[wrong[self.codes].argmax()]
            self.refuse(wrong, faults[int(first)], at_least=len(faults) > 100)
        return results

    def check(self, wrong: Flags, remedy: str) -> None:
        """`wrong` has a flag for each distinct text."""
        if wrong.any():
            self.refuse(wrong, remedy)

    def refuse(self, wrong: Flags, remedy: str, *, at_least: bool = False) -> NoReturn:
        """Name the first cell that holds a wrong text, and count the others."""
        cells = np.flatnonzero(wrong[self.codes])
        text = self.texts[int(self.codes[cells[0]])].as_py()
        places = [self.place(int(position)) for position in self.positions[cells[:4]]]
        message = f"{places[0]}, column {self.name!r} {f'holds {quoted(text)}' if text else 'is empty'}: "
        if self.given_once:
            message = f"{places[0]} gives {quoted(text)}: "
        message += remedy if remedy.endswith((".", "?")) else f"{remedy}."
        if more := 0 if self.given_once else len(cells) - 1:
            count = f"{'At least ' if at_least else ''}{more:,} more {'has' if more == 1 else 'have'}"
            message += f" {count} this fault: {'; '.join(places[1:])}{'; ...' if more > 3 else '.'}"
        raise UserError(message)


def flags(array: pa.Array) -> Flags:
    return np.asarray(array.to_numpy(zero_copy_only=False), dtype=bool)
