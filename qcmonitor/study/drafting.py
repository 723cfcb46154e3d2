"""Starts a study: writes its `study.toml`, drafted from the team's own files where some are given."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from qcmonitor.config import parse_settings
from qcmonitor.errors import UserError
from qcmonitor.sources.guessing.drafts import Draft, Guess
from qcmonitor.sources.words import listed
from qcmonitor.study.drafting_text import REVIEW, settings_text
from qcmonitor.words import count
lazy from qcmonitor.sources.decoding import ASSUMED
lazy from qcmonitor.sources.files import Opened
lazy from qcmonitor.sources.guessing.study import draft_from
lazy from qcmonitor.sources.labels import labels_of


@dataclass(frozen=True)
class Drafted:
    path: Path
    files: tuple[Path, ...]
    """Those that hold labels."""
    assumed: tuple[str, ...]
    to_review: int
    """How many settings are marked for a person to check."""
    refusals: tuple[str, ...]
    """What import would still say of the files."""


def start_study(
    folder: str | os.PathLike[str],
    files: Iterable[str | os.PathLike[str]] = (),
    *,
    encoding: str | None = None,
) -> Drafted:
    """Write a commented `study.toml` in `folder`. One that is already there is never replaced.

    `encoding` is that of any text files that are not in Unicode.
    """
    folder, paths = Path(folder), [Path(file) for file in files]
    path = folder / "study.toml"
    if folder.is_file():
        raise UserError(
            f"{folder} is a file. Name the study's folder first: qcmonitor init DIR --from FILE..."
        )
    if path.exists():
        raise UserError(
            f"{path} already exists. Edit it, or draft into another folder and copy what you need."
        )
    draft, sources = _example(), dict[Path, "Opened"]()
    if paths:
        draft, sources = draft_from(paths, encoding)
    text = settings_text(folder.resolve().name, draft)
    refusals = _refusals(text, list(sources.values()))
    (folder / "inbox").mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8", errors="replace") as file:
        file.write(text)
    return Drafted(
        path,
        tuple(sources),
        tuple(_assumed(draft)) if paths else (),
        text.count(f"# {REVIEW}:"),
        tuple(refusals),
    )


def _example() -> Draft:
    task = Guess()
    task.set("scale", "nominal", "this task is an example; give each of yours a table like it")
    task.set("categories", ["no", "yes"])
    return Draft(tasks={"finding": task})


def _assumed(draft: Draft) -> Iterable[str]:
    yield from draft.assumed
    yield f"{count(len(draft.tasks), 'task')}:"
    for name, task in draft.tasks.items():
        detail = listed(task.keys.get("categories", ()), 8) or task.keys.get("unit")
        yield f"  {name}: {task.keys['scale']}{f' ({detail})' if detail else ''}"
    if draft.seen:
        yield f"{count(len(draft.seen), 'rater')}: {listed(draft.seen, 8)}"
    for tier, names in draft.raters.items():
        if names:
            yield f"  {tier}, by name: {listed(names, 8)}"
    if len(draft.seen) == 1:
        yield "  Agreement needs a second rater. If a column names them, set `rater` to it under [sources]."


def _refusals(text: str, files: list[Opened]) -> list[str]:
    """Try the draft on the files that it came from."""
    try:
        settings = parse_settings(text)
    except UserError as error:
        return [str(error)]
    refusals = []
    for file in files:
        try:
            if labels_of(file, settings).encoding_assumed:
                refusals.append(f"{file.name}: {ASSUMED}")
        except UserError as error:
            refusals.append(f"{file.name}: {error}")
    return refusals
