"""Any file to one tidy frame of labels, or to a refusal that names the row, column, value and remedy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qcmonitor.config import Settings
from qcmonitor.errors import UserError
from qcmonitor.sources.cells.answers import ValueReader, Values
from qcmonitor.sources.cells.identifiers import one_spelling_each
from qcmonitor.sources.details import Details
from qcmonitor.sources.files import Opened, opened
from qcmonitor.sources.label_studio.edits import Stored, settle_edits
from qcmonitor.sources.label_studio.tasks import ORIGINAL, VERSION
from qcmonitor.sources.layout import Answers, find_answers
from qcmonitor.sources.matching import choose_source
from qcmonitor.sources.tables.columns import Column, Indices

_ROW_PER_LABEL = ("label_studio", "aim", "dicom_sr", "dicom_seg")


@dataclass(frozen=True)
class LabelFile:
    """`labels` is in file order, and always has these columns.

    row                 the row's number as the user sees it
    item                dictionary-coded text, as are subject and condition, which may be missing
    task, rater         categorical
    answer, number      categorical and float; a continuous task has the number, and others the answer
    labelled_at         microseconds since 1970 in UTC
    tier, purpose       0 where not given
    probability         NaN where not given
    gold, blind         1 for yes, 0 for no, and -1 where not given
    """

    name: str
    sha256: str
    source: str | None
    rows: int
    without_answer: int
    """Row-and-task cells that gave no label, including any that the source leaves out."""
    notes: tuple[str, ...]
    attachments: dict[str, bytes]
    """Masks that have no file of their own, by the name that stands as their answer."""
    labels: pd.DataFrame
    encoding_assumed: bool


def read_labels(
    given: Path | pd.DataFrame,
    settings: Settings,
    *,
    source: str | None = None,
    rater: str | None = None,
    labelled_at: str | None = None,
    encoding: str | None = None,
    stored: Stored | None = None,
) -> LabelFile:
    """`rater` and `labelled_at` stand in wherever the file gives none.

    `stored` looks up the study's labels, by which an edit in Label Studio is told from a star.
    """
    with opened(given, encoding) as file:
        return labels_of(file, settings, source=source, rater=rater, labelled_at=labelled_at, stored=stored)


def labels_of(
    file: Opened,
    settings: Settings,
    *,
    source: str | None = None,
    rater: str | None = None,
    labelled_at: str | None = None,
    stored: Stored | None = None,
) -> LabelFile:
    """Like `read_labels`, for a file that is already open. It can be called only once on each."""
    if not settings.tasks:
        raise UserError("study.toml has no task yet. Add a [tasks.NAME] table with its scale and categories.")
    match = choose_source(file, settings, source)
    file.release_bytes()
    table = match.table
    layout = find_answers(table, match.source, settings.tasks, row_per_label=file.format in _ROW_PER_LABEL)
    unit_column = match.source.unit or ("unit" if file.format in ("aim", "dicom_sr") else None)
    units = table.column(unit_column) if unit_column else None
    reader = ValueReader(match.source, table, file.folder, file.confined, units, match.heading)
    values = [
        read
        for task, parts in groupby(layout.answers, lambda part: part.task)
        for read in reader.read(task, settings.tasks[task], [part.cells for part in parts])
    ]
    positions = _joined([part.cells.positions for part in values])
    rows = np.flatnonzero(np.bincount(positions, minlength=len(table))).astype(np.int32)
    details = Details(match, settings, rows, {"rater": rater, "labelled_at": labelled_at})
    labels = _frame(layout.answers, values, positions, details)
    doubles = 0
    if file.format == "label_studio":
        versions = table.column(VERSION).cells()
        doubles = versions.to_pylist().count(ORIGINAL)
        labels = settle_edits(labels, versions.take(rows).to_pylist(), stored, details.notes)
    cells = layout.left_out + sum(len(part.cells) for part in layout.answers) - doubles
    answers = set(labels["answer"].cat.categories) if table.attachments else set()
    return LabelFile(
        name=file.name,
        sha256=file.sha256,
        source=match.name,
        rows=len(table) - doubles,
        without_answer=cells - len(labels),
        notes=tuple(dict.fromkeys([*table.notes, *layout.notes, *details.notes])),
        attachments={name: image for name, image in table.attachments.items() if name in answers},
        labels=labels,
        encoding_assumed=table.encoding_assumed,
    )


def _frame(layout: list[Answers], values: list[Values], positions: Indices, details: Details) -> pd.DataFrame:
    """`positions` has each answer's row, one column of answers after another."""
    table = details.match.table
    order = np.argsort(positions, kind="stable").astype(np.int32)
    part = np.repeat(np.arange(len(values), dtype=np.int32), [len(one.cells) for one in values])[order]
    among_answered = np.zeros(len(table), np.int32)
    among_answered[details.rows] = np.arange(len(details.rows), dtype=np.int32)
    row = among_answered[positions[order]]

    def names(column: Column | None) -> pd.arrays.ArrowExtensionArray:
        """Not a Categorical, which would make a Python object of each of millions of names."""
        column = table.constant("", "").take(details.rows) if column is None else column
        texts, codes = _without_empty(column.texts, column.codes[row])
        return pd.arrays.ArrowExtensionArray(pa.DictionaryArray.from_arrays(codes, texts, mask=codes < 0))

    items = details.items()
    raters = _raters([one.rater for one in layout], part, row, items, details)
    tiers = details.word("tier")[row]
    headed = np.array([bool(one.rater) for one in layout], bool)
    if not headed.all():  # A row's tier is that of the rater whom it names, and not of a model beside them.
        tiers[headed[part]] = 0
    _check_tiers(raters, tiers, details.settings)
    numbers = [
        np.broadcast_to(np.nan, len(one.cells)) if one.numbers is None else one.numbers for one in values
    ]
    spellings = [one.cells.texts if one.numbers is None else pa.array([""]) for one in values]
    starts = np.cumsum([0, *map(len, spellings)], dtype=np.int32)
    answers = [
        start + one.cells.codes * (one.numbers is None) for one, start in zip(values, starts, strict=False)
    ]
    columns = {
        "row": np.asarray(table.rows, np.int64)[positions[order]],
        "item": names(items),
        "task": _merged([pa.array([one.task]) for one in layout], part),
        "rater": _categorical(raters.texts, raters.codes),
        "answer": _merged(spellings, _joined(answers)[order]),
        "number": np.concatenate([np.empty(0), *numbers])[order],
        "labelled_at": details.times()[row],
        "tier": tiers,
        "subject": names(details.name("subject")),
        "condition": names(details.name("condition")),
        "probability": details.probabilities()[row],
        "purpose": details.word("purpose")[row],
        "gold": details.word("gold")[row],
        "blind": details.word("reading")[row],
    }
    return pd.DataFrame(columns, copy=False)


def _raters(headed: list[str], part: Indices, row: Indices, items: Column, details: Details) -> Column:
    """For each label: the rater whose column it stands in, or else the one that its row names."""
    texts, codes, column = pa.array(headed, pa.string()), part, replace(items, name="rater")
    if not all(headed):
        column = details.raters()
        by_row = np.array([not rater for rater in headed])[part]
        codes = np.where(by_row, column.codes[row] + len(texts), part)
        texts = pa.concat_arrays([texts, column.texts])
    texts, codes = _distinct(texts, codes)
    raters = replace(column, texts=texts, codes=codes, positions=details.rows[row])
    return one_spelling_each(raters, dict.fromkeys(declared_raters(details.settings)), details.notes)


def declared_raters(settings: Settings) -> list[str]:
    lists, logins = settings.raters, chain.from_iterable(settings.aliases.values())
    return [*lists.algorithm, *lists.expert, *lists.researcher, *settings.aliases, *logins]


def _check_tiers(raters: Column, tiers: Indices, settings: Settings) -> None:
    unplaced = raters.take(np.flatnonzero(tiers == 0))
    unplaced.check(
        np.array([settings.tier_of(name) is None for name in unplaced.texts.to_pylist()], bool),
        "this rater has no tier. List them under [raters] in study.toml, as algorithm, researcher or expert",
    )


def _joined(arrays: Sequence[Indices]) -> Indices:
    return np.concatenate([np.empty(0, np.int32), *arrays])


def _distinct(texts: pa.Array, codes: Indices) -> tuple[pa.Array, Indices]:
    """Without texts that repeat or that no code uses."""
    used = np.bincount(codes, minlength=len(texts)) > 0
    merged = pc.if_else(used, texts, None).dictionary_encode()
    return merged.dictionary, merged.indices.fill_null(0).to_numpy()[codes]


def _merged(texts: list[pa.Array], codes: Indices) -> pd.Categorical:
    return _categorical(*_distinct(pa.concat_arrays([pa.array([], pa.string()), *texts]), codes))


def _categorical(texts: pa.Array, codes: Indices) -> pd.Categorical:
    texts, codes = _without_empty(texts, codes)
    return pd.Categorical.from_codes(codes, pd.Index(pd.array(texts, dtype="str")), validate=False)


def _without_empty(texts: pa.Array, codes: Indices) -> tuple[pa.Array, Indices]:
    """The empty text becomes the code -1, for missing."""
    if (empty := pc.index(texts, "").as_py()) < 0:
        return texts, codes
    return texts.filter(pc.not_equal(texts, "")), np.where(codes == empty, -1, codes - (codes > empty))
