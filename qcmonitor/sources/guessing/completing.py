"""Completes a guessed source, once it is known which of its columns became tasks."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from os.path import commonprefix

import numpy as np

from qcmonitor.config import Source
from qcmonitor.config.sources import STANDARD
from qcmonitor.config.tasks import spelling_key
from qcmonitor.sources.cells.answers import blanks, without_blanks
from qcmonitor.sources.cells.categories import answer_counts, is_number
from qcmonitor.sources.details import without_non_times
from qcmonitor.sources.guessing.drafts import Draft
from qcmonitor.sources.guessing.groups import EXPECTED, Group
from qcmonitor.sources.matching import misfit
from qcmonitor.sources.tables.columns import Column
from qcmonitor.sources.tables.table import Table
from qcmonitor.sources.words import listed
from qcmonitor.words import count

_DATE_ORDERS = {
    "day-first": r"^(?:1[3-9]|[23]\d)(?:/\d\d?/\d\d|-\d\d?-\d{4})",
    "month-first": r"^\d\d?(?:/(?:1[3-9]|[23]\d)/\d\d|-(?:1[3-9]|[23]\d)-\d{4})",
}
_PRINTED_SETTINGS = (
    *("file_name", "item", "rater", "labelled_at", "date_order", "subject", "tier", "missing"),
    *("defaults.rater", "defaults.labelled_at"),
)


def complete_source(group: Group, groups: list[Group], draft: Draft) -> None:
    """Adds the group's source to the draft. A group without a task is emptied instead."""
    guess = group.guess
    if not _keep_scored_tasks(group, draft):
        draft.assumed.append(
            f"{group.files[0].path.name} has no answers that could be scored, and is left out."
        )
        group.files.clear()
        return
    _supply_what_is_missing(group)
    _keep_date_order(group)
    source = group.source
    rivals = [file for other in groups if other is not group for file in other.files]
    if source.file_name is None and any(not misfit(file.opened, source, EXPECTED) for file in rivals):
        names = [file.path.name for file in group.files]
        guess.set("file_name", _common_pattern(names), "this tells these files from the others")
    name = _source_name(group, draft)
    if name != STANDARD or guess.keys:
        draft.sources[name] = guess
    draft.assumed += _description(group)


def _keep_scored_tasks(group: Group, draft: Draft) -> bool:
    """Has the source read only what became a task. Returns whether anything did."""
    guess, format_ = group.guess, group.files[0].opened.format
    scored = {spelling_key(name): name for name in draft.tasks}
    kept = {name: scored[spelling_key(name)] for name in group.answers if spelling_key(name) in scored}
    if not kept:
        return False
    if dropped := [name for name in group.answers if name not in kept]:
        guess.remarks.append(f"Not read, being empty, dates or free text: {listed(dropped, 30)}.")
    if "tasks" in guess.keys:
        guess.keys["tasks"] = {name: guess.keys["tasks"][name] for name in kept}
    elif dropped or format_ not in ("table", "mask"):
        guess.set("tasks", {task: name for name, task in kept.items()})
        if format_ == "table":
            guess.keys.setdefault("task", "task")
    measured = [name for name, task in kept.items() if draft.tasks[task].keys["scale"] == "continuous"]
    if words := {text for name in measured for text in _words(group.answers[name])}:
        guess.set("missing", sorted(words)[:20], "these words among the measurements are read as no answer")
    return True


def _description(group: Group) -> Iterator[str]:
    """The lines that `init` prints about the group."""
    guess, (first, *others) = group.guess, group.files
    more = f" and {count(len(others), 'more file')}" if others else ""
    yield f"{first.path.name}{more}: {guess.title}."
    for key in _PRINTED_SETTINGS:
        if value := guess.keys.get(key):
            joint = ", " if key == "missing" else " + "
            yield f"  {key}: {value if isinstance(value, str) else joint.join(value)}"
    yield from (f"  {remark}" for remark in guess.remarks if remark.startswith("Not read"))


def _keep_date_order(group: Group) -> None:
    """Writes down whether the day comes first, since next week's file may have no date that shows it."""
    source, shown = group.source, set()
    for table in (file.table(source) for file in group.files):
        for column in map(table.column, filter(table.has, source.labelled_at)):
            shown |= {order for order, pattern in _DATE_ORDERS.items() if column.matches(pattern).any()}
    if len(shown) == 1:
        group.guess.set("date_order", shown.pop(), "as these dates show; every later file is read so too")


def _common_pattern(names: list[str]) -> str:
    start = commonprefix(names)  # noqa: RUF071  (these are names, not paths)
    return start if len({*names}) == 1 else f"{start}*"


def _words(cells: list[Column]) -> list[str]:
    given = answer_counts(without_blanks(column) for column in cells)
    return [text for text in given if not is_number(text) and not re.search(r"\d", text)]


def _supply_what_is_missing(group: Group) -> None:
    """Gives a default time or rater where some rows have none."""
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


def _source_name(group: Group, draft: Draft) -> str:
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
