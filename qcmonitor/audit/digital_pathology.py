"""Checks a glass-against-digital validation by the guideline of the College of American Pathologists.

Pantanowitz et al. (2013), Arch Pathol Lab Med 137:1710; updated in 2021 by Evans et al., 146:440.
"""

from datetime import timedelta

import numpy as np
import pandas as pd

from qcmonitor.arrays import Bools
from qcmonitor.config import Settings
from qcmonitor.config.settings import name_key
from qcmonitor.monitor.answers.listing import Ledger, utc_times
from qcmonitor.roles import Purpose, Tier
from qcmonitor.scales import scale_of
from qcmonitor.scales.figures import Interval, Record
from qcmonitor.stats.paired import mean_score

LEAST_CASES, WASHOUT, INVESTIGATE_UNDER = 60, timedelta(weeks=2), 0.95


class Validation(Record):
    """Each observer's first glass and first digital read of an item make a pair."""

    task: str
    observers: int
    cases: int  # subjects, or else items, with a pair that kept the washout
    too_soon: int  # pairs that did not, which are left out
    shortest_days: float | None
    concordant: int
    concordance: Interval | None  # None where the task does not say when two answers concur

    @property
    def enough_cases(self) -> bool:
        return self.cases >= LEAST_CASES

    @property
    def investigate(self) -> bool:
        found = self.concordance.estimate if self.concordance else None
        return found is not None and found < INVESTIGATE_UNDER


def validation(ledger: Ledger, in_period: Bools, settings: Settings) -> Validation | None:
    """None where the task has no reads under both conditions."""
    rows, task = ledger.rows, ledger.task
    conditions = ledger.texts(rows.condition)
    keys = np.array([*map(name_key, conditions.categories), ""], object)
    modes = [
        (keys == name_key(mode))[conditions.codes] & in_period
        for mode in (settings.audit.glass, settings.audit.digital)
    ]
    if not all(mode.any() for mode in modes):
        return None
    given = in_period & (rows.subject != 0)
    subjects = pd.Series(rows.subject[given], rows.item[given])
    subjects = subjects[~subjects.index.duplicated()]
    counts = np.isin(rows.purpose, [0, Purpose.ROUTINE]) & rows.live & (ledger.tier != Tier.ALGORITHM)
    glass, digital = (_first_reads(ledger, counts & mode, settings) for mode in modes)
    pairs = glass.merge(digital, on=["rater", "item"], suffixes=("", "_digital"))
    waited = (pairs["labelled_at_digital"] - pairs["labelled_at"]).abs()
    kept = pairs[waited >= WASHOUT]
    case, cases = pd.factorize(kept["item"].map(subjects.astype("Int64")).fillna(kept["item"]))

    rules, concordance = settings.tasks[task], None
    scale, difference = scale_of(rules), (kept["number"] - kept["number_digital"]).abs().fillna(0)
    allowed = (rules.acceptable_difference or 0) * (1 + 1e-9)
    same = (kept["answer"] == kept["answer_digital"]) & (difference <= allowed)
    if len(kept) and not scale.files and (rules.acceptable_difference or not scale.numeric):
        found = mean_score(same.to_numpy(float), subject=case)
        concordance = Interval(
            pairs=len(kept), estimate=same.mean(), ci_low=found.ci_low, ci_high=found.ci_high
        )
    return Validation(
        task=task,
        observers=pairs["rater"].nunique(),
        cases=len(cases),
        too_soon=len(pairs) - len(kept),
        shortest_days=waited.min() / timedelta(days=1) if len(pairs) else None,
        concordant=same.sum(),
        concordance=concordance,
    )


def _first_reads(ledger: Ledger, chosen: Bools, settings: Settings) -> pd.DataFrame:
    rows = ledger.rows[chosen]
    people = ledger.texts(rows.rater).map(lambda login: name_key(settings.person(login)), na_action=None)
    reads = {
        "rater": np.asarray(people, object),
        "item": rows.item,
        "labelled_at": utc_times(rows.labelled_at),
        "answer": rows.answer,
        "number": rows.number,
    }
    return pd.DataFrame(reads).drop_duplicates(["rater", "item"])
