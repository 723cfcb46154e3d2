"""Masks in memory. Only the box around each structure is kept, which is a small part of most scans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from qcmonitor.arrays import Bools, Floats, Ints
from qcmonitor.masks.limits import check_size


@dataclass(frozen=True, eq=False)
class Grid:
    """Where the voxels of an array with three axes lie. A picture has a first axis of length 1."""

    shape: tuple[int, ...]
    steps: Floats  # column n is the move along axis n, in mm towards left, back and head (DICOM's LPS)
    origin: Floats  # the centre of the first voxel
    placed: bool = True  # False where the file has no position, so that only an equal grid matches
    physical: bool = True  # False where steps are pixels
    flat: bool = False  # a 2-D image, whose outline has no top or bottom
    frame: str = ""  # DICOM's frame of reference

    @staticmethod
    def unplaced(shape: Sequence[int], spacing: Sequence[float] | None = None) -> Grid:
        """Rows run towards the back and columns towards the left, as on an axial slice."""
        x, y, z = (1.0, 1.0, 1.0) if spacing is None else map(float, spacing[::-1])
        steps = ((0.0, 0.0, x), (0.0, y, 0.0), (z, 0.0, 0.0))
        return shared_grid(
            tuple(shape), steps, (0.0, 0.0, 0.0), placed=False, physical=spacing is not None, flat=1 in shape
        )

    @cached_property
    def is_valid(self) -> bool:
        """Whether its voxels have a size and a position."""
        return bool(
            np.isfinite(np.vstack([self.steps, self.origin])).all() and np.linalg.matrix_rank(self.steps) == 3
        )

    @cached_property
    def spacing(self) -> Floats:
        return np.asarray(np.linalg.norm(self.steps, axis=0))

    @cached_property
    def voxel_size(self) -> float:
        """A volume, or on a flat grid an area."""
        volume = abs(float(np.linalg.det(self.steps)))
        return volume / float(self.spacing[self.shape.index(1)]) if self.flat else volume


@lru_cache(maxsize=256)
def shared_grid(
    shape: tuple[int, ...], steps: tuple[tuple[float, ...], ...], origin: tuple[float, ...], **rest: Any
) -> Grid:
    """One object for equal grids, so that what follows from a grid is worked out once for all its masks."""
    return Grid(shape, np.array(steps), np.array(origin), **rest)


@dataclass(frozen=True, eq=False)
class Region:
    """A set of voxels, as the tightest box that holds them."""

    grid: Grid
    corner: Ints  # of the box on the grid, which it may overhang
    voxels: Bools

    @classmethod
    def of(cls, voxels: Bools, grid: Grid, corner: Any = (0, 0, 0)) -> Self:
        corner, voxels = cropped(voxels, corner)
        return cls(grid, corner, np.ascontiguousarray(voxels))

    @classmethod
    def empty(cls, grid: Grid) -> Self:
        return cls(grid, np.zeros(3, np.int64), np.zeros((0, 0, 0), bool))

    @property
    def stop(self) -> Ints:
        return np.asarray(self.corner + self.voxels.shape)

    @property
    def count(self) -> int:
        return int(np.count_nonzero(self.voxels))

    @property
    def is_empty(self) -> bool:
        return not self.voxels.size

    def within(self, start: Ints, stop: Ints) -> Bools:
        """A view of the part that lies in a box of the grid."""
        return self.voxels[_slices(np.maximum(start - self.corner, 0), np.maximum(stop - self.corner, 0))]


@dataclass(frozen=True)
class Segment:
    number: int  # its value in a label map
    name: str  # empty where the format has no names
    region: Region


@dataclass(frozen=True)
class Segmentation:
    """All that one file holds. Segments may overlap."""

    grid: Grid
    segments: tuple[Segment, ...]

    def only(self, segments: Sequence[Segment]) -> Self:
        """These segments as one nameless structure."""
        region = covered([segment.region for segment in segments], self.grid)
        return replace(self, segments=() if region.is_empty else (Segment(1, "", region),))


def covered(regions: Sequence[Region], grid: Grid, *, times: int = 1) -> Region:
    """The voxels that lie in at least `times` of the regions, all of which are on `grid`."""
    regions = [region for region in regions if not region.is_empty]
    if len(regions) < times:
        return Region.empty(grid)
    if len(regions) == 1:
        return regions[0]
    start, stop = np.min([r.corner for r in regions], axis=0), np.max([r.stop for r in regions], axis=0)
    check_size((stop - start).tolist())
    votes = np.zeros(stop - start, np.min_scalar_type(len(regions)))
    for region in regions:
        votes[_slices(region.corner - start, region.stop - start)] += region.voxels
    return Region.of(votes >= times, grid, start)


def cropped(array: NDArray[Any], corner: Any = (0, 0, 0)) -> tuple[Ints, NDArray[Any]]:
    """The tightest box around the voxels that are not zero: its corner, and a view of what it holds.

    `corner` is the array's own. The whole array is read once, in the order of its memory.
    """
    order = sorted(range(3), key=lambda axis: -abs(array.strides[axis]))
    ordered = array.transpose(order)
    (slabs,) = np.nonzero(ordered.any(axis=(1, 2)))
    if not len(slabs):
        return np.array(corner), array[:0, :0, :0]
    shadow = np.asarray(ordered[slabs[0] : slabs[-1] + 1].any(axis=0))
    used = dict(zip(order, [slabs, *np.nonzero(shadow.any(1)), *np.nonzero(shadow.any(0))], strict=True))
    box = tuple(slice(used[axis][0], used[axis][-1] + 1) for axis in range(3))
    return np.add(corner, [part.start for part in box]), array[box]


def _slices(start: Ints, stop: Ints) -> tuple[slice, ...]:
    return tuple(map(slice, start.tolist(), stop.tolist(), strict=True))
