"""Past draws, and what is left to read of their worklists."""

from collections import Counter

from sqlalchemy import Connection
lazy import numpy as np
lazy import pandas as pd

from qcmonitor.errors import UserError, suggestion
from qcmonitor.monitor.snapshot import load_snapshot
from qcmonitor.monitor.workflow import Workflow
from qcmonitor.roles import Tier
from qcmonitor.store.draws import (
    ANYONE,
    Draw,
    Picks,
    Stratum,
    draw_sizes,
    drawn_tasks,
    load_draws,
    load_picks,
    load_strata,
)
from qcmonitor.store.terms import id_of, texts_of
from qcmonitor.study.frames import frame_of
from qcmonitor.study.results import Results
lazy from qcmonitor.monitor.questions import load_questions
lazy from qcmonitor.sampling.drawing import Repeated, repeat_draw
lazy from qcmonitor.sampling.worklists import shown_to, worklist_of

_DRAWS = "draw task tier design seed drawn_at actor readers frame drawn read"


def tier_named(word: str) -> Tier:
    tiers = {tier.word: tier for tier in (Tier.RESEARCHER, Tier.EXPERT)}
    if (tier := tiers.get(word.strip().lower())) is None:
        raise UserError(
            f"Samples are drawn for researchers or experts, not {word!r}. {suggestion(word, tiers)}"
        )
    return tier


class Worklists(Results):
    def draws(self, *, latest: bool = True) -> pd.DataFrame:
        """A row for each draw and task: how many items could be drawn, were drawn, and have been read.

        Without `latest`, reads count as the last cycle found them, and no label is loaded.
        """
        with self.database.reading() as connection:
            heads, left = load_draws(connection), self._outstanding(connection, latest)
            sizes = draw_sizes(connection)
        first_reads = left[left.reread == 0]
        unread = Counter(zip(first_reads.draw_id.tolist(), first_reads.task.tolist(), strict=True))
        rows = [
            vars(heads[draw])
            | {
                "draw": draw,
                "task": task,
                "tier": heads[draw].tier.word,
                "readers": ", ".join(heads[draw].readers),
            }
            | {"frame": frame, "drawn": drawn, "read": drawn - unread[draw, id_of(task)]}
            for draw, task, frame, drawn in sizes
        ]
        return frame_of(rows, _DRAWS.split())

    def strata(self, draw: int | None = None) -> pd.DataFrame:
        """The strata of one draw or of all, with their counts and probabilities."""
        with self.database.reading() as connection:
            found = load_strata(connection, draw_id=None if draw is None else _find(connection, draw).id)
        rows = [
            {"draw": d, "task": task} | s._asdict() for (d, task), strata in found.items() for s in strata
        ]
        return frame_of(rows, ["draw", "task", *Stratum._fields])

    def repeat_draw(self, draw: int) -> dict[str, bool]:
        """Make a past draw again from its frame and seed, and say for each task if the items are the same."""
        with self.database.reading() as connection:
            return {task: again.same for task, again in _repeated(connection, draw).items()}

    def draw_frame(self, draw: int) -> pd.DataFrame:
        """Every item that a draw could have chosen, with its stratum and probability. Not for readers."""
        frames = []
        with self.database.reading() as connection:
            for task, again in _repeated(connection, draw).items():
                strata = pd.DataFrame([s.key for s in again.strata], columns=Stratum._fields[:3])
                items = {"item": pd.Series(again.item).map(texts_of(connection, again.item)), "task": task}
                chances = {"new": again.cell % 2 == 0, "probability": again.probability, "drawn": again.drawn}
                about = strata.iloc[again.cell // 2].reset_index(drop=True)
                frames.append(pd.DataFrame(items | dict(about) | chances).sort_values("item"))
        return pd.concat(frames, ignore_index=True)

    def worklist(
        self,
        *,
        reader: str | None = None,
        tier: str | None = None,
        draw: int | None = None,
        include_read: bool = False,
        latest: bool = True,
    ) -> pd.DataFrame:
        """What is still to be read, in the order given; `latest` is as in `draws`.

        A reader gets the lines that name them. With `tier` they also get that tier's lines for anybody,
        except the items of their own packs.
        """
        with self.database.reading() as connection:
            heads = load_draws(connection) if draw is None else {draw: _find(connection, draw)}
            wanted = [d.id for d in heads.values() if tier is None or d.tier is tier_named(tier)]
            picks = load_picks(connection) if include_read else self._outstanding(connection, latest)
            picks = picks[np.isin(picks.draw_id, wanted)]
            if reader is not None:
                theirs = (picks.reader == ANYONE) & (tier is not None)
                for task in self.settings.tasks if theirs.any() else ():
                    (shown,) = shown_to(connection, self.settings, task, [reader])
                    theirs &= ~((picks.task == id_of(task)) & np.isin(picks.item, shown))
                for head in heads.values():
                    for position, name in enumerate(head.readers):
                        if self.settings.same_person(name, reader):
                            theirs |= (picks.draw_id == head.id) & (picks.reader == position)
                picks = picks[theirs]
            return worklist_of(connection, picks, heads)

    def _outstanding(self, connection: Connection, latest: bool) -> Picks:
        snapshot = load_snapshot(connection, self.settings, self.now(), ended_alerts=False)
        known: dict[str, Workflow] = {result.task: result.workflow for result in reversed(snapshot.tasks)}
        drawn = [(draw, task) for draw, task in drawn_tasks(connection) if task in self.settings.tasks]
        for task in {task for _, task in drawn if latest and task in snapshot.out_of_date}:
            known[task] = next(load_questions(connection, self.settings, task)).workflow
        seen = {(progress.draw, task) for task, workflow in known.items() for progress in workflow.draws}
        unseen = [(draw, task) for draw, task in drawn if (draw, task) not in seen]
        lists = [left for workflow in known.values() for left in workflow.outstanding]
        picks = load_picks(
            connection, draw_ids=[*{left.draw for left in lists}, *{draw for draw, _ in unseen}]
        )
        unread = np.isin(picks.id, [pick for left in lists for pick in left.picks])
        for draw, task in unseen:
            unread |= (picks.draw_id == draw) & (picks.task == id_of(task))
        return picks[unread]


def _find(connection: Connection, draw_id: int) -> Draw:
    if (draw := load_draws(connection).get(draw_id)) is None:
        raise UserError(f"There is no draw {draw_id}. `qcmonitor draws` lists them.")
    return draw


def _repeated(connection: Connection, draw_id: int) -> dict[str, Repeated]:
    tier = _find(connection, draw_id).tier
    tasks = [task for draw, task in drawn_tasks(connection) if draw == draw_id]
    return {task: repeat_draw(connection, task, tier, draw_id) for task in tasks}
