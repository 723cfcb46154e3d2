"""Draws: their frames, strata and worklists.

A frame is kept as its difference from the one before, so an item costs 11 bytes once, not once a week.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Column, Connection, Double, ForeignKey, func, select

from qcmonitor.arrays import Columns, Ints
from qcmonitor.roles import Tier
from qcmonitor.store.alerts import recorded_rows
from qcmonitor.store.base import audited, text, whole
from qcmonitor.store.bulk import select_columns
from qcmonitor.store.chain import Entry
from qcmonitor.store.labels import NOW
from qcmonitor.store.terms import id_of

OUT = -1  # the stratum of an item that is not in the frame
ANYONE = -1  # the reader of a worklist that is not split

draws = audited(
    "draws",
    whole("tier"),
    text("design"),
    whole("seed"),
    text("readers"),  # JSON
)

draw_frames = audited(
    "draw_frames",
    whole("draw_id", ForeignKey(draws.c.id)),
    text("task", index=True),
    text("changes"),  # packed `FrameChanges`
)

draw_strata = audited(
    "draw_strata",
    whole("draw_id", ForeignKey(draws.c.id), index=True),
    text("task", index=True),
    text("rater"),
    text("category"),
    text("contrast"),
    Column("chart_level", Double),
    whole("new_items"),
    whole("new_drawn"),
    Column("new_probability", Double),
    whole("earlier_items"),
    whole("earlier_drawn"),
    Column("earlier_probability", Double),
)

# In the order of the worklist.
draw_picks = audited(
    "draw_picks",
    whole("draw_id", ForeignKey(draws.c.id), index=True),
    whole("task", index=True),
    whole("item"),
    whole("reader"),
    whole("reread"),
    whole("blind"),
)


@dataclass(frozen=True)
class Draw:
    id: int
    tier: Tier
    design: str
    seed: int
    readers: tuple[str, ...]
    drawn_at: int
    actor: str


class Stratum(NamedTuple):
    """New items have had no chance in an earlier draw. The counts are of items that could be drawn."""

    rater: str
    category: str  # the rater's answer; "" where answers are not classes
    contrast: str  # how it compares with the algorithm's; "" where there is none
    chart_level: float
    new_items: int
    new_drawn: int
    new_probability: float
    earlier_items: int
    earlier_drawn: int
    earlier_probability: float

    @property
    def key(self) -> tuple[str, str, str]:
        return self.rater, self.category, self.contrast


@dataclass(frozen=True)
class FrameChanges(Columns):
    """The items that have joined, left or moved since the task's last draw for the same tier."""

    item: Ints
    stratum: Ints  # a position in the draw's strata, or OUT
    withheld: Ints  # 1 where the tier has read it though no draw chose it


@dataclass(frozen=True)
class Picks(Columns):
    """Lines of a worklist."""

    id: Ints
    draw_id: Ints
    task: Ints
    item: Ints
    reader: Ints  # a position in the draw's readers, or ANYONE
    reread: Ints
    blind: Ints


@dataclass(frozen=True)
class TaskDraw:
    """One task's part of a draw."""

    draw: Draw
    strata: list[Stratum]
    changes: FrameChanges
    picks: Picks

    @property
    def drawn(self) -> Ints:
        return self.picks.item.compress(self.picks.reread == 0)


def add_draw(entry: Entry, tier: Tier, design: str, seed: int, readers: Sequence[str]) -> None:
    entry.add(draws, tier=int(tier), design=design, seed=seed, readers=json.dumps(list(readers)))


def add_frame(
    entry: Entry, draw_id: int, task: str, strata: Sequence[Stratum], changes: FrameChanges
) -> None:
    packed = zlib.compress(
        np.stack([changes.item, changes.stratum, changes.withheld]).astype("<i8").tobytes(), 1
    )
    entry.add(draw_frames, draw_id=draw_id, task=task, changes=b64encode(packed).decode())
    columns = dict(zip(Stratum._fields, zip(*strata, strict=True), strict=True))
    entry.add_many(draw_strata, draw_id=[draw_id] * len(strata), task=[task] * len(strata), **columns)
    entry.changes(task)


def load_draws(connection: Connection, *, up_to: int = NOW) -> dict[int, Draw]:
    return {
        row["id"]: Draw(
            row["id"],
            Tier(row["tier"]),
            row["design"],
            row["seed"],
            tuple(json.loads(row["readers"])),
            row["recorded_at"],
            row["actor"],
        )
        for row in recorded_rows(connection, draws, up_to=up_to)
    }


def load_task_draws(connection: Connection, task: str, *, up_to: int = NOW) -> list[TaskDraw]:
    """Oldest first, for both tiers."""
    query = select(draw_frames.c.draw_id, draw_frames.c.changes).order_by(draw_frames.c.id)
    frames = connection.execute(
        query.where(draw_frames.c.task == task, draw_frames.c.entry_id <= up_to)
    ).all()
    if not frames:
        return []
    heads, strata = load_draws(connection), load_strata(connection, task=task)
    picks = load_picks(connection, task=task)
    return [
        TaskDraw(
            heads[draw_id],
            strata[draw_id, task],
            FrameChanges(*np.frombuffer(zlib.decompress(b64decode(packed)), "<i8").reshape(3, -1)),
            picks[slice(*np.searchsorted(picks.draw_id, [draw_id, draw_id + 1]))],
        )
        for draw_id, packed in frames
    ]


def load_strata(
    connection: Connection, *, task: str | None = None, draw_id: int | None = None
) -> dict[tuple[int, str], list[Stratum]]:
    """By draw and task."""
    query = select(*(draw_strata.c[name] for name in ("draw_id", "task", *Stratum._fields)))
    if task is not None:
        query = query.where(draw_strata.c.task == task)
    if draw_id is not None:
        query = query.where(draw_strata.c.draw_id == draw_id)
    found: defaultdict[tuple[int, str], list[Stratum]] = defaultdict(list)
    with connection.execute(query.order_by(draw_strata.c.id)) as result:
        cursor: Any = result.cursor  # the driver's own rows are plain tuples, and quicker to take apart
        for key, rows in groupby(cursor, itemgetter(0, 1)):
            found[key] += [Stratum._make(row[2:]) for row in rows]
    return dict(found)


def load_picks(
    connection: Connection, *, task: str | None = None, draw_ids: Sequence[int] | None = None
) -> Picks:
    query = select(*(draw_picks.c[field.name] for field in fields(Picks))).order_by(draw_picks.c.id)
    if task is not None:
        query = query.where(draw_picks.c.task == id_of(task))
    if draw_ids is not None:
        query = query.where(draw_picks.c.draw_id.in_(draw_ids))
    return Picks(**select_columns(connection, query))


def drawn_for_other_tasks(connection: Connection, task: str, tier: Tier, *, up_to: int = NOW) -> Ints:
    query = select(draw_picks.c.item).distinct().join(draws).where(draw_picks.c.task != id_of(task))
    return select_columns(connection, query.where(draws.c.tier == int(tier), draws.c.entry_id <= up_to))[
        "item"
    ]


def draw_sizes(connection: Connection) -> list[tuple[int, str, int, int]]:
    """Each draw and task, with the number of items in its frame and the number drawn."""
    c = draw_strata.c
    query = select(
        c.draw_id, c.task, func.sum(c.new_items + c.earlier_items), func.sum(c.new_drawn + c.earlier_drawn)
    )
    query = query.group_by(c.draw_id, c.task).order_by(func.min(c.id))
    return [
        (draw_id, task, int(frame), int(drawn)) for draw_id, task, frame, drawn in connection.execute(query)
    ]


def drawn_tasks(connection: Connection) -> list[tuple[int, str]]:
    query = select(draw_frames.c.draw_id, draw_frames.c.task).order_by(draw_frames.c.id)
    return [(draw_id, task) for draw_id, task in connection.execute(query)]
