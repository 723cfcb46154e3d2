"""Settings that were guessed from files, with what a person should check."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Guess:
    """One table of `study.toml`."""

    keys: dict[str, Any] = field(default_factory=dict)
    review: dict[str, str] = field(default_factory=dict)
    """By key: what only a person can know."""
    remarks: list[str] = field(default_factory=list)

    def set(self, key: str, value: Any, review: str = "") -> None:
        self.keys[key] = value
        if review:
            self.review[key] = review


@dataclass
class SourceGuess(Guess):
    title: str = ""
    """What the files are, in words."""
    declared: dict[str, Guess] = field(default_factory=dict)
    """Tasks whose scale the format itself gives."""


@dataclass
class Draft:
    tasks: dict[str, Guess] = field(default_factory=dict)
    sources: dict[str, SourceGuess] = field(default_factory=dict)
    raters: dict[str, list[str]] = field(default_factory=dict)
    """Names and patterns, by tier."""
    seen: list[str] = field(default_factory=list)
    """Every rater in the files."""
    aliases: dict[str, list[str]] = field(default_factory=dict)
    possible_aliases: dict[str, list[str]] = field(default_factory=dict)
    assumed: list[str] = field(default_factory=list)
