import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, exc, inspect
from support.studies import labels

from qcmonitor import Study, UserError
from qcmonitor.store.database import SCHEMA_VERSION, Database, DatabaseUnavailableError
from qcmonitor.store.schema import audited_tables, metadata


def layout(connection):
    """The tables with their columns, keys and indexes, and the triggers."""
    inspector = inspect(connection)
    kinds = ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "table_options")
    found = {
        (table, kind): repr(parts) if kind == "columns" else parts
        for kind in kinds
        for (_, table), parts in getattr(inspector, f"get_multi_{kind}")().items()
    }
    found |= {key: sorted(parts, key=repr) for key, parts in found.items() if isinstance(parts, list)}
    triggers = {
        "sqlite": "SELECT sql FROM sqlite_master WHERE type = 'trigger'",
        "postgresql": "SELECT pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal",
    }
    return found | {"triggers": set(connection.exec_driver_sql(triggers[connection.dialect.name]).scalars())}


def test_the_migrations_build_what_a_new_study_is_given(new_study_on_each, request):
    database = new_study_on_each().database
    url = "sqlite://" if database.is_sqlite else request.getfixturevalue("postgres").new_database()
    config = Config()
    config.set_main_option("script_location", "qcmonitor.migrations:")
    with create_engine(url, poolclass=NullPool).connect() as migrated, database.reading() as new:
        config.attributes["connection"] = migrated
        command.upgrade(config, "head")
        assert compare_metadata(MigrationContext.configure(migrated), metadata) == []
        assert layout(migrated) == layout(new)
        versions = [MigrationContext.configure(one).get_current_revision() for one in (migrated, new)]
    assert versions == [SCHEMA_VERSION, SCHEMA_VERSION]


def test_several_programs_can_open_a_new_database_at_once(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        opened = list(pool.map(Database, [tmp_path / "study.db"] * 4))
    for database in opened:
        with closing(database), database.reading() as connection:
            assert connection.exec_driver_sql("SELECT * FROM alembic_version").all() == [(SCHEMA_VERSION,)]


@pytest.mark.skipif(os.name != "posix", reason="only POSIX files have these modes")
@pytest.mark.parametrize(
    ("folder", "expected"), [(0o755, 0o600), (0o775, 0o660), (0o2770, 0o660), (0o2750, 0o640)], ids=oct
)
def test_only_those_who_share_the_folder_can_read_a_new_database(tmp_path, folder, expected):
    tmp_path.chmod(folder)
    with closing(Database(tmp_path / "study.db")) as database, database.turn("cycle"):
        modes = {file.name: file.stat().st_mode & 0o777 for file in tmp_path.iterdir()}
    assert modes == {f"study.db{ending}": expected for ending in ("", "-wal", "-shm", "-cycle")}


@pytest.mark.skipif(os.name != "posix", reason="only POSIX files have these modes")
def test_a_mode_that_the_user_chose_is_kept(new_study):
    study = new_study()
    (study.folder / "study.db").chmod(0o644)
    study.import_labels(labels("r1", ["pos"]))
    assert (study.folder / "study.db").stat().st_mode & 0o777 == 0o644


def test_every_audited_table_has_its_guards(new_study):
    with new_study().database.reading() as connection:
        guarded = connection.exec_driver_sql("SELECT tbl_name FROM sqlite_master WHERE type = 'trigger'")
        assert sorted(guarded.scalars()) == sorted(2 * ["audit_trail", *(t.name for t in audited_tables())])


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE labels SET answer = 1",
        "DELETE FROM labels",
        "UPDATE audit_trail SET actor = 'x'",
        "DELETE FROM terms",
    ],
)
def test_history_cannot_be_changed(new_study_on_each, statement):
    study = new_study_on_each()
    study.import_labels(labels("r1", ["pos"]))
    with pytest.raises(exc.DBAPIError, match="append-only"), study.database.engine.begin() as connection:
        connection.exec_driver_sql(statement)


def test_a_database_from_a_newer_release_is_refused_untouched(new_study):
    study = new_study()
    with study.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '0099'")
    study.close()
    before = (study.folder / "study.db").read_bytes()
    with pytest.raises(UserError, match=r"newer qcmonitor.*Upgrade"):
        Study(study.folder).snapshot()
    assert (study.folder / "study.db").read_bytes() == before


def test_a_file_that_is_no_database_gets_a_message(new_study):
    study = new_study()
    (study.folder / "study.db").write_text("item,task\n" * 500)
    with pytest.raises(UserError, match=r"not a database.*restore a backup"):
        study.snapshot()


def test_a_reader_is_not_blocked_by_a_writer(new_study):
    study = new_study()
    study.import_labels(labels("r1", ["pos"]))
    writer = sqlite3.connect(study.folder / "study.db", isolation_level=None)
    writer.execute("BEGIN IMMEDIATE")
    assert study.snapshot().labels == 1
    writer.close()


def test_a_writer_that_waits_too_long_is_told_to_let_the_other_finish(new_study, monkeypatch):
    monkeypatch.setattr("qcmonitor.store.database._WAIT_SECONDS", 0.05)
    study = new_study()
    study.import_labels(labels("r1", ["pos"]))
    with closing(sqlite3.connect(study.folder / "study.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(DatabaseUnavailableError, match="Let the other program finish") as refusal:
            study.import_labels(labels("r2", ["pos"]))
    assert "backup" not in str(refusal.value)
    assert study.snapshot().labels == 1
    study.import_labels(labels("r2", ["pos"]))
    assert study.snapshot().labels == 2
