"""The largest input that is read. Each limit is far above real use, and docs/importing.md states it."""

import zlib

from qcmonitor.errors import UserError

MEGABYTE = 1_000_000

FILE_BYTES = 2000 * MEGABYTE  # One column of Arrow text can hold 2,147.
DOCUMENT_BYTES = 500 * MEGABYTE  # JSON takes several times its size in memory
XML_BYTES = 50 * MEGABYTE
EXPANDED_BYTES = 2000 * MEGABYTE
ROWS = 20_000_000
COLUMNS = 5_000
CELLS = 200_000_000
SHEET_CELLS = 50_000_000
NESTING = 100
NAME_LENGTH = 1_000
MASK_PIXELS = 100_000_000


def megabytes(size: float) -> str:
    return f"{size / MEGABYTE:,.0f} MB"


def too_large(size: int, most: int) -> UserError:
    return UserError(
        f"it holds {megabytes(size)}, and the limit for its format is {megabytes(most)}. "
        "Split it into several files."
    )


def expands_too_far() -> UserError:
    return UserError(
        f"it expands to more than the limit of {megabytes(EXPANDED_BYTES)}. Split it into several files."
    )


def check_inflated(compressed: bytes, window_bits: int) -> None:
    """Measure a deflated stream without keeping what it expands to."""
    inflater, size = zlib.decompressobj(window_bits), 0
    for start in range(0, len(compressed), 1 << 14):
        size += len(inflater.decompress(compressed[start : start + (1 << 14)]))
        if size > EXPANDED_BYTES:
            raise expands_too_far()


def check_shape(rows: int, columns: int, most_cells: int = CELLS) -> None:
    for count, most, noun in (
        (rows, ROWS, "rows"),
        (columns, COLUMNS, "columns"),
        (rows * columns, most_cells, "cells"),
    ):
        if count > most:
            raise UserError(
                f"it has {count:,} {noun}, and the limit is {most:,}. "
                "Remove what is not needed, or split it into several files."
            )
