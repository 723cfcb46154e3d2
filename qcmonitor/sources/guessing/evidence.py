"""Collects each task's answers from all the files, so that its scale can be guessed."""

from collections import Counter
from dataclasses import dataclass

from qcmonitor.config import Task
from qcmonitor.config.tasks import spelling_key
from qcmonitor.sources.cells.answers import without_blanks
from qcmonitor.sources.cells.categories import answer_counts
from qcmonitor.sources.cells.checkboxes import CHECKBOX, tick_columns
from qcmonitor.sources.files import refusals_naming
from qcmonitor.sources.guessing.drafts import Guess
from qcmonitor.sources.guessing.groups import Group
from qcmonitor.sources.layout import find_answers
from qcmonitor.sources.tables.columns import Column

_ANY_TASK = Task(scale="continuous")


@dataclass
class Evidence:
    """What the files show of one task."""

    cells: list[Column]
    units: Counter[str]
    kind: str = ""
    """The format's own word for such answers, such as "rating"."""
    declared: Guess | None = None
    """The task's settings, where the format itself gives them."""


def gather_evidence(group: Group, evidence: dict[str, Evidence]) -> None:
    """Adds the group's answers to each task's evidence. They are found just as import will find them."""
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
                found = evidence.setdefault(known if known and by_row else part.task, Evidence([], Counter()))
                found.cells.append(part.cells)
                found.declared = group.guess.declared.get(part.task, found.declared)
                if units and len(part.cells):
                    found.units += answer_counts([without_blanks(units.take(part.cells.positions))])
                if by_row and format_ == "table":
                    found.kind = found.kind or "task"
                if kinds and len(part.cells):
                    found.kind = kinds.take(part.cells.positions).texts[0].as_py()
                if not by_row and (boxes := tick_columns(table, part.task)) and not found.declared:
                    options = [name.rpartition(CHECKBOX)[2] for name in boxes]
                    found.declared = Guess({"scale": "multilabel", "categories": options})
                group.answers.setdefault(part.task, []).append(part.cells)
