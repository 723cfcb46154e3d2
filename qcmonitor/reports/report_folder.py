"""Keeps the monitoring report on disk: `index.html` and a page per rater.

A page's first line holds a digest of all that it was made from, and it is drawn again only when that changes.
So is each task on a rater's page. The code that draws is imported only then, since importing it takes longer
than a cycle with nothing to do.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from uuid import uuid4

from pydantic_core import to_json

from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.results import RaterResult, TaskResult
from qcmonitor.monitor.snapshot import Snapshot
from qcmonitor.reports import formats, wording
from qcmonitor.retraining.packs import Pack
from qcmonitor.retraining.roster import Standing
lazy from qcmonitor.monitor.detail import RaterDetail
lazy from qcmonitor.reports.overview import Details, overview
lazy from qcmonitor.reports.rater import section
lazy from qcmonitor.reports.render import render

RATERS = "raters"
_STAMP, _END_OF_PART = "<!-- qcmonitor ", "<!-- end -->"
_DRAWN_PART = re.compile(rf"({_STAMP}\w+ -->\n)(.*?){_END_OF_PART}", re.DOTALL)
_CHECKED_AT = re.compile('(?<=<span id="checked-at">)[^<]*')


def write_report(
    folder: Path,
    snapshot: Snapshot,
    details: Callable[[str], dict[str, RaterDetail]],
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
            _replace(index, _CHECKED_AT.sub(checked_at, _text(index), count=1))
        return index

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


def _write_raters(pages: dict[str, Path], snapshot: Snapshot, details: Details) -> None:
    work: dict[str, list[tuple[TaskResult, RaterResult]]] = defaultdict(list)
    for task in snapshot.tasks:
        for result in task.raters:
            work[result.rater].append((task, result))
    alerts: dict[tuple[str, str], list[Alert]] = defaultdict(list)
    for alert in snapshot.alerts:
        for rater in alert.concerns:
            alerts[alert.task, rater].append(alert)
    settings, stale = snapshot.settings.without_secrets(), {*snapshot.out_of_date, *snapshot.failures}
    for rater, path in pages.items():
        own = sorted(work[rater], key=lambda one: wording.STATES[one[1].state].tone != "alert")
        parts = [_Part(t, result, details[t.name].get(rater), alerts[t.name, rater]) for t, result in own]
        stamps = [part.stamp(settings) for part in parts]
        behind = [task.name for task, _ in own if {task.name, task.task} & stale]
        if _first_line(path) == (stamp := _stamp(stamps, behind)):
            continue
        drawn = dict(_DRAWN_PART.findall(_text(path), len(stamp)))
        sections = [
            f"{mark}{drawn.get(mark) or part.draw(snapshot)}{_END_OF_PART}"
            for mark, part in zip(stamps, parts, strict=True)
        ]
        values = {"rater": rater, "parts": parts, "sections": sections, "behind": behind}
        _replace(path, stamp + _page("rater_page.html.j2", snapshot, "", **values))


type _Detail = RaterDetail | None  # a dataclass would load the name at once


@dataclass(frozen=True)
class _Part:
    """One task on a rater's page."""

    task: TaskResult
    result: RaterResult
    detail: _Detail
    alerts: list[Alert]

    def stamp(self, settings: str) -> str:
        """Anybody's new label moves everybody's rate of false alerts a little, so only its words count."""
        rate = self.result.false_alerts_a_year
        result = vars(self.result) | {"false_alerts_a_year": rate and wording.false_alerts(rate)}
        recoveries = [one for one in self.task.recoveries if one.alert_id in {a.id for a in self.alerts}]
        return _stamp(settings, result, self.detail, self.alerts, recoveries)

    def draw(self, snapshot: Snapshot) -> str:
        shown = section(self.task, self.result, self.detail, self.alerts, snapshot.settings)
        return _page("rater_section.html.j2", snapshot, "", section=shown)


def _page(template: str, snapshot: Snapshot, to_raters: str, **values: object) -> str:
    """`to_raters` leads from the page to the raters' folder."""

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


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _replace(path: Path, text: str) -> None:
    """A reader, or a crash, finds the old page or the new one and never a part."""
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
