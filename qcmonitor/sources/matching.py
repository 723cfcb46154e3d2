"""Which of a study's sources describes a file."""

from collections.abc import Iterable
from dataclasses import dataclass

from qcmonitor.config import Settings, Source
from qcmonitor.config.sources import STANDARD
from qcmonitor.errors import UserError, suggestion
from qcmonitor.sources.cells.checkboxes import tick_columns
from qcmonitor.sources.files import Opened
from qcmonitor.sources.tables.table import Table, heading_key
from qcmonitor.sources.words import listed

REQUIRED = ("item", "task", "rater", "value", "labelled_at")
OPTIONAL = ("tier", "subject", "condition", "probability", "purpose", "gold", "reading")


@dataclass(frozen=True)
class Match:
    name: str | None
    source: Source
    table: Table

    @property
    def heading(self) -> str:
        """Where in study.toml a setting for this file belongs."""
        return f"[sources.{self.name or STANDARD}]"


def choose_source(file: Opened, settings: Settings, name: str | None) -> Match:
    """The named source; or else the standard columns; or else the one source that fits."""
    standard = settings.sources.get(STANDARD, Source())
    if name is not None:
        if name not in settings.sources and name != STANDARD:
            raise UserError(f"study.toml has no [sources.{name}]. {suggestion(name, settings.sources)}")
        source = settings.sources.get(name, standard)
        expected = _expected(file, [source], settings)
        if reason := misfit(file, source, expected):
            raise UserError(f"it does not fit [sources.{name}]: {reason}")
        return Match(name, source, file.table(source, expected))

    others = {name: source for name, source in settings.sources.items() if name != STANDARD}
    expected = _expected(file, [standard, *others.values()], settings)
    if file.format == "table" and _has_all(file, standard, expected):
        return Match(None, standard, file.table(standard, expected))
    misfits = {name: misfit(file, source, expected) for name, source in others.items()}
    fitting = [name for name, reason in misfits.items() if not reason]
    if len(fitting) > 1:
        raise UserError(
            f"it fits several sources: {listed(fitting)}. Choose one with --source NAME, "
            'or tell them apart in study.toml with a pattern such as `file_name = "site1_*.csv"`.'
        )
    if fitting:
        return Match(fitting[0], others[fitting[0]], file.table(others[fitting[0]], expected))
    table = file.table(standard, expected)
    if table.has("item") and (table.has("value") or any(map(table.has, settings.tasks))):
        return Match(None, standard, table)
    reasons = "".join(f"\n  [sources.{name}]: {reason}" for name, reason in misfits.items())
    lacking = [column for column in REQUIRED if not table.has(column)]
    raise UserError(
        f"it lacks the standard column{'s' if lacking[1:] else ''} {listed(lacking)}, "
        f"and no source in study.toml fits it.{reasons}\nIts columns are {table.describe_headings()}. "
        "Rename them, or describe them under [sources.NAME]; `qcmonitor init DIR --from FILE` drafts that."
    )


def answer_columns(source: Source) -> list[str]:
    by_rater = [source.value] if source.task or not source.tasks else list(source.tasks.values())
    return [column for columns in by_rater for column in columns.values()]


def _named_columns(source: Source) -> list[str]:
    """Those that the source names itself, and that a file must therefore have."""
    roles = ("rater", "labelled_at", *OPTIONAL)
    named = [column for role in roles for column in source.names(role) if column != role]
    return [*source.item, *named, *source.names("task"), *source.names("unit"), *source.where]


def _expected(file: Opened, sources: Iterable[Source], settings: Settings) -> set[str]:
    """The headings of a table, or the questions of another format, that the study may want."""
    names = list(settings.tasks)
    for source in sources:
        names += [name for by_rater in source.tasks.values() for name in by_rater.values()]
        if file.format == "table":
            names += [*REQUIRED, *_named_columns(source), *answer_columns(source)]
    return set(map(heading_key, names))


def _has_all(file: Opened, source: Source, expected: set[str]) -> bool:
    try:
        return all(map(file.table(source, expected).has, REQUIRED))
    except UserError:  # It may yet be read by a source that names its sheet or encoding.
        return False


def misfit(file: Opened, source: Source, expected: set[str]) -> str:
    """Why the source does not describe the file; empty if it does."""
    if source.format not in (None, file.format):
        return f"that is for the {source.format} format, and this file's is {file.format}."
    if source.parts_of_name(file.name) is None:
        return f"its name does not fit file_name = {source.file_name!r}."
    try:
        table = file.table(source, expected)
    except UserError as error:
        if source.sheet or source.encoding:
            return str(error)
        raise
    needed = _named_columns(source)
    if file.format == "table" and (source.tasks or source.task or source.value != {"": "value"}):
        needed += answer_columns(source)
    lacking = [
        name for name in dict.fromkeys(needed) if not table.has(name) and not tick_columns(table, name)
    ]
    if not lacking:
        return ""
    return f"it has no column {listed(lacking)}. {suggestion(lacking[0], filter(None, table.headings))}"
