"""Runs qcmonitor in processes of its own, and reads what they cost. Needs Linux."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

_CALL = "from qcmonitor import Study\nwith Study() as study:\n    study.{}"


class StepError(Exception):
    pass


@dataclass
class Cost:
    cpu: float = 0  # seconds
    gb: float = 0  # peak memory


class Service:
    """A command that goes on until it is stopped."""

    def __init__(self, process: subprocess.Popen, awaited: str) -> None:
        """Waits for a line that matches `awaited`."""
        self._pid, line = process.pid, ""
        for line in process.stdout:
            if found := re.search(awaited, line):
                self.said = found[0]
                return
        raise StepError(line)

    def cost(self) -> Cost:
        """So far."""
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())
        clock = ~self._pid << 3 | 2  # as clock_getcpuclockid(3) gives it; /proc counts only hundredths
        return Cost(time.clock_gettime(clock), int(peak[1]) * 1024 / 1e9)


def cpu_with_children(pid: int) -> float:
    """The seconds so far of a process and its children, ended or not. PostgreSQL has no grandchildren."""
    while True:
        own, living = _ticks(pid), Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        with suppress(FileNotFoundError, ProcessLookupError):
            children = sum(map(_ticks, living))
            if _ticks(pid) == own:  # or else a child has just ended, and would be missed
                return (own + children) / os.sysconf("SC_CLK_TCK")


def _ticks(pid: int | str) -> int:
    """utime, stime, cutime and cstime of proc_pid_stat(5)."""
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))


class Processes:
    def command(self, folder: Path, words: list[str], cost: Cost) -> str:
        """Fills in `cost`, and returns what the command printed."""
        return _finished(folder, ["-m", "qcmonitor", *words], cost)

    def method(self, folder: Path, call: str, cost: Cost) -> None:
        _finished(folder, ["-c", _CALL.format(call)], cost)

    @contextmanager
    def service(self, folder: Path, words: list[str], awaited: str) -> Iterator[Service]:
        with _started(folder, ["-m", "qcmonitor", *words]) as process:
            try:
                yield Service(process, awaited)
            finally:
                process.kill()  # a server would first finish loading ahead

    def apart(self, function, *arguments):
        """A command's peak memory includes that of the process that starts it, which must stay small."""
        with ProcessPoolExecutor(1) as other:
            return other.submit(function, *arguments).result()


def _started(folder: Path, words: list[str]) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, *words],
        cwd=folder,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},  # an installed package is compiled
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def _finished(folder: Path, words: list[str], cost: Cost) -> str:
    with _started(folder, words) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    cost.cpu, cost.gb = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    if status:
        raise StepError(printed.strip().rpartition("\n")[2] or f"It ended with wait status {status}.")
    return printed
