"""Fills a page's template, and turns a form into a job."""

import io
import secrets
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import urlencode

import pandas as pd
from flask import Response, g, redirect, request, send_file, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf

from qcmonitor.reports import wording
from qcmonitor.reports.render import render
from qcmonitor.reports.report_folder import slug
from qcmonitor.sources.spreadsheet import write_csv
from qcmonitor.study.api import Study
from qcmonitor.study.users import Role
from qcmonitor.web.command_advice import for_a_page
from qcmonitor.web.context import account, site, study, view
from qcmonitor.web.jobs import Job

_PATIENCE_SECONDS = 1.0  # a job that takes longer gets a page that shows its progress


def page(name: str, /, **values: Any) -> str:
    """A page of the study, for whoever is signed in."""
    settings = view().snapshot.settings if account().role is Role.SPONSOR else study().settings
    job = site().jobs.find(request.args.get("job", ""), account().name)
    return bare_page(
        name,
        settings=settings,
        zone=settings.zone,
        words=wording,
        anchor=slug,
        link=lambda rater, task: url_for("monitoring.rater", name=rater, task=task),
        job=job if job and job.done.is_set() else None,
        typed=job.form if job and job.error else {},
        **values,
    )


def bare_page(name: str, /, **values: Any) -> str:
    """One that says nothing of the study, not even its name."""
    values = {"settings": None, "job": None} | values
    return render(
        f"web/{name}.html.j2",
        **values,
        account=g.get("account"),
        url_for=url_for,
        query=request.args,
        with_query=with_query,
        for_a_page=for_a_page,
        csrf_token=generate_csrf,
        once=secrets.token_urlsafe(9),
    )


def act(
    title: str,
    work: Callable[[Study], object],
    *,
    back: str,
    holding: AbstractContextManager[object] | None = None,
) -> ResponseReturnValue:
    """Does `work` under the signed-in name. `back` then shows the sentence that it returns, or its error."""
    form = {name: value for name, value in request.form.items() if name != "csrf_token"}
    job = Job(account().name, title, back, form)
    if holding:
        job.held.enter_context(holding)
    acting = study().acting_as(job.owner, job.tell)
    job = site().jobs.start(job, lambda: work(acting))
    job.done.wait(_PATIENCE_SECONDS)
    return redirect(after(job) if job.done.is_set() else url_for("home.progress", job_id=job.id), 303)


def after(job: Job) -> str:
    return f"{job.back}{'&' if '?' in job.back else '?'}job={job.id}"


def typed(name: str) -> str:
    return request.form.get(name, "").strip()


def csv_download(frame: pd.DataFrame, name: str) -> Response:
    content = io.BytesIO()
    content.write("\N{BYTE ORDER MARK}".encode())  # or else Excel reads it in the system's own encoding
    write_csv(frame, content)
    content.seek(0)
    return send_file(content, "text/csv", as_attachment=True, download_name=name)


def with_query(**changes: object) -> str:
    """This page's address, with some of its query changed. None takes a part out."""
    query = {**request.args, "job": None, **changes}
    return "?" + urlencode({name: value for name, value in query.items() if value is not None})
