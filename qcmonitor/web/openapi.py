"""The OpenAPI description. The shapes of the answers come from the classes that are sent."""

from datetime import datetime
from functools import cache
from typing import Any

from pydantic import BaseModel, TypeAdapter

from qcmonitor import __version__
from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.results import RaterResult, Remark
from qcmonitor.roles import Purpose, Tier
from qcmonitor.study.importing import Imported
from qcmonitor.web.context import API, API_BYTES, MEGABYTE

Json = dict[str, Any]


class TaskRemark(Remark):
    task: str


class Status(BaseModel):
    """What the last cycle found."""

    name: str
    labels: int
    last_cycle_at: datetime | None
    open_alerts: int
    failures: dict[str, str]
    out_of_date: list[str]
    remarks: list[TaskRemark]
    raters: list[RaterResult]


class Ignored(BaseModel):
    ignored: str


class Health(BaseModel):
    status: str


class Error(BaseModel):
    error: str


_TEXT = {"type": "string"}
_LABEL = {
    "type": "object",
    "required": ["item", "task", "rater", "value", "labelled_at"],
    "properties": {
        **dict.fromkeys(("item", "task", "rater", "subject", "condition"), _TEXT),
        "value": {
            "type": ["string", "number", "array", "null"],
            "description": "A category, a measurement, a list of options, or a mask's path within masks/.",
        },
        "labelled_at": _TEXT | {"description": "ISO 8601. A time without a zone is in the study's."},
        "tier": {"enum": [tier.word for tier in Tier]},
        "purpose": {"enum": [purpose.name.lower() for purpose in Purpose]},
        "probability": {"type": "number", "exclusiveMinimum": 0, "maximum": 1},
        "reading": {"enum": ["blind", "assisted"]},
        "gold": {"type": "boolean"},
    },
}
_ERRORS = {
    "400": "An option or the request itself is malformed.",
    "401": "The token is missing, unknown or revoked.",
    "403": "The token lacks the scope.",
    "413": f"The body is over {API_BYTES // MEGABYTE} MB.",
    "415": "The body is not sent as JSON.",
    "422": "The labels were refused, and none was stored.",
    "503": "The study cannot be read just now. The same request may be sent again.",
}


@cache
def description() -> Json:
    kinds = [Status, Alert, Imported, Ignored, Health, Error]
    _, found = TypeAdapter.json_schemas(
        [(kind, "serialization", TypeAdapter(kind)) for kind in kinds],
        ref_template="#/components/schemas/{model}",
    )
    source = _option("source", "string", "The [sources.NAME] table to read it by, where several fit.")
    paths = {
        f"{API}/labels": _posting(
            "postLabels",
            "Store all of these labels, or none. Those already stored are only counted.",
            {"type": "array", "items": _ref("Label")},
            _ref("Imported"),
            [source, _option("dry_run", "boolean", "Check and count, but store nothing.")],
        ),
        f"{API}/webhooks/label-studio": _posting(
            "receiveLabelStudioEvent",
            "Store the answers in one of Label Studio's webhook events.",
            {"type": "object", "required": ["action"]},
            {"oneOf": [_ref("Imported"), _ref("Ignored")]},
            [source],
        ),
        f"{API}/status": _reading("getStatus", "Each rater's state and reliability.", _ref("Status"), []),
        f"{API}/alerts": _reading(
            "listAlerts",
            "The alerts that are neither closed nor dismissed.",
            {"type": "array", "items": _ref("Alert")},
            [_option("all", "boolean", "Also those that have ended.")],
        ),
        "/health": {
            "get": _operation("getHealth", "Whether the study can be read.", _ref("Health"), ["503"])
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "qcmonitor", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": found["$defs"] | {"Label": _LABEL},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _reading(name: str, summary: str, result: Json, options: list[Json]) -> Json:
    operation = _operation(name, summary, result, ["400", "401", "403", "503"])
    return {"get": operation | {"parameters": options, "security": [{"token": ["read"]}]}}


def _posting(name: str, summary: str, body: Json, result: Json, options: list[Json]) -> Json:
    sent = {"parameters": options, "requestBody": {"required": True, **_content(body)}}
    return {
        "post": _operation(name, summary, result, list(_ERRORS)) | sent | {"security": [{"token": ["post"]}]}
    }


def _operation(name: str, summary: str, result: Json, errors: list[str]) -> Json:
    failures = {code: {"description": _ERRORS[code], **_content(_ref("Error"))} for code in errors}
    responses = {"200": {"description": "Done.", **_content(result)}, **failures}
    return {"operationId": name, "summary": summary, "responses": responses}


def _option(name: str, kind: str, meaning: str) -> Json:
    return {"name": name, "in": "query", "schema": {"type": kind}, "description": meaning}


def _content(schema: Json) -> Json:
    return {"content": {"application/json": {"schema": schema}}}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}
