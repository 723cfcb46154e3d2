"""Opens a study's database, brings its schema up to date, and hands out transactions."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, inspect, make_url, select
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.script import ScriptDirectory
lazy from filelock import FileLock

from qcmonitor.errors import UserError
from qcmonitor.store.chain import Entry
from qcmonitor.store.permissions import create_private
lazy from qcmonitor.store.schema import create_schema

SCHEMA_VERSION = "0001"
_WAIT_SECONDS = 600
_ADVISORY_LOCKS = {"write": 0x7163_0001, "cycle": 0x7163_0002, "delivery": 0x7163_0003}
# Each end notices within about two minutes that the other's machine has gone, which frees its locks.
_CLIENT_OPTIONS = {"connect_timeout": 15, "keepalives_idle": 60, "keepalives_interval": 10}
_LOCK_OPTIONS = {
    "tcp_keepalives_idle": "60",
    "tcp_keepalives_interval": "10",
    "idle_in_transaction_session_timeout": "0",
}

Clock = Callable[[], int]


def system_clock() -> int:
    return time.time_ns() // 1000


class Database:
    def __init__(self, location: Path | str, *, clock: Clock = system_clock) -> None:
        self.clock = clock
        self.engine = _engine(location)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        with self.reading() as connection:
            version = _schema_version(connection)
        if version is None:
            self._create_schema()
        elif version != SCHEMA_VERSION:
            self._migrate()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A consistent snapshot, which blocks nobody."""
        with self._explained(), self.engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="REPEATABLE READ")
            with connection.begin():
                yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All or nothing. Writers take turns, so each sees the end of the chain."""
        with self._explained(), self.engine.execution_options(writer=True).begin() as connection:
            if self.is_sqlite:
                refuse_if_moved(connection)
            else:
                _lock(connection, "write")
            yield connection

    @contextmanager
    def recording(self, action: str, *, actor: str, reason: str = "") -> Iterator[Entry]:
        """A write that enters the audit trail."""
        with self.writing() as connection:
            entry = Entry(connection, now=self.clock(), actor=actor, action=action, reason=reason)
            yield entry
            entry.seal()

    @contextmanager
    def turn(self, job: Literal["cycle", "delivery"]) -> Iterator[None]:
        """Waits until no other process or thread is at this job. The system frees a dead process's lock."""
        if self.is_sqlite:
            lock = Path(f"{self.engine.url.database}-{job}")
            create_private(lock)  # so that all who share the study can take it
            with FileLock(lock):
                yield
        else:
            with self._explained(), self.engine.begin() as connection:
                _lock(connection, job)
                yield

    def _create_schema(self) -> None:
        with self.writing() as connection:
            if _schema_version(connection) is None:  # another process may have come first
                create_schema(connection, SCHEMA_VERSION)

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "qcmonitor.migrations:")
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        with self.writing() as connection:
            version = _schema_version(connection)
            if version not in known:
                raise UserError(
                    f"This study's database has format {version}, written by a newer qcmonitor than this one "
                    f"(format {SCHEMA_VERSION}). Upgrade qcmonitor to open it; nothing was changed."
                )
            config.attributes["connection"] = connection
            command.upgrade(config, "head")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        driver = self.engine.dialect.loaded_dbapi
        try:
            yield
        except (exc.DBAPIError, driver.Error) as error:
            cause = getattr(error, "orig", error)
            if not isinstance(cause, driver.OperationalError) and type(cause) is not sqlite3.DatabaseError:
                raise
            url = self.engine.url
            if getattr(cause, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
                place, fix = url.database, "Let the other program finish, which may be a large import or draw"
            elif self.is_sqlite:
                place, fix = url.database, "Check its disk for space and its permissions, or restore a backup"
            else:
                place, fix = (
                    f"{url.database} on {url.host or 'this machine'}",
                    "Check the server and `database`",
                )
            said = " ".join(str(cause).split())
            raise DatabaseUnavailableError(
                f"The database {place} could not be used: {said}. "
                f"This step changed nothing. {fix}, and try again."
            ) from None


class DatabaseUnavailableError(UserError):
    """The fault is not in the user's input, so the same step may work later."""


def mark_as_moved(connection: Connection) -> None:
    """Closes a SQLite database to writers, including those who are waiting for this transaction."""
    connection.exec_driver_sql("PRAGMA user_version = 1")


def refuse_if_moved(connection: Connection) -> None:
    if connection.exec_driver_sql("PRAGMA user_version").scalar():
        raise DatabaseUnavailableError(
            "This study has moved from study.db to PostgreSQL. Check that `database` in study.toml "
            "names it, and try again; nothing was changed."
        )


def _lock(connection: Connection, job: str) -> None:
    """Until the transaction ends."""
    options = (func.set_config(name, value, True) for name, value in _LOCK_OPTIONS.items())
    connection.execute(select(*options, func.pg_advisory_xact_lock(_ADVISORY_LOCKS[job])))


def _schema_version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _engine(location: Path | str) -> Engine:
    if isinstance(location, Path):
        create_private(location)
        url = URL.create("sqlite", database=str(location))
        # A statement that spells out a batch of ids takes megabytes, and by default 128 are kept.
        options = {"timeout": _WAIT_SECONDS, "cached_statements": 4}
        engine = create_engine(url, connect_args=options, max_overflow=-1)
        event.listen(engine, "connect", _prepare_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
        event.listen(engine, "reset", _empty_cache)
        return engine
    try:
        url = make_url(location)
    except exc.ArgumentError, ValueError:
        url = URL.create("unreadable")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise UserError(
            'study.toml: database should look like "postgresql+psycopg://user@host/name". '
            "Remove it to keep the study in study.db."
        )
    try:
        options = {name: value for name, value in _CLIENT_OPTIONS.items() if name not in url.query}
        url = url.set(drivername="postgresql+psycopg")
        return create_engine(url, connect_args=options, pool_pre_ping=True, max_overflow=-1)
    except ImportError:
        raise UserError(
            'PostgreSQL needs an extra: in the checkout, run pip install ".[postgres]".'
        ) from None


def _prepare_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # transactions begin in `_begin_sqlite`, so that they cover DDL too
    # Without recursive triggers, INSERT OR REPLACE would delete a row past the append-only guard.
    for pragma in ("journal_mode=WAL", "foreign_keys=ON", "recursive_triggers=ON", "cache_size=-64000"):
        connection.execute(f"PRAGMA {pragma}")


def _empty_cache(connection: sqlite3.Connection, *_: Any) -> None:
    """Each idle connection would otherwise keep its own 64 MB."""
    connection.execute("PRAGMA shrink_memory")


def _begin_sqlite(connection: Connection) -> None:
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writer") else "BEGIN"
    )
