"""The command that shows what the monitor does, on a simulated trial."""

from pathlib import Path
from textwrap import fill
from typing import Annotated
lazy from datetime import UTC

import typer

from qcmonitor.cli.output import show, working
lazy from qcmonitor.study.demo import build_demo
lazy from qcmonitor.words import count, day

app = typer.Typer()


@app.command(rich_help_panel="Getting started", epilog="Example: qcmonitor demo my-demo")
def demo(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A new or empty folder, or an earlier demo.")
    ] = Path("demo"),
) -> None:
    """Build a simulated trial, monitor it and write its reports."""
    with working("Starting") as progress:
        made = build_demo(folder, progress=progress)
    show(f"A simulated imaging trial of {count(made.labels, 'label')}. None of its data is real.")
    planted = [f"On {day(p.since, UTC)}, {p.rater} {p.story} ({p.task})." for p in made.planted]
    _show_list("Faults that were planted:", planted)
    _show_list(
        "Alerts that the monitor raised:", [f"{a.summary} ({a.state.capitalize()})" for a in made.alerts]
    )
    _show_list(
        f"To use it in a browser, run `qcmonitor --study {folder} serve` and sign in (shown only now):",
        [f"{login.role}: {login.name} / {login.password}" for login in made.logins],
    )
    show(f"\nThe sponsor's audit report:\n{made.audit_report}")
    show(f"\nOpen the monitoring report in a browser:\n{made.report}")


def _show_list(heading: str, entries: list[str]) -> None:
    show(f"\n{heading}")
    for entry in entries:
        show(fill(entry, 100, initial_indent="  - ", subsequent_indent="    "))
