"""The bytes of a text file, as UTF-8."""

import codecs
import io
from dataclasses import dataclass

lazy import chardet

from qcmonitor.errors import UserError

UNREADABLE = "\ufffd"
"""Stands for each byte that could not be decoded."""

DEFAULT_ENCODING = "cp1252"

ASSUMED = (
    "The file is not in UTF-8, and was read as windows-1252. "
    'If its names look wrong, save it as "CSV UTF-8" or name its --encoding.'
)
NAME_THE_ENCODING = (
    'the file is not in UTF-8, and does not say what it is in. Save it as "CSV UTF-8" or as a '
    "workbook, or name its encoding with --encoding or with `encoding` in its source. Excel uses "
    "windows-1252 for Western European languages, and windows-1250 for Central European ones"
)

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")


@dataclass(frozen=True)
class Text:
    utf8: bytes
    has_unreadable_bytes: bool = False
    encoding_assumed: bool = False


def decode(content: bytes, encoding: str | None) -> Text:
    """`encoding` is for a file that is not in Unicode, so one source can take files of both kinds."""
    if content.isascii() and b"\0" not in content:  # It is UTF-8 already, so it needs no copy.
        return Text(content)
    # Given a choice of code pages, chardet has too few words to go on: it reads Hélène as Hélčne.
    code_page = encoding or DEFAULT_ENCODING
    try:
        found = chardet.detect(
            content,
            max_bytes=len(content),
            include_encodings=(*_UNICODE, code_page),
            no_match_encoding=code_page,
            compat_names=False,
        )["encoding"]
    except ValueError:
        raise UserError(f"no encoding is named {encoding!r}. A usual one is windows-1252.") from None
    if found is None:
        raise UserError("it is not text, nor any format that can be imported. Save it as CSV or Excel.")
    stream = io.TextIOWrapper(io.BytesIO(content), found, errors="replace", newline="")
    utf8 = io.BytesIO()
    while part := stream.read(1 << 20):  # Python may need four bytes a letter to hold the whole text.
        utf8.write(part.encode())
    result, mark = utf8.getvalue().removeprefix(codecs.BOM_UTF8), UNREADABLE.encode()
    return Text(result, mark in result and mark not in content, not encoding and found == DEFAULT_ENCODING)
