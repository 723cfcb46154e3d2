"""Issues audit reports, and hands them out."""

from operator import attrgetter
from pathlib import Path

from flask import Blueprint, Response, abort, request, send_file, url_for
from flask.typing import ResponseReturnValue
from zipstream import ZIP_DEFLATED, ZipStream

from qcmonitor.errors import UserError
from qcmonitor.study.api import Study
from qcmonitor.study.auditing import IssuedReport
from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import account, study
from qcmonitor.web.pages import act, page, typed
from qcmonitor.web.tables import table

routes = Blueprint("reports", __name__, url_prefix="/reports")
# It comes from a folder that others can write to, so it gets no part of this site's origin.
_REPORT_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox allow-downloads"


@routes.get("")
@allow(Role.COORDINATOR, Role.SPONSOR)
def listed() -> ResponseReturnValue:
    shown = table(
        _reports(),
        columns={name: attrgetter(name) for name in ("number", "as_of", "issued_by")},
        default="-number",
        text=attrgetter("issued_by"),
    )
    at_hand = {report.number for report in shown.rows if study().report_files(report)}
    return page("reports", table=shown, at_hand=at_hand)


@routes.post("")
@allow(Role.COORDINATOR)
def issue() -> ResponseReturnValue:
    as_of, start, end = (typed(name) or None for name in ("as_of", "start", "end"))
    named = "named" in request.form

    def make(acting: Study) -> str:
        made = acting.audit(as_of=as_of, start=start, end=end, named=named)
        if made.problems:
            raise UserError(
                " ".join([f"Report {made.report.number} is issued, with a warning.", *made.problems])
            )
        return f"Report {made.report.number} is issued. {made.conclusion}"

    return act("Issuing the audit report", make, back=url_for(".listed"))


@routes.get("/<int:number>/", defaults={"name": "index.html"})
@routes.get("/<int:number>/<path:name>")
@allow(Role.COORDINATOR, Role.SPONSOR)
def file(number: int, name: str) -> ResponseReturnValue:
    path = _files(number).get(name) or abort(404, "The report has no such file.")
    return send_file(path, as_attachment=path.suffix != ".html"), {"Content-Security-Policy": _REPORT_POLICY}


@routes.get("/<int:number>.zip")
@allow(Role.COORDINATOR, Role.SPONSOR)
def bundle(number: int) -> ResponseReturnValue:
    files, folder = _files(number), f"audit-report-{number}"
    archive = ZipStream(compress_type=ZIP_DEFLATED, compress_level=1)
    for name, path in files.items():
        archive.add_path(path, f"{folder}/{name}")
    headers = {"Content-Disposition": f"attachment; filename={folder}.zip"}
    return Response(iter(archive), mimetype="application/zip", headers=headers)


def _reports() -> list[IssuedReport]:
    return study().audit_reports() if account().role is Role.COORDINATOR else study().sponsor_reports()


def _files(number: int) -> dict[str, Path]:
    report = next((report for report in _reports() if report.number == number), None)
    return (report and study().report_files(report)) or abort(404, "There is no such report on the server.")
