"""`[sampling]`: how items are drawn for each tier, and who is away."""

from datetime import date, timedelta
from typing import Literal, Self

from pydantic import Field, model_validator

from qcmonitor.config.base import Duration, People, Table
from qcmonitor.roles import Tier

SampleDesign = Literal["directed", "simple"]


class TierSampling(Table):
    """`[sampling.researcher]` or `[sampling.expert]`."""

    rate: float = Field(default=0, ge=0, le=1, strict=True)  # of new items, for `watch`; 0 draws none
    every: Duration = timedelta(days=7)
    most: int = Field(default=1000, ge=1)  # items a task in one of those draws, however large the backlog
    readers: People = ()
    reread_share: float = Field(default=0, ge=0, le=1, strict=True)
    second_read_share: float = Field(default=0, ge=0, le=1, strict=True)

    @model_validator(mode="after")
    def _extra_reads_have_readers(self) -> Self:
        if (self.reread_share or self.second_read_share) and not self.readers:
            raise ValueError('re-reads and second reads go to named readers; add readers = ["e1", "e2"]')
        return self


class Leave(Table):
    rater: str
    first_day: date = date.min
    last_day: date = date.max

    @model_validator(mode="after")
    def _days_in_order(self) -> Self:
        if self.last_day < self.first_day:
            raise ValueError("last_day is before first_day; correct one of them")
        return self


class Sampling(Table):
    design: SampleDesign = "directed"
    least_per_rater: int = Field(default=3, ge=0)
    blind_share: float = Field(default=0.2, ge=0, le=1, strict=True)
    read_within: Duration = timedelta(days=14)
    researcher: TierSampling = Field(default_factory=TierSampling)
    expert: TierSampling = Field(default_factory=TierSampling)
    leave: tuple[Leave, ...] = ()

    def of(self, tier: Tier) -> TierSampling:
        return self.expert if tier is Tier.EXPERT else self.researcher
