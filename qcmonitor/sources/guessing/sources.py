"""How a group of like files should be read, by their format."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from qcmonitor.config.sources import Format
from qcmonitor.sources.files import MASK_ENDINGS
from qcmonitor.sources.guessing import redcap, sdtm
from qcmonitor.sources.guessing.drafts import SourceGuess
from qcmonitor.sources.guessing.layouts import standard_source, table_source
from qcmonitor.sources.matching import REQUIRED
from qcmonitor.sources.tables.headings import likeness, names_a_rater
from qcmonitor.sources.tables.table import FILE, FOLDER, Table

_TITLES = {
    "aim": "AIM 4 annotations",
    "dicom_sr": "a DICOM measurement report",
    "dicom_seg": "a DICOM segmentation",
}


def guess_source(
    kind: Format, tables: list[Table], paths: list[Path], dictionaries: Sequence[dict[str, redcap.Field]]
) -> SourceGuess:
    names_repeat = len({path.name for path in paths}) < len(paths)
    if kind == "label_studio":
        return _label_studio(tables)
    if kind == "mask":
        return _masks([path.name for path in paths], names_repeat)
    if kind != "table":
        return SourceGuess({"format": kind}, title=_TITLES[kind])
    table = max(tables, key=len)
    if all(map(table.has, REQUIRED)):
        return standard_source(table)
    if guess := sdtm.sdtm_source(table):
        return guess
    if redcap.is_redcap(table):
        return redcap.redcap_source(table, dictionaries)
    return table_source(table, [other for other in tables if other is not table], names_repeat=names_repeat)


def _label_studio(tables: list[Table]) -> SourceGuess:
    guess = SourceGuess({"format": "label_studio"}, title="a Label Studio export")
    fields = [name for name in tables[0].headings if name.startswith("data.")]
    fields = [name for name in fields if all(table.has(name) for table in tables)]

    def fit(name: str, role: str) -> int:
        return likeness(re.sub(r"^data\.|\.", "", name), role)

    # Not an image's address: it can carry a token that changes, or a prefix that each upload is given.
    usable = [
        name for name in fields if not any(t.column(name).matches(r"^$|[/?]|.{100}").any() for t in tables)
    ]
    unique = [
        name for name in usable if fit(name, "item") and all(_one_per_task(table, name) for table in tables)
    ]
    if item := min(
        unique,
        key=lambda name: (tables[0].column(name).matches(r"\.\w{3}$").any(), -fit(name, "item")),
        default=None,
    ):
        guess.set("item", item)
    else:
        guess.set(
            "item", "item", 'the task\'s id; to join projects, name a field of its data, such as "data.case"'
        )
    if subject := max(
        (name for name in usable if fit(name, "subject")), key=lambda name: fit(name, "subject"), default=None
    ):
        guess.set("subject", subject)
    return guess


def _one_per_task(table: Table, name: str) -> bool:
    pairs = pd.DataFrame({"task": table.column("item").codes, "field": table.column(name).codes})
    return bool(pairs.drop_duplicates()["field"].is_unique)


def _masks(names: list[str], names_repeat: bool) -> SourceGuess:
    guess = SourceGuess({"format": "mask"}, title="mask files")
    endings = [max((end for end in MASK_ENDINGS if name.lower().endswith(end)), key=len) for name in names]
    stems = [name[: -len(ending)] for name, ending in zip(names, endings, strict=True)]
    mark = next((mark for mark in "_-. " if all(mark in stem for stem in stems)), None)
    if mark and not names_repeat and len(set(endings)) == 1:
        firsts, lasts = (
            {stem.partition(mark)[0] for stem in stems},
            {stem.rpartition(mark)[2] for stem in stems},
        )
        rater_first = all(map(names_a_rater, firsts)) or (
            1 < len(firsts) < len(lasts) and not all(map(names_a_rater, lasts))
        )
        pattern = f"{{rater}}{mark}{{item}}" if rater_first else f"{{item}}{mark}{{rater}}"
        guess.set(
            "file_name", pattern + endings[0], "which part of a file's name is the item, and which the rater"
        )
    else:
        guess.set("item", FILE)
        guess.set("rater", FOLDER, "each rater's masks are taken to be in a folder with their name")
    guess.set("tasks", {"outline": "value"})
    return guess
