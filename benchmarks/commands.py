"""CPU seconds and peak memory of whole commands on simulated studies. For docs/speed.md.

    python benchmarks/commands.py [--labels 1e3 1e5 1e6] [--tasks 1] [--only import run]
                                  [--study nominal,5,sqlite mask,500,postgresql]

Three items share each subject. On the mask scale each label is a 96 x 96 PNG file of its own.
A PostgreSQL server's own time is not counted.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres

SCALES = {
    "nominal": (0.6, 0.3, 0.1),
    "ordinal": (0.3, 0.3, 0.2, 0.1, 0.1),
    "multilabel": (0.5, 0.2, 0.2, 0.1),
    "continuous": (),
    "mask": (),
}
# Each scale meets 5 and 500 raters, and both databases.
STUDIES = [
    *("nominal,5,sqlite", "nominal,500,postgresql", "ordinal,5,postgresql", "ordinal,500,sqlite"),
    *("continuous,5,postgresql", "continuous,500,sqlite", "multilabel,5,sqlite", "multilabel,500,postgresql"),
    *("mask,5,sqlite", "mask,500,postgresql"),
]
MOST_MASKS = 100_000
OPTION_SETS = ["none", "a", "b", "a|c"]
WEEKS, LABELS_AN_ITEM, LABELS_A_FILE = 40, 2.15, 1_000_000
COMMANDS = {
    "import": None,
    "run": "run --no-report",
    "report": "run",
    "idle run": "run",
    "small import": "import few.csv",
    "next run": "run --no-report",
    "status": "status",
    "export": "export labels --output all.csv",
    "sample": "sample --tier expert --size 200 --seed 1 --output worklist.csv",
    "verify": "verify",
    "audit": "audit --output audit",
}


def write_study(folder: Path, labels: int, raters: int, scale: str, tasks: int, database: str | None) -> None:
    import numpy as np
    import pandas as pd

    from qcmonitor.simulation.labels import simulate
    from qcmonitor.simulation.trial import Trial
    from qcmonitor.sources.spreadsheet import write_csv

    answers = OPTION_SETS if scale == "multilabel" else list("abcde"[: len(SCALES[scale])])
    categories = list("abc") if scale == "multilabel" else answers
    task = f'scale = "{scale}"\ncategories = {categories}\nminimum = 0.6\nreading = "blind"\n'
    settings = [f'database = "{database}"'] if database else []
    (folder / "study.toml").write_text("\n".join(settings + [f"[tasks.t{i}]\n{task}" for i in range(tasks)]))
    trial = Trial(
        prevalence=SCALES[scale],
        ordered=scale == "ordinal",
        error=0.06 if answers else 2,
        researchers=raters,
        weeks=WEEKS,
        labels_a_week=labels / tasks / LABELS_AN_ITEM / WEEKS / raters,
        items_per_subject=3,
    )
    rng = np.random.default_rng(0)
    frame = pd.concat(simulate(trial, rng=rng).frame(f"t{i}", answers) for i in range(tasks))
    if scale == "mask":
        frame["value"] = write_outlines(folder, frame["value"].astype(float), rng)
    write_csv(frame[-2:], folder / "few.csv")
    for start in range(0, len(frame) - 2, LABELS_A_FILE):
        write_csv(frame[:-2][start : start + LABELS_A_FILE], folder / f"labels-{start:09}.csv")


def write_outlines(folder: Path, sizes, rng) -> list[str]:
    """An ellipse for each measurement, with a slightly wavy edge that makes it unlike any other."""
    import numpy as np
    from PIL import Image

    y, x = np.mgrid[-48:48, -48:48]
    distance, angle = np.hypot(x, 1.3 * y), np.arctan2(y, x)
    waves = np.array([wave(turns * angle) for turns in range(2, 8) for wave in (np.sin, np.cos)])
    (folder / "masks").mkdir()
    paths = [f"masks/{number}.png" for number in range(len(sizes))]
    for path, radius in zip(paths, 12 + 28 * sizes.rank(pct=True), strict=True):
        edge = radius + np.tensordot(rng.normal(0, 0.2, len(waves)), waves, 1)
        Image.fromarray(distance < edge).save(folder / path, compress_level=1)
    return paths


def measure(folder: Path, words: list[str]) -> tuple[float, float]:
    """CPU seconds, and peak memory in GB."""
    command = [sys.executable, "-m", "qcmonitor", *words]
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"qcmonitor {' '.join(words)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--labels", type=float, nargs="+", default=[1e3, 1e5, 1e6])
    parser.add_argument("--study", nargs="+", default=STUDIES, metavar="SCALE,RATERS,DATABASE")
    parser.add_argument("--tasks", type=int, default=1)
    parser.add_argument("--only", choices=COMMANDS, nargs="+", default=list(COMMANDS))
    given = parser.parse_args()
    server = Postgres() if any(study.endswith("postgresql") for study in given.study) else None
    print("| Labels | Study |", " | ".join(given.only), "| GB |\n|--:|---|" + "--:|" * (len(given.only) + 1))
    try:
        for labels, study in itertools.product(map(int, given.labels), given.study):
            scale, raters, kind = study.split(",")
            if scale == "mask" and labels > MOST_MASKS:
                continue
            url = server.new_database() if kind == "postgresql" else None
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                with ProcessPoolExecutor(1) as other:  # a command's peak would include this process's
                    other.submit(write_study, folder, labels, int(raters), scale, given.tasks, url).result()
                imports = " ".join(["import", *sorted(file.name for file in folder.glob("labels-*.csv"))])
                costs = [measure(folder, (COMMANDS[name] or imports).split()) for name in given.only]
            cells = [f"{seconds:.{int(seconds < 10)}f}" for seconds, _ in costs]
            peak = max(memory for _, memory in costs)
            print(
                f"| {labels:,} | {scale}, {raters}, {kind} |",
                " | ".join(cells),
                f"| {peak:.2f} |",
                flush=True,
            )
    finally:
        if server:
            server.remove()


if __name__ == "__main__":
    main()
