"""Types that several tables of settings share."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_MOST_DAYS = 99_999


class Table(BaseModel):
    """A table of `study.toml`. An unknown key is a mistake, never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


def _duration(text: Any) -> timedelta:
    found = re.fullmatch(r"\s*(\d{1,6}(?:\.\d+)?)\s*([smhd])\s*", str(text).lower())
    if not found:
        raise ValueError('write a number and s, m, h or d in quotes, such as "15m" or "14d"')
    if (span := timedelta(seconds=float(found[1]) * _SECONDS[found[2]])).days > _MOST_DAYS:
        raise ValueError(f'that reaches past the calendar; for never, write "{_MOST_DAYS}d"')
    return span


def duration_text(span: timedelta) -> str:
    seconds = span.total_seconds()
    unit = next((unit for unit in "dhm" if seconds % _SECONDS[unit] == 0), "s")
    return f"{seconds / _SECONDS[unit]:g}{unit}"


def duration_words(span: timedelta) -> str:
    text = duration_text(span)
    number, unit = text[:-1], {"s": "second", "m": "minute", "h": "hour", "d": "day"}[text[-1]]
    return f"{number} {unit}{'' if number == '1' else 's'}"


def _people(given: Any) -> Any:
    """Logins are often numbers. Two names in one text would match nobody, and nothing would say so."""
    if isinstance(given, str) and "," in given:
        raise ValueError('write a list, such as ["e1", "e2"], or ["Doe, J"] for one name with a comma')
    names = given if isinstance(given, list | tuple) else [given]
    return [str(name) if type(name) is int else name for name in names]


People = Annotated[tuple[str, ...], BeforeValidator(_people)]
Duration = Annotated[timedelta, BeforeValidator(_duration), PlainSerializer(duration_text)]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
]
