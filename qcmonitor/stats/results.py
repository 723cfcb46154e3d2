"""The results that most statistics share. What is undefined is NaN, and `undefined` says why."""

from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Integers = NDArray[np.integer[Any]]

Z95 = 1.959963984540054
NO_VARIETY = "every answer is the same, so agreement cannot be told from chance"
TOO_FEW = "too few items were rated by more than one rater"


@dataclass(frozen=True)
class Estimate:
    """A figure with its large-sample standard error and a 95% interval, which need not be symmetric."""

    estimate: float = nan
    se: float = nan
    ci_low: float = nan
    ci_high: float = nan
    undefined: str | None = None


@dataclass(frozen=True)
class Band:
    """Many estimates with their 95% intervals: one for each window, or each simulated trial."""

    estimate: Floats
    ci_low: Floats
    ci_high: Floats


@dataclass(frozen=True)
class Figure:
    """A statistic that has no interval of its own. `bootstrap` can give it one."""

    estimate: float = nan
    undefined: str | None = None
