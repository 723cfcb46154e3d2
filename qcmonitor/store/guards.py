"""The triggers that keep audited tables append-only: whether they stand, and putting them back."""

import json
import re

from sqlalchemy import Connection

from qcmonitor.store.base import audited, audited_tables, text, trail
from qcmonitor.store.chain import Entry

restorations = audited("trigger_restorations", text("tables"))  # JSON

_REFUSAL = "History is append-only: record a correction or void the import instead"
_SQLITE_GUARD = r"CREATE TRIGGER \S+ BEFORE (\w+) ON (\w+) BEGIN SELECT RAISE\(ABORT, '[^']*'\); END"
# In `tgtype`, 58 is BEFORE (2), DELETE (8), UPDATE (16) and TRUNCATE (32).
_POSTGRESQL_GUARDS = """
    SELECT relname FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid JOIN pg_proc p ON p.oid = tgfoid
    WHERE tgenabled IN ('O', 'A') AND tgtype & 58 = 58 AND tgqual IS NULL AND pg_table_is_visible(c.oid)
    AND prosrc ~ '^ *BEGIN RAISE EXCEPTION'
"""


def unguarded_tables(connection: Connection) -> list[str]:
    """Those whose triggers are missing, switched off or changed."""
    guarded = _guarded(connection)
    return [table.name for table in (trail, *audited_tables()) if table.name not in guarded]


def restore_guards(entry: Entry) -> list[str]:
    """Puts them back and records that. Returns the tables that needed it."""
    if tables := add_missing_guards(entry.connection):
        entry.add(restorations, tables=json.dumps(tables))
    return tables


def add_missing_guards(connection: Connection) -> list[str]:
    """Returns the tables that had none."""
    statements = _postgresql_guard if connection.dialect.name == "postgresql" else _sqlite_guard
    tables = unguarded_tables(connection)
    for table in tables:
        for statement in statements(table):
            connection.exec_driver_sql(statement)
    return tables


def _guarded(connection: Connection) -> set[str]:
    if connection.dialect.name == "postgresql":
        return set(connection.exec_driver_sql(_POSTGRESQL_GUARDS).scalars())
    triggers = connection.exec_driver_sql("SELECT sql FROM sqlite_master WHERE type = 'trigger'").scalars()
    guards = {(found[2], found[1].lower()) for sql in triggers if (found := re.fullmatch(_SQLITE_GUARD, sql))}
    return {table for table, _ in guards if {(table, "update"), (table, "delete")} <= guards}


def _sqlite_guard(table: str) -> list[str]:
    refuse = f"BEGIN SELECT RAISE(ABORT, '{_REFUSAL}'); END"
    return [
        statement
        for change in ("update", "delete")
        for statement in (
            f"DROP TRIGGER IF EXISTS {table}_no_{change}",
            f"CREATE TRIGGER {table}_no_{change} BEFORE {change} ON {table} {refuse}",
        )
    ]


def _postgresql_guard(table: str) -> list[str]:
    return [
        "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION '{_REFUSAL}'; END $$",
        f"DROP TRIGGER IF EXISTS {table}_append_only ON {table}",
        f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()",
    ]
