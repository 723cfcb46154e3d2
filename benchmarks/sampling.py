"""A simulated year of weekly directed draws, through the real store: false alerts, bias and coverage.

    python benchmarks/sampling.py [--trials N] [SITUATION...]
    python benchmarks/sampling.py --gain
    python benchmarks/sampling.py --speed

The truth is each researcher's figure against an expert who reads every item. Nobody drifts.
"""

import argparse
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from qcmonitor import Study
from qcmonitor.monitor.results import CHARTED_KINDS
from qcmonitor.sampling.lottery import Lottery
from qcmonitor.scales import scale_of
from qcmonitor.scales.base import Compared
from qcmonitor.simulation.labels import simulate
from qcmonitor.simulation.trial import Trial
from qcmonitor.times import microseconds

CLASSES = Trial(researchers=12, weeks=52, labels_a_week=30, gold_share=1)
SIZES = replace(CLASSES, prevalence=(), error=2, expert_error=0.5, heavy_tails=True)
RATE = 0.15
BUDGET = 2000  # strict enough to matter, and loose enough for a year to show an excess
WEEK = pd.Timedelta(days=7)


@dataclass(frozen=True)
class Situation:
    trial: Trial = CLASSES
    share_read: float = 1  # of each worklist; the rest is never read
    undrawn_weeks: int = 0  # at first, experts read a random sample of their own


SITUATIONS = {
    "classes": Situation(),
    "rare": Situation(replace(CLASSES, prevalence=(0.9, 0.1), error=0.025)),
    "measurements": Situation(SIZES),
    "measurements-undrawn": Situation(SIZES, undrawn_weeks=52),
    "double-reads": Situation(replace(CLASSES, readers_per_item=2), undrawn_weeks=20),
    "no-algorithm": Situation(replace(CLASSES, algorithm_error=None)),
    "switch-partly-read": Situation(share_read=0.7, undrawn_weeks=20),
}


class Clock:
    def __init__(self, now: pd.Timestamp) -> None:
        self.now = now

    def __call__(self) -> int:
        return microseconds(self.now)


def open_study(folder: str, trial: Trial, clock: Clock) -> Study:
    classes = len(trial.prevalence)
    scale = f'"nominal"\ncategories = {list(range(classes))}' if classes else '"continuous"'
    Path(folder, "study.toml").write_text(
        f"[monitoring]\nfalse_alert_every = {BUDGET}\n[tasks.t]\nscale = {scale}\nminimum = 0.4\n"
        'reading = "blind"\ngold_sampling = "random"\n'
    )
    return Study(folder, clock=clock)


def one_year(situation: Situation, rng: np.random.Generator) -> tuple[list[dict], int, int]:
    """Each researcher's estimates beside the truth, the number of alerts, and of checked labels."""
    trial = situation.trial
    labels = simulate(trial, rng=rng).frame("t").drop(columns=["probability", "subject"])
    gold, work = labels[labels["tier"] == "expert"], labels[labels["tier"] != "expert"]
    week_of = (work["labelled_at"] - trial.start) // WEEK
    clock = Clock(pd.Timestamp(trial.start))
    with tempfile.TemporaryDirectory() as folder, open_study(folder, trial, clock) as study:
        unsent = []
        for week, new in work.groupby(week_of):
            clock.now = trial.start + (week + 1) * WEEK
            study.import_labels(pd.concat([*unsent, new]))
            items = new["item"].unique()
            size = round(RATE * len(items))
            if week < situation.undrawn_weeks:
                read = rng.choice(items, size, replace=False)
            else:
                drawn = study.sample("expert", size, seed=int(rng.integers(10**9))).worklist["item"]
                read = drawn[: round(situation.share_read * size)]
            unsent = [gold[gold["item"].isin(read)].assign(labelled_at=clock.now + pd.Timedelta(hours=1))]
            if week % 4 == 3 or week == week_of.max():
                clock.now += pd.Timedelta(hours=2)
                study.import_labels(unsent.pop())
                for alert in study.run(report=False).raised:  # so that the chart starts again
                    study.dismiss(alert.id, reason="Nobody drifts in this trial")
        study.run(report=False)
        alerts = [alert for alert in study.alert_records(include_ended=True) if alert.kind in CHARTED_KINDS]
        raters, scale = study.snapshot().raters, scale_of(study.settings.tasks["t"])
        rolling = study.rolling("t").query("reference == 'expert' and pairs == 50")
    rows = []
    for rater in (rater for rater in raters if rater.tier == "researcher"):
        own = work[work["rater"] == rater.rater].merge(gold, on="item")
        pairs = Compared(own["value_x"].to_numpy(float), own["value_y"].to_numpy(float), None, None, None)
        truth, found = scale.figures(pairs).estimate, rater.against["expert"]
        windows = rolling[rolling["rater"] == rater.rater].dropna()
        rows.append(
            {
                "error": found.estimate - truth,
                "covered": found.ci_low <= truth <= found.ci_high,
                "windows": ((windows["ci_low"] <= truth) & (truth <= windows["ci_high"])).mean(),
            }
        )
    return rows, len(alerts), sum(rater.checked for rater in raters)


def honesty(names: list[str], trials: int) -> None:
    print(f"{'situation':20} raters  bias (SE)         coverage  in windows  alerts  allowed")
    for name in names:
        years = [one_year(SITUATIONS[name], np.random.default_rng(seed)) for seed in range(trials)]
        rows = pd.DataFrame([row for year, _, _ in years for row in year])
        alerts, checked = np.sum([year[1:] for year in years], axis=0)
        print(
            f"{name:20} {len(rows):6}  {rows['error'].mean():+.4f} ({rows['error'].sem():.4f})  "
            f"{rows['covered'].mean():8.2f}  {rows['windows'].mean():10.2f}  "
            f"{alerts:6}  {checked / BUDGET:7.1f}",
            flush=True,
        )


def gain(repeats: int = 200) -> None:
    """One researcher's 2,000 items, of which the expert reads 200, drawn again and again."""
    for name in ("classes", "rare", "no-algorithm", "measurements"):
        squares = {"simple": [], "directed": []}
        for seed in range(5):
            trial = replace(SITUATIONS[name].trial, researchers=1, weeks=50, labels_a_week=40, skills=(1,))
            labels = simulate(trial, rng=np.random.default_rng(seed)).frame("t").drop(columns="probability")
            work = labels[labels["tier"] != "expert"]
            for design, found in squares.items():
                clock = Clock(labels["labelled_at"].max())
                with tempfile.TemporaryDirectory() as folder, open_study(folder, trial, clock) as study:
                    study.import_labels(work)
                    study.sample("expert", 200, design=design)
                    frame, scale = study.draw_frame(1), scale_of(study.settings.tasks["t"])
                values = labels.pivot(index="item", columns="tier", values="value").loc[frame["item"]]
                own, gold = values[["researcher", "expert"]].to_numpy(float).T
                truth = scale.figures(Compared(own, gold, None, None, None)).estimate
                cell = frame.groupby(["category", "contrast"]).ngroup().to_numpy()
                chance = frame["probability"].groupby(cell).first().to_numpy()
                for repeat in range(repeats):
                    lottery = Lottery(repeat, seed)
                    read = lottery.pick(np.arange(len(cell)), cell, chance, stratified=design == "directed")
                    pairs = Compared(own[read], gold[read], 1 / chance[cell[read]], None, None)
                    found.append((scale.figures(pairs).estimate - truth) ** 2)
        print(f"{name:20} {np.mean(squares['simple']) / np.mean(squares['directed']):.1f}x", flush=True)


def speed() -> None:
    """Half a million items, as a million labels."""
    trial = Trial(researchers=50, weeks=50, labels_a_week=200, experts=0)
    labels = simulate(trial, rng=np.random.default_rng(0)).frame("t").drop(columns=["probability", "subject"])
    with tempfile.TemporaryDirectory() as folder:
        with open_study(folder, trial, Clock(labels["labelled_at"].max())) as study:
            study.import_labels(labels)
        stored = Path(folder, "study.db").stat().st_size
        for step in ("draw", "after a cycle", "repeat"):
            with Study(folder) as study:
                if step == "after a cycle":
                    study.run(report=False)
                    study.close()
                    stored = Path(folder, "study.db").stat().st_size
                start = time.process_time()
                study.repeat_draw(2) if step == "repeat" else study.sample("expert", 1000)
                seconds = time.process_time() - start
            before, stored = stored, Path(folder, "study.db").stat().st_size
            print(f"{step:14} {seconds:5.1f} CPU seconds, {(stored - before) / 1e6:.2f} MB stored")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("situations", nargs="*", metavar="SITUATION", help=", ".join(SITUATIONS))
    parser.add_argument("--trials", type=int, default=2)
    parser.add_argument("--gain", action="store_true")
    parser.add_argument("--speed", action="store_true")
    given = parser.parse_args()
    if given.speed:
        speed()
    elif given.gain:
        gain()
    else:
        honesty(given.situations or list(SITUATIONS), given.trials)
