"""What a row says about its answers: the item, rater, time and the optional columns."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from qcmonitor.config import Settings
from qcmonitor.config.tasks import spelling_key
from qcmonitor.errors import UserError, suggestion
from qcmonitor.roles import Purpose, Tier
from qcmonitor.scales.base import is_blank
from qcmonitor.sources.cells.answers import blanks, without_blanks
from qcmonitor.sources.cells.checkboxes import TRUTH
from qcmonitor.sources.cells.identifiers import identifier
from qcmonitor.sources.cells.numbers import read_numbers
from qcmonitor.sources.cells.times import LONG_AGO, Times, read_times
from qcmonitor.sources.matching import Match, answer_columns
from qcmonitor.sources.tables.columns import Column, Indices, flags
from qcmonitor.sources.tables.table import ROW, heading_key
from qcmonitor.sources.words import listed
from qcmonitor.words import count

WORDS: dict[str, tuple[Mapping[str, int], int]] = {  # each word's code, and the code of an empty cell
    "tier": ({tier.word: tier for tier in Tier}, 0),
    "purpose": ({purpose.name.lower(): purpose for purpose in Purpose}, 0),
    "gold": ({"true": 1, "false": 0} | TRUTH, -1),
    "reading": ({"blind": 1, "assisted": 0}, -1),
}
_OPTIONS = {"rater": "--rater NAME", "labelled_at": "--labelled-at DATE"}
_CLOCK_ALONE = (
    r"(?i)^(?:\d\d?[:.]\d\d(?:[:.]\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?(?: ?(?:[+-][\d:]+|[A-Z]+))?)?$"
)
_DAY = 86_400


@dataclass(frozen=True)
class Details:
    """Reads only the rows that hold an answer, so that a footer or an unread case is no fault."""

    match: Match
    settings: Settings
    rows: Indices
    options: Mapping[str, str | None]
    notes: list[str] = field(default_factory=list)

    def items(self) -> Column:
        table = self.match.table
        if ROW in self.match.source.item and len(gaps := np.flatnonzero(np.diff(table.rows) > 1)):
            raise UserError(
                f"a blank row follows {table.place(int(gaps[0]))}, and items are known only by their order. "
                "Remove the row if it is no item, or write NA in it if it is one."
            )
        items = identifier(self._parts("item"))
        items.check(flags(pc.equal(items.texts, "")), "an answer needs its item. Fill it in on every row")
        if len(items) and items.texts[0].as_py().endswith(".0") and items.matches(r"^\d+\.0$").all():
            self.notes.append(
                "Every item ends in .0, as when a program has taken them for numbers. "
                "Items are text, so 7.0 will not be paired with another file's 7."
            )
        return items

    def raters(self) -> Column:
        parts = self._parts("rater")
        return self._required("rater", identifier(parts) if parts else None, "who labelled")

    def times(self) -> Times:
        parts = [without_non_times(part) for part in self._parts("labelled_at")]
        column = self._required("labelled_at", _date_and_time(parts) if parts else None, "when")
        times = read_times(
            column,
            self.settings.zone,
            self.match.source.date_order,
            how_to_settle=f"Add {{}} under {self.match.heading} in study.toml, or write dates as 2026-03-04",
        )[column.codes]
        if column.given_once and not self.options.get("labelled_at"):
            self.notes.append(
                f"It gives no time, so its labels are dated {self.match.source.defaults.labelled_at}. "
                "Give each new file its own --labelled-at, or no change over time can show."
            )
        for odd, when in (
            (times > (time.time() + 2 * _DAY) * 1e6, "in the future"),
            (times < LONG_AGO, "decades ago"),
        ):
            if odd.any():
                self.notes.append(f"The time of {count(int(odd.sum()), 'row')} is {when}; check the dates.")
        return times

    def name(self, role: str) -> Column | None:
        """The subject or the condition. NA means none, or all such items would count as one patient's."""
        parts = self._parts(role)
        if not parts:
            return None
        column = parts[0]
        unnamed = blanks(column) & ~column.matches("(?i)^(?:none|)$")  # None may be a condition's name.
        if unnamed.any():
            self.notes.append(f"Read {listed(column.texts.filter(unnamed).to_pylist())} as no {role}.")
        return identifier([column.respelt(pc.if_else(unnamed, "", column.texts))])

    def word(self, role: str) -> NDArray[np.int8]:
        """Each row's code for one of the columns in `WORDS`."""
        meanings, when_empty = WORDS[role]

        def meaning(text: str) -> int:
            if (key := spelling_key(text)) in meanings:
                return meanings[key]
            if is_blank(text):
                return when_empty
            raise ValueError(f"{suggestion(key, meanings)} {self._if_unrelated(role)}")

        column = self._optional(role)
        if column is None:
            return np.full(len(self.rows), when_empty, np.int8)
        return np.array(column.convert(meaning), np.int8)[column.codes]

    def probabilities(self) -> NDArray[np.float64]:
        probabilities = np.full(len(self.rows), np.nan)
        if (column := self._optional("probability")) is not None:
            given = without_blanks(column)
            (numbers,) = read_numbers([given], self.match.table, decimal=".", unit="%", how_to_settle="")
            numbers = np.where(given.matches("%$")[given.codes], numbers / 100, numbers)
            given.check(
                np.bincount(given.codes, (numbers <= 0) | (numbers > 1)) > 0,
                "the chance that an item was drawn is above 0 and at most 1, such as 0.25. "
                + self._if_unrelated("probability"),
            )
            probabilities[np.searchsorted(self.rows, given.positions)] = numbers
        return probabilities

    def _parts(self, role: str) -> list[Column]:
        """The columns that the source names for this role. A standard one may be absent, or be a task's."""
        source, table = self.match.source, self.match.table
        names = source.names(role)
        taken = set(map(heading_key, answer_columns(source) if source.tasks else self.settings.tasks))
        if role != "item" and names == (role,) and (not table.has(role) or heading_key(role) in taken):
            return []
        return [table.column(name, merge=role != "labelled_at").take(self.rows) for name in names]

    def _optional(self, role: str) -> Column | None:
        parts = self._parts(role)
        return self._filled(role, parts[0] if parts else None)

    def _filled(self, role: str, column: Column | None) -> Column | None:
        """With the option or the source's default wherever the file says nothing."""
        option = (self.options.get(role) or "").strip()
        default = option or getattr(self.match.source.defaults, role, None)
        if not default:
            return column
        in_its_name = (
            column is not None
            and column.name not in self.match.table.headings
            and column.name in self.match.table.constants
        )
        if column is None or (option and in_its_name):
            origin = _OPTIONS[role].split()[0] if option else f"{self.match.heading} defaults"
            constant = self.match.table.constant(role, default).take(self.rows)
            return replace(constant, place=lambda _: origin, given_once=True)
        empty = pc.equal(column.texts, "")
        if option and len(column) and not pc.any(empty).as_py():
            self.notes.append(f"{_OPTIONS[role].split()[0]} was not used: every row has its own.")
        return column.respelt(pc.if_else(empty, default, column.texts))

    def _required(self, role: str, column: Column | None, what: str) -> Column:
        column = self._filled(role, column)
        supply = f"{_OPTIONS[role]}, or `defaults.{role}` under {self.match.heading} in study.toml"
        if column is None and len(self.rows):
            raise UserError(f"it does not say {what}, having no column {role!r}. Supply that with {supply}.")
        if column is None:
            return self.match.table.constant(role, "").take(self.rows)
        column.check(
            flags(pc.equal(column.texts, "")), f"fill it in, or supply it for all such rows with {supply}"
        )
        return column

    def _if_unrelated(self, role: str) -> str:
        return f'If the column means something else, add `{role} = ""` under {self.match.heading}'


def without_non_times(column: Column) -> Column:
    """With an empty cell for each spelling of "no time", such as NA or a REDCap survey's [not completed]."""
    untimed = blanks(column) | flags(pc.equal(column.texts, "[not completed]"))
    return column.respelt(pc.if_else(untimed, "", column.texts)) if untimed.any() else column


def _date_and_time(parts: list[Column]) -> Column:
    """A column of clock times follows its date; of several full times, a row's first is taken."""
    column = parts[0]
    for part in parts[1:]:
        earlier = column.cells()
        if part.matches(_CLOCK_ALONE).all():
            cells = pc.utf8_trim_whitespace(pc.binary_join_element_wise(earlier, part.cells(), " "))
        else:
            cells = pc.if_else(pc.equal(earlier, ""), part.cells(), earlier)
        column = replace(column.holding(cells), name=f"{column.name} + {part.name}")
    return column
