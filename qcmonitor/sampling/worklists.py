"""Turns drawn items into a blind worklist: shuffled, split among readers, with extra reads mixed in.

All that a reader can see is decided image by image, by numbers that had no part in the selection.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.arrays import Ints
from qcmonitor.config import Settings
from qcmonitor.errors import UserError
from qcmonitor.monitor.analysis import Question
from qcmonitor.monitor.draws.matching import Line, reader_codes
from qcmonitor.roles import Tier
from qcmonitor.sampling.extra_reads import ExtraReads
from qcmonitor.sampling.lottery import Lottery
from qcmonitor.store.chain import Entry
from qcmonitor.store.draws import ANYONE, Draw, Picks, draw_picks
from qcmonitor.store.retraining import retired_items
from qcmonitor.store.terms import id_of, texts_of


@dataclass(frozen=True)
class Lines:
    """What one task adds to a worklist."""

    task: str
    drawn: Ints
    extra: ExtraReads
    shown: Sequence[Ints]  # for each of the draw's readers, the items that a pack has shown them


def shown_to(connection: Connection, settings: Settings, task: str, readers: Sequence[str]) -> list[Ints]:
    """For each reader, the items of their packs, on which their answers would no longer count."""
    retired, nothing = retired_items(connection, task), np.empty(0, np.int64)
    return [
        np.concatenate([nothing, *(r.items for r in retired if settings.same_person(r.rater, reader))])
        for reader in readers
    ]


def check_readers(settings: Settings, question: Question, tier: Tier, readers: Sequence[str]) -> None:
    for reader, code in zip(readers, reader_codes(settings, question.raters)(readers), strict=False):
        tiers = question.reads.tier[question.reads.rater == code]
        if len(tiers) and tiers[-1] != tier:
            raise UserError(
                f"{reader!r} labels {question.task} in the {Tier(tiers[-1]).word} tier, so their "
                f"answers would not count for this draw. Name only {tier.word}s as its readers."
            )


def add_worklist(
    entry: Entry, settings: Settings, tier: Tier, readers: int, lines: Sequence[Lines], lottery: Lottery
) -> None:
    """All of an image's tasks go to one reader, next to each other, and are all blind or all assisted."""
    item = np.concatenate([np.r_[part.drawn, part.extra.item] for part in lines])
    reader = np.concatenate([np.r_[np.full(len(part.drawn), ANYONE), part.extra.reader] for part in lines])
    kind = np.concatenate([np.r_[np.full(len(part.drawn), Line.DRAWN), part.extra.kind] for part in lines])
    counts = [len(part.drawn) + len(part.extra) for part in lines]
    task = np.repeat([id_of(part.task) for part in lines], counts)
    if readers:
        drawn = kind == Line.DRAWN
        first = int(lottery.numbers("first reader", np.zeros(1, np.int64))[0] * readers)
        turn = (_ranks(lottery, "reader", item[drawn]) + first) % readers
        reader[drawn] = _passed_on(item[drawn], turn, readers, lines)
    blind = np.ones(len(item), bool)
    if tier is Tier.RESEARCHER:
        rank = _ranks(lottery, "blind", item)
        blind = np.repeat([settings.tasks[part.task].reading == "blind" for part in lines], counts)
        blind |= rank < settings.sampling.blind_share * (rank.max() + 1)
    order = np.lexsort((lottery.numbers("order", item), reader))
    columns = {"task": task, "item": item, "reader": reader, "reread": kind, "blind": blind}
    entry.add_many(
        draw_picks,
        draw_id=np.full(len(item), lottery.draw_id),
        **{name: c[order] for name, c in columns.items()},
    )


def worklist_of(connection: Connection, picks: Picks, heads: Mapping[int, Draw]) -> pd.DataFrame:
    """What readers are given. `reader` and `reading` are there only where they say something."""
    texts = texts_of(connection, np.r_[picks.item, picks.task])
    frame = pd.DataFrame({"item": picks.item, "task": picks.task}).map(texts.get).astype(str)
    if (picks.reader != ANYONE).any():
        lines = zip(picks.draw_id.tolist(), picks.reader.tolist(), strict=True)
        frame["reader"] = [
            None if reader == ANYONE else heads[draw].readers[reader] for draw, reader in lines
        ]
    if any(heads[draw].tier is Tier.RESEARCHER for draw in np.unique(picks.draw_id).tolist()):
        frame["reading"] = np.where(picks.blind, "blind", "assisted")
    return frame


def _passed_on(item: Ints, turn: Ints, readers: int, lines: Sequence[Lines]) -> Ints:
    """An image from a reader's pack goes to the next who has not seen it, or else names no reader."""
    seen = np.zeros((readers, len(item)), bool)
    for part in lines:
        seen |= [np.isin(item, np.intersect1d(part.drawn, shown)) for shown in part.shown]
    queue = (turn + np.arange(readers)[:, None]) % readers
    free = ~np.take_along_axis(seen, queue, axis=0)
    return np.where(free.any(axis=0), (turn + free.argmax(axis=0)) % readers, ANYONE)


def _ranks(lottery: Lottery, purpose: str, items: Ints) -> Ints:
    """Each line's image's place among the images, in random order."""
    return np.unique(lottery.numbers(purpose, items), return_inverse=True)[1]
