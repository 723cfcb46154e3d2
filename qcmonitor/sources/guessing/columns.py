"""Which column of a table is the item, the rater and the time: by its heading, or else by what it holds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
import pandas as pd

from qcmonitor.sources.cells.answers import without_blanks
from qcmonitor.sources.cells.categories import answer_counts
from qcmonitor.sources.guessing.drafts import SourceGuess
from qcmonitor.sources.guessing.tasks import is_free_text
from qcmonitor.sources.tables.columns import Column
from qcmonitor.sources.tables.headings import (
    describes_the_row,
    likeness,
    names_a_rater,
    rater_and_task,
    rater_of,
)
from qcmonitor.sources.tables.table import ROW, SHEET, Table, heading_key
from qcmonitor.sources.words import listed

# Spellings that can only be dates, and then those that are dates if the heading says so.
_CALENDAR = (
    r"^(?:\d{4}[/-]\d\d?[/-]\d\d?|\d\d?[/.-]\w{1,3}[/.-]\d{4}|\d\d?/\d\d?/\d\d|\d\d?-[A-Za-z]{3}-\d\d)"
    r"(?:$|[ T,])"
)
_DATE = (
    _CALENDAR + r"|\d{4}-?\d\d-?\d\d|\d\d?[/. -]\w+[/. -]+\d{2,4}|\w+ \d\d?\w*,? \d{4}"
    r"|^\d{5}([.,]\d+)?$|\d\d[A-Z]{3}\d\d"
)
_ENOUGH_ROWS = 6  # to tell a column by what it holds


@dataclass
class ColumnGuesser:
    table: Table
    guess: SourceGuess
    taken: set[str] = field(default_factory=set)

    @cached_property
    def _usable(self) -> list[str]:
        """The headings, without any whose column may identify a patient."""
        headings = [name for name in self.table.headings if name and name != ROW]
        return [
            name
            for name in headings
            if (not likeness(name, "private") or likeness(name, "rater")) and headings.count(name) == 1
        ]

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {name: self.table.column(name) for name in self._usable}

    @property
    def free(self) -> list[str]:
        """The columns that have no role yet."""
        return [name for name in self._usable if name not in self.taken and name != SHEET]

    def best(self, role: str) -> str | None:
        """The free column whose heading best suggests this role."""
        names = [name for name in self.free if likeness(name, role)]
        return max(names, key=lambda name: likeness(name, role), default=None)

    def take(self, role: str, name: str, review: str = "") -> None:
        self.taken.add(name)
        self.guess.set(role, name, review)

    def distinct(self, names: Sequence[str]) -> int:
        """How many different rows these columns have together."""
        columns = (self.columns.get(name) or self.table.column(name) for name in names)
        return len(pd.DataFrame({column.name: column.codes for column in columns}).drop_duplicates())

    def find_rater(self) -> str | None:
        # `researcher` holds names, and not answers, where `researcher_label` has those.
        owners = {heading_key(found[0]) for found in map(rater_and_task, self.free) if found}
        beside = (name for name in self.free if heading_key(name) in owners and self._holds_names(name))
        if rater := self.best("rater") or next(beside, None):
            self.take("rater", rater)
        return rater

    def crossed(self) -> tuple[str, str] | None:
        """A column of items, and one of a few names that each occur once on each item, as raters do."""
        if len(self.table) < _ENOUGH_ROWS or any(map(names_a_rater, self.free)):
            return None
        others = [name for name in (self.best("task"), SHEET) if name and name in self.columns]
        items = [name for name in self.free if likeness(name, "item") or likeness(name, "subject")]
        people = [name for name in self.free if self._holds_names(name) and name not in (*items, *others)]
        # A name or an e-mail address may be the patient's, but then it does not vary within an item.
        people += [
            name for name in self.table.headings if heading_key(name) in ("name", "email", "emailaddress")
        ]
        pairs = (
            (item, names)
            for item in items or self.free[:3]
            if 1.5 * self.distinct([item, *others]) <= len(self.table)
            for names in people
            if self.distinct([names]) <= self.distinct([item])
            and self.distinct([item, names, *others]) >= 0.95 * len(self.table)
        )
        return next(pairs, None)

    def _holds_names(self, name: str) -> bool:
        """Whether it holds two or more different words, under a heading that does not explain them."""
        column = self.columns[name]
        explained = any(likeness(name, role) for role in ("occasion", "context", "value", "quantity"))
        return not explained and len(column.texts) > 1 and bool(column.matches(r"\pL").all())

    def find_time(self) -> None:
        def fit(name: str) -> tuple[int, bool, bool]:
            of_the_image = re.search("scan|visit|exam|study|acqui", name, re.IGNORECASE)
            return likeness(name, "labelled_at"), not of_the_image, _says_date(name)

        dated = [
            name
            for name in self.free
            if _mostly(self.columns[name], _DATE if _says_date(name) else _CALENDAR)
        ]
        if not dated:
            return
        name = max(dated, key=fit)
        clock = None if self.columns[name].matches(":").any() else self._clock_beside(name)
        columns = [name, clock] if clock else [name]
        self.taken |= {*columns}
        review = ""
        if not fit(name)[0]:
            review = "this should be when the label was made, not when the image was"
        elif rivals := [other for other in dated if other != name and fit(other) == fit(name)]:
            review = f"this dates every answer in its row, and {listed(rivals)} is not read"
        self.guess.set("labelled_at", columns if clock else name, review)

    def _clock_beside(self, date: str) -> str | None:
        """A column of clock times that is headed as one, or that directly follows the date."""
        following = next((after for before, after in pairwise(self.table.headings) if before == date), None)
        for name in self.free:
            likely = likeness(name, "labelled_at") or (name == following and not likeness(name, "context"))
            if likely and _mostly(self.columns[name], r"^(?:[01]?\d|2[0-3]):[0-5]\d"):
                return name
        return None

    def find_item(self, rater: str | None) -> list[str]:
        subject = self.best("subject")
        named = [name for name in self.free if likeness(name, "item") and not _is_answer(self.columns[name])]
        if rater:  # A number that no two rows share counts the reads, not the items.
            named = [name for name in named if len(self.columns[name].texts) < len(self.table)] or named
        best = max(
            named, key=lambda name: (likeness(name, "item"), len(self.columns[name].texts)), default=None
        )
        best = (
            best or subject or next((name for name in self.free[:3] if self._identifies(name, rater)), None)
        )
        if best is None:
            self.guess.set("item", ROW, "no column names the item, so every file must list them in one order")
            return []
        item = [best]
        if subject and subject != best and self.distinct([subject, best]) > self.distinct(item):
            item = [subject, best]  # Each patient has a lesion 1.
        item = self.with_occasions(item, [name for name in (rater, self.best("task")) if name])
        self.taken |= {*item}
        self.guess.set(
            "item", item if item[1:] else best, "" if named or subject else "what the raters share"
        )
        if subject and item != [subject]:
            self.take("subject", subject)
        return item

    def with_occasions(self, item: list[str], others: list[str]) -> list[str]:
        """Add the visit, the side or the like, where one rater would otherwise repeat the item."""
        for name in self.columns:
            if name not in item and likeness(name, "occasion"):
                before = self.distinct([*item, *others])
                if self.distinct([*item, *others, name]) > 1.1 * before:
                    item = [*item, name]
        return item

    def answer_columns(self, item: list[str], rater: str | None) -> list[str]:
        """The free columns that may hold answers, rather than facts about the item or the rater."""
        columns = self.columns
        names = [
            name
            for name in self.free
            if (not describes_the_row(name) or (likeness(name, "item") and _is_answer(columns[name])))
            and len(without_blanks(columns[name]))
            and not is_free_text(answer_counts([columns[name]]))
        ]
        if rater and item:
            raters, items = self.distinct([rater]), self.distinct(item)
            if len(self.table) >= 10 * raters > 10:  # Years of experience go with the rater.
                names = [
                    name
                    for name in names
                    if not raters == self.distinct([rater, name]) >= len(columns[name].texts) > 1
                ]
            if len(self.table) - items >= 100:  # A lesion's site goes with the item, in all those reads.
                varying = [name for name in names if self.distinct([*item, name]) > items]
                names = [name for name in names if name in varying or rater_of(name) or not varying]
            for one, other in combinations(sorted(names, key=lambda name: likeness(name, "value")), 2):
                if len(columns[one].texts) > 10 and columns[one].cells().equals(columns[other].cells()):
                    names = [name for name in names if name != other]
        if unused := [
            name for name in self.table.headings if name and name not in {*names, *self.taken, ROW, SHEET}
        ]:
            self.guess.remarks.append(f"Not read: {listed(unused, 30)}.")
        return names

    def _identifies(self, name: str, rater: str | None) -> bool:
        """Whether the column looks like the item, by what it holds."""
        column = self.columns[name]
        if rater:
            occasions = [other for other in self.free if likeness(other, "occasion")]
            others = [other for other in (rater, self.best("task"), *occasions) if other and other != name]
            return not _is_answer(column) and self.distinct([name, *others]) > 0.8 * len(column)
        measured = column.matches(r"^-?\d*[.,]\d+$").any() or names_a_rater(name)
        counts_up = not column.matches(r"^\d+$").all() or bool(
            (np.diff(np.array(column.texts.to_pylist(), float)) > 0).all()
        )
        once_a_sheet = self.distinct([name, *{SHEET} & self.columns.keys()]) == len(column)
        return once_a_sheet and len(column.texts) > 1 and counts_up and not measured


def _says_date(heading: str) -> bool:
    return bool(likeness(heading, "labelled_at") or re.search("date|time", heading, re.IGNORECASE))


def _mostly(column: Column, pattern: str) -> bool:
    given = without_blanks(column)
    return len(given) > 0 and bool(given.matches(pattern)[given.codes].mean() > 0.5)


def _is_answer(column: Column) -> bool:
    """A column headed `nodule` may say whether there is one, or what it is."""
    words = "0|1|y|n|yes|no|true|false|present|absent|normal|abnormal|benign|malignant|positive|negative"
    return bool(without_blanks(column).matches(f"(?i)^(?:{words})$").all())
