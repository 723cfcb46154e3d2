"""Issues the sponsor's report, verifies the history, and gives the pseudonyms."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

lazy import pandas as pd

from qcmonitor.errors import UserError
from qcmonitor.store.alerts import recorded_rows
from qcmonitor.study.workspace import Workspace
from qcmonitor.times import moment
lazy from qcmonitor.audit.bundle import MANIFEST, PAGE
lazy from qcmonitor.audit.known_names import (
    KnownNames,
    stored_texts,
    with_new_labels,
    with_people_without_labels,
)
lazy from qcmonitor.audit.pseudonym_key import key_of
lazy from qcmonitor.audit.pseudonyms import Pseudonyms
lazy from qcmonitor.audit.scope import Period, Scope
lazy from qcmonitor.audit.settings_history import load_versions
lazy from qcmonitor.audit.verifying import Verification, verify
lazy from qcmonitor.config import Settings
lazy from qcmonitor.store.auditing import add_pseudonym_key, issued_reports, pseudonym_key
lazy from qcmonitor.store.chain import head
lazy from qcmonitor.store.guards import restore_guards
lazy from qcmonitor.study.audit_issuing import issue

When = datetime | date | str | None
REPORTS = Path("reports", "audit")


@dataclass(frozen=True)
class IssuedReport:
    number: int
    folder: Path  # where it was written; it may have been moved since
    issued_at: datetime
    issued_by: str
    as_of: datetime
    start: datetime | None
    end: datetime | None
    named: bool  # it shows raters' names, so it is not for the sponsor

    @property
    def page(self) -> Path:
        return self.folder / "index.html"


@dataclass(frozen=True)
class Issue:
    report: IssuedReport
    conclusion: str
    problems: list[str]  # what `verify` found, which the report's first page also says


class Auditing(Workspace):
    _names_in_labels: KnownNames | None = None
    _blinding: tuple[tuple[int, Settings], Pseudonyms] | None = None

    def audit(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        as_of: When = None,
        start: When = None,
        end: When = None,
        named: bool = False,
        reason: str = "",
    ) -> Issue:
        """Issue a report into a new or empty folder, by default one under reports/audit/.

        `as_of` keeps to what had been recorded by then, and `start` and `end` to the labels made between
        them. A date includes its whole day. `reason` is why study.toml changed, if it has.
        """
        period = Period(start=self._moment(start, time.min), end=self._moment(end, time.max))
        if period.start and period.end and period.start > period.end:
            raise UserError("The period ends before it starts. Swap --from and --to.")
        folder = None if output is None else Path(output).resolve()
        if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(
                f"{folder} is not an empty folder, and an issued report is never overwritten. Name a new one."
            )
        number, conclusion, problems = issue(
            self, folder, self._moment(as_of, time.max), period, named, reason
        )
        return Issue(next(one for one in self.audit_reports() if one.number == number), conclusion, problems)

    def audit_reports(self) -> list[IssuedReport]:
        """Those that were issued, oldest first."""
        with self.database.reading() as connection:
            rows = recorded_rows(connection, issued_reports)
        scopes = [Scope.model_validate_json(row["scope"]) for row in rows]
        return [
            IssuedReport(
                number=row["id"],
                folder=self.folder / row["folder"],
                issued_at=moment(row["recorded_at"]),
                issued_by=row["actor"],
                as_of=scope.as_of,
                start=scope.period.start,
                end=scope.period.end,
                named=scope.named,
            )
            for row, scope in zip(rows, scopes, strict=True)
        ]

    def verify(self, against: str | os.PathLike[str] | None = None) -> Verification:
        """Check every stored row against the hash chain, and the chain and a bundle against each other."""
        given = None if against is None else Path(against)
        if given and given.name in (MANIFEST, PAGE):
            given = given.parent
        kept = sorted(path.parent for path in (self.folder / REPORTS).glob(f"[!.]*/{MANIFEST}"))
        with self.database.reading() as connection:
            return verify(connection, self.settings.zone, self.progress, against=given, kept=kept)

    def restore_triggers(self, *, reason: str) -> list[str]:
        """Put back the triggers that refuse changes, and return the tables that had lost theirs.

        `reason` is why they were gone. Every later report shows it, and an altered row still fails `verify`.
        """
        with self._recording("restoration of triggers", reason) as entry:
            return restore_guards(entry)

    def pseudonyms(self) -> Pseudonyms:
        """Those of the audit report: `.apply(study.snapshot())` is safe to show to the sponsor."""
        with self.database.reading() as connection:
            state = getattr(head(connection), "id", 0), self.settings
        if self._blinding is None or self._blinding[0] != state:
            self._blinding = state, self._pseudonyms(self.settings)
        return self._blinding[1]

    def pseudonym_key(self) -> pd.DataFrame:
        """What each pseudonym and code stands for. It undoes the blinding, so it stays on site."""
        pseudonyms = self.pseudonyms()
        with self.database.reading() as connection:
            return key_of(connection, pseudonyms)

    def _pseudonyms(self, settings: Settings, *, named: bool = False) -> Pseudonyms:
        key = self._key()
        with self.database.reading() as connection:
            self._names_in_labels = known = with_new_labels(connection, self._names_in_labels or KnownNames())
            known = with_people_without_labels(connection, known)
            versions = [self.settings, *(version.settings for version in load_versions(connection))]
        return Pseudonyms(
            key, known, settings, versions, lambda texts: stored_texts(self.database, texts), named=named
        )

    def _key(self) -> bytes:
        with self.database.reading() as connection:
            if key := pseudonym_key(connection):
                return key
        with self._recording("pseudonym key") as entry:
            return pseudonym_key(entry.connection) or add_pseudonym_key(entry)

    def _moment(self, given: When, time_of_day: time) -> datetime | None:
        if isinstance(given, str):
            with suppress(ValueError):
                given = date.fromisoformat(given.strip())
        if given is None:
            return None
        at = given if isinstance(given, datetime | str) else datetime.combine(given, time_of_day)
        try:
            return moment(self._instant(at))
        except OverflowError:
            raise UserError(f"{given} is outside the calendar. Leave the option out for no limit.") from None
