"""Scores one structure's pairs from the stored copies of their masks, each pair once."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from sqlalchemy import Connection

from qcmonitor.arrays import Floats, Ints
from qcmonitor.errors import UserError
from qcmonitor.lookups import places_in
from qcmonitor.masks.alignment import majority
from qcmonitor.masks.metrics import MaskScores, compare
from qcmonitor.masks.overlay import Overlay, overlay
from qcmonitor.masks.packing import unpack
from qcmonitor.masks.regions import Region
from qcmonitor.monitor.outlines.score_table import Keys, ScoreTable, each_pair, pair_keys, places
from qcmonitor.scales.mask import Structure
from qcmonitor.store.masks import each_description, load_copy, load_problems, load_scores, scored_pairs
from qcmonitor.store.terms import id_of

TIE = "tie"  # as a problem: those who drew an outline share no voxel
_METHOD = 1  # raise it when a metric's definition changes, so that stored scores are not reused
_NO_SCORES = MaskScores(np.nan, np.nan, 0, False)


class Scorer:
    def __init__(self, connection: Connection, task: str, scale: Structure, masks: Ints) -> None:
        """`masks` are all those that may be asked about, in order."""
        self._connection, self.scale = connection, scale
        self._scoring = id_of(f"{_METHOD} {task} {scale.definition}")
        self._held: dict[int, Region] = {}  # the last pair's, as the next is often on the same item
        self._holds, self._masks = cache(scale.holds), masks
        sizes = (
            sum(size for number, name, size in contents if self._holds(number, name, len(contents)))
            for _, contents in each_description(connection, masks)
        )
        self._sizes = np.fromiter(sizes, float)
        scale.empty.update(masks[self._sizes == 0].tolist())

    def sizes(self, masks: Floats) -> Floats:
        return self._sizes.take(places_in(self._masks, masks.astype(np.int64)))

    def unscored(self, wanted: Keys) -> Keys:
        """Those of the pairs that the store has no scores for, each once."""
        return self._missing(wanted, np.sort(pair_keys(*scored_pairs(self._connection, self._scoring))))

    def rows(self, pairs: Keys) -> Iterator[dict[str, Any]]:
        """Works out the pairs' scores, as the store keeps them."""
        for mask, panel in each_pair(pairs):
            found, problem = self.score(mask, panel)
            keys = {"scoring": self._scoring, "mask": mask, "panel": panel, "problem": problem}
            yield vars(found) | keys | {"physical": int(found.physical)}

    def table(self, wanted: Keys) -> ScoreTable:
        """The scores of at least these pairs. A cycle stores them first; a look at the past may need more."""
        columns = load_scores(self._connection, self._scoring)
        problems = load_problems(self._connection, self._scoring)
        due = self._missing(wanted, np.sort(pair_keys(columns["mask"], columns["panel"])))
        fresh = np.empty((len(due), len(columns)))
        for place, row in enumerate(self.rows(due)):
            fresh[place] = [row[name] for name in columns]
            if row["problem"]:
                problems[row["mask"], row["panel"]] = row["problem"]
        for name, values in zip(list(columns), fresh.T, strict=True):
            columns[name] = np.r_[columns[name], values]
        return ScoreTable(columns, {pair: why for pair, why in problems.items() if why != TIE})

    def score(self, mask: int, panel: int) -> tuple[MaskScores, str]:
        """And why there are none."""
        numbers = [mask, *self.scale.panels.get(panel, [panel])]
        self._held = {number: region for number, region in self._held.items() if number in numbers}
        self._held |= {number: self._load(number) for number in set(numbers) - set(self._held)}
        own, *others = (self._held[number] for number in numbers)
        try:
            reference = majority(others)
            if reference.is_empty and 2 * sum(other.is_empty for other in others) <= len(others):
                return _NO_SCORES, TIE
            return compare(own, reference, tolerance=self.scale.task.surface_tolerance), ""
        except UserError as error:
            return _NO_SCORES, str(error)

    def overlay(self, mask: int, panel: int) -> Overlay:
        others = [self._load(number) for number in self.scale.panels.get(panel, [panel])]
        return overlay(self._load(mask), majority(others))

    def _load(self, mask: int) -> Region:
        return unpack(*load_copy(self._connection, mask), self._holds)

    def _missing(self, wanted: Keys, stored: Keys) -> Keys:
        """Two single masks are scored one way round, and the table gives the other."""
        single = ~np.isin(wanted.imag, np.fromiter(self.scale.panels, float))
        pairs = np.where(single & (wanted.real > wanted.imag), pair_keys(wanted.imag, wanted.real), wanted)
        distinct, first = np.unique(pairs, return_index=True)
        return pairs[np.sort(first[places(stored, distinct) < 0])]
