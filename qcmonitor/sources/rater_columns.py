"""Which columns of a wide table hold ratings, where nobody has said."""

from collections import Counter

import numpy as np

from qcmonitor.errors import UserError
from qcmonitor.sources.cells.answers import without_blanks
from qcmonitor.sources.cells.categories import answer_key, is_number
from qcmonitor.sources.cells.numbers import trailing_unit
from qcmonitor.sources.tables.cell_text import as_text
from qcmonitor.sources.tables.columns import Column
from qcmonitor.sources.tables.headings import describes_the_row
from qcmonitor.sources.tables.table import ROW, SHEET, Table, heading_key
from qcmonitor.sources.words import listed


def rater_columns(table: Table, groups: list[str], scale: str, notes: list[str]) -> list[str]:
    """The headings of all columns but those that identify or describe the items."""
    if table.has("rater") and table.has("value"):
        raise UserError("it has a row for each rating, in columns 'rater' and 'value'. Leave out --wide.")
    _check_headed(table)
    grouping = set(map(heading_key, [*groups, "task", ROW, SHEET, ""]))
    headed = [name for name in table.headings if heading_key(name) not in grouping]
    columns = [table.column(name) for name in headed if not describes_the_row(name)]
    if len(columns) > 2 and _counts_rows(columns[0]):
        del columns[0]
    texts = {column.name: without_blanks(column).texts[:1000].to_pylist() for column in columns}
    if scale == "continuous":
        raters = [name for name in texts if any(is_number(t) or trailing_unit(t) for t in texts[name])]
    else:
        keys = {name: set(map(answer_key, texts[name])) for name in texts}
        uses = Counter(key for answers in keys.values() for key in answers)
        raters = [name for name in texts if any(uses[key] > 1 for key in keys[name])]
    raters = raters if len(raters) > 1 else list(texts)
    if others := [name for name in headed if name not in raters]:
        notes.append(
            f"Took {listed(raters)} as the raters, and not {listed(others)}. --raters chooses others."
        )
    return raters


def _check_headed(table: Table) -> None:
    """Raters may be numbered 1, 2, 3, but other numbers, or the answers themselves, are a row of ratings."""
    headings = [name for name in table.headings[-20:] if name]
    if headings[-2:] == [str(len(headings) - 1), str(len(headings))] or len(headings) < 2:
        return
    last = table.arrays[table.headings.index(headings[-1])]
    answers = set(map(answer_key, as_text(last[:1000]).to_pylist()))
    if answer_key(headings[-1]) in answers or any(
        is_number(name) and not name.isdecimal() for name in headings
    ):
        raise UserError(
            f"its first row ({listed(headings, 5)}) seems to hold ratings. "
            "Add a row above it with the raters' names or, if these are their names, give them with --raters."
        )


def _counts_rows(column: Column) -> bool:
    texts = column.cells().to_pylist()
    if not all(text.isdecimal() and len(text) < 18 for text in texts):
        return False
    return len(texts) > 3 and bool((np.diff(np.array(list(map(int, texts)))) == 1).all())
