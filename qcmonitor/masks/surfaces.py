"""Exact distances between the surfaces of two masks."""

import numpy as np
lazy from scipy.ndimage import distance_transform_edt
lazy from scipy.spatial import KDTree
lazy from scipy.spatial.distance import cdist

from qcmonitor.arrays import Floats, Ints
from qcmonitor.errors import UserError
from qcmonitor.masks.limits import MOST_SURFACE_VOXELS
from qcmonitor.masks.regions import Grid, Region

_FEW_PAIRS = 150_000  # of surface voxels, up to which measuring them all is quicker than a tree
_NEAR = 10  # voxels, within which a tree search is quick
_VOXELS_PER_SEARCH = 1000  # a distance transform covers about this many in the time of one far search


def surface_distances(one: Region, other: Region) -> tuple[Floats, Floats]:
    """From each surface voxel of one region to the other's surface, and back. They share a grid."""
    first, second = _surface(one), _surface(other)
    if len(first) * len(second) <= _FEW_PAIRS:
        squares = cdist(first @ one.grid.steps.T, second @ one.grid.steps.T, "sqeuclidean")
        return np.sqrt(squares.min(axis=1)), np.sqrt(squares.min(axis=0))
    return _nearest(first, second, one.grid), _nearest(second, first, one.grid)


def _surface(region: Region) -> Ints:
    voxels, grid = region.voxels, region.grid
    inner = voxels.copy()
    for axis in range(3):
        if not (grid.flat and axis == grid.shape.index(1)):
            core, around = inner.swapaxes(0, axis), voxels.swapaxes(0, axis)
            core[1:] &= around[:-1]
            core[:-1] &= around[1:]
            core[0] = core[-1] = False
    inner ^= voxels
    if np.count_nonzero(inner) > MOST_SURFACE_VOXELS:
        raise UserError(f"a surface has over {MOST_SURFACE_VOXELS:,} voxels, which is noise and no outline")
    places: Ints = np.column_stack(np.unravel_index(np.flatnonzero(inner), voxels.shape)) + region.corner
    return places


def _nearest(points: Ints, targets: Ints, grid: Grid) -> Floats:
    """A tree is slow for a point deep inside a surface, as much of that is about equally far away."""
    tree = KDTree(targets @ grid.steps.T, leafsize=32, balanced_tree=False)
    distances: Floats = tree.query(points @ grid.steps.T, distance_upper_bound=_NEAR * grid.spacing.min())[0]
    if len(far := points[np.isinf(distances)]):
        extent = np.ptp(np.r_[far, targets][:, 1:], axis=0) + 1
        work = (np.ptp(targets[:, 0]) + 1) * (float(extent.prod()) + len(far))
        square = np.allclose(
            grid.steps.T @ grid.steps / np.outer(grid.spacing, grid.spacing), np.eye(3), atol=1e-6
        )
        by_slice = square and work < _VOXELS_PER_SEARCH * len(far)
        found = _slice_by_slice(far, targets, grid) if by_slice else tree.query(far @ grid.steps.T)[0]
        distances[np.isinf(distances)] = found
    return distances


def _slice_by_slice(points: Ints, targets: Ints, grid: Grid) -> Floats:
    """For axes at right angles. `targets` are in order of slice."""
    start = np.r_[points, targets].min(axis=0)
    points, targets, spacing = points - start, targets - start, grid.spacing
    plane = np.empty(np.r_[points, targets].max(axis=0)[1:] + 1, bool)
    level, row, column = np.ascontiguousarray(points.T)
    place, least = row * plane.shape[1] + column, np.full(len(points), np.inf)
    for own in np.split(targets, np.flatnonzero(np.diff(targets[:, 0])) + 1):
        plane[...] = True
        plane[own[:, 1], own[:, 2]] = False
        nearest = distance_transform_edt(plane, spacing[1:], return_distances=False, return_indices=True)
        moves = (own[0, 0] - level, nearest[0].take(place) - row, nearest[1].take(place) - column)
        np.minimum(
            least, sum((move * size) ** 2 for move, size in zip(moves, spacing, strict=True)), out=least
        )
    return np.asarray(np.sqrt(least))
