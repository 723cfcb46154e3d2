"""Stable stand-ins for raters, items and subjects, which only the study's secret key can give."""

import hmac
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from datetime import datetime
from enum import Enum
from fnmatch import fnmatchcase
from hashlib import blake2b
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel

from qcmonitor.arrays import Bools, Ints
from qcmonitor.audit.known_names import KnownNames
from qcmonitor.audit.names_in_text import LONG_NUMBER, NameFinder, identifiers, replaced
from qcmonitor.config import Settings
from qcmonitor.config.settings import Raters, name_key
from qcmonitor.monitor.alerts import COVERS_LABELS_UNTIL, Step
from qcmonitor.monitor.results import Remark
from qcmonitor.roles import Tier
from qcmonitor.store.terms import ids_of

_LETTERS = "23456789BCDFGHJKMNPQRSTVWXZ"  # none that is misread, and no vowel to spell a word with
_SHORTEST = 5
# How the fields of a record are treated, by name. Any other text is searched for names and identifiers.
_RATERS = {"rater", "among", "reader", "readers"}
_ITEMS = {"item", "subject", "answered"}
_BY_NAME = {"raters", "readers", "among", "roster", "changed"}  # lists whose order would give names away
_NAMELESS = {type(None), bool, int, float, datetime}
_WITHHELD = {"link"}  # an item's address holds its identifier
_PLAIN = {
    *("task", "name", "scale", "metric", "metric_name", "categories", "category", "unit", "tier", "kind"),
    *("state", "status", "step", "fault", "design", "action", "answer", "reference", "old", "new", "advice"),
    *("tables", "bits"),
}


class Pseudonyms:
    def __init__(
        self,
        key: bytes,
        known: KnownNames,
        settings: Settings,
        versions: Sequence[Settings],
        stored: Callable[[Collection[str]], Collection[str]],
        *,
        named: bool = False,
    ) -> None:
        """`settings` says who is who, and the other `versions` add names that were ever in use.

        `stored` picks out the texts that occur in labels. With `named`, only items and subjects are coded.
        """
        self._secret, self._key, self._stored, self.named = key, blake2b(key).digest(), stored, named
        versions = [settings, *versions]
        self._person = {name_key(n): name_key(p) for p, own in settings.aliases.items() for n in (p, *own)}
        self._pseudonyms: dict[str, str] = {}
        self._taken: set[str] = set()
        algorithms = {*known.algorithms, *(n for n in known.logins if settings.tier_of(n) is Tier.ALGORITHM)}
        # A person keeps the pseudonym of their first login, so that a later alias does not change it.
        names = {login: self._assign(login, login in algorithms) for login in known.logins}
        for version in versions:
            for person, logins in version.aliases.items():
                shared = next((names[n] for n in (*logins, person) if n in names), None) or self._assign(
                    person
                )
                for name in (person, *logins):
                    names[name] = self._pseudonyms.setdefault(self._identity(name), shared)
            names |= {name: self._assign(name) for name in _listed(version)}
        words = {w for v in versions for name, task in v.tasks.items() for w in (name, *task.categories)}
        self._words = {*words, *known.conditions}  # stored texts that identify nobody
        humans = [name for name, pseudonym in names.items() if pseudonym.startswith("Rater")]
        self._names, self._finder = names, NameFinder(names, humans, words)
        self._texts: dict[str, str] = {}
        self._identifiers: dict[str, str | None] = {}  # the code of each word looked up; None if it has none

    def rater(self, name: str) -> str:
        """The same for all of a person's logins and spellings."""
        return name if self.named else self._pseudonyms.get(self._identity(name)) or self._assign(name)

    def key_table(self) -> list[tuple[str, str]]:
        """Each pseudonym with each name that it stands for."""
        return sorted((pseudonym, name) for name, pseudonym in self._names.items())

    def code(self, identifier: str) -> str:
        """Of an item or a subject."""
        return f"ID-{self.code_numbers(ids_of([identifier]))[0]:016X}"

    def code_numbers(self, term_ids: Ints) -> NDArray[np.uint64]:
        """The numbers that `code_texts` spells out."""
        keyed, digests = blake2b(key=self._key, digest_size=8, person=b"item"), []
        for term_id in term_ids.astype(">i8").view("V8").tolist():
            digest = keyed.copy()
            digest.update(term_id)
            digests.append(digest.digest())
        return np.frombuffer(b"".join(digests), ">u8").astype(np.uint64)

    def seal(self, text: str) -> str:
        return seal(self._secret, text)

    def text(self, text: str) -> str:
        """Free text, with every rater, item and subject that it mentions replaced."""
        if text not in self._texts:
            names = [] if self.named else list(self._finder.find(text))
            self._texts[text] = replaced(text, [*names, *identifiers(text, self._codes_of)])
        return self._texts[text]

    def keep_texts_of(self, earlier: Pseudonyms) -> None:
        """Spares searching again the texts that have been shown already, unless there are new names."""
        if (self._names, self._words, self.named) == (earlier._names, earlier._words, earlier.named):
            self._texts = earlier._texts | self._texts

    def actor(self, name: str) -> str:
        """Who did something stays named, unless they are also a rater."""
        return self.rater(name) if self._identity(name) in self._pseudonyms else self.text(name)

    def pattern(self, pattern: str) -> str:
        """An entry of `[raters]`. What it spells out of a name is hidden."""
        if self.named or not pattern.strip("*?"):
            return pattern
        if not _is_pattern(pattern) or self._identity(pattern) in self._pseudonyms:
            return self.rater(pattern)
        return f"Pattern-{self._letters(pattern.casefold())[:_SHORTEST]}"

    def apply[T](self, value: T, field: str = "") -> T:
        """A copy of a record, such as a Snapshot, RaterDetail or Alert, or of a list or dict of them.

        A dict's keys are kept, unless they are the raters of its values.
        """
        found: Any = value
        if (
            type(value) in _NAMELESS
            or isinstance(value, Enum)
            or (field in _PLAIN and isinstance(value, str))
        ):
            return value
        if field in _WITHHELD:
            found = None
        elif isinstance(value, str):
            found = self._treatment(field)(value)
        elif isinstance(value, Settings):
            found = self._settings(value)
        elif isinstance(value, Step) and value.step == COVERS_LABELS_UNTIL:  # its note is a time
            found = value.model_copy(update={"by": self.actor(value.by)})
        elif isinstance(value, Remark) and value.kind.startswith("mask"):  # it quotes files' paths
            found = Remark(
                kind=value.kind, rater=None, at=value.at, summary="A mask needs attention on site."
            )
        elif isinstance(value, BaseModel):
            named = ((name, inner) for name, inner in vars(value).items() if type(inner) not in _NAMELESS)
            found = value.model_copy(update={name: self.apply(inner, name) for name, inner in named})
        elif is_dataclass(value) and not isinstance(value, type):
            found = replace(
                value, **{f.name: self.apply(getattr(value, f.name), f.name) for f in fields(value)}
            )
        elif isinstance(value, Mapping):
            found = {
                self.rater(key) if key == getattr(inner, "rater", None) else key: self.apply(inner)
                for key, inner in value.items()
            }
        elif isinstance(value, list | tuple) and not {*map(type, value)} <= _NAMELESS:
            inner = [self.apply(one, field) for one in value]
            if field in _BY_NAME:
                inner.sort(key=lambda one: getattr(one, "rater", one) or "")
            found = getattr(type(value), "_make", type(value))(inner)
        result: T = found
        return result

    def _treatment(self, field: str) -> Callable[[str], str]:
        if field in _RATERS:
            return self.rater
        if field in _ITEMS:
            return self.code
        return self.actor if field in ("by", "actor") or field.endswith("_by") else self.text

    def _settings(self, settings: Settings) -> Settings:
        """Without whatever names people, and with each known rater listed under their tier."""
        tiers = {self.rater(name): settings.tier_of(name) for name in self._names}
        leave = tuple(self.apply(one) for one in settings.sampling.leave)
        sampling = {
            tier.word: self.apply(settings.sampling.of(tier)) for tier in (Tier.RESEARCHER, Tier.EXPERT)
        }
        return Settings().model_copy(
            update={
                **{
                    name: getattr(settings, name)
                    for name in ("timezone", "simulated", "monitoring", "schedule", "tasks")
                },
                "name": self.text(settings.name),
                "raters": Raters(
                    **{t.word: tuple(sorted(n for n, own in tiers.items() if own is t)) for t in Tier}
                ),
                "sampling": settings.sampling.model_copy(update={"leave": leave, **sampling}),
                "audit": self.apply(settings.audit),
            }
        )

    def _identity(self, name: str) -> str:
        return self._person.get(name_key(name), name_key(name))

    def _assign(self, name: str, algorithm: bool = False) -> str:
        if (person := self._identity(name)) not in self._pseudonyms:
            whole = f"{'Algorithm' if algorithm else 'Rater'}-{self._letters(name_key(name))}"
            size = whole.index("-") + 1 + _SHORTEST
            while whole[:size] in self._taken:  # whoever comes later gets a longer one
                size += 1
            self._pseudonyms[person] = whole[:size]
            self._taken.add(whole[:size])
        return self._pseudonyms[person]

    def _letters(self, text: str) -> str:
        digest = blake2b(text.encode(), key=self._key, digest_size=32, person=b"rater").digest()
        return "".join(_LETTERS[byte % len(_LETTERS)] for byte in digest)

    def _codes_of(self, texts: Collection[str]) -> dict[str, str]:
        """A short number can be both a login and an item, and comes here only where it reads as an item."""
        if new := {text for text in texts if text not in self._identifiers}:
            numbers = {text for text in new if text.isdigit() and len(text) < LONG_NUMBER}
            others = {text for text in new if self._identity(text) not in self._pseudonyms}
            stored = self._stored((numbers | others) - self._words - {"none"})
            self._identifiers |= dict.fromkeys(new) | {text: self.code(text) for text in stored}
        return {text: code for text in texts if (code := self._identifiers[text])}


def code_texts(numbers: NDArray[np.uint64], *, missing: Bools | None = None) -> pa.Array:
    """As `Pseudonyms.code` writes them, without a Python string for each."""
    digits = np.frombuffer(numbers.astype(">u8").tobytes().hex().upper().encode(), "S16")
    return pa.array(np.strings.add(b"ID-", digits), mask=missing).cast(pa.large_string())


def seal(key: bytes, text: str) -> str:
    """Commits to a text, such as an entry's hash, from which a name could otherwise be guessed."""
    return hmac.digest(key, text.encode(), "sha256")[:16].hex()


def _is_pattern(name: str) -> bool:
    return "*" in name or "?" in name or not fnmatchcase(name, name)


def _listed(settings: Settings) -> list[str]:
    sampling, raters = settings.sampling, settings.raters
    return [
        *(name for name in (*raters.algorithm, *raters.expert, *raters.researcher) if not _is_pattern(name)),
        *(leave.rater for leave in sampling.leave),
        *sampling.researcher.readers,
        *sampling.expert.readers,
        *settings.notify.raters,
    ]
