"""How fast the core is running. On a shared machine that changes by half from one minute to the next."""

import os
import statistics
import time
from threading import Thread

PAUSE = 0.05  # seconds between readings


class Pace:
    """Keeps this process and all that it starts on one core, and keeps timing a small fixed job there."""

    def __init__(self, core: int) -> None:
        os.sched_setaffinity(0, {core})
        self._readings = [_reading()]
        Thread(target=self._follow, daemon=True).start()

    def since(self, start: float) -> float:
        """The job's milliseconds, averaged over the time since `time.perf_counter()` gave `start`."""
        recent = [taken for at, taken in self._readings if at >= start] or [self._readings[-1][1]]
        return 1000 * statistics.harmonic_mean(recent)  # as work done follows the mean of the speeds

    def _follow(self) -> None:
        while True:
            time.sleep(PAUSE)
            self._readings.append(_reading())


def _reading() -> tuple[float, float]:
    _job()  # refills the caches, or a large study would slow the job and so be let off
    start = time.thread_time()
    _job()
    return time.perf_counter(), time.thread_time() - start


def _job() -> None:
    sorted({str(number * 7919 % 1009): number for number in range(1500)}.items())
