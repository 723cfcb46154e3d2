"""The slice on which two masks differ most, small enough to store and to draw."""

from dataclasses import dataclass

import numpy as np

from qcmonitor.arrays import Bools
from qcmonitor.masks.alignment import aligned, common_grid
from qcmonitor.masks.regions import Region, covered

MOST_PIXELS = 96  # along a side


@dataclass(frozen=True)
class Overlay:
    """Seen as radiologists see it: from the feet, with the front at the top."""

    mask: Bools
    reference: Bools
    pixel: tuple[float, float]  # height and width
    position: float | None  # of the slice, in mm towards the head; None in 2-D


def overlay(mask: Region, reference: Region) -> Overlay:
    """At least one of the two is not empty."""
    grid = common_grid([reference, mask])
    pair = [aligned(region, grid) for region in (mask, reference)]
    either = covered(pair, grid)
    both = np.zeros((2, *either.voxels.shape), bool)
    for layer, region in zip(both, pair, strict=True):
        if not region.is_empty:
            Region(grid, either.corner, layer).within(region.corner, region.stop)[...] = region.voxels

    directions = grid.steps / grid.spacing
    across = grid.shape.index(1) if grid.flat else int(np.abs(directions[2]).argmax())
    others = [axis for axis in range(3) if axis != across]
    differing = np.count_nonzero(both[0] ^ both[1], axis=tuple(others))
    index = int(differing.argmax())
    down, right = sorted(others, key=lambda axis: abs(directions[0, axis]))
    planes = both.transpose(0, across + 1, down + 1, right + 1)[:, index]
    downward = directions[1, down] - directions[2, down]  # towards the back, or the feet
    planes = planes[:, :: 1 if downward >= 0 else -1, :: 1 if directions[0, right] >= 0 else -1]

    rows, columns = (np.flatnonzero(planes.any(axis=(0, axis))) for axis in (2, 1))
    planes = planes[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    merged = [-(-length // MOST_PIXELS) for length in planes.shape[1:]]
    for axis, size in enumerate(merged, 1):
        planes = np.logical_or.reduceat(planes, np.arange(0, planes.shape[axis], size), axis=axis)
    centre = (either.corner + either.stop - 1) / 2
    centre[across] = either.corner[across] + index
    return Overlay(
        mask=planes[0],
        reference=planes[1],
        pixel=(float(grid.spacing[down] * merged[0]), float(grid.spacing[right] * merged[1])),
        position=None if grid.flat else float((grid.origin + grid.steps @ centre)[2]),
    )
