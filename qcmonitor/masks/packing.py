"""A mask as the store keeps it: small, and with a digest that depends on its voxels and their place alone."""

import json
import zlib
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import lru_cache
from hashlib import sha256
from math import prod
from typing import Any

import numpy as np

from qcmonitor.errors import UserError
from qcmonitor.masks.regions import Grid, Region, Segmentation, covered, shared_grid

Contents = list[tuple[int, str, float]]  # each segment's number, name and size


@dataclass(frozen=True)
class Packed:
    digest: str
    contents: Contents
    data: bytes


def pack(mask: Segmentation) -> Packed:
    grid = mask.grid
    boxes = [[s.number, s.name, s.region.corner.tolist(), s.region.voxels.shape] for s in mask.segments]
    header = json.dumps([_described(grid), boxes]).encode()
    plain = b"".join([header, b"\n", *(np.packbits(s.region.voxels).tobytes() for s in mask.segments)])
    contents = [(s.number, s.name, s.region.count * grid.voxel_size) for s in mask.segments]
    return Packed(sha256(plain).hexdigest(), contents, zlib.compress(plain, 3))


@lru_cache(maxsize=16)
def _described(grid: Grid) -> dict[str, Any]:
    """Positions are rounded, and -0.0 made 0.0, so that equal grids give equal digests."""
    place = {name: (np.round(getattr(grid, name), 9) + 0.0).tolist() for name in ("steps", "origin")}
    return {field.name: getattr(grid, field.name) for field in fields(grid)} | place


def unpacked_bytes(data: bytes, digest: str) -> bytes | None:
    """None where they do not match the digest."""
    try:
        plain = zlib.decompress(data)
    except zlib.error:
        return None
    return plain if sha256(plain).hexdigest() == digest else None


def unpack(data: bytes, digest: str, wanted: Callable[[int, str, int], bool]) -> Region:
    """The union of the segments wanted, which are told by number, name and how many the file has."""
    if (plain := unpacked_bytes(data, digest)) is None:
        raise UserError("the database's copy of a mask no longer matches its hash. Restore a backup")
    at = plain.index(b"\n") + 1
    about, boxes = json.loads(plain[:at])
    place = tuple(about.pop("shape")), tuple(map(tuple, about.pop("steps"))), tuple(about.pop("origin"))
    grid, regions = shared_grid(*place, **about), []
    for number, name, corner, shape in boxes:
        length = -(-prod(shape) // 8)
        if wanted(number, name, len(boxes)):
            bits = np.unpackbits(np.frombuffer(plain, np.uint8, length, at), count=prod(shape))
            regions.append(Region(grid, np.array(corner), bits.view(bool).reshape(shape)))
        at += length
    return covered(regions, grid)
