"""What each role may see of a study: everything, everything under pseudonyms, or only their own work."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import Any, cast
from weakref import ref

from sqlalchemy import Connection
lazy import pandas as pd

from qcmonitor.config import Settings
from qcmonitor.config.settings import name_key
from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.results import CHARTED_KINDS, RaterResult, TaskResult
from qcmonitor.monitor.snapshot import Snapshot, current_fingerprints, load_snapshot
from qcmonitor.retraining.packs import Pack
from qcmonitor.roles import Tier
from qcmonitor.store.auditing import last_entry_but_imports
from qcmonitor.store.labels import count_labels
from qcmonitor.store.results import fingerprints, last_changes, logged_cycles, stored_details
from qcmonitor.study.auditing import Auditing, IssuedReport
from qcmonitor.study.health import Health
from qcmonitor.study.memo import Memo
lazy from qcmonitor.audit.bundle import MANIFEST, Manifest
lazy from qcmonitor.audit.pseudonyms import Pseudonyms
lazy from qcmonitor.monitor.detail import RaterDetail
lazy from qcmonitor.reports.overview import Overview, overview
lazy from qcmonitor.reports.rater import Section, section

ByRater = dict[str, "RaterDetail"]
Work = tuple[TaskResult, RaterResult]  # one rater's, on one task

# Other remarks, and the reasons for failures, can quote a file's path or an answer as it was typed.
_REMARKS_FOR_SPONSORS = ("case_mix", "worse_than_team")
_FAILURE_FOR_SPONSORS = "The coordinator can see why."


@dataclass(frozen=True, eq=False)
class View:
    """The last cycle's results, with all that their plots are drawn from.

    It outlasts imports, which can come every second, so `Study.label_count` has the number of labels now.
    """

    snapshot: Snapshot
    details: Mapping[str, ByRater]  # by task

    @cached_property
    def overview(self) -> Overview:
        return overview(self.snapshot, self.details)

    @cached_property
    def _work(self) -> dict[str, list[Work]]:
        found = defaultdict(list)
        for task in self.snapshot.tasks:
            for result in task.raters:
                found[self._person(result.rater)].append((task, result))
        return found

    def _person(self, name: str) -> str:
        return name_key(self.snapshot.settings.person(name))

    def work_of(self, rater: str) -> list[Work]:
        return self._work.get(self._person(rater), [])

    def work_behind(self, alert: Alert) -> list[Work]:
        """Of those whom it concerns. An alert about a gap in checking has no chart, and so has none."""
        names = alert.concerns if alert.kind in CHARTED_KINDS else []
        return [work for name in names for work in self.work_of(name) if work[0].name == alert.task]

    def is_trainable(self, alert: Alert) -> bool:
        """Whether it is about a change that may be a person's."""
        tiers = {result.tier for _, result in self.work_behind(alert)}
        return alert.kind in CHARTED_KINDS and tiers != {Tier.ALGORITHM.word}

    def section(self, task: TaskResult, result: RaterResult) -> Section:
        alerts = [a for a in self.snapshot.alerts if a.task == task.name and result.rater in a.concerns]
        return section(
            task, result, self.details[task.name].get(result.rater), alerts, self.snapshot.settings
        )


class Viewing(Auditing, Health):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._views: Memo[View] = Memo()
        self._details: Memo[ByRater] = Memo()
        self._kept: Memo[object] = Memo()
        self._disguise: Memo[Pseudonyms] = Memo()
        self._last_disguise: Pseudonyms | None = None

    def view(self) -> View:
        """The coordinator's. It is shared between callers, so leave it unchanged."""
        settings = self.settings
        with self.database.reading() as connection:
            computed, wanted = fingerprints(connection), current_fingerprints(connection, settings)
            version = (
                last_entry_but_imports(connection),
                computed,
                [task for task in wanted if wanted[task] != computed.get(task)],
                {task: at for task, at in last_changes(connection).items() if task not in wanted},
                logged_cycles(connection, latest=1),
                settings,
                f"{self.now():%F %H}",  # a feed goes stale with nothing stored
            )
            return self._views.get("named", version, partial(self._load_view, connection, settings, computed))

    def sponsor_view(self) -> View:
        """The same, with raters under the audit report's pseudonyms, and items and subjects coded."""
        named = self.view()
        return self._views.get("blinded", named, partial(self._blinded, named))

    def kept_with_view[T](self, name: Hashable, compute: Callable[[], T]) -> T:
        """Works out once for each `view` something that no import changes. Leave the result unchanged."""
        version = ref(self.view())  # weak, so that a result which nobody asks for keeps no old view alive
        return cast(T, self._kept.get(name, version, compute))

    def label_count(self) -> int:
        """Of those that are stored and not voided."""
        with self.database.reading() as connection:
            return count_labels(connection)

    def own_trends(self, rater: str) -> list[Section]:
        """A rater's rolling figures on each task. They name no item, and no alert, which can name others."""
        view, sections = self.view(), []
        for task, result in view.work_of(rater):
            detail = view.details[task.name].get(result.rater)
            if detail is not None:
                bare: dict[str, Any] = {"charts": {}, "latest_disagreements": [], "cells": []}
                bare |= {"dots": None, "outlines": None}
                # A figure on a few pairs would give away the reference's answers.
                trends = [one.model_copy(update=bare) for one in detail.comparisons[:1] if one.rolling]
                detail = detail.model_copy(update={"comparisons": trends, "evidence": None})
            alone = task.model_copy(update={"raters": [], "findings": [], "remarks": [], "recoveries": []})
            own = result.model_copy(update={"reason": ""})
            sections.append(section(alone, own, detail, [], view.snapshot.settings))
        return sections

    def own_worklist(self, rater: str) -> pd.DataFrame:
        """Their own lines, and those that anybody in their tier may take, as of the last cycle."""
        return self.kept_with_view(("worklist", rater), partial(self._load_worklist, rater)).copy()

    def own_packs(self, rater: str) -> list[Pack]:
        """Without the coordinator's notes, the team's score, or the gold of an item still to be read."""
        if not (packs := self.packs(rater)):
            return []
        to_read = {*self.own_worklist(rater)["item"], *(one.item for p in packs for one in p.unanswered)}
        return [
            pack.model_copy(
                update={
                    "examples": [example for example in pack.examples if example.item not in to_read],
                    "exam": pack.exam and pack.exam.model_copy(update={"team_score": None}),
                    "steps": [step.model_copy(update={"note": "", "by": ""}) for step in pack.steps],
                    "note": "",
                    "assigned_by": "",
                }
            )
            for pack in packs
        ]

    def pack_documents(self, pack: Pack) -> dict[str, Path]:
        """The pack's PDF files that are still as they were when it was assigned, by `Material.file`."""
        found = {}
        for material in pack.materials:
            path = self.folder / "materials" / (material.file or "")
            is_document = material.file and material.markdown is None and path.is_file()
            if is_document and sha256(path.read_bytes()).hexdigest() == material.sha256:
                found[str(material.file)] = path
        return found

    def sponsor_reports(self) -> list[IssuedReport]:
        """The issued reports that name no rater."""
        reports = [report for report in self.audit_reports() if not report.named]
        pseudonyms = self._sponsor_pseudonyms(self.view().snapshot)
        return [replace(report, issued_by=pseudonyms.actor(report.issued_by)) for report in reports]

    def report_files(self, report: IssuedReport) -> dict[str, Path]:
        """By name. Empty where its folder has gone, or now holds another report, which might name raters."""
        try:
            manifest = Manifest.model_validate_json((report.folder / MANIFEST).read_bytes())
        except OSError, ValueError:
            return {}
        folder = report.folder.resolve()
        files = {name: (folder / name).resolve() for name in [*manifest.files, MANIFEST]}
        whole = all(path.is_relative_to(folder) and path.is_file() for path in files.values())
        same = (manifest.report, manifest.issued_at) == (report.number, report.issued_at)
        return files if whole and same else {}

    def _load_worklist(self, rater: str) -> pd.DataFrame:
        stated = self.settings.tier_of(rater)
        tiers = [result.tier for _, result in self.view().work_of(rater)] or [stated.word if stated else ""]
        reading = [tier.word for tier in (Tier.RESEARCHER, Tier.EXPERT) if tier.word in tiers]
        lines = self.worklist(reader=rater, tier=reading[0] if len(reading) == 1 else None, latest=False)
        return lines.drop(columns="reader", errors="ignore")

    def _load_view(self, connection: Connection, settings: Settings, computed: Mapping[str, str]) -> View:
        def load(name: str) -> ByRater:
            stored = stored_details(connection, name)
            return {rater: RaterDetail.model_validate_json(text) for rater, text in stored.items()}

        snapshot = load_snapshot(connection, settings, self.now())
        details = {
            task.name: self._details.get(task.name, computed[task.task], partial(load, task.name))
            for task in snapshot.tasks
        }
        return View(snapshot, details)

    def _blinded(self, view: View) -> View:
        snapshot, pseudonyms = view.snapshot, self._sponsor_pseudonyms(view.snapshot)
        tasks = [
            task.model_copy(update={"remarks": [r for r in task.remarks if r.kind in _REMARKS_FOR_SPONSORS]})
            for task in snapshot.tasks
        ]
        failures = dict.fromkeys(snapshot.failures, _FAILURE_FOR_SPONSORS)
        details = {
            name: self._details.get(
                ("blinded", name), (snapshot.settings, own), partial(_disguised, pseudonyms, own)
            )
            for name, own in view.details.items()
        }
        return View(pseudonyms.apply(replace(snapshot, tasks=tasks, failures=failures)), details)

    def _sponsor_pseudonyms(self, snapshot: Snapshot) -> Pseudonyms:
        """They are renewed when there is a new rater or note to disguise, and not at each import."""
        notes = [len(alert.steps) for alert in snapshot.alerts]
        version = ({result.rater for result in snapshot.raters}, notes, snapshot.settings)
        return self._disguise.get("sponsor", version, self._renewed_pseudonyms)

    def _renewed_pseudonyms(self) -> Pseudonyms:
        renewed = self._pseudonyms(self.settings)
        if self._last_disguise:
            renewed.keep_texts_of(self._last_disguise)
        self._last_disguise = renewed
        return renewed


def _disguised(pseudonyms: Pseudonyms, details: ByRater) -> ByRater:
    """Also without the outlines, which are pictures of patients' scans."""
    copies = pseudonyms.apply(details)
    for comparison in (one for detail in copies.values() for one in detail.comparisons if one.outlines):
        comparison.outlines = []
    return copies
