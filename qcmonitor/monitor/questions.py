"""From a task's stored labels to the reads that are scored."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sqlalchemy import Connection

from qcmonitor.arrays import Bools, Floats, Ints, compact, shared
from qcmonitor.config import Settings
from qcmonitor.errors import UserError
from qcmonitor.lookups import order_by, serial_numbers
from qcmonitor.monitor.adjudication import adjudication_of
from qcmonitor.monitor.analysis import Question
from qcmonitor.monitor.answers.authors import authors_of
from qcmonitor.monitor.answers.codebook import Codebook, Keys, code_answers
from qcmonitor.monitor.answers.history import history_of
from qcmonitor.monitor.answers.retired_items import retire
from qcmonitor.monitor.crowd import pooled_question
from qcmonitor.monitor.draws.matching import follow_draws
from qcmonitor.monitor.workflow import Workflow
from qcmonitor.reads import Reads
from qcmonitor.roles import Purpose, Tier
from qcmonitor.scales import scale_of
from qcmonitor.scales.base import ScoredScale
from qcmonitor.store.label_tables import ASSISTED, BLIND
from qcmonitor.store.labels import NOW, LabelRows, TaskLabels, load_labels, recorded_times
from qcmonitor.times import microseconds


@dataclass(frozen=True)
class _Counted:
    """The answers that count, which all parts of a task share. Their values are still keys of `book`."""

    task: str
    raters: list[str]
    book: Codebook
    reads: Reads
    gold_answers: Keys
    rereads: Reads
    adjudications: tuple[Ints, Ints, Keys]  # item, judge and verdict
    said_assisted: Bools  # by the read's own file, which overrules a blind worklist
    last_received_at: int | None
    chance: Floats | None = None

    def question(self, part: str, scale: ScoredScale, parts: int) -> Question:
        reads, (item, judge, verdict) = self._on_scale(part, self.reads), self.adjudications
        adjudication = adjudication_of(
            reads, self.raters, scale, item, judge, self.book.values(part, verdict)
        )
        return Question(
            task=self.task,
            part=part,
            scale=scale,
            budget_share=1 / parts,
            raters=self.raters,
            reads=reads,
            gold_answers=shared(self.book.values(part, self.gold_answers), reads.corrected),
            rereads=self._on_scale(part, self.rereads),
            last_received_at=self.last_received_at,
            workflow=Workflow(adjudication=adjudication),
            chance=self.chance,
        )

    def _on_scale(self, part: str, reads: Reads) -> Reads:
        scored, current = self.book.values(part, reads.value), self.book.values(part, reads.corrected)
        value = np.where(np.isnan(scored), current, scored)  # a replaced answer may have left the scale
        return replace(reads, value=shared(value, current), corrected=current)


def load_questions(
    connection: Connection,
    settings: Settings,
    task: str,
    *,
    up_to: int = NOW,
    stored: TaskLabels | None = None,
) -> Iterator[Question]:
    """One for each part of the task, each made as it is asked for so that only one need be in memory.

    `stored` spares a second reading where the caller has loaded the labels.
    """
    counted = _counted(
        connection, settings, task, stored or load_labels(connection, task, up_to=up_to), up_to
    )
    parts = scale_of(settings.tasks[task]).parts()
    followed = follow_draws(
        connection, settings, task, counted.raters, counted.reads, counted.rereads, up_to=up_to
    )
    probability, chance = compact(followed.probability), followed.chance
    counted = replace(
        counted,
        reads=replace(
            counted.reads,
            probability=probability,
            blind=counted.reads.blind | (followed.asked_blind & ~counted.said_assisted),
        ),
        chance=shared(chance, probability),
    )
    draws, outstanding = followed.draws, followed.outstanding

    def questions() -> Iterator[Question]:
        for number, (part, scale) in enumerate(parts.items()):
            question = counted.question(part, scale, len(parts))
            if number == 0:
                question.workflow.draws, question.workflow.outstanding = draws, outstanding
            yield question
            if settings.tasks[task].crowd:
                yield pooled_question(question)

    return questions()


def questions_without_draws(
    connection: Connection, settings: Settings, task: str, stored: TaskLabels
) -> list[Question]:
    """For the labels on some of a task's items, to which the draws' weights would not apply."""
    counted = _counted(connection, settings, task, stored, NOW)
    parts = scale_of(settings.tasks[task]).parts()
    return [counted.question(part, scale, len(parts)) for part, scale in parts.items()]


def _counted(
    connection: Connection, settings: Settings, task: str, stored: TaskLabels, up_to: int
) -> _Counted:
    authors = authors_of(connection, settings, stored.rows)
    for row in np.flatnonzero(stored.rows.live & (authors.tier == 0))[:1]:
        raise UserError(
            f"{authors.names[authors.rater[row]]!r} has no tier. Add them under [raters] in study.toml."
        )
    rows = stored.rows
    stored = retire(connection, settings, task, stored, authors.names, authors.rater, up_to=up_to)
    item = serial_numbers(rows.item)
    washout = microseconds(settings.monitoring.washout)
    history = history_of(
        stored, item, authors.rater, authors.tier, washout, partial(recorded_times, connection)
    )
    verdicts = np.flatnonzero(rows.live & (rows.purpose == Purpose.ADJUDICATION))
    scale = scale_of(settings.tasks[task])
    keys, book = code_answers(connection, task, scale, stored, history.versions_in_force(verdicts))
    subject = _subjects(rows, item)
    del item
    as_a_rule = (authors.tier == Tier.EXPERT) | (settings.tasks[task].reading == "blind")
    blind = (rows.reading == BLIND) | ((rows.reading != ASSISTED) & as_a_rule)

    def in_order(chosen: Ints) -> Ints:
        keys = (subject, rows.item, authors.rater)
        return order_by(rows.labelled_at[chosen], lambda some: [key[chosen[some]] for key in keys])

    def reads(chosen: Ints, gold: Bools) -> Reads:
        ids, current = rows.item[chosen], keys[history.current[chosen]]
        return Reads(
            time=rows.labelled_at[chosen],
            rater=authors.rater[chosen],
            tier=authors.tier[chosen],
            item=ids,
            subject=shared(subject[chosen], ids),
            condition=compact(rows.condition[chosen]),
            value=shared(keys[history.scored[chosen]], current),
            corrected=current,
            probability=compact(rows.probability[chosen]),
            blind=blind[chosen],
            gold=gold,
        )

    fed = rows.live & (rows.purpose != Purpose.TRAINING)  # a test's answers do not show that the feed works
    last_entry = rows.entry_id.max(initial=0, where=fed)
    order, again = in_order(history.first), history.rereads[in_order(history.rereads)]
    first, gold = history.first[order], history.gold[order]
    del order
    answers = reads(first, gold >= 0)
    gold_answers = answers.corrected.copy()
    gold_answers[answers.gold] = keys[gold[answers.gold]]
    return _Counted(
        task=task,
        raters=authors.names,
        book=book,
        reads=answers,
        gold_answers=shared(gold_answers, answers.corrected),
        rereads=reads(again, np.zeros(len(again), bool)),
        adjudications=(rows.item[verdicts], authors.rater[verdicts], keys[history.current[verdicts]]),
        said_assisted=(rows.reading == ASSISTED)[first],
        last_received_at=int(recorded_times(connection, np.array([last_entry]))[0]) if last_entry else None,
    )


def _subjects(rows: LabelRows, item: Ints) -> Ints:
    """An item's subject holds for all its labels, whichever file gave it."""
    given = np.flatnonzero(rows.live & (rows.subject != 0))
    if not len(given):
        return rows.item
    ids = np.empty(item.max() + 1, np.int64)
    ids[item] = rows.item
    # Where files disagree, the largest is taken, so that the order of imports cannot matter.
    ids[item[given]] = rows.subject[given]
    np.maximum.at(ids, item[given], rows.subject[given])
    subjects: Ints = ids[item]
    return subjects
