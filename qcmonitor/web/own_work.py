"""A rater's own pages. They take no name from the request, so there is none to change."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import account, study
from qcmonitor.web.pages import csv_download, page
from qcmonitor.web.samples import worklist_table

routes = Blueprint("own", __name__, url_prefix="/my")


@routes.get("/trend")
@allow(Role.RATER)
def trend() -> ResponseReturnValue:
    name = account().name
    return page(
        "own_trend",
        sections=study().own_trends(name),
        waiting=[pack for pack in study().own_packs(name) if not pack.ending],
        to_read=len(study().own_worklist(name)),
    )


@routes.get("/worklist")
@allow(Role.RATER)
def worklist() -> ResponseReturnValue:
    lines = study().own_worklist(account().name)
    return page("own_worklist", table=worklist_table(lines), columns=list(lines))


@routes.get("/worklist.csv")
@allow(Role.RATER)
def worklist_file() -> ResponseReturnValue:
    return csv_download(study().own_worklist(account().name), "worklist.csv")


@routes.get("/packs")
@allow(Role.RATER)
def packs() -> ResponseReturnValue:
    return page("own_packs", packs=study().own_packs(account().name))
