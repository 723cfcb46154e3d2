"""`qcmonitor agreement`, with `plan` beside it: the commands that need no study."""

import csv
from pathlib import Path
from textwrap import fill
from typing import Annotated, Literal

import typer

from qcmonitor.cli.context import Encoding
from qcmonitor.cli.output import AsJson, show, show_json, show_table, tell, working
from qcmonitor.cli.planning import plan
from qcmonitor.cli.statistics_options import Html, Scale, Seed, parse_numbers, show_paragraph, write_page
lazy from qcmonitor.reports import agreement_words as words
lazy from qcmonitor.reports.agreement import agreement_page
lazy from qcmonitor.study.agreement import agreement as analyse

app = typer.Typer()
PANEL = "Statistics and planning"
app.add_typer(plan, name="plan", rich_help_panel=PANEL)


@app.command(
    rich_help_panel=PANEL,
    epilog="Example: qcmonitor agreement reads.csv --scale ordinal --categories=0,1,2,3",
)
def agreement(
    file: Annotated[Path, typer.Argument(help="With columns item, rater and value, or see --wide.")],
    scale: Scale,
    categories: Annotated[
        str | None, typer.Option(metavar="A,B,C", help="The whole scale, in order.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(metavar="1,0.5", help="Custom credit for grades 0, 1, 2... steps apart.")
    ] = None,
    wide: Annotated[
        bool, typer.Option("--wide", help="A row for each item, a column for each rater.")
    ] = False,
    raters: Annotated[
        str | None, typer.Option(metavar="A,B", help="Select and order; differences are second minus first.")
    ] = None,
    subject: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The patient that items share.")
    ] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A fixed factor in the mixed-model limits.")
    ] = None,
    unit: Annotated[
        Literal["difference", "percent", "ratio"], typer.Option(help="Of the limits of agreement.")
    ] = "difference",
    against: Annotated[
        Literal["mean", "reference"], typer.Option(help="An item's size; the first rater is the reference.")
    ] = "mean",
    acceptable: Annotated[
        float | None, typer.Option(help="Judge the limits against this difference, set beforehand.")
    ] = None,
    task: Annotated[str | None, typer.Option(metavar="NAME", help="One task of a file with several.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="One sheet of a workbook.")] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, if in doubt.")] = None,
    encoding: Encoding = None,
    everything: Annotated[bool, typer.Option("--all", help="Every statistic that applies.")] = False,
    seed: Seed = 0,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Agreement statistics of one file. Needs no study."""
    with working(f"Reading {file.name}"):
        found = analyse(
            file,
            scale=scale,
            categories=_names(categories),
            wide=wide,
            raters=_names(raters),
            subject=subject,
            condition=condition,
            task=task,
            decimal=decimal,
            sheet=sheet,
            encoding=encoding,
            unit=unit,
            against=against,
            acceptable=acceptable,
            weights=() if weights is None else parse_numbers(weights, "--weights"),
            everything=everything,
            seed=seed,
        )
    for note in found.notes:
        tell(note)
    if html:
        write_page(html, agreement_page(found))
    if as_json:
        show_json(words.document(found))
        return
    recommended = words.rows(found, recommended=True)
    rows = recommended + words.rows(found, recommended=False)
    show_paragraph(words.paper_sentence(found))
    show_table(
        ["Statistic", "Value", "95% interval", "Note"],
        [("· " * r.part + r.title, r.value, r.interval, r.detail) for r in rows],
    )
    show("\nWhy these first:" if everything else "\nWhy these (--all gives the rest):")
    for row in recommended:
        if row.why:
            show(fill(f"{row.title}: {row.why}", 100, initial_indent="- ", subsequent_indent="  "))


def _names(listed: str | None) -> list[str] | None:
    """A name that holds a comma goes in double quotes."""
    if listed is None:
        return None
    return [name.strip() for row in csv.reader(listed.splitlines(), skipinitialspace=True) for name in row]
