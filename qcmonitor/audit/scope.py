"""Which records, and which of their labels, a report covers."""

from datetime import datetime

from qcmonitor.arrays import Bools, Ints
from qcmonitor.scales.figures import Moment, Record
from qcmonitor.store.labels import NOW
from qcmonitor.times import microseconds


class Period(Record):
    """Of the raters' time, with both ends included. None leaves an end open."""

    start: Moment | None = None
    end: Moment | None = None

    @property
    def is_whole(self) -> bool:
        return self.start is None and self.end is None

    def holds(self, times: Ints) -> Bools:
        first = microseconds(self.start) if self.start else -NOW
        return (times >= first) & (times <= (microseconds(self.end) if self.end else NOW))

    def meets(self, start: datetime, end: datetime | None) -> bool:
        """Whether it overlaps a stretch of time, which has not ended if `end` is None."""
        return not (self.end and start > self.end) and not (self.start and end and end < self.start)


class Scope(Record):
    as_of: Moment
    up_to: int  # the last entry of the trail by then
    period: Period
    named: bool  # raters appear under their own names
