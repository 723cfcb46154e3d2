"""The steps of issuing an audit report. It appears whole, with its record in the trail, or not at all."""

import shutil
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from qcmonitor.audit import bundle
from qcmonitor.audit.gathering import Gathering
from qcmonitor.audit.pseudonyms import Pseudonyms
from qcmonitor.audit.record_sheets import record_sheets, trail_sheet
from qcmonitor.audit.scope import Period, Scope
from qcmonitor.audit.settings_history import known_by, load_versions
from qcmonitor.audit.software import software
from qcmonitor.errors import UserError
from qcmonitor.monitor.cycle import record_settings
from qcmonitor.reports.audit import AuditPage
from qcmonitor.store.auditing import add_issued_report, issued_reports, trail_entries
from qcmonitor.store.chain import head, last_entry_at
from qcmonitor.store.cycle_log import chain_cycles
from qcmonitor.study.auditing import REPORTS
from qcmonitor.times import microseconds, moment
lazy from qcmonitor.study.auditing import Auditing


def issue(
    study: Auditing, folder: Path | None, as_of: datetime | None, period: Period, named: bool, reason: str
) -> tuple[int, str, list[str]]:
    """Returns the report's number, its conclusion and what `verify` found."""
    parent = study.folder / REPORTS if folder is None else folder if folder.exists() else folder.parent
    draft = parent / f".draft-{uuid4().hex}"
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise UserError(
            f"Nothing can be written in {parent}: {error.strerror}. Name another folder."
        ) from None
    try:
        problems = study.verify().problems
        try:
            record_settings(study.database, study.settings, actor=study.actor, reason=reason.strip())
            chain_cycles(study.database, actor=study.actor)
            gathered, pseudonyms, last = _gather(study, draft, as_of, period, named)
            page = _write_tables(study, draft, gathered, pseudonyms, problems)
        except Exception as error:
            if not problems or isinstance(error, OSError):
                raise
            raise UserError(
                f"The history is too damaged to report on. {problems[0]} Restore a backup."
            ) from None
        scope, files = gathered.dossier.scope, bundle.digests(draft)
        with study.database.recording("audit report", actor=study.actor) as entry:
            manifest = bundle.Manifest(
                report=entry.next_id(issued_reports),
                study=page.dossier.settings.name,
                issued_at=moment(entry.at),
                issued_by=pseudonyms.actor(study.actor),
                as_of=scope.as_of,
                period=period,
                named=named,
                head=last,
                software=software(entry.connection),
            )
            (draft / bundle.PAGE).write_text(page.html(manifest), encoding="utf-8")
            manifest.files = {bundle.PAGE: bundle.digest(draft / bundle.PAGE)} | files
            (draft / bundle.MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
            folder = (
                folder
                or parent
                / f"{manifest.report:03}-{manifest.issued_at.astimezone(study.settings.zone):%Y-%m-%d}"
            )
            add_issued_report(
                entry,
                folder=(
                    folder.relative_to(study.folder) if folder.is_relative_to(study.folder) else folder
                ).as_posix(),
                manifest=bundle.digest(draft / bundle.MANIFEST),
                scope=scope.model_dump_json(),
                figures=gathered.published.model_dump_json(),
            )
            _publish(draft, folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return manifest.report, page.summary.conclusion, problems


def _gather(
    study: Auditing, draft: Path, as_of: datetime | None, period: Period, named: bool
) -> tuple[Gathering, Pseudonyms, bundle.Head]:
    study.pseudonyms()  # stores their key before the head is read, which guessed names then cannot give
    with study.database.reading() as connection:
        last = head(connection)
        assert last is not None
        now = max(study.now(), moment(last.recorded_at))
        as_of = min(as_of or now, now)
        scope = Scope(
            as_of=as_of, up_to=last_entry_at(connection, microseconds(as_of)), period=period, named=named
        )
        versions = known_by(load_versions(connection), scope.up_to)
        pseudonyms = study._pseudonyms(versions[-1].settings, named=named)
        gathered = Gathering(connection, scope, versions, pseudonyms, draft)
        gathered.gather(study.progress)
        trail = trail_sheet(trail_entries(connection, up_to=scope.up_to), pseudonyms)
    bundle.add_to_sheet(draft, "trail", trail)
    return gathered, pseudonyms, bundle.Head(entry=last.id, hash=last.hash)


def _write_tables(
    study: Auditing, draft: Path, gathered: Gathering, pseudonyms: Pseudonyms, problems: list[str]
) -> AuditPage:
    dossier = pseudonyms.apply(gathered.dossier)
    for name, rows in record_sheets(dossier).items():
        bundle.add_to_sheet(draft, name, rows)
    study.progress("Drawing the report")
    return AuditPage.of(dossier, [pseudonyms.text(problem) for problem in problems])


def _publish(draft: Path, folder: Path) -> None:
    if not folder.exists():
        draft.rename(folder)
    elif any(path != draft for path in folder.iterdir()):
        raise UserError(f"{folder} is not empty, and an issued report is never overwritten. Move it away.")
    else:  # it may be somebody's working folder or a mount point, so it stays
        for path in sorted(draft.iterdir()):  # the manifest comes last
            shutil.move(path, folder / path.name)
