"""Keeps the long columns of a very large task in temporary files, so that only the parts in use take memory.

The files have no name, and vanish with their columns or with the process.
"""

import mmap
import tempfile
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qcmonitor.errors import UserError

LONGEST_IN_MEMORY = 2_000_000  # rows
LONGEST_HELD = 200_000
_WRITTEN_AT_ONCE = 100_000
_maps: weakref.WeakValueDictionary[int, mmap.mmap] = weakref.WeakValueDictionary()


def paged(column: NDArray[Any]) -> NDArray[Any]:
    """The column itself where it is short, and otherwise a copy on disk that is used in the same way."""
    return column if len(column) <= LONGEST_IN_MEMORY else _on_disk([column])[0]


def paged_zeros(length: int, kind: np.dtype[Any]) -> NDArray[Any]:
    """A long column of them is never in memory whole."""
    if length <= LONGEST_IN_MEMORY:
        return np.zeros(length, kind)
    return paged(np.broadcast_to(np.zeros(1, kind), length))


def shelved(columns: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """Likewise, for those that a server holds between requests. They add to every job's memory."""
    return columns if max(map(len, columns)) <= LONGEST_HELD else _on_disk(columns)


def _on_disk(columns: list[NDArray[Any]]) -> list[NDArray[Any]]:
    """In one file, as each stays open."""
    page_out()
    offsets = []
    try:
        with tempfile.TemporaryFile() as file:
            # Written, not just sized, as a full disk would otherwise kill the process at some later write.
            for column in columns:
                file.write(bytes(-file.tell() % column.dtype.alignment))
                offsets.append(file.tell())
                for start in range(0, len(column), _WRITTEN_AT_ONCE):
                    file.write(column[start : start + _WRITTEN_AT_ONCE].tobytes())
            file.flush()
            mapped = mmap.mmap(file.fileno(), 0)
    except OSError as error:
        raise UserError(
            f"A task this large needs working space in {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space there, or set TMPDIR to a folder on a larger disk."
        ) from error
    _maps[id(mapped)] = mapped
    return [
        np.frombuffer(mapped, column.dtype, column.size, offset).reshape(column.shape)
        for column, offset in zip(columns, offsets, strict=True)
    ]


def page_out() -> None:
    """Gives back the memory of all paged columns. Whatever is used again is read back, unchanged."""
    if hasattr(mmap, "MADV_DONTNEED"):  # not on Windows
        for held in _maps.valuerefs():
            if (mapped := held()) is not None:
                mapped.madvise(mmap.MADV_DONTNEED)
