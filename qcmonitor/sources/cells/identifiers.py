"""The names of items, raters and subjects. They stay text: 007 is not 7."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from qcmonitor.config.settings import name_key
from qcmonitor.sources import limits
from qcmonitor.sources.tables.columns import Column, flags
from qcmonitor.sources.words import listed

PART_SEPARATOR = " / "

_DOUBLED = " // "
_EMPTY_PARTS = f"(?:{PART_SEPARATOR})+$"


def identifier(parts: Sequence[Column]) -> Column:
    """One column, or several joined. A later part may be empty, which R and SAS exports spell NA."""
    column = parts[0]
    for part in parts:
        _check_intact(part)
    if len(parts) == 1:
        return column
    later = [part.respelt(pc.if_else(pc.equal(part.texts, "NA"), "", part.texts)) for part in parts[1:]]
    # A separator inside a part is doubled, so that different parts never join to one name.
    cells = [
        pc.replace_substring(part.texts, PART_SEPARATOR, _DOUBLED).take(part.codes)
        for part in [column, *later]
    ]
    joined = column.holding(pc.binary_join_element_wise(*cells, PART_SEPARATOR))
    joined = joined.respelt(pc.replace_substring_regex(joined.texts, _EMPTY_PARTS, ""))
    return replace(joined, name=" + ".join(part.name for part in parts))


def joined_name(parts: Sequence[str]) -> str:
    """What `identifier` makes of one row."""
    texts = [part.replace(PART_SEPARATOR, _DOUBLED) for part in parts]
    return re.sub(_EMPTY_PARTS, "", PART_SEPARATOR.join(texts))


def one_spelling_each(raters: Column, declared: Collection[str], notes: list[str]) -> Column:
    """`R01` and `r01` are one person, spelt as the study declares or else as the file mostly does."""
    names = raters.texts.to_pylist()
    counts = np.bincount(raters.codes, minlength=len(names))
    by_use = [names[index] for index in sorted(range(len(names)), key=lambda i: (-counts[i], names[i]))]
    spellings = {name_key(name): name for name in reversed([*declared, *by_use])}
    chosen = [name if name in declared else spellings[name_key(name)] for name in names]
    if changed := [name for name, spelling in zip(names, chosen, strict=True) if name != spelling]:
        kept = [spellings[name_key(name)] for name in changed]
        notes.append(f"Read the rater{'s' if changed[1:] else ''} {listed(changed, 5)} as {listed(kept, 5)}.")
    return raters.respelt(chosen)


def _check_intact(column: Column) -> None:
    column.check(
        flags(pc.greater(pc.binary_length(column.texts), limits.NAME_LENGTH)),
        f"a name may have {limits.NAME_LENGTH:,} bytes at most. Use a shorter identifier",
    )
    if not column.matches(r"[\x00\x{fffd}]|E\+\d|^#").any():
        return
    column.check(column.matches(r"[\x00\x{fffd}]"), "part of this name is lost. Export the file again")
    column.check(
        column.matches(r"^#(?:N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)$"),
        "this is a spreadsheet's error, not a name. Mend its formula",
    )
    column.check(
        column.matches(r"^\d(?:[.,]\d{1,5})?E\+\d\d$"),
        "a spreadsheet has rounded this identifier, and digits are lost. "
        "Go back to the original file, and format the column as text",
    )
