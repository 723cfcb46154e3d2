"""What a cycle finds about how a task's reading is organised: worklists, adjudication and the crowd."""

from qcmonitor.scales.figures import Interval, Moment, Number, Record


class DrawProgress(Record):
    draw: int
    tier: str
    design: str
    seed: int
    drawn_at: Moment
    frame: int  # the items that could be drawn
    drawn: int
    read: int


class Outstanding(Record):
    """What one reader has left of one draw."""

    draw: int
    tier: str
    drawn_at: Moment
    reader: str | None
    picks: list[int]  # ids of the worklist's lines
    rereads: int  # how many of those are re-reads or second reads


class AdjudicatedReader(Record):
    rater: str
    cases: int  # double reads that they took part in
    adjudicated: int
    sided_with: int

    @property
    def overruled(self) -> int:
        return self.adjudicated - self.sided_with

    @property
    def sided_with_rate(self) -> float | None:
        return self.sided_with / self.adjudicated if self.adjudicated else None

    @property
    def overruled_per_case(self) -> float:
        return self.overruled / self.cases


class Adjudication(Record):
    cases: int  # items that two or more readers of one tier read
    adjudicated: int
    readers: list[AdjudicatedReader]

    @property
    def rate(self) -> float:
        return self.adjudicated / self.cases


class Votes(Interval):
    """The reliability of a pooled answer of so many votes."""

    votes: int


class Crowd(Record):
    observers: int
    median_votes: Number
    by_votes: list[Votes]  # on the same items throughout


class Workflow(Record):
    draws: list[DrawProgress] = []
    outstanding: list[Outstanding] = []
    adjudication: Adjudication | None = None
    crowd: Crowd | None = None
