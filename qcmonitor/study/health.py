"""Whether a study that runs unattended is well, and the log of its cycles."""

import json
from datetime import timedelta

from sqlalchemy import RowMapping
lazy import pandas as pd

from qcmonitor.config.base import duration_words
from qcmonitor.store.results import logged_cycles
from qcmonitor.study.frames import frame_of
from qcmonitor.study.running import Running, problems
from qcmonitor.times import moment
from qcmonitor.words import count
lazy from qcmonitor.notify.courier import owed

_SLACK = timedelta(seconds=10)  # to start up, and to let the inbox settle


class Health(Running):
    def check(self) -> list[str]:
        """All that needs a person, a sentence each. An empty list means that nothing does."""
        alerts = [
            f"Alert {a.id} is not acknowledged: {a.summary}" for a in self.alert_records() if a.unattended
        ]
        return [*self.troubles(), *alerts]

    def troubles(self) -> list[str]:
        """What `check` finds besides the alerts."""
        with self.database.reading() as connection:
            last = logged_cycles(connection, latest=1)
        found = self._cycle_problems(last[0]) if last else ["No cycle has run yet. Start `qcmonitor watch`."]
        stuck: dict[str, str] = {}
        for message in self.messages(waiting=True):
            wanted = {destination.key for destination in owed(message, self.settings)}
            stuck |= {retry.setting: retry.error for retry in message.retries if retry.destination in wanted}
        found += [f"Messages are not reaching {setting}. {error}" for setting, error in stuck.items()]
        if refused := self.refused_files():
            found.append(
                f"inbox/refused/ holds {count(len(refused), 'file')} to mend or remove; each has its reason."
            )
        return found

    def cycles(self, *, latest: int | None = None) -> pd.DataFrame:
        """The log, newest first. A cycle that is running, or was cut short, has no `finished_at`."""
        with self.database.reading() as connection:
            rows = logged_cycles(connection, latest=latest, cut_short=True)
        listed = ({**row, "problems": " ".join(_problems(row))} for row in rows)
        return frame_of(listed, ["id", "started_at", "finished_at", "recomputed", "raised", "problems"])

    def _cycle_problems(self, last: RowMapping) -> list[str]:
        settings = self.settings
        started, finished = moment(last["started_at"]), moment(last["finished_at"])
        if self.now() - finished <= 2 * (settings.schedule.every + (finished - started)) + _SLACK:
            return _problems(last)
        stopped = (
            f"Cycles have stopped: the last ended at {finished.astimezone(settings.zone):%Y-%m-%d %H:%M %Z}, "
            f"and one is due every {duration_words(settings.schedule.every)}. "
            "Check that `qcmonitor watch` is running."
        )
        return [stopped, *_problems(last)]


def _problems(cycle: RowMapping) -> list[str]:
    return problems(json.loads(cycle["failures"]), json.loads(cycle["troubles"]))
