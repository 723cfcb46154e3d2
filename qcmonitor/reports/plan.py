"""The page that `qcmonitor plan width --html` writes."""

from itertools import cycle

import numpy as np

from qcmonitor.reports import plan_words as words
from qcmonitor.reports.canvas import BLUE, DASHED, DOTTED, INK, MUTED, ORANGE, Canvas, Plot, extent
from qcmonitor.reports.render import render
from qcmonitor.stats.planning import Cell, WidthPlan
from qcmonitor.words import count

# A colour and a marker for each line, with the character that stands for it in the caption.
_STYLES = ((BLUE, "o", "●"), (ORANGE, "^", "▲"), (INK, "s", "■"), (MUTED, "D", "◆"), (BLUE, "v", "▼"))


def plan_page(plan: WidthPlan) -> str:
    series = {"By error rate": words.by_error(plan), "By class balance": words.by_balance(plan)}
    plots = [
        (title, _width_plot(plan, lines), list(zip(lines, cycle(_STYLES)))) for title, lines in series.items()
    ]
    return render(
        "plan.html.j2",
        answer=words.answer(plan),
        remark=words.remark(plan),
        plots=plots,
        tables=words.tables(plan),
    )


def _width_plot(plan: WidthPlan, lines: dict[str, list[Cell]]) -> Plot:
    sizes = [cell.n for cell in next(iter(lines.values()))]
    x, widths = np.log(sizes), [[cell.kappa.width for cell in cells] for cells in lines.values()]
    canvas = Canvas(
        extent(x),
        (0, extent(widths, plan.width)[1]),
        x_ticks=dict(zip(x.tolist(), map(count, sizes), strict=True)),
        x_label="Items labelled twice",
        y_label="Width of kappa's interval",
        height=270,
    )
    canvas.level(plan.width, dashes=DASHED)
    for width, (colour, marker, _) in zip(widths, cycle(_STYLES)):
        canvas.line(x, width, colour=colour, width=1.3)
        canvas.points(x, width, colour=colour, marker=marker, size=6)
    if plan.random.n and sizes[0] <= plan.random.n <= sizes[-1]:
        canvas.event(float(np.log(plan.random.n)), count(plan.random.n), colour=INK, dashes=DOTTED)
    return canvas.plot("Intervals narrow as items are added. The tables below give the figures.")
