"""Reads the masks that a file of labels names, so that each label's answer becomes its mask's digest."""

import io
import os
import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path
from typing import IO, Any, BinaryIO

import pandas as pd
import pyarrow as pa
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
from qcmonitor.store.mask_files import LABEL, add_locations, load_locations
from qcmonitor.store.masks import add_copies, each_description
from qcmonitor.store.terms import ids_of
from qcmonitor.words import listed

FOLDER = "masks"  # in the study's, for masks that came inside an export
_ROWS_AT_ONCE = 10_000
_SHELF_BITS = 4  # an item id's first bits choose a shelf, so that locations go in as their index is ordered


@dataclass(frozen=True)
class _Found:
    path: str
    structure: str
    sha256: str
    digest: str
    contents: Contents


class _Spool:
    """Records that wait in a temporary file, so that few are in memory and writers are not kept waiting."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._starts: defaultdict[int, array[int]] = defaultdict(lambda: array("q"))

    def add(self, record: Any, shelf: int = 0) -> None:
        self._starts[shelf].append(self._file.tell())
        pickle.dump(record, self._file)

    @property
    def shelves(self) -> list[int]:
        return sorted(self._starts)

    def records(self, shelf: int = 0) -> Iterator[Any]:
        """In the order added. Nothing can be added afterwards."""
        for start in self._starts[shelf]:
            self._file.seek(start)
            yield pickle.load(self._file)


class MaskImport:
    def __init__(
        self, file: LabelFile, tasks: Mapping[str, Task], folder: Path, copies: _Spool, places: _Spool
    ) -> None:
        self.notes: dict[str, None] = {}
        self._file, self._tasks, self._folder = file, tasks, folder
        self._copies, self._places = copies, places
        self._parts = {
            name: [Structure(task, part) for part in task.categories] for name, task in tasks.items()
        }
        self._known: dict[tuple[str, str], tuple[str, Contents]] = {}  # by a file's hash and the structure
        self._last: tuple[str, Segmentation] | None = None  # one file may give several structures
        self._written: list[Path] = []

    def read(self, connection: Connection, progress: Callable[[str], None]) -> pd.DataFrame:
        """The file's labels, with digests in place of paths."""
        labels = self._file.labels
        if not labels["task"].isin(list(self._tasks)).any():
            return labels
        answers = []
        for start in range(0, len(labels), _ROWS_AT_ONCE):
            rows = _spelt_out(labels[start : start + _ROWS_AT_ONCE])
            rows.index += start
            masks = rows[rows["task"].isin(list(self._tasks))]
            self._known = self._imported_before(connection, masks)
            found = []
            for done, one in enumerate(self._read_rows(masks), start):
                if done % 20 == 0:
                    progress(f"Reading masks (label {done + 1:,} of {len(labels):,})")
                found.append(one)
            rows.loc[masks.index, "answer"] = [PREFIX + one.digest for one in found]
            places = _locations(masks, found)
            for shelf, some in places.groupby(places["item"].to_numpy() >> (64 - _SHELF_BITS)):
                self._places.add(some, shelf)
            answers.append(pa.array(rows["answer"], pa.large_string(), from_pandas=True))
        coded = pa.chunked_array(answers).dictionary_encode()
        return labels.assign(answer=pd.arrays.ArrowExtensionArray(coded))

    def store(self, entry: Entry) -> None:
        add_copies(entry, self._copies.records())
        for shelf in self._places.shelves:
            places = pd.concat(self._places.records(shelf))
            places = places.drop_duplicates(["task", *LABEL])  # re-reads with equal masks: the first counts
            for task, given in places.sort_values("item", kind="stable").groupby("task"):
                add_locations(entry, task, given)
        for name, image in self._file.attachments.items():
            path = self._folder / FOLDER / name
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                self._written.append(path)
                path.write_bytes(image)

    def take_back(self) -> None:
        for path in self._written:
            path.unlink(missing_ok=True)

    def _imported_before(
        self, connection: Connection, rows: pd.DataFrame
    ) -> dict[tuple[str, str], tuple[str, Contents]]:
        """The files that are stored on these rows' items, which a daily export of the whole study repeats."""
        known: dict[tuple[str, str], tuple[str, Contents]] = {}
        for task, items in rows.groupby("task")["item"]:
            stored = load_locations(connection, task, ids_of(items))
            files = zip(stored["sha256"], stored["structure"], strict=True)
            known.update(zip(files, each_description(connection, stored["mask"].to_numpy()), strict=True))
        return known

    def _read_rows(self, rows: pd.DataFrame) -> Iterator[_Found]:
        read = cache(self._read)
        for row, task, answer in rows[["row", "task", "answer"]].to_numpy().tolist():
            try:
                self._check_structures(found := read(answer), task, self._parts[task])
            except (UserError, OSError) as error:
                why = f"it cannot be opened ({error.strerror})" if isinstance(error, OSError) else error
                name = "the drawing" if answer in self._file.attachments else answer
                raise UserError(f"{self._file.name}: row {row}, {name}: {why}.") from None
            yield found

    def _read(self, answer: str) -> _Found:
        if (image := self._file.attachments.get(answer)) is not None:
            return self._identify(io.BytesIO(image), sha256(image).hexdigest(), f"{FOLDER}/{answer}", "")
        cuts = [len(answer), *(at for at, mark in enumerate(answer) if mark == "#")]
        cut = next((at for at in cuts if os.path.isfile(answer[:at])), len(answer))
        path, inside = answer[:cut], os.path.join(self._folder, "")
        if os.path.getsize(path) > MOST_BYTES:
            raise UserError(f"it is over the limit of {MOST_BYTES >> 30} GiB. Crop or compress it")
        kept = path.removeprefix(inside).replace(os.sep, "/") if path.startswith(inside) else path
        with open(path, "rb") as stream:
            return self._identify(stream, file_digest(stream, "sha256").hexdigest(), kept, answer[cut + 1 :])

    def _identify(self, stream: BinaryIO, file_hash: str, path: str, structure: str) -> _Found:
        if (file_hash, structure) not in self._known:
            if self._last is None or self._last[0] != file_hash:
                self._last = file_hash, read_mask(stream)
            packed = pack(picked(self._last[1], structure) if structure else self._last[1])
            self._known[file_hash, structure] = packed.digest, packed.contents
            self._copies.add((mask_number(packed.digest), packed.digest, packed.contents, packed.data))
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


def _spelt_out(labels: pd.DataFrame) -> pd.DataFrame:
    """Through Arrow, as pandas would spell out all of a column's distinct texts for any few of its rows."""
    columns = ("row", "task", "item", "rater", "answer")
    return pd.DataFrame({name: pa.array(labels[name]).to_pylist() for name in columns}, dtype=object)


def _locations(rows: pd.DataFrame, found: list[_Found]) -> pd.DataFrame:
    columns = {
        "task": rows["task"].tolist(),
        "item": ids_of(rows["item"]),
        "rater": ids_of(rows["rater"]),
        "answer": ids_of(PREFIX + one.digest for one in found),
        "mask": [mask_number(one.digest) for one in found],
        **{name: [getattr(one, name) for one in found] for name in ("path", "structure", "sha256")},
    }
    return pd.DataFrame(columns, index=rows.index)


@contextmanager
def mask_import(file: LabelFile, tasks: Mapping[str, Task], folder: Path) -> Iterator[MaskImport]:
    """`tasks` are those whose answers are masks. An import that fails leaves no file behind."""
    with tempfile.TemporaryFile() as copies, tempfile.TemporaryFile() as places:
        masks = MaskImport(file, tasks, folder, _Spool(copies), _Spool(places))
        try:
            yield masks
        except BaseException:
            masks.take_back()
            raise
