"""A report's folder: its page, its tables, and the manifest that ties them to the audit trail."""

import hashlib
from pathlib import Path

from pydantic import ValidationError
lazy import pandas as pd

from qcmonitor.audit.scope import Period
from qcmonitor.errors import UserError
from qcmonitor.scales.figures import Moment, Record
lazy from qcmonitor.sources.spreadsheet import write_csv

PAGE, MANIFEST, DATA = "index.html", "manifest.json", "data"


class Head(Record):
    """The end of the chain when a report was issued."""

    entry: int
    hash: str


class Manifest(Record):
    report: int
    study: str
    issued_at: Moment
    issued_by: str
    as_of: Moment
    period: Period
    named: bool
    head: Head
    software: dict[str, str]
    files: dict[str, str] = {}  # the SHA-256 of each


def add_to_sheet(folder: Path, name: str, rows: pd.DataFrame) -> None:
    """The first rows start the table, and later ones have the same columns."""
    (folder / DATA).mkdir(exist_ok=True)
    with (folder / DATA / f"{name}.csv").open("ab") as file:
        write_csv(rows, file, header=not file.tell())


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digests(folder: Path) -> dict[str, str]:
    """Of every file but the manifest, and those that a file manager leaves behind."""
    files = {
        path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()
    }
    ignored = (".DS_Store", "Thumbs.db", "desktop.ini")
    return {
        name: digest(path) for name, path in files.items() if name != MANIFEST and path.name not in ignored
    }


def read_manifest(folder: Path) -> Manifest:
    try:
        return Manifest.model_validate_json((folder / MANIFEST).read_bytes())
    except FileNotFoundError, NotADirectoryError:
        raise UserError(
            f"{folder} has no {MANIFEST}. Name the folder of an audit report, unzipped."
        ) from None
    except ValidationError:
        raise UserError(
            f"{folder / MANIFEST} is damaged, or is no audit report's. Get a fresh copy."
        ) from None
