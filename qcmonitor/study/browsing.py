"""Goes from a rater's figures down to the very items."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from qcmonitor.arrays import Columns, Floats, Ints
from qcmonitor.errors import UserError
from qcmonitor.monitor.results import RaterResult, TaskResult
from qcmonitor.paging import shelved
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.base import ScoredScale
from qcmonitor.store.results import fingerprints
from qcmonitor.store.terms import id_of, texts_of
from qcmonitor.study.memo import Memo
from qcmonitor.study.workspace import Workspace
from qcmonitor.times import moment
lazy from qcmonitor.monitor.analysis import Analysis
lazy from qcmonitor.monitor.assessment import analyse_task
lazy from qcmonitor.monitor.detail import notable_difference


@dataclass(frozen=True)
class _Answers(Columns):
    time: Ints
    value: Floats


@dataclass(frozen=True)
class _Authored(_Answers):
    item: Ints
    rater: Ints
    tier: Ints


@dataclass(frozen=True)
class _Paired(_Answers):
    read: Ints  # a row of the index's answers
    reference: Floats


@dataclass(frozen=True)
class _Index:
    """The little of an `Analysis` that browsing needs, so that every task's can be kept."""

    name: str
    scale: ScoredScale
    raters: list[str]
    answers: _Authored
    pairs: dict[tuple[str, Reference], _Paired]


@dataclass(frozen=True)
class Pair:
    item: str
    at: datetime
    answer: str
    reference: str
    difference: float  # the answer minus the reference; for masks, 1 - Dice
    differs: bool


@dataclass(frozen=True)
class Answer:
    rater: str
    tier: str
    at: datetime
    answer: str


class Browsing(Workspace):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._indexes: Memo[dict[str, _Index]] = Memo()
        self._tried: dict[str, str] = {}  # the version of each task that `prepare_items` last took up

    def pairs(
        self,
        task: TaskResult,
        result: RaterResult,
        reference: Reference,
        *,
        only_differing: bool = True,
        since: datetime | str | None = None,
        item: str | None = None,
        order: str = "at",
        descending: bool = True,
        rows: slice = slice(None),
    ) -> tuple[int, list[Pair]]:
        """How many of a rater's pairs match, and some `rows` of them.

        `order` is at, answer, reference or difference, which goes by size.
        """
        index = self._index(task.task).get(task.name)
        if index is None or (pairs := index.pairs.get((result.rater, reference))) is None:
            return 0, []
        scale, difference = index.scale, pairs.value - pairs.reference
        notable = 0 if scale.files else notable_difference(result.against[reference], scale.task)
        differs = np.abs(difference) > notable * (1 + 1e-9)
        wanted = differs | (not only_differing)
        if since:
            wanted &= pairs.time >= self._instant(since)
        if item:
            wanted &= index.answers.item[pairs.read] == id_of(item)
        found = np.flatnonzero(wanted)
        keys = {"answer": pairs.value, "reference": pairs.reference, "difference": np.abs(difference)}
        if order in keys:
            found = found[np.argsort(keys[order][found], kind="stable")]
        shown = (found[::-1] if descending else found)[rows]
        items = index.answers.item[pairs.read[shown]]
        with self.database.reading() as connection:
            names = texts_of(connection, items)
        return len(found), [
            Pair(
                item=names[item_id],
                at=moment(int(pairs.time[row])),
                answer=scale.text(pairs.value[row]),
                reference=scale.text(pairs.reference[row]),
                difference=float(abs(difference[row]) if scale.files else difference[row]),
                differs=bool(differs[row]),
            )
            for row, item_id in zip(shown, items.tolist(), strict=True)
        ]

    def answers_on(self, task: TaskResult, item: str) -> list[Answer]:
        """Each rater's scored answer on one item, in order of time."""
        if (index := self._index(task.task).get(task.name)) is None:
            return []
        found = index.answers[index.answers.item == id_of(item)]
        return [
            Answer(index.raters[rater], Tier(tier).word, moment(int(time)), index.scale.text(value))
            for rater, tier, time, value in zip(found.rater, found.tier, found.time, found.value, strict=True)
        ]

    def prepare_items(self) -> bool:
        """Load what `pairs` and `answers_on` need for one task that lacks it. False once none does."""
        with self.database.reading() as connection:
            versions = fingerprints(connection)
        for task in self.settings.tasks:
            if task in versions and self._tried.get(task) != versions[task]:
                self._tried[task] = versions[task]
                with suppress(UserError):  # the page that needs them will say why
                    self._index(task)
                return True
        return False

    def _index(self, task: str) -> dict[str, _Index]:
        with self.database.reading() as connection:
            version = fingerprints(connection).get(task)
        return self._indexes.get(task, version, partial(self._load_index, task))

    def _load_index(self, task: str) -> dict[str, _Index]:
        with self.database.reading() as connection:
            analyses = analyse_task(connection, self.settings, self._task(task))
            return {index.name: index for index in map(_indexed, analyses)}  # one analysis at a time


def _indexed(analysis: Analysis) -> _Index:
    reads, names = analysis.reads, analysis.question.raters
    pairs = {
        (names[rater], reference): (own.time, own.value, own.read, own.reference)
        for rater, references in analysis.scored.items()
        for reference, own in references.items()
    }
    answers = (reads.time, reads.value, reads.item, reads.rater, reads.tier)
    held = iter(shelved([*answers, *chain.from_iterable(pairs.values())]))
    return _Index(
        analysis.question.name,
        analysis.scale,
        names,
        _Authored(*islice(held, len(answers))),
        {key: _Paired(*islice(held, len(columns))) for key, columns in pairs.items()},
    )
