"""Commands that run cycles and show what they found."""

from typing import Annotated

import typer

from qcmonitor.cli.context import Reason, opened
from qcmonitor.cli.output import AsJson, log_to_terminal, show, show_frame, show_json, tell
from qcmonitor.cli.status import show_status, warn_of_missing_results
from qcmonitor.errors import UserError
from qcmonitor.words import count, day
lazy from qcmonitor.scheduler.watcher import watch_until_signalled
lazy from qcmonitor.study.api import Study

app = typer.Typer()
PANEL = "Monitoring"
_MOST_ALERTS = 20  # a first cycle on years of labels can raise hundreds


@app.command(
    rich_help_panel=PANEL, epilog='Example: qcmonitor run --reason "Protocol amendment 2 raises the minimum"'
)
def run(
    context: typer.Context,
    report: Annotated[bool, typer.Option(help="Write reports/index.html.")] = True,
    reason: Annotated[str, typer.Option(help="Why study.toml has changed, for the audit trail.")] = "",
) -> None:
    """Run one cycle: reliability, charts, alerts, packs, the report and messages."""
    with opened(context) as study:
        cycle = study.run(report=report, reason=reason)
    for alert in cycle.raised[:_MOST_ALERTS]:
        show(f"New alert {alert.id}: {alert.summary}")
    if rest := cycle.raised[_MOST_ALERTS:]:
        show(f"And {count(len(rest), 'more new alert')}. `qcmonitor alerts` lists them all.")
    for note in cycle.notes:
        show(note)
    show(cycle.summary)
    if cycle.report:
        show(f"Report: {cycle.report}")
    for problem in cycle.delivered.problems:
        tell(problem)
    if cycle.problems:
        raise UserError("\n".join(cycle.problems))


@app.command(rich_help_panel=PANEL)
def watch(context: typer.Context) -> None:
    """Import inbox/ and run a cycle at each interval, until stopped."""
    log_to_terminal()
    with Study(context.obj.folder, actor=context.obj.actor) as study:
        watch_until_signalled(study)


@app.command(rich_help_panel=PANEL)
def status(
    context: typer.Context,
    everyone: Annotated[
        bool, typer.Option("--all", help="Also list every rater with too few pairs.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="For cron: list only what needs a person, and exit 1 if anything does."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show each rater's state and reliability, as the last cycle found them."""
    if check:
        _check(context, as_json)
        return
    with opened(context) as study:
        snapshot = study.snapshot()
    if as_json:
        show_json(snapshot.document())
    else:
        show_status(snapshot, everyone=everyone)
    warn_of_missing_results(snapshot)


@app.command(
    rich_help_panel=PANEL,
    epilog='Example: qcmonitor rebaseline --task grade --at 2026-03-02 --reason "Guideline 2.0"',
)
def rebaseline(
    context: typer.Context,
    reason: Reason,
    task: Annotated[str | None, typer.Option(help="Only this task's charts.")] = None,
    rater: Annotated[str | None, typer.Option(help="Only this rater's.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the change took effect, if not now.")
    ] = None,
) -> None:
    """Have the charts learn anew, after a new guideline or scanner."""
    with opened(context) as study:
        start = day(study.rebaseline(reason=reason, task=task, rater=rater, at=at), study.settings.zone)
    show(f"These charts learn anew from {start}. Alerts that are open stay open.")


@app.command(rich_help_panel="Operating")
def cycles(
    context: typer.Context,
    latest: Annotated[int, typer.Option(min=1, max=10**9, help="How many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Show the log of cycles, newest first."""
    with opened(context) as study:
        frame, zone = study.cycles(latest=latest), study.settings.zone
    show_frame(frame, as_json, zone)


def _check(context: typer.Context, as_json: bool) -> None:
    """Silent when all is well, since cron mails whatever is printed."""
    with opened(context) as study:
        problems = study.check()
    if as_json:
        show_json({"ok": not problems, "problems": problems})
    elif problems:
        show("\n".join(problems))
    if problems:
        raise typer.Exit(1)
