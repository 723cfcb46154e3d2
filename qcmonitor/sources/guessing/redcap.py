"""The source settings and tasks for a REDCap export, and its data dictionary if one is given."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from qcmonitor.sources.cells.answers import without_blanks
from qcmonitor.sources.cells.categories import observed_categories
from qcmonitor.sources.cells.checkboxes import CHECKBOX
from qcmonitor.sources.guessing.columns import ColumnGuesser
from qcmonitor.sources.guessing.drafts import Guess, SourceGuess
from qcmonitor.sources.tables.headings import likeness
from qcmonitor.sources.tables.table import Table
from qcmonitor.sources.words import listed

_DICTIONARY_HEADINGS = (  # as downloaded, and as the API gives them
    (
        "Variable / Field Name",
        "Field Type",
        "Choices, Calculations, OR Slider Labels",
        "Text Validation Type OR Show Slider Number",
        "Identifier?",
    ),
    (
        "field_name",
        "field_type",
        "select_choices_or_calculations",
        "text_validation_type_or_show_slider_number",
        "identifier",
    ),
)
_FIXED_CHOICES = {"yesno": "0, No | 1, Yes", "truefalse": "0, False | 1, True"}


@dataclass(frozen=True)
class Field:
    """A row of a REDCap data dictionary."""

    kind: str
    choices: dict[str, str]
    validation: str
    identifies: bool


def redcap_dictionary(table: Table) -> dict[str, Field] | None:
    """The fields by name, or None if the table is not a data dictionary."""
    headings = next((names for names in _DICTIONARY_HEADINGS if all(map(table.has, names))), None)
    if headings is None:
        return None
    fields = {}
    for name, kind, choices, validation, identifier in zip(
        *(table.column(heading).cells().to_pylist() for heading in headings), strict=True
    ):
        listing = _FIXED_CHOICES.get(kind, choices if kind in ("radio", "dropdown", "checkbox") else "")
        pairs = (choice.partition(",") for choice in listing.split("|") if choice.strip())
        meanings = {code.strip(): label.strip() or code.strip() for code, _, label in pairs}
        fields[name] = Field(kind, meanings, validation, identifier.lower() == "y")
    return fields


def is_redcap(table: Table) -> bool:
    statuses = [name for name in table.headings if name.endswith("_complete")]
    coded = any(table.column(name).matches("^[012]?$").all() for name in statuses)
    return coded or any(name.startswith("redcap_") for name in table.headings)


def redcap_source(table: Table, dictionaries: Sequence[dict[str, Field]]) -> SourceGuess:
    record = table.headings[0]
    names = list(dict.fromkeys(name.partition(CHECKBOX)[0] for name in table.headings))
    fields = max(dictionaries, key=lambda fields: len(fields.keys() & set(names)), default={})
    fields = fields if record in fields else {}
    guess = SourceGuess(title=f"a REDCap export{', with its data dictionary' if fields else ''}")
    own = [name for name in table.headings if re.fullmatch("redcap_.*|.*_complete|.*_timestamp", name)]
    private = [name for name, field in fields.items() if field.identifies]
    guesser = ColumnGuesser(table, guess, {record, *own})
    rater = guesser.find_rater()
    guesser.taken |= {*private}
    if stamps := [name for name in own if name.endswith("_timestamp")]:
        guess.set("labelled_at", stamps, "the first of these that a row has dates all its answers")
    else:
        guesser.find_time()
    # With a rater, an instrument repeats for each read. Without one, it repeats for each thing measured.
    repeats = [] if rater else ["redcap_repeat_instrument", "redcap_repeat_instance"]
    item = [record, *(name for name in ["redcap_event_name", *repeats] if table.has(name))]
    if rater and record in guesser.columns:
        item = guesser.with_occasions(item, [rater])
        guesser.taken |= {*item}
    guess.set("item", item)
    if item[1:]:
        guess.set("subject", record)
    if rater in fields and fields[rater].choices:
        guess.remarks.append(
            f"The raters' codes mean: {listed([f'{c} {n}' for c, n in fields[rater].choices.items()])}."
        )
    if not rater:
        guess.set(
            "defaults.rater", "unknown", "REDCap does not say who answered; give --rater on each import"
        )
    if not fields:
        guess.remarks.append(
            "Give the data dictionary to --from as well, to get each field's type and labels."
        )
    answers = [name for name in names if name not in guesser.taken]
    if fields:
        answers = [
            name for name in answers if not likeness(name, "private") and not likeness(name, "context")
        ]
        answers = [name for name in answers if name in fields and _declare(name, fields[name], table, guess)]
    else:
        guesser.taken |= {name for name in table.headings if CHECKBOX in name}
        plain = guesser.answer_columns([], None)
        answers = [name for name in answers if name in plain or not table.has(name)]
    guess.set("tasks", {name: name for name in answers}, "keep the fields that raters judge")
    return guess


def _declare(name: str, field: Field, table: Table, guess: SourceGuess) -> bool:
    """Whether the field holds answers. If so, its task and codes are recorded."""
    task = Guess()
    labels = list(field.choices.values())
    if field.kind == "slider" or (
        field.kind == "text" and re.match("number|integer|int$|float$", field.validation)
    ):
        task.set("scale", "continuous")
    elif field.kind == "checkbox" and labels:
        # In a column's name REDCap writes a code's minus sign or point as an underscore.
        codes = {re.sub("[-.]", "_", code): label for code, label in field.choices.items()}
        codes = {
            code: f"{label} (ticked)" if label.lower() == "none" else label for code, label in codes.items()
        }
        task.keys |= {"scale": "multilabel", "categories": list(codes.values())}
        guess.keys.setdefault("codes", {})[name] = codes
    elif len(labels) > 1:
        graded = len(labels) > 2 and observed_categories(Counter(labels)).ordered
        review = '"ordinal" for grades in order, and "nominal" otherwise' if len(labels) > 2 else ""
        task.set("scale", "ordinal" if graded else "nominal", review)
        task.set("categories", list(dict.fromkeys(labels)))
        if any(code != label for code, label in field.choices.items()):
            guess.keys.setdefault("codes", {})[name] = field.choices
    else:
        return False
    if table.has(name) and not len(without_blanks(table.column(name))):
        task.remarks.append("Nobody has answered this yet.")
    guess.declared[name] = task
    return True
