import numpy as np
from sqlalchemy import column, select, table
from support.studies import labels

from qcmonitor.store.bulk import rows_among
from qcmonitor.store.labels import label_rows
from qcmonitor.store.mask_files import load_checks, save_checks
from qcmonitor.store.terms import id_of

PAIRS = table("pairs", column("task"), column("item"))
LOOK_UP = select(PAIRS.c.item).where(PAIRS.c.task == 7), PAIRS.c.item


def fill(connection):
    connection.exec_driver_sql("CREATE TEMPORARY TABLE pairs (task BIGINT, item BIGINT, note TEXT)")
    connection.exec_driver_sql("CREATE INDEX by_item ON pairs (task, item)")
    connection.exec_driver_sql(
        "WITH RECURSIVE n(i) AS (SELECT -15000 UNION ALL SELECT i + 1 FROM n WHERE i < 15000) "
        "INSERT INTO pairs SELECT 7, i, '' FROM n"
    )


def test_a_look_up_gives_each_row_once(new_study_on_each):
    wanted = np.array([3, -2, 3, 2**63 - 1, -(2**63), 15_000])
    with new_study_on_each().database.writing() as connection:
        fill(connection)
        assert sorted(rows_among(connection, *LOOK_UP, wanted)) == [(-2,), (3,), (15_000,)]


def rows_read(connection, name):
    """By this transaction, so far."""
    query = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_all_tables WHERE relname = %s"
    return connection.exec_driver_sql(query, (name,)).scalar()


def test_postgresql_reads_only_the_rows_that_are_looked_up(new_study, new_postgres_database):
    with new_study(database=new_postgres_database()).database.writing() as connection:
        fill(connection)
        connection.exec_driver_sql("ANALYZE pairs")
        assert len(list(rows_among(connection, *LOOK_UP, np.arange(10_000)))) == 10_000
        assert rows_read(connection, "pairs") < 11_000


def test_postgresql_reads_only_the_labels_at_the_times_of_an_import(new_study, new_postgres_database):
    study = new_study(database=new_postgres_database())
    study.import_labels(labels("r1", ["pos"] * 10_000))
    with study.database.writing() as connection:
        wanted = label_rows(connection, id_of("finding"))[::5]
        before = rows_read(connection, "labels")
        found = label_rows(connection, id_of("finding"), at=wanted.labelled_at)
        assert found.item.tolist() == wanted.item.tolist()
        assert rows_read(connection, "labels") - before < 2_500


def test_a_check_of_a_mask_file_replaces_the_last_and_leaves_the_others(new_study_on_each):
    with new_study_on_each().database.writing() as connection:
        save_checks(connection, dict.fromkeys(range(3_000), ("old", "")))
        save_checks(connection, dict.fromkeys(range(2_000, 3_001), ("new", "missing")))
        if connection.dialect.name == "postgresql":
            assert rows_read(connection, "mask_checks") < 2_500
        found = load_checks(connection, np.array([1_999, 2_000, 3_000, 3_001]))
        assert found == {1_999: ("old", ""), 2_000: ("new", "missing"), 3_000: ("new", "missing")}
