"""REDCap's checkbox columns, as one set of options for each row."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qcmonitor.config.tasks import spelling_key
from qcmonitor.sources.tables.cell_text import OPTION_SEPARATOR
from qcmonitor.sources.tables.columns import Column
from qcmonitor.sources.tables.table import Table

CHECKBOX = "___"
"""REDCap writes a checkbox field as one column for each option, named field___code."""

TRUTH = dict.fromkeys(("1", "true", "t", "yes", "y", "x", "checked"), 1) | dict.fromkeys(
    ("0", "false", "f", "no", "n", "unchecked"), 0
)


def tick_columns(table: Table, field: str) -> list[str]:
    return [heading for heading in table.headings if heading.startswith(field + CHECKBOX)]


def ticked_options(table: Table, field: str, headings: list[str], codes: Mapping[str, str]) -> Column:
    """REDCap writes 0 for a box that was never shown, so no tick means "none" only on a complete form."""
    chosen = pa.repeat("", len(table))
    asked = np.zeros(len(table), bool)
    options = {code.casefold(): option for code, option in codes.items()}
    for heading in headings:
        box = table.column(heading)
        ticks = np.array(box.convert(_tick), np.int8)[box.codes]
        code = heading.removeprefix(field + CHECKBOX)
        more = pc.binary_join_element_wise(chosen, options.get(code.casefold(), code), OPTION_SEPARATOR)
        chosen = pc.if_else(ticks == 1, more, chosen)
        asked |= ticks >= 0
    later = table.headings[table.headings.index(headings[-1]) :]
    if status := next((heading for heading in later if heading.endswith("_complete")), None):
        asked &= table.column(status).is_any_of(("2", "Complete"))
    unticked = pc.if_else(asked, "none", "")
    chosen = pc.if_else(pc.equal(chosen, ""), unticked, pc.utf8_slice_codeunits(chosen, 1))
    return table.constant(field, "").holding(chosen)


def _tick(text: str) -> int:
    key = spelling_key(text)
    if key not in TRUTH and key not in ("", "na"):
        raise ValueError("a checkbox column holds 1 for ticked and 0 for unticked")
    return TRUTH.get(key, -1)
