"""Times the steps of one row, and writes a line for each as it ends."""

import json
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

from tour.pace import Pace
from tour.processes import Cost, Processes, StepError


@dataclass
class Timer:
    folder: Path
    results: Path
    row: dict  # what each of its lines starts with
    only: Sequence[str] = ("*",)
    skip: Sequence[str] = ()
    processes: Processes = field(default_factory=Processes)
    database_cpu: Callable[[], float] = float  # the seconds that a PostgreSQL server has taken so far
    pace: Pace | None = None

    def wants(self, step: str) -> bool:
        only, skip = (any(fnmatchcase(step, one) for one in given) for given in (self.only, self.skip))
        return only and not skip

    def step(self, name: str, work: Callable[[Cost], object], *, needed: bool = False):
        """Returns what `work` does, or None where it fails or is not wanted. `work` fills in its cost."""
        if not (needed or self.wants(name)):
            return None
        cost, outcome, problem = Cost(), None, None
        start, database = time.perf_counter(), self.database_cpu()
        try:
            outcome = work(cost)
        except Exception as error:
            problem = str(error).strip() if isinstance(error, StepError) else repr(error)
        figures = {"clock": time.perf_counter() - start, "database": self.database_cpu() - database}
        if self.pace:
            figures["pace"] = self.pace.since(start)
        self.record(name, vars(cost) | figures, problem)
        return outcome

    def record(self, step: str, figures: dict[str, float], problem: str | None) -> None:
        figures = {name: round(value, 4) for name, value in figures.items()}
        with self.results.open("a", encoding="utf-8") as file:
            print(json.dumps(self.row | {"step": step} | figures | {"problem": problem}), file=file)

    def command(self, line: str, name: str = "", *, needed: bool = False) -> str | None:
        """The step's name is the command's, unless another is given."""
        words = shlex.split(line)
        name = name or " ".join(takewhile(str.isalpha, words[:2])) or words[0]
        return self.step(name, lambda cost: self.processes.command(self.folder, words, cost), needed=needed)

    def method(self, call: str) -> None:
        """For one that no command or page calls."""
        name = f"Study.{call.partition('(')[0]}"
        self.step(name, lambda cost: self.processes.method(self.folder, call, cost))

    def untimed(self, line: str) -> str:
        return self.processes.command(self.folder, shlex.split(line), Cost())
