"""Commands that choose what is read, and that report on how the reading is organised."""

from pathlib import Path
from typing import Annotated

import typer

from qcmonitor.cli.context import Output, opened
from qcmonitor.cli.exports import save
from qcmonitor.cli.output import AsJson, show, show_frame, tell
from qcmonitor.errors import UserError

app = typer.Typer()
PANEL = "Sampling"

MaybeOutput = Annotated[
    Path | None, typer.Option("--output", metavar="FILE", help="A CSV file to write.", dir_okay=False)
]


@app.command(
    rich_help_panel=PANEL,
    epilog="Example: qcmonitor sample --tier expert --size 60 --reader e1 --reader e2 --output week12.csv",
)
def sample(
    context: typer.Context,
    tier: Annotated[str, typer.Option(metavar="researcher|expert", help="Who will read the items.")],
    size: Annotated[int, typer.Option(help="The most items to draw for each task.")],
    output: Output,
    seed: Annotated[int | None, typer.Option(help="By default a random one. It is recorded.")] = None,
    design: Annotated[
        str | None, typer.Option(metavar="directed|simple", help="By default directed, or as in study.toml.")
    ] = None,
    task: Annotated[list[str] | None, typer.Option(help="Only for this task; repeatable.")] = None,
    rater: Annotated[list[str] | None, typer.Option(help="Only from this rater's work; repeatable.")] = None,
    reader: Annotated[
        list[str] | None, typer.Option(help="Split the worklist among these; repeatable.")
    ] = None,
    reread_share: Annotated[
        float | None, typer.Option(help="Mix in this many re-reads for each drawn item, such as 0.1.")
    ] = None,
    second_read_share: Annotated[
        float | None, typer.Option(help="Likewise for items that one other reader has lately read.")
    ] = None,
) -> None:
    """Draw a random sample for the researchers or the experts, and write its blind worklist."""
    with opened(context) as study:
        drawn = study.sample(
            tier,
            size,
            seed=seed,
            output=output,
            design=design,
            tasks=task or (),
            raters=rater or (),
            readers=reader or None,
            reread_share=reread_share,
            second_read_share=second_read_share,
        )
    show(drawn.summary)
    if reread_share and not drawn.rereads:
        tell("No re-read was added: these readers have no unrepeated answer older than the washout.")
    if second_read_share and not drawn.second_reads:
        tell("No second read was added: no recent item has been read by just one other reader.")


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor worklist --reader e1 --output e1.csv")
def worklist(
    context: typer.Context,
    reader: Annotated[str | None, typer.Option(help="Only the lines that name this reader.")] = None,
    tier: Annotated[str | None, typer.Option(help="Only this tier's, with its lines for any reader.")] = None,
    draw: Annotated[int | None, typer.Option(help="Only this draw's.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Also what has been read.")] = False,
    output: MaybeOutput = None,
    as_json: AsJson = False,
) -> None:
    """List what was drawn and is still to be read."""
    with opened(context) as study:
        frame = study.worklist(reader=reader, tier=tier, draw=draw, include_read=everything)
        unnamed = reader and frame.empty and study.worklist(reader=reader, tier=tier, include_read=True).empty
    if output:
        save(study, frame, output)
    elif frame.empty and not as_json:
        show("Nothing is waiting to be read.")
    else:
        show_frame(frame, as_json, study.settings.zone)
    if unnamed:
        tell(f"No worklist has named {reader!r}. Check the spelling; --tier adds the lines for any reader.")


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor draws 3")
def draws(
    context: typer.Context,
    draw: Annotated[int | None, typer.Argument(metavar="[DRAW]", help="Show this draw's strata.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the draws, or one draw's strata and probabilities."""
    with opened(context) as study:
        frame = study.draws() if draw is None else study.strata(draw)
    show_frame(frame if as_json or draw is None else frame.round(4), as_json, study.settings.zone)


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor repeat-draw 3 --output frame.csv")
def repeat_draw(
    context: typer.Context,
    draw: Annotated[int, typer.Argument(help="The draw's number.")],
    output: MaybeOutput = None,
) -> None:
    """Make a past draw again and confirm its items. --output writes each item's probability."""
    with opened(context) as study:
        same = study.repeat_draw(draw)
        if output:
            save(study, study.draw_frame(draw), output)
    if differing := [task for task, agrees in same.items() if not agrees]:
        raise UserError(
            f"Draw {draw} does not give its recorded items for {', '.join(differing)}. "
            "Run `qcmonitor verify` to find what was altered."
        )
    show(f"Draw {draw}, made again from its frame and seed, gives the same items for {', '.join(same)}.")


@app.command(rich_help_panel=PANEL)
def adjudication(context: typer.Context, as_json: AsJson = False) -> None:
    """Show how often double reads were adjudicated, and with whom the adjudicator sided."""
    with opened(context) as study:
        frame = study.adjudication()
    show_frame(frame if as_json else frame.round(3), as_json, study.settings.zone)
    if frame.empty:
        tell("The last cycle found no label with purpose = adjudication on an item that two others had read.")


@app.command(rich_help_panel=PANEL)
def crowd(context: typer.Context, as_json: AsJson = False) -> None:
    """Show how a crowd's pooled answer improves with the number of votes."""
    with opened(context) as study:
        frame = study.crowd()
    show_frame(frame if as_json else frame.round(3), as_json, study.settings.zone)
    if frame.empty:
        tell("The last cycle found no task with crowd = true whose items an expert had read.")
