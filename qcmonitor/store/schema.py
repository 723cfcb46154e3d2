"""The whole schema: importing this registers every module's tables."""

import pkgutil
from importlib import import_module

from sqlalchemy import Column, Connection, MetaData, PrimaryKeyConstraint, String, Table, insert

from qcmonitor import store
from qcmonitor.store.base import audited_tables, metadata
from qcmonitor.store.guards import add_missing_guards

for _module in pkgutil.iter_modules(store.__path__):
    import_module(f"{store.__name__}.{_module.name}")

__all__ = ["audited_tables", "create_schema", "metadata"]

_versions = Table(  # as Alembic makes it
    "alembic_version",
    MetaData(),
    Column("version_num", String(32), nullable=False),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


def create_schema(connection: Connection, version: str) -> None:
    """Gives a new database what the migrations would, without the wait for Alembic to load."""
    metadata.create_all(connection, checkfirst=False)
    add_missing_guards(connection)
    _versions.create(connection, checkfirst=True)
    connection.execute(insert(_versions).values(version_num=version))
