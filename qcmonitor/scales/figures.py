"""How well one rater agrees with one reference. What is undefined is None."""

import math
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

from qcmonitor.times import moment
from qcmonitor.words import figure


def _as_moment(given: Any) -> Any:
    return given if isinstance(given, str | datetime) else moment(given)


Number = Annotated[float | None, AfterValidator(lambda x: x if x is not None and math.isfinite(x) else None)]
Moment = Annotated[datetime, BeforeValidator(_as_moment)]  # also takes microseconds since 1970


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Interval(Record):
    pairs: int
    estimate: Number
    ci_low: Number
    ci_high: Number

    @property
    def with_interval(self) -> str:
        return f"{figure(self.estimate)} ({figure(self.ci_low)} to {figure(self.ci_high)})"


class ClassFigures(Record):
    category: str
    reference_count: int  # pairs in which the reference chose it, unweighted
    found: int  # of those, the ones in which the rater did too
    sensitivity: Number
    specificity: Number


class OutlineFigures(Record):
    """Means over the pairs. Distances need two outlines, and sizes are volumes, or areas in 2-D."""

    both_empty: int  # pairs that agree on absence, which no other figure counts
    missed: int  # only the reference drew something
    extra: int  # only the rater did
    jaccard: Number
    hd95: Number
    mean_surface_distance: Number
    surface_dice: Number
    size_ratio: Number  # of the rater's total to the reference's
    size_icc: Interval | None
    size_name: str
    size_unit: str
    length_unit: str


class Figures(Interval):
    metric: str
    undefined: str | None = None  # why there is no estimate
    latest: Interval | None = None  # the last rolling window
    weighted: bool = False  # by the inverse of each item's chance of being drawn
    reviewed_only: bool = False  # the experts' items differ from the rest, so it holds for them alone
    independent: bool = True  # False where one side saw the other's answer
    acceptance_rate: Number = None  # of the algorithm's answers, where they were seen
    blind: Interval | None = None  # on the share of an assisted task that was read blind
    # Categories
    agreement: Number = None
    gwet_ac1: Number = None
    classes: list[ClassFigures] = []
    # Masks
    outlines: OutlineFigures | None = None
    # Measurements and the sizes of masks, as rater minus reference
    bias: Number = None
    sd: Number = None
    lower_limit: Number = None
    upper_limit: Number = None
    mixed_limits: bool = False  # the limits allow for repeated measures on one subject
    # The limits' intervals against the task's `acceptable_difference`
    acceptable: Literal["acceptable", "inconclusive", "unacceptable"] | None = None
