"""A draft as the text of `study.toml`, with comments that explain each setting."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

from qcmonitor.config import Monitoring
from qcmonitor.config.audit import Audit
from qcmonitor.sources.guessing.drafts import Draft, Guess

REVIEW = "REVIEW"

_WIDTH = 100
_COMMENT_AT = 32
_MINIMUM = {"continuous": (0.75, "ICC"), "mask": (0.7, "mean Dice")}
_SOURCE_ORDER = ["format", "file_name", "item", "subject", "rater", "labelled_at", "task", "value", "unit"]
_SOURCE_EXAMPLE = """\
# Files with the columns item, task, rater, value and labelled_at need no more settings. For others:
# [sources.my_export]
# item = "caseID"               # a column, or a list of columns
# rater = "readerID"
# labelled_at = "createDate"
# subject = "patientID"         # the patient or slide that several items share
# tasks = { finding = "label" } # each task's column"""
_AUDIT_PROMPTS = {
    "instrument": "the viewer, scanner and scoring guide",
    "subject_population": "whom the subjects represent",
    "rater_population": "whom the raters represent",
    "rationale": "what was known of reliability, and why it is measured here",
    "sample_size": "how the numbers of raters, subjects and re-reads were chosen",
    "sampling_method": "how subjects and raters were selected",
    "rating_process": "timing, the clinical information shown, and blinding",
    "independence": "whether raters could confer",
    "characteristics": "the raters' training and experience, and the mix of subjects",
    "relevance": "what the results mean for the trial",
}


def settings_text(name: str, draft: Draft) -> str:
    blocks = [
        _opening(name),
        *(_task(task, guess, explain=not index) for index, (task, guess) in enumerate(draft.tasks.items())),
        _raters(draft),
        _aliases(draft),
        *(_source(source, guess, guess.title) for source, guess in draft.sources.items()),
        *([] if draft.sources else [iter([_SOURCE_EXAMPLE])]),
        _operation(),
        _audit(),
    ]
    return "\n\n".join("\n".join(block) for block in blocks) + "\n"


def _opening(name: str) -> Iterator[str]:
    yield f"# The settings of a qcmonitor study. Check each line that is marked {REVIEW}."
    yield _line("name", name)
    yield _line("timezone", "UTC", review='of times that name no zone, such as "Europe/London"')
    yield _noted('# database = "postgresql+psycopg://qc@db/study"', "in place of study.db")


def _task(name: str, guess: Guess, *, explain: bool) -> Iterator[str]:
    if explain:
        yield "# A task is one question. Its scale is nominal, ordinal, continuous, multilabel or mask."
    yield f"[tasks.{_key(name)}]"
    yield from _remarks(guess)
    for key, value in guess.keys.items():
        yield _line(key, value, review=guess.review.get(key, ""))
    minimum, metric = _MINIMUM.get(guess.keys["scale"], (0.6, "kappa"))
    yield _line("minimum", minimum, review=f"the least acceptable {metric}; take it from the protocol")
    if explain:
        yield _noted('# reading = "blind"', "if raters never see the algorithm's answer")
        yield _noted('# gold_sampling = "random"', "if the experts' items were chosen at random")


def _raters(draft: Draft) -> Iterator[str]:
    yield '# Names, or patterns such as "expert*". Researcher patterns are tried last.'
    if draft.seen:
        more = f" and {len(draft.seen) - 40} more" if len(draft.seen) > 40 else ""
        yield from _comment(f"In the files: {', '.join(draft.seen[:40])}{more}.")
    yield "[raters]"
    yield _line("algorithm", draft.raters.get("algorithm", []), review="each version of a model")
    yield _line("expert", draft.raters.get("expert", []), review="whose answers are the gold standard")
    yield _line("researcher", ["*"])


def _aliases(draft: Draft) -> Iterator[str]:
    yield "# One person's several logins, so that nobody is part of their own reference."
    yield "[aliases]"
    for person, logins in draft.aliases.items():
        yield _line(person, logins, whole_key=True)
    for person, logins in draft.possible_aliases.items():
        yield _noted(
            f"# {_key(person)} = {_value(logins)}", f"{REVIEW}: if these are one person, remove the #"
        )
    if not draft.aliases and not draft.possible_aliases:
        yield '# r01 = ["r01@example.org", "reader1"]'


def _source(name: str, guess: Guess, title: str) -> Iterator[str]:
    yield from _comment(f"How to read {title}.")
    yield from _remarks(guess)
    yield f"[sources.{_key(name)}]"
    plain = [key for key in guess.keys if key not in ("tasks", "codes")]
    for key in sorted(plain, key=lambda key: _SOURCE_ORDER.index(key) if key in _SOURCE_ORDER else 99):
        yield _line(key, guess.keys[key], review=guess.review.get(key, ""))
    for key, meaning in (("tasks", "where the file has each task"), ("codes", "what each code means")):
        if key in guess.keys:
            review = guess.review.get(key)
            yield "\n" + _noted(f"[sources.{_key(name)}.{key}]", f"{REVIEW}: {review}" if review else meaning)
            yield from (_line(task, value, whole_key=True) for task, value in guess.keys[key].items())


def _operation() -> Iterator[str]:
    defaults = Monitoring()
    yield "[monitoring]"
    yield _noted(f"window = {defaults.window}", "pairs in each rolling kappa or ICC")
    yield _noted(
        f"false_alert_every = {defaults.false_alert_every}",
        "checked labels per false alert, by rater and task",
    )
    yield "\n[schedule]"
    yield _noted('every = "15m"', "how often `watch` runs a cycle; s, m, h or d")
    yield "\n[notify]"
    yield _noted("urls = []", 'Apprise URLs for the coordinator; "${NAME}" reads the environment')


def _audit() -> Iterator[str]:
    yield "# The sponsor's report quotes these descriptions. Fill them in before the first `qcmonitor audit`."
    yield "[audit]"
    yield from (_noted(f'{key} = ""', _AUDIT_PROMPTS[key]) for key in Audit().descriptions)


def _line(key: str, value: Any, *, review: str = "", whole_key: bool = False) -> str:
    name = _key(key) if whole_key else key
    text = f"{name} = {_value(value)}"
    if len(text) > _WIDTH and isinstance(value, list | tuple):
        text = "\n".join([f"{name} = [", *(f"    {_value(one)}," for one in value), "]"])
    return _noted(text, f"{REVIEW}: {review}") if review else text


def _noted(text: str, note: str) -> str:
    """Beside the line if there is room, or else above it."""
    beside = f"{text.ljust(_COMMENT_AT - 1)} # {_printable(note)}"
    return beside if len(beside) <= _WIDTH + 10 and "\n" not in text else "\n".join([*_comment(note), text])


def _remarks(guess: Guess) -> Iterator[str]:
    for remark in guess.remarks:
        yield from _comment(remark)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(_printable(text), _WIDTH, initial_indent="# ", subsequent_indent="# ")


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_value(inner)}" for key, inner in value.items()) + " }"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")  # TOML's escapes include JSON's
