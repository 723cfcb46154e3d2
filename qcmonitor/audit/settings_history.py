"""The monitoring plan: each stored version of the settings, and what it changed."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from typing import Any

from sqlalchemy import Connection

from qcmonitor.audit.pseudonyms import Pseudonyms
from qcmonitor.config import Settings
from qcmonitor.scales.figures import Moment, Record
from qcmonitor.store.alerts import recorded_rows
from qcmonitor.store.settings import settings_versions
from qcmonitor.times import moment

Key = tuple[str, ...]

NOT_SET = "not set"
# The limits, and whether a higher value is the more lenient.
_LIMITS = {
    "minimum": False,
    "pass_mark": False,
    "false_alert_every": True,
    "acceptable_difference": True,
    "tolerance": True,
}


@dataclass(frozen=True)
class Version:
    number: int
    entry_id: int
    at: datetime
    by: str
    reason: str
    values: dict[str, Any]

    @property
    def settings(self) -> Settings:
        return Settings.model_validate(self.values)


class Change(Record):
    """One setting in one version. The first version sets them all."""

    version: int
    at: Moment
    by: str
    reason: str
    setting: str
    old: str
    new: str
    loosened: bool


def load_versions(connection: Connection) -> list[Version]:
    return [
        Version(
            row["id"],
            row["entry_id"],
            moment(row["recorded_at"]),
            row["actor"],
            row["reason"],
            json.loads(
                row["settings"], object_hook=lambda table: {k: v for k, v in table.items() if v is not None}
            ),
        )
        for row in recorded_rows(connection, settings_versions)
    ]


def known_by(versions: Sequence[Version], up_to: int) -> Sequence[Version]:
    """Labels can be imported before any version is stored, and the first then applies to them."""
    return [version for version in versions if version.entry_id <= up_to] or versions[:1]


def changes(versions: Sequence[Version], pseudonyms: Pseudonyms) -> list[Change]:
    """The settings and their values come under pseudonyms already."""
    found: list[Change] = []
    before: dict[Key, Any] = {}
    for version, following in zip_longest(versions, versions[1:]):
        after, reason = dict(_flattened(version.values)), version.reason
        if following and following.values == version.values:  # stored again, only to give the reason
            reason = f"{following.reason} (given later, by {following.by})"
        found += [
            Change(
                version=version.number,
                at=version.at,
                by=version.by,
                reason=reason,
                setting=".".join((key[0], pseudonyms.rater(key[1])) if key[0] == "aliases" else key),
                old=_shown(key, before.get(key), pseudonyms),
                new=_shown(key, after.get(key), pseudonyms),
                loosened=_loosened(key[-1], before.get(key), after.get(key)),
            )
            for key in after | before
            if before.get(key) != after.get(key)
        ]
        before = after
    return found


def _flattened(table: dict[str, Any], path: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict) and path != ("sources",):
            yield from _flattened(value, (*path, name))
        elif value not in ("", []):
            yield (*path, name), value


def _shown(key: Key, value: Any, pseudonyms: Pseudonyms) -> str:
    if value is None:
        return NOT_SET
    if key[0] == "sources":  # its columns and filters can name people who are in no label
        return f"file layout {pseudonyms.seal(json.dumps(value))[:6]}"
    if key[0] == "aliases":
        return ", ".join(value) if pseudonyms.named else f"{len(value)} other login{'s' * (len(value) > 1)}"
    if key[0] == "raters" or key[-1] == "readers":
        return ", ".join(sorted(map(pseudonyms.pattern, value)))
    if key[-1] == "leave":
        away = (
            f"{pseudonyms.rater(one['rater'])} from {one['first_day']} to {one['last_day']}" for one in value
        )
        return "; ".join(away).replace(" from 0001-01-01", "").replace(" to 9999-12-31", "")
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, str):
        return value if key[0] in ("tasks", "monitoring", "timezone") else pseudonyms.text(value)
    return json.dumps(value)


def _loosened(name: str, old: Any, new: Any) -> bool:
    if name not in _LIMITS or not isinstance(old, int | float):
        return False
    return not isinstance(new, int | float) or (new > old) == _LIMITS[name]
