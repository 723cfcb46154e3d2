"""Small pieces of sentences."""

import math
from collections.abc import Sequence
from datetime import datetime, tzinfo

from qcmonitor.times import moment

UNDEFINED = "undefined"


def figure(number: float | None, form: str = "z.2f") -> str:
    if number is None or not math.isfinite(number):
        return UNDEFINED
    return format(number, form).replace("-", "−")


def count(number: int, noun: str = "") -> str:
    return f"{number:,} {noun}{'s' if noun and number != 1 else ''}".rstrip()


def day(at: int | datetime, zone: tzinfo) -> str:
    local = (at if isinstance(at, datetime) else moment(at)).astimezone(zone)
    return f"{local.day} {local:%B %Y}"


def listed(names: Sequence[str], joint: str = "and") -> str:
    if len(names) > 5:
        names = [*names[:4], f"{len(names) - 4} others"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
