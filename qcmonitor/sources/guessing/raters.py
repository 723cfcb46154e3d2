"""Tiers and aliases, from the raters' names. Only a person can confirm these."""

import re
from collections.abc import Collection, Iterable

import numpy as np

from qcmonitor.config import Source
from qcmonitor.config.settings import name_key
from qcmonitor.sources.cells.answers import blanks
from qcmonitor.sources.cells.identifiers import identifier
from qcmonitor.sources.files import Opened, refusals_naming
from qcmonitor.sources.guessing.drafts import Draft
from qcmonitor.sources.tables.table import Table

_EXPERT = re.compile(r"expert|gold|truth|y_true|reference|consensus|adjudicat", re.IGNORECASE)
_ALGORITHM = re.compile(
    r"algorithm|automat|predict|(?<![a-z])(?:model|algo|dnn|cnn|unet|ai|auto|pred)(?![a-z])", re.IGNORECASE
)


def guess_raters(files: Iterable[tuple[Opened, Table, Source]], draft: Draft) -> None:
    seen, untiered, in_gold_files, in_others = set(), set(), set[str](), set[str]()
    for file, table, source in files:
        with refusals_naming(file.name):
            names, without_tier = _raters_in(table, source)
        seen |= names
        untiered |= without_tier
        (in_gold_files if _EXPERT.search(file.name) else in_others).update(names)
        if file.format == "label_studio":
            pairs = zip(*(table.column(name).cells().to_pylist() for name in ("email", "rater")), strict=True)
            draft.aliases |= {email: [login] for email, login in pairs if email not in ("", login)}
    person = {login: name for name, logins in draft.aliases.items() for login in logins}
    people = sorted({person.get(name, name) for name in seen}, reverse=True)
    draft.seen = sorted({name_key(name): name for name in people}.values())  # Import reads AB and ab as one.
    # A lone reads_with_gold.csv holds everyone.
    experts = in_gold_files - in_others if in_others else set()
    draft.raters = _tiers(sorted({person.get(name, name) for name in untiered}), experts)
    draft.possible_aliases = _possible_aliases(draft.seen)


def _raters_in(table: Table, source: Source) -> tuple[set[str], set[str]]:
    """All of them, and those to whom the file gives no tier."""
    headed = {rater for columns in source.tasks.values() or [source.value] for rater in columns}
    if "" not in headed or not all(map(table.has, source.rater)):
        return headed - {""}, headed - {""}
    raters = untiered = identifier([table.column(name) for name in source.rater])
    if source.tier and table.has(source.tier):
        tiers = table.column(source.tier)
        untiered = raters.take(np.flatnonzero(blanks(tiers)[tiers.codes]))
    return {*headed, *raters.texts.to_pylist()} - {""}, {*headed, *untiered.texts.to_pylist()} - {""}


def _tiers(raters: Collection[str], in_gold_files: Collection[str]) -> dict[str, list[str]]:
    experts = [name for name in raters if _EXPERT.search(name) or name in in_gold_files]
    algorithms = [name for name in raters if _ALGORITHM.search(name) and name not in experts]
    return {"algorithm": _with_patterns(algorithms), "expert": _with_patterns(experts)}


def _with_patterns(names: list[str]) -> list[str]:
    """expert1 and expert2 become expert*, which will also cover expert3."""
    stems = [re.sub(r"\d+$", "", name) for name in names]
    telling = [s for s in stems if stems.count(s) > 1 and (_EXPERT.search(s) or _ALGORITHM.search(s))]
    return list(
        dict.fromkeys(f"{s}*" if s in telling else name for name, s in zip(names, stems, strict=True))
    )


def _possible_aliases(raters: Collection[str]) -> dict[str, list[str]]:
    """Logins that end in the same long number, or that are one e-mail address's name."""
    alike: dict[str, list[str]] = {}
    for name in raters:
        number = re.search(r"\d{4,}$", name)
        alike.setdefault(number[0] if number else name.partition("@")[0].casefold(), []).append(name)
    return {names[0]: names[1:] for names in alike.values() if len(names) > 1}
