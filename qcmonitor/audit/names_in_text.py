"""Finds names in text that people wrote, however they spelt them, and leaves other words alone."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache

from qcmonitor.config.settings import name_key

SOMEONE = "[a rater]"  # for a name that several raters share

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts whose words run together
_PIECE = re.compile(rf"[{_UNSPACED}]|\d+|(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f])+")
_WORD = re.compile(r"[^\s,;:()\[\]{}<>\"'\u2018-\u201d!?=]+")
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")
_LONGEST_GAP = 3  # characters between two pieces of one name
LONG_NUMBER = 5  # digits; a shorter one may be a count, a day or a year
_MOST_PIECES = 24  # of an identifier

# Words that can be a login, or part of a name, and are more often just words.
_ROLE_WORDS = """admin algorithm annotator consensus doctor expert gold human junior labeler labeller lead
    model observer pathologist qcmonitor radiologist rater reader reference researcher resident reviewer
    senior site team test user"""
_PARTICLE_WORDS = "and bin del den der dos for las los mrs new old one prof the two van von"
_COMMON_WORDS = """a i an as at be by do he in is it me no of on or so to up us we april august bell best bill
    black brown case day field gray green grey hall hand high hope june king lane little long low march mark
    may page read rose sharp short small strong ward white will young
    bias dice drift icc kappa mean minimum pairs peers sd sensitivity"""
_NO_NAME = {*_ROLE_WORDS.split(), *_PARTICLE_WORDS.split()}  # when it is only a part of one
_ORDINARY = {*_ROLE_WORDS.split(), *_COMMON_WORDS.split()}
_ARTICLE = re.compile(r"\b(?:an?|the|another|no|each|every|of the)\s+$", re.IGNORECASE)
# What stands before or after a person, and seldom an ordinary word.
_BEFORE_A_PERSON = re.compile(
    r"\b(?:by|with|ask(?:ed)?|told|(?:spoke|talked|wrote|sent) to)\s+$", re.IGNORECASE
)
_AFTER_A_PERSON = re.compile(r"\s+(?:has|had|is|was|said|saw|left|[a-z]+[^e\W]ed|agreed)\b|['’]s\b", re.I)
_SUSPECTS = re.compile(r"cannot tell whether (?:.*(?:,| or) )?$")  # as an alert lists them
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_QUANTITY_BEFORE = re.compile(
    rf"(?:\d[.,:/-]|[-+−→~]\s?|\b(?:alert|draw|import|pack|report|week|version|grade|latest|last|sd|"
    rf"difference|minimum of|\d+ of|(?:{_MONTHS})[a-z]*)\s)$",
    re.IGNORECASE,
)
_QUANTITY_AFTER = re.compile(
    rf"[.,:/-]\d|\s?[%→]|\s(?:of|right|needed|allowed|others|more|[cm]m|(?:{_MONTHS})[a-z]*|"
    r"pair|label|item|day|week|(?!(?:has|is|was)\b)[a-z]+s)\b",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[-+]?\d+\.?\d*")
_IN_A_NUMBER = re.compile(r"(?<![\w.])\d{1,3}(?:,\d{3})*[.,]$")
_NAMES_AN_ITEM = re.compile(
    r"\b(?:item|case|subject|patient|scan|slide|image|id)s?\W{0,3}$|#$", re.IGNORECASE
)

Span = tuple[int, int]


class NameFinder:
    def __init__(
        self, names: Mapping[str, str], people: Collection[str], vocabulary: Collection[str]
    ) -> None:
        """`names` gives each name's replacement. Those of `people` are also found by first or last name.

        `vocabulary` holds the study's tasks and answers, whose words are never taken for part of a name.
        """
        self._exact = {name_key(name): stand_in for name, stand_in in names.items()}
        taken = _NO_NAME | {_folded(text[a:b]) for text in vocabulary for a, b in _pieces(text)}
        self._ordinary = _ORDINARY | set(map(_squashed, vocabulary))
        self._known = _unless_shared((_squashed(name), stand_in) for name, stand_in in names.items())
        parts = ((part, names[name]) for name in people for part in _parts(name) if part not in taken)
        self._known = _unless_shared(parts) | self._known
        # Signs around or in place of letters make a name distinct, so it is matched as it stands.
        signed = [name for name in names if name and not (name[0].isalnum() and name[-1].isalnum())]
        self._signed = [(re.compile(re.escape(name), re.IGNORECASE), names[name]) for name in signed]
        self._longest = max(map(len, self._known), default=0)

    def find(self, text: str) -> Iterator[tuple[Span, str]]:
        """The longest name at each place, with its replacement."""
        yield from ((found.span(), to) for name, to in self._signed for found in name.finditer(text))
        pieces, done = _pieces(text), 0
        for first, (start, _) in enumerate(pieces):
            joined, best, end = "", None, start
            for left, right in pieces[first : first + self._longest] if start >= done else ():
                joined += _folded(text[left:right])
                if left - end > _LONGEST_GAP or len(joined) > self._longest:
                    break
                end = right
                if joined in self._known and self._is_a_name(text, start, end, joined):
                    best = (start, end), self._exact.get(name_key(text[start:end]), self._known[joined])
            if best:
                done = best[0][1]
                yield best

    def _is_a_name(self, text: str, start: int, end: int, joined: str) -> bool:
        before, found, after = text[max(start - 20, 0) : start], text[start:end], text[end : end + 20]
        if len(joined) < 4 and joined.isascii():
            glued = before[-1:].isalnum() or after[:1].isalnum()
            if glued or (" " in found and name_key(found) not in self._exact):
                return False
        if joined.isdigit():
            if _IN_A_NUMBER.search(before) or _NAMES_AN_ITEM.search(before):
                return False
            if not found.isdigit():
                return name_key(found) in self._exact
            return _is_long(found) or not (_QUANTITY_BEFORE.search(before) or _QUANTITY_AFTER.match(after))
        if joined not in self._ordinary:
            return True
        if _SUSPECTS.search(text, 0, start):
            return True
        if _ARTICLE.search(before) or re.search(r"\d $", before) or re.match(r" [-+−]?\d+(?:\.\d|%)", after):
            return False
        if len(joined) > 2 and _BEFORE_A_PERSON.search(before):
            return True
        opens_sentence = not before.strip() or before.rstrip()[-1] in ".!?"
        short_word = len(joined) < 3 and re.match(r" [a-z]", after) and opens_sentence
        return bool(
            _AFTER_A_PERSON.match(after) or (found[0].isupper() and not short_word) or not before + after
        )


def identifiers(
    text: str, lookup: Callable[[Collection[str]], Mapping[str, str]]
) -> Iterator[tuple[Span, str]]:
    """Items and subjects, alone or inside a longer word. `lookup` gives the code of each text that is one."""
    spans: list[Span] = []
    words = [word.span() for word in _WORD.finditer(text)]
    for number, (start, end) in enumerate(words):
        pieces = [found.span() for found in _LETTERS_AND_DIGITS.finditer(text, start, end)]
        spans += [
            (left, right) for i, (left, _) in enumerate(pieces) for _, right in pieces[i : i + _MOST_PIECES]
        ]
        spans += [(start, stop - text[:stop].endswith(".")) for _, stop in words[number : number + 3]]
    spans = [
        (a, b)
        for a, b in dict.fromkeys(spans)
        if a < b and _may_identify(text[max(a - 20, 0) : a], text[a:b])
    ]
    spellings = {
        (a, b): (text[a:b], text[a:b].upper(), text[a:b].lower(), text[a:b].title()) for a, b in spans
    }
    codes = lookup({spelling for ways in spellings.values() for spelling in ways})
    for span, ways in spellings.items():
        if code := next((codes[way] for way in ways if way in codes), None):
            yield span, code


def replaced(text: str, found: Collection[tuple[Span, str]]) -> str:
    """Where two overlap, the earlier and then the longer wins, and the other's remainder is dropped."""
    parts, done = [], 0
    for (start, end), stand_in in sorted(found, key=lambda one: (one[0][0], -one[0][1])):
        if start >= done:
            parts += [text[done:start], stand_in]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _is_long(digits: str) -> bool:
    return len(digits) >= LONG_NUMBER or (len(digits) > 2 and digits.startswith("0"))


def _may_identify(before: str, word: str) -> bool:
    """Short numbers and words count only after a word such as "item"."""
    if _NUMBER.fullmatch(word):
        distinctive = word.isdigit() and _is_long(word) and not _IN_A_NUMBER.search(before)
    else:
        distinctive = len(word) > 2 or not word.isalpha()
    return distinctive or bool(_NAMES_AN_ITEM.search(before))


def _pieces(text: str) -> list[Span]:
    """Runs of letters and runs of digits. A capital after a small letter starts a new one."""
    spans: list[Span] = []
    for run in _PIECE.finditer(text):
        cuts = [
            at
            for at in range(run.start() + 1, run.end())
            if text[at].isupper() and (text[at - 1].islower() or text[at + 1 : at + 2].islower())
        ]
        spans += zip([run.start(), *cuts], [*cuts, run.end()], strict=True)
    return spans


@lru_cache(maxsize=4096)
def _folded(piece: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", piece.casefold()) if not unicodedata.combining(c))


def _squashed(name: str) -> str:
    return "".join(_folded(name[start:end]) for start, end in _pieces(name))


def _parts(name: str) -> list[str]:
    """What else a person is called: a first or last name, or their address without its domain."""
    local = name.split("@")[0]
    words = [_squashed(word) for word in re.split(r"[\s.,_^-]+", local)]
    return [part for part in [_squashed(local), *filter(str.isalpha, words)] if len(part) > 2]


def _unless_shared(pairs: Iterator[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for key, stand_in in pairs:
        found[key] = stand_in if found.get(key, stand_in) == stand_in else SOMEONE
    return found
