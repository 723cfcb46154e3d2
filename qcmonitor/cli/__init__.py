"""The command line. Commands import what they need when they run, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer.core import TyperGroup

from qcmonitor import __version__
from qcmonitor.allocator import use_one_pool
from qcmonitor.cli import (
    agreement,
    alerts,
    auditing,
    backups,
    demo,
    exports,
    init,
    labels,
    messages,
    monitoring,
    retraining,
    sampling,
    serving,
)
from qcmonitor.cli.context import Chosen
from qcmonitor.cli.output import show, tell
from qcmonitor.errors import UserError

PANELS = (
    "Getting started",
    "Statistics and planning",
    "Labels",
    "Monitoring",
    "Sampling",
    "Alerts",
    "Retraining",
    "Audit",
    "Web application",
    "Operating",
)


class _InJourneyOrder(TyperGroup):
    """Typer would list every group of commands, and so its panel, after the plain commands."""

    def list_commands(self, ctx: object) -> list[str]:
        panels = {name: getattr(command, "rich_help_panel", None) for name, command in self.commands.items()}
        return sorted(panels, key=lambda name: PANELS.index(panels[name]))


app = typer.Typer(
    cls=_InJourneyOrder,
    help="Monitor the reliability of the algorithm, researchers and experts who label a trial's images.",
    epilog="New here? Run `qcmonitor demo`. For a command's options, run `qcmonitor COMMAND --help`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for module in (
    demo,
    init,
    labels,
    exports,
    monitoring,
    sampling,
    alerts,
    retraining,
    auditing,
    serving,
    backups,
    messages,
    agreement,
):
    app.add_typer(module.app)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"qcmonitor {__version__}")
        raise typer.Exit


@app.callback()
def choose_study(
    context: typer.Context,
    study: Annotated[Path, typer.Option(metavar="DIR", help="The study's folder.")] = Path(),
    actor: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", envvar="QCMONITOR_ACTOR", help="Your name in the audit trail."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    context.obj = Chosen(study, actor)


def main() -> None:
    use_one_pool()
    # Its threads spin while they wait for each other, which on a busy machine makes a fit six times as slow.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)  # the default spends a tenth of start-up on modules that are never garbage
    atexit.register(gc.freeze)  # and as much on taking them apart at the end; commands close what they open
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]  # a pipe on Windows has no "→"
    try:
        app()
    except UserError as error:
        tell(f"Error: {error}")
        sys.exit(1)
    except UnicodeEncodeError:
        tell("Error: Part of the command is not valid text. Set the terminal to UTF-8, and type it again.")
        sys.exit(1)
    except OSError as error:
        tell(f"Error: {error}. Check the path, its permissions and the space on its disk.")
        sys.exit(1)
