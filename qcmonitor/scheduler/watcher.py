"""The clock behind `watch`. What is due, and whose turn it is, are the study's business."""

import logging
import signal
import threading
from contextlib import suppress
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from qcmonitor.config.base import duration_words
from qcmonitor.errors import UserError
from qcmonitor.study.api import Study
from qcmonitor.study.failures import explained

OUTBOX_SECONDS = 5
_log = logging.getLogger(__name__)


class Watcher:
    """On threads of its own: a cycle at once and at each interval, and the outbox in between."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._every = study.settings.schedule.every
        # After a sleep or a long cycle, missed runs become one run, however late.
        self._scheduler = BackgroundScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None}
        )
        logging.getLogger("apscheduler").setLevel(logging.ERROR)

    def start(self) -> None:
        _log.info("Watching %s every %s", self._study.folder / "inbox", duration_words(self._every))
        seconds = self._every.total_seconds()
        self._scheduler.add_job(
            self._cycle, "interval", seconds=seconds, next_run_time=datetime.now(UTC), id="cycle"
        )
        self._scheduler.add_job(self._retry, "interval", seconds=OUTBOX_SECONDS)
        self._scheduler.start()

    def stop(self) -> None:
        """Lets a running cycle finish."""
        self._scheduler.shutdown(wait=True)

    def _cycle(self) -> None:
        try:
            self._follow_schedule()
            cycle = self._study.run_if_due()
        except Exception as error:
            _log.error("This cycle failed, and the next will try again: %s", explained(error))
            return
        if cycle is None:
            return
        for alert in cycle.raised:
            _log.warning("New alert %s: %s", alert.id, alert.summary)
        for note in cycle.notes:
            _log.info("%s", note)
        for problem in (*cycle.problems, *cycle.delivered.problems):
            _log.error("%s", problem)
        _log.info("%s", cycle.summary)

    def _retry(self) -> None:
        with suppress(UserError):  # the settings or the database, of which each cycle says enough
            for problem in self._study.deliver(early=False).problems:
                _log.error("%s", problem)

    def _follow_schedule(self) -> None:
        if (every := self._study.settings.schedule.every) != self._every and self._scheduler.running:
            self._every = every
            self._scheduler.reschedule_job("cycle", trigger="interval", seconds=every.total_seconds())


def watch_until_signalled(study: Study) -> None:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    watcher = Watcher(study)
    watcher.start()
    while not stop.wait(1):  # on Windows, a wait without a timeout cannot be interrupted
        pass
    _log.info("Stopping")
    watcher.stop()
