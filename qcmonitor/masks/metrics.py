"""How far two masks agree, by overlap and by the distance between their surfaces.

A surface is the centres of the voxels that have a face neighbour outside the mask, as in MedPy. The 95%
Hausdorff distance is the larger of the two directed percentiles: pooling them can hide a stray island.
"""

from dataclasses import dataclass
from math import ceil, floor, nan

import numpy as np

from qcmonitor.arrays import Floats
from qcmonitor.masks.alignment import aligned, common_grid
from qcmonitor.masks.regions import Region
from qcmonitor.masks.surfaces import surface_distances


@dataclass(frozen=True)
class MaskScores:
    """Two empty masks have no scores. With one, the overlaps are 0 and there are no distances."""

    size: float  # volume, or area in 2-D
    reference_size: float
    dimensions: int
    physical: bool  # lengths are in mm, not pixels
    dice: float = nan
    hd95: float = nan
    mean_distance: float = nan  # over the voxels of both surfaces
    surface_dice: float = nan  # the share of both surfaces that lies within the tolerance of the other


def compare(mask: Region, reference: Region, *, tolerance: float) -> MaskScores:
    grid = common_grid([reference, mask])
    mask, reference = aligned(mask, grid), aligned(reference, grid)
    counts = mask.count, reference.count
    about = (counts[0] * grid.voxel_size, counts[1] * grid.voxel_size, 3 - grid.flat, grid.physical)
    if not any(counts):
        return MaskScores(*about)
    if not all(counts):
        return MaskScores(*about, dice=0.0, surface_dice=0.0)
    shared = mask.within(reference.corner, reference.stop) & reference.within(mask.corner, mask.stop)
    dice = 2 * int(np.count_nonzero(shared)) / sum(counts)
    if dice == 1:
        return MaskScores(*about, dice=1.0, hd95=0.0, mean_distance=0.0, surface_dice=1.0)
    directed = surface_distances(mask, reference)
    pooled = np.concatenate(directed)
    near = pooled <= tolerance * (1 + 1e-6)  # headers hold 32-bit spacings
    return MaskScores(
        *about,
        dice=dice,
        hd95=max(map(_percentile_95, directed)),
        mean_distance=float(pooled.sum()) / len(pooled),
        surface_dice=int(np.count_nonzero(near)) / len(pooled),
    )


def _percentile_95(values: Floats) -> float:
    """As `np.percentile` gives it, which takes as long as all the rest on a small mask."""
    place = 0.95 * (len(values) - 1)
    ranks = [floor(place), ceil(place)]
    below, above = np.partition(values, ranks)[ranks].tolist()
    return float(below + (above - below) * (place - ranks[0]))
