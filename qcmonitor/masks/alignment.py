"""Puts masks on one grid by their place in the patient.

Axes may be swapped or reversed and the field of view cropped, none of which moves a voxel. Nothing is
resampled: that would blur an outline, and charge the blur to a rater.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from qcmonitor.errors import UserError
from qcmonitor.masks.regions import Grid, Region, covered

_SLACK = 0.1  # of a voxel, for the rounding of positions in headers
_CORNERS = np.array(list(product((0, 1), repeat=3)))


class MisalignedError(UserError):
    """The message is a clause that says how the two grids differ."""


def aligned(region: Region, grid: Grid) -> Region:
    """The same points in space, as voxels of `grid`."""
    own = region.grid
    if own is grid:
        return region
    if region.is_empty:
        return Region.empty(grid)
    _check_comparable(own, grid)
    if np.array_equal(own.steps, grid.steps) and np.array_equal(own.origin, grid.origin):
        return Region(grid, region.corner, region.voxels)
    turn = np.linalg.solve(grid.steps, own.steps)
    shift = np.linalg.solve(grid.steps, own.origin - grid.origin)
    whole = np.rint(turn)
    if np.abs(turn - whole).max() > 0.01 or not np.array_equal(whole @ whole.T, np.eye(3)):
        if np.allclose(np.sort(own.spacing), np.sort(grid.spacing), rtol=0.01):
            raise MisalignedError("one grid is rotated against the other")
        raise MisalignedError(f"voxels measure {_listed(own.spacing)} against {_listed(grid.spacing)} mm")
    corners = region.corner + _CORNERS * (np.array(region.voxels.shape) - 1)
    exact = corners @ turn.T + shift
    nearest = corners @ whole.T + np.rint(exact[0] - whole @ corners[0])
    if (miss := np.abs(exact - nearest).max()) > _SLACK:
        raise MisalignedError(f"the voxels of one lie {miss:.2f} of a voxel off those of the other")
    source = np.abs(whole).argmax(axis=1)
    voxels = np.flip(region.voxels.transpose(source), tuple(np.flatnonzero(whole.sum(axis=1) < 0)))
    return Region(grid, nearest.min(axis=0).astype(np.int64), np.ascontiguousarray(voxels))


def common_grid(regions: Sequence[Region]) -> Grid:
    """An empty mask fits any grid, and a single slice takes its place in a volume."""
    return min(regions, key=lambda region: (region.is_empty, region.grid.flat)).grid


def majority(regions: Sequence[Region]) -> Region:
    """The voxels that more than half of the regions hold."""
    grid = common_grid(regions)
    return covered([aligned(region, grid) for region in regions], grid, times=len(regions) // 2 + 1)


def _check_comparable(one: Grid, other: Grid) -> None:
    if one.placed != other.placed or one.physical != other.physical:
        raise MisalignedError("only one of them says where its voxels lie in the patient")
    if one.frame and other.frame and one.frame != other.frame:
        raise MisalignedError("they have different DICOM frames of reference")
    if one.shape != other.shape and (not one.placed or (_is_default(one) and _is_default(other))):
        sizes = (_listed([n for n in grid.shape if n > 1]) for grid in (one, other))
        raise MisalignedError("they measure {} against {} and have no position to align by".format(*sizes))


def _is_default(grid: Grid) -> bool:
    """Arrays are often saved with an identity matrix, which says nothing about where they lie."""
    return not grid.origin.any() and np.array_equal(np.abs(grid.steps), np.eye(3)[::-1])


def _listed(numbers: Sequence[float] | np.ndarray) -> str:
    return " × ".join(f"{number:.5g}" for number in numbers[::-1])
