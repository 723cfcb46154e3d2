"""The whole of `study.toml`."""

from datetime import timedelta
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import Field, field_validator, model_validator

from qcmonitor.config.audit import Audit
from qcmonitor.config.base import Duration, People, Table
from qcmonitor.config.notify import Notify
from qcmonitor.config.retraining import Retraining
from qcmonitor.config.sampling import Sampling
from qcmonitor.config.sources import Source
from qcmonitor.config.tasks import Task
from qcmonitor.config.web import Web
from qcmonitor.errors import suggestion
from qcmonitor.roles import Tier

FIRST_WINDOW = 10
_ZONE_EXAMPLES = 'Write "UTC" or a city in the zone, such as "Europe/Paris" or "America/New_York".'


def name_key(name: str) -> str:
    """Names that differ only in letter case or spacing are one rater's."""
    return " ".join(name.casefold().split())


class Monitoring(Table):
    window: int = Field(default=50, ge=FIRST_WINDOW, le=100_000)
    false_alert_every: int = Field(default=10_000, ge=100, le=10**9)
    enough_pairs: int = Field(default=30, ge=FIRST_WINDOW)
    washout: Duration = timedelta(days=14)
    late_after: Duration = timedelta(days=60)
    unchecked_after: Duration = timedelta(days=30)
    stale_after: Duration = timedelta(days=14)


class Schedule(Table):
    every: Duration = Field(default=timedelta(minutes=15), ge=timedelta(seconds=1))


class Raters(Table):
    algorithm: People = ()
    expert: People = ()
    researcher: People = ("*",)

    def tier_of(self, rater: str) -> Tier | None:
        """A name given in full wins over a pattern, and researcher patterns are tried last."""
        lists = {Tier.ALGORITHM: self.algorithm, Tier.EXPERT: self.expert, Tier.RESEARCHER: self.researcher}
        named = (tier for tier, names in lists.items() if name_key(rater) in map(name_key, names))
        matched = (
            tier
            for tier, patterns in lists.items()
            if any(fnmatchcase(rater.casefold(), pattern.casefold()) for pattern in patterns)
        )
        return next(named, None) or next(matched, None)

    @model_validator(mode="after")
    def _one_tier_each(self) -> Self:
        tiers: dict[str, str] = {}
        for tier in ("algorithm", "expert", "researcher"):
            for name in getattr(self, tier):
                if name != "*" and (other := tiers.setdefault(name_key(name), tier)) != tier:
                    raise ValueError(f"{name!r} is under both {other} and {tier}; keep one")
        return self


class Settings(Table):
    name: str = "Unnamed study"
    timezone: str = "UTC"
    database: str | None = None
    simulated: bool = False
    monitoring: Monitoring = Field(default_factory=Monitoring)
    schedule: Schedule = Field(default_factory=Schedule)
    notify: Notify = Field(default_factory=Notify)
    sampling: Sampling = Field(default_factory=Sampling)
    retraining: Retraining = Field(default_factory=Retraining)
    audit: Audit = Field(default_factory=Audit)
    web: Web = Field(default_factory=Web)
    tasks: dict[str, Task] = Field(default_factory=dict)
    raters: Raters = Field(default_factory=Raters)
    aliases: dict[str, People] = Field(default_factory=dict)
    sources: dict[str, Source] = Field(default_factory=dict)

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    def without_secrets(self) -> str:
        """JSON that is safe to store and to show: addresses can hold passwords, so they are left out."""
        return self.model_dump_json(exclude={"database", "notify", "web"})

    def task_of(self, name: str) -> str:
        """The task behind a result's name, which is "task/part" where a task is scored in parts."""
        return max((task for task in self.tasks if f"{name}/".startswith(f"{task}/")), key=len, default=name)

    def person(self, login: str) -> str:
        """The name under which a login is scored."""
        return self._people.get(name_key(login), login)

    @cached_property
    def _people(self) -> dict[str, str]:
        return {
            name_key(name): person for person, logins in self.aliases.items() for name in (person, *logins)
        }

    def same_person(self, one: str, other: str) -> bool:
        return name_key(self.person(one)) == name_key(self.person(other))

    def tier_of(self, login: str) -> Tier | None:
        """By `[raters]`, which may name either the login or its person."""
        tiers = {self.raters.tier_of(name) for name in (login, self.person(login))}
        return next((tier for tier in (Tier.ALGORITHM, Tier.EXPERT, Tier.RESEARCHER) if tier in tiers), None)

    @field_validator("timezone")
    @classmethod
    def _zone_exists(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except KeyError, ValueError, OSError:
            # The nearest spelling to an abbreviation is another continent's: EST for CEST.
            hint = suggestion(name, sorted(available_timezones())) if "/" in name else _ZONE_EXAMPLES
            raise ValueError(f"no time zone has this name. {hint}") from None
        return name

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for name, source in self.sources.items():
            for task in source.tasks:
                if task not in self.tasks:
                    raise ValueError(f"sources.{name}.tasks names {task!r}; add [tasks.{task}] or correct it")
        for task in self.retraining.tasks:
            if task not in self.tasks:
                raise ValueError(f"retraining.tasks names {task!r}; add [tasks.{task}] or correct it")
        owners: dict[str, str] = {}
        for person, logins in self.aliases.items():
            for login in (person, *logins):
                if (owner := owners.setdefault(name_key(login), person)) != person:
                    raise ValueError(f"aliases gives {login!r} to {owner!r} and {person!r}; keep one")
        return self
