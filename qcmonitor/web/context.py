"""What every request can reach: the study, and who is asking."""

from dataclasses import dataclass, field
from typing import cast

from flask import current_app, g, request

from qcmonitor.config.web import Web
from qcmonitor.study.api import Study
from qcmonitor.study.users import Account, Role
from qcmonitor.study.viewing import View
from qcmonitor.web.jobs import Jobs

API = "/api/v1"
MEGABYTE = 1_000_000
API_BYTES = 20 * MEGABYTE
FORM_BYTES = MEGABYTE
UPLOAD = "/labels/preview"


@dataclass(frozen=True)
class Site:
    study: Study  # for reading; what writes goes through `acting_as`
    settings: Web  # as they were at the start
    hosts: tuple[str, ...]  # the names that it answers to; none for any
    jobs: Jobs = field(default_factory=Jobs)

    def most_bytes(self, path: str) -> int:
        """Of a request's body."""
        if path == UPLOAD:
            return self.settings.upload_megabytes * MEGABYTE
        return API_BYTES if path.startswith(API) else FORM_BYTES


def too_large(most_bytes: int) -> str:
    return f"The request is over the limit of {most_bytes // MEGABYTE} MB. Send it in smaller parts."


def site() -> Site:
    return cast(Site, current_app.extensions["qcmonitor"])


def study() -> Study:
    return site().study


def account() -> Account:
    """On a route that needs a sign-in."""
    return cast(Account, g.account)


def view() -> View:
    """Only a coordinator gets real names."""
    if "view" not in g:
        g.view = study().view() if account().role is Role.COORDINATOR else study().sponsor_view()
    return cast(View, g.view)


def is_api() -> bool:
    return request.path.startswith("/api/") or request.path == "/health"
