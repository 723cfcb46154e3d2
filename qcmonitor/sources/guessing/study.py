"""A study's tasks, sources and raters, drafted from the files that it will import."""

from collections.abc import Sequence
from pathlib import Path

from qcmonitor.errors import UserError
from qcmonitor.sources.files import Opened
from qcmonitor.sources.guessing.completing import complete_source
from qcmonitor.sources.guessing.drafts import Draft
from qcmonitor.sources.guessing.evidence import Evidence, gather_evidence
from qcmonitor.sources.guessing.groups import group_files
from qcmonitor.sources.guessing.raters import guess_raters
from qcmonitor.sources.guessing.tasks import guess_task, unit_in_heading


def draft_from(paths: Sequence[Path], encoding: str | None) -> tuple[Draft, dict[Path, Opened]]:
    """Also returns the files that hold labels, which leaves out a data dictionary."""
    draft = Draft()
    groups = group_files(paths, encoding)
    if not groups:
        raise UserError("A data dictionary holds no labels. Give --from the exported data as well.")
    evidence: dict[str, Evidence] = {}
    for group in groups:
        gather_evidence(group, evidence)
    for name, found in evidence.items():
        unit = max(found.units, key=found.units.__getitem__, default=unit_in_heading(name))
        if task := found.declared or guess_task(found.cells, kind=found.kind, unit=unit):
            draft.tasks[name] = task
    if not draft.tasks:
        first = groups[0].files[0]
        columns = (
            f" Its columns are {first.table().describe_headings()}." if first.opened.format == "table" else ""
        )
        raise UserError(
            f"{first.path.name}: it has no answers that could be scored.{columns} "
            "Run `qcmonitor init DIR` without --from, and describe the file under [sources]."
        )
    for group in groups:
        complete_source(group, groups, draft)
    guess_raters(
        [(file.opened, file.table(one.source), one.source) for one in groups for file in one.files], draft
    )
    return draft, {file.path: file.opened for group in groups for file in group.files}
