"""qcmonitor beside the script that a team would write in its place, on a million simulated labels.

    python benchmarks/peer_script.py

The script loads the file with pandas into an indexed SQLite table, and computes nothing but each researcher's
rolling kappa against the expert, with scikit-learn. Its kappas are timed on 1,000 windows and scaled up.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import pandas as pd
import sqlalchemy as sa
from sklearn.metrics import cohen_kappa_score
from tour.design import Design
from tour.preparing import WHOLE, write_study

WINDOW, TIMED_WINDOWS = 50, 1000


def script(file: Path) -> tuple[float, float]:
    start = perf_counter()
    labels = pd.read_csv(file, parse_dates=["labelled_at"], date_format="ISO8601")
    with sa.create_engine(f"sqlite:///{file.with_name('script.db')}").begin() as database:
        labels.head(0).to_sql("labels", database, index=False)
        database.exec_driver_sql("CREATE UNIQUE INDEX once ON labels (task, item, rater, labelled_at)")
        labels.to_sql("labels", database, index=False, if_exists="append")
    loading = perf_counter() - start

    tiers = (labels[labels["tier"] == tier] for tier in ("researcher", "expert"))
    pairs = pd.merge(*tiers, on=["task", "item"]).sort_values(["rater_x", "labelled_at_x"])
    mine, gold = (pairs[name].to_numpy(str) for name in ("value_x", "value_y"))
    windows = (pairs.groupby("rater_x").size() - WINDOW + 1).sum()
    start = perf_counter()
    for first in range(TIMED_WINDOWS):
        cohen_kappa_score(mine[first : first + WINDOW], gold[first : first + WINDOW])
    return loading, (perf_counter() - start) * windows / TIMED_WINDOWS


def qcmonitor(folder: Path, *words: str | Path) -> float:
    start = perf_counter()
    subprocess.run([sys.executable, "-m", "qcmonitor", *words], cwd=folder, check=True, capture_output=True)
    return perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_study(folder, Design(1_000_000, "nominal", 5, "sqlite"))
        file = folder / WHOLE
        ours = qcmonitor(folder, "import", file), qcmonitor(folder, "run", "--no-report")
        print("| Step | qcmonitor | The script | Times as fast |\n|---|--:|--:|--:|")
        for step, mine, theirs in zip(("Import", "Figures"), ours, script(file), strict=True):
            print(f"| {step} | {mine:.1f} s | {theirs:.1f} s | {theirs / mine:.1f} |")
