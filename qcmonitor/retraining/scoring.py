"""Scores a test on the rater's first answers, by the rules that were fixed when it was assigned."""

import json
import math

import numpy as np
from sqlalchemy import Connection, select

from qcmonitor.arrays import Floats
from qcmonitor.config import Settings
from qcmonitor.monitor.alerts import add_step
from qcmonitor.monitor.snapshot import current_fingerprints
from qcmonitor.retraining.marking import Marker, marker_of
from qcmonitor.retraining.packs import Exam, Pack, Score
from qcmonitor.roles import Purpose
from qcmonitor.store.chain import Entry
from qcmonitor.store.labels import load_labels
from qcmonitor.store.retraining import answer_key, note_progress, pack_steps, packs
from qcmonitor.store.terms import id_of, texts_of


def needed(pass_mark: float, items: int) -> int:
    return math.ceil(pass_mark * items - 1e-9)


def score_pack(entry: Entry, settings: Settings, pack: Pack) -> None:
    """Record the result once every item has an answer, and until then the progress."""
    connection = entry.connection
    if pack.ending or pack.exam is None:
        return
    key = answer_key(connection, pack.id)
    given = _first_answers(connection, settings, pack, list(key))
    answered = [item.item for item in pack.exam.items if id_of(item.item) in given]
    fingerprint = current_fingerprints(connection, settings)[pack.task]
    note_progress(connection, pack.id, fingerprint=fingerprint, answered=json.dumps(answered))
    if len(given) < len(key):
        return
    marker = marker_of(settings.tasks[pack.task])
    answers = [given[item] for item in key]
    score = mark(marker, pack.exam, *marker.compared(connection, pack.task, answers, [*key.values()]))
    step = "passed" if score.passed else "failed"
    entry.add(pack_steps, pack_id=pack.id, step=step, score=score.model_dump_json())
    for alert_id in pack.alerts:
        add_step(entry, alert_id, f"test_{step}", f"Pack {pack.id}: {score.summary}")


def mark(marker: Marker, exam: Exam, answers: Floats, gold: Floats) -> Score:
    right = marker.right(answers, gold, exam.tolerance)
    least = needed(exam.pass_mark, len(right))
    passed, said = right.sum() >= least, [f"{right.sum()} of {len(right)} right, with {least} needed"]
    if exam.focus:
        part, category = exam.focus
        column, code = list(marker.parts).index(part), marker.parts[part].categories.index(category)
        own = right[gold[:, column] == code]
        least = needed(exam.pass_mark, len(own))
        passed &= own.sum() >= least
        said.append(f"{own.sum()} of {len(own)} on “{part or category}”, with {least} needed")
    if exam.bias_limit:
        # Clipped, so that one slip of the keyboard counts once, as a wrong answer.
        bias = np.clip(answers - gold, -exam.tolerance, exam.tolerance).mean()
        passed &= abs(bias) <= exam.bias_limit
        said.append(f"mean difference {bias:+.3g}, with {exam.bias_limit:g} allowed")
    return Score(right=int(right.sum()), items=len(right), passed=bool(passed), summary=f"{'; '.join(said)}.")


def _first_answers(
    connection: Connection, settings: Settings, pack: Pack, items: list[int]
) -> dict[int, str]:
    """In order of receipt. No correction or void gives a second try, unless the file was misread."""
    assigned_in = connection.scalars(select(packs.c.entry_id).where(packs.c.id == pack.id)).one()
    stored = load_labels(connection, pack.task, items=np.array(items, np.int64))
    rows = stored.rows[
        (stored.rows.purpose == Purpose.TRAINING) & (stored.rows.live | (stored.voided_at > 0))
    ]
    rows = rows[rows.entry_id > assigned_in]
    texts = texts_of(connection, np.r_[rows.rater, rows.answer])
    theirs = [
        login for login in np.unique(rows.rater).tolist() if settings.same_person(texts[login], pack.rater)
    ]
    rows = rows[np.isin(rows.rater, theirs)]
    rows = rows[np.argsort(-rows.id)]  # the first is written last
    return {
        item: texts[answer] if answer else repr(number)
        for item, answer, number in zip(
            rows.item.tolist(), rows.answer.tolist(), rows.number.tolist(), strict=True
        )
    }
