"""`qcmonitor plan`: sample sizes and monitoring schedules."""

from dataclasses import asdict
from math import isfinite
from typing import Annotated

import typer

from qcmonitor.cli.output import AsJson, show, show_json, show_table, working
from qcmonitor.cli.statistics_options import Html, Scale, Seed, parse_numbers, show_paragraph, write_page
lazy from qcmonitor.reports import plan_words as words
lazy from qcmonitor.reports.formats import percent
lazy from qcmonitor.reports.plan import plan_page
lazy from qcmonitor.stats import planning
lazy from qcmonitor.stats.sample_sizes import icc_sample_size, kappa_sample_size
lazy from qcmonitor.study import plan as monitoring
lazy from qcmonitor.words import figure

plan = typer.Typer(help="Plan a sample size or a monitoring schedule. Needs no study.", no_args_is_help=True)

Width = Annotated[float, typer.Option(help="Of the whole 95% interval: 0.2 is plus or minus 0.1.")]
Prevalence = Annotated[
    str, typer.Option(metavar="SHARES", help="Of the finding (0.1), or of every class (0.6,0.3,0.1).")
]


@plan.command("width", epilog="Example: qcmonitor plan width --width 0.2 --prevalence 0.1 --error 0.05")
def plan_width(
    width: Width = 0.2,
    prevalence: Prevalence = "0.5",
    error: Annotated[float, typer.Option(help="The share of each class that the second rater flips.")] = 0.1,
    sizes: Annotated[str | None, typer.Option(metavar="N,N", help="Sample sizes for the tables.")] = None,
    trials: Annotated[int, typer.Option(help="Simulated for each cell.")] = 1000,
    seed: Seed = 0,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """How many items must be labelled twice for a kappa or alpha interval of a given width?"""
    counts = planning.SIZES if sizes is None else [round(n) for n in parse_numbers(sizes, "--sizes")]
    shares = parse_numbers(prevalence, "--prevalence")
    with working("Simulating"):
        found = planning.plan_width(
            width, prevalence=shares, error=error, sizes=counts, trials=trials, rng=seed
        )
    if html:
        write_page(html, plan_page(found))
    if as_json:
        show_json({"n": found.random.n, **asdict(found)})
        return
    show_paragraph(words.answer(found))
    show_paragraph(words.remark(found))
    for table in words.tables(found):
        show(table.title)
        show_table(table.headings, table.rows)
        show()


@plan.command("power", epilog="Example: qcmonitor plan power --kappa 0.8 --threshold 0.6 --prevalence 0.1")
def plan_power(
    kappa: Annotated[float, typer.Option(help="The kappa that you expect.")],
    threshold: Annotated[float, typer.Option(help="The kappa to tell it from.")],
    prevalence: Prevalence = "0.5",
    second_prevalence: Annotated[
        str | None, typer.Option(metavar="SHARES", help="The second rater's, if it differs.")
    ] = None,
    power: Annotated[float, typer.Option(help="The chance of telling them apart.")] = 0.8,
    alpha: Annotated[float, typer.Option(help="The significance level.")] = 0.05,
    two_sided: Annotated[bool, typer.Option("--two-sided", help="Test in both directions.")] = False,
    as_json: AsJson = False,
) -> None:
    """How many items does it take to show that kappa differs from a threshold?"""
    found = kappa_sample_size(
        parse_numbers(prevalence, "--prevalence"),
        expected=kappa,
        threshold=threshold,
        power=power,
        alpha=alpha,
        two_sided=two_sided,
        second_prevalence=parse_numbers(second_prevalence, "--second-prevalence")
        if second_prevalence
        else None,
    )
    if as_json:
        show_json(asdict(found))
        return
    show_paragraph(
        f"Label {found.n:,} items twice for {percent(power)} power to tell a kappa of {kappa:g} from "
        f"{threshold:g}, in a {'two' if two_sided else 'one'}-sided test at {alpha:g}."
    )
    show_table(["Items", "Power"], [(n, percent(chance)) for n, chance in found.power_by_n.items()])


@plan.command("icc", epilog="Example: qcmonitor plan icc --icc 0.85 --width 0.1 --raters 3")
def plan_icc(
    icc: Annotated[float, typer.Option(help="The ICC that you expect.")],
    width: Width = 0.2,
    raters: Annotated[int, typer.Option(help="Who each measure every item.")] = 2,
    as_json: AsJson = False,
) -> None:
    """How many items does an ICC interval of a given width take?"""
    found = icc_sample_size(icc, width=width, raters=raters)
    if as_json:
        show_json(asdict(found))
        return
    show(
        f"Have {raters} raters measure {found.n:,} items. At an ICC of {icc:g}, expect a 95% interval of "
        f"{found.ci_low:.3f} to {found.ci_high:.3f}.\nA bias between the raters would widen it."
    )


@plan.command("monitoring", epilog="Example: qcmonitor plan monitoring --reads 10,25,50 --from 0.85 --to 0.7")
def plan_monitoring(
    reads: Annotated[str, typer.Option(metavar="N,N", help="Expert reads a week, for the whole team.")],
    before: Annotated[float, typer.Option("--from", help="A researcher's usual kappa or ICC.")] = 0.85,
    after: Annotated[float, typer.Option("--to", help="What it falls to.")] = 0.7,
    scale: Scale = "nominal",
    prevalence: Prevalence = "0.5",
    researchers: Annotated[int, typer.Option(help="In the team.")] = 5,
    labels_a_week: Annotated[float, typer.Option(help="By each researcher.")] = 50,
    algorithm: Annotated[bool, typer.Option(help="Whether an algorithm labels every item, unseen.")] = True,
    false_alert_every: Annotated[int | None, typer.Option(help="As in study.toml.")] = None,
    minimum: Annotated[float | None, typer.Option(help="The task's, which adds its own alert.")] = None,
    trials: Annotated[int, typer.Option(help="Simulated for each number of reads.")] = 100,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """With this many expert reads a week, how soon is a drop in one researcher's reliability caught?"""
    with working("Simulating") as progress:
        found = monitoring.plan_monitoring(
            parse_numbers(reads, "--reads"),
            before=before,
            after=after,
            prevalence=None if scale == "continuous" else parse_numbers(prevalence, "--prevalence"),
            ordered=scale == "ordinal",
            researchers=researchers,
            labels_a_week=labels_a_week,
            algorithm=algorithm,
            false_alert_every=false_alert_every,
            minimum=minimum,
            trials=trials,
            rng=seed,
            progress=progress,
        )
    if as_json:
        show_json({"plans": [asdict(catch) for catch in found]})
        return
    show_paragraph(
        f"Time to an alert when one researcher falls from {before:g} to {after:g} after "
        f"{monitoring.STEADY_WEEKS} steady weeks, in {trials} simulated trials of each plan, "
        f"with {'an unseen algorithm' if algorithm else 'no algorithm'} as a second reference."
    )
    rows = [
        (
            f"{catch.expert_reads_a_week:g}",
            _weeks(catch.median_weeks),
            _weeks(catch.nine_in_ten_weeks),
            percent(catch.caught),
            figure(catch.median_labels, ",.0f") if isfinite(catch.median_labels) else "",
        )
        for catch in found
    ]
    show_table(["Reads a week", "Half within", "9 in 10 within", "Within a year", "Median labels made"], rows)


def _weeks(delay: float) -> str:
    return f"{delay:.1f} weeks" if isfinite(delay) else "over a year"
