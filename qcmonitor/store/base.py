"""The schema's conventions. Times are microseconds since 1970 in UTC."""

from typing import Any

from sqlalchemy import BigInteger, Column, ForeignKey, Integer, MetaData, Table, Text

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    }
)

# SQLite's INTEGER has 64 bits, and only under that name does a primary key double as the row id.
Whole = BigInteger().with_variant(Integer, "sqlite")


def whole(name: str, *extras: Any, nullable: bool = False, **options: Any) -> Column[int]:
    return Column(name, Whole, *extras, nullable=nullable, autoincrement=False, **options)


def text(name: str, *, nullable: bool = False, **options: Any) -> Column[str]:
    return Column(name, Text, nullable=nullable, **options)


trail = Table(
    "audit_trail",
    metadata,
    whole("id", primary_key=True),
    whole("recorded_at"),
    text("actor"),
    text("action"),
    text("reason"),
    text("covers"),  # JSON: for each table that the entry wrote, its columns and a digest per block of rows
    text("hash"),
)


def audited(name: str, *columns: Any, bulk: bool = False) -> Table:
    """An append-only table of numbers and text, whose rows each belong to an entry of the trail.

    A `bulk` table has no foreign key to the trail: SQLite would scan all of it at every new entry.
    """
    entry = [] if bulk else [ForeignKey(trail.c.id, deferrable=True, initially="DEFERRED")]
    return Table(
        name,
        metadata,
        whole("id", primary_key=True),
        whole("entry_id", *entry),
        *columns,
        info={"audited": True},
    )


def audited_tables() -> list[Table]:
    return [table for table in metadata.sorted_tables if table.info.get("audited")]


# The last entry that changed what a task's figures depend on.
task_changes = Table("task_changes", metadata, text("task", primary_key=True), whole("entry_id"))
