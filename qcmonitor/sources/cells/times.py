"""Dates and times in their usual spellings, to microseconds since 1970 UTC."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qcmonitor.config.sources import DateOrder
from qcmonitor.sources.tables.columns import Column, flags

Times = NDArray[np.int64]

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
# Anonymised studies shift their dates by decades. Earlier than this is a spreadsheet's zero.
_EARLIEST = int(datetime(1900, 1, 2, tzinfo=UTC).timestamp()) * _SECOND
_LATEST = int(datetime(2250, 1, 1, tzinfo=UTC).timestamp()) * _SECOND
LONG_AGO = int(datetime(1990, 1, 1, tzinfo=UTC).timestamp()) * _SECOND
_EXCEL_1970 = 25_569
_EXAMPLE = "such as 2026-03-04 or 2026-03-04 14:30"

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s*")
_HOURS_EAST = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3,
    "EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11,
}  # fmt: skip
_OFFSET = re.compile(r"(?:UTC|GMT)?\s*([+\-−])(\d\d?)(?::?([0-5]\d))?(?:\s*[\[(].*[\])]|\s+[A-Z]{3,5})?")
# Rarer spellings, each rewritten to one that `_PARTS` can take apart.
_REWRITES = (
    (r"[\s\x{202f}]{2,}|[\t\r\n\f\x{202f}]", " "),
    (r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),  # DICOM and AIM
    (r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(Z|[+-].*)?$", r"\1-\2-\3 \4:\5\6"),
    (r"^(\w+ \w+ \d+) (\d+:[\d:]+(?: \S+)?) (\d{4})$", r"\1 \3 \2"),  # the `date` command
    (r"^(\d\d?[A-Za-z]{3}\d{2,4}):", r"\1 "),  # SAS
    (r"(\d,? \d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3"),
    (r"(\d{4},? \d\d?)[.h](\d\d)$", r"\1:\2"),
    (r"(?i)( \d\d?)( ?[ap]\.?m\.?)$", r"\1:00\2"),
    (r"(\dT\d\d)$", r"\1:00"),
)
_PARTS = (
    r"(?i)^(?P<date>.*?)(?:,?(?:T| at | - |[ _])(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)? ?(?:(?P<half>[ap])\.? ?m\b\.?)? ?(?P<zone>.*))?$"
)


def read_times(column: Column, zone: ZoneInfo, order: DateOrder | None, *, how_to_settle: str) -> Times:
    """The time of each distinct text. One that names no zone is in `zone`."""
    times = _iso_times(column.texts, zone)
    if times is None:
        times = np.zeros(len(column.texts), np.int64)
        counts = column.matches(r"^(?:\d{5}|\d{10}|\d{13})(?:[.,]\d+)?$")
        times[counts] = _counted_times(column.texts.filter(counts), zone)
        # SAS, Stata and R count their days from 1960 or 1970, which a spreadsheet reads as long ago.
        column.check(counts & (times < LONG_AGO), f"this is not a spreadsheet's date. Write one {_EXAMPLE}")
        if not counts.all():
            spelt = column.take(np.flatnonzero(~counts[column.codes]))
            times[~counts] = _spelt_times(spelt, zone, order, how_to_settle)
    column.check((times < _EARLIEST) | (times > _LATEST), "no label was made then; correct the date")
    return times


def _iso_times(texts: pa.Array, zone: ZoneInfo) -> Times | None:
    """The quick way, where all are in ISO 8601 and either all or none name a zone."""
    for named_zone in ("UTC", None):
        try:
            texts[:20].cast(pa.timestamp("us", named_zone))  # Failing on a long column is slow.
            times: Times = texts.cast(pa.timestamp("us", named_zone)).cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            continue
        return times if named_zone else _from_clock(times, zone)
    return None


def _from_clock(clock: Times, zone: ZoneInfo) -> Times:
    """An hour that occurs twice is taken as the first, and one that is skipped as still in winter time."""
    if zone.key == "UTC":
        return clock
    local = pd.DatetimeIndex(clock.clip(2 * _EARLIEST, 2 * _LATEST).astype("datetime64[us]"))
    zoned = local.tz_localize(zone, ambiguous=np.ones(len(local), bool), nonexistent=pd.Timedelta(hours=1))
    return np.asarray(zoned.as_unit("us").asi8)


def _counted_times(texts: pa.Array, zone: ZoneInfo) -> Times:
    """A spreadsheet's count of days, or Unix seconds or milliseconds."""
    counts = pc.replace_substring(texts, ",", ".").cast(pa.float64()).to_numpy()
    days = counts < 1e5
    times: Times = np.rint(counts * np.where(counts < 1e11, _SECOND, 1000)).astype(np.int64)
    clock = np.rint((counts[days] - _EXCEL_1970) * 86_400).astype(np.int64) * _SECOND
    times[days] = _from_clock(clock, zone)
    return times


def _spelt_times(column: Column, zone: ZoneInfo, order: DateOrder | None, how_to_settle: str) -> Times:
    texts = column.texts
    if column.matches("|".join(f"(?:{pattern})" for pattern, _ in _REWRITES)).any():
        for pattern, replacement in _REWRITES:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    parts = pc.extract_regex(texts, _PARTS)
    clock = _days(column, parts.field("date"), order, how_to_settle) * _DAY + _time_of_day(column, parts)
    zones = parts.field("zone").dictionary_encode()
    names, codes = zones.dictionary.to_pylist(), zones.indices.to_numpy()
    for code, name in enumerate(names):
        these = codes == code
        found = _zone(name, zone)
        if found is None:
            column.refuse(these, f"{name!r} is not a time zone with one meaning. Write it as +01:00 or UTC")
        clock[these] = (
            _from_clock(clock[these], found) if isinstance(found, ZoneInfo) else clock[these] - found
        )
    return clock


def _time_of_day(column: Column, parts: pa.StructArray) -> Times:
    def number(texts: pa.Array) -> Times:
        return np.asarray(pc.utf8_lpad(texts, 1, "0").cast(pa.int64()).to_numpy())

    hour, minute, second = (number(parts.field(name)) for name in ("hour", "minute", "second"))
    fraction = number(pc.utf8_slice_codeunits(pc.utf8_rpad(parts.field("fraction"), 6, "0"), 0, 6))
    half = pc.utf8_lower(parts.field("half"))
    morning, evening = flags(pc.equal(half, "a")), flags(pc.equal(half, "p"))
    wrong = (hour * 60 + minute > 24 * 60) | (minute > 59) | (second > 60) | (morning & (hour > 12))
    column.check(wrong, "no clock shows this time; correct it")
    hour = np.where(morning | evening, hour % 12, hour) + 12 * evening
    return np.asarray(((hour * 60 + minute) * 60 + second) * _SECOND + fraction)


def _zone(name: str, study_zone: ZoneInfo) -> ZoneInfo | int | None:
    """A region, or microseconds east of UTC."""
    if not name:
        return study_zone
    if (found := _OFFSET.fullmatch(name)) and int(found[2]) <= 14:
        return (1 if found[1] == "+" else -1) * (int(found[2]) * 60 + int(found[3] or 0)) * 60 * _SECOND
    name = name.strip("[]()")
    for month in (1, 7):  # BST, CST and IST each name several zones, but the study's own is meant.
        moment = datetime(2025, month, 1, tzinfo=study_zone)
        if moment.tzname() == name.upper() and (offset := moment.utcoffset()) is not None:
            return int(offset.total_seconds()) * _SECOND
    if name.upper() in _HOURS_EAST:
        return _HOURS_EAST[name.upper()] * 3600 * _SECOND
    try:
        return ZoneInfo(name) if "/" in name else None
    except KeyError, ValueError, OSError:
        return None


def _days(column: Column, texts: pa.Array, order: DateOrder | None, how_to_settle: str) -> Times:
    """Days since 1970. One order of day, month and year must suit every date in the column."""
    encoded = texts.dictionary_encode()
    codes = encoded.indices.to_numpy()
    readings = [_readings(text, order) for text in encoded.dictionary.to_pylist()]

    def check(wrong: Sequence[Any], remedy: str) -> None:
        column.check(np.array(wrong, bool)[codes], remedy)

    check([not days for days in readings], f"this is not a date. Write one {_EXAMPLE}")
    orders: list[DateOrder] = [order] if order else list(_ORDERS)
    commonest = max(orders, key=lambda name: sum(name in days for days in readings))
    like = "as `date_order` says" if order else "like the other dates"
    check([commonest not in days for days in readings], f"this is not {commonest} {like}; correct it")
    possible = [name for name in orders if all(name in days for days in readings)]
    choices = " or ".join(f'`date_order = "{name}"`' for name in possible)
    check(
        [len({days[name] for name in possible}) > 1 for days in readings],
        f"no date in the file shows which number is the day. {how_to_settle.format(choices)}",
    )
    return np.asarray(np.array([days[commonest] for days in readings], np.int64)[codes])


_ORDERS: dict[DateOrder, tuple[int, int, int]] = {  # where the year, month and day stand
    "day-first": (2, 1, 0),
    "month-first": (2, 0, 1),
    "year-first": (0, 1, 2),
}


def _readings(text: str, order: DateOrder | None) -> dict[DateOrder, int]:
    """The day that the text means under each order that it allows."""
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|\bof\b|[年月日]", " ", _WEEKDAY.sub("", text[:60].lower()))
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", text)
    text = re.sub(r"^(\d{4}-\d\d)$", r"\1-01", text)  # SDTM allows a year and month alone
    words = re.findall(r"[0-9]+|[^\W\d]+|[^\s,./\-]", text)
    numbers = [word for word in words if word.isascii() and word.isdigit()]
    months = [n for word in words for n, name in enumerate(_MONTHS, 1) if name.startswith(word) and word[2:]]
    if len(words) != 3 or len(numbers) + len(months) != 3 or len(months) > 1:
        return {}
    if months:
        year, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return _valid(dict.fromkeys(_ORDERS, (year, str(months[0]), day)))
    if len(numbers[0]) == 4 or ("." in text and not order):  # Dotted dates put the day first.
        year, month, day = numbers if len(numbers[0]) == 4 else numbers[::-1]
        return _valid(dict.fromkeys(_ORDERS, (year, month, day)))
    allowed = [name for name in _ORDERS if name != "year-first" or "-" in text or order == name]
    return _valid({name: tuple(numbers[index] for index in _ORDERS[name]) for name in allowed})


def _valid(dates: dict[DateOrder, Any]) -> dict[DateOrder, int]:
    days = {}
    for order, (year, month, day) in dates.items():
        century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
        try:
            if len(year) in (2, 4) and len(month) <= 2 and len(day) <= 2:
                days[order] = (date(century + int(year), int(month), int(day)) - date(1970, 1, 1)).days
        except ValueError:
            continue
    return days
