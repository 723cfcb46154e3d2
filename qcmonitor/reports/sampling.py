"""The report's sections on draws, adjudication and crowds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcmonitor.monitor.results import TaskResult
from qcmonitor.monitor.workflow import Crowd, DrawProgress
from qcmonitor.reports.canvas import Canvas, Plot, extent
from qcmonitor.reports.formats import capital
from qcmonitor.words import figure


@dataclass(frozen=True)
class TierDraws:
    """All of a task's draws for one tier."""

    task: str
    tier: str
    draws: list[DrawProgress]  # oldest first

    @property
    def drawn(self) -> int:
        return sum(draw.drawn for draw in self.draws)

    @property
    def unread(self) -> int:
        return sum(draw.drawn - draw.read for draw in self.draws)

    @property
    def oldest_unread(self) -> DrawProgress | None:
        return next((draw for draw in self.draws if draw.read < draw.drawn), None)


@dataclass(frozen=True)
class Organisation:
    draws: list[TierDraws]
    adjudicated: list[TaskResult]
    crowds: list[tuple[TaskResult, Plot | None]]


def organisation(results: Sequence[TaskResult]) -> Organisation:
    return Organisation(
        draws=[
            TierDraws(result.task, tier, draws)
            for result in results
            for tier in ("researcher", "expert")
            if (draws := [draw for draw in result.workflow.draws if draw.tier == tier])
        ],
        adjudicated=[result for result in results if result.workflow.adjudication],
        crowds=[
            (result, _votes_plot(result, crowd)) for result in results if (crowd := result.workflow.crowd)
        ],
    )


def _votes_plot(result: TaskResult, crowd: Crowd) -> Plot | None:
    steps = [step for step in crowd.by_votes if step.estimate is not None]
    if len(steps) < 2:
        return None
    votes, estimate, low, high = np.array(
        [(s.votes, s.estimate, s.ci_low, s.ci_high) for s in steps], float
    ).T
    canvas = Canvas(
        extent(votes),
        extent(low, high, [result.minimum or high[-1]]),
        x_ticks={step.votes: str(step.votes) for step in steps},
        x_label="Votes pooled",
        y_label=capital(result.metric_name),
    )
    canvas.band(votes, low, high)
    if result.minimum:
        canvas.level(result.minimum, "minimum")
    canvas.line(votes, estimate)
    canvas.points(votes, estimate, size=6)
    return canvas.plot(
        f"{capital(result.metric_name)} against the experts goes from {figure(steps[0].estimate)} with one "
        f"vote to {figure(steps[-1].estimate)} with {steps[-1].votes}."
    )
