"""What the demo's team did over its 30 weeks, so that the audit report has a history to show."""

from datetime import date, datetime, timedelta
from pathlib import Path

import pandas as pd
import tomlkit

from qcmonitor.errors import UserError
from qcmonitor.simulation import demo as trial
from qcmonitor.sources.spreadsheet import write_csv
from qcmonitor.store.database import system_clock
from qcmonitor.study.api import Study
from qcmonitor.times import microseconds

EXPORTS = "export-*.csv"


class DemoClock:
    """Shows the simulated time, until that is set to None."""

    def __init__(self) -> None:
        self.at: datetime | None = None

    def __call__(self) -> int:
        return system_clock() if self.at is None else microseconds(self.at)


class Events:
    def __init__(self, study: Study, clock: DemoClock, labels: pd.DataFrame, today: date) -> None:
        self._study, self._clock, self._labels, self._today = study, clock, labels, today
        self._waiting = labels

    def play(self) -> Path:
        """The labels arrive in four exports. Returns the monitoring report of the last."""
        self._turn_to(weeks=0, days=-3)
        self._cycle()
        self._qualify()
        self._turn_to(weeks=7)
        self._correct_a_slip()
        self._cycle()
        self._turn_to(weeks=14)
        self._export("week-14")
        self._void_a_file()
        self._cycle()
        self._retrain()
        self._turn_to(weeks=21)
        self._export("week-21")
        self._tighten_a_limit()
        self._draw()
        self._clock.at = None
        self._export("week-30")
        self._cycle(report=True)
        return self._study.folder / "reports" / "index.html"

    def _turn_to(self, **since_start: float) -> None:
        self._clock.at = trial.start(self._today) + timedelta(hours=7, **since_start)

    def _cycle(self, *, report: bool = False, reason: str = "") -> None:
        if problems := self._study.run(report=report, reason=reason).problems:
            raise UserError(" ".join(problems))

    def _import(self, name: str, labels: pd.DataFrame) -> int:
        write_csv(labels, path := self._study.folder / EXPORTS.replace("*", name))
        return self._study.import_labels(path).id or 0

    def _export(self, name: str) -> None:
        made = self._waiting["labelled_at"] <= self._study.now()
        self._import(name, self._waiting[made])
        self._waiting = self._waiting[~made]

    def _qualify(self) -> None:
        for rater in (*trial.TEAM.researcher_names, *trial.TEAM.expert_names):
            for task in trial.TASKS:
                evidence = "Passed the site's certification set before the trial"
                self._study.record_qualification(rater, task=task.name, evidence=evidence)

    def _correct_a_slip(self) -> None:
        label = self._waiting.query("task == 'diameter' and rater == 'e1'").iloc[0]
        self._waiting = self._waiting.copy()
        self._waiting.loc[label.name, "value"] = str(round(10 * float(label["value"])))
        self._export("week-07")
        reason = f"The decimal point was left out; e1 confirmed it on {label['item']}"
        self._study.correct(
            task="diameter", item=label["item"], rater="e1", value=label["value"], reason=reason
        )

    def _void_a_file(self) -> None:
        again = self._labels.query("task == 'diameter' and rater == 'r04'").head(40)
        wrong = self._import("r04-resent", again.assign(value=(again["value"].astype(float) / 10).round(2)))
        self._study.void(wrong, reason="A second copy of earlier reads, exported in cm", misread=True)

    def _retrain(self) -> None:
        study, rater = self._study, trial.RETRAINED
        for pack in study.packs(rater):
            study.acknowledge(pack.alerts[0], note=f"Going through the disagreements with {rater}")
            self._turn_to(weeks=14, days=1)
            study.confirm_reading(pack.id)
            gold = self._labels[
                (self._labels["task"] == pack.task) & self._labels["rater"].isin(trial.TEAM.expert_names)
            ]
            key = gold.set_index("item")["value"]
            study.submit_answers(pack.id, {item.item: key[item.item] for item in pack.unanswered})
            self._turn_to(weeks=14, days=2)
            cause = (
                f"{rater} was reading on an uncalibrated monitor, which was replaced. Retrained and passed."
            )
            study.close_alert(pack.alerts[0], cause=cause)

    def _tighten_a_limit(self) -> None:
        path = self._study.folder / "study.toml"
        settings = tomlkit.parse(path.read_text(encoding="utf-8"))
        settings["tasks"]["grade"]["minimum"] = 0.8
        path.write_text(tomlkit.dumps(settings), encoding="utf-8")
        self._cycle(reason="Protocol amendment 1 raises the minimum for the primary endpoint")
        for alert in self._study.alert_records():
            self._study.acknowledge(alert.id, note="Raised with the site")

    def _draw(self) -> None:
        drawn = self._study.sample(
            "expert", 80, seed=trial.SEED, tasks=["grade"], readers=trial.TEAM.expert_names, reread_share=0.75
        )
        lines, answers = drawn.worklist, trial.expert_answers("grade", self._today)
        times = self._study.now() + pd.to_timedelta(range(120, 120 + 3 * len(lines), 3), unit="min")
        read = lines[["item", "task"]].assign(
            rater=lines["reader"], value=lines["item"].map(answers), labelled_at=times
        )
        self._turn_to(weeks=21, days=1)
        self._import("draw-1", read)
