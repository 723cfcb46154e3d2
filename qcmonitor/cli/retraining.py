"""Commands that retrain and qualify raters."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Annotated

import typer

from qcmonitor.cli.alerts import AlertId
from qcmonitor.cli.context import Reason, opened
from qcmonitor.cli.output import AsJson, show, show_json, show_table, tell
lazy from qcmonitor.notify.announcements import handing_over
lazy from qcmonitor.retraining.packs import Pack
lazy from qcmonitor.study.api import Study
lazy from qcmonitor.words import day

app = typer.Typer()
PANEL = "Retraining"
PackId = Annotated[int, typer.Argument(metavar="PACK", help="Its number in `qcmonitor packs`.")]
Raters = Annotated[list[str], typer.Argument(metavar="RATER...", help="Their names, as in their labels.")]
Tasks = Annotated[list[str], typer.Option("--task", help="The task; repeatable.")]
Note = Annotated[str, typer.Option(help="Why, for the audit trail.")]


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor retrain 3")
def retrain(
    context: typer.Context,
    alert_id: AlertId,
    rater: Annotated[str | None, typer.Option(help="Who moved, where the alert could not tell.")] = None,
    note: Note = "",
) -> None:
    """Assign and send a retraining pack for an alert."""
    with opened(context) as study:
        said = _assigned(study, partial(study.retrain, alert_id, rater=rater, note=note))
    show(said)


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor qualify r07 --task grade")
def qualify(context: typer.Context, raters: Raters, tasks: Tasks, note: Note = "") -> None:
    """Assign and send the material and test that qualify a new rater."""
    for rater, task in product(raters, tasks):
        with opened(context) as study:
            said = _assigned(study, partial(study.qualify, rater, task=task, note=note))
        show(said)


@app.command(
    rich_help_panel=PANEL,
    epilog='Example: qcmonitor qualified r01 --task grade --at 2026-01-05 --evidence "Training log, page 2"',
)
def qualified(
    context: typer.Context,
    raters: Raters,
    tasks: Tasks,
    evidence: Annotated[str, typer.Option(help="What shows it.")],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="When it was earned, if not now.")] = None,
) -> None:
    """Record a qualification that was earned elsewhere."""
    for rater, task in product(raters, tasks):
        with opened(context) as study:
            study.record_qualification(rater, task=task, evidence=evidence, at=at)
        show(f"The roster has {rater} as qualified on {task}.")


@app.command(rich_help_panel=PANEL)
def packs(
    context: typer.Context,
    rater: Annotated[str | None, typer.Option(help="Only this rater's.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the packs, and how far each has got."""
    with opened(context) as study:
        found, zone = study.packs(rater), study.settings.zone
    if as_json:
        show_json([{"id": pack.id, "state": pack.state} | pack.model_dump() for pack in found])
    elif found:
        rows = (
            [
                p.id,
                p.rater,
                p.task,
                ", ".join(map(str, p.alerts)),
                day(p.assigned_at, zone),
                p.state,
                p.progress,
            ]
            for p in found
        )
        show_table(["pack", "rater", "task", "alerts", "assigned", "state", "test"], rows)
    else:
        show("No packs.")


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor pack 2 --output for-r03")
def pack(
    context: typer.Context,
    pack_id: PackId,
    output: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.", file_okay=False)],
) -> None:
    """Write a pack's page, documents and answer sheet, to hand to its rater."""
    with opened(context) as study:
        page = study.write_pack(pack_id, output)
    show(f"Pack: {page}")


@app.command(rich_help_panel=PANEL)
def withdraw(context: typer.Context, pack_id: PackId, reason: Reason) -> None:
    """Take back a pack that has not been finished."""
    with opened(context) as study:
        study.withdraw_pack(pack_id, reason=reason)
        _deliver(study)
    show(f"Pack {pack_id} is withdrawn.")


@app.command(rich_help_panel=PANEL)
def roster(context: typer.Context, as_json: AsJson = False) -> None:
    """Show who is qualified on each task, and since when."""
    with opened(context) as study:
        found, zone = study.roster(), study.settings.zone
    if as_json:
        show_json([standing.model_dump() for standing in found])
        return
    rows = (
        [
            standing.task,
            standing.rater,
            standing.status,
            standing.first_label_at and day(standing.first_label_at, zone),
            "; ".join(f"{day(earned.at, zone)} ({earned.evidence})" for earned in standing.qualifications),
        ]
        for standing in found
    )
    show_table(["task", "rater", "status", "first label", "qualified"], rows)


@app.command(rich_help_panel=PANEL)
def materials(context: typer.Context) -> None:
    """List the teaching material and its tags, and check materials/index.toml."""
    with opened(context) as study:
        found = study.materials()
    rows = (
        [m.title, m.file or m.url, *(", ".join(tags) or "any" for tags in (m.tasks, m.categories, m.faults))]
        for m in found
    )
    show_table(["title", "file or link", "task", "category", "fault"], rows)


def _assigned(study: Study, assign: Callable[[], Pack]) -> str:
    unfinished = {pack.id for pack in study.packs() if not pack.ending}
    said = handing_over(assign(), study.settings)
    replaced = (p.id for p in study.packs() if p.id in unfinished and p.state == "withdrawn")
    _deliver(study)
    return "\n".join([*said, *(f"It replaces pack {number}, which is withdrawn." for number in replaced)])


def _deliver(study: Study) -> None:
    for problem in study.deliver().problems:
        tell(problem)
