"""`[sources.NAME]`: how to read files whose columns differ from the standard ones."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from qcmonitor.config.base import Names, Table

Format = Literal["table", "label_studio", "aim", "dicom_sr", "dicom_seg", "mask"]
DateOrder = Literal["day-first", "month-first", "year-first"]
DecimalMark = Literal[".", ","]

STANDARD = "standard"
"""The source of this name adjusts how files in the standard columns are read."""

_FIELD = re.compile(r"\{([^{}]+)\}")
_MOST_WILDCARDS = 4


def _cell(given: Any) -> Any:
    """TOML lets people write 2, true or 2026-03-04 for what a file holds as text."""
    return str(given) if isinstance(given, int | float | date) else given


def _columns(given: Any) -> Any:
    """Each rater's column. The rater "" is whoever the row names."""
    if isinstance(given, list) and all(isinstance(column, str) for column in given):
        return {column: column for column in given}
    if isinstance(given, str):
        return {"": given}
    if not given or not isinstance(given, dict):
        raise ValueError('write a column in quotes, or one for each rater: { r01 = "A", r02 = "B" }')
    return given


Cell = Annotated[str, BeforeValidator(_cell)]
Cells = Annotated[
    tuple[Cell, ...], BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
]
ColumnsByRater = Annotated[dict[str, str], BeforeValidator(_columns)]


class Defaults(Table):
    """What holds for a label where its file says nothing."""

    task: Cell | None = None
    rater: Cell | None = None
    labelled_at: Cell | None = None
    tier: Cell | None = None
    probability: Cell | None = None
    purpose: Cell | None = None
    reading: Cell | None = None


class Source(Table):
    format: Format | None = None
    file_name: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None

    item: Names = Field(default=("item",), min_length=1)
    rater: Names = ("rater",)
    labelled_at: Names = ("labelled_at",)
    task: str | None = None
    value: ColumnsByRater = {"": "value"}
    tier: str = "tier"
    subject: str = "subject"
    condition: str = "condition"
    probability: str = "probability"
    purpose: str = "purpose"
    gold: str = "gold"
    reading: str = "reading"
    unit: str | None = None

    tasks: dict[str, ColumnsByRater] = {}
    codes: dict[str, dict[str, Cell]] = {}
    missing: Cells = ()
    where: dict[str, Cells] = {}
    defaults: Defaults = Field(default_factory=Defaults)

    def names(self, role: str) -> tuple[str, ...]:
        """The columns that give a label's item, rater, time or other part. "" turns a part off."""
        given = getattr(self, role)
        return tuple(filter(None, [given] if isinstance(given, str) else given or ()))

    def parts_of_name(self, name: str) -> dict[str, str] | None:
        """What each {field} of `file_name` stands for in this name, or None if the name does not fit."""
        if self.file_name is None:
            return {}
        pieces = _FIELD.split(self.file_name)
        fixed = [re.escape(text).replace(r"\*", ".*") for text in pieces[::2]]
        fields = ["(.+?)" if field == "rater" else "(.+)" for field in pieces[1::2]]  # an item may hold a _
        pattern = "".join(text + field for text, field in zip(fixed, [*fields, ""], strict=True))
        found = re.fullmatch(pattern, name, re.IGNORECASE)
        return dict(zip(pieces[1::2], found.groups(), strict=True)) if found else None

    @field_validator("encoding")
    @classmethod
    def _encoding_exists(cls, name: str | None) -> str | None:
        try:
            "".encode(name or "utf-8")
        except LookupError, ValueError:
            raise ValueError('no encoding has this name; usual ones are "utf-8" and "windows-1252"') from None
        return name

    @model_validator(mode="after")
    def _name_pattern_is_simple(self) -> Self:
        pattern = self.file_name or ""
        if len(_FIELD.findall(pattern)) + pattern.count("*") > _MOST_WILDCARDS:
            raise ValueError(f"file_name may have {_MOST_WILDCARDS} fields and stars in all; remove some")
        return self
