"""Signing in and out, and changing one's password."""

import re

from flask import Blueprint, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.errors import UserError
from qcmonitor.study.signing_in import ThrottledError, WrongPasswordError
from qcmonitor.study.users import SHORTEST_PASSWORD, Role
from qcmonitor.web.access import ANYBODY, SECRET, allow
from qcmonitor.web.context import account, study
from qcmonitor.web.pages import bare_page, typed

routes = Blueprint("account", __name__)
# A path of this site. Browsers take "//host" and "/\host" for other sites, and skip tabs and line breaks.
_OWN_PATH = re.compile(r"/(?!/)[^\\\x00-\x20\x7f]*")


@routes.get("/sign-in")
@allow(ANYBODY)
def sign_in() -> ResponseReturnValue:
    return _sign_in_page()


@routes.post("/sign-in")
@allow(ANYBODY)
def check_password() -> ResponseReturnValue:
    try:
        secret = study().sign_in(typed("name"), request.form.get("password", ""), address=_address())
    except (ThrottledError, WrongPasswordError) as error:
        return _sign_in_page(str(error)), 429 if isinstance(error, ThrottledError) else 400
    _remember(secret)
    wanted = request.args.get("next", "")
    return redirect(request.script_root + (wanted if _OWN_PATH.fullmatch(wanted) else "/"), 303)


@routes.post("/sign-out")
@allow(*Role)
def sign_out() -> ResponseReturnValue:
    study().sign_out(session[SECRET])
    session.clear()
    return redirect(url_for(".sign_in"), 303)


@routes.get("/password")
@allow(*Role)
def password() -> ResponseReturnValue:
    return _password_page()


@routes.post("/password")
@allow(*Role)
def change_password() -> ResponseReturnValue:
    current, new, again = (request.form.get(name, "") for name in ("current", "new", "again"))
    if new != again:
        return _password_page("The two new passwords differ. Type them again."), 400
    try:
        _remember(study().change_password(account().name, current, new, address=_address()))
    except WrongPasswordError:
        return _password_page("The current password is wrong."), 400
    except UserError as error:
        return _password_page(str(error)), 400
    return redirect(url_for("home.start") if account().must_change else url_for(".password", changed=1), 303)


def _sign_in_page(error: str | None = None) -> str:
    return bare_page("sign_in", error=error, name=typed("name"), any_account=bool(study().accounts()))


def _password_page(error: str | None = None) -> str:
    return bare_page("password", error=error, shortest=SHORTEST_PASSWORD)


def _remember(secret: str) -> None:
    session.clear()  # and with it the token of any form from before
    session[SECRET] = secret


def _address() -> str:
    return request.remote_addr or ""
