"""Uploads a file, previews what it would add, and imports it."""

from contextlib import closing
from operator import attrgetter

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.study.api import Study
from qcmonitor.study.uploads import Preview, Upload
from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import UPLOAD, account, site, study
from qcmonitor.web.pages import act, page, typed
from qcmonitor.web.tables import records, table

routes = Blueprint("labels", __name__)
_LISTED_IMPORTS = 2000  # each webhook is one


@routes.get("/labels")
@allow(Role.COORDINATOR)
def imports() -> ResponseReturnValue:
    if preview := _preview(request.args.get("job", "")):
        return page("preview", found=preview.found, contents=records(preview.contents))
    shown = table(
        records(study().imports(latest=_LISTED_IMPORTS)),
        columns={name: attrgetter(name) for name in ("id", "name", "actor", "stored", "known")},
        default="-id",
        filters={"by": attrgetter("actor")},
        text=attrgetter("name"),
    )
    return page(
        "labels", table=shown, most_imports=_LISTED_IMPORTS, most_megabytes=site().settings.upload_megabytes
    )


@routes.post(UPLOAD)
@allow(Role.COORDINATOR)
def preview() -> ResponseReturnValue:
    file = request.files.get("file") or abort(400, "Choose a file first.")
    how = {name: typed(name) or None for name in ("source", "rater", "labelled_at")}
    upload = Upload(file.filename or "", file.stream, **how)

    def try_out(acting: Study) -> Preview:
        try:
            return acting.preview_upload(upload)
        except Exception:
            upload.close()
            raise

    return act(f"Checking {upload.path.name}", try_out, back=url_for(".imports"), holding=closing(upload))


@routes.post("/labels/import")
@allow(Role.COORDINATOR)
def confirm() -> ResponseReturnValue:
    chosen = _preview(typed("preview"), even_if_used=True) or abort(
        410, "This preview has lapsed, and nothing was imported. Upload the file again."
    )

    def store(acting: Study) -> str:
        imported = acting.import_upload(chosen.upload)
        chosen.upload.close()
        return f"{imported.summary} The next cycle takes them into account."

    return act(f"Importing {chosen.found.name}", store, back=url_for(".imports"))


@routes.post("/labels/discard")
@allow(Role.COORDINATOR)
def discard() -> ResponseReturnValue:
    if chosen := _preview(typed("preview")):
        chosen.upload.close()
    return act("Discarding", lambda _: "The upload is discarded.", back=url_for(".imports"))


def _preview(job_id: str, *, even_if_used: bool = False) -> Preview | None:
    job = site().jobs.find(job_id, account().name)
    found = job and job.outcome
    return found if isinstance(found, Preview) and (even_if_used or found.upload.path.exists()) else None
