"""The command that starts a study."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from qcmonitor.cli.context import Encoding
from qcmonitor.cli.output import show, tell, working
lazy from qcmonitor.study.drafting import start_study

app = typer.Typer()


@app.command(
    rich_help_panel="Getting started", epilog="Example: qcmonitor init my-study --from exports/*.csv"
)
def init(
    context: typer.Context,
    folder: Annotated[Path | None, typer.Argument(metavar="DIR", help="The new study's folder.")] = None,
    more: Annotated[list[Path] | None, typer.Argument(metavar="FILE", help="More files for --from.")] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option("--from", metavar="FILE", help="Draft the tasks, raters and columns from these files."),
    ] = None,
    encoding: Encoding = None,
) -> None:
    """Start a study: write a commented study.toml."""
    paths = [*(files or []), *(more or [])]
    with working("Reading the files"):
        drafted = start_study(folder or context.obj.folder, paths, encoding=encoding)
    for line in drafted.assumed:
        show(line)
    if paths:
        show()
    show(f"Wrote {drafted.path}. Check its {drafted.to_review} lines marked REVIEW.")
    for refusal in drafted.refusals[:5]:
        tell(f"To settle before importing: {refusal}")
    study = f"qcmonitor --study {shlex.quote(str(drafted.path.parent))}"
    importing = shlex.join(map(str, drafted.files)) if 0 < len(drafted.files) < 4 else "FILE..."
    show(f"Then run:\n  {study} import {importing}\n  {study} run")
