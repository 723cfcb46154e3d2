"""Label Studio's tasks as a table with a row for each answer. Drafts and skips are not labels."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from qcmonitor.errors import UserError
from qcmonitor.sources.formats.json_and_xml import flattened
from qcmonitor.sources.label_studio import drawings
from qcmonitor.sources.tables.cell_text import cell_text
from qcmonitor.sources.tables.table import Table, heading_key, table_of_records
from qcmonitor.sources.words import listed
from qcmonitor.words import count

Json = Mapping[str, Any]

VERSION = "(version)"
"""Marks two rows that stand for one answer, when the export cannot show whether it was edited."""
ORIGINAL, LIKELY_EDIT, UNLIKELY_EDIT = "original", "likely edit", "unlikely edit"
PATH_SEPARATOR = " > "

_COLUMNS = (
    "item",
    "task",
    "rater",
    "value",
    "labelled_at",
    "tier",
    "gold",
    "reading",
    "kind",
    "email",
    VERSION,
)
_MOMENT = timedelta(seconds=1)
_ANSWERING = {"submitted", "updated", "fixed_and_accepted", "imported", "propagated_annotation"}
_EDITING = {"updated", "fixed_and_accepted"}
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, OverflowError)


def read_tasks(tasks: Sequence[Json], expected: Collection[str], notes: Sequence[str] = ()) -> Table:
    """Drawings become masks only for the questions in `expected`, since that takes time."""
    reader = _Reader(expected)
    for step in (reader.survey, reader.add_task):
        for number, task in enumerate(tasks, 1):
            reader.number, reader.place = number, f"record {number}"
            try:
                step(task)
            except UserError as error:
                raise UserError(f"{reader.place}: {error}.") from None
            except _MALFORMED as error:
                fault = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:100]
                raise UserError(
                    f"{reader.place} is not as Label Studio writes it ({fault}). Export it again as JSON."
                ) from None
    return table_of_records(
        reader.records,
        headings=_COLUMNS,
        rows=np.array(reader.numbers, np.int64),
        places=reader.places,
        notes=[*notes, *reader.notes()],
        attachments=reader.attachments,
    )


@dataclass
class _Reader:
    expected: Collection[str]
    number: int = 0
    place: str = ""
    records: list[dict[str, Any]] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    attachments: dict[str, bytes] = field(default_factory=dict)
    drawn: dict[str, dict[str, set[str]]] = field(default_factory=dict)
    """The drawing questions, and their classes, that each model or each project's people use."""
    sized: dict[str, Json] = field(default_factory=dict)
    """For each image of the current task, a region that gives its size. A model's may not."""
    unread: dict[str, None] = field(default_factory=dict)
    counts: Counter[str] = field(default_factory=Counter)

    def survey(self, task: Json) -> None:
        people = [(f"project {task.get('project')}", one) for one in _submitted(task)]
        for who, work in people + [(_model(one), one) for one in _predictions(task)]:
            for result in work.get("result") or []:
                if result.get("type") in drawings.KINDS:
                    classes = self.drawn.setdefault(who, {}).setdefault(result["from_name"], set())
                    classes.update(drawings.classes(result))

    def add_task(self, task: Json) -> None:
        about = {"item": task.get("id")} | flattened(task.get("data") or {}, "data.")
        name = f"task {task['id']}" if "id" in task else self.place
        predictions, submitted = _predictions(task), _submitted(task)
        results = [result for work in predictions + submitted for result in work.get("result") or []]
        self.sized = {result.get("to_name"): result for result in results if "original_width" in result}
        self.counts["skipped"] += len(task.get("annotations") or []) - len(submitted)
        self.counts["draft"] += len(task.get("drafts") or [])
        self.counts["unexpanded"] += max(len(task.get("predictions") or []) - len(predictions), 0)
        for prediction in predictions:
            self.place = f"{name}, prediction {prediction.get('id', '')}".rstrip()
            who = {"rater": _model(prediction), "labelled_at": _time(prediction.get("created_at"))}
            answers = self._answers(prediction, _model(prediction))
            self._add(about | {"tier": "algorithm"}, answers, [who])
        for annotation in submitted:
            self.place = f"{name}, annotation {annotation.get('id', '')}".rstrip()
            self._add_annotation(about, annotation, f"project {task.get('project')}")

    def notes(self) -> Iterator[str]:
        left_out = [count(self.counts[kind], noun) for kind, noun in _NOT_LABELS if self.counts[kind]]
        if left_out:
            yield f"Left out {' and '.join(left_out)}."
        if self.unread:
            yield f"Left out {listed(list(self.unread))}, of a kind that cannot be scored."
        if unsized := self.counts["unsized"]:
            yield f"Left out {count(unsized, 'drawing')} on an image whose size the export does not give."
        if unexpanded := self.counts["unexpanded"]:
            yield (
                f"The export gives only the id of {count(unexpanded, 'prediction')}. "
                "To import those, export a snapshot with predictions in full."
            )

    def _add_annotation(self, about: Json, annotation: Json, project: str) -> None:
        author = annotation.get("completed_by")
        from_model = annotation.get("parent_prediction") or any(
            str(result.get("origin")).startswith("prediction") for result in annotation.get("result") or []
        )
        about = {**about, "reading": "assisted" if from_model else None}
        starred = {"gold": annotation.get("ground_truth")}
        original = {"rater": _user(author), "labelled_at": _time(annotation.get("created_at"))}
        original["email"] = author.get("email") if isinstance(author, dict) else None
        answers = self._answers(annotation, project)
        steps = [step for step in annotation.get("history") or [] if step.get("action") in _ANSWERING]
        if not steps:
            self._add({**about, **starred}, answers, _versions(annotation, original))
            return
        steps.sort(key=lambda step: _time(step["created_at"]))
        given: dict[str, tuple[str, str]] = {}
        updated = _time(annotation.get("updated_at") or annotation["created_at"])
        for step in steps:
            when = _time(step["created_at"])
            edit = {"rater": _user(step["created_by"]), "labelled_at": when}
            if abs(when - updated) < _MOMENT:  # Exports without history know only this time.
                edit["labelled_at"] = updated
            for question, answer in self._answers(step, project).items():
                if given.get(question) != answer:
                    standing = starred if answers.get(question) == answer else {}
                    self._add(
                        {**about, **standing}, {question: answer}, [original if step is steps[0] else edit]
                    )
                    given[question] = answer
        unrecorded = {
            question: answer for question, answer in answers.items() if given.get(question) != answer
        }
        self._add({**about, **starred}, unrecorded, _versions(annotation, original))

    def _add(self, about: Json, answers: Mapping[str, tuple[str, str]], versions: Sequence[Json]) -> None:
        for question, (kind, value) in answers.items():
            for version in versions:
                self.records.append({**about, **version, "task": question, "kind": kind, "value": value})
                self.numbers.append(self.number)
                self.places.append(self.place)

    def _answers(self, work: Json, who: str) -> dict[str, tuple[str, str]]:
        """Each question's kind and answer."""
        by_question: dict[str, list[Json]] = {}
        for result in work.get("result") or []:
            if "from_name" in result:  # A relation has none.
                by_question.setdefault(result["from_name"], []).append(result)
        answers = {}
        drawn = self.drawn.get(who, {})
        for question, results in by_question.items():
            if question in drawn:
                continue
            kind, value = results[0]["type"], _value(results[0])
            wanted = kind != "textarea" or heading_key(question) in self.expected
            if value is None or len(results) > 1 or not wanted:
                self.unread[question] = None
            else:
                answers[question] = (kind, value)
        for question, classes in drawn.items():
            regions = [one for one in by_question.get(question, []) if one["type"] in drawings.KINDS]
            answers[question] = ("drawing", self._mask(question, regions))
            for name in sorted(classes):
                part = f"{question}#{name}"
                if heading_key(part) in self.expected or (not self.expected and len(classes) > 1):
                    answers[part] = (
                        "drawing",
                        self._mask(part, [r for r in regions if name in drawings.classes(r)]),
                    )
        return answers

    def _mask(self, question: str, regions: list[Json]) -> str:
        if heading_key(question) not in self.expected:
            return "(drawing)"
        regions = [{**self.sized.get(region.get("to_name", ""), {}), **region} for region in regions]
        if not all("original_width" in region for region in regions):
            self.counts["unsized"] += 1
            return ""
        name, image = drawings.draw(regions)
        self.attachments[name] = image
        return name


_NOT_LABELS = (("skipped", "skipped or unsubmitted annotation"), ("draft", "draft"))


def _submitted(task: Json) -> list[Json]:
    """Not a skip, nor a copy of a prediction that nobody has submitted."""
    made = task.get("annotations") or []
    return [one for one in made if not one.get("was_cancelled") and one.get("last_action") != "prediction"]


def _predictions(task: Json) -> list[Json]:
    """A plain export lists only their ids, but repeats one in full inside each annotation."""
    repeated = [one.get("prediction") for one in task.get("annotations") or []]
    full = [one for one in [*repeated, *(task.get("predictions") or [])] if one and isinstance(one, dict)]
    return list({one.get("id", f"#{index}"): one for index, one in enumerate(full)}.values())


def _model(prediction: Json) -> str:
    return str(prediction.get("model_version") or "model")


def _user(user: Any) -> str:
    """By id, which is all that some exports give."""
    if isinstance(user, dict):
        user = user.get("id") or user.get("email")
    name = cell_text(user)
    return f"user{name}" if name.isdecimal() else name


def _time(text: str | None) -> Any:
    if not text:
        return None
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _versions(annotation: Json, original: Json) -> list[Json]:
    """The answer as its author's and, if the annotation was saved again, as an edit by whoever saved it."""
    updated, action = _time(annotation.get("updated_at")), annotation.get("last_action")
    if not updated or not original["labelled_at"] or action == "submitted":
        return [original]
    # Where the last action is known and is a review, any edit before it was the author's.
    saver = annotation.get("last_created_by") if action in _EDITING else None
    editor = _user(saver if action else annotation.get("updated_by")) or original["rater"]
    if editor == original["rater"] and updated - original["labelled_at"] < _MOMENT:
        return [original]
    # Starring and reviewing save an annotation too. Only the Enterprise edition says which happened.
    edited = action in _EDITING if action else not annotation.get("ground_truth")
    edit = {"rater": editor, "labelled_at": updated, VERSION: LIKELY_EDIT if edited else UNLIKELY_EDIT}
    return [{**original, VERSION: ORIGINAL}, edit]


def _value(result: Json) -> str | None:
    """None for text spans, key points and whatever else is not one answer about the whole item."""
    kind, value = result["type"], result["value"]
    if value.keys() & {"x", "start", "points", "rle"}:
        return None
    if kind in ("rating", "number"):
        return cell_text(value.get(kind))
    if kind in ("choices", "taxonomy", "textarea"):
        chosen = value.get("text" if kind == "textarea" else kind) or []
        paths = [
            [one] if isinstance(one, str) else one
            for one in ([chosen] if isinstance(chosen, str) else chosen)
        ]
        # The export may or may not list a parent beside its child, so the parent is dropped.
        leaves = [path for path in paths if not any(other[: len(path)] == path != other for other in paths)]
        return cell_text({PATH_SEPARATOR.join(map(str, path)) for path in leaves}) if leaves else ""
    return None
