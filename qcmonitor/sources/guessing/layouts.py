"""A table's layout: a row for each label, or a column for each task or rater."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from qcmonitor.sources.cells.answers import blanks, without_blanks
from qcmonitor.sources.cells.categories import answer_key, rough_number
from qcmonitor.sources.details import WORDS
from qcmonitor.sources.guessing.columns import ColumnGuesser
from qcmonitor.sources.guessing.drafts import SourceGuess
from qcmonitor.sources.matching import REQUIRED
from qcmonitor.sources.tables.columns import Column
from qcmonitor.sources.tables.headings import likeness, names_a_rater, rater_and_task, rater_of
from qcmonitor.sources.tables.table import FILE, FOLDER, SHEET, Table, heading_key
from qcmonitor.sources.words import listed
from qcmonitor.words import count

ByTask = dict[str, dict[str, str]]
"""Each task's column for each rater."""

_ROWS_COMPARED = 5_000
_FEW_ROWS = 10


def standard_source(table: Table) -> SourceGuess:
    guess = SourceGuess(title="a table in the standard columns")
    _optional_columns(ColumnGuesser(table, guess), standard=True)
    return guess


def table_source(table: Table, others: Sequence[Table], *, names_repeat: bool) -> SourceGuess:
    """`others` have the same headings. `names_repeat` says that files of one name lie in several folders."""
    guess = SourceGuess()
    guesser = ColumnGuesser(table, guess)
    rater = guesser.find_rater()
    guesser.find_time()
    _optional_columns(guesser, standard=all(map(table.has, REQUIRED[:4])))
    crossed = None if rater else guesser.crossed()
    if crossed and _repeats_items(guesser, [crossed[0]], others):  # Then the files are the raters.
        item = list(crossed)
        guesser.taken |= {*item}
        guess.set("item", item, "what the raters share")
    else:
        if crossed:
            rater = crossed[1]
            guesser.take("rater", rater, "taken for the rater, as each of its names occurs once on an item")
        item = guesser.find_item(rater)
    task, value = guesser.best("task"), guesser.best("value")
    guesser.taken |= {task} if task else set()
    if task and (unit := guesser.best("unit")):
        guesser.take("unit", unit)
    answers = guesser.answer_columns(item, rater)
    if task and value and (len(answers) <= 2 or (heading_key(task), heading_key(value)) == ("task", "value")):
        _row_per_label(guess, task, value)
    elif rater:
        _rater_in_each_row(guesser, item, rater, task, answers)
    elif by_task := _rater_columns(guesser, answers, only_named=_repeats_items(guesser, item, others)):
        _column_per_rater(guess, by_task, task, answers)
        return guess
    elif task and len(answers) == 1:
        _row_per_label(guess, task, answers[0])
    else:
        _column_per_task(guesser, answers)
    if not rater:
        origin = SHEET if SHEET in table.headings else FOLDER if names_repeat else FILE
        guess.title += f" and one {origin.strip('()')} per rater"
        guess.set("rater", origin, f"no column names the rater, so the {origin.strip('()')}'s name does")
    return guess


def _optional_columns(guesser: ColumnGuesser, *, standard: bool) -> None:
    """A column with a standard name is read as such, so one that may mean something else is turned off."""

    def fits(name: str, role: str) -> bool:
        given = without_blanks(guesser.table.column(name))
        return role in WORDS and set(map(answer_key, given.texts.to_pylist())) <= WORDS[role][0].keys()

    for role in ("tier", "purpose", "reading", "gold", "probability", "condition"):
        name = next((name for name in guesser.free if heading_key(name) == role), None)
        if name is None:
            continue
        if (fits(name, role) and (standard or role != "gold")) or (standard and role not in WORDS):
            guesser.taken.add(name)
        else:
            guesser.guess.set(role, "", f"remove this line if the column is the standard `{role}`")
            guesser.taken |= {name} if role == "probability" else set()
    if not standard and not guesser.table.has("tier"):
        tiers = (name for name in guesser.free if _varies(guesser.columns[name]) and fits(name, "tier"))
        if tier := next(tiers, None):
            guesser.take("tier", tier)


def _varies(column: Column) -> bool:
    return len(without_blanks(column).texts) > 1


def _row_per_label(guess: SourceGuess, task: str, value: str) -> None:
    guess.title = "a table with one row per label"
    guess.keys |= {"task": task, "value": value}


def _column_per_task(guesser: ColumnGuesser, answers: list[str], rater: str = "") -> None:
    """An `ai_grade` beside `grade` is another rater's answer to that task."""
    by_task: ByTask = {}
    others = [name for name in answers if heading_key(rater_of(name)) not in ("", heading_key(rater))]
    for name in answers:
        if name not in others:
            own = rater_and_task(name)
            by_task[own[1] if own and own[1] not in answers else name] = {"": name}
    by_task |= {name: {"": name} for name in _joined_to(by_task, others, guesser)}
    tasks = {task: columns if len(columns) > 1 else columns[""] for task, columns in by_task.items()}
    guesser.guess.title = "a table with one column per task"
    shared = any(len(columns) > 1 for columns in by_task.values())
    guesser.guess.set("tasks", tasks, 'the rater "" is whoever the row names' if shared else "")


def _joined_to(by_task: ByTask, names: list[str], guesser: ColumnGuesser) -> list[str]:
    """Add each rater's column to the task that it names, or else agrees with. Returns those left over."""
    left = []
    for name in names:
        _, stated = rater_and_task(name) or ("", "")
        fitting = [task for task in by_task if heading_key(task) == heading_key(stated)] or [
            task
            for task, columns in by_task.items()
            if rater_of(name) and _agree([guesser.columns[one] for one in (min(columns.values()), name)])
        ]
        if len(fitting) == 1 and rater_of(name) not in by_task[fitting[0]]:
            by_task[fitting[0]][rater_of(name)] = name
        else:
            left.append(name)
    return left


def _rater_in_each_row(
    guesser: ColumnGuesser, item: list[str], rater: str, task: str | None, answers: list[str]
) -> None:
    """Where a rater has several rows on an item, a column or the sheet may say how they differ."""
    guess, key = guesser.guess, [*item, rater]
    telling = [name for name in (task, SHEET) if item and name and name in guesser.columns]
    apart = [name for name in telling if guesser.distinct([*key, name]) > 1.5 * guesser.distinct(key)]
    if len(answers) == 1 and task:
        _row_per_label(guess, task, answers[0])
    elif SHEET in apart and len(answers) == 1 and not guesser.columns[SHEET].matches(r"\d").any():
        _row_per_label(guess, SHEET, answers[0])
        guess.review["task"] = "the sheets repeat the same reads, so each is taken for a task"
    else:
        _column_per_task(guesser, answers, rater)
        if apart:
            guess.set("item", [*item, *apart], f"remove {listed(apart)} if it only marks a second reading")


def _repeats_items(guesser: ColumnGuesser, item: list[str], others: Sequence[Table]) -> bool:
    """Whether several sheets or files list the same items, so that each of those is a rater's."""
    if SHEET in guesser.columns:
        return not item or guesser.distinct([*item, SHEET]) > 1.5 * guesser.distinct(item)
    if not item:
        return any(len(other) == len(guesser.table) for other in others)
    names = guesser.columns[item[0]].texts
    shared = (pc.is_in(names, other.column(item[0]).texts).true_count for other in others)
    return any(count > len(names) / 2 for count in shared)


def _rater_columns(guesser: ColumnGuesser, names: list[str], *, only_named: bool) -> ByTask:
    """Empty where the columns are tasks. The task is "" where no heading names it."""

    def agree(headings: Iterable[str]) -> bool:
        return _agree([guesser.columns[name] for name in headings])

    named = [name for name in names if names_a_rater(name)]
    rest = [name for name in names if name not in named]
    by_task = _by_task({name: rater_and_task(name) for name in rest})
    if not by_task and not only_named:
        splits = (one for one in _split_headings(rest) if all(agree(by.values()) for by in one.values()))
        by_task = next(splits, {})
    if len(named) > 1 and (not by_task or agree(named)):  # Beside grade1, reader1 may hold a name.
        return {"": {name: name for name in names if name in named or agree([named[0], name])}}
    if by_task:
        used = {name for columns in by_task.values() for name in columns.values()}
        _joined_to(by_task, [name for name in names if name not in used], guesser)
        return by_task
    are_tasks = only_named or any(likeness(name, "quantity") for name in names) or not agree(names)
    return {} if are_tasks else {"": {name: name for name in names}}


def _column_per_rater(guess: SourceGuess, by_task: ByTask, task: str | None, answers: list[str]) -> None:
    used = {column for by_rater in by_task.values() for column in by_rater.values()}
    if unused := [name for name in answers if name not in used]:
        guess.remarks.append(f"Not read either: {listed(unused, 30)}.")
    guess.title = "a table with one column per rater"
    if "" not in by_task:
        guess.set("tasks", by_task, "each task has a column for each rater; give the raters their names")
    elif task:
        guess.set("task", task)
        guess.set("value", list(by_task[""]), "each of these columns is taken for a rater")
    else:
        review = f"{count(len(used), 'column')} taken for raters of one task, named here and under [tasks]"
        guess.set("tasks", {"rating": list(by_task[""])}, review)


def _by_task(parts: dict[str, tuple[str, str] | None]) -> ByTask:
    """From each heading's rater and task, the tasks that have several raters."""
    by_task: ByTask = {}
    for heading, found in parts.items():
        if found:
            rater, task = found
            by_task.setdefault(task, {})[f"rater{rater}" if rater.isdigit() else rater] = heading
    return {task: by_rater for task, by_rater in by_task.items() if len(by_rater) > 1}


def _split_headings(names: list[str]) -> Iterator[ByTask]:
    """Each way to read inner1, inner2 or kx_size, zq_size as each task's column for each rater."""
    for pattern in (
        r"(?P<task>.+?)[\s_.(-]+(?P<rater>[^\s_.()-]+)\)?",
        r"(?P<rater>[^\s_.-]+)[\s_.-]+(?P<task>.+)",
        r"(?P<task>.*\D)(?P<rater>\d+)",
    ):
        found = filter(None, (re.fullmatch(pattern, name) for name in names if len(name) < 200))
        by_task = _by_task({one[0]: (one["rater"], one["task"]) for one in found})
        raters = {rater for by_rater in by_task.values() for rater in by_rater}
        if (
            by_task
            and not any(map(names_a_rater, by_task))
            and (len(by_task) > 1 or any(map(names_a_rater, raters)))
        ):
            yield by_task


def _agree(columns: list[Column]) -> bool:
    """Whether the columns look like answers to one question: they agree well beyond chance."""
    keys = [
        pd.Series(map(answer_key, one.texts.to_pylist()))
        .mask(blanks(one))
        .to_numpy()[one.codes[:_ROWS_COMPARED]]
        for one in columns[:12]
    ]
    pairs = (pd.DataFrame({"a": a, "b": b}).dropna() for a, b in combinations(keys, 2))
    scores = [_agreement(both["a"], both["b"]) for both in pairs if len(both)]
    return bool(scores) and bool(np.median(scores) > 0.2)


def _agreement(a: pd.Series, b: pd.Series) -> float:
    """Concordance for numbers and kappa for words. Too few words for that are simply matched."""
    if None not in map(rough_number, {*a, *b}):
        a, b = (one.map(rough_number).clip(-1e15, 1e15) for one in (a, b))
        seen, by_chance = ((a - b) ** 2).mean(), a.var(ddof=0) + b.var(ddof=0) + (a.mean() - b.mean()) ** 2
    else:
        shares = a.value_counts(normalize=True) * b.value_counts(normalize=True)
        seen, by_chance = (a != b).mean(), 1 - shares.sum() * (len(a) >= _FEW_ROWS)
    return float(1 - seen / by_chance) if by_chance > 0 else 0
