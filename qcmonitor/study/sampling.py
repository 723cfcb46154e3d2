"""Draws the items that each tier reads."""

import os
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import cast, get_args

from qcmonitor.config.sampling import SampleDesign
from qcmonitor.config.settings import name_key
from qcmonitor.errors import UserError, suggestion
from qcmonitor.monitor.alerts import MONITOR
from qcmonitor.monitor.snapshot import current_fingerprints, load_snapshot
from qcmonitor.roles import Tier
from qcmonitor.store.chain import Entry
from qcmonitor.store.draws import Draw, draws, load_draws, load_picks
from qcmonitor.study.frames import Frame
from qcmonitor.study.output_files import draft_of
from qcmonitor.study.worklists import Worklists, tier_named
from qcmonitor.words import count, listed
lazy from qcmonitor.monitor.draws.matching import Line
lazy from qcmonitor.sampling.drawing import Request, make_draw
lazy from qcmonitor.sampling.worklists import worklist_of
lazy from qcmonitor.sources.spreadsheet import write_csv

WORKLISTS = "worklists"
_MOST_SEED = 2**53  # which JSON readers still hold exactly
_MOST_SIZE = 10**9
_STILL_RECORDED = "The draw is recorded, and `qcmonitor worklist --output FILE` writes its worklist."


@dataclass(frozen=True)
class Drawn:
    id: int
    tier: str
    seed: int
    worklist: Frame
    rereads: int
    second_reads: int
    path: Path | None
    strangers: list[str]  # readers whom neither their labels nor the settings place in this tier

    @property
    def summary(self) -> str:
        reads, images = count(len(self.worklist), "read"), count(self.worklist["item"].nunique(), "item")
        kinds = {"re-read": self.rereads, "second read": self.second_reads}
        extra = " and ".join(count(number, kind) for kind, number in kinds.items() if number)
        again = f", with {extra} among them" if extra else ""
        where = f" Worklist: {self.path}" if self.path else ""
        doubt = (
            f"\nThe last cycle found no label by {listed(self.strangers, 'or')}, and [raters] does not make "
            f"them {self.tier}s. Check the spelling, or add them there."
        )
        drawn = f"Draw {self.id} (seed {self.seed}) gives the {self.tier}s {reads} of {images}{again}.{where}"
        return drawn + doubt if self.strangers else drawn


class Sampling(Worklists):
    def sample(
        self,
        tier: str,
        size: int,
        *,
        seed: int | None = None,
        output: str | os.PathLike[str] | None = None,
        design: str | None = None,
        tasks: Sequence[str] = (),
        raters: Sequence[str] = (),
        readers: Sequence[str] | None = None,
        reread_share: float | None = None,
        second_read_share: float | None = None,
    ) -> Drawn:
        """Draw at most `size` items a task for the researchers or the experts, and record the draw.

        `raters` limits it to their work. The worklist is split among `readers`. For each drawn item,
        `reread_share` adds that many of a reader's own earlier items, and `second_read_share` that many of
        a colleague's. What is not given comes from `[sampling]`, and the seed is random.
        """
        if not 1 <= size <= _MOST_SIZE:
            raise UserError(f"The size must be from 1 to {_MOST_SIZE:,} items a task.")
        chosen = tier_named(tier)
        defaults = self.settings.sampling.of(chosen)
        request = Request(
            tier=chosen,
            tasks=[self._task(task) for task in dict.fromkeys(_names(tasks) or self.settings.tasks)],
            size=lambda new_items: size,
            seed=_checked_seed(seed),
            design=_checked_design(design or self.settings.sampling.design),
            readers=self._present(defaults.readers) if readers is None else self._distinct(readers),
            reread_share=defaults.reread_share if reread_share is None else reread_share,
            second_read_share=defaults.second_read_share if second_read_share is None else second_read_share,
            raters=_names(raters),
        )
        if not (0 <= request.reread_share <= 1 and 0 <= request.second_read_share <= 1):
            raise UserError("A share of re-reads or second reads must be from 0 to 1, such as 0.1.")
        if (reread_share or second_read_share) and not request.readers:
            raise UserError("For re-reads or second reads, name the readers with --reader.")
        for name in (name for name in request.readers if "," in name and name not in defaults.readers):
            if not any(self.settings.same_person(name, known.rater) for known in self.snapshot().raters):
                raise UserError(
                    f"No rater is called {name!r}. Give each reader a --reader of their own, "
                    f"or list this one in readers under [sampling.{chosen.word}]."
                )
        with ExitStack() as files, self._recording("sample") as entry:
            drawn = self._draw(entry, request, None if output is None else Path(output), files)
        if drawn is None:
            source = "a researcher" if chosen is Tier.EXPERT else "the algorithm"
            raise UserError(
                f"There is nothing to draw: no item that {source} has labelled is still unread by the "
                f"{chosen.word}s and on no worklist. Import more labels, or see `qcmonitor worklist`."
            )
        return drawn

    def draw_due(self) -> list[Drawn]:
        """Make the draws that the rates in `[sampling]` call for, with their worklists in `worklists/`."""
        tiers = [tier for tier in (Tier.RESEARCHER, Tier.EXPERT) if self.settings.sampling.of(tier).rate]
        return [drawn for tier in tiers if (drawn := self._draw_at_rate(tier))]

    def _draw_at_rate(self, tier: Tier) -> Drawn | None:
        settings, rules = self.settings, self.settings.sampling.of(tier)
        failures = self.snapshot().failures
        request = Request(
            tier=tier,
            tasks=[task for task in settings.tasks if task not in failures],
            size=lambda new_items: min(round(rules.rate * new_items), rules.most),
            seed=_checked_seed(None),
            design=settings.sampling.design,
            readers=self._present(rules.readers),
            reread_share=rules.reread_share,
            second_read_share=rules.second_read_share,
        )
        recording = self.database.recording("sample", actor=MONITOR, reason=f"At a rate of {rules.rate:g}")
        with ExitStack() as files, recording as entry:
            own = [d for d in load_draws(entry.connection).values() if d.tier is tier and d.actor == MONITOR]
            if own and timedelta(microseconds=entry.at - own[-1].drawn_at) < rules.every:
                return None
            state = (rules, current_fingerprints(entry.connection, settings))
            if self._found_nothing.get(tier) == state:
                return None
            (self.folder / WORKLISTS).mkdir(exist_ok=True)
            path = self.folder / WORKLISTS / f"draw-{entry.next_id(draws)}-{tier.word}.csv"
            if (drawn := self._draw(entry, request, path, files)) is None:
                self._found_nothing[tier] = state
        return drawn

    @cached_property
    def _found_nothing(self) -> dict[Tier, object]:
        """How the study stood when there was too little to draw, so that idle cycles load no labels."""
        return {}

    def _draw(self, entry: Entry, request: Request, path: Path | None, files: ExitStack) -> Drawn | None:
        """The worklist is written within the entry, and takes its name when `files` closes."""
        draft = path and files.enter_context(draft_of(path, self.folder, if_stuck=_STILL_RECORDED))
        if (draw_id := make_draw(entry, self.settings, request, self.progress)) is None:
            return None
        picks = load_picks(entry.connection, draw_ids=[draw_id])
        head = Draw(
            draw_id, request.tier, request.design, request.seed, tuple(request.readers), entry.at, self.actor
        )
        worklist = worklist_of(entry.connection, picks, {draw_id: head})
        if draft:
            write_csv(worklist, draft)
        rereads, second_reads = (
            int((picks.reread == kind).sum()) for kind in (Line.REREAD, Line.SECOND_READ)
        )
        return Drawn(
            draw_id,
            request.tier.word,
            request.seed,
            worklist,
            rereads,
            second_reads,
            path,
            self._strangers(entry, request),
        )

    def _strangers(self, entry: Entry, request: Request) -> list[str]:
        settings = self.settings
        if not (others := [name for name in request.readers if settings.tier_of(name) is not request.tier]):
            return []
        known = {result.rater for result in load_snapshot(entry.connection, settings, self.now()).raters}
        return [name for name in others if not any(settings.same_person(name, rater) for rater in known)]

    def _distinct(self, readers: Sequence[str]) -> list[str]:
        people = {name_key(self.settings.person(reader)): reader.strip() for reader in _names(readers)}
        if "" in people:
            raise UserError("A reader's name is empty. Give each reader's name as it is in the labels.")
        return list(people.values())

    def _present(self, readers: Sequence[str]) -> list[str]:
        today = self.now().astimezone(self.settings.zone).date()
        away = [
            leave.rater
            for leave in self.settings.sampling.leave
            if leave.first_day <= today <= leave.last_day
        ]
        return [
            r for r in self._distinct(readers) if not any(self.settings.same_person(r, name) for name in away)
        ]


def _names(given: Sequence[str]) -> list[str]:
    """One name is a sequence too, of letters."""
    return [given] if isinstance(given, str) else list(given)


def _checked_seed(seed: int | None) -> int:
    if seed is not None and not 0 <= seed < _MOST_SEED:
        raise UserError(f"The seed must be a whole number from 0 to {_MOST_SEED - 1}.")
    return secrets.randbelow(10**9) if seed is None else seed


def _checked_design(design: str) -> SampleDesign:
    if design not in get_args(SampleDesign):
        raise UserError(f"There is no design {design!r}. {suggestion(design, get_args(SampleDesign))}")
    return cast(SampleDesign, design)
