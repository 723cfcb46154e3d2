"""Commands that write tables for other programs."""

from pathlib import Path
from typing import Annotated

import typer
lazy import pandas as pd

from qcmonitor.cli.context import Output, opened
from qcmonitor.cli.output import tell
from qcmonitor.cli.status import warn_of_missing_results
lazy from qcmonitor.study.api import Study

app = typer.Typer()
export = typer.Typer(help="Write labels or figures as CSV.", no_args_is_help=True)
app.add_typer(export, name="export", rich_help_panel="Labels")


@export.command(epilog="Example: qcmonitor export labels --output labels.csv")
def labels(
    context: typer.Context,
    output: Output,
    task: Annotated[str | None, typer.Option(help="Only this task's.")] = None,
    alert: Annotated[
        int | None, typer.Option(help="Only those made since this alert's onset, to re-read.")
    ] = None,
) -> None:
    """Every stored label, in the standard columns, with the answer in force.

    To copy a study, use `backup`. Imported elsewhere, this table would give other figures: corrections would
    count as first answers, and the draws' weights would be missing.
    """
    with opened(context) as study:
        if alert is None:
            _wrote(study.export_labels(output, task), output)
        else:
            save(study, study.labels_to_reread(alert), output)


@export.command()
def reliability(context: typer.Context, output: Output) -> None:
    """Each rater's figures against each reference, from the last cycle."""
    with opened(context) as study:
        frame, snapshot = study.reliability(), study.snapshot()
    save(study, frame, output)
    warn_of_missing_results(snapshot)


@export.command()
def rolling(
    context: typer.Context, task: Annotated[str, typer.Option(help="The task.")], output: Output
) -> None:
    """Every rolling window of a task."""
    with opened(context) as study:
        _wrote(study.export_rolling(output, task), output)


def save(study: Study, frame: pd.DataFrame, output: Path) -> None:
    study.save_table(frame, output)
    _wrote(len(frame), output)


def _wrote(rows: int, output: Path) -> None:
    tell(f"Wrote {rows:,} rows to {output}.")
