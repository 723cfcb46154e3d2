"""A study's tasks, sources and raters, drafted from the files that it will import."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from qcmonitor.config import Source, Task
from qcmonitor.config.sources import STANDARD
from qcmonitor.config.tasks import spelling_key
from qcmonitor.errors import UserError
from qcmonitor.sources.cells.answers import blanks, without_blanks
from qcmonitor.sources.cells.categories import answer_counts, is_number
from qcmonitor.sources.details import without_non_times
from qcmonitor.sources.files import Opened, opened, refusals_naming
from qcmonitor.sources.guessing import presets
from qcmonitor.sources.guessing.drafts import Draft, Guess, SourceGuess
from qcmonitor.sources.guessing.raters import guess_raters
from qcmonitor.sources.guessing.sources import guess_source
from qcmonitor.sources.guessing.tasks import guess_task
from qcmonitor.sources.layout import find_answers, tick_columns
from qcmonitor.sources.matching import REQUIRED, misfit
from qcmonitor.sources.tables.columns import Column, counted, listed
from qcmonitor.sources.tables.table import Table, heading_key

_EXPECTED = set(map(heading_key, REQUIRED))
_ANY_TASK = Task(scale="continuous")
_DATE_ORDERS = {
    "day-first": r"^(?:1[3-9]|[23]\d)(?:/\d\d?/\d\d|-\d\d?-\d{4})",
    "month-first": r"^\d\d?(?:/(?:1[3-9]|[23]\d)/\d\d|-(?:1[3-9]|[23]\d)-\d{4})",
}
_TOLD = (
    *("file_name", "item", "rater", "labelled_at", "date_order", "subject", "tier", "missing"),
    *("defaults.rater", "defaults.labelled_at"),
)


@dataclass(frozen=True)
class _File:
    path: Path
    opened: Opened

    def table(self, source: Source | None = None) -> Table:
        return self.opened.table(source or Source(), _EXPECTED if self.opened.format == "table" else ())


@dataclass(frozen=True)
class _Group:
    """Files that one source reads."""

    files: list[_File]
    guess: SourceGuess
    answers: dict[str, list[Column]] = field(default_factory=dict)

    @property
    def source(self) -> Source:
        keys = {key: value for key, value in self.guess.keys.items() if "." not in key}
        dotted = {key.partition(".")[2]: value for key, value in self.guess.keys.items() if "." in key}
        return Source(**keys, defaults=dotted)  # type: ignore[arg-type]


def draft_from(paths: Sequence[Path], encoding: str | None) -> tuple[Draft, dict[Path, Opened]]:
    """Also returns the files that hold labels, which leaves out a data dictionary."""
    draft = Draft()
    groups = _groups(paths, encoding)
    if not groups:
        raise UserError("A data dictionary holds no labels. Give --from the exported data as well.")
    evidence: dict[str, _Evidence] = {}
    for group in groups:
        _gather(group, evidence)
    for name, found in evidence.items():
        unit = max(found.units, key=found.units.__getitem__, default="")
        if task := found.declared or guess_task(found.cells, kind=found.kind, unit=unit):
            draft.tasks[name] = task
    if not draft.tasks:
        first = groups[0].files[0]
        columns = (
            f" Its columns are {first.table().describe_headings()}." if first.opened.format == "table" else ""
        )
        raise UserError(
            f"{first.path.name}: it has no answers that could be scored.{columns} "
            "Run `qcmonitor init DIR` without --from, and describe the file under [sources]."
        )
    for group in groups:
        _finish(group, groups, draft)
    guess_raters(
        [(file.opened, file.table(one.source), one.source) for one in groups for file in one.files], draft
    )
    return draft, {file.path: file.opened for group in groups for file in group.files}


def _groups(paths: Sequence[Path], encoding: str | None) -> list[_Group]:
    alike: dict[Any, list[_File]] = {}
    dictionaries = []
    for path in dict.fromkeys(paths):
        with opened(path, encoding) as content:
            file = _File(path, content)
            table = file.table()
            if content.format == "table" and (fields := presets.redcap_dictionary(table)) is not None:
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
        groups.append(_Group(files, guess))
    return groups


@dataclass
class _Evidence:
    cells: list[Column]
    units: Counter[str]
    kind: str = ""
    declared: Guess | None = None


def _gather(group: _Group, evidence: dict[str, _Evidence]) -> None:
    """Each task's answers, found as import will find them."""
    source, format_ = group.source, group.files[0].opened.format
    for file in group.files:
        with refusals_naming(file.path.name):
            table = file.table(source)
            by_row = not source.tasks and table.has(source.task or "task")
            names = table.column(source.task or "task").texts.to_pylist() if by_row else source.tasks
            tasks = {name: _ANY_TASK for name in names if name}
            if not tasks:
                continue
            unit = source.unit or ("unit" if format_ != "table" and table.has("unit") else None)
            units = table.column(unit) if unit else None
            kinds = table.column("kind") if format_ != "table" and table.has("kind") else None
            for part in find_answers(table, source, tasks, row_per_label=by_row).answers:
                known = next((name for name in evidence if spelling_key(name) == spelling_key(part.task)), "")
                found = evidence.setdefault(
                    known if known and by_row else part.task, _Evidence([], Counter())
                )
                found.cells.append(part.cells)
                found.declared = group.guess.declared.get(part.task, found.declared)
                if units and len(part.cells):
                    found.units += answer_counts([without_blanks(units.take(part.cells.positions))])
                if by_row and format_ == "table":
                    found.kind = found.kind or "task"
                if kinds and len(part.cells):
                    found.kind = kinds.take(part.cells.positions).texts[0].as_py()
                if not by_row and (boxes := tick_columns(table, part.task)) and not found.declared:
                    options = [name.rpartition("___")[2] for name in boxes]
                    found.declared = Guess({"scale": "multilabel", "categories": options})
                group.answers.setdefault(part.task, []).append(part.cells)


def _finish(group: _Group, groups: list[_Group], draft: Draft) -> None:
    guess, first = group.guess, group.files[0]
    scored = {spelling_key(name): name for name in draft.tasks}
    kept = {name: scored[spelling_key(name)] for name in group.answers if spelling_key(name) in scored}
    if not kept:
        draft.assumed.append(f"{first.path.name} has no answers that could be scored, and is left out.")
        group.files.clear()
        return
    if dropped := [name for name in group.answers if name not in kept]:
        guess.remarks.append(f"Not read, being empty, dates or free text: {listed(dropped, 30)}.")
    if "tasks" in guess.keys:
        guess.keys["tasks"] = {name: guess.keys["tasks"][name] for name in kept}
    elif dropped or first.opened.format not in ("table", "mask"):
        guess.set("tasks", {task: name for name, task in kept.items()})
        if first.opened.format == "table":
            guess.keys.setdefault("task", "task")
    measured = [name for name, task in kept.items() if draft.tasks[task].keys["scale"] == "continuous"]
    words = {text for name in measured for text in _words(group.answers[name])}
    if words:
        guess.set("missing", sorted(words)[:20], "these words among the measurements are read as no answer")
    _supply_what_is_missing(group)
    _keep_date_order(group)
    source = group.source
    rivals = [file for other in groups if other is not group for file in other.files]
    if source.file_name is None and any(not misfit(file.opened, source, _EXPECTED) for file in rivals):
        names = [file.path.name for file in group.files]
        guess.set("file_name", _common_pattern(names), "tells these from the others")
    name = _source_name(group, draft)
    if name != STANDARD or guess.keys:
        draft.sources[name] = guess
    files = first.path.name + (
        f" and {counted(len(group.files) - 1, 'more file')}" if group.files[1:] else ""
    )
    draft.assumed.append(f"{files}: {guess.title}.")
    draft.assumed += [
        f"  {key}: {value if isinstance(value, str) else (', ' if key == 'missing' else ' + ').join(value)}"
        for key in _TOLD
        if (value := guess.keys.get(key))
    ]
    draft.assumed += [f"  {remark}" for remark in guess.remarks if remark.startswith("Not read")]


def _keep_date_order(group: _Group) -> None:
    """Next week's file may have no date that shows it."""
    source, shown = group.source, set()
    for table in (file.table(source) for file in group.files):
        for column in map(table.column, filter(table.has, source.labelled_at)):
            shown |= {order for order, pattern in _DATE_ORDERS.items() if column.matches(pattern).any()}
    if len(shown) == 1:
        group.guess.set("date_order", shown.pop(), "as these dates show; every later file is read so too")


def _common_pattern(names: list[str]) -> str:
    start = "".join(
        letters[0] for letters in takewhile(lambda letters: len({*letters}) == 1, zip(*names, strict=False))
    )
    return start if len({*names}) == 1 else f"{start}*"


def _words(cells: list[Column]) -> list[str]:
    given = answer_counts(without_blanks(column) for column in cells)
    return [text for text in given if not is_number(text) and not re.search(r"\d", text)]


def _supply_what_is_missing(group: _Group) -> None:
    source = group.source
    for role in ("labelled_at", "rater"):
        named_by_column = any(all(columns) for columns in [source.value, *source.tasks.values()])
        if f"defaults.{role}" in group.guess.keys or (role == "rater" and named_by_column):
            continue
        if any(_has_gaps(file.table(source), source, role) for file in group.files):
            saved = datetime.fromtimestamp(min(file.path.stat().st_mtime for file in group.files), UTC)
            value, review = {
                "rater": ("unknown", "for rows that name no rater; --rater on import overrides it"),
                "labelled_at": (
                    saved.date().isoformat(),
                    "the day it was saved, for rows with no time; import later files with --labelled-at",
                ),
            }[role]
            group.guess.set(f"defaults.{role}", value, review)


def _has_gaps(table: Table, source: Source, role: str) -> bool:
    """Whether some row that holds an answer says nothing for this role."""
    silent = np.ones(len(table), bool)
    for column in (table.column(name) for name in source.names(role) if table.has(name)):
        given = without_non_times(column) if role == "labelled_at" else column
        silent &= given.matches("^$")[given.codes]
    if not silent.any():
        return False
    by_row = source.task or not source.tasks or source.format not in (None, "table", "mask")
    names = [
        name for columns in ([source.value] if by_row else source.tasks.values()) for name in columns.values()
    ]
    answers = (table.column(name) for name in names if table.has(name))
    return not all(map(table.has, names)) or any((silent & ~blanks(one)[one.codes]).any() for one in answers)


def _source_name(group: _Group, draft: Draft) -> str:
    guess, first = group.guess, group.files[0]
    if first.opened.format == "table" and all(map(first.table().has, ("item", "task", "rater", "value"))):
        timed = first.table().has("labelled_at")
        if timed or "labelled_at" not in guess.keys:
            return STANDARD
    stem = first.opened.stem if len(group.files) == 1 else first.path.absolute().parent.name
    stem = stem if first.opened.format == "table" else first.opened.format
    stem = re.sub(r"[^a-z0-9]+", "_", stem.lower()).strip("_")[:30] or "files"
    names = (stem, *(f"{stem}_{number}" for number in range(2, len(draft.sources) + 3)))
    return next(name for name in names if name not in (*draft.sources, STANDARD))
