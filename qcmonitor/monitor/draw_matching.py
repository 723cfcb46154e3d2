"""Matches a task's reads to its draws: their weights, which were blind, and what is still to be read."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from sqlalchemy import Connection

from qcmonitor.config import Settings
from qcmonitor.config.settings import name_key
from qcmonitor.monitor.analysis import Question
from qcmonitor.monitor.selection import item_weights
from qcmonitor.monitor.workflow import DrawProgress, Outstanding
from qcmonitor.reads import DAY, Bools, Floats, Ints, Reads
from qcmonitor.roles import Tier
from qcmonitor.scales.figures import moment
from qcmonitor.store.draws import ANYONE, TaskDraw, drawn_for_other_tasks, load_task_draws

STRANGER = -2  # the code of a named reader who has no labels yet


class Line(IntEnum):
    """Why a line is on a worklist, as `Picks.reread` holds it."""

    DRAWN = 0
    REREAD = 1  # its reader has read the item before
    SECOND_READ = 2  # a colleague of its reader has


@dataclass(frozen=True)
class Followed:
    probability: Floats  # for `Reads.probability`
    chance: Floats  # for `Question.chance`
    asked_blind: Bools
    draws: list[DrawProgress]
    outstanding: list[Outstanding]


def follow_draws(connection: Connection, settings: Settings, question: Question, *, up_to: int) -> Followed:
    task, reads, codes = question.task, question.reads, reader_codes(settings, question.raters)
    if not (draws := load_task_draws(connection, task, up_to=up_to)):
        return Followed(reads.probability, reads.probability, np.broadcast_to(False, len(reads)), [], [])
    chance, (drawn, blind), outstanding = reads.probability.copy(), np.zeros((2, len(reads)), bool), []
    for tier in (Tier.RESEARCHER, Tier.EXPERT):
        if not (own := [draw for draw in draws if draw.draw.tier is tier]):
            continue
        done = np.flatnonzero(read_by(reads, tier))
        read, first, which = np.unique(reads.item[done], return_index=True, return_inverse=True)
        chosen = np.isin(read, np.concatenate([draw.drawn for draw in own]))
        at_random = np.isnan(reads.probability[done[first]]) & ~chosen
        if tier is Tier.EXPERT and settings.tasks[task].gold_sampling != "random":
            at_random[:] = False
        if at_random.any():
            # An image that was opened for another task's disagreement is no random pick for this one.
            at_random &= ~np.isin(read, drawn_for_other_tasks(connection, task, tier, up_to=up_to))
        if len(read):
            below = reads.tier == source_tier(reads, tier)
            weight = item_weights(own, reads.item[below], reads.rater[below], read, at_random)[which]
            # A read that is marked as gold keeps its own tier's chance.
            weighed = (weight > 0) & (reads.tier[done] == tier)
            chance[done[weighed]], drawn[done[weighed]] = 1 / weight[weighed], chosen[which[weighed]]
        outstanding += [left for draw in own for left in _outstanding(draw, read, question, codes)]
        if tier is Tier.RESEARCHER:
            blind = _asked_blind(own, Line.DRAWN, reads, codes) | _asked_blind(
                own, Line.SECOND_READ, reads, codes
            )
    probability = np.where(drawn, np.minimum(chance, 1), reads.probability)
    return Followed(probability, chance, blind, _progress(draws, outstanding), outstanding)


def read_by(reads: Reads, tier: Tier) -> Bools:
    return reads.gold if tier is Tier.EXPERT else reads.tier == tier


def source_tier(reads: Reads, tier: Tier) -> Tier:
    """Whose labels a draw for this tier is made from. Experts check the algorithm where nobody else does."""
    return (
        Tier.RESEARCHER if tier is Tier.EXPERT and (reads.tier == Tier.RESEARCHER).any() else Tier.ALGORITHM
    )


def reader_codes(settings: Settings, names: Sequence[str]) -> Callable[[Sequence[str]], Ints]:
    """Gives the rater behind each of a draw's readers, followed by ANYONE."""
    known = {name_key(name): code for code, name in enumerate(names)}
    return lambda readers: np.array(
        [*(known.get(name_key(settings.person(r)), STRANGER) for r in readers), ANYONE]
    )


def _outstanding(
    draw: TaskDraw, read: Ints, question: Question, codes: Callable[[Sequence[str]], Ints]
) -> list[Outstanding]:
    head, picks = draw.draw, draw.picks
    answered = np.searchsorted(read, picks.item, "right") > np.searchsorted(read, picks.item)
    found = []
    for reader in np.unique(picks.reader).tolist():
        theirs, done = picks.reader == reader, answered.copy()
        for kind, reads in ((Line.REREAD, question.rereads), (Line.SECOND_READ, question.reads)):
            if (extra := theirs & (picks.reread == kind)).any():  # only their own answer settles these
                done[extra] = np.isin(
                    picks.item[extra], reads.item[reads.rater == codes(head.readers)[reader]]
                )
        if len(left := picks[theirs & ~done]):
            found.append(
                Outstanding(
                    draw=head.id,
                    tier=head.tier.word,
                    drawn_at=moment(head.drawn_at),
                    reader=None if reader == ANYONE else head.readers[reader],
                    picks=left.id.tolist(),
                    rereads=(left.reread != Line.DRAWN).sum(),
                )
            )
    return found


def _progress(draws: Sequence[TaskDraw], outstanding: Sequence[Outstanding]) -> list[DrawProgress]:
    unread: Counter[int] = Counter()
    for left in outstanding:
        unread[left.draw] += len(left.picks) - left.rereads
    return [
        DrawProgress(
            draw=part.draw.id,
            tier=part.draw.tier.word,
            design=part.draw.design,
            seed=part.draw.seed,
            drawn_at=moment(part.draw.drawn_at),
            frame=sum(stratum.new_items + stratum.earlier_items for stratum in part.strata),
            drawn=len(part.drawn),
            read=len(part.drawn) - unread[part.draw.id],
        )
        for part in draws
    ]


def _asked_blind(
    draws: Sequence[TaskDraw], kind: Line, reads: Reads, codes: Callable[[Sequence[str]], Ints]
) -> Bools:
    marked = [
        (draw.draw, draw.picks[(draw.picks.blind == 1) & (draw.picks.reread == kind)]) for draw in draws
    ]
    item = np.concatenate([picks.item for _, picks in marked])
    if not len(item):
        return np.zeros(len(reads), bool)
    reader = np.concatenate([codes(head.readers)[picks.reader] for head, picks in marked])
    asked_at = np.concatenate([np.full(len(picks), head.drawn_at) for head, picks in marked])
    order = np.argsort(item)
    pick = order[np.searchsorted(item, reads.item, sorter=order).clip(max=len(item) - 1)]
    theirs = (reader[pick] == ANYONE) | (reader[pick] == reads.rater)
    since = reads.time > asked_at[pick] - DAY  # a label that carries only its date counts from midnight
    asked: Bools = (item[pick] == reads.item) & theirs & since & (reads.tier == Tier.RESEARCHER)
    return asked
