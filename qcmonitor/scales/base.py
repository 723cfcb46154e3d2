"""What every scale provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from qcmonitor.arrays import Floats, Ints
from qcmonitor.charts.signals import Fault
from qcmonitor.config import Task
from qcmonitor.config.tasks import spelling_key
from qcmonitor.reads import Pairs
from qcmonitor.scales.figures import Figures
from qcmonitor.stats.results import Band, Estimate

_BLANKS = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "."}


def is_blank(text: str) -> bool:
    return spelling_key(text) in _BLANKS


@dataclass(frozen=True)
class Compared:
    """One rater's pairs with one reference, as the estimates see them."""

    value: Floats
    reference: Floats
    weight: Floats | None
    subject: Ints | None
    condition: Ints | None
    pairs: Pairs | None = None  # for a scale that keeps more about a pair than two numbers


class Scale(ABC):
    """How a task's answers are written."""

    numeric: ClassVar[bool] = False  # answers are numbers rather than text
    files: ClassVar[bool] = False  # answers are paths

    def __init__(self, task: Task) -> None:
        self.task = task

    def answer(self, text: str) -> str | None:
        """The stored spelling of an answer, or None for a blank. A ValueError gives the remedy."""
        return None if is_blank(text) else text.strip()

    @abstractmethod
    def parts(self) -> dict[str, ScoredScale]:
        """What is scored separately, by name. A task that is scored whole has one part, named ""."""


class ScoredScale(Scale):
    """How answers to one question are compared."""

    metric: ClassVar[str]
    metric_name: ClassVar[str]
    ordered: ClassVar[bool] = True
    categories: tuple[str, ...] = ()
    wording: ClassVar[dict[Fault | None, str]] = {}  # for faults that the usual words do not suit

    def parts(self) -> dict[str, ScoredScale]:
        return {"": self}

    @property
    def declared(self) -> dict[str, int]:
        """The value that stands for each of the task's categories that this part scores."""
        return {category: position for position, category in enumerate(self.categories)}

    @abstractmethod
    def value(self, answer: str) -> float:
        """The number that stands for a stored answer. A ValueError gives the remedy."""

    @abstractmethod
    def text(self, value: float) -> str:
        """A value as people read it."""

    @abstractmethod
    def consensus(self, answers: Floats, start: Ints, stop: Ints, own: Ints) -> Floats:
        """Of each answers[start:stop], leaving out the position `own` (-1: none); NaN for a tie."""

    @abstractmethod
    def figures(self, pairs: Compared) -> Figures: ...

    @abstractmethod
    def rolling(self, pairs: Compared, window: int, stops: Ints) -> Band:
        """The metric over the `window` pairs before each stop."""

    @abstractmethod
    def contrast(self, before: Figures, after: Figures, category: str | None) -> str:
        """The figures that show a change, such as "kappa 0.81 → 0.58"."""

    def _figures(self, pairs: Compared, reliability: Estimate, **others: Any) -> Figures:
        return Figures(
            metric=self.metric,
            pairs=len(pairs.value),
            estimate=reliability.estimate,
            ci_low=reliability.ci_low,
            ci_high=reliability.ci_high,
            undefined=reliability.undefined,
            weighted=pairs.weight is not None,
            **others,
        )
