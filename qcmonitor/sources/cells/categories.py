"""The scale that a file's answers suggest, where nobody has declared one."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from qcmonitor.config.tasks import spelling_key
from qcmonitor.scales.base import is_blank
from qcmonitor.sources.tables.columns import Column

_NUMBER = re.compile(r"[+\-−]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"(-?\d{1,3}([.,\s'’])\d{3}(?:\2\d{3})*)(?:[.,](\d+))?")
# Words that are grades, from lowest to highest.
_LADDERS = [
    words.split(",")
    for words in (
        "none,absent,normal,trace,minimal,mild,moderate,marked,severe,very severe",
        "none,very low,low,medium,intermediate,moderate,high,very high",
        "very poor,poor,fair,good,very good,excellent",
        "negative,neg,indeterminate,ind,equivocal,positive,pos",
        "strongly disagree,disagree,neutral,agree,strongly agree",
        "no,false,yes,true",
        "absent,present",
        "0,1+,2+,3+,4+",
        "0,i,ii,iii,iv,v,vi",
    )
]


@dataclass(frozen=True)
class Observed:
    categories: tuple[str, ...]
    ordered: bool
    """Whether the order comes from the answers' meaning, rather than from the alphabet."""


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def rough_number(text: str) -> float | None:
    """Good enough to tell measurements from words: 1,234 is not settled, and is taken for 1.234."""
    if not is_number(text) and (grouped := _GROUPED.fullmatch(text)):
        text = f"{re.sub(r'[^-0-9]', '', grouped[1])}.{grouped[3] or 0}"
    return float(answer_key(text)) if is_number(text) else None


def answer_key(text: str) -> str:
    """Like `spelling_key`, and also the same for 1,5 and 1.5."""
    return spelling_key(text.replace(",", ".") if is_number(text) else text)


def answer_counts(columns: Iterable[Column]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for column in columns:
        counts.update(dict(zip(column.texts.to_pylist(), np.bincount(column.codes).tolist(), strict=True)))
    return counts


def observed_categories(counts: Counter[str]) -> Observed:
    """Each answer in its commonest spelling. Among words, "None" is taken for a grade and not for a blank."""
    spellings = {answer_key(text): text for text in sorted(counts, key=lambda text: (counts[text], text))}
    answers = {key: text for key, text in spellings.items() if not is_blank(text)}
    if answers and all(map(is_number, answers)):
        return Observed(tuple(sorted(answers, key=float)), ordered=True)
    if "none" in spellings:
        answers["none"] = spellings["none"]
    if ladder := next((ladder for ladder in _LADDERS if answers.keys() <= set(ladder)), None):
        return Observed(tuple(answers[key] for key in ladder if key in answers), ordered=True)
    numbered = len({re.sub(r"\d+(?:[a-d]$)?", "#", key) for key in answers}) == 1  # Grade 2, 10; T1a, T2
    keys = sorted(answers, key=lambda key: re.sub(r"\d+", lambda digits: digits[0].zfill(20), key))
    return Observed(tuple(answers[key] for key in keys), ordered=numbered)
