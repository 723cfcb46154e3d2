"""Chooses the items that are read once more, so that readers are compared with themselves and each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qcmonitor.arrays import Columns, Ints
from qcmonitor.config import Settings
from qcmonitor.lookups import among, distinct
from qcmonitor.monitor.analysis import Question
from qcmonitor.monitor.draws.matching import Line, reader_codes
from qcmonitor.roles import Tier
from qcmonitor.sampling.lottery import Lottery
from qcmonitor.store.draws import TaskDraw
from qcmonitor.times import DAY, microseconds


@dataclass(frozen=True)
class ExtraReads(Columns):
    item: Ints
    reader: Ints  # a position in the draw's readers
    kind: Ints  # a `Line`


@dataclass(frozen=True)
class Chooser:
    """For one task of one draw."""

    settings: Settings
    question: Question
    tier: Tier
    at: int
    earlier: Sequence[TaskDraw]
    readers: Sequence[str]
    shown: Sequence[Ints]  # for each reader, the items that a pack has shown them
    lottery: Lottery

    def choose(self, *, rereads: int, second_reads: int) -> ExtraReads:
        """At most so many of each kind. The readers take turns."""
        codes = reader_codes(self.settings, self.question.raters)(self.readers)[:-1]
        found: list[Ints] = [np.empty((3, 0), np.int64)]
        if rereads and self.readers:
            found.append(self._in_turns(Line.REREAD, [self._rested(code) for code in codes], rereads))
        if second_reads and self.readers:
            found.append(self._in_turns(Line.SECOND_READ, self._read_by_one_other(codes), second_reads))
        return ExtraReads(*np.concatenate(found, axis=1))

    def _rested(self, rater: int) -> Ints:
        """The items that the rater read before the washout, and has not been given again."""
        reads, rereads = self.question.reads, self.question.rereads
        codes = reader_codes(self.settings, self.question.raters)
        # The extra day is for answers that will carry only a date.
        rested = reads.time <= self.at - microseconds(self.settings.monitoring.washout) - DAY
        used = [rereads.item[rereads.rater == rater]]
        for draw in self.earlier:
            theirs = codes(draw.draw.readers)[draw.picks.reader] == rater
            used.append(draw.picks.item[theirs & (draw.picks.reread == Line.REREAD)])
        items = reads.item[rested & (reads.rater == rater) & (reads.tier == self.tier)]
        return distinct(items[~among(items, np.concatenate(used))])

    def _read_by_one_other(self, raters: Ints) -> list[Ints]:
        """For each rater, recent items that one colleague alone has read. No item is offered to two."""
        reads = self.question.reads
        rows = np.flatnonzero(reads.tier == self.tier)
        items, first, counts = np.unique(reads.item[rows], return_index=True, return_counts=True)
        recent = reads.time[rows[first]] >= self.at - microseconds(self.settings.monitoring.unchecked_after)
        given = [draw.picks.item[draw.picks.reread == Line.SECOND_READ] for draw in self.earlier]
        items = items[(counts == 1) & recent & ~among(items, np.concatenate([items[:0], *given]))]
        tickets = np.empty((len(raters), len(items)))
        for position, rater in enumerate(raters):
            seen = among(items, np.r_[reads.item[reads.rater == rater], self.shown[position]])
            tickets[position] = np.where(
                seen, np.inf, self.lottery.numbers(f"second reader {position}", items)
            )
        winner = np.where(np.isfinite(tickets).any(axis=0), tickets.argmin(axis=0), -1)
        return [items[winner == position] for position in range(len(raters))]

    def _in_turns(self, kind: Line, candidates: Sequence[Ints], wanted: int) -> Ints:
        """Rows of items, readers and the kind."""
        found = []
        for position, items in enumerate(candidates):
            items = items[~np.isin(items, self.shown[position])]
            items = items[self.lottery.shuffled(f"{kind.name.lower()} {position}", items)[:wanted]]
            found.append(np.stack([items, np.full(len(items), position), np.arange(len(items))]))
        item, reader, turn = np.concatenate(found, axis=1)
        chosen = np.lexsort((self.lottery.numbers("turn", reader), turn))[:wanted]
        return np.stack([item[chosen], reader[chosen], np.full(len(chosen), kind)])
