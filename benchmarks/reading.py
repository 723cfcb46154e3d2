"""CPU seconds and peak memory of one import of simulated labels, by kind of input. For docs/importing.md.

    python benchmarks/reading.py [--labels 1e6] [--only CASE...] [--postgresql]

Each import is a process of its own, and its start-up counts. A PostgreSQL server's own time does not.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres

from qcmonitor.sources.spreadsheet import write_csv

GRADES, SIGNS, RATERS = ["low", "medium", "high"], list("abcdef"), 20
SETTINGS = f"""
timezone = "Europe/Paris"
tasks.grade = {{ scale = "ordinal", categories = {GRADES} }}
tasks.size = {{ scale = "continuous" }}
tasks.signs = {{ scale = "multilabel", categories = {SIGNS} }}
sources.wide = {{ item = "scan", tasks.grade = {[f"r{number}" for number in range(RATERS)]} }}
"""
IMPORT = """
import sys, pandas, qcmonitor
file = sys.argv[1]
qcmonitor.Study(".").import_labels(pandas.read_pickle(file) if file.endswith(".pickle") else file)
"""


def simulated(count: int) -> pd.DataFrame:
    """Two labels an item, three items a subject, and a different second for each label."""
    rng, row = np.random.default_rng(0), np.arange(count)
    return pd.DataFrame(
        {
            "item": "scan" + pd.Series(row // 2).astype(str),
            "task": "grade",
            "rater": "r" + pd.Series(row % RATERS).astype(str),
            "value": pd.Categorical.from_codes(rng.integers(len(GRADES), size=count), GRADES),
            "labelled_at": pd.to_datetime(1_600_000_000 + 7 * row, unit="s", utc=True),
            "subject": "patient" + pd.Series(row // 6).astype(str),
        }
    )


def measurements(labels: pd.DataFrame) -> pd.DataFrame:
    return labels.assign(task="size", value=np.random.default_rng(0).normal(20, 5, len(labels)))


def options(labels: pd.DataFrame) -> pd.DataFrame:
    sets = ["|".join(sign for bit, sign in enumerate(SIGNS) if n >> bit & 1) or "none" for n in range(64)]
    return labels.assign(task="signs", value=np.random.default_rng(0).choice(sets, len(labels)))


def local_times(labels: pd.DataFrame) -> pd.DataFrame:
    return labels.assign(labelled_at=labels["labelled_at"].dt.tz_convert("America/New_York"))


def typed_times(labels: pd.DataFrame) -> pd.DataFrame:
    return labels.assign(labelled_at=labels["labelled_at"].dt.strftime("%d/%m/%Y %I:%M:%S %p"))


def wide(labels: pd.DataFrame) -> pd.DataFrame:
    rows = len(labels) // RATERS
    answers = {f"r{n}": labels["value"].array[n * rows : (n + 1) * rows] for n in range(RATERS)}
    return labels[::RATERS][:rows][["labelled_at"]].assign(scan=np.arange(rows), **answers)


def comments(labels: pd.DataFrame) -> pd.DataFrame:
    return labels.assign(comment=np.where(labels.index % 1000, "", "très flou,\nà revoir"))


def write_workbook(labels: pd.DataFrame, path: Path) -> None:
    labels.assign(labelled_at=labels["labelled_at"].dt.tz_localize(None)).to_excel(path, index=False)


WRITERS = {".csv": write_csv, ".xlsx": write_workbook, ".pickle": pd.to_pickle}
WRITERS[".parquet"] = pd.DataFrame.to_parquet
Change = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class Case:
    ending: str = ".csv"
    imported: Change = lambda labels: labels
    already_stored: Change | None = None


CASES = {
    "grades": Case(),
    "measurements": Case(imported=measurements),
    "options": Case(imported=options),
    "zones": Case(imported=local_times),
    "day-first": Case(imported=typed_times),
    "wide": Case(imported=wide),
    "comments": Case(imported=comments),
    "excel": Case(".xlsx", lambda labels: labels[: len(labels) // 10]),
    "parquet": Case(".parquet"),
    "dataframe": Case(".pickle", local_times),
    "again": Case(already_stored=lambda labels: labels[: len(labels) * 99 // 100]),
    "scattered": Case(
        imported=lambda labels: labels[::100], already_stored=lambda labels: labels[labels.index % 100 > 0]
    ),
}


def write_files(folder: Path, name: str, count: int) -> list[str]:
    """Returns their names, in the order of import."""
    case, labels = CASES[name], simulated(count)
    changes = {f"earlier{case.ending}": case.already_stored, f"labels{case.ending}": case.imported}
    for file, change in changes.items():
        if change:
            WRITERS[case.ending](change(labels), folder / file)
    return [file for file, change in changes.items() if change]


def measure(folder: Path, file: str) -> str:
    process = subprocess.Popen([sys.executable, "-c", IMPORT, file], cwd=folder)
    _, status, usage = os.wait4(process.pid, 0)
    return "failed" if status else f"{usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--labels", type=float, default=1e6)
    parser.add_argument("--only", choices=CASES, nargs="+", default=list(CASES))
    parser.add_argument("--postgresql", action="store_true")
    given = parser.parse_args()
    server = Postgres() if given.postgresql else None
    try:
        for name in given.only:
            with tempfile.TemporaryDirectory() as scratch:
                folder, database = Path(scratch), f'database = "{server.new_database()}"' if server else ""
                (folder / "study.toml").write_text(database + SETTINGS)
                with ProcessPoolExecutor(1) as other:  # An import's peak would include this process's.
                    files = other.submit(write_files, folder, name, int(given.labels)).result()
                costs = [measure(folder, file) for file in files]
            print(f"| {name} | {costs[-1]} |", flush=True)
    finally:
        if server:
            server.remove()


if __name__ == "__main__":
    main()
