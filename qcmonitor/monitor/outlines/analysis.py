"""Turns a mask task's pairs into numbers that the estimates and the charts can use.

To the charts a pair is a measurement's difference: 1 - Dice, positive where the rater's mask is the larger.
Outlines that grow or shrink then shift its mean, and sloppier ones widen its spread.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.arrays import Floats
from qcmonitor.charts.detection import detect
from qcmonitor.charts.signals import Detection, Restart
from qcmonitor.config import Settings
from qcmonitor.monitor.alerts import MONITOR
from qcmonitor.monitor.analysis import Analysis, Question, analyse
from qcmonitor.monitor.outlines.files import file_remarks, some_remarks
from qcmonitor.monitor.outlines.scores import PAIR, TIE, Scorer
from qcmonitor.monitor.questions import load_questions
from qcmonitor.monitor.results import Remark
from qcmonitor.reads import Pairs, Reads
from qcmonitor.roles import Reference
from qcmonitor.scales.mask import OutlinePairs, Structure
from qcmonitor.store.database import Database
from qcmonitor.store.masks import MEASURES, add_scores, load_locations
from qcmonitor.store.terms import texts_of
from qcmonitor.words import count, listed

_BATCH = 50  # pairs stored at a time, so that a cycle that is stopped keeps its work
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OutlineAnalysis(Analysis):
    """Its pairs are `OutlinePairs`. `scorer` works for as long as the connection is open."""

    scorer: Scorer = field(kw_only=True)

    @cached_property
    def detection(self) -> Detection:
        """Two empty masks say nothing about how well either side draws."""
        charted = {name: p[p.charted] for name, p in self.pairs.items() if isinstance(p, OutlinePairs)}
        charted = {name: pairs for name, pairs in charted.items() if len(pairs)}
        return detect(self.reads, charted, self.design) if len(self.reads) else Detection()


def score_new_pairs(
    database: Database, settings: Settings, task: str, progress: Callable[[str], None]
) -> None:
    with database.reading() as connection:
        for question in load_questions(connection, settings, task):
            scorer = _scorer(connection, question)
            due = scorer.unscored(_wanted(analyse(question, settings)))
            rows, refused = scorer.rows(due), 0
            for done in range(0, len(due), _BATCH):
                progress(f"Scoring {question.name} ({done:,} of {count(len(due), 'pair')})")
                batch = list(islice(rows, _BATCH))
                refused += sum(row["problem"] not in ("", TIE) for row in batch)
                with database.recording("mask scores", actor=MONITOR) as entry:
                    add_scores(entry, batch)
            if refused:
                pairs = count(refused, "pair")
                _log.warning(
                    "%s: %s could not be compared; `qcmonitor status` says why", question.name, pairs
                )


def analyse_outlines(
    connection: Connection, question: Question, settings: Settings, restarts: Sequence[Restart] = ()
) -> OutlineAnalysis:
    scorer = _scorer(connection, question)
    named = analyse(question, settings)  # values and references are still the numbers of masks and panels
    wanted = _wanted(named)
    table = scorer.table(wanted)
    pairs = {name: with_scores(of, table, question.reads) for name, of in named.pairs.items()}
    remarks = _refusals(connection, question, scorer.scale, wanted.join(table["problem"], on=PAIR))
    if question.part in ("", *scorer.scale.task.categories[:1]):
        remarks += file_remarks(connection, question.task)
    size = pd.Series(question.reads.value.astype(np.int64)).map(scorer.sizes).to_numpy(float)
    sized = replace(question, reads=with_extents(question.reads, size))
    found: dict[Reference, Pairs] = {name: of for name, of in pairs.items() if len(of)}
    return OutlineAnalysis(sized, settings, found, restarts, remarks, scorer=scorer)


def dice_against(
    connection: Connection, question: Question, answers: Floats, panels: Sequence[Floats]
) -> Floats:
    """Each answer's Dice with the majority of its panel: 1 for two empty masks, NaN where there is none."""
    scale = question.scale
    assert isinstance(scale, Structure)
    scorer = Scorer(connection, question.task, scale, [])
    numbers = [scale.panel_of([int(mask) for mask in panel]) for panel in panels]
    found = [asdict(scorer.score(int(one), panel)[0]) for one, panel in zip(answers, numbers, strict=True)]
    return 1 - np.abs(_signed(pd.DataFrame(found, columns=MEASURES)))


def _scorer(connection: Connection, question: Question) -> Scorer:
    assert isinstance(question.scale, Structure)
    reads, gold = question.reads, question.gold_answers[question.reads.gold]
    masks = np.unique(np.r_[reads.value, reads.corrected, gold, question.rereads.corrected])
    return Scorer(connection, question.task, question.scale, masks.astype(np.int64).tolist())


def _wanted(named: Analysis) -> pd.DataFrame:
    """Each distinct pair of a mask and a panel, with those of one item together."""
    columns: list[Floats] = [np.empty((3, 0))]
    for pairs in named.pairs.values():
        columns += [np.stack([pairs.value, p, pairs.read]) for p in (pairs.reference, pairs.first_reference)]
    wanted = pd.DataFrame(np.hstack(columns).T, columns=[*PAIR, "read"]).dropna().astype(np.int64)
    wanted["item"] = named.reads.item[wanted["read"]]
    return wanted.drop_duplicates(PAIR).sort_values("item", kind="stable")


def with_scores(pairs: Pairs, table: pd.DataFrame, reads: Reads) -> OutlinePairs:
    """Without the pairs that never had a reference that could be compared."""
    mask, panel = pairs.value.astype(np.int64), np.nan_to_num(pairs.reference).astype(np.int64)
    first, today = (
        table.reindex(pd.MultiIndex.from_arrays([mask, reference]))
        for reference in (pairs.first_reference.astype(np.int64), panel)
    )
    then, now = _signed(first), _signed(today)
    waited = np.isnan(then)  # for a later answer, which settled a tie
    last_read = pd.Series(reads.time).groupby(reads.item).transform("max").to_numpy()[pairs.read]
    value = np.where(waited, now, then)
    changed = {
        "value": value,
        "reference": value - now,
        "first_reference": np.zeros(len(pairs)),
        "first_at": np.where(waited, np.maximum(last_read, pairs.first_at), pairs.first_at),
    }
    return OutlinePairs(
        **vars(pairs) | changed,
        **{name: today[name].to_numpy(float) for name in MEASURES},
        mask=mask,
        panel=panel,
        charted=~np.isnan(np.where(waited, today["dice"], first["dice"])),
        dimensions=today["dimensions"].fillna(0).to_numpy(np.int64),
        physical=(today["physical"] == 1).to_numpy(),
    )[~np.isnan(value)]


def _signed(scores: pd.DataFrame) -> Floats:
    """0 for two empty masks, and NaN where there are no scores."""
    excess = (scores["size"] - scores["reference_size"]).to_numpy(float)
    lost = 1 - scores["dice"].fillna(1).to_numpy(float)
    return np.where(np.isnan(excess), np.nan, np.copysign(lost, excess))


def with_extents(reads: Reads, size: Floats) -> Reads:
    """Small things have lower Dice, so the charts compare a pair with those on items of about its extent.

    That comes from the item's first two masks: a rater's own would put all that they miss in one band.
    """
    early = pd.Series(size).where(pd.Series(size).groupby(reads.item).cumcount() < 2)
    extent = np.sqrt(early.groupby(reads.item).transform("mean").to_numpy())
    return replace(reads, value=extent, corrected=extent)


def _refusals(
    connection: Connection, question: Question, scale: Structure, wanted: pd.DataFrame
) -> list[Remark]:
    refused = wanted[~wanted["problem"].isin(["", TIE])]
    if not len(refused):
        return []
    files = load_locations(connection, question.task)
    paths = dict(zip(zip(files["item"], files["mask"], strict=True), files["path"], strict=True))
    items, summaries = texts_of(connection, refused["item"].to_numpy()), {}
    for pair in refused.itertuples():
        masks = [pair.mask, *scale.panels.get(pair.panel, [pair.panel])]
        names = listed(sorted({paths[pair.item, mask] for mask in masks}))
        summaries[items[pair.item], names] = (
            f"On item {items[pair.item]}, {names} were not compared, as {pair.problem}. "
            "Export them on the grid of the same image, void their import, and import them again."
        )
    ordered = [summaries[key] for key in sorted(summaries)]
    return some_remarks("masks_not_compared", ordered, f"set of masks on {question.name}", "not compared")
