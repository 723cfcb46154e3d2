"""Splits an array of voxel values into its structures."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy.ndimage import find_objects

from qcmonitor.errors import UserError
from qcmonitor.masks.limits import MOST_STRUCTURES
from qcmonitor.masks.regions import Grid, Region, Segment, cropped

_MOST_INTERLEAVED = 40  # structures whose boxes cover the same voxel, on average
_NO_MASK = "so it looks like an image, not a mask. Give the segmentation's file"


def segments_of(values: NDArray[Any], grid: Grid, names: Mapping[int, str] | None = None) -> list[Segment]:
    """0 is the background. A structure that has a name but no voxel is kept, as an empty one."""
    names = names or {}
    corner, box = cropped(values)
    if box.size:
        box = _whole_numbers(box)
    if values.dtype.kind == "f":  # faint voxels have become background
        corner, box = cropped(box, corner)
    regions = _regions(box, grid, corner) if box.size else {}
    return [
        Segment(number, names.get(number, ""), regions.get(number) or Region.empty(grid))
        for number in sorted({*regions, *names} - {0})
    ]


def _whole_numbers(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind not in "buif":
        raise UserError(f"its voxels are not plain numbers, {_NO_MASK}")
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=-1, neginf=-1)  # some tools write NaN for the background
    low, high = float(values.min()), float(values.max())
    if low < -0.01 or high >= 2**32:
        raise UserError(f"its values run from {low:g} to {high:g}, {_NO_MASK}")
    if values.dtype.kind != "f":
        return values
    if high < 1.01:  # probabilities, or plain 0 and 1
        return values >= 0.5
    whole = np.rint(values)
    if np.abs(values - whole).max() > 0.01:
        raise UserError(
            "its values are neither whole numbers nor probabilities. If it was resampled, "
            "do that again with nearest-neighbour interpolation"
        )
    return np.asarray(whole.astype(np.min_scalar_type(round(high))))


def _regions(values: NDArray[Any], grid: Grid, corner: NDArray[Any]) -> dict[int, Region]:
    """`values` have been cropped, so a lone structure fills their box."""
    highest = values.max()
    if np.count_nonzero(top := values == highest) == np.count_nonzero(values):
        return {int(highest): Region(grid, corner, np.ascontiguousarray(top))}
    numbers = np.arange(int(highest) + 1) if highest <= MOST_STRUCTURES else np.union1d(values, [0])
    if len(numbers) > MOST_STRUCTURES + 1:
        raise UserError(f"it has over {MOST_STRUCTURES:,} different values, {_NO_MASK}")
    if highest > MOST_STRUCTURES:
        values = np.searchsorted(numbers, values)
    boxes = {label: box for label, box in enumerate(find_objects(values), 1) if box}
    if sum(prod(values[box].shape) for box in boxes.values()) > _MOST_INTERLEAVED * values.size:
        raise UserError(f"its {len(boxes):,} different values are mingled throughout, {_NO_MASK}")
    return {
        int(numbers[label]): Region(grid, np.add(corner, [part.start for part in box]), values[box] == label)
        for label, box in boxes.items()
    }
