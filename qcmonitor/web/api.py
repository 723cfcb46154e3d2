"""The HTTP API, for programs that hold a token."""

import io
import json
import re
from contextlib import closing
from dataclasses import asdict
from typing import Any

from flask import Blueprint, Response, abort, g, request
from pydantic_core import to_json

from qcmonitor.study.api import Study
from qcmonitor.study.importing import Imported
from qcmonitor.study.tokens import Scope
from qcmonitor.study.uploads import Upload
from qcmonitor.web.access import ANYBODY, allow
from qcmonitor.web.context import API, study
from qcmonitor.web.openapi import description

routes = Blueprint("api", __name__)
_POSTED = "labels.json"  # in the list of imports


@routes.get("/health")
@allow(ANYBODY)
def health() -> Response:
    """Answers only if the settings and the database can be read."""
    study().accounts()
    return answer({"status": "ok"})


@routes.get(f"{API}/openapi.json")
@allow(ANYBODY)
def openapi() -> Response:
    return answer(description() | {"servers": [{"url": request.script_root or "/"}]})


@routes.get(f"{API}/status")
@allow(Scope.READ)
def status() -> Response:
    _options()
    return answer(study().snapshot(ended_alerts=False).document())


@routes.get(f"{API}/alerts")
@allow(Scope.READ)
def alerts() -> Response:
    _options("all")
    return answer(study().alert_records(include_ended=_flag("all")))


@routes.post(f"{API}/labels")
@allow(Scope.POST)
def post_labels() -> Response:
    """The body is read as a JSON file would be, so that the two can never differ."""
    _options("source", "dry_run")
    if re.fullmatch(rb"\s*\[\s*\]\s*", body := _body()):  # a client that posts on a timer has nothing new
        return _receipt(Imported(None, _POSTED, None, 0, 0, 0, 0, ()))
    with closing(Upload(_POSTED, io.BytesIO(body), source=request.args.get("source"))) as upload:
        return _receipt(_acting().import_upload(upload, dry_run=_flag("dry_run")))


@routes.post(f"{API}/webhooks/label-studio")
@allow(Scope.POST)
def label_studio() -> Response:
    _options("source")
    try:
        event = json.loads(_body())
    except ValueError, RecursionError:
        abort(400, "The body is not valid JSON.")
    imported = _acting().import_webhook(event, source=request.args.get("source"))
    return _receipt(imported) if imported else answer({"ignored": "The event holds no answer."})


def answer(document: Any, code: int = 200) -> Response:
    return Response(to_json(document, inf_nan_mode="null"), code, mimetype="application/json")


def _receipt(imported: Imported) -> Response:
    return answer(asdict(imported))


def _acting() -> Study:
    return study().acting_as(g.token.actor)


def _body() -> bytes:
    if not request.is_json:
        abort(415, "Send JSON, with `Content-Type: application/json`.")
    return request.get_data()


def _options(*known: str) -> None:
    """A misspelt `dry_run` must not store anything."""
    for name in request.args.keys() - set(known):
        abort(400, f"There is no option {name!r}. This takes {' and '.join(known) or 'none'}.")


def _flag(name: str) -> bool:
    if (given := request.args.get(name, "false").lower()) not in ("true", "false", "1", "0"):
        abort(400, f"Give {name}=true or {name}=false.")
    return given in ("true", "1")
