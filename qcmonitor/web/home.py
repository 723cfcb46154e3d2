"""Where each role starts, the progress of a job, and the style sheet."""

from functools import cache
from importlib.resources import files

from flask import Blueprint, Response, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.study.users import Role
from qcmonitor.web.access import ANYBODY, allow
from qcmonitor.web.context import account, site
from qcmonitor.web.pages import after, page

routes = Blueprint("home", __name__)


@routes.get("/")
@allow(*Role)
def start() -> ResponseReturnValue:
    return redirect(url_for("own.trend" if account().role is Role.RATER else "monitoring.overview"), 303)


@routes.get("/jobs/<job_id>")
@allow(Role.COORDINATOR, Role.RATER)
def progress(job_id: str) -> ResponseReturnValue:
    job = site().jobs.find(job_id, account().name) or abort(
        404, "The server no longer knows of this job, and may have been restarted. Check whether it was done."
    )
    if job.done.is_set():
        return redirect(after(job), 303)
    return page("progress", running=job), {"Refresh": "1"}


@routes.get("/style.css")
@allow(ANYBODY)
def style() -> ResponseReturnValue:
    response = Response(_style_sheet(), mimetype="text/css", headers={"Cache-Control": "no-cache"})
    response.add_etag()
    return response.make_conditional(request)


@cache
def _style_sheet() -> bytes:
    """The report's, and then what the application adds."""
    folder = files("qcmonitor.templates")
    return (folder / "style.css").read_bytes() + (folder / "web" / "application.css").read_bytes()
