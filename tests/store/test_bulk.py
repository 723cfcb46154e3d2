import numpy as np

from qcmonitor.store.bulk import rows_among

LOOK_UP = "SELECT item FROM pairs WHERE task = 7 AND item"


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
        assert sorted(rows_among(connection, LOOK_UP, wanted)) == [(-2,), (3,), (15_000,)]


def test_postgresql_reads_only_the_rows_that_are_looked_up(new_study, new_postgres_database):
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_all_tables WHERE relname = 'pairs'"
    with new_study(database=new_postgres_database()).database.writing() as connection:
        fill(connection)
        connection.exec_driver_sql("ANALYZE pairs")
        assert len(list(rows_among(connection, LOOK_UP, np.arange(10_000)))) == 10_000
        assert connection.exec_driver_sql(read).scalar() < 11_000
