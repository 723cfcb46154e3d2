"""Writes the files that users ask for, and never over one that could not be made again."""

import hashlib
import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from qcmonitor.errors import UserError

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".tsv", ".json", ".parquet")
_RECEIPTS = ".written"  # in the study's folder: for each path, the hash of what was last written there
_log = logging.getLogger(__name__)


@contextmanager
def draft_of(path: Path, study_folder: Path, *, if_stuck: str = "Close it, and try again.") -> Iterator[Path]:
    """A file to write in place of `path`, whose name it takes if all goes well and it is not empty.

    Only this study's own earlier output is replaced, and only while nobody has typed into it. Any other
    table is kept under a new name.
    """
    if path.is_char_device() or path.is_fifo():
        yield path
        return
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"Tables are written as CSV, which spreadsheets open. Name it {path.stem}.csv.")
    target = path.resolve()
    receipt = study_folder / _RECEIPTS / hashlib.sha256(os.fsencode(target)).hexdigest()
    draft = target.parent / f".{secrets.token_hex(8)}.tmp"
    try:
        in_the_way = target.exists() and not _replaceable(target, receipt)
        if in_the_way and not (target.is_file() and target.suffix.lower() == ".csv"):
            raise UserError(f"{path} is not a table, and was left alone. Name a file that ends in .csv.")
        draft.touch(target.stat().st_mode if target.exists() else 0o666)
    except OSError as error:
        raise UserError(f"{path} cannot be written: {error.strerror}. Choose another path.") from None
    try:
        yield draft
        if draft.stat().st_size:
            written = _digest(draft)
            try:
                if in_the_way:
                    _set_aside(target)
                draft.replace(target)
            except OSError as error:
                raise UserError(f"{path} could not be replaced: {error.strerror}. {if_stuck}") from None
            with suppress(OSError):  # without a receipt, the file is merely set aside next time
                receipt.parent.mkdir(exist_ok=True)
                receipt.write_bytes(written)
    finally:
        draft.unlink(missing_ok=True)


def _replaceable(target: Path, receipt: Path) -> bool:
    if target.is_file() and not target.stat().st_size:  # as `mktemp` leaves it
        return not target.name.startswith("study.db")  # whose log is empty at times
    return receipt.is_file() and receipt.read_bytes() == _digest(target)


def _set_aside(file: Path) -> None:
    names = (file.with_stem(f"{file.stem}-kept-{number}") for number in count(1))
    kept = file.rename(next(name for name in names if not name.exists()))
    _log.warning("%s was not as this study had written it, so it is kept as %s.", file.name, kept.name)


def _digest(file: Path) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()
