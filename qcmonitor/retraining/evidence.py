"""One task's reads beside the experts' answers, from which examples and test items are chosen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.arrays import Bools, Columns, Floats, Ints
from qcmonitor.config import Settings
from qcmonitor.lookups import among, places_in
from qcmonitor.monitor.answers.authors import authors_of
from qcmonitor.monitor.outlines.analysis import analyse_outlines
from qcmonitor.monitor.questions import questions_without_draws
from qcmonitor.retraining.marking import NOTHING_DRAWN, Marker, marker_of, size_bands
from qcmonitor.roles import Reference, Tier
from qcmonitor.store.labels import load_labels
from qcmonitor.store.retraining import retired_items
from qcmonitor.store.terms import texts_of


@dataclass(frozen=True)
class Gold(Columns):
    """The items on which the experts have a consensus, in order of id."""

    item: Ints
    answer: Floats
    furthest: Floats  # the largest gap between it and one expert's answer
    stratum: Ints  # the kinds of item that a test covers evenly


@dataclass(frozen=True)
class Checked(Columns):
    """First answers on those items, in order of time."""

    gold: Ints  # a row of `Gold`
    time: Ints
    answer: Floats
    own: Bools
    tier: Ints


@dataclass(frozen=True)
class Evidence:
    """As it bears on one rater, whose own answers are no part of the gold."""

    marker: Marker
    gold: Gold
    checked: Checked
    seen: Bools  # for each row of `gold`: the rater has labelled it, or has met it in a pack
    key: Callable[[Gold], list[str]]  # what a test of those items is later marked against


class TaskReads:
    """Loads a task once, however many raters get a pack, and keeps the items that have gold."""

    def __init__(self, connection: Connection, settings: Settings, task: str) -> None:
        self._connection, self._settings, self._task = connection, settings, task
        self._marker = marker_of(settings.tasks[task])
        stored = load_labels(connection, task)
        stored = stored.on_items_of(
            stored.gold | (authors_of(connection, settings, stored.rows).tier == Tier.EXPERT)
        )
        self._labels, self._logins = stored.rows, texts_of(connection, stored.rows.rater)
        self._questions = questions_without_draws(connection, settings, task, stored)
        self._reads = self._questions[0].reads

    def evidence(self, rater: str) -> Evidence:
        def is_theirs(name: str) -> bool:
            return self._settings.same_person(name, rater)

        reads = self._reads
        own = np.isin(reads.rater, np.flatnonzero(list(map(is_theirs, self._questions[0].raters))))
        experts = np.flatnonzero(reads.gold & ~own)
        gold, answers = self._gold(experts[np.argsort(reads.item[experts], kind="stable")]), self._answers()
        rows = np.flatnonzero(among(reads.item, gold.item) & ~np.isnan(answers).any(axis=1))
        checked = Checked(
            gold=places_in(gold.item, reads.item[rows]),
            time=reads.time[rows],
            answer=answers[rows],
            own=own[rows],
            tier=np.where(reads.gold[rows], Tier.EXPERT, reads.tier[rows]),
        )
        logins = [number for number, login in self._logins.items() if is_theirs(login)]
        met = [self._labels.item[np.isin(self._labels.rater, logins)]]  # for any purpose, voided or not
        met += [pack.items for pack in retired_items(self._connection, self._task) if is_theirs(pack.rater)]
        return Evidence(self._marker, gold, checked, among(gold.item, np.concatenate(met)), self._key)

    def _answers(self) -> Floats:
        return np.column_stack([question.reads.value for question in self._questions])

    def _gold(self, rows: Ints) -> Gold:
        """`rows` are the experts' reads, in order of item."""
        item, start, counts = np.unique(self._reads.item[rows], return_index=True, return_counts=True)
        answer, furthest = np.empty((len(item), len(self._questions))), np.zeros(len(item))
        for column, question in enumerate(self._questions if len(item) else []):
            given = question.gold_answers[rows]
            answer[:, column] = question.scale.consensus(given, start, start + counts, np.full(len(item), -1))
            gaps = np.abs(given - np.repeat(answer[:, column], counts))
            furthest = np.maximum(furthest, np.maximum.reduceat(gaps, start))
        settled = ~np.isnan(furthest)
        return Gold(item[settled], answer[settled], furthest[settled], self._marker.strata(answer[settled]))

    def _key(self, test: Gold) -> list[str]:
        return list(map(self._marker.stored, test.answer))


class _OutlineReads(TaskReads):
    """An answer is 1 - Dice, negative where the outline is the smaller, so the gold is always 0."""

    def __init__(self, connection: Connection, settings: Settings, task: str) -> None:
        super().__init__(connection, settings, task)
        self._analyses = [analyse_outlines(connection, question, settings) for question in self._questions]

    def _answers(self) -> Floats:
        answers = np.full((len(self._reads), len(self._analyses)), np.nan)
        for column, analysis in enumerate(self._analyses):
            for reference in {Reference.EXPERT, Reference.PEERS} & set(analysis.pairs):
                pairs = analysis.pairs[reference]
                pairs = pairs[(self._reads.tier[pairs.read] == Tier.EXPERT) | (reference is Reference.EXPERT)]
                answers[pairs.read, column] = pairs.value - pairs.reference
        return answers

    def _gold(self, rows: Ints) -> Gold:
        item = super()._gold(rows).item
        drawn = np.sum([analysis.reads.value[rows] for analysis in self._analyses], axis=0)
        size = pd.Series(drawn).groupby(self._reads.item[rows]).median()[item].to_numpy()
        stratum = np.where(size == 0, NOTHING_DRAWN, size_bands(size))
        return Gold(item, np.zeros((len(item), len(self._analyses))), np.zeros(len(item)), stratum)

    def _key(self, test: Gold) -> list[str]:
        masks, reads = self._questions[0].gold_answers, self._reads
        return [" ".join(f"{mask:.0f}" for mask in masks[reads.gold & (reads.item == i)]) for i in test.item]


def task_reads(connection: Connection, settings: Settings, task: str) -> TaskReads:
    return {"mask": _OutlineReads}.get(settings.tasks[task].scale, TaskReads)(connection, settings, task)
