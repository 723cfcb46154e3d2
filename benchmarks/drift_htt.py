"""False alerts on the HTT study, with each reader's whole slides put in random order so that nobody drifts.

The file is inst/extdata/pilotHTT.csv in the DIDSR/HTT repository (CC0), labelled by the pathologists of
the FDA's High-Throughput Truthing project.

    python benchmarks/drift_htt.py pilotHTT.csv
"""

import argparse

import numpy as np
import pandas as pd

from qcmonitor.charts.detection import detect
from qcmonitor.charts.signals import Design
from qcmonitor.monitor.pairing import pair
from qcmonitor.reads import Reads
from qcmonitor.roles import Tier
from qcmonitor.scales.consensus import median, most_frequent
from qcmonitor.times import DAY

TASKS = {"labelROI": 4, "densityTILs": 0}  # each column's number of categories
FALSE_ALERT_EVERY = 10_000


def shuffled(table, column, rng):
    """Each reader keeps their times, and the order of the regions within a slide."""
    table = table.dropna(subset=column).sort_values(["readerID", "createDate"], kind="stable")
    table = table.drop_duplicates(["readerID", "caseID"])
    time = table["createDate"].to_numpy("datetime64[us]").astype(np.int64)
    sitting = table.groupby(["readerID", "WSI"]).ngroup().to_numpy()
    table = table.assign(turn=rng.random(len(table))[sitting]).sort_values(
        ["readerID", "turn"], kind="stable"
    )
    rater, item, subject, code = (
        pd.factorize(table[name], sort=True)[0] for name in ("readerID", "caseID", "WSI", column)
    )
    value = (code if TASKS[column] else table[column].to_numpy()).astype(float)
    gold = table["readerID"].str.startswith("expert").to_numpy()
    tier, undrawn = np.where(gold, Tier.EXPERT, Tier.RESEARCHER), np.full(len(table), np.nan)
    reads = Reads(time, rater, tier, item, subject, 0 * item, value, value, undrawn, np.ones_like(gold), gold)
    return reads[np.lexsort((rater, item, subject, time))]


def false_alerts(path, column, shuffles, rng):
    """Drift signals and checked labels, over all the shuffles."""
    table = pd.read_csv(path, parse_dates=["createDate"])
    design = Design(TASKS[column], False, FALSE_ALERT_EVERY, None, False, 60 * DAY)
    alerts = checked = 0
    for _ in range(shuffles):
        reads = shuffled(table, column, rng)
        detection = detect(reads, pair(reads, most_frequent if TASKS[column] else median), design)
        alerts += len(detection.signals)
        checked += sum(trace.checked for trace in detection.traces.values())
    return alerts, checked


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("path")
    parser.add_argument("--shuffles", type=int, default=100)
    options = parser.parse_args()
    for name in TASKS:
        count, labels = false_alerts(options.path, name, options.shuffles, np.random.default_rng(1))
        used = count * FALSE_ALERT_EVERY / labels
        print(f"{name}: {count} alerts in {labels:,} checked labels, {used:.2f} of the budget")
