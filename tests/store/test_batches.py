"""An import that is written in many batches stores what one batch would."""

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import Column, Double, LargeBinary, MetaData, Table, Text, select
from support.studies import at

from qcmonitor import UserError
from qcmonitor.store import chain, imports, inserting, matching, terms, verification
from qcmonitor.store.base import whole

LABEL = ["task", "item", "rater", "value", "labelled_at"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    for module in (imports, inserting, terms):
        monkeypatch.setattr(module, "BATCH", 16)
    monkeypatch.setattr(chain, "BLOCK", 7)
    monkeypatch.setattr(verification, "BLOCK", 7)


def random_labels(rng, count):
    numeric = rng.random(count) < 0.3
    return pd.DataFrame(
        {
            "task": np.where(numeric, "size", "finding"),
            "item": [f"i{number}" for number in rng.integers(20, size=count)],
            "rater": rng.choice(["r1", "r2"], count),
            "value": np.where(numeric, "1.5", rng.choice(["neg", "pos"], count)),
            "labelled_at": [at(day) for day in rng.integers(12, size=count)],
        }
    )


def as_set(frame):
    return {tuple(map(str, row)) for row in frame[LABEL].itertuples(index=False)}


def test_overlapping_imports_store_each_label_once_and_verify(new_study_on_each):
    study, rng, seen = new_study_on_each(), np.random.default_rng(0), set()
    first = random_labels(rng, 150)
    scattered = pd.concat([first[:2], random_labels(rng, 2)])
    for frame in (first, scattered, random_labels(rng, 100), first.assign(subject="p1")):
        assert study.import_labels(frame).stored == len(as_set(frame) - seen)
        seen |= as_set(frame)
    stored = study.labels()
    assert (as_set(stored), len(stored)) == (seen, len(seen))
    assert as_set(stored[stored["subject"] == "p1"]) == as_set(first)
    with study.database.reading() as connection:
        assert verification.inspect_history(connection, lambda _: None).damage is None


def test_rows_that_share_a_hash_are_still_told_apart(monkeypatch):
    columns = [np.array([1, 2, 1, 1, 1]), np.array([np.nan, np.nan, 0.0, np.nan, -0.0])]
    assert matching.first_alike(columns).tolist() == [0, 1, 2, 0, 2]
    monkeypatch.setattr(matching, "_ODD_MULTIPLIER", np.uint64(0))
    assert matching.first_alike(columns).tolist() == [0, 1, 2, 0, 2]


def test_texts_that_share_an_id_are_refused(new_study):
    database = new_study().database
    with database.recording("test", actor="lead") as entry:
        terms.add_terms(entry, ["a", "a"], np.array([1, 1]))
    for texts, ids in ((["b"], [1]), (["c", "d"], [2, 2])):
        with (
            pytest.raises(UserError, match="share a 64-bit"),
            database.recording("test", actor="lead") as entry,
        ):
            terms.add_terms(entry, texts, np.array(ids))


def test_awkward_values_come_back_as_they_were_written(new_study_on_each):
    columns = whole("id"), Column("text", Text), Column("number", Double), Column("data", LargeBinary)
    table = Table("scratch", MetaData(), *columns)
    rows = [
        (-(2**63), "", 0.1 + 0.2, b""),
        (0, None, None, b"\0\xff\n"),
        (1, "\\.", 5e-324, b"\\x00"),
        (2**63 - 1, 'a,"b"\r\n\\N 佐藤', -1e15 / 3, b'"'),
    ]
    with new_study_on_each().database.writing() as connection:
        table.create(connection)
        inserting.insert_columns(
            connection, table, dict(zip(table.c.keys(), np.array(rows, object).T, strict=True))
        )
        assert connection.execute(select(table).order_by(table.c.id)).all() == rows
