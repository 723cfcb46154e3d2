"""Shows packs, takes their answers, and keeps the roster."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection
lazy import pandas as pd

from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import MONITOR
from qcmonitor.monitor.results import RaterResult
from qcmonitor.monitor.snapshot import Snapshot, current_fingerprints
from qcmonitor.retraining.assigning import is_person, withdraw
from qcmonitor.retraining.packs import READ, Pack, load_packs
from qcmonitor.retraining.roster import Standing, load_roster
from qcmonitor.store.labels import NOW
from qcmonitor.store.retraining import checked_fingerprints, pack_steps, qualifications
from qcmonitor.study.failures import attempt
from qcmonitor.study.importing import Importing
from qcmonitor.study.messaging import Messaging
from qcmonitor.study.results import Results
lazy from qcmonitor.reports.pack import PAGE, pack_files
lazy from qcmonitor.retraining.scoring import score_pack
lazy from qcmonitor.scales import scale_of
lazy from qcmonitor.sources.labels import read_labels


class Packs(Messaging, Results, Importing):
    def packs(self, rater: str | None = None, *, up_to: int = NOW) -> list[Pack]:
        """Everyone's, or one rater's. None holds the answers to its test."""
        with self.database.reading() as connection:
            found, settings = load_packs(connection, up_to=up_to), self.settings
        return [pack for pack in found if rater is None or settings.same_person(pack.rater, rater)]

    def pack(self, pack_id: int) -> Pack:
        with self.database.reading() as connection:
            return _find(connection, pack_id)

    def write_pack(self, pack_id: int, folder: str | os.PathLike[str]) -> Path:
        """Write the whole pack for its rater into a new or empty folder, and return its page."""
        if (pack := self.pack(pack_id)).state == "withdrawn":
            raise UserError(
                f"Pack {pack_id} was withdrawn. `qcmonitor packs` shows whether another replaced it."
            )
        files, folder = pack_files(pack, self.settings, self.folder / "materials"), Path(folder)
        if folder.exists() and any(folder.iterdir()):
            raise UserError(
                f"{folder} is not empty. Name a new folder, so that the rater gets only their own pack."
            )
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return folder / PAGE

    def confirm_reading(self, pack_id: int) -> None:
        """Record that the rater has read the pack's material. Saying so again changes nothing."""
        with self._recording("pack read") as entry:
            if not _find(entry.connection, pack_id).read:
                entry.add(pack_steps, pack_id=pack_id, step=READ, score=None)

    def submit_answers(self, pack_id: int, answers: Mapping[str, str | float]) -> Pack:
        """Store some or all of a test's answers, by item, as training labels. The last one has it scored."""
        with self.database.reading() as connection:
            pack = _find(connection, pack_id, unfinished=True)
        if pack.exam is None:
            raise UserError(f"Pack {pack_id} has no test. {pack.no_exam}")
        if scale_of(self.settings.tasks[self._task(pack.task)]).files:
            raise UserError("Outlines come back as files. Import the answer sheet, with the masks beside it.")
        for item in dict(answers).keys() - {item.item for item in pack.exam.items}:
            raise UserError(f"{item!r} is not in the test of pack {pack_id}. No answer was stored.")
        if given := {item: str(value) for item, value in answers.items() if str(value).strip()}:
            columns = {
                "item": list(given),
                "task": pack.task,
                "rater": pack.rater,
                "value": list(given.values()),
            }
            frame = pd.DataFrame(columns | {"labelled_at": self.now(), "purpose": "training"})
            self._import_file(replace(read_labels(frame, self.settings), name=f"Answers to pack {pack_id}"))
            self._score(pack_id)
            self._announce()
        return self.pack(pack_id)

    def withdraw_pack(self, pack_id: int, *, reason: str) -> None:
        with self._recording("pack withdrawn", reason) as entry:
            withdraw(entry, _find(entry.connection, pack_id, unfinished=True))
        self._announce()

    def record_qualification(
        self, rater: str, *, task: str, evidence: str, at: datetime | str | None = None
    ) -> None:
        """Put on the roster a qualification that was earned elsewhere, at `at` (now)."""
        person = self._person(self.snapshot(), rater)
        with self._recording("qualification", evidence) as entry:
            if (when := entry.at if at is None else self._instant(at)) > entry.at:
                raise UserError("That date is still to come. Record a qualification once it has been earned.")
            entry.add(qualifications, task=self._task(task), rater=person, qualified_at=when)

    def roster(self, *, up_to: int = NOW) -> list[Standing]:
        """Each person on each task, with their qualifications. For the past, only those with a record."""
        return self._roster(self.snapshot(ended_alerts=False).raters if up_to == NOW else [], up_to)

    def _roster(self, working: Sequence[RaterResult], up_to: int = NOW) -> list[Standing]:
        with self.database.reading() as connection:
            return load_roster(
                connection, self.settings, load_packs(connection, up_to=up_to), working, up_to=up_to
            )

    def _score_due(self, troubles: dict[str, str]) -> None:
        with self.database.reading() as connection:
            waiting = [pack for pack in load_packs(connection) if pack.exam and not pack.ending]
            if not waiting:
                return
            checked, current = (
                checked_fingerprints(connection),
                current_fingerprints(connection, self.settings),
            )
        for pack in waiting:
            if pack.task in current and checked.get(pack.id) != current[pack.task]:
                with attempt(f"scoring pack {pack.id}", troubles):
                    self._score(pack.id)

    def _score(self, pack_id: int) -> None:
        with self.database.recording("pack scored", actor=MONITOR) as entry:
            score_pack(entry, self.settings, _find(entry.connection, pack_id))

    def _person(self, snapshot: Snapshot, rater: str) -> str:
        """The name as the results spell it, or as given for a newcomer."""
        settings = self.settings
        if not (name := " ".join(rater.split())):
            raise UserError("Give the rater's name, as it stands in their labels.")
        if not is_person(snapshot, name):
            raise UserError(f"{name} is not a person, and packs and the roster are for people.")
        known = (result.rater for result in snapshot.raters if settings.same_person(result.rater, name))
        return next(known, settings.person(name))


def _find(connection: Connection, pack_id: int, *, unfinished: bool = False) -> Pack:
    for pack in load_packs(connection):
        if pack.id == pack_id:
            if unfinished and pack.ending:
                raise UserError(f"Pack {pack_id} is already over ({pack.state}).")
            return pack
    raise UserError(f"There is no pack {pack_id}. `qcmonitor packs` lists them.")
