"""Runs what people ask for on a thread of its own, so that a page can say how it is going."""

import secrets
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field

from qcmonitor.study.failures import explained

_KEPT_SECONDS = 3600  # after it has ended


@dataclass
class Job:
    owner: str
    title: str
    back: str  # the page that shows how it ended
    form: Mapping[str, str]  # which that page fills in again after a refusal
    id: str = field(default_factory=lambda: secrets.token_urlsafe(12))
    progress: str = "Starting"
    outcome: object = None
    error: str | None = None
    started: float = field(default_factory=time.monotonic)
    ended: float = float("inf")
    done: threading.Event = field(default_factory=threading.Event)
    held: ExitStack = field(default_factory=ExitStack)  # closed when the job is forgotten

    @property
    def seconds(self) -> int:
        return int(time.monotonic() - self.started)

    def tell(self, progress: str) -> None:
        self.progress = progress

    def run(self, work: Callable[[], object]) -> None:
        try:
            self.outcome = work()
        except Exception as error:
            self.error = explained(error)
        finally:
            self.ended = time.monotonic()
            self.done.set()


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()

    def start(self, job: Job, work: Callable[[], object]) -> Job:
        """A form that is sent twice, as by a double click, gets the job that it started the first time."""
        with self._lock:
            for old in self._jobs.values():
                if "once" in job.form and not old.error and _is_same(old, job):
                    return old
            self._jobs[job.id] = job
        threading.Thread(target=job.run, args=(work,), name=job.title, daemon=False).start()
        return job

    @property
    def any_running(self) -> bool:
        return not all(job.done.is_set() for job in list(self._jobs.values()))

    def find(self, job_id: str, owner: str) -> Job | None:
        job = self._jobs.get(job_id)
        return job if job and job.owner == owner else None

    def forget_old(self) -> None:
        """With them goes any upload that was previewed and then left."""
        with self._lock:
            for old in list(self._jobs.values()):
                if time.monotonic() - old.ended > _KEPT_SECONDS:
                    self._jobs.pop(old.id).held.close()

    def close(self) -> None:
        """Lets the running ones finish."""
        for job in list(self._jobs.values()):
            job.done.wait()
            job.held.close()


def _is_same(one: Job, other: Job) -> bool:
    return (one.owner, one.title, one.form) == (other.owner, other.title, other.form)
