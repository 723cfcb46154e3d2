"""CPU seconds and peak memory of `qcmonitor agreement` on simulated ratings. For docs/agreement.md.

    python benchmarks/agreement.py [--ratings 1e3 1e5 1e6] [--raters 5 500] [--layout long wide crowd]
                                   [--scale nominal ordinal continuous]

In a long or wide file every rater rates every item. In a crowd's, three do. Four items share each subject.
"""

import argparse
import itertools
import tempfile
from pathlib import Path

from tour.processes import Cost, Processes

LAYOUTS, SCALES = ["long", "wide", "crowd"], ["nominal", "ordinal", "continuous"]
OPTIONS = ("", "--all", "--all --subject patient")


def write_ratings(file: Path, ratings: int, raters: int, layout: str, scale: str) -> None:
    import numpy as np
    import pandas as pd

    rng, each = np.random.default_rng(0), 3 if layout == "crowd" else raters
    items = ratings // each
    item = np.repeat(np.arange(items), each)
    step = rng.integers(1, max(raters // each, 1) + 1, items)[item]
    rater = (rng.integers(raters, size=items)[item] + step * np.tile(np.arange(each), items)) % raters
    size = rng.normal(50, 10, items)[item] + rng.normal(0, 1, raters)[rater] + rng.normal(0, 3, len(item))
    value = size.clip(1).round(3) if scale == "continuous" else np.digitize(size, [38, 46, 54, 62])
    frame = pd.DataFrame({"item": item, "patient": item // 4, "rater": rater, "value": value})
    frame = frame.assign(**{name: name + frame[name].astype(str) for name in ("item", "patient", "rater")})
    if layout == "wide":
        frame = frame.pivot(index=["item", "patient"], columns="rater", values="value").reset_index()
    frame.to_csv(file, index=False)


def measure(folder: Path, words: list[str]) -> str:
    Processes().command(folder, words, cost := Cost())
    return f"{cost.cpu:.1f} s, {1000 * cost.gb:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ratings", type=float, nargs="+", default=[1e3, 1e5, 1e6])
    parser.add_argument("--raters", type=int, nargs="+", default=[5, 500])
    parser.add_argument("--layout", choices=LAYOUTS, nargs="+", default=LAYOUTS)
    parser.add_argument("--scale", choices=SCALES, nargs="+", default=SCALES)
    given = parser.parse_args()
    print("| File |", " | ".join(option or "Default" for option in OPTIONS), "|\n|---|--:|--:|--:|")
    for ratings, raters, layout, scale in itertools.product(
        given.ratings, given.raters, given.layout, given.scale
    ):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "ratings.csv")
            Processes().apart(write_ratings, file, int(ratings), raters, layout, scale)
            command = f"agreement {file.name} --scale {scale} {'--wide' * (layout == 'wide')}"
            cells = [measure(file.parent, f"{command} {option}".split()) for option in OPTIONS]
        print(f"| {ratings:,.0f} {scale}, {raters} raters, {layout} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
