"""A study's folder, settings and database, which every use case builds on."""

import getpass
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Self

lazy import pandas as pd

from qcmonitor.config import Settings, parse_settings
from qcmonitor.config.environment import expand
from qcmonitor.errors import UserError, suggestion
from qcmonitor.store.chain import Entry, head
from qcmonitor.store.database import Clock, Database, refuse_if_moved, system_clock
from qcmonitor.study.output_files import draft_of
from qcmonitor.times import microseconds, moment
lazy from qcmonitor.sources.spreadsheet import write_csv

FOLDERS = ("inbox", "materials", "reports")
DATABASE = "study.db"


class Workspace:
    def __init__(
        self,
        folder: str | os.PathLike[str] = ".",
        *,
        actor: str | None = None,
        progress: Callable[[str], None] = lambda message: None,
        clock: Clock = system_clock,
    ) -> None:
        """Opens the study whose `study.toml` is in `folder`, and creates the rest when it is first needed.

        `actor` is the name that the audit trail records, by default the login's. `progress` is told of
        long work. `clock` gives microseconds since 1970, and is for simulated trials.
        """
        self.folder = Path(folder).resolve()
        self.actor = actor or getpass.getuser()
        self.progress = progress
        self._clock = clock
        self._settings_text: bytes | None = None
        self._databases: dict[str | None, Database] = {}  # by the setting that names each
        self._opening = threading.Lock()
        self.settings  # noqa: B018  (a mistake in the file shows at once)

    @property
    def settings(self) -> Settings:
        """As the file stands now, so that a long-running program follows edits."""
        try:
            text = (self.folder / "study.toml").read_bytes()
        except FileNotFoundError, NotADirectoryError:
            raise UserError(
                f"There is no study.toml in {self.folder}. Start a study with `qcmonitor init DIR`, "
                "or name one with `qcmonitor --study DIR ...`."
            ) from None
        if text != self._settings_text:
            self._settings, self._settings_text = parse_settings(text), text
        return self._settings

    @property
    def database(self) -> Database:
        """The one that the settings name now, so that a long-running program follows a move."""
        url = self.settings.database
        with self._opening:
            if url not in self._databases:
                self._databases[url] = self._open(url)
        return self._databases[url]

    def now(self) -> datetime:
        return moment(self._clock())

    def save_table(self, table: pd.DataFrame, output: str | os.PathLike[str]) -> None:
        """Write CSV that is safe in a spreadsheet. A table that it may not replace is set aside."""
        self._save_tables(iter([table]), output)

    def _save_tables(self, tables: Iterator[pd.DataFrame], output: str | os.PathLike[str]) -> int:
        """One after another under the first one's header. Returns the number of rows."""
        rows, tables = 0, chain([next(tables)], tables)  # a refusal comes before the file is touched
        with draft_of(Path(output), self.folder) as draft, draft.open("wb") as file:
            for number, table in enumerate(tables):
                write_csv(table, file, header=number == 0)
                rows += len(table)
        return rows

    def close(self) -> None:
        for database in self._databases.values():
            database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, url: str | None) -> Database:
        for name in FOLDERS:
            (self.folder / name).mkdir(exist_ok=True)
        local = self.folder / DATABASE
        with ExitStack() as on_refusal:
            database = on_refusal.enter_context(
                closing(Database(expand(url) if url else local, clock=self._clock))
            )
            if not url:
                with database.reading() as connection:
                    refuse_if_moved(connection)
            elif local.exists() and not _has_history(database):
                with closing(Database(local)) as earlier:
                    if _has_history(earlier):
                        raise UserError(
                            f"study.toml names an empty database, while {DATABASE} holds this study. "
                            "Remove the `database` line and run `qcmonitor move URL` instead."
                        )
            on_refusal.pop_all()
        return database

    def _recording(self, action: str, reason: str | None = None) -> AbstractContextManager[Entry]:
        """An action that asks for a reason must be given one."""
        if reason is not None and not reason.strip():
            raise UserError("The audit trail needs a reason for this. Say why in a few words.")
        return self.database.recording(action, actor=self.actor, reason=(reason or "").strip())

    def _task(self, name: str) -> str:
        if name not in (tasks := self.settings.tasks):
            raise UserError(f"study.toml has no task {name!r}. {suggestion(name, tasks)}")
        return name

    def _instant(self, given: datetime | str) -> int:
        """A time without a zone is in the study's."""
        zone = self.settings.zone
        try:
            at = given if isinstance(given, datetime) else datetime.fromisoformat(str(given).strip())
            at = at if at.tzinfo else at.replace(tzinfo=zone)
            at.astimezone(UTC).astimezone(zone)  # or it could be recorded, and never shown again
        except ValueError, OverflowError:
            raise UserError(f"{given!r} is not a time. Write it as 2026-03-04 or 2026-03-04T15:30.") from None
        return microseconds(at)


def _has_history(database: Database) -> bool:
    with database.reading() as connection:
        return head(connection) is not None
