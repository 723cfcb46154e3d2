"""A file or DataFrame, recognised by its content and ready to be read as a table."""

import gzip
import hashlib
import io
import json
import re
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from qcmonitor.allocator import give_back
from qcmonitor.config.sources import Format, Source
from qcmonitor.errors import UserError
from qcmonitor.sources import limits
from qcmonitor.sources.decoding import ASSUMED, Text, decode
from qcmonitor.sources.formats import aim, json_and_xml, typed_tables
from qcmonitor.sources.formats.delimited import read_delimited
from qcmonitor.sources.formats.findings import table_of_reads
from qcmonitor.sources.label_studio import exports as label_studio
from qcmonitor.sources.tables.table import FILE, FOLDER, Table, table_of_records
lazy from qcmonitor.sources.formats.dicom import read_dicom
lazy from qcmonitor.sources.formats.workbooks import read_workbook

FRAME_NAME = "DataFrame"
MASK_ENDINGS = (".nii", ".nii.gz", ".nrrd", ".nhdr", ".png")

Reader = Callable[[Source, Collection[str]], Table]

_ZIP, _OLD_EXCEL, _PARQUET, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1", b"\x1f\x8b"


@dataclass
class Opened:
    name: str
    folder: Path
    """Where the paths that it holds start from."""
    sha256: str
    format: Format
    read: Reader | None
    confined: bool = False
    """Whether its paths must stay inside that folder, as those of an upload must."""
    encoding: str | None = None
    """Given for this one file, in place of its source's."""
    _tables: dict[tuple[Any, ...], Table] = field(default_factory=dict)
    """Only those for the latest `expected`, as each is as large as the file."""

    def table(self, source: Source, expected: Collection[str]) -> Table:
        """`expected` holds the `heading_key` of headings that help to find the header."""
        if self.encoding:
            source = source.model_copy(update={"encoding": self.encoding})
        key = (source.sheet, source.encoding, frozenset(expected))
        if key not in self._tables:
            assert self.read, "the file's bytes have been released"
            self._tables = {old: table for old, table in self._tables.items() if old[2] == key[2]}
            give_back()
            self._tables[key] = self.read(source, expected)
        return self._tables[key].with_constants(
            {FILE: self.stem, FOLDER: self.folder.name, **(source.parts_of_name(self.name) or {})}
        )

    def release_bytes(self) -> None:
        """Frees their memory. Only the tables that have been read can be asked for afterwards."""
        self.read = None
        give_back()

    @property
    def stem(self) -> str:
        return Path(self.name.removesuffix(".gz")).stem


@contextmanager
def opened(given: Path | pd.DataFrame, encoding: str | None = None) -> Iterator[Opened]:
    """Any refusal inside the block is given the file's name."""
    name = FRAME_NAME if isinstance(given, pd.DataFrame) else Path(given).name or str(given)
    with refusals_naming(name):
        yield _open_frame(given) if isinstance(given, pd.DataFrame) else _open_file(Path(given), encoding)


@contextmanager
def refusals_naming(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error}") from None


def open_label_studio(document: Any, name: str) -> Opened:
    """Tasks, or webhook bodies, that are already parsed."""
    records = label_studio.records_in(document)
    if records is None:
        raise UserError("it is not a Label Studio task, a list of them or a webhook's body.")
    digest = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    return Opened(name, Path.cwd(), digest, *_recognise_json(records, None))


def _open_frame(frame: pd.DataFrame) -> Opened:
    table = typed_tables.read_frame(frame)
    return Opened(FRAME_NAME, Path.cwd(), typed_tables.content_hash(table), "table", lambda *_: table)


def _open_file(path: Path, encoding: str | None) -> Opened:
    content = _read_bytes(path)
    digest = hashlib.sha256(content).hexdigest()
    kind, read = _recognise(path.name, content, encoding)
    return Opened(path.name, path.absolute().parent, digest, kind, read, encoding=encoding)


def _read_bytes(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        if path.is_dir():
            raise UserError("this is a folder. Name the files in it, such as FOLDER/*.csv.")
        if size > limits.FILE_BYTES:
            raise limits.too_large(size, limits.FILE_BYTES)
        with path.open("rb") as file:
            content = file.read((size or limits.FILE_BYTES) + 1)  # A pipe has no size.
    except FileNotFoundError:
        raise UserError(f"there is no such file in {path.absolute().parent}. Check its name.") from None
    except OSError as error:
        raise UserError(f"it cannot be read ({error.strerror}). Close it elsewhere, or copy it.") from None
    if not content:
        raise UserError("it is empty. Check that it was saved or copied in full.")
    if len(content) > (size or limits.FILE_BYTES):
        raise UserError("it is still growing. Try again when it has been written in full.")
    return content


def _recognise(name: str, content: bytes, encoding: str | None) -> tuple[Format, Reader]:
    if name.lower().endswith(MASK_ENDINGS):
        return "mask", lambda *_: table_of_records([{"value": name}], places=["its name"])
    if content.startswith(_GZIP):
        content = _gunzip(content)
    if content[128:132] == b"DICM":
        kind, reads = read_dicom(content, name)
        return kind, lambda _, expected: table_of_reads(reads, expected)
    if content.startswith((_ZIP, _OLD_EXCEL)):
        return "table", lambda source, expected: read_workbook(content, source.sheet, expected)
    if content.startswith(_PARQUET) and (content.endswith(_PARQUET) or name.endswith(".parquet")):
        return "table", lambda *_: typed_tables.read_parquet(content)
    if content.startswith(b"HEADER RECORD*******LIB"):
        return "table", lambda source, _: typed_tables.read_transport(content, source.encoding)
    # Without zero bytes and byte-order marks, the start of JSON or XML is the same in every Unicode encoding.
    start = content[:4000].translate(None, b"\x00\xef\xbb\xbf\xff\xfe").lstrip()
    if re.match(rb'\[\s*[\[{\]]|\{\s*["}]', start) or name.lower().endswith((".json", ".jsonl", ".ndjson")):
        kind, read = _recognise_json(*json_and_xml.parse_json(text := decode(content, encoding)))
        assumed = text.encoding_assumed
        return kind, lambda source, expected: _noting(assumed, read(source, expected))
    if re.match(rb"<[?!]|<[\w:]+(?:\s|>\s*<)", start):
        if collections := aim.collections_in(root := json_and_xml.parse_xml(content)):
            return "aim", lambda *_: aim.read_aim(collections)
        raise UserError(
            f"it is XML with the root <{next(iter(root))}>, and the only XML that is read is AIM 4."
        )
    if label_studio.is_short(set(re.findall(r"\w+", start.partition(b"\n")[0].decode("latin-1")))):
        return "label_studio", _decoding(
            content, lambda text, expected: label_studio.read_csv_export(read_delimited(text, ()), expected)
        )
    return "table", _decoding(content, read_delimited)


def _decoding(content: bytes, read_text: Callable[[Text, Collection[str]], Table]) -> Reader:
    def read(source: Source, expected: Collection[str]) -> Table:
        text = decode(content, source.encoding)
        return _noting(text.encoding_assumed, read_text(text, expected))

    return read


def _noting(encoding_assumed: bool, table: Table) -> Table:
    if encoding_assumed:
        table.encoding_assumed = True
        table.notes.append(ASSUMED)
    return table


def _recognise_json(document: Any, lines: list[int] | None) -> tuple[Format, Reader]:
    if collections := aim.collections_in(document):
        return "aim", lambda *_: aim.read_aim(collections)
    if records := label_studio.records_in(document):
        return "label_studio", lambda _, expected: label_studio.read_export(records, expected)
    return "table", lambda *_: json_and_xml.read_records(document, lines)


def _gunzip(content: bytes) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while file.read(1 << 22):  # Measured first, so that a file that expands hugely takes no memory.
                if file.tell() > limits.EXPANDED_BYTES:
                    raise limits.expands_too_far()
        return gzip.decompress(content)
    except OSError, EOFError, zlib.error:
        raise UserError("its compressed data is damaged or cut short. Copy or export it again.") from None
