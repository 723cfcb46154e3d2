"""Label Studio's JSON-MIN, CSV, webhook bodies and storage exports, as the tasks of a full export."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from qcmonitor.sources.label_studio.tasks import Json, read_tasks
from qcmonitor.sources.tables.table import Table, heading_key

SHORT_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement"}

_KINDS = {"rle": "brush", "radiusX": "ellipse", "points": "polygon", "height": "rectangle"}
_SHORT_NOTE = (
    "Label Studio's CSV and JSON-MIN exports leave out predictions, stars and who made an edit. "
    "Its JSON export has them."
)


def records_in(document: Any) -> list[Json] | None:
    """None where the document is not from Label Studio."""
    if isinstance(document, dict):
        document = document["tasks"] if "tasks" in document and "action" not in document else [document]
    if not isinstance(document, list) or not all(isinstance(record, dict) for record in document):
        return None
    telling = (
        {"data", "annotations"},
        {"data", "predictions"},
        {"action", "project"},
        {"result", "completed_by"},
    )
    fits = any(
        is_short(record) or any(keys <= record.keys() for keys in telling) for record in document[:100]
    )
    return document if fits else None


def is_short(keys: Collection[str]) -> bool:
    return all(key in keys for key in ("annotation_id", "annotator", "lead_time"))


def read_export(records: Sequence[Json], expected: Collection[str]) -> Table:
    if any(map(is_short, records)):
        return read_tasks(_from_short(records, expected), expected, [_SHORT_NOTE])
    return read_tasks([_as_task(record) for record in records], expected)


def read_csv_export(table: Table, expected: Collection[str]) -> Table:
    """Its cells hold the JSON that JSON-MIN would."""
    columns = {heading: table.column(heading).cells().to_pylist() for heading in table.headings if heading}
    rows = zip(*columns.values(), strict=True)
    return read_export([dict(zip(columns, map(_parsed, row), strict=True)) for row in rows], expected)


def _as_task(record: Json) -> Json:
    """Of a webhook body, only the task and its annotation are kept: the rest holds the project's secrets."""
    task = record["task"] if isinstance(record.get("task"), dict) else {"id": record.get("task")}
    if "action" in record:
        made = record.get("annotation")
        return {**task, "annotations": made if isinstance(made, list) else [made]} if made else {}
    if "result" in record:
        return {**task, "annotations": [record]}
    return record


def _parsed(cell: str) -> Any:
    try:
        return json.loads(cell) if cell.startswith(("[{", '{"')) else cell
    except ValueError, RecursionError:
        return cell


def _from_short(records: Sequence[Json], expected: Collection[str]) -> list[Json]:
    """These mix a task's data with its answers. Plain text is an answer if annotators differ on it."""
    first: dict[str, Json] = {}
    questions = set()
    for record in records:
        earlier = first.setdefault(str(record.get("id")), record)
        for key in record.keys() - SHORT_KEYS:
            named = heading_key(key) in expected
            if named or record[key] != earlier.get(key) or _results(key, record[key], plain=False):
                questions.add(key)
    tasks: list[Json] = []
    for record in records:
        annotation = {
            "id": record.get("annotation_id"),
            "completed_by": record.get("annotator"),
            "created_at": record.get("created_at"),
            "updated_at": record.get("updated_at"),
            "result": [one for key in record if key in questions for one in _results(key, record[key])],
        }
        data = {
            key: value
            for key, value in record.items()
            if key not in SHORT_KEYS and isinstance(value, str | int | float)
        }
        annotations = [annotation] if annotation["result"] else []
        tasks.append({"id": record.get("id"), "data": data, "annotations": annotations})
    return tasks


def _results(question: str, answer: Any, *, plain: bool = True) -> list[Json]:
    if isinstance(answer, dict) and "choices" in answer:
        answer = [answer]
    if isinstance(answer, list) and answer and all(isinstance(value, dict) for value in answer):
        return [{**value, "from_name": question, "type": _kind(value), "value": value} for value in answer]
    if plain and answer not in (None, ""):
        chosen = answer if isinstance(answer, list) else [str(answer)]
        return [{"from_name": question, "type": "choices", "value": {"choices": chosen}}]
    return []


def _kind(value: Json) -> str:
    named = (
        key for key in value if key.endswith("labels") or key in ("choices", "taxonomy", "rating", "number")
    )
    return next(named, None) or next((kind for key, kind in _KINDS.items() if key in value), "other")
