"""Whether changes in outlines are caught and rightly attributed, within the false-alert budget.

    python benchmarks/mask_alerts.py [TRIALS]

Each simulated trial has five researchers who outline 25 nodules a week for 40 weeks, a model and an expert.
Changes start in week 20. Dice is counted from the pictures in memory, so that no file is written.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from qcmonitor.charts.detection import detect
from qcmonitor.charts.signals import Design
from qcmonitor.monitor.outlines.analysis import with_extents, with_scores
from qcmonitor.monitor.outlines.score_table import ScoreTable
from qcmonitor.monitor.pairing import pair
from qcmonitor.simulation.demo_masks import draw_outlines
from qcmonitor.simulation.labels import simulate
from qcmonitor.simulation.trial import CASES, Change, Trial
from qcmonitor.store.masks import SCORED
from qcmonitor.times import DAY

STEADY = Trial(prevalence=(), size=11, size_spread=0.3, error=0.6, labels_a_week=25)
BUDGET, START = 10_000, 20
SCENARIOS = {
    "steady": STEADY,
    "steady, heavy tails": replace(STEADY, heavy_tails=True),
    "sizes vary more": replace(STEADY, changes=(Change(CASES, "mix", 1.6, START),)),
    "an equally good model": replace(STEADY, updates=(START,)),
    "r02 outlines 0.6 px wider": replace(STEADY, changes=(Change("r02", "bias", 1, START),)),
    "r02 outlines 0.6 px narrower": replace(STEADY, changes=(Change("r02", "bias", -1, START),)),
    "r02 twice as sloppy": replace(STEADY, changes=(Change("r02", "careless", 2, START),)),
    "r02 misses one nodule in five": replace(STEADY, changes=(Change("r02", "misses", 0.2, START),)),
    "new model 0.6 px narrower": replace(
        STEADY, updates=(START,), changes=(Change("model-v2", "bias", -1, START),)
    ),
    "new model 1.5 times as sloppy": replace(
        STEADY, updates=(START,), changes=(Change("model-v2", "careless", 1.5, START),)
    ),
}


def detection(simulated, rng):
    pictures = np.packbits(draw_outlines(simulated, rng=rng).reshape(len(simulated.reads), -1), axis=1)
    size, number = np.bitwise_count(pictures).sum(axis=1, dtype=float), np.arange(len(pictures), dtype=float)
    reads = replace(simulated.reads, value=number, corrected=number)
    pairs = pair(reads, lambda answers, start, stop, own: answers[start])  # every panel here is one reader
    for name, of in pairs.items():
        mask, panel = of.value.astype(int), of.reference.astype(int)
        shared = np.bitwise_count(pictures[mask] & pictures[panel]).sum(axis=1)
        dice = 2 * shared / np.maximum(size[mask] + size[panel], 1)
        known = {
            "mask": mask,
            "panel": panel,
            "size": size[mask],
            "reference_size": size[panel],
            "dice": dice,
        }
        table = ScoreTable(dict.fromkeys(SCORED, np.full(len(of), np.nan)) | known, {})
        pairs[name] = with_scores(of, table, reads)
    design = Design(0, True, BUDGET, minimum=None, random_gold=True, late_after=60 * DAY, overlap=True)
    return detect(with_extents(reads, size), pairs, design)


def main(trials):
    for name, trial in SCENARIOS.items():
        culprit = next((change.party for change in trial.changes if change.party != CASES), None)
        delays, faults, others, allowed = [], [], 0, 0.0
        for seed in range(trials):
            rng = np.random.default_rng(seed)
            simulated = simulate(trial, rng=rng)
            found, reads, start = detection(simulated, rng), simulated.reads, trial.time_of(START)
            guilty = simulated.rater(culprit) if culprit else -1
            allowed += sum(trace.checked for rater, trace in found.traces.items() if rater != guilty) / BUDGET
            others += sum(s.rater != guilty and guilty not in s.among for s in found.signals)
            for signal in [s for s in found.signals if s.rater == guilty and s.signalled_at >= start][:1]:
                since = (reads.rater == guilty) & (reads.time >= start) & (reads.time <= signal.signalled_at)
                delays.append(since.sum())
                faults.append(signal.fault)
        line = f"{name}: {others} alerts on others, {allowed:.0f} allowed"
        if culprit:
            kinds = pd.Series(faults, dtype=object).value_counts().to_dict()
            line += (
                f"; named in {len(delays)} of {trials}, after a median {np.median(delays):.0f} masks; {kinds}"
            )
        print(line, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 40)
