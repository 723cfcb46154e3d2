"""Qualifies an installation: reference computations, then a whole study in a temporary folder."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from qcmonitor.audit.selftest import Check, Outcome, run, statistical_checks
from qcmonitor.audit.software import software
from qcmonitor.errors import UserError
from qcmonitor.reports.render import render
from qcmonitor.roles import Reference
from qcmonitor.study.api import Study
from qcmonitor.study.workspace import DATABASE

_SETTINGS = """
[tasks.finding]
scale = "nominal"
categories = ["no", "yes"]
minimum = 0.6
reading = "blind"
gold_sampling = "random"

[raters]
expert = ["expert-1"]
"""
_ITEMS = 600


def selftest(output: Path, *, progress: Callable[[str], None] = lambda message: None) -> list[Outcome]:
    """Writes the qualification page, whether or not every check passes."""
    progress("Checking the statistics")
    groups = {"Statistics": [run(check) for check in statistical_checks()]}
    progress("Checking a simulated study")
    with TemporaryDirectory() as temporary:
        Path(temporary, "study.toml").write_text(_SETTINGS, encoding="utf-8")
        with Study(temporary, actor="selftest") as study:
            groups["A simulated study, step by step"] = [run(check) for check in _Walk(study).checks()]
            with study.database.reading() as connection:
                versions = software(connection)
    outcomes = [outcome for group in groups.values() for outcome in group]
    page = render(
        "selftest.html.j2", groups=groups, outcomes=outcomes, software=versions, at=datetime.now(UTC)
    )
    output.write_text(page, encoding="utf-8")
    return outcomes


def _labels() -> pd.DataFrame:
    """The expert says no and yes in turn. Researchers are wrong on a tenth; one, later, on half."""
    item = pd.RangeIndex(_ITEMS)
    wrong = {"expert-1": item < 0, "steady-1": item % 20 < 2, "steady-2": item % 20 // 2 == 1}
    wrong["drifter-1"] = (item % 20 // 2 == 2) | ((item >= 450) & (item % 4 < 2))
    times = datetime(2026, 1, 5, tzinfo=UTC) + item * timedelta(hours=1)
    columns = {"item": "scan-" + item.astype(str), "task": "finding", "labelled_at": times}
    return pd.concat(
        pd.DataFrame(columns | {"rater": rater, "value": pd.Index(["no", "yes"])[(item + errs) % 2]})
        for rater, errs in wrong.items()
    )


class _Walk:
    """Each check starts from where the one before left the study."""

    def __init__(self, study: Study) -> None:
        self._study, self._bundle = study, study.folder / "bundle"

    def checks(self) -> Iterator[Check]:
        study = self._study
        about = f"{_ITEMS} items, read by an expert and three researchers"
        yield Check("An import stores every label", about, "2400 stored", self._import)
        yield Check("Importing again adds none", "The same labels", "0 stored", self._import)
        yield Check(
            "A bad row refuses the whole file", "One good row and one bad", "refused, 2400 kept", self._bad
        )
        yield Check("A cycle scores a rater", "Agreement of 90% where chance is 50%", 0.8, self._kappa)
        yield Check(
            "Drift raises an alert, on that rater only",
            "One researcher's errors rise from 10% to 50%",
            "drifter-1",
            lambda: ", ".join(sorted({str(alert.rater) for alert in study.alert_records()})),
        )
        yield Check(
            "The audit report hides names and items", "Every file of a bundle", "0 found", self._leaks
        )
        yield Check("An untouched history verifies", "The study and its bundle", "intact", self._verdict)
        yield Check("The database refuses to change a label", "A direct UPDATE", "refused", self._update)
        yield Check(
            "A changed label is found", "The same, with the triggers dropped", "import 1", self._forced
        )

    def _import(self) -> str:
        return f"{self._study.import_labels(_labels()).stored} stored"

    def _bad(self) -> str:
        try:
            self._study.import_labels(_labels().head(2).assign(rater="steady-3", value=["yes", "maybe"]))
        except UserError:
            return f"refused, {self._study.snapshot().labels} kept"
        return "accepted"

    def _kappa(self) -> float | str:
        problems = self._study.run(report=False).problems
        found = [one for one in self._study.snapshot().raters if one.rater == "steady-1"]
        return " ".join(problems) or found[0].against[Reference.EXPERT].estimate or "undefined"

    def _leaks(self) -> str:
        self._study.audit(self._bundle)
        text = "".join(path.read_text(encoding="utf-8") for path in self._bundle.rglob("*.*"))
        return f"{sum(text.count(word) for word in ('expert-1', 'steady-', 'drifter-', 'scan-'))} found"

    def _verdict(self) -> str:
        return " ".join(self._study.verify(self._bundle).problems) or "intact"

    def _update(self, first: str = "") -> str:
        with closing(sqlite3.connect(self._study.folder / DATABASE)) as connection:
            try:
                connection.executescript(f"{first} UPDATE labels SET item = item + 1 WHERE id = 7")
            except sqlite3.IntegrityError:
                return "refused"
        return "changed"

    def _forced(self) -> str:
        self._update("DROP TRIGGER labels_no_update;")
        verdict = self._verdict()
        return "import 1" if verdict.startswith("In import 1 ") else verdict
