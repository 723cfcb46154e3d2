"""Opens the study that the command line names."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from qcmonitor.cli.output import working
from qcmonitor.errors import UserError
lazy from qcmonitor.study.api import Study

_PAGES = (".html", ".htm")


def page_to_write(path: Path | None) -> Path | None:
    """A slip of the shell's completion must not write a page over labels, or over a study."""
    if path and path.is_file() and path.stat().st_size and path.resolve().suffix.lower() not in _PAGES:
        raise UserError(f"{path} is not a page, and was left alone. Name a file that ends in .html.")
    return path


Encoding = Annotated[
    str | None, typer.Option(metavar="NAME", help="Of text that is not in Unicode, such as windows-1252.")
]
Reason = Annotated[str, typer.Option(help="Why, for the audit trail.")]
Output = Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.", dir_okay=False)]


@dataclass(frozen=True)
class Chosen:
    folder: Path
    actor: str | None


@contextmanager
def opened(context: typer.Context) -> Iterator[Study]:
    """Shows progress while it is open, so print results after leaving it."""
    with (
        working("Working") as progress,
        Study(context.obj.folder, actor=context.obj.actor, progress=progress) as study,
    ):
        yield study
