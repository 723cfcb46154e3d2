"""Chooses a pack's examples and its test items."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.retraining.evidence import Checked, Evidence
from qcmonitor.roles import Tier

_DIRECTIONS = {"grades_higher": 1, "measures_high": 1, "grades_lower": -1, "measures_low": -1}


@dataclass(frozen=True)
class Weakness:
    """A finding, in the numbers of `Evidence`."""

    fault: str
    column: int
    category: float | None  # the class that is missed
    onset_at: int | None

    def of_class(self, gold: Floats) -> Bools:
        return np.asarray(gold[:, self.column] == self.category)


def steady_differences(evidence: Evidence, weaknesses: Sequence[Weakness]) -> Floats:
    """From the experts: the other researchers', and the rater's own before anything changed."""
    checked = evidence.checked
    early = checked.time < min((weakness.onset_at or 0 for weakness in weaknesses), default=0)
    steady = checked[(checked.tier == Tier.RESEARCHER) & (~checked.own | early)]
    return np.asarray(steady.answer - evidence.gold.answer[steady.gold])


def instructive(evidence: Evidence, weaknesses: Sequence[Weakness], tolerance: float, most: int) -> Checked:
    """The rater's disagreements with experts who agree among themselves.

    Those since the onset come first, and of them those that show the fault. Within that, different
    confusions take turns, each with its largest and then its latest case.
    """
    own = evidence.checked[evidence.checked.own]
    gold = evidence.gold[own.gold]
    wrong = ~evidence.marker.right(own.answer, gold.answer, tolerance) & (gold.furthest <= tolerance)
    own, gold = own[wrong], gold[wrong]
    gaps = own.answer - gold.answer
    recent, fits = np.zeros((2, len(own)), bool)
    for weakness in weaknesses:
        gap = gaps[:, weakness.column]
        shows = gap * _DIRECTIONS[weakness.fault] > 0 if weakness.fault in _DIRECTIONS else gap != 0
        if weakness.category is not None:
            shows &= weakness.of_class(gold.answer)
        if weakness.fault == "copies_algorithm":
            shows &= _repeats_algorithm(evidence, own, weakness.column)
        fits |= shows
        recent |= own.time >= (weakness.onset_at or 0)
    size = np.abs(gaps).sum(axis=1) if evidence.marker.graded else np.ones(len(own))
    order = np.lexsort((-own.time, -size))
    kinds = [recent, fits, gold.stratum, np.sign(gaps.sum(axis=1))]
    turn = _turns([kind[order] for kind in kinds])
    return own[order[np.lexsort((turn, ~fits[order], ~recent[order]))][:most]]


def exam_items(
    evidence: Evidence, focus: Weakness | None, tolerance: float, size: int, *, rng: np.random.Generator
) -> Ints:
    """Rows of the gold that the rater has not seen and on which the experts agree, shuffled.

    The kinds of item take turns; a class that the rater was missing takes every other turn.
    """
    gold = evidence.gold
    pool = rng.permutation(np.flatnonzero(~evidence.seen & (gold.furthest <= tolerance)))
    turn = _turns([gold.stratum[pool]])
    if focus:
        order = np.argsort(turn, kind="stable")
        pool = pool[order]
        turn = _turns([focus.of_class(gold.answer[pool])])
    return rng.permutation(pool[np.argsort(turn, kind="stable")[:size]])


def team_score(evidence: Evidence, chosen: Ints, tolerance: float) -> float | None:
    """The share of the other researchers' routine answers that are right, on a like mix of items."""
    gold, checked = evidence.gold, evidence.checked
    clear = gold.furthest[checked.gold] <= tolerance
    others = checked[~checked.own & (checked.tier == Tier.RESEARCHER) & clear]
    right = pd.Series(evidence.marker.right(others.answer, gold.answer[others.gold], tolerance))
    shares = right.groupby(gold.stratum[others.gold]).mean().reindex(gold.stratum[chosen]).dropna()
    return float(shares.mean()) if len(shares) else None


def _repeats_algorithm(evidence: Evidence, own: Checked, column: int) -> Bools:
    algorithm = evidence.checked[evidence.checked.tier == Tier.ALGORITHM]
    said = pd.MultiIndex.from_arrays([algorithm.gold, algorithm.answer[:, column]])
    return np.asarray(pd.MultiIndex.from_arrays([own.gold, own.answer[:, column]]).isin(said))


def _turns(keys: Sequence[Ints | Bools | Floats]) -> Ints:
    """For each row, how many earlier rows have the same keys."""
    frame = pd.DataFrame(dict(enumerate(keys)))
    return np.asarray(frame.groupby(list(frame.columns)).cumcount(), np.int64)
