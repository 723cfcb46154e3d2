"""A sample-size plan as an answer, tables and remarks. The terminal and the page show the same ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qcmonitor.reports.formats import percent
from qcmonitor.stats.planning import Cell, Design, WidthPlan
from qcmonitor.stats.sample_sizes import MOST_ITEMS
from qcmonitor.words import count, figure


@dataclass(frozen=True)
class Table:
    title: str
    headings: list[str]
    rows: list[list[str]]


def answer(plan: WidthPlan) -> str:
    return (
        f"Label {_items(plan.random)} twice for a kappa interval {plan.width:g} wide on average, "
        f"or {_items(plan.random_alpha)} for alpha. With classes at {balance(plan.shares)} and an error rate "
        f"of {plan.error:g}, the true kappa is {figure(plan.random.estimates)}."
    )


def remark(plan: WidthPlan) -> str:
    if len(set(plan.shares)) == 1:
        return "The classes are balanced already, so choosing items by class would save nothing."
    return (
        f"Equal numbers from each of the first rater's classes would take {_items(plan.balanced)}, "
        f"but their kappa is {figure(plan.balanced.estimates)}, not the population's "
        f"{figure(plan.random.estimates)}. Weighted back to the population, such a sample takes "
        f"{_items(plan.reweighted)}."
    )


def tables(plan: WidthPlan) -> list[Table]:
    given = [cell for cell in plan.by_error if cell.error == plan.error]
    headings = ["Items", "Mean kappa", "Width", "Covers", "Mean alpha", "Width", "Covers", "Undefined"]
    rows = [
        [count(cell.n)]
        + [
            text
            for c in (cell.kappa, cell.alpha)
            for text in (figure(c.mean), figure(c.width), percent(c.coverage))
        ]
        + [percent(cell.kappa.undefined)]
        for cell in given
    ]
    return [
        Table(f"Kappa and alpha in {plan.trials:,} simulated trials of each size", headings, rows),
        _widths(f"Width of kappa's interval by error rate, at {balance(plan.shares)}", by_error(plan)),
        _widths(
            f"Width of kappa's interval by class balance, at an error rate of {plan.error:g}",
            by_balance(plan),
        ),
    ]


def by_error(plan: WidthPlan) -> dict[str, list[Cell]]:
    return _series(plan.by_error, lambda cell: f"{cell.error:g}")


def by_balance(plan: WidthPlan) -> dict[str, list[Cell]]:
    return _series(plan.by_balance, lambda cell: balance(cell.shares))


def balance(shares: Sequence[float]) -> str:
    return "/".join(f"{100 * share:.4g}" if len(shares) == 2 else f"{100 * share:.2g}" for share in shares)


def _series(cells: list[Cell], name: Callable[[Cell], str]) -> dict[str, list[Cell]]:
    return {key: [cell for cell in cells if name(cell) == key] for key in map(name, cells)}


def _widths(title: str, series: dict[str, list[Cell]]) -> Table:
    by_size = list(zip(*series.values(), strict=False))
    rows = [[count(cells[0].n), *(figure(cell.kappa.width) for cell in cells)] for cells in by_size]
    return Table(
        title, ["Items", *series], [*rows, ["True kappa", *(figure(c.kappa.true) for c in by_size[0])]]
    )


def _items(design: Design) -> str:
    return f"over {MOST_ITEMS:,} items" if design.n is None else count(design.n, "item")
