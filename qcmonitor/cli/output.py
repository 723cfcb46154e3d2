"""Results to standard output, and everything else to standard error. Users' text is never markup."""

import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, tzinfo
from typing import Annotated, Any
lazy import logging

import typer
lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Without the characters that a terminal would obey."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def show(text: str = "") -> None:
    print(printable(text))


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def show_json(document: Any) -> None:
    print(json.dumps(_plain(document), indent=2, allow_nan=False))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut or wrapped, so that they can be piped. Counts align right."""
    body = list(rows)
    counts = [all(isinstance(row[i], int | None) for row in body) for i in range(len(headings))]
    cells = [
        ["" if cell is None else " ".join(str(cell).split()) for cell in row] for row in [headings, *body]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        gaps = (" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        padded = (gap + c if right else c + gap for c, gap, right in zip(row, gaps, counts, strict=True))
        show("  ".join(padded).rstrip())


def show_frame(frame: Any, as_json: bool, zone: tzinfo) -> None:
    """A DataFrame as a list of objects, or as a table with its times in the study's zone."""
    records = frame.astype(object).where(frame.notna(), None).to_dict("records")
    if as_json:
        show_json(records)
        return
    rows = (
        [f"{c.astimezone(zone):%Y-%m-%d %H:%M}" if isinstance(c, datetime) else c for c in record.values()]
        for record in records
    )
    show_table([name.replace("_", " ") for name in frame.columns], rows)


@contextmanager
def working(message: str) -> Iterator[Any]:
    """A spinner on a terminal. Yields a function that replaces its message."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Console(stderr=True).status(Text(printable(message))) as status:
        yield lambda text: status.update(Text(printable(text)))


def log_to_terminal() -> None:
    """The package's own log, and not the libraries', whose warnings can quote an address."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.getLogger("qcmonitor").addHandler(handler)
    logging.getLogger("qcmonitor").setLevel(logging.INFO)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(inner) for inner in value]
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return _plain(value.tolist()) if hasattr(value, "tolist") else value
