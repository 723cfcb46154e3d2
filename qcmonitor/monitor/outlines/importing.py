"""Reads the masks that a file of labels names, so that each label's answer becomes its mask's digest."""

import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path
from typing import IO, BinaryIO

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.config import Task
from qcmonitor.errors import UserError
from qcmonitor.masks.limits import MOST_BYTES
from qcmonitor.masks.packing import Contents, pack
from qcmonitor.masks.reading import picked, read_mask
from qcmonitor.masks.regions import Segmentation
from qcmonitor.scales.mask import PREFIX, Structure, mask_number
from qcmonitor.sources.labels import LabelFile
from qcmonitor.store.chain import Entry
from qcmonitor.store.masks import LABEL, add_copies, load_contents, load_locations, locations
from qcmonitor.store.terms import id_of, ids_of
from qcmonitor.words import listed

FOLDER = "masks"  # in the study's, for masks that came inside an export


@dataclass(frozen=True)
class _Found:
    path: str
    structure: str
    sha256: str
    digest: str
    contents: Contents


class MaskImport:
    """Copies wait in a temporary file, so that memory stays flat and writers are not kept waiting."""

    def __init__(self, file: LabelFile, tasks: Mapping[str, Task], folder: Path, spool: IO[bytes]) -> None:
        self.notes: dict[str, None] = {}
        self._file, self._tasks, self._folder, self._spool = file, tasks, folder, spool
        self._rows = file.labels[file.labels["task"].isin(list(tasks))]
        self._found: dict[str, _Found] = {}  # by the answer as the reader gave it
        self._spooled: dict[str, tuple[Contents, int]] = {}  # by digest, with the copy's length
        self._known: dict[tuple[str, str], tuple[str, Contents]] = {}  # by a file's hash and the structure
        self._last: tuple[str, Segmentation] | None = None  # one file may give several structures
        self._written: list[Path] = []

    def read(self, connection: Connection, progress: Callable[[str], None]) -> pd.DataFrame:
        """The file's labels, with digests in place of paths."""
        if self._rows.empty:
            return self._file.labels
        for task in self._tasks:
            stored = load_locations(connection, task)
            contents = load_contents(connection, stored["mask"].unique().tolist())
            self._known |= {(row.sha256, row.structure): contents[row.mask] for row in stored.itertuples()}
        wanted = self._rows.drop_duplicates(["task", "answer"])
        parts = {
            name: [Structure(task, part) for part in task.categories] for name, task in self._tasks.items()
        }
        for done, (row, task, answer) in enumerate(wanted[["row", "task", "answer"]].to_numpy().tolist()):
            if done % 20 == 0:
                progress(f"Reading masks ({done:,} of {len(wanted):,})")
            try:
                if answer not in self._found:
                    self._found[answer] = self._read(answer)
                self._check_structures(self._found[answer], task, parts[task])
            except (UserError, OSError) as error:
                why = f"it cannot be opened ({error.strerror})" if isinstance(error, OSError) else error
                name = "the drawing" if answer in self._file.attachments else answer
                raise UserError(f"{self._file.name}: row {row}, {name}: {why}.") from None
        answers = self._file.labels["answer"].astype(object)
        answers.loc[self._rows.index] = [PREFIX + self._found[a].digest for a in self._rows["answer"]]
        return self._file.labels.assign(answer=answers.astype("category"))

    def store(self, entry: Entry) -> None:
        self._spool.seek(0)
        copies = (
            (mask_number(digest), digest, contents, self._spool.read(length))
            for digest, (contents, length) in self._spooled.items()
        )
        add_copies(entry, copies)
        for task, rows in self._rows.groupby("task", observed=True):
            found = [self._found[answer] for answer in rows["answer"]]
            given = pd.DataFrame(
                {
                    "item": ids_of(rows["item"]),
                    "rater": ids_of(rows["rater"]),
                    "answer": ids_of(PREFIX + one.digest for one in found),
                    "mask": [mask_number(one.digest) for one in found],
                    **{
                        name: [getattr(one, name) for one in found]
                        for name in ("path", "structure", "sha256")
                    },
                }
            ).drop_duplicates(LABEL)
            both = pd.concat([load_locations(entry.connection, task)[given.columns], given])
            new = given[~both.duplicated().to_numpy()[-len(given) :]]
            if len(new):
                columns = {name: new[name].to_numpy() for name in new}
                entry.add_many(locations, task=np.full(len(new), id_of(task)), **columns)
                entry.changes(task)
        for name, image in self._file.attachments.items():
            path = self._folder / FOLDER / name
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                self._written.append(path)
                path.write_bytes(image)

    def take_back(self) -> None:
        for path in self._written:
            path.unlink(missing_ok=True)

    def _read(self, answer: str) -> _Found:
        if (image := self._file.attachments.get(answer)) is not None:
            return self._identify(io.BytesIO(image), sha256(image).hexdigest(), f"{FOLDER}/{answer}", "")
        cuts = [len(answer), *(at for at, mark in enumerate(answer) if mark == "#")]
        cut = next((at for at in cuts if Path(answer[:at]).is_file()), len(answer))
        path = Path(answer[:cut])
        if path.stat().st_size > MOST_BYTES:
            raise UserError(f"it is over the limit of {MOST_BYTES >> 30} GiB. Crop or compress it")
        kept = path.relative_to(self._folder).as_posix() if path.is_relative_to(self._folder) else str(path)
        with path.open("rb") as stream:
            return self._identify(stream, file_digest(stream, "sha256").hexdigest(), kept, answer[cut + 1 :])

    def _identify(self, stream: BinaryIO, file_hash: str, path: str, structure: str) -> _Found:
        if (file_hash, structure) not in self._known:
            if self._last is None or self._last[0] != file_hash:
                self._last = file_hash, read_mask(stream)
            packed = pack(picked(self._last[1], structure) if structure else self._last[1])
            self._known[file_hash, structure] = packed.digest, packed.contents
            if packed.digest not in self._spooled:
                self._spooled[packed.digest] = packed.contents, self._spool.write(packed.data)
        return _Found(path, structure, file_hash, *self._known[file_hash, structure])

    def _check_structures(self, found: _Found, task: str, parts: list[Structure]) -> None:
        """A misspelt name would otherwise be scored as a structure that the rater missed."""
        if found.structure and (len(parts) > 1 or self._tasks[task].structures):
            raise UserError(f"{task} finds its structures in the whole file. Give its path without the #")
        strays = [
            repr(name) if name else f"the value {number}"
            for number, name, size in found.contents
            if parts and size and not any(part.holds(number, name, len(found.contents)) for part in parts)
        ]
        if strays and not self._tasks[task].structures:
            raise UserError(
                f"it holds {listed(strays)}, which the categories of {task} do not name. Add to them, or say "
                f"what each is under [tasks.{task}], as in structures = {{ {parts[0].name!r} = [1, 2] }}"
            )
        for stray in strays[: max(0, 20 - len(self.notes))]:
            self.notes[
                f"Masks hold {stray}, which is in none of the structures of {task} and is not scored."
            ] = None


@contextmanager
def mask_import(file: LabelFile, tasks: Mapping[str, Task], folder: Path) -> Iterator[MaskImport]:
    """`tasks` are those whose answers are masks. An import that fails leaves no file behind."""
    with tempfile.TemporaryFile() as spool:
        masks = MaskImport(file, tasks, folder, spool)
        try:
            yield masks
        except BaseException:
            masks.take_back()
            raise
