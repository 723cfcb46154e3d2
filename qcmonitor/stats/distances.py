"""How far apart two categories are, and how far apart the ratings of one item."""

from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

from qcmonitor.errors import UserError
from qcmonitor.stats.disagreement import Slips
from qcmonitor.stats.ratings import Ratings
from qcmonitor.stats.results import Floats

type Weights = Literal["unweighted", "linear", "quadratic"] | Any  # or a matrix of agreement weights
_POWERS = {"linear": 1, "quadratic": 2}


def distance_matrix(table: Ratings, weights: Weights) -> Floats:
    """One minus the agreement weights. Linear and quadratic weights go by position in the scale."""
    size = len(table.categories)
    if isinstance(weights, str):
        if weights == "unweighted":
            return 1 - np.eye(size)
        if weights not in _POWERS:
            raise UserError(f"Unknown weights {weights!r}. Choose unweighted, linear, quadratic or a matrix.")
        table.require_order()
        position = np.arange(size) / max(size - 1, 1)
        return np.asarray(np.abs(position[:, None] - position) ** _POWERS[weights])
    table.require_order()
    distance: Floats = 1 - np.asarray(weights, dtype=float)
    if (
        distance.shape != (size, size)
        or not np.allclose(distance, distance.T)
        or distance.diagonal().any()
        or not ((distance >= 0) & (distance <= 1)).all()
    ):
        raise UserError(
            f"Custom weights must be a symmetric {size} x {size} matrix of numbers from 0 to 1, "
            "with 1 on the diagonal."
        )
    return distance


def weights_by_steps(credits: Sequence[float], size: int) -> Floats:
    """A matrix of agreement weights from the credit for grades 0, 1, 2... steps apart. The rest get none."""
    if not (len(credits) <= size and credits[0] == 1 and min(credits) >= 0 and (np.diff(credits) <= 0).all()):
        raise UserError(
            "Weights are the credit for grades that are 0, 1, 2... steps apart. "
            f"Give up to {size} that fall from 1 towards 0, such as 1,0.5."
        )
    position = np.arange(size)
    return np.asarray(np.append(credits, np.zeros(size))[np.abs(position[:, None] - position)])


def possible_slips(table: Ratings, distance: Floats) -> Slips:
    """The disagreement of a typical item on which one rater parts from the rest."""
    share, worst = 2 * table.n_items / float(table.count @ table.sizes), float(distance.max())
    return Slips(share * float(distance.min(initial=worst, where=distance > 0)), share * worst)


def category_disagreement(table: Ratings, distance: Floats) -> Floats:
    """For each item, the mean distance between two of its ratings."""
    size, items = len(distance), len(table.count)
    if size * items > 8 * len(table.value):
        return pairwise_disagreement(table, lambda a, b: distance[a, b])
    counts = np.bincount(table.item * size + table.value, minlength=items * size).reshape(items, size)
    return np.asarray(np.einsum("ik,ik->i", counts @ distance, counts) / (table.sizes * (table.sizes - 1)))


def pairwise_disagreement(table: Ratings, distance: Callable[[Any, Any], Any]) -> Floats:
    """The same for any distance, by visiting the pairs: first neighbours, then those two apart, and so on."""
    total = np.zeros(len(table.count))
    ends = np.cumsum(table.sizes)[table.item]
    at = np.arange(len(table.value))
    for lag in range(1, int(table.sizes.max())):
        at = at[at + lag < ends[at]]
        total += np.bincount(table.item[at], distance(table.value[at], table.value[at + lag]), len(total))
    return 2 * total / (table.sizes * (table.sizes - 1))
