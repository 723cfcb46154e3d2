"""Puts the application together."""

from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Flask, Response
from flask_wtf import CSRFProtect

from qcmonitor.study.api import Study
from qcmonitor.web import (
    account,
    alerts,
    api,
    errors,
    home,
    items,
    labels,
    monitoring,
    own_work,
    reports,
    samples,
    training,
)
from qcmonitor.web.access import guard
from qcmonitor.web.context import Site

LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    # No script runs. Plots are data URIs, and the cells of a confusion matrix carry their own shade.
    "Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'self'; "
    "style-src-attr 'unsafe-inline'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


def create_app(study: Study, *, host: str = LOOPBACK) -> Flask:
    """`host` is the address on which it will listen."""
    web = study.settings.web
    url = urlsplit(web.url or "")
    hosts = (LOOPBACK, "localhost", "::1", host.lower(), *filter(None, [url.hostname]))
    app = Flask(__name__, static_folder=None, template_folder=None)
    app.extensions["qcmonitor"] = Site(study, web, hosts if web.url or is_loopback(host) else ())
    app.config.update(
        SECRET_KEY=study.cookie_key(),
        # Browsers share cookies between ports, so each study on a machine needs a name of its own.
        SESSION_COOKIE_NAME=f"qcmonitor-{sha256(bytes(study.folder)).hexdigest()[:8]}",
        SESSION_COOKIE_PATH=url.path or "/",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=url.scheme == "https",
        WTF_CSRF_TIME_LIMIT=None,  # a form lasts as long as its sign-in
        WTF_CSRF_CHECK_DEFAULT=False,  # `guard` checks, once it knows who is asking and how much they send
        WTF_CSRF_SSL_STRICT=False,  # it needs a referrer, which no page sends
        PROVIDE_AUTOMATIC_OPTIONS=False,
    )
    CSRFProtect(app)
    for module in (
        account,
        alerts,
        api,
        home,
        items,
        labels,
        monitoring,
        own_work,
        reports,
        samples,
        training,
    ):
        app.register_blueprint(module.routes)
    app.before_request(guard)
    app.register_error_handler(Exception, errors.respond)

    @app.after_request
    def protect(response: Response) -> Response:
        if response.mimetype != "text/css":
            response.headers.remove("Cache-Control")  # `send_file` would let a download be kept
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if url.scheme == "https":
            response.headers["Strict-Transport-Security"] = "max-age=31536000"
        return response

    return app


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
