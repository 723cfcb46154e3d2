"""Sorts files into groups that one source can read, and makes a first guess at each source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from qcmonitor.config import Source
from qcmonitor.sources.files import Opened, opened, refusals_naming
from qcmonitor.sources.guessing import redcap
from qcmonitor.sources.guessing.drafts import SourceGuess
from qcmonitor.sources.guessing.sources import guess_source
from qcmonitor.sources.matching import REQUIRED
from qcmonitor.sources.tables.columns import Column
from qcmonitor.sources.tables.table import Table, heading_key

EXPECTED = set(map(heading_key, REQUIRED))


@dataclass(frozen=True)
class File:
    path: Path
    opened: Opened

    def table(self, source: Source | None = None) -> Table:
        return self.opened.table(source or Source(), EXPECTED if self.opened.format == "table" else ())


@dataclass(frozen=True)
class Group:
    """Files that one source reads."""

    files: list[File]
    guess: SourceGuess
    answers: dict[str, list[Column]] = field(default_factory=dict)

    @property
    def source(self) -> Source:
        keys = {key: value for key, value in self.guess.keys.items() if "." not in key}
        dotted = {key.partition(".")[2]: value for key, value in self.guess.keys.items() if "." in key}
        return Source(**keys, defaults=dotted)  # type: ignore[arg-type]


def group_files(paths: Sequence[Path], encoding: str | None) -> list[Group]:
    alike: dict[Any, list[File]] = {}
    dictionaries = []
    for path in dict.fromkeys(paths):
        with opened(path, encoding) as content:
            file = File(path, content)
            table = file.table()
            if content.format == "table" and (fields := redcap.redcap_dictionary(table)) is not None:
                dictionaries.append(fields)
                continue
        headings = frozenset(map(heading_key, table.headings)) - {""} if content.format == "table" else None
        alike.setdefault((content.format, headings), []).append(file)
    groups = []
    for files in alike.values():
        with refusals_naming(files[0].path.name):
            tables = [file.table() for file in files]
            guess = guess_source(files[0].opened.format, tables, [file.path for file in files], dictionaries)
        if encoding and files[0].opened.format == "table":
            guess.set("encoding", encoding)
        groups.append(Group(files, guess))
    return groups
