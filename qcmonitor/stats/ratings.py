"""The sparse table of ratings that every statistic works on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from qcmonitor.errors import UserError
from qcmonitor.stats.results import Floats, Integers
from qcmonitor.stats.subjects import Subjects, repeated


@dataclass(frozen=True)
class Ratings:
    """One entry for each rating, in order of item and then rater. Items with a lone rating are left out."""

    item: Integers
    rater: Integers
    value: Any  # a position in `categories`, or a measurement
    count: Floats  # how many like items each item stands for
    raters: tuple[str, ...]
    categories: tuple[Any, ...] = ()
    ordered: bool = True  # false for words whose order nobody declared
    subject: Integers | None = None  # for each item
    condition: Integers | None = None
    lone: Ratings | None = None  # the measurements left out, which only a model of the variances can use

    @property
    def n_items(self) -> int:
        return int(self.count.sum())

    @cached_property
    def sizes(self) -> Floats:
        """How many ratings each item has."""
        return np.bincount(self.item, minlength=len(self.count)).astype(float)

    @cached_property
    def subjects(self) -> Subjects | None:
        return repeated(self.subject)

    def item_means(self, values: Floats) -> Floats:
        return np.bincount(self.item, values, len(self.count)) / self.sizes

    def item_variances(self, values: Floats) -> Floats:
        """Exactly 0 for an item whose values are alike."""
        values = values - values[self._first_of_item]
        return (
            self.item_means(np.square(values - self.item_means(values)[self.item]))
            * self.sizes
            / (self.sizes - 1)
        )

    @cached_property
    def _first_of_item(self) -> Integers:
        return np.asarray((np.cumsum(self.sizes) - self.sizes).astype(np.intp)[self.item])

    def select(self, keep: Any) -> Ratings:
        """The items for which `keep` is true."""
        if keep.all():
            return self
        kept = keep[self.item]
        return replace(
            self,
            item=(np.cumsum(keep) - 1)[self.item[kept]],
            rater=self.rater[kept],
            value=self.value[kept],
            count=self.count[keep],
            subject=None if self.subject is None else self.subject[keep],
            condition=None if self.condition is None else self.condition[keep],
        )

    def complete(self) -> Ratings:
        """The items that every rater rated."""
        return self.select(self.sizes == len(self.raters))

    def matrix(self) -> Any:
        """The complete items, with a row for each one and a column for each rater."""
        table = self.complete()
        rows = table.value.reshape(-1, len(self.raters))
        return rows if table.n_items == len(rows) else np.repeat(rows, table.count.astype(int), axis=0)

    def pair(self) -> tuple[Any, Any]:
        """The first and the second rater's values, each pair standing for `count` items."""
        if len(self.raters) != 2:
            raise UserError(
                f"This statistic compares two raters, not {len(self.raters)}. Select two of them."
            )
        return self.value[::2], self.value[1::2]

    def positions(self) -> Ratings:
        """Ordered categories as the measurements 1, 2, 3..."""
        self.require_order()
        return replace(self, value=self.value + 1.0, categories=())

    def require_order(self) -> None:
        if not self.ordered:
            shown = ", ".join(map(str, self.categories[:8]))
            raise UserError(f"The order of {shown} is not known. Declare the categories, from low to high.")
