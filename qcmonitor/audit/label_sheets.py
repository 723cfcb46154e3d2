"""The bundle's tables that grow with the labels. They go to disk under pseudonyms, a block at a time.

Rows are sorted by what they show, since any other order could be a clue to a name.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.audit.bundle import add_to_sheet
from qcmonitor.audit.pseudonyms import Pseudonyms, code_texts
from qcmonitor.lookups import among, order_by
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.answers.listing import Ledger, blocks, identifier_ids, utc_times
from qcmonitor.reads import Pairs
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.base import ScoredScale
from qcmonitor.scales.mask import PREFIX, OutlinePairs

_COLUMNS = {
    "labels": "item task rater value labelled_at tier subject condition probability purpose reading "
    "gold status original_value recorded_at import in_period",
    "pairs": "task tier rater reference item subject labelled_at value reference_value dice weight blind",
    "drawn_items": "draw task item rater category contrast probability",
}


class _Codes:
    """Those of one task's items and subjects. Each is hashed once, and kept as a number."""

    def __init__(self, pseudonyms: Pseudonyms, term_ids: Ints) -> None:
        self._ids = pd.Index(term_ids)
        self._numbers = np.concatenate([pseudonyms.code_numbers(ids) for ids in blocks(term_ids)])

    def numbers(self, term_ids: Ints) -> Any:
        """They sort as their texts do."""
        return self._numbers[self._ids.get_indexer(term_ids)]

    def texts(self, term_ids: Ints) -> Any:
        return pd.array(code_texts(self.numbers(term_ids), missing=term_ids == 0), "str")


class LabelSheets:
    """Add a task's labels before its pairs."""

    def __init__(self, folder: Path, pseudonyms: Pseudonyms) -> None:
        self._folder, self._pseudonyms = folder, pseudonyms
        for name in _COLUMNS:
            self._write(name, pd.DataFrame())

    def add_labels(self, ledger: Ledger, in_period: Bools) -> None:
        """Labels from outside the period stay where they can be its references."""
        pseudonyms, rows = self._pseudonyms, ledger.rows
        self._codes = codes = _Codes(pseudonyms, identifier_ids(rows))
        kept = np.flatnonzero(on_same_items(rows.item, in_period))
        _break_ties(
            kept,
            [rows.labelled_at],
            lambda tied: [
                codes.numbers(rows.item[tied]),
                _renamed(ledger.texts(rows.rater[tied]), pseudonyms.rater).codes,
            ],
        )
        for block in blocks(kept):
            table = ledger.table(block, codes.texts).assign(in_period=in_period[block])
            table["rater"] = _renamed(table["rater"], pseudonyms.rater)
            table["condition"] = _renamed(table["condition"], pseudonyms.text)
            for name in ("value", "original_value"):
                if table[name].dtype != float:
                    table[name] = _renamed(table[name], self._answer)
            self._write("labels", table)

    def add_pairs(self, analysis: Analysis) -> None:
        reads = analysis.reads
        raters = _renamed(pd.array(analysis.question.raters, "str"), self._pseudonyms.rater)
        for reference, pairs in analysis.pairs.items():
            for block in blocks(self._in_order(pairs, raters.codes, reads.item)):
                self._write("pairs", self._pair_table(analysis, reference, pairs[block], raters))

    def add_drawn(self, items: pd.DataFrame) -> None:
        coded = items.assign(
            item=code_texts(self._pseudonyms.code_numbers(items["item"].to_numpy())).to_pylist(),
            rater=_renamed(items["rater"], self._pseudonyms.rater),
        )
        self._write("drawn_items", coded.sort_values("item"))

    def _in_order(self, pairs: Pairs, rank_of_rater: Ints, item_of_read: Ints) -> Ints:
        """The rows that have a consensus, by pseudonym, time and item."""
        order = np.argsort(rank_of_rater[pairs.rater], kind="stable")
        order = order[~np.isnan(pairs.reference)[order]]
        _break_ties(
            order,
            [pairs.rater, pairs.time],
            lambda tied: [self._codes.numbers(item_of_read[pairs.read[tied]])],
        )
        return order

    def _pair_table(
        self, analysis: Analysis, reference: Reference, pairs: Pairs, raters: pd.Categorical
    ) -> pd.DataFrame:
        reads = analysis.reads
        columns: dict[str, Any] = {
            "task": analysis.question.name,
            "tier": _renamed(reads.tier[pairs.read], lambda tier: Tier(tier).word),
            "rater": raters[pairs.rater],
            "reference": reference.value,
            "item": self._codes.texts(reads.item[pairs.read]),
            "subject": self._codes.texts(reads.subject[pairs.read]),
            "labelled_at": utc_times(pairs.time),
            "weight": pairs.weight,
            "blind": pairs.blind,
        }
        if isinstance(pairs, OutlinePairs):
            columns["dice"] = pairs.dice
        else:
            columns["value"] = _shown(analysis.scale, pairs.value)
            columns["reference_value"] = _shown(analysis.scale, pairs.reference)
        return pd.DataFrame(columns).astype({"task": "category", "reference": "category"})

    def _answer(self, value: object) -> str:
        """A mask's digest would identify its file."""
        return self._pseudonyms.code(str(value)) if str(value).startswith(PREFIX) else str(value)

    def _write(self, name: str, table: pd.DataFrame) -> None:
        add_to_sheet(self._folder, name, table.reindex(columns=_COLUMNS[name].split()))


def on_same_items(items: Ints, chosen: Bools) -> Bools:
    """Which labels are on the item of a chosen one."""
    return chosen if chosen.all() else among(items, items[chosen])


def _break_ties(order: Ints, sorted_by: list[Ints], then_by: Callable[[Ints], list[Any]]) -> None:
    """Sorts, in place, each run of rows that are equal in all of `sorted_by`."""
    starts_run = np.zeros(len(order) + 1, bool)
    starts_run[[0, -1]] = True
    for column in sorted_by:
        starts_run[1:-1] |= np.diff(column[order]) != 0
    tied = np.flatnonzero(~(starts_run[:-1] & starts_run[1:]))
    keys = then_by(rows := order[tied])
    order[tied] = rows[order_by(np.cumsum(starts_run[tied]), lambda some: [key[some] for key in keys])]


def _shown(scale: ScoredScale, values: Floats) -> Any:
    return _renamed(values, scale.text) if scale.categories else values


def _renamed(values: Any, rename: Callable[[Any], str]) -> pd.Categorical:
    """Renames each distinct value once. The result's codes sort as its texts do."""
    which, distinct = pd.factorize(values)
    places, texts = pd.factorize(pd.array([rename(value) for value in distinct.tolist()], "str"), sort=True)
    return pd.Categorical.from_codes(np.r_[places, -1][which], texts, validate=False)
