"""The bytes of a text file, as UTF-8."""

import codecs
import io
import re
from dataclasses import dataclass
from itertools import islice

from qcmonitor.errors import UserError

UNREADABLE = "\ufffd"
"""Stands for each byte that could not be decoded."""

NAME_THE_ENCODING = (
    'the file is not in UTF-8, and its text does not show what it is in. Save it as "CSV UTF-8" or as a '
    "workbook, or name its encoding with --encoding or with `encoding` in its source. Excel uses "
    "windows-1252 for Western European languages, and windows-1250 for Central European ones"
)

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_WESTERN, _TURKISH = "cp1252", "cp1254"
_CODE_PAGES = [_WESTERN, _TURKISH, "cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5"]
_CODE_PAGES += ["mac-roman", "cp850", "cp866", "koi8-r"]
_WESTERN_ODDS = 2.5  # most such files are Western, and a few names are weak evidence
_NO_EVIDENCE = 0.001  # below which chardet's confidence means nothing
_CLEAR_LEAD = 1.2  # over any other reading
_ICELANDIC_OR_TURKISH = set("ÐÝÞðýþ".encode(_WESTERN))  # chardet cannot tell these from ĞİŞğış
# A cell with a letter beyond ASCII, unless it starts with a digit: "5 µm" is in no language.
_TELLING_CELL = re.compile(rb"(?<![^,;\t\r\n])(?!\d)[^,;\t\r\n\x80-\xff]*+[\x80-\xff][^,;\t\r\n]*")


@dataclass(frozen=True)
class Text:
    utf8: bytes
    has_unreadable_bytes: bool = False
    guessed_encoding: str | None = None


def decode(content: bytes, encoding: str | None) -> Text:
    """`encoding` is for a file that is not in Unicode, so one source can take files of both kinds."""
    if content.isascii() and b"\0" not in content:  # It is UTF-8 already, so it needs no copy.
        return Text(content)
    import chardet

    other = encoding or "ascii"
    try:
        found = chardet.detect(
            content,
            max_bytes=len(content),
            include_encodings=(*_UNICODE, other),
            no_match_encoding=other,
            prefer_superset=False,
            compat_names=False,
        )["encoding"]
    except ValueError:
        raise UserError(f"no encoding is named {encoding!r}. A usual one is windows-1252.") from None
    if found is None:
        raise UserError("it is not text, nor any format that can be imported. Save it as CSV or Excel.")
    guessed = _code_page(content) if found == "ascii" and not encoding else None
    stream = io.TextIOWrapper(io.BytesIO(content), guessed or found, errors="replace", newline="")
    utf8 = io.BytesIO()
    while part := stream.read(1 << 20):  # Python may need four bytes a letter to hold the whole text.
        utf8.write(part.encode())
    result, mark = utf8.getvalue().removeprefix(codecs.BOM_UTF8), UNREADABLE.encode()
    return Text(result, mark in result and mark not in content, guessed)


def _code_page(content: bytes) -> str | None:
    """None where it is in doubt. chardet sees only the telling cells, as ids and dates drown them."""
    import chardet

    cells = dict.fromkeys(match[0] for match in islice(_TELLING_CELL.finditer(content), 5000))
    if any(UNREADABLE not in cell.decode(errors="replace") for cell in cells):  # partly in UTF-8
        return None
    if not (sample := b" ".join(cells)):
        return _WESTERN
    readings = {sample.decode(_WESTERN, "replace"): (_NO_EVIDENCE, _WESTERN)}
    for guess in chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=(*_CODE_PAGES, "utf-8"), compat_names=False
    ):
        page = guess["encoding"] or _WESTERN
        support = guess["confidence"] * (_WESTERN_ODDS if page in (_WESTERN, _TURKISH) else 1)
        text = sample.decode(page, "replace")
        readings[text] = max(readings.get(text, (0, "")), (support, page))
    (best, page), (second, _), *_ = sorted([*readings.values(), (0, "")], reverse=True)
    may_be_turkish = page == _WESTERN and not _ICELANDIC_OR_TURKISH.isdisjoint(sample)
    return page if best > _CLEAR_LEAD * second and not may_be_turkish else None
