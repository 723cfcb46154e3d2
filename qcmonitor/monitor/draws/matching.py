"""Matches a task's reads to its draws: their weights, which were blind, and what is still to be read."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cache

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.config import Settings
from qcmonitor.config.settings import name_key
from qcmonitor.lookups import among, first_rows, places_in
from qcmonitor.monitor.draws.weights import item_weights
from qcmonitor.monitor.workflow import DrawProgress, Outstanding
from qcmonitor.reads import Reads
from qcmonitor.roles import Tier
from qcmonitor.store.draws import ANYONE, Picks, TaskDraw, drawn_for_other_tasks, load_task_draws
from qcmonitor.times import DAY, moment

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


def follow_draws(
    connection: Connection,
    settings: Settings,
    task: str,
    raters: Sequence[str],
    reads: Reads,
    rereads: Reads,
    *,
    up_to: int,
) -> Followed:
    codes = reader_codes(settings, raters)
    if not (draws := load_task_draws(connection, task, up_to=up_to)):
        return Followed(reads.probability, reads.probability, np.broadcast_to(False, len(reads)), [], [])
    chance, (drawn, blind), outstanding = reads.probability.copy(), np.zeros((2, len(reads)), bool), []
    for tier in (Tier.RESEARCHER, Tier.EXPERT):
        if not (own := [draw for draw in draws if draw.draw.tier is tier]):
            continue
        done = np.flatnonzero(read_by(reads, tier))
        first = done[first_rows(reads.item[done])]
        read = reads.item[first]
        which = places_in(read, reads.item[done])
        chosen = among(read, np.concatenate([draw.drawn for draw in own]))
        at_random = np.isnan(reads.probability[first]) & ~chosen
        if tier is Tier.EXPERT and settings.tasks[task].gold_sampling != "random":
            at_random[:] = False
        if at_random.any():
            # An image that was opened for another task's disagreement is no random pick for this one.
            at_random &= ~among(read, drawn_for_other_tasks(connection, task, tier, up_to=up_to))
        if len(read):
            below = reads.tier == source_tier(reads, tier)
            weight = item_weights(own, reads.item[below], reads.rater[below], read, at_random)[which]
            # A read that is marked as gold keeps its own tier's chance.
            weighed = (weight > 0) & (reads.tier[done] == tier)
            chance[done[weighed]], drawn[done[weighed]] = 1 / weight[weighed], chosen[which[weighed]]
        picks, rater = _lines(own, codes)
        outstanding += _outstanding(own, picks[~_answered(picks, rater, read, reads, rereads)])
        if tier is Tier.RESEARCHER:
            drawn_at = np.repeat([draw.draw.drawn_at for draw in own], [len(draw.picks) for draw in own])
            for kind in (Line.DRAWN, Line.SECOND_READ):
                asked = (picks.blind == 1) & (picks.reread == kind)
                blind |= _as_asked(picks.item[asked], rater[asked], drawn_at[asked], reads)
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
    code_of = cache(lambda reader: known.get(name_key(settings.person(reader)), STRANGER))
    return lambda readers: np.array([*map(code_of, readers), ANYONE])


def _lines(draws: Sequence[TaskDraw], codes: Callable[[Sequence[str]], Ints]) -> tuple[Picks, Ints]:
    """The lines of all these worklists, and the rater to whom each was given."""
    columns = (np.concatenate([getattr(draw.picks, field.name) for draw in draws]) for field in fields(Picks))
    return Picks(*columns), np.concatenate([codes(draw.draw.readers)[draw.picks.reader] for draw in draws])


def _answered(picks: Picks, rater: Ints, read: Ints, firsts: Reads, rereads: Reads) -> Bools:
    """Anyone of the tier settles a drawn line, but only its own reader settles an extra one."""
    done = among(picks.item, read)
    for kind, reads in ((Line.REREAD, rereads), (Line.SECOND_READ, firsts)):
        if (extra := picks.reread == kind).any():
            near = among(reads.item, picks.item[extra])
            made = pd.MultiIndex.from_arrays([reads.item[near], reads.rater[near]])
            done[extra] = pd.MultiIndex.from_arrays([picks.item[extra], rater[extra]]).isin(made)
    return done


def _outstanding(draws: Sequence[TaskDraw], unread: Picks) -> list[Outstanding]:
    heads = {draw.draw.id: draw.draw for draw in draws}
    groups = pd.DataFrame({"draw": unread.draw_id, "reader": unread.reader}).groupby(["draw", "reader"])
    return [
        Outstanding(
            draw=draw,
            tier=heads[draw].tier.word,
            drawn_at=moment(heads[draw].drawn_at),
            reader=None if reader == ANYONE else heads[draw].readers[reader],
            picks=unread.id[rows].tolist(),
            rereads=(unread.reread[rows] != Line.DRAWN).sum(),
        )
        for (draw, reader), rows in sorted(groups.indices.items())
    ]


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


def _as_asked(item: Ints, reader: Ints, asked_at: Ints, reads: Reads) -> Bools:
    """Which of the researchers' reads answer these lines, of which no two have the same item."""
    if not len(item):
        return np.zeros(len(reads), bool)
    order = np.argsort(item)
    pick = order[np.searchsorted(item, reads.item, sorter=order).clip(max=len(item) - 1)]
    theirs = (reader[pick] == ANYONE) | (reader[pick] == reads.rater)
    since = reads.time > asked_at[pick] - DAY  # a label that carries only its date counts from midnight
    asked: Bools = (item[pick] == reads.item) & theirs & since & (reads.tier == Tier.RESEARCHER)
    return asked
