"""Backs a study up, restores it, and moves it to PostgreSQL."""

import os
import shutil
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import indent

lazy import tomlkit

from qcmonitor.config.environment import expand, spells_out_password
from qcmonitor.errors import UserError
from qcmonitor.store.chain import head
from qcmonitor.store.database import Database, mark_as_moved
from qcmonitor.store.labels import count_labels
from qcmonitor.store.permissions import make_private
from qcmonitor.study.inbox import Inbox
from qcmonitor.study.workspace import DATABASE
lazy from qcmonitor.store.copying import copy_tables

_SETTINGS = "study.toml"
_MARK = b"qcmonitor backup"  # the archive's comment


@dataclass(frozen=True)
class Contents:
    """What a copy holds."""

    labels: int
    entries: int  # of the audit trail
    head: str  # the hash of the last

    @classmethod
    def of(cls, database: Database) -> Contents:
        with database.reading() as connection:
            last = head(connection)
            return cls(count_labels(connection), last.id if last else 0, last.hash if last else "")

    @property
    def summary(self) -> str:
        return (
            f"{self.labels:,} labels and {self.entries:,} audit entries, ending in {self.head[:16] or 'none'}"
        )


class Backups(Inbox):
    def backup(self, file: str | os.PathLike[str]) -> Contents:
        """Write the database and the folder's other files to a new ZIP archive, while the study is in use."""
        file, database = Path(file).resolve(), self.database
        if file.exists():
            raise UserError(
                f"{file} exists, and a backup replaces nothing. Name a new file, such as study-DATE.zip."
            )
        file.parent.mkdir(parents=True, exist_ok=True)
        # With the inbox held, each of its files is either in the copied database or still waiting.
        with TemporaryDirectory(dir=file.parent, prefix=".") as scratch, self._inbox_held():
            copy, draft = Path(scratch, DATABASE), Path(scratch, "backup")
            self.progress("Copying the database")
            contents = self._copy_database(database, copy)
            draft.touch(0o600)
            with zipfile.ZipFile(
                draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
            ) as archive:
                archive.comment = _MARK
                archive.write(copy, DATABASE)
                archive.writestr(_SETTINGS, _with_database((self.folder / _SETTINGS).read_bytes(), None))
                self.progress("Copying the study's files")
                for path in _files(self.folder, self.folder):
                    with suppress(FileNotFoundError):  # a page of the report that was just replaced
                        archive.write(path, path.relative_to(self.folder))
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(file)
        return contents

    def move_to_postgresql(self, url: str) -> Contents:
        """Copy the whole history into an empty PostgreSQL database, and have `study.toml` name it."""
        if not self.database.is_sqlite:
            raise UserError(
                "This study is on PostgreSQL already. To change servers, back it up, restore and move that."
            )
        if spells_out_password(url):
            raise UserError(
                "The address goes into study.toml, so keep its password in the environment: "
                "'postgresql://user:${QC_DATABASE_PASSWORD}@host/name', in single quotes."
            )
        source, settings = self.database, self.folder / _SETTINGS
        with (
            closing(Database(expand(url))) as target,
            source.turn("cycle"),
            source.turn("delivery"),
            source.writing() as old,
        ):
            with target.writing() as new:
                copy_tables(old, new, self.progress)
                draft = Path(shutil.copy(settings, settings.with_name(f".{_SETTINGS}")))
                draft.write_bytes(_with_database(settings.read_bytes(), url))
            draft.replace(settings)
            mark_as_moved(old)
            return Contents.of(target)

    def _copy_database(self, database: Database, copy: Path) -> Contents:
        if database.is_sqlite:
            with closing(database.engine.raw_connection()) as live, closing(sqlite3.connect(copy)) as target:
                live.backup(target)
        with closing(Database(copy)) as copied:
            if not database.is_sqlite:
                with database.reading() as source, copied.writing() as new:
                    copy_tables(source, new, self.progress)
            return _checked(copied)


def restore(
    file: str | os.PathLike[str], folder: str | os.PathLike[str], *, notify: bool = False
) -> Contents:
    """Make a new or empty folder the study that a backup holds, on SQLite.

    Without `notify`, its `[notify]` settings become comments, so that a copy sends nothing to real people.
    """
    file, folder = Path(file), Path(folder).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UserError(f"{folder} is not empty, and a restore replaces nothing. Name a new folder.")
    if not file.is_file():
        raise UserError(f"There is no file {file}.")
    if not _is_backup(file):
        raise UserError(f"{file} is not a whole backup. Name a file that `qcmonitor backup` wrote.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".") as scratch:
        try:
            with zipfile.ZipFile(file) as archive:
                archive.extractall(scratch)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise UserError(f"{file} is damaged ({error}). Restore another backup.") from None
        with closing(Database(Path(scratch, DATABASE))) as database:
            contents = _checked(database)
        if not notify:
            settings = Path(scratch, _SETTINGS)
            settings.write_bytes(_without_addresses(settings.read_bytes()))
        # The settings come last, so that a restore that is cut short leaves no study.
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name == _SETTINGS):
            path.rename(folder / path.name)
    make_private(folder / DATABASE)
    return contents


def _checked(database: Database) -> Contents:
    with database.reading() as connection:
        if (verdict := connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
            raise UserError(f"The study's database is damaged ({verdict}). Restore an earlier backup.")
    return Contents.of(database)


def _files(folder: Path, top: Path) -> Iterator[Path]:
    """All but the live database, the settings, hidden files, earlier backups and links that lead back."""
    names = sorted(path.name for path in folder.iterdir())  # far smaller than a million masks' paths
    for path in map(folder.joinpath, names):
        if path.name.startswith(".") or (
            folder == top and path.name.partition("-")[0] in (DATABASE, _SETTINGS)
        ):
            continue
        if path.is_dir():
            if not any(above.resolve().is_relative_to(path.resolve()) for above in path.parents):
                yield from _files(path, top)
        elif path.is_file() and not _is_backup(path):
            yield path


def _is_backup(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return archive.comment == _MARK
    except zipfile.BadZipFile, FileNotFoundError:
        return False


def _with_database(settings: bytes, url: str | None) -> bytes:
    """With its comments and layout as they were."""
    document = tomlkit.parse(settings.decode("utf-8-sig"))
    document.pop("database", None)
    if url:
        document["database"] = url
    return tomlkit.dumps(document).encode()


def _without_addresses(settings: bytes) -> bytes:
    document = tomlkit.parse(settings.decode("utf-8-sig"))
    if "notify" not in document:
        return settings
    table = tomlkit.dumps({"notify": document.unwrap()["notify"]})
    del document["notify"]
    heading = "`qcmonitor restore` turned messages off. To turn them on, remove the # from the lines below."
    return f"{tomlkit.dumps(document)}\n# {heading}\n{indent(table, '# ')}".encode()
