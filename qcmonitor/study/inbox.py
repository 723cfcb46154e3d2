"""Imports the files that have landed in `inbox/`."""

import logging
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

lazy from filelock import FileLock

from qcmonitor.store.database import DatabaseUnavailableError
from qcmonitor.study.failures import explained
from qcmonitor.study.importing import Imported, Importing
lazy from qcmonitor.sources.files import MASK_ENDINGS

SETTLE_SECONDS = 2.0  # a file that changed more recently may still be arriving
PATIENCE_SECONDS = 60.0  # and a copy can stall for this long
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp")
_REASON = ".reason.txt"
_log = logging.getLogger(__name__)


class Inbox(Importing):
    def import_inbox(self) -> list[Imported]:
        """Import each finished file, and move it to `imported/`, or with its reason to `refused/`."""
        with self._inbox_held() as inbox:
            taken = [self._take(file) for file in _settled(inbox, self._is_for_import)]
        return [imported for imported in taken if imported]

    def refused_files(self) -> list[Path]:
        """Those that wait in `inbox/refused/` for somebody to mend or remove them."""
        files = (self.folder / "inbox" / "refused").rglob("[!.]*")
        return sorted(file for file in files if file.is_file() and not file.name.endswith(_REASON))

    def _is_for_import(self, file: Path) -> bool:
        """A mask whose name no source can read is there for a table to refer to, and stays."""
        if not file.name.lower().endswith(MASK_ENDINGS):
            return True
        sources = self.settings.sources.values()
        return any(
            s.parts_of_name(file.name) is not None if s.file_name else s.format == "mask" for s in sources
        )

    def _take(self, file: Path) -> Imported | None:
        """The file leaves the inbox last of all, so a process that is killed leaves it to be read again."""
        self.database  # noqa: B018  (a fault in the settings is no fault of the file)
        state, kept = _state(file), _free_name(file, file.parent / "imported")
        is_image = _is_image(file)
        try:
            if 0 <= time.time() - state[1] / 1e9 < PATIENCE_SECONDS and _ends_in_mid_line(file):
                return None
            # The study notes where each mask lies, so one is read from where it will stay.
            imported = self.import_labels(shutil.copy(file, kept) if is_image else file)
        except Exception as error:  # one bad file must not hold up the rest for ever
            kept.unlink(missing_ok=True)
            if isinstance(error, DatabaseUnavailableError):
                raise
            if _state(file) == state:
                _refuse(file, explained(error))
            return None
        _log.info("%s", imported.summary)
        if _state(file) == state:  # otherwise it grew meanwhile, and the rest is read next time
            if is_image:
                file.unlink()
            else:
                file.rename(kept)
        return imported

    @contextmanager
    def _inbox_held(self) -> Iterator[Path]:
        (inbox := self.folder / "inbox").mkdir(exist_ok=True)
        with FileLock(inbox / ".lock"):
            yield inbox


def _refuse(file: Path, reason: str) -> None:
    aside = _free_name(file, file.parent / "refused")
    aside.with_name(aside.name + _REASON).write_text(f"{reason}\n", encoding="utf-8")
    file.rename(aside)
    _log.warning("Refused %s: %s", file.name, reason)


def _settled(inbox: Path, wanted: Callable[[Path], bool]) -> Iterator[Path]:
    """Oldest first."""
    files = [file for file in inbox.iterdir() if not file.name.startswith((".", "~$"))]
    files = [file for file in files if file.is_file() and file.suffix.lower() not in _UNFINISHED]
    states = {file: _state(file) for file in files if wanted(file)}
    if states:
        time.sleep(SETTLE_SECONDS)
    for file, state in sorted(states.items(), key=lambda pair: (pair[1][1], pair[0])):
        if state[0] > 0 and _state(file) == state:
            yield file


def _state(file: Path) -> tuple[int, int]:
    try:
        return file.stat().st_size, file.stat().st_mtime_ns
    except FileNotFoundError:
        return 0, 0


def _ends_in_mid_line(file: Path) -> bool:
    """A table cut off in its last row could store 12 for 12.5."""
    if file.suffix.lower() not in (".csv", ".tsv", ".txt", ".jsonl"):
        return False
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - 2))
        return not stream.read().rstrip(b"\0").endswith((b"\n", b"\r"))


def _free_name(file: Path, folder: Path) -> Path:
    """An image's name says who labelled what, so a second one of that name goes into a numbered folder."""
    form = "{number}/{stem}{suffix}" if _is_image(file) else "{stem}-{number}{suffix}"
    later = (form.format(number=number, stem=file.stem, suffix=file.suffix) for number in count(2))
    free = next(folder / name for name in chain([file.name], later) if not (folder / name).exists())
    free.parent.mkdir(parents=True, exist_ok=True)
    return free


def _is_image(file: Path) -> bool:
    return file.name.lower().endswith((*MASK_ENDINGS, ".dcm"))
