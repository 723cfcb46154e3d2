"""The text of `study.toml` to settings, or to a message that names each wrong key and its fix."""

import tomllib
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from qcmonitor.config.settings import Settings
from qcmonitor.errors import UserError, suggestion

_SECRET_KEYS = {"database", "notify"}
_TABLE = "write it as a table in single brackets, with keys of its own, such as [tasks.grade]"
_DATE = "write a date as 2026-08-03"
_FIXES = {
    "tuple_type": 'write a list, such as ["a", "b"]',
    "string_type": "write text in quotes",
    "float_type": "write a number without quotes, such as 0.6",
    "model_type": _TABLE,
    "dict_type": _TABLE,
    "date_from_datetime_parsing": _DATE,
    "date_from_datetime_inexact": _DATE,
}
# By the words of tomllib's message. The line itself is never shown, as it may hold a password.
_SYNTAX = {
    ("twice", "overwrite"): "Each key or [table] may appear only once.",
    ("hex value", "Unescaped"): "Put text that has a backslash in single quotes: 'C:\\exports'.",
    ("declaration", "after a key"): 'Write key = value, and put a name with spaces in quotes: [tasks."a b"].',
}
_VALUES = (
    'Write text in straight quotes ("like this"), numbers as 0.6 or 10000, and true or false in lower case.'
)


def parse_settings(text: str | bytes) -> Settings:
    try:
        return Settings.model_validate(
            tomllib.loads(text if isinstance(text, str) else text.decode("utf-8-sig"))
        )
    except UnicodeDecodeError:
        raise UserError("study.toml is not in UTF-8, which TOML requires. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        fixes = (fix for signs, fix in _SYNTAX.items() if any(sign in str(error) for sign in signs))
        raise UserError(f"study.toml is not valid TOML: {error}. {next(fixes, _VALUES)}") from None
    except ValidationError as error:
        raise UserError("\n".join(f"study.toml: {_explain(fault)}" for fault in error.errors())) from None


def _explain(fault: ErrorDetails) -> str:
    path = [part for part in fault["loc"] if isinstance(part, str)]
    key = ".".join(path)
    if fault["type"] == "extra_forbidden":
        return f"{key} is not a setting. {_where_it_belongs(path, fault['input'])}"
    if fault["type"] == "tuple_type" and _keys_at(path):
        return f"{key}: start each entry with [[{key}]], in double brackets."
    if fault["type"] == "missing":
        return f"{key} is missing. Add `{path[-1]} = ...` under [{'.'.join(path[:-1])}]."
    fix = _FIXES.get(
        fault["type"], fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    )
    if not key:
        return f"{fix}."
    plain = isinstance(fault["input"], str | int | float) and not _SECRET_KEYS & set(path)
    shown = f" = {fault['input']!r}" if plain else ""
    return f"{key}{shown}: {fix}{'' if fix[-1] in '.?' else '.'}"


def _where_it_belongs(path: list[str], given: Any) -> str:
    """A key that is typed at the end of the file lands in whichever table comes last."""
    *table, name = path
    if name in _keys_at([]) and not isinstance(given, dict):
        return "Move it to the top of the file, above every [table]."
    tables = [["tasks", "NAME"], ["raters"], *([top] for top in _keys_at([])), ["sampling", "expert"]]
    home = next((home for home in tables if name in _keys_at(home)), None)
    if home and f"{name}s" not in _keys_at(table):
        return f"It belongs under [{'.'.join(home)}]."
    if table[:1] == ["tasks"] and isinstance(given, dict) and "scale" in given:
        return f'Put a name that has a dot in quotes: [tasks."{".".join(path[1:])}"].'
    return suggestion(name, _keys_at(table))


def _keys_at(path: list[str]) -> list[str]:
    """The settings that the table at this path accepts."""
    table: Any = Settings
    for part in path:
        table = table.model_fields[part].annotation if _is_table(table) else get_args(table)[-1]
        if get_args(table)[-1:] in ((type(None),), (...,)):  # one that is optional, or repeated
            table = get_args(table)[0]
    return list(table.model_fields) if _is_table(table) else []


def _is_table(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)
