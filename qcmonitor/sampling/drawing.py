"""Makes a draw and records it, and repeats one from its record."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from sqlalchemy import Connection

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.config import Settings
from qcmonitor.config.sampling import SampleDesign
from qcmonitor.errors import UserError, suggestion
from qcmonitor.lookups import among
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.assessment import analyse_task
from qcmonitor.monitor.draws.frame import NEVER, Frame
from qcmonitor.monitor.draws.matching import read_by
from qcmonitor.monitor.snapshot import load_snapshot
from qcmonitor.roles import Tier
from qcmonitor.sampling import allocation
from qcmonitor.sampling.extra_reads import Chooser
from qcmonitor.sampling.lottery import Lottery
from qcmonitor.sampling.strata import Stratified, stratify
from qcmonitor.sampling.worklists import Lines, add_worklist, check_readers, shown_to
from qcmonitor.store.chain import Entry
from qcmonitor.store.draws import (
    OUT,
    FrameChanges,
    Stratum,
    TaskDraw,
    add_draw,
    add_frame,
    draws,
    load_task_draws,
)
from qcmonitor.store.labels import NOW
from qcmonitor.times import moment


@dataclass(frozen=True)
class Request:
    tier: Tier
    tasks: Sequence[str]
    size: Callable[[int], int]  # for a task with this many new items
    seed: int
    design: SampleDesign
    readers: Sequence[str] = ()
    reread_share: float = 0
    second_read_share: float = 0
    raters: Sequence[str] = ()  # where given, only their work is drawn


@dataclass(frozen=True)
class TaskSample:
    strata: list[Stratum]
    changes: FrameChanges
    items: Ints


def make_draw(
    entry: Entry, settings: Settings, request: Request, progress: Callable[[str], None]
) -> int | None:
    """The new draw's id; None, with nothing written, where there is nothing to draw."""
    lottery = Lottery(request.seed, entry.next_id(draws))
    lines: list[Lines] = []
    known: set[str] = set()
    last_cycle = load_snapshot(entry.connection, settings, moment(entry.at))
    for task in request.tasks:
        progress(f"Drawing from {task}")
        analyses = analyse_task(entry.connection, settings, task)
        question = (first := next(analyses)).question
        check_readers(settings, question, request.tier, request.readers)
        earlier = _of_tier(entry.connection, task, request.tier)
        charted = (
            []
            if task in last_cycle.out_of_date
            else [r for t in last_cycle.tasks if t.task == task for r in t.raters]
        )
        stratified = stratify(_parts(chain([first], analyses), request.tier), request.tier, charted)
        known.update(key[0] for key in stratified.keys)
        read = question.reads.item[read_by(question.reads, request.tier)]
        sample = sample_task(stratified, earlier, read, settings, request, lottery)
        if len(sample.items):
            if not lines:
                add_draw(entry, request.tier, request.design, request.seed, request.readers)
            add_frame(entry, lottery.draw_id, task, sample.strata, sample.changes)
            shown = shown_to(entry.connection, settings, task, request.readers)
            chooser = Chooser(
                settings, question, request.tier, entry.at, earlier, request.readers, shown, lottery
            )
            extra = chooser.choose(
                rereads=round(request.reread_share * len(sample.items)),
                second_reads=round(request.second_read_share * len(sample.items)),
            )
            lines.append(Lines(task, sample.items, extra, shown))
    for rater in request.raters:
        if not any(settings.same_person(rater, name) for name in known):
            hint = suggestion(rater, sorted(known))
            raise UserError(f"{rater!r} has no labels that {request.tier.word}s would check. {hint}")
    if not lines:
        return None
    add_worklist(entry, settings, request.tier, len(request.readers), lines, lottery)
    return lottery.draw_id


@dataclass(frozen=True)
class Repeated:
    """One task's part of a past draw, made again from its stored frame, probabilities and seed."""

    strata: list[Stratum]
    item: Ints  # all that could be drawn
    cell: Ints  # as in `Frame.cell`
    probability: Floats
    drawn: Bools  # according to the record
    same: bool


def repeat_draw(connection: Connection, task: str, tier: Tier, draw_id: int) -> Repeated:
    frame = Frame(_of_tier(connection, task, tier))
    return next(_repeated(frame, draw) for draw in frame.replay() if draw.draw.id == draw_id)


def repeat_draws(
    connection: Connection, task: str, tier: Tier, *, up_to: int = NOW
) -> Iterator[tuple[TaskDraw, Repeated]]:
    """All of a task's draws for one tier, oldest first, in one replay."""
    frame = Frame(_of_tier(connection, task, tier, up_to))
    return ((draw, _repeated(frame, draw)) for draw in frame.replay())


def _repeated(frame: Frame, draw: TaskDraw) -> Repeated:
    rows = np.flatnonzero(frame.eligible)
    items, cell = frame.item[rows], frame.cell(rows)
    probability = np.array([(s.new_probability, s.earlier_probability) for s in draw.strata]).ravel()
    lottery = Lottery(draw.draw.seed, draw.draw.id)
    again = items[lottery.pick(items, cell, probability, stratified=draw.draw.design != "simple")]
    same = np.array_equal(np.sort(again), np.sort(draw.drawn))
    return Repeated(draw.strata, items, cell, probability[cell], among(items, draw.drawn), same)


def _of_tier(connection: Connection, task: str, tier: Tier, up_to: int = NOW) -> list[TaskDraw]:
    return [draw for draw in load_task_draws(connection, task, up_to=up_to) if draw.draw.tier is tier]


def _parts(analyses: Iterable[Analysis], tier: Tier) -> Iterator[Analysis]:
    """Experts check a crowd's pooled answer, not each of its members."""
    for part in analyses:
        wants_pooled = tier is Tier.EXPERT and part.settings.tasks[part.question.task].crowd
        if wants_pooled == (part.question.workflow.crowd is not None):
            yield part


def sample_task(
    stratified: Stratified,
    earlier: Sequence[TaskDraw],
    read: Ints,
    settings: Settings,
    request: Request,
    lottery: Lottery,
) -> TaskSample:
    frame = Frame(earlier, stratified.item)
    for _ in frame.replay():
        pass
    stratum = np.full(len(frame.item), OUT)
    stratum[frame.rows_of(stratified.item)] = stratified.stratum
    withheld = among(frame.item, read) & ~frame.drawn & (stratum != OUT)
    codes = np.array([*map(frame.code, stratified.keys), OUT])
    moved = (codes[stratum] != frame.stratum) | (withheld != frame.withheld)
    changes = FrameChanges(frame.item[moved], stratum[moved], withheld[moved].astype(np.int64))

    eligible = (stratum != OUT) & ~withheld & ~frame.drawn
    items, cell = frame.item[eligible], 2 * stratum[eligible] + (frame.cohort[eligible] != NEVER)

    def table(cells: Ints) -> Ints:
        return np.bincount(cells, minlength=2 * len(stratified.keys)).reshape(-1, 2)

    sizes = table(cell)
    included = np.array([_included(key[0], request.raters, settings) for key in stratified.keys], bool)
    size = request.size(int(sizes[included, 0].sum()))
    if not size or not sizes[included].any():
        return TaskSample([], changes, items[:0])
    probability = np.zeros(sizes.shape)
    if request.design == "simple":
        probability[included] = allocation.simple(sizes[included], size=size)
    else:
        probability[included] = allocation.directed(
            sizes[included],
            stratified.favour[included],
            stratified.rater[included],
            stratified.level[included],
            size=size,
            least=settings.sampling.least_per_rater,
        )
    picked = lottery.pick(items, cell, probability.ravel(), stratified=request.design != "simple")
    rows = zip(stratified.keys, stratified.level, sizes, table(cell[picked]), probability, strict=True)
    strata = [Stratum(*key, level, n[0], got[0], p[0], n[1], got[1], p[1]) for key, level, n, got, p in rows]
    return TaskSample(strata, changes, items[picked])


def _included(rater: str, chosen: Sequence[str], settings: Settings) -> bool:
    return not chosen or any(settings.same_person(rater, name) for name in chosen)
