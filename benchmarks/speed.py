"""CPU seconds and peak memory of every command, page, route and `Study` method. For docs/speed.md.

    python benchmarks/speed.py RESULTS.jsonl [--labels 0 1e3 1e5 1e6] [--study nominal,5,sqlite ...]
                                             [--only 'export *' ...] [--skip 'POST /reports' ...] [--core 0]
    python benchmarks/speed.py RESULTS.jsonl... --summary

Each step adds a line to RESULTS, with its message if it fails. Size 0 stands for the commands whose cost does
not depend on a study. A study's name can end in options of `tour.design.Design`, such as `,tasks=4`.
`--only` and `--skip` keep `import` and `run`, and pages need `serve` too.

A pass with `--core` stays on that core and follows its pace. Such passes make the table of growth, and the
others make the tables of time and memory.
"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres
from support.servers import WebServer
from tour import commands
from tour.design import Design
from tour.pace import Pace
from tour.processes import Cost, cpu_with_children
from tour.summary import summary
from tour.timing import Timer

# Each scale meets 5 and 500 raters, and both databases.
STUDIES = [
    *("nominal,5,sqlite", "nominal,500,postgresql", "ordinal,5,postgresql", "ordinal,500,sqlite"),
    *("continuous,5,postgresql", "continuous,500,sqlite,readers=3"),
    *("multilabel,5,sqlite", "multilabel,500,postgresql", "mask,5,sqlite", "mask,500,postgresql"),
]


def time_row(given: argparse.Namespace, labels: int, study: str, pace: Pace | None) -> None:
    with ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()), "study")
        folder.mkdir()
        row = {"labels": labels, "study": study}
        timer = Timer(folder, given.results[0], row, given.only, given.skip, pace=pace)
        if not labels:
            commands.without_a_study(timer)
            commands.on_an_empty_study(timer)
            return
        design = Design.named(labels, study)
        held.callback((postgres := Postgres()).remove)
        timer.database_cpu = partial(cpu_with_children, postgres.pid)
        held.callback((hook := WebServer()).stop)
        database = postgres.new_database() if design.database == "postgresql" else None
        addresses = {"database": database, "moved_to": postgres.new_database(), "hook": hook.url}
        try:
            commands.on_a_study(timer, design, **addresses)
        except Exception as error:  # between steps; the next row may still work
            timer.record("the rest of the row", vars(Cost()), repr(error))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("results", type=Path, nargs="+")
    parser.add_argument("--summary", action="store_true", help="time nothing, and print tables")
    parser.add_argument("--labels", type=float, nargs="+", default=[0, 1e3, 1e5, 1e6])
    parser.add_argument("--study", nargs="+", default=STUDIES, metavar="SCALE,RATERS,DATABASE")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="STEP")
    parser.add_argument("--skip", nargs="+", default=[], metavar="STEP")
    parser.add_argument("--core", type=int)
    given = parser.parse_args()
    if given.summary:
        print(summary(given.results))
        return
    pace = None if given.core is None else Pace(given.core)
    for labels in map(int, given.labels):
        for study in given.study if labels else [""]:
            print(f"{labels:,} {study}", file=sys.stderr)
            time_row(given, labels, study, pace)


if __name__ == "__main__":
    main()
