"""Figures and dates as people read them. None and NaN are undefined."""

import math
from datetime import datetime, tzinfo
from typing import Protocol

from qcmonitor.words import UNDEFINED, figure


class Bounded(Protocol):
    @property
    def ci_low(self) -> float | None: ...
    @property
    def ci_high(self) -> float | None: ...


def percent(share: float | None) -> str:
    """Never rounded to all or nothing."""
    if share is not None and 1e-9 < share < 0.005:
        return "<1%"
    if share is not None and 0.995 <= share < 1 - 1e-9:
        return ">99%"
    return figure(share, "z.0%")


def measure(number: float | None, spread: float | None = None, *, sign: bool = False) -> str:
    """With the decimals that show three digits of `spread`, or else of the number itself."""
    size = abs(spread or number or 1)
    decimals = min(max(0, 2 - math.floor(math.log10(size))), 12) if math.isfinite(size) else 2
    return figure(number, f"{'+' if sign else ''}z,.{decimals}f")


def interval(estimate: Bounded, form: str = "z.2f") -> str:
    """Such as "0.40 to 0.76", or nothing where there is none."""
    ends = figure(estimate.ci_low, form), figure(estimate.ci_high, form)
    return "" if UNDEFINED in ends else " to ".join(ends)


def capital(words: str) -> str:
    """Leaves the rest alone, so that ICC stays ICC."""
    return words[:1].upper() + words[1:]


def sentence(words: str) -> str:
    """With a capital and a full stop. Not for words that may start with a name."""
    return capital(words) + ("" if words.endswith((".", "?")) or not words else ".")


def date(at: datetime, zone: tzinfo) -> str:
    local = at.astimezone(zone)
    return f"{local.day} {local:%b %Y}"


def date_and_time(at: datetime, zone: tzinfo) -> str:
    return f"{date(at, zone)}, {at.astimezone(zone):%H:%M %Z}"
