"""Which of a rater's stored answers count, and with which value.

A label has versions: the answer first given, and one per correction. Versions are numbered with the
labels' rows first and the corrections after them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qcmonitor.arrays import Ints
from qcmonitor.lookups import first_alike
from qcmonitor.roles import Purpose, Tier
from qcmonitor.store.labels import NOW, TaskLabels


@dataclass(frozen=True)
class History:
    first: Ints  # rows of each rater's first routine answer on each item
    rereads: Ints  # rows of the first later answer that came after the washout
    current: Ints  # for every row, its latest version
    scored: Ints  # for every row, the version that its author is scored on
    gold: Ints  # for each first answer, the version that serves as gold; -1 where none does

    def versions_in_force(self, also: Ints) -> Ints:
        """Of the answers that count, and of the rows in `also`."""
        answers = (self.current[rows] for rows in (self.first, self.rereads, also))
        return np.concatenate([*answers, self.gold[self.gold >= 0]])


def history_of(
    stored: TaskLabels, item: Ints, rater: Ints, tier: Ints, washout: int, recorded_at: Callable[[Ints], Ints]
) -> History:
    """`item` numbers the items from 0."""
    rows, changes = stored.rows, stored.corrections
    slot = first_alike(item * np.int64(rater.max(initial=0) + 1) + rater)  # one rater on one item
    routine = rows.purpose <= Purpose.ROUTINE
    counted = np.flatnonzero(rows.live & routine).astype(np.int32)
    first_of = _first_per(slot, counted)
    is_first = first_of[slot[counted]] == counted
    first, later = counted[is_first], counted[~is_first]
    waited = rows.labelled_at[later] - rows.labelled_at[first_of[slot[later]]] >= washout
    later = later[waited & (tier[later] != Tier.ALGORITHM)]
    rereads = later[_first_per(slot, later)[slot[later]] == later]

    current = np.arange(len(rows), dtype=np.int32)
    current[changes.row] = len(rows) + np.arange(len(changes))
    marked = np.full(len(rows), -1, np.int32)
    starred = np.flatnonzero(stored.gold & rows.live)
    marked[slot[starred]] = current[starred]
    gold = marked[slot[first]]
    gold = np.where((gold < 0) & (tier[first] == Tier.EXPERT), current[first], gold)

    scored = current
    replaced = _replacements(stored, slot, first_of, current, recorded_at)
    if len(replaced):
        seen_at = _read_by_higher_tier(stored, item, tier)[replaced["row"]]
        too_late = replaced[replaced["at"] >= seen_at].sort_values(["at", "order"]).drop_duplicates("row")
        scored = current.copy()
        scored[too_late["row"]] = too_late["old"]
    return History(first, rereads, current, scored, gold)


def _first_per(slot: Ints, rows: Ints) -> Ints:
    """The first of these rows in each slot, or -1."""
    first = np.full(len(slot), -1, np.int32)
    first[slot[rows[::-1]]] = rows[::-1]
    return first


def _replacements(
    stored: TaskLabels, slot: Ints, first_of: Ints, current: Ints, recorded_at: Callable[[Ints], Ints]
) -> pd.DataFrame:
    """Each time that what is now a first answer (`row`) was changed: when, and from which version."""
    rows, changes = stored.rows, stored.corrections
    voided = np.flatnonzero(
        (stored.voided_at > 0) & (rows.purpose <= Purpose.ROUTINE) & (first_of[slot] >= 0)
    )
    voided = voided[rows.id[voided] < rows.id[first_of[slot[voided]]]]
    if not len(voided) and not len(changes):
        return pd.DataFrame()
    corrected = pd.DataFrame({"label": changes.row, "at": changes.recorded_at})
    version = pd.Series(len(rows) + np.arange(len(changes)))
    corrected["old"] = version.groupby(changes.row).shift().fillna(corrected["label"]).astype(int)
    corrected = corrected[np.isin(changes.row, np.r_[voided, first_of])]

    # A voided answer is replaced once it is void and the next one has arrived, in either order.
    chain = np.union1d(voided, first_of[slot[voided]])
    chain = chain[np.argsort(rows.id[chain])]
    arrived = pd.Series(recorded_at(rows.entry_id[chain]), chain).groupby(slot[chain]).shift(-1, fill_value=0)
    at = np.maximum(stored.voided_at[voided], arrived[voided].to_numpy())
    both = pd.concat([corrected, pd.DataFrame({"label": voided, "at": at, "old": current[voided]})])
    return both.assign(row=first_of[slot[both["label"]]], order=np.arange(len(both)))


def _read_by_higher_tier(stored: TaskLabels, item: Ints, tier: Ints) -> Ints:
    """For every row, when a higher tier first read its item."""
    rows = stored.rows
    seen_at = np.full(len(rows), NOW)
    for own in (Tier.ALGORITHM, Tier.RESEARCHER):
        higher = (tier > own) & (rows.live | (stored.voided_at > 0))
        earliest = np.full(len(rows), NOW)
        np.minimum.at(earliest, item[higher], rows.labelled_at[higher])
        seen_at[tier == own] = earliest[item[tier == own]]
    return seen_at
