"""Commands that bring labels in and amend them."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from qcmonitor.cli.context import Encoding, Reason, opened
from qcmonitor.cli.output import AsJson, show, show_frame, show_json, tell
from qcmonitor.errors import UserError

app = typer.Typer()
PANEL = "Labels"

TaskName = Annotated[str, typer.Option(help="The label's task.")]
Item = Annotated[str, typer.Option(help="The label's item.")]
Rater = Annotated[str, typer.Option(help="Who made the label.")]
When = Annotated[str | None, typer.Option(metavar="TIME", help="Which label, where the rater made several.")]


@app.command(
    "import", rich_help_panel=PANEL, epilog="Example: qcmonitor import week1.csv week2.csv --dry-run"
)
def import_files(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    source: Annotated[
        str | None, typer.Option(metavar="NAME", help="Read them as this source of study.toml.")
    ] = None,
    rater: Annotated[
        str | None, typer.Option(help="Who made the labels, where the file does not say.")
    ] = None,
    labelled_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When, where it does not say.")
    ] = None,
    encoding: Encoding = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and count, but store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store each file's labels, all or none."""
    results, refused = [], 0
    told: set[str] = set()
    for file in files:
        try:
            with opened(context) as study:
                done = study.import_labels(
                    file,
                    source=source,
                    rater=rater,
                    labelled_at=labelled_at,
                    encoding=encoding,
                    dry_run=dry_run,
                )
        except UserError as error:
            if len(files) == 1:
                raise
            tell(f"Error: {error}")
            refused += 1
            continue
        results.append(asdict(done))
        for note in done.notes:
            if note not in told:
                tell(f"Note: {note}")
        told.update(done.notes)
        if not as_json:
            show(done.summary)
    if as_json:
        show_json(results)
    if refused:
        raise UserError(f"{refused} of {len(files)} files were refused, and nothing from those was stored.")


@app.command(rich_help_panel=PANEL)
def imports(context: typer.Context, as_json: AsJson = False) -> None:
    """List the imports, with their counts."""
    with opened(context) as study:
        frame = study.imports()
    show_frame(
        frame if as_json else frame.drop(columns=["sha256", "void_reason"]), as_json, study.settings.zone
    )


@app.command(
    rich_help_panel=PANEL, epilog='Example: qcmonitor void 7 --reason "The pilot\'s file, sent by mistake"'
)
def void(
    context: typer.Context,
    import_id: Annotated[int, typer.Argument(metavar="IMPORT", help="Its number in `qcmonitor imports`.")],
    reason: Reason,
    misread: Annotated[
        bool,
        typer.Option("--misread", help="The file was read wrongly, so nobody stays scored on its answers."),
    ] = False,
) -> None:
    """Withdraw an import. Its labels stay on record."""
    with opened(context) as study:
        withdrawn = study.void(import_id, reason=reason, misread=misread)
    show(f"Import {import_id} is void. Labels withdrawn, as no other import holds them: {withdrawn:,}.")


@app.command(
    rich_help_panel=PANEL,
    epilog='Example: qcmonitor correct --task grade --item scan17 --rater r03 --value 2 --reason "Typo"',
)
def correct(
    context: typer.Context,
    task: TaskName,
    item: Item,
    rater: Rater,
    value: Annotated[str, typer.Option(help="The right answer.")],
    reason: Reason,
    labelled_at: When = None,
) -> None:
    """Replace a label's answer. The old one stays on record."""
    with opened(context) as study:
        done = study.correct(
            task=task, item=item, rater=rater, value=value, reason=reason, labelled_at=labelled_at
        )
    show(f"Corrected from {done.old} to {done.new}.")
    tell(f"If a higher tier has already read {item}, {rater} is still scored on the answer that stood then.")


@app.command(
    rich_help_panel=PANEL,
    epilog='Example: qcmonitor gold --task grade --item scan17 --rater r03 --reason "Agreed by the panel"',
)
def gold(
    context: typer.Context,
    task: TaskName,
    item: Item,
    rater: Rater,
    reason: Reason,
    remove: Annotated[bool, typer.Option("--remove", help="Take the mark off.")] = False,
    labelled_at: When = None,
) -> None:
    """Count a label among the experts' answers."""
    with opened(context) as study:
        study.mark_gold(
            task=task, item=item, rater=rater, reason=reason, gold=not remove, labelled_at=labelled_at
        )
    show(f"{rater}'s label on {item} {'no longer counts' if remove else 'now counts'} as gold.")
