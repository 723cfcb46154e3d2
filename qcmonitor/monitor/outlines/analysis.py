"""Turns a mask task's pairs into numbers that the estimates and the charts can use.

To the charts a pair is a measurement's difference: 1 - Dice, positive where the rater's mask is the larger.
Outlines that grow or shrink then shift its mean, and sloppier ones widen its spread.
"""

import heapq
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.arrays import Floats, Ints, kept
from qcmonitor.charts.detection import detect
from qcmonitor.charts.signals import Detection, Restart
from qcmonitor.config import Settings
from qcmonitor.lookups import distinct, serial_numbers
from qcmonitor.monitor.alerts import MONITOR
from qcmonitor.monitor.analysis import Analysis, Question, analyse
from qcmonitor.monitor.outlines.files import MOST_REMARKS, file_remarks, some_remarks
from qcmonitor.monitor.outlines.score_table import Keys, Scores, ScoreTable, pair_keys
from qcmonitor.monitor.outlines.scores import TIE, Scorer
from qcmonitor.monitor.questions import load_questions
from qcmonitor.monitor.results import Remark
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference
from qcmonitor.scales.base import ScoredScale
from qcmonitor.scales.mask import OutlinePairs, Structure
from qcmonitor.store.database import Database
from qcmonitor.store.mask_files import load_locations
from qcmonitor.store.masks import MEASURES, add_scores
from qcmonitor.store.terms import each_text
from qcmonitor.words import count, listed

_STORED_EVERY = 5  # seconds, so that a cycle that is stopped keeps its work
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutlineAnalysis(Analysis):
    """Its pairs are `OutlinePairs`. `scorer` works for as long as the connection is open."""

    scorer: Scorer = field(kw_only=True)

    @cached_property
    def detection(self) -> Detection:
        """Two empty masks say nothing about how well either side draws."""
        charted = {name: p.where(p.charted) for name, p in self.pairs.items() if isinstance(p, OutlinePairs)}
        charted = {name: pairs for name, pairs in charted.items() if len(pairs)}
        return detect(self.reads, charted, self.design) if len(self.reads) else Detection()


def score_new_pairs(
    database: Database, settings: Settings, task: str, progress: Callable[[str], None]
) -> None:
    with database.reading() as connection:
        for question in load_questions(connection, settings, task):
            scorer = _scorer(connection, question)
            due = scorer.unscored(_wanted(analyse(question, settings))[0])
            done = refused = 0
            for batch in _timed_batches(scorer.rows(due)):
                with database.recording("mask scores", actor=MONITOR) as entry:
                    add_scores(entry, batch)
                done += len(batch)
                refused += sum(row["problem"] not in ("", TIE) for row in batch)
                progress(f"Scoring {question.name} ({done:,} of {count(len(due), 'pair')})")
            if refused:
                pairs = count(refused, "pair")
                _log.warning(
                    "%s: %s could not be compared; `qcmonitor status` says why", question.name, pairs
                )


def _timed_batches(rows: Iterator[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """A pair can take a millisecond or several seconds."""
    for first in rows:
        batch, until = [first], time.monotonic() + _STORED_EVERY
        while time.monotonic() < until and (row := next(rows, None)):
            batch.append(row)
        yield batch


def analyse_outlines(
    connection: Connection, question: Question, settings: Settings, restarts: Sequence[Restart] = ()
) -> OutlineAnalysis:
    scorer = _scorer(connection, question)
    named = analyse(question, settings)  # values and references are still the numbers of masks and panels
    wanted, items = _wanted(named)
    table = scorer.table(wanted)
    remarks = _refusals(connection, question, wanted, items, table)
    del wanted, items
    if question.part in ("", *scorer.scale.task.categories[:1]):
        remarks += file_remarks(connection, question.task)
    pairs = {name: with_scores(named.pairs.pop(name), table, question.reads) for name in list(named.pairs)}
    sized = replace(question, reads=with_extents(question.reads, scorer.sizes(question.reads.value)))
    found: dict[Reference, Pairs] = {name: of for name, of in pairs.items() if len(of)}
    return OutlineAnalysis(sized, settings, found, restarts, remarks, scorer=scorer)


def dice_against(
    connection: Connection, task: str, scale: ScoredScale, answers: Floats, panels: Sequence[Floats]
) -> Floats:
    """Each answer's Dice with the majority of its panel: 1 for two empty masks, NaN where there is none."""
    assert isinstance(scale, Structure)
    scorer = Scorer(connection, task, scale, np.empty(0, np.int64))
    numbers = [scale.panel_of([int(mask) for mask in panel]) for panel in panels]
    found = [asdict(scorer.score(int(one), panel)[0]) for one, panel in zip(answers, numbers, strict=True)]
    return 1 - np.abs(_signed(pd.DataFrame(found, columns=MEASURES)))


def _scorer(connection: Connection, question: Question) -> Scorer:
    assert isinstance(question.scale, Structure)
    reads, gold = question.reads, question.gold_answers[question.reads.gold]
    masks = distinct(np.r_[reads.value, reads.corrected, gold, question.rereads.corrected])
    return Scorer(connection, question.task, question.scale, masks.astype(np.int64))


def _wanted(named: Analysis) -> tuple[Keys, Ints]:
    """Each distinct pair of a mask and a panel, and an item that has it. Those of one item are together."""
    keys = [np.empty(0, complex)]
    reads: list[Ints] = [np.empty(0, np.int32)]
    for pairs in named.pairs.values():
        changed = pairs.first_reference != pairs.reference
        for panel, rows in ((pairs.reference, ~np.isnan(pairs.reference)), (pairs.first_reference, changed)):
            keys.append(pair_keys(pairs.value[rows], panel[rows]))
            reads.append(pairs.read[rows])
    each, first = np.unique(np.concatenate(keys), return_index=True)
    items = named.reads.item[np.concatenate(reads)[first]]
    order = np.argsort(items, kind="stable")
    return each[order], items[order]


def with_scores(pairs: Pairs, table: ScoreTable, reads: Reads) -> OutlinePairs:
    """Without the pairs that never had a reference that could be compared."""
    panel = np.nan_to_num(pairs.reference)
    today = table.of(pairs.value, panel)
    first = (
        today
        if np.array_equal(pairs.first_reference, panel)
        else table.of(pairs.value, pairs.first_reference)
    )
    then, now = _signed(first), _signed(today)
    waited = np.isnan(then)  # for a later answer, which settled a tie
    value, first_at = np.where(waited, now, then), pairs.first_at
    if waited.any():
        last_read = pd.Series(reads.time).groupby(reads.item).transform("max").to_numpy()[pairs.read]
        first_at = np.where(waited, np.maximum(last_read, first_at), first_at)
    changed = {
        "value": kept(value),
        "reference": kept(value - now),
        "first_reference": kept(np.zeros(len(pairs))),
        "first_at": first_at,
    }
    return OutlinePairs(
        **vars(pairs) | changed,
        **{name: kept(today[name]) for name in MEASURES},
        mask=kept(pairs.value, np.int64),
        panel=kept(panel, np.int64),
        charted=~np.isnan(np.where(waited, today["dice"], first["dice"])),
        dimensions=kept(np.nan_to_num(today["dimensions"]), np.int8),
        physical=today["physical"] == 1,
    ).where(~np.isnan(value))


def _signed(scores: Scores | pd.DataFrame) -> Floats:
    """0 for two empty masks, and NaN where there are no scores."""
    excess = np.asarray(scores["size"] - scores["reference_size"], float)
    lost = 1 - np.nan_to_num(np.asarray(scores["dice"], float), nan=1)
    return np.where(np.isnan(excess), np.nan, np.copysign(lost, excess))


def with_extents(reads: Reads, size: Floats) -> Reads:
    """Small things have lower Dice, so the charts compare a pair with those on items of about its extent.

    That comes from the item's first two masks: a rater's own would put all that they miss in one band.
    """
    item = serial_numbers(reads.item)
    early = np.asarray(pd.Series(item).groupby(item).cumcount() < 2)
    extent = np.sqrt(np.bincount(item[early], size[early]) / np.bincount(item[early]))[item]
    return replace(reads, value=extent, corrected=extent)


def _refusals(
    connection: Connection, question: Question, wanted: Keys, items: Ints, table: ScoreTable
) -> list[Remark]:
    scale = question.scale
    assert isinstance(scale, Structure)
    sets = {}  # each once, whichever of its masks was the one scored
    for place, why in table.refused(wanted):
        mask, panel = int(wanted[place].real), int(wanted[place].imag)
        sets[int(items[place]), *sorted({mask, *scale.panels.get(panel, [panel])})] = why
    names = each_text(connection, np.array([item for item, *_ in sets], np.int64))
    summaries = []
    for name, (item, *masks) in heapq.nsmallest(MOST_REMARKS, zip(names, sets, strict=True)):
        files = load_locations(connection, question.task, np.array([item]))
        paths = listed(
            sorted(set(files.drop_duplicates("mask", keep="last").set_index("mask")["path"][masks]))
        )
        summaries.append(
            f"On item {name}, {paths} were not compared, as {sets[item, *masks]}. "
            "Export them on the grid of the same image, void their import, and import them again."
        )
    noun = f"set of masks on {question.name}"
    return some_remarks("masks_not_compared", summaries, len(sets), noun, "not compared")
