"""Turns whatever goes wrong into a page or a JSON answer that gives nothing away."""

import logging
from http import HTTPStatus

from flask import Response, g, request
from werkzeug.exceptions import HTTPException

from qcmonitor.errors import UserError
from qcmonitor.store.database import DatabaseUnavailableError
from qcmonitor.study.users import Role
from qcmonitor.web.api import answer
from qcmonitor.web.command_advice import for_the_api
from qcmonitor.web.context import is_api, site, too_large
from qcmonitor.web.pages import bare_page

_log = logging.getLogger(__name__)
_UNAVAILABLE = "The study cannot be read just now. Try again shortly; the server’s log says why."
_TITLES = {403: "Not for this account", 404: "Not found", 500: "A fault", 503: "Not available"}
_FAULT = "A fault in qcmonitor stopped this request. The server’s log has the details; please report it."


def respond(error: Exception) -> Response:
    code, message = _explained(error)
    if is_api():
        response = answer({"error": for_the_api(message)}, code)
    else:
        title = _TITLES.get(code, "That could not be done")
        response = Response(bare_page("error", title=title, message=message), code)
    if isinstance(error, HTTPException):  # such as Allow and WWW-Authenticate
        response.headers.update([header for header in error.get_headers() if header[0] != "Content-Type"])
    return response


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        if error.code == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
            return error.code, too_large(site().most_bytes(request.path))
        if error is request.routing_exception and error.code == HTTPStatus.NOT_FOUND:
            return error.code, "There is nothing at this address."
        return error.code or 500, error.description or ""
    if not isinstance(error, UserError):
        _log.error("%s failed", request.endpoint, exc_info=error)
        return 500, _FAULT
    # A message can quote study.toml, a rater or an item, so it is only for those who may see them all.
    trusted = "token" in g or (g.get("account") and g.account.role is Role.COORDINATOR)
    if trusted and not isinstance(error, DatabaseUnavailableError):
        if "token" in g:  # a webhook's sender shows the answer to nobody
            _log.warning("Refused labels from %s: %s", g.token.actor, error)
        return 422, str(error)
    _log.error("%s", error)
    return 503, str(error) if trusted else _UNAVAILABLE
