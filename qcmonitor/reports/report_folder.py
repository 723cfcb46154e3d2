"""Keeps the monitoring report on disk: `index.html` and a page per rater.

A page's first line holds a digest of all that it was made from, and it is drawn again only when that changes.
What draws is imported only then, since importing it takes longer than a cycle with nothing to do.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from pydantic_core import to_json

from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.results import RaterResult, TaskResult
from qcmonitor.monitor.snapshot import Snapshot
from qcmonitor.reports import formats, wording
from qcmonitor.retraining.packs import Pack
from qcmonitor.retraining.roster import Standing

if TYPE_CHECKING:
    from qcmonitor.monitor.detail import RaterDetail
    from qcmonitor.reports.overview import Details

RATERS = "raters"
_STAMP = "<!-- qcmonitor page "
_CHECKED_AT = re.compile('(?<=<span id="checked-at">)[^<]*')


def write_report(
    folder: Path,
    snapshot: Snapshot,
    details: Callable[[str], dict[str, "RaterDetail"]],
    packs: Sequence[Pack],
    roster: Sequence[Standing],
    *,
    details_version: object,
) -> Path:
    """Returns the path of `index.html`.

    `details` gives each rater's plots for a `TaskResult.name`, and `details_version` changes when they do.
    """
    index, settings = folder / "index.html", snapshot.settings
    pages = {result.rater: folder / RATERS / f"{slug(result.rater)}.html" for result in snapshot.raters}
    findings = vars(snapshot) | {"last_cycle_at": None, "settings": settings.without_secrets()}
    stamp = _stamp(findings, details_version, packs, roster)
    if _first_line(index) == stamp and all(path.is_file() for path in pages.values()):
        if snapshot.last_cycle_at:
            checked_at = formats.date_and_time(snapshot.last_cycle_at, settings.zone)
            _replace(index, _CHECKED_AT.sub(checked_at, index.read_text(encoding="utf-8"), count=1))
        return index

    from qcmonitor.reports.overview import overview

    (folder / RATERS).mkdir(parents=True, exist_ok=True)
    loaded = {task.name: details(task.name) for task in snapshot.tasks}
    _write_raters(pages, snapshot, loaded)
    view = overview(snapshot, loaded)
    _replace(
        index, stamp + _page("index.html.j2", snapshot, f"{RATERS}/", view=view, packs=packs, roster=roster)
    )
    for path in set((folder / RATERS).glob("*.html")) - set(pages.values()):
        if _first_line(path).startswith(_STAMP):
            path.unlink(missing_ok=True)
    return index


@cache
def slug(name: str) -> str:
    """A name for a file or an anchor, safe on every system. Its hash keeps `Ann` apart from `ann`."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    readable = "-".join(re.findall("[a-z0-9]+", letters))[:40]
    return f"{readable}-{sha256(name.encode()).hexdigest()[:12]}".lstrip("-")


def _write_raters(pages: dict[str, Path], snapshot: Snapshot, details: "Details") -> None:
    from qcmonitor.reports.rater import section

    work: dict[str, list[tuple[TaskResult, RaterResult]]] = defaultdict(list)
    for task in snapshot.tasks:
        for result in task.raters:
            work[result.rater].append((task, result))
    alerts: dict[tuple[str, str], list[Alert]] = defaultdict(list)
    for alert in snapshot.alerts:
        for rater in alert.concerns:
            alerts[alert.task, rater].append(alert)
    settings = snapshot.settings
    shared = settings.without_secrets()
    for rater, path in pages.items():
        parts = [(t, r, details[t.name].get(rater), alerts[t.name, rater]) for t, r in work[rater]]
        behind = [
            t.name for t, _ in work[rater] if {t.name, t.task} & {*snapshot.out_of_date, *snapshot.failures}
        ]
        stamp = _stamp(shared, behind, [own for _, *own in parts])
        if _first_line(path) != stamp:
            sections = [section(*part, settings) for part in parts]
            sections.sort(key=lambda shown: wording.STATES[shown.result.state].tone != "alert")
            page = _page("rater_page.html.j2", snapshot, "", rater=rater, sections=sections, behind=behind)
            _replace(path, stamp + page)


def _page(template: str, snapshot: Snapshot, to_raters: str, **values: object) -> str:
    """`to_raters` leads from the page to the raters' folder."""
    from qcmonitor.reports.render import render

    def link(rater: str, task: str | None) -> str:
        return f"{to_raters}{slug(rater)}.html" + (f"#{slug(task)}" if task else "")

    settings = snapshot.settings
    return render(
        template,
        zone=settings.zone,
        settings=settings,
        link=link,
        task_link=lambda task: f"#{slug(task)}",
        anchor=slug,
        words=wording,
        **values,
    )


def _stamp(*sources: object) -> str:
    return f"{_STAMP}{sha256(to_json([_program_digest(), sources])).hexdigest()} -->\n"


@cache
def _program_digest() -> str:
    """Changes with the code that draws pages, so that an upgrade redraws them all."""
    sources = [
        file for package in ("reports", "templates") for file in files(f"qcmonitor.{package}").iterdir()
    ]
    return sha256(b"".join(sorted(file.read_bytes() for file in sources if file.is_file()))).hexdigest()


def _first_line(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as page:
        return page.readline(200)


def _replace(path: Path, text: str) -> None:
    """A reader, or a crash, finds the old page or the new one and never a part."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
