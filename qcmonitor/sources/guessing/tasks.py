"""A task's scale and categories, from its answers."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from qcmonitor.config.tasks import MOST_CATEGORIES
from qcmonitor.scales.base import is_blank
from qcmonitor.sources.cells.categories import (
    answer_counts,
    answer_key,
    is_number,
    observed_categories,
    rough_number,
)
from qcmonitor.sources.cells.numbers import trailing_unit
from qcmonitor.sources.files import MASK_ENDINGS
from qcmonitor.sources.guessing.drafts import Guess
from qcmonitor.sources.tables.columns import Column
from qcmonitor.sources.words import listed

_MOST_GRADES = 11
_LONGEST_ANSWER = 100
_OPPOSITES = [("no", "yes"), ("false", "true"), ("0", "1"), ("negative", "positive"), ("absent", "present")]
_UNITS = r"[µumcd]?[mlLg][23²³]?|%|HU|°|kg|ms|s"
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.-]\w{1,3}[/.-]\d{2,4}\b")


def guess_task(cells: Sequence[Column], *, kind: str = "", unit: str = "") -> Guess | None:
    """The task's settings, or None where the answers are absent, dates or free text.

    `kind` is the format's own word for the answers, such as "rating" or "drawing". It is "task" where a
    table names the task in a column, so that answers which seldom repeat are still not free text.
    """
    counts = answer_counts(cells)
    given = {text: count for text, count in counts.items() if not is_blank(text)}
    if not given and kind == "task" and "none" in map(answer_key, counts):
        return _categories(counts)
    if not given or all(map(_DATE.match, given)):
        return None
    if kind == "drawing" or all(
        text.lower().partition("#")[0].endswith((*MASK_ENDINGS, ".dcm")) for text in given
    ):
        return Guess({"scale": "mask"})
    if kind == "taxonomy" or any("|" in text for text in given) or _lists_options(given):
        return _multilabel(counts)
    words = [text for text in given if rough_number(text) is None]
    units = {trailing_unit(text) for text in words}
    if (
        len(units) == 1
        and "" not in units
        and (
            len(given) > _MOST_GRADES
            or re.fullmatch(_UNITS, min(units))
            or all("." in text for text in words)
        )
    ):
        return Guess({"scale": "continuous", "unit": units.pop()})
    numbers = {number for number in map(rough_number, given) if number is not None}
    graded = (
        all(n.is_integer() for n in numbers)
        and max(numbers, default=0) - min(numbers, default=0) < _MOST_GRADES
    )
    graded = graded and max(numbers, default=0) < 2 * _MOST_GRADES
    few_words = sum(given[word] for word in words) < sum(given.values()) / 4
    if kind == "number" or (
        kind != "choices" and few_words and not graded and len(numbers) > 2 * bool(words)
    ):
        return Guess({"scale": "continuous"} | ({"unit": unit} if unit else {}))
    if not words and graded:
        return Guess({"scale": "continuous", "unit": unit}) if unit else _grades(numbers, kind)
    few_enough = kind == "task" and len(given) <= MOST_CATEGORIES and max(map(len, given)) <= _LONGEST_ANSWER
    return _categories(counts) if few_enough or not is_free_text(counts) else None


def unit_in_heading(heading: str) -> str:
    """The mm of "Size (mm)"; empty if there is none."""
    found = re.search(rf"[(\[]({_UNITS})[)\]]$", heading)
    return found[1] if found and found[1] not in ("s", "l", "L", "m") else ""  # Lesion(s), Kidney (L)


def is_free_text(counts: Counter[str]) -> bool:
    words = {
        text: count for text, count in counts.items() if not is_blank(text) and rough_number(text) is None
    }
    if any("|" in text for text in words) or all(map(trailing_unit, words)) or _lists_options(words):
        return False
    if all(text.lower().partition("#")[0].endswith(MASK_ENDINGS) for text in words):
        return False
    rarely_repeated = len(words) > 20 and sum(words.values()) < 2 * len(words)
    return rarely_repeated or len(words) > MOST_CATEGORIES or max(map(len, words)) > _LONGEST_ANSWER


def _lists_options(answers: dict[str, int]) -> bool:
    """Some answer is several of the others, joined by semicolons or commas."""
    keys = set(map(answer_key, answers))
    lists = (re.split("[;,]", text) for text in answers if not is_number(text))
    return any(len(parts) > 1 and all(answer_key(part) in keys for part in parts) for parts in lists)


def _multilabel(counts: Counter[str]) -> Guess | None:
    separator = r"\|" if any("|" in text for text in counts) or not _lists_options(counts) else "[;,]"
    options: Counter[str] = Counter()
    for text, count in counts.items():
        options.update(
            {option.strip(): count for option in re.split(separator, text) if not is_blank(option)}
        )
    if not 0 < len(options) <= MOST_CATEGORIES:
        return None
    guess = Guess({"scale": "multilabel"})
    guess.set(
        "categories", observed_categories(options).categories, "add any option that nobody has chosen yet"
    )
    return guess


def _grades(numbers: set[float], kind: str) -> Guess:
    low, high = int(min(numbers)), int(max(numbers))
    if kind == "rating":
        low, high = min(low, 1), max(high, 5)
    elif low == high:
        low, high = (0, 1) if low in (0, 1) else (min(low, 1), max(high, 1))
    guess = Guess()
    grades = [str(grade) for grade in np.arange(low, high + 1)]
    if len(grades) == 2:
        guess.set("scale", "nominal")
        guess.set("categories", grades, "" if low == 0 else "add any answer that nobody has given yet")
    else:
        guess.set(
            "scale", "ordinal", '"nominal" if the numbers are only codes; "continuous" if they are counts'
        )
        guess.set("categories", grades, "the whole scale, with any grade that nobody has given yet")
    return guess


def _categories(counts: Counter[str]) -> Guess:
    observed = observed_categories(counts)
    names = list(observed.categories)
    guess, review = Guess(), "add any answer that nobody has given yet"
    if len(names) == 1:
        pair = next((pair for pair in _OPPOSITES if answer_key(names[0]) in pair), None)
        names = list(pair or (names[0], "other" if answer_key(names[0]) != "other" else "another"))
        review = (
            review
            if pair
            else f"only {names[0]!r} has been seen; replace {names[1]!r} with the other answers"
        )
    common = [name for name in names if counts[name] > 2]
    if slips := [name for name in names if 0 < counts[name] <= 2 and get_close_matches(name, common, 1, 0.8)]:
        review = f"check {listed(slips)}, which may be misspelt; if so, correct the file and this list"
    if len(names) == 2:
        guess.set("scale", "nominal")
    elif observed.ordered:
        guess.set("scale", "ordinal", "check that these are grades, and their order")
    else:
        guess.set("scale", "nominal", 'if these are grades, write "ordinal" and put them in order')
    guess.set("categories", names, review)
    return guess
