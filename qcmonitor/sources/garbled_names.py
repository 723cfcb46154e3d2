"""Keeps one person or item from counting as two because some file was read in the wrong encoding."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from qcmonitor.errors import UserError
from qcmonitor.sources.decoding import DEFAULT_ENCODING, NAME_THE_ENCODING
from qcmonitor.sources.labels import LabelFile

Picker = Callable[[list[str]], Collection[str]]

# A symbol, accented letters in a run or alone, or one of those that stand for Turkish or Mac Roman letters.
_UNLIKE_A_NAME = r"[^\x00-\x7f\pL’\xb4·–°²\xa0]|[^\x00-\x7f]{3}|^[^\x00-\x7f]+$|[ÐÝÞðýþŸ]|\p{Ll}[ŠŽŒ]"
_LATIN_ENCODINGS = ("cp1250", "cp1254", "cp1257", "mac-roman", "cp850")
_MOST_COMPARED = 1000  # names in a column


def refuse_garbled_names(file: LabelFile, *, known: Picker, live: Picker) -> None:
    """`known` picks the names that the study declares or has stored, and `live` those in unvoided labels."""
    for column in ("rater", "item", "subject", "condition"):
        names = pa.chunked_array(pa.array(file.labels[column])).combine_chunks().dictionary
        if len(names := names.filter(pc.invert(pc.string_is_ascii(names)))):
            doubts = _misread_here(names, known) if file.encoding_assumed else _misread_before(names, live)
            for name, doubt in doubts:
                row = file.labels["row"][(file.labels[column] == name).fillna(False)].min()
                raise UserError(f"{file.name}: row {row} has the {column} {name!r}, {doubt}.")


def _misread_here(names: pa.Array, known_among: Picker) -> Iterator[tuple[str, str]]:
    odd = names.filter(pc.match_substring_regex(names, _UNLIKE_A_NAME))[:_MOST_COMPARED].to_pylist()
    meant = _recoded(names, [(DEFAULT_ENCODING, other) for other in _LATIN_ENCODINGS])
    known = known_among([*meant, *meant.values(), *odd])
    for other, name in meant.items():
        if other in known and name not in known:
            yield name, f"which may be {other!r} misread: {NAME_THE_ENCODING}"
    yield from ((name, f"which looks misread: {NAME_THE_ENCODING}") for name in odd if name not in known)


def _misread_before(names: pa.Array, live_among: Picker) -> Iterator[tuple[str, str]]:
    garbled = _recoded(names, [(other, DEFAULT_ENCODING) for other in _LATIN_ENCODINGS])
    remedy = "Void that import with --misread, and import its file again with --encoding"
    for other in sorted(live_among(list(garbled))):
        yield garbled[other], f"which an earlier import misread as {other!r}. {remedy}"


def _recoded(names: pa.Array, mix_ups: list[tuple[str, str]]) -> dict[str, str]:
    """Each other text that a name becomes when it is saved in one encoding and read in another."""
    found = {}
    for name in names[:_MOST_COMPARED].to_pylist():
        for saved, read in mix_ups:
            with suppress(UnicodeError):
                if (other := name.encode(saved).decode(read)) != name:
                    found[other] = name
    return found
