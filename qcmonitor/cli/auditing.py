"""Commands for the sponsor's report, and for checking the history and the installation."""

from pathlib import Path
from typing import Annotated

import typer

from qcmonitor.cli.context import Output, opened, page_to_write
from qcmonitor.cli.exports import export, save
from qcmonitor.cli.output import AsJson, show, show_json, show_table, tell, working
lazy from qcmonitor.study.selftest import selftest as run_selftest

app = typer.Typer()
_PANEL = "Audit"


@app.command(
    rich_help_panel=_PANEL, epilog="Example: qcmonitor audit --from 2026-01-01 --to 2026-03-31 --output q1"
)
def audit(
    context: typer.Context,
    output: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new or empty folder; by default one in reports/audit/."),
    ] = None,
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="Only what was recorded by then, such as 2026-04-15.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Only labels made since then.")
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", metavar="TIME", help="Only labels made up to then.")
    ] = None,
    named: Annotated[bool, typer.Option("--named", help="Show the raters' names, for use on site.")] = False,
    reason: Annotated[str, typer.Option(help="Why study.toml has changed, if it has.")] = "",
) -> None:
    """Issue the sponsor's report, with its data and manifest."""
    with opened(context) as study:
        issued = study.audit(output, as_of=as_of, start=start, end=end, named=named, reason=reason)
    for problem in issued.problems:
        tell(f"Warning: {problem}")
    show(f"Audit report {issued.report.number}. {issued.conclusion}\n{issued.report.page}")


@app.command(rich_help_panel=_PANEL)
def audits(context: typer.Context, as_json: AsJson = False) -> None:
    """List the audit reports that were issued."""
    with opened(context) as study:
        reports, zone = study.audit_reports(), study.settings.zone
    if as_json:
        show_json([vars(report) | {"folder": str(report.folder)} for report in reports])
        return
    rows = []
    for r in reports:
        times = [
            at and f"{at.astimezone(zone):%Y-%m-%d %H:%M}" for at in (r.issued_at, r.as_of, r.start, r.end)
        ]
        rows.append([r.number, r.issued_by, *times, "named" if r.named else "pseudonyms", r.folder])
    show_table(["report", "by", "issued", "as of", "from", "to", "raters", "folder"], rows)


@app.command(rich_help_panel=_PANEL, epilog="Example: qcmonitor verify --against sponsors-copy/")
def verify(
    context: typer.Context,
    against: Annotated[
        Path | None,
        typer.Option(metavar="BUNDLE", help="An issued report's folder, to check with the history."),
    ] = None,
    restore_triggers: Annotated[
        str | None,
        typer.Option(metavar="REASON", help="First put back any missing triggers, and record why they went."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check the stored history. Exits 1, naming the place, if any was altered, removed or inserted."""
    with opened(context) as study:
        if restore_triggers is not None:
            tables = study.restore_triggers(reason=restore_triggers)
            tell(f"Put back the triggers on {', '.join(tables)}." if tables else "No trigger was missing.")
        found = study.verify(against)
    if as_json:
        show_json({"intact": found.intact, **vars(found)})
    elif found.intact:
        show(f"The history is intact: {found.rows:,} rows, up to entry {found.entries:,} of the audit trail.")
        show(f"The chain's head is {found.head}.")
        if against:
            show(f"The chain leads through the head in {against}, whose files are as they were issued.")
    else:
        show("\n".join(["Verification failed.", *found.problems]))
    if not found.intact:
        raise typer.Exit(1)


@app.command(rich_help_panel=_PANEL, epilog="Example: qcmonitor selftest --output qualification.html")
def selftest(
    output: Annotated[
        Path, typer.Option(metavar="FILE", help="The page to write.", dir_okay=False, callback=page_to_write)
    ] = Path("selftest.html"),
) -> None:
    """Run reference computations on this installation, and write a qualification page. It needs no study."""
    with working("Testing") as progress:
        outcomes = run_selftest(output, progress=progress)
    failed = [outcome for outcome in outcomes if not outcome.passed]
    for outcome in failed:
        show(f"Failed: {outcome.requirement}. Expected {outcome.expected}; obtained {outcome.obtained}.")
    show(f"{len(outcomes) - len(failed)} of {len(outcomes)} checks passed.\n{output.resolve()}")
    if failed:
        raise typer.Exit(1)


@export.command()
def pseudonyms(context: typer.Context, output: Output) -> None:
    """Who and what each pseudonym and code stands for. Keep the file on site."""
    with opened(context) as study:
        frame = study.pseudonym_key()
    save(study, frame, output)
