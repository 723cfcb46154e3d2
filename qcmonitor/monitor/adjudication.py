"""Double reads with adjudication: how often it was needed, and with whom the adjudicator sided."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from qcmonitor.arrays import Floats, Ints
from qcmonitor.monitor.workflow import AdjudicatedReader, Adjudication
from qcmonitor.reads import Reads
from qcmonitor.roles import Tier
from qcmonitor.scales.base import ScoredScale


def adjudication_of(
    reads: Reads, names: Sequence[str], scale: ScoredScale, item: Ints, judge: Ints, verdict: Floats
) -> Adjudication | None:
    """`item`, `judge` and `verdict` are the adjudications in order of time; the first on an item counts.

    The adjudicator sides with those who gave the same category, or whose measurement is nearest.
    """
    if not len(item):
        return None
    verdicts = pd.DataFrame({"item": item, "judge": judge, "verdict": verdict}).drop_duplicates("item")
    rows = pd.DataFrame({"item": reads.item, "rater": reads.rater, "tier": reads.tier, "value": reads.value})
    rows = rows[rows["tier"] != Tier.ALGORITHM].merge(verdicts, how="left", on="item")
    rows = rows[rows["rater"] != rows["judge"]]
    rows = rows[rows.duplicated(["item", "tier"], keep=False)]
    rows = rows[rows["tier"] == rows.groupby("item")["tier"].transform("min")]
    rows = rows[rows["tier"].isin(rows.loc[rows["judge"].notna(), "tier"])]
    if rows.empty:
        return None
    gap = (rows["value"] - rows["verdict"]).abs()
    nearest = 0 if scale.categories else gap.groupby(rows["item"]).transform("min")
    counts = rows.assign(sided=np.isclose(gap, nearest, atol=0)).groupby("rater")
    table = counts.agg(cases=("item", "size"), adjudicated=("judge", "count"), sided_with=("sided", "sum"))
    readers = [AdjudicatedReader(rater=names[code], **row) for code, row in table.to_dict("index").items()]
    return Adjudication(
        cases=rows["item"].nunique(),
        adjudicated=rows.loc[rows["judge"].notna(), "item"].nunique(),
        readers=[] if scale.files else readers,  # a redrawn outline is nobody's
    )
