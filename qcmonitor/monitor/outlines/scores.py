"""Scores one structure's pairs from the stored copies of their masks, each pair once."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.errors import UserError
from qcmonitor.masks.alignment import majority
from qcmonitor.masks.metrics import MaskScores, compare
from qcmonitor.masks.overlay import Overlay, overlay
from qcmonitor.masks.packing import unpack
from qcmonitor.masks.regions import Region
from qcmonitor.scales.mask import Structure
from qcmonitor.store.masks import load_contents, load_copy, load_scores
from qcmonitor.store.terms import id_of

PAIR = ["mask", "panel"]
TIE = "tie"  # as a problem: those who drew an outline share no voxel
_METHOD = 1  # raise it when a metric's definition changes, so that stored scores are not reused
_NO_SCORES = MaskScores(np.nan, np.nan, 0, False)


class Scorer:
    def __init__(self, connection: Connection, task: str, scale: Structure, masks: Sequence[int]) -> None:
        """`masks` are all those that may be asked about."""
        self._connection, self.scale = connection, scale
        self._scoring = id_of(f"{_METHOD} {task} {scale.definition}")
        self._held: dict[int, Region] = {}  # the last pair's, as the next is often on the same item
        self.sizes = {
            mask: sum(size for number, name, size in contents if scale.holds(number, name, len(contents)))
            for mask, (_, contents) in load_contents(connection, masks).items()
        }
        scale.empty |= {mask for mask, size in self.sizes.items() if not size}

    def unscored(self, wanted: pd.DataFrame) -> pd.DataFrame:
        """Those of the pairs that the store has no scores for."""
        return self._missing(wanted, load_scores(self._connection, self._scoring))

    def rows(self, pairs: pd.DataFrame) -> Iterator[dict[str, Any]]:
        """Works out the pairs' scores, as the store keeps them."""
        for mask, panel in pairs[PAIR].to_numpy().tolist():
            found, problem = self.score(mask, panel)
            keys = {"scoring": self._scoring, "mask": mask, "panel": panel, "problem": problem}
            yield vars(found) | keys | {"physical": int(found.physical)}

    def table(self, wanted: pd.DataFrame) -> pd.DataFrame:
        """The scores of at least these pairs. A cycle stores them first; a look at the past may need more."""
        stored = load_scores(self._connection, self._scoring)
        if fresh := list(self.rows(self._missing(wanted, stored))):
            stored = pd.concat([stored, pd.DataFrame(fresh).astype(stored.dtypes)])
        swapped = {"mask": "panel", "panel": "mask", "size": "reference_size", "reference_size": "size"}
        return pd.concat([stored, stored.rename(columns=swapped)]).drop_duplicates(PAIR).set_index(PAIR)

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
        return unpack(*load_copy(self._connection, mask), self.scale.holds)

    def _missing(self, wanted: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
        """Two single masks are scored one way round, and `table` gives the other."""
        both, single = wanted[PAIR].to_numpy(), ~wanted["panel"].isin(list(self.scale.panels)).to_numpy()
        pairs = pd.DataFrame(np.where(single[:, None], np.sort(both), both), columns=PAIR).drop_duplicates()
        return pairs[~pd.MultiIndex.from_frame(pairs).isin(pd.MultiIndex.from_frame(stored[PAIR]))]
