"""Decides who may use each route. A route that names nobody is refused to everybody."""

from collections.abc import Callable
from typing import Any, Literal
from urllib.parse import urlsplit

from flask import abort, current_app, g, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized
from werkzeug.routing import RequestRedirect

from qcmonitor.study.tokens import Scope
from qcmonitor.study.users import Role
from qcmonitor.web.context import is_api, site, study

Who = Role | Scope | Literal["anybody"]

ANYBODY: Literal["anybody"] = "anybody"
SECRET = "sign_in"  # in the cookie
_BEFORE_A_NEW_PASSWORD = ("account.password", "account.change_password", "account.sign_out")


def allow[Handler: Callable[..., Any]](*who: Who) -> Callable[[Handler], Handler]:
    def declare(handler: Handler) -> Handler:
        handler.allowed = frozenset(who)  # type: ignore[attr-defined]
        return handler

    return declare


def guard() -> ResponseReturnValue | None:
    """Runs before every request."""
    g.account = None
    _check_request()
    if isinstance(moved := request.routing_exception, RequestRedirect):
        # Werkzeug's own would name the host and plain HTTP, which behind a TLS proxy is another site.
        return redirect(urlsplit(moved.new_url)._replace(scheme="", netloc="").geturl(), moved.code)
    if request.routing_exception is not None:
        return None
    allowed: frozenset[Who] = getattr(
        current_app.view_functions[str(request.endpoint)], "allowed", frozenset()
    )
    if ANYBODY not in allowed:
        if is_api():
            _check_token(allowed)
        elif refusal := _check_sign_in(allowed):
            return refusal
    if request.method == "POST" and not is_api():
        _check_form()
    return None


def _check_request() -> None:
    # A page elsewhere can point its own name at this machine, but the browser then sends that name.
    if site().hosts and urlsplit(f"//{request.host}").hostname not in site().hosts:
        abort(400, "This server does not answer to that name. Behind a proxy, set `url` under [web].")
    request.max_content_length = site().most_bytes(request.path)
    if (request.content_length or 0) > request.max_content_length:
        abort(413)
    _refuse_nul(*request.args.values())


def _check_token(allowed: frozenset[Who]) -> None:
    """A cookie counts for nothing here, so that the API needs no CSRF token."""
    given = request.authorization
    token = study().token_of(given.token) if given and given.type == "bearer" and given.token else None
    if token is None:
        raise Unauthorized(
            "Send a valid token, as `Authorization: Bearer TOKEN`. `qcmonitor tokens add` makes one.",
            www_authenticate=WWWAuthenticate("bearer"),
        )
    if allowed.isdisjoint(token.scopes):
        abort(403, f"This token may only {' and '.join(token.scopes)}.")
    g.token = token


def _check_sign_in(allowed: frozenset[Who]) -> ResponseReturnValue | None:
    g.account = study().signed_in(session[SECRET]) if SECRET in session else None
    if g.account is None:
        wanted = request.full_path.rstrip("?") if request.method == "GET" else "/"
        ended = session.pop(SECRET, None) and 1
        return redirect(url_for("account.sign_in", next=None if wanted == "/" else wanted, ended=ended), 303)
    if g.account.role not in allowed:
        abort(403, f"This page is not for a {g.account.role}’s account.")
    if g.account.must_change and request.endpoint not in _BEFORE_A_NEW_PASSWORD:
        return redirect(url_for("account.password"), 303)
    return None


def _check_form() -> None:
    try:
        current_app.extensions["csrf"].protect()
    except CSRFError:
        raise CSRFError(
            "This form is out of date, so nothing was done. Reload its page and send it again."
        ) from None
    _refuse_nul(*(text for texts in request.form.listvalues() for text in texts))


def _refuse_nul(*texts: str) -> None:
    if any("\0" in text for text in texts):  # which PostgreSQL cannot store
        abort(400, "The request holds a NUL character. Remove it.")
