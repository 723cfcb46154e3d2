"""NIfTI and NRRD files, including 3D Slicer's .seg.nrrd. A fourth axis holds layers, which may overlap."""

import bz2
import gzip
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
lazy import nibabel
lazy import nrrd

from qcmonitor.arrays import Floats
from qcmonitor.errors import UserError
from qcmonitor.masks.label_maps import segments_of
from qcmonitor.masks.limits import MOST_STRUCTURES, check_expansion, check_size
from qcmonitor.masks.regions import Grid, Segment, Segmentation

_MOST_EXTRA = 1 << 26  # bytes before or after a NIfTI file's voxels
_RAS = np.array([-1.0, -1.0, 1.0])  # to LPS
_NRRD_SPACES = {"right-anterior-superior": _RAS, "ras": _RAS}
_NRRD_SPACES |= dict.fromkeys(("left-anterior-superior", "las"), np.array([1.0, -1.0, 1.0]))
_MILLIMETRES = {"meter": 1000.0, "m": 1000.0, "cm": 10.0, "micron": 0.001, "um": 0.001, "microns": 0.001}


def read_nifti(stream: BinaryIO) -> Segmentation:
    start = stream.read(540)
    stream.seek(0)
    kind: Any = nibabel.Nifti2Image if start.startswith(b"n+2", 4) else nibabel.Nifti1Image
    if kind is nibabel.Nifti1Image and not start.startswith(b"n+1", 344):
        raise UserError("it is compressed, but holds no NIfTI image. Unpack it, and give the mask's own file")
    if kind.header_class(start[: kind.header_class.sizeof_hdr], check=False)["vox_offset"] > _MOST_EXTRA:
        raise UserError(f"its header is over the limit of {_MOST_EXTRA >> 20} MiB. Export it again")
    image = kind.from_stream(stream)
    header, scaled = image.header, (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    check_size(image.shape, 8 if scaled else image.get_data_dtype().itemsize)
    shape = (*image.shape, 1, 1)[2::-1]
    unit = _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    if header["sform_code"] or header["qform_code"]:
        placement = image.affine[:3] * _RAS[:, None] * unit
        grid = _placed(shape, placement[:, 2::-1], placement[:, 3])
    else:
        grid = Grid.unplaced(shape, [size * unit for size in (*header.get_zooms(), 1, 1)[2::-1]])
    values = np.asanyarray(image.dataobj)
    check_expansion(stream.read, _MOST_EXTRA)  # gzip checks its checksum only at the end
    return _layered(values.T.reshape(-1, *shape), grid, {})


def read_nrrd(stream: BinaryIO) -> Segmentation:
    header = nrrd.read_header(stream)
    if "data file" in header or "datafile" in header:
        raise UserError("it is only a header, whose voxels are in another file. Save it as one .nrrd file")
    sizes, start = header["sizes"].tolist(), stream.tell()
    check_size(sizes)
    if header["encoding"] in ("gzip", "gz", "bzip2", "bz2"):
        check_expansion((gzip if "g" in header["encoding"] else bz2).open(stream).read, 8 * prod(sizes))
        stream.seek(start)
    values = nrrd.read_data(header, stream, index_order="C")

    # The header lists the fastest axis first, and the array has it last.
    directions = np.asarray(header.get("space directions", np.empty((0, 0))), float)[::-1]
    if len(directions):
        spatial = ~np.isnan(directions).any(axis=1)
    else:
        kinds = header.get("kinds", ["domain"] * len(sizes))[::-1]
        spatial = np.isin(kinds, ("domain", "space", "???", "none"))
    if spatial.sum() not in (2, 3):
        raise UserError("it is neither 2-D nor 3-D. Export it again with its spacing and position")
    shape = (1, *np.compress(spatial, values.shape).tolist())[-3:]
    layers = values.transpose(np.argsort(spatial, kind="stable")).reshape(-1, *shape)
    return _layered(layers, _nrrd_grid(header, shape, directions, spatial), _slicer_names(header))


def _nrrd_grid(header: Mapping[str, Any], shape: Sequence[int], directions: Floats, spatial: Any) -> Grid:
    unit = _MILLIMETRES.get(header.get("space units", header.get("units", [""]))[-1], 1.0)
    if not len(directions):
        if "spacings" not in header:
            return Grid.unplaced(shape)
        return Grid.unplaced(shape, [1.0, *header["spacings"][::-1][spatial] * unit][-3:])
    placement = np.vstack([directions[spatial], header.get("space origin", np.zeros(directions.shape[1]))])
    placement = np.pad(placement, [(0, 0), (0, 3 - placement.shape[1])]) * unit
    *steps, origin = placement * _NRRD_SPACES.get(header.get("space", "").lower(), 1.0)
    if len(steps) == 2:
        normal = np.cross(steps[1], steps[0])
        steps.insert(0, normal / (np.linalg.norm(normal) or 1))
    return _placed(shape, np.transpose(steps), origin)


def _slicer_names(header: Mapping[str, Any]) -> dict[int, dict[int, str]]:
    """For each layer, its segments' names by value. Older files have a layer for each segment."""
    names: dict[int, dict[int, str]] = {}
    for key, name in header.items():
        if found := re.fullmatch(r"Segment(\d+)_Name", key):
            layer = int(header.get(f"Segment{found[1]}_Layer", found[1]))
            names.setdefault(layer, {})[int(header.get(f"Segment{found[1]}_LabelValue", 1))] = name
    return names


def _placed(shape: Sequence[int], steps: Floats, origin: Floats) -> Grid:
    return Grid(tuple(shape), steps, origin, flat=1 in shape)


def _layered(layers: NDArray[Any], grid: Grid, names: Mapping[int, Mapping[int, str]]) -> Segmentation:
    if len(layers) > MOST_STRUCTURES:
        raise UserError(f"it has over {MOST_STRUCTURES:,} layers. Save one segmentation in each file")
    if len(layers) == 1:
        return Segmentation(grid, tuple(segments_of(layers[0], grid, names.get(0))))
    segments: list[Segment] = []
    for index, layer in enumerate(layers):
        found = segments_of(layer, grid, names.get(index))
        if not names and len(found) > 1:
            raise UserError("it holds a series of label maps. Save each in a file of its own")
        segments += found if names else [replace(segment, number=index + 1) for segment in found]
    if len(layers) > 1 and not names and sum(s.region.count for s in segments) == prod(grid.shape):
        raise UserError(
            "one of its layers seems to be the background. Save it as a label map, with 0 for that"
        )
    return Segmentation(grid, tuple(segments))
