import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sqlalchemy import Double, Text, delete, func, insert, select, update
from support.histories import all_guarded_tables, sheet, trial, unguarded
from support.studies import SETTINGS, Clock, labels
from typer.testing import CliRunner

from qcmonitor import Study, UserError
from qcmonitor.audit.bundle import digests
from qcmonitor.cli import app
from qcmonitor.store import chain, verification
from qcmonitor.store.base import trail
from qcmonitor.store.label_tables import labels as labels_table
from qcmonitor.store.schema import audited_tables

pytestmark = pytest.mark.usefixtures("without_plots")

OUTLINE = '[tasks.outline]\nscale = "mask"\n'


def outline(study):
    for rater, width in (("r01", 3), ("e1", 4)):
        path = study.folder / f"{rater}.png"
        Image.fromarray(np.pad(np.full((4, width), 255, np.uint8), ((2, 2), (2, 6 - width)))).save(path)
        study.import_labels(labels(rater, [str(path)], task="outline"))
    study.run(report=False)


def fill_every_table(study):
    """Real actions, and then a row through the trail for whichever table they left empty."""
    outline(study)
    study.import_labels(trial(items=30))
    study.correct(task="size", item="i1", rater="r01", value=3.5, reason="slip")
    study.mark_gold(task="size", item="i0", rater="r01", reason="panel")
    study.void(study.import_labels(labels("r03", ["pos"])).id, reason="wrong file")
    study.sample("expert", 3, seed=1)
    for table in audited_tables():
        with study.database.recording("filler", actor="lead") as entry:
            if not entry.connection.scalar(select(func.count()).select_from(table)):
                entry.add(
                    table, **{c.name: "x" if isinstance(c.type, Text) else 1 for c in list(table.c)[2:]}
                )


def changed(column, value):
    if isinstance(column.type, Text):
        return f"{value}?"
    return (value or 0) + (0.5 if isinstance(column.type, Double) else 1_000)


@pytest.mark.slow
def test_every_change_to_every_audited_table_is_caught_at_its_entry(new_study_on_each, monkeypatch):
    study = new_study_on_each(OUTLINE + SETTINGS)
    fill_every_table(study)
    assert study.verify().intact

    def first_damage(connection, statement):
        """It leaves the other tables out, which the whole checks before and after cover."""
        tables = [] if statement.table is trail else [statement.table]
        with connection.begin_nested() as step, monkeypatch.context() as patch:
            patch.setattr(verification, "audited_tables", lambda: tables)
            connection.execute(statement)
            damage = verification.inspect_history(connection, lambda _: None).damage
            step.rollback()
        return damage and (damage.harm, damage.entry_id, damage.table)

    with unguarded(study) as connection:
        for table in audited_tables():
            row = dict(connection.execute(select(table).order_by(table.c.id)).mappings().first())
            that, place = table.c.id == row["id"], (row["entry_id"], table.name)
            last = list(table.c)[-1]
            alter = update(table).where(that).values({last: changed(last, row[last.name])})
            assert first_damage(connection, alter) == ("altered", *place)
            assert first_damage(connection, delete(table).where(that)) == ("removed", *place)
            unique = {c.name: changed(c, row[c.name]) for c in table.c if c.unique}
            copy = row | {"id": 10**6} | unique
            assert first_damage(connection, insert(table).values(copy)) == ("inserted", *place)
        for column in labels_table.c:
            value = connection.scalar(select(column).where(labels_table.c.id == 1))
            alter = (
                update(labels_table).where(labels_table.c.id == 1).values({column: changed(column, value)})
            )
            assert first_damage(connection, alter)[1:] == (1, "labels")
        second = connection.execute(select(trail).where(trail.c.id == 2)).mappings().one()
        for column in trail.c:
            alter = (
                update(trail).where(trail.c.id == 2).values({column: changed(column, second[column.name])})
            )
            assert first_damage(connection, alter)[1] == 2
        assert first_damage(connection, delete(trail).where(trail.c.id == 2))[:2] == ("entry missing", 2)
        end = chain.head(connection).id
        assert first_damage(connection, insert(trail).values({**second, "id": end + 1}))[1] == end + 1
    assert study.verify().intact


@pytest.fixture
def study(new_study):
    made = new_study()
    made.import_labels(trial(items=9))
    made.import_labels(labels("r03", ["pos", "neg"]))
    made.correct(task="finding", item="i0", rater="r03", value="neg", reason="slip")
    return made


def tamper(study, *statements):
    with unguarded(study) as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def test_the_command_names_the_import_and_block(new_study, tmp_path):
    study = new_study()
    study.import_labels(labels("r01", ["pos"]))
    labels("r02", ["neg"] * 25_000).to_csv(tmp_path / "week 2.csv", index=False)
    study.import_labels(tmp_path / "week 2.csv")
    tamper(study, "DELETE FROM labels WHERE id = 12345", "UPDATE labels SET item = 1 WHERE id = 24000")
    done = CliRunner().invoke(app, ["--study", str(study.folder), "verify"])
    assert done.exit_code == 1
    assert "In import 2 of week 2.csv (entry 2, by lead on" in done.stdout
    assert "1 label was removed: table labels, block 2 of 3 (labels 10,001 to 20,000" in done.stdout


@pytest.mark.parametrize(
    "column", ["labels.item", "labels.number", "labels.entry_id", "imports.name", "audit_trail.covers"]
)
def test_a_value_of_the_wrong_type_is_damage_and_no_crash(study, column):
    table, name = column.split(".")
    for value in ("'text'", "x'00ff'", "1.5", "CAST(x'ff' AS TEXT)", "'nan'"):
        tamper(study, f"UPDATE {table} SET {name} = {value} WHERE id = 1")
        assert "ntry 1" in study.verify().problems[0], value


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        (
            ["INSERT INTO rebaselines VALUES (1, 99, 'finding', NULL, 0)"],
            "rebaselines has rows that belong to no",
        ),
        (["INSERT INTO rebaselines VALUES (1, 2, 'finding', NULL, 0)"], "(entry 2, by lead"),
        (["DELETE FROM audit_trail WHERE id = 3"], "or the trail was cut short"),
        (
            ["DELETE FROM audit_trail WHERE id = 3", "DELETE FROM corrections"],
            "Entry 3 of the audit trail was removed",
        ),
        (
            ["ALTER TABLE corrections RENAME COLUMN answer TO other"],
            "The table corrections, or one of its columns",
        ),
    ],
)
def test_strays_a_cut_tail_and_a_lost_column(study, statements, words):
    tamper(study, *statements)
    assert words in study.verify().problems[0]


def test_all_that_a_dice_figure_rests_on_is_covered(new_study):
    """The earliest damage is the one named, so each change here is to something earlier."""
    outline(study := new_study(OUTLINE))
    for statement, words in [
        ("UPDATE mask_copies SET data = 'text'", "copy of r01.png and e1.png was altered"),
        ("DELETE FROM mask_copies", "copy of r01.png and e1.png was altered or removed"),
        ("UPDATE mask_scores SET dice = 1", "“mask scores”"),
        ("UPDATE mask_contents SET contents = '[]'", "table mask_contents"),
    ]:
        tamper(study, statement)
        assert words in study.verify().problems[0]


def test_a_gap_cannot_be_hidden_by_editing_the_log_of_cycles(new_study):
    study = new_study(clock=(clock := Clock()))
    study.import_labels(labels("r01", ["pos"]))
    for clock.day in (0, 0.3, 0.6, 20, 20.3, 20.4):
        study.run(report=False)
    week = 7 * 86_400_000_000
    tamper(study, f"UPDATE cycles SET finished_at = finished_at + {week} WHERE id = 3")
    tamper(study, f"UPDATE cycles SET finished_at = finished_at - {week} WHERE id = 5")  # not yet chained
    issued = study.audit()
    assert sheet(issued, "cycles")["finished_at"].str[:10].tolist() == ["2026-01-05"] * 3 + ["2026-01-25"] * 2
    assert sheet(issued, "trail")["action"].tolist().count("log of cycles") == 3
    assert "1 long wait between cycles" in issued.report.page.read_text(encoding="utf-8")
    tamper(study, "UPDATE chained_cycles SET finished_at = started_at + 1 WHERE id = 3")
    assert "table chained_cycles" in study.verify().problems[0]


def test_missing_triggers_are_reported_until_they_are_put_back_on_the_record(new_study_on_each):
    study = new_study_on_each()
    assert study.verify().intact
    with study.database.writing() as connection:
        for table in all_guarded_tables():
            if study.database.is_sqlite:
                connection.exec_driver_sql(f"DROP TRIGGER {table.name}_no_delete")
            else:
                connection.exec_driver_sql(
                    f"ALTER TABLE {table.name} DISABLE TRIGGER {table.name}_append_only"
                )
        unguarded_tables = verification.inspect_history(connection, lambda _: None).unguarded
    assert unguarded_tables == [table.name for table in all_guarded_tables()]
    assert "--restore-triggers" in study.verify().problems[0]
    with pytest.raises(UserError, match="needs a reason"):
        study.restore_triggers(reason=" ")
    assert study.restore_triggers(reason="Lost in a dump") == unguarded_tables
    assert study.restore_triggers(reason="Again") == []
    with pytest.raises(Exception, match="append-only"), study.database.writing() as connection:
        connection.execute(delete(trail))
    issued = study.audit()
    assert issued.problems == []
    assert "Reason: Lost in a dump" in issued.report.page.read_text(encoding="utf-8")


def rewrite_chain(study, entry_id, **change):
    with unguarded(study) as connection:
        connection.execute(update(trail).where(trail.c.id == entry_id).values(change))
        previous = chain.NO_HASH
        for link in connection.execute(select(trail).order_by(trail.c.id)).mappings().all():
            previous = chain.link_hash(previous, link)
            connection.execute(update(trail).where(trail.c.id == link["id"]).values(hash=previous))


def test_only_a_bundle_shows_a_rewritten_chain(study, tmp_path):
    study.audit(tmp_path / "bundle")
    study.import_labels(labels("r04", ["pos"]))
    assert study.verify(tmp_path / "bundle" / "manifest.json").intact
    rewrite_chain(study, 3, reason="a better story")
    assert study.verify().intact
    (problem,) = study.verify(tmp_path / "bundle").problems
    assert "it was rewritten" in problem
    assert "first differs at the action “correction” (entry 3" in problem


def test_a_report_kept_in_the_study_shows_that_an_older_database_was_put_back(study, tmp_path):
    study.close()
    shutil.copy(study.folder / "study.db", tmp_path / "old.db")
    study.audit()
    study.close()
    shutil.copy(tmp_path / "old.db", study.folder / "study.db")
    with Study(study.folder) as reopened:
        assert "ends at entry 3, but had reached entry 5" in reopened.verify().problems[0]


def test_a_bundle_is_checked_against_its_manifest_and_that_against_the_trail(study, tmp_path):
    folder = study.audit(tmp_path / "bundle").report.folder
    (folder / "data" / "pairs.csv").write_text("nothing")
    (folder / "data" / "alerts.csv").unlink()
    (folder / "data" / "extra.csv").touch()
    said = " ".join(study.verify(folder).problems)
    for words in ("pairs.csv was altered", "alerts.csv is missing", "extra.csv was added"):
        assert words in said

    manifest = json.loads((folder / "manifest.json").read_text()) | {"files": digests(folder)}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert study.verify(folder).problems == [
        "The bundle's manifest.json is not the one that was issued as report 1."
    ]
    with pytest.raises(UserError, match=r"has no manifest\.json"):
        study.verify(tmp_path)


def test_a_report_on_an_altered_history_says_so_first(study):
    tamper(study, "UPDATE labels SET labelled_at = labelled_at + 1 WHERE id = 5")
    issued = study.audit()
    assert "failed its integrity check" in issued.conclusion
    assert "In import 1" in issued.report.page.read_text(encoding="utf-8")
    tamper(study, "DELETE FROM terms")
    with pytest.raises(UserError, match="too damaged"):
        Study(study.folder).audit()
    assert [path.name[:3] for path in (study.folder / "reports" / "audit").iterdir()] == ["001"]
