"""Commands that back a study up, restore it, and move it to PostgreSQL."""

from pathlib import Path
from typing import Annotated

import typer

from qcmonitor.cli.context import opened
from qcmonitor.cli.output import show, tell, working
lazy from qcmonitor.study import backups

app = typer.Typer()
PANEL = "Operating"


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor backup /backups/trial-2026-03-04.zip")
def backup(context: typer.Context, file: Annotated[Path, typer.Argument(help="A new ZIP file.")]) -> None:
    """Copy the whole study to one file, even while it is in use."""
    with opened(context) as study:
        contents = study.backup(file)
    show(f"{file} holds {contents.summary}.")


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor restore /backups/trial-2026-03-04.zip trial")
def restore(
    file: Annotated[Path, typer.Argument(help="A backup.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    notify: Annotated[
        bool, typer.Option("--notify", help="Keep [notify], as when this replaces the live study.")
    ] = False,
) -> None:
    """Make a study from a backup."""
    with working("Restoring"):
        contents = backups.restore(file, folder, notify=notify)
    show(f"{folder} holds {contents.summary}.")
    if not notify:
        tell("It will send no messages: any [notify] settings are now comments at the end of study.toml.")


@app.command(
    rich_help_panel=PANEL, epilog="Example: qcmonitor move 'postgresql://qc:${QC_PASSWORD}@db/trial'"
)
def move(
    context: typer.Context, url: Annotated[str, typer.Argument(help="An empty PostgreSQL database.")]
) -> None:
    """Move the study, with its whole history, from SQLite to PostgreSQL."""
    with opened(context) as study:
        contents = study.move_to_postgresql(url)
    show(f"PostgreSQL holds {contents.summary}. study.toml now names it, and study.db is no longer used.")
