"""Options and output that `agreement` and `plan` share."""

from pathlib import Path
from textwrap import fill
from typing import Annotated, Literal

import typer

from qcmonitor.cli.context import page_to_write
from qcmonitor.cli.output import show, tell
from qcmonitor.errors import UserError

Html = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a page with plots.", callback=page_to_write)
]
Scale = Annotated[Literal["nominal", "ordinal", "continuous"], typer.Option(help="Of the ratings.")]
Seed = Annotated[int, typer.Option(min=0, help="For the random draws.")]


def parse_numbers(listed: str, option: str) -> list[float]:
    try:
        numbers = [float(text) for text in listed.split(",")]
    except ValueError:
        numbers = []
    if not (0 < len(numbers) <= 50 and all(0 <= number < 1e15 for number in numbers)):
        raise UserError(f"{option} takes up to 50 plain numbers with commas between them, not {listed!r}.")
    return numbers


def show_paragraph(text: str) -> None:
    show(fill(text, 100, break_on_hyphens=False) + "\n")


def write_page(path: Path, page: str) -> None:
    path.write_text(page, encoding="utf-8")
    tell(f"Wrote {path}")
