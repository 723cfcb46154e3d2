"""Where a table keeps its answers: in a row for each label, or a column for each task or rater."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from qcmonitor.config import Source, Task
from qcmonitor.config.tasks import spelling_key
from qcmonitor.errors import UserError, suggestion
from qcmonitor.sources.cells.checkboxes import tick_columns, ticked_options
from qcmonitor.sources.tables.columns import Column, Indices
from qcmonitor.sources.tables.table import Table
from qcmonitor.sources.words import listed
from qcmonitor.words import count


@dataclass(frozen=True)
class Answers:
    """The cells of one column that answer one task."""

    task: str
    rater: str
    """Empty where each row names its own."""
    cells: Column


@dataclass(frozen=True)
class Layout:
    answers: list[Answers]
    left_out: int
    """Cells that the source does not ask for."""
    notes: list[str]


def find_answers(table: Table, source: Source, tasks: Mapping[str, Task], *, row_per_label: bool) -> Layout:
    meets = np.ones(len(table), bool)
    for name, texts in source.where.items():
        meets &= table.column(name).is_any_of(texts)
    wanted = np.flatnonzero(meets)
    notes = []
    if len(wanted) < len(table):
        notes.append(f"Left out {count(len(table) - len(wanted), 'row')} by the source's `where`.")
    if row_per_label or source.task or (not source.tasks and table.has("task")):
        answers = list(_by_task_column(table, source, tasks, wanted, notes))
        cells = len(table) * len(source.value)
    else:
        columns = source.tasks or _columns_for_tasks(table, source, tasks)
        answers = [
            Answers(task, rater, _answer_column(table, name, source.codes.get(task, {})).take(wanted))
            for task, by_rater in columns.items()
            for rater, name in by_rater.items()
        ]
        cells = len(table) * len(answers)
    return Layout(answers, cells - sum(len(part.cells) for part in answers), notes)


def _columns_for_tasks(table: Table, source: Source, tasks: Mapping[str, Task]) -> dict[str, dict[str, str]]:
    """With no column that names the task, either columns are headed by tasks or there is only one."""
    if source.defaults.task is None and (headed := [task for task in tasks if table.has(task)]):
        return {task: {"": task} for task in headed}
    task = source.defaults.task or (next(iter(tasks)) if len(tasks) == 1 else None)
    if task is None or task not in tasks:
        raise UserError(
            "nothing says which task its answers belong to. Add a column `task`, or head each column of "
            f"answers with its task's name ({listed(list(tasks))})."
        )
    return {task: source.value}


def _by_task_column(
    table: Table, source: Source, tasks: Mapping[str, Task], wanted: Indices, notes: list[str]
) -> Iterator[Answers]:
    names = table.column(source.task or "task").take(wanted)
    values = {rater: table.column(name).take(wanted) for rater, name in source.value.items()}
    as_written = {name: task for task, written in source.tasks.items() for name in written.values()}
    exact = {task: task for task in tasks if task not in source.tasks} | as_written
    loose = {spelling_key(name): task for name, task in exact.items()}
    if source.defaults.task and source.defaults.task in tasks:
        exact = exact | {"": source.defaults.task}
    texts = names.texts.to_pylist()
    found = [exact.get(text) or loose.get(spelling_key(text)) for text in texts]
    strangers = np.flatnonzero(np.array([task is None for task in found], bool)[names.codes])
    for cells in values.values():
        answered = names.take(strangers[cells.matches(".")[cells.codes[strangers]]])
        if len(answered) and not as_written:
            answered.convert(lambda text: _refuse_task(text, tasks))
        if len(answered):
            notes.append(
                f"Left out {count(len(answered), 'answer')} to {listed(answered.texts.to_pylist())}, "
                "which the source's `tasks` does not list."
            )
    order = {task: code for code, task in enumerate(dict.fromkeys(filter(None, found)))}
    codes = np.array([order.get(task or "", -1) for task in found], np.int16)[names.codes]
    rows = np.argsort(codes, kind="stable")
    starts = np.searchsorted(codes[rows], np.arange(len(order) + 1))
    for task, code in order.items():
        for rater, cells in values.items():
            yield Answers(task, rater, cells.take(rows[starts[code] : starts[code + 1]]))


def _refuse_task(text: str, tasks: Mapping[str, Task]) -> None:
    if not text:
        raise ValueError(f"an answer needs its task. {suggestion(text, tasks)}")
    key = text if re.fullmatch(r"[\w-]{1,60}", text, re.ASCII) else "NAME"
    raise ValueError(
        f"study.toml has no such task. {suggestion(text, tasks)} If it is new, add [tasks.{key}]"
    )


def _answer_column(table: Table, name: str, codes: Mapping[str, str]) -> Column:
    ticks = [] if table.has(name) else tick_columns(table, name)
    return ticked_options(table, name, ticks, codes) if ticks else table.column(name)
