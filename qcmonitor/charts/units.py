"""The unit that a difference between two measurements is judged in, learnt from the first few like it.

It only tunes the charts: expected values are learnt from the features, whatever their unit.
"""

import numpy as np

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.charts.comparisons import KEPT, Comparisons
from qcmonitor.charts.running_sums import Groups

PILOT = 100  # the first differences of a group, which fix the unit for the rest
LEAST_PILOT = 8
LARGEST_Z = 3.0
_LEAST_UNIT = 1e-20  # so that any gap, counted in units, fits single precision


def standardised(rows: Comparisons, group: Ints) -> tuple[Floats, Floats, Bools]:
    """Each gap as a z-score, its group's spread about 0, and whether enough gaps stand behind these."""
    pilot, last = _pilot(rows.gap != 0, group)
    within = Groups.of(group[pilot])
    centre, spread = _running_scale(rows.gap[pilot].astype(float), rows.weight[pilot], within)
    usable = np.ones(len(rows), bool)
    usable[pilot] = within.rank >= LEAST_PILOT
    z = ((rows.gap - centre[last]) / spread[last]).clip(-LARGEST_Z, LARGEST_Z).astype(KEPT)
    return z, np.hypot(centre, spread).clip(_LEAST_UNIT).astype(KEPT)[last], usable


def _pilot(differs: Bools, group: Ints) -> tuple[Ints, Ints]:
    """The rows of every group's pilot, and for each row the last of these that it may learn from."""
    order = group.argsort(kind="stable")
    earlier = np.cumsum(differs[order], dtype=np.int32) - differs[order]
    sizes = np.bincount(group)
    piloting = earlier - np.repeat(earlier[sizes.cumsum() - sizes], sizes) < PILOT
    last = np.empty_like(order, np.int32)
    last[order] = np.cumsum(piloting, dtype=np.int32) - 1
    return order[piloting], last


def _running_scale(gap: Floats, weight: Floats, groups: Groups) -> tuple[Floats, Floats]:
    """A robust centre, and the spread about it, of the earlier gaps in each one's group."""
    differs = gap != 0
    size = np.log(np.where(differs, np.abs(gap), 1))
    terms = np.stack([size * differs, differs]) * weight
    total, count = groups.before(terms) + terms
    # The geometric mean of a normal variable's size is 0.53 of its standard deviation.
    rough = np.exp(total / np.maximum(count, 1e-6)) / 0.53
    # Sums are taken in a unit that is fixed within a group, so that no group loses precision to another.
    opening = size * (groups.before(differs) == 0)
    unit = np.exp(groups.before(opening) + opening)
    cut = (gap.clip(-LARGEST_Z * rough, LARGEST_Z * rough) / unit).clip(-1e4, 1e4)
    count, total, squares = groups.before(np.stack([weight, weight * cut, weight * cut * cut]))
    centre, square = (
        unit**power * sums / np.maximum(count, 1e-6) for power, sums in ((1, total), (2, squares))
    )
    known = np.maximum(groups.rank, LEAST_PILOT)
    return centre, np.sqrt(np.maximum(square - centre**2, (rough / 30) ** 2) * (known + 1) / (known - 3))
