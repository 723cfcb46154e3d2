"""DICOM Segmentation objects (PS3.3 A.51): binary, fractional and label maps.

Frames are not a volume. Each belongs to a segment and a position, in any order, and empty ones may be
left out, so the grid is rebuilt from the positions.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
lazy from pydicom import dcmread
lazy from pydicom.filereader import read_dataset, read_preamble
lazy from pydicom.pixels.utils import iter_pixels
lazy from pydicom.uid import DeflatedExplicitVRLittleEndian

from qcmonitor.arrays import Floats, Ints
from qcmonitor.errors import UserError
from qcmonitor.masks.label_maps import segments_of
from qcmonitor.masks.limits import MOST_BYTES, check_expansion, check_size
from qcmonitor.masks.regions import Grid, Region, Segment, Segmentation, covered

_SLACK = 0.05  # of the distance between slices


def read_dicom(stream: BinaryIO) -> Segmentation:
    _check_deflated(stream)
    data = dcmread(stream)
    if "SegmentSequence" not in data or "PixelData" not in data:
        raise UserError(
            f"it is DICOM {data.get('Modality', 'data')}, not a segmentation (SEG). "
            "Convert it to DICOM-SEG, NIfTI or NRRD"
        )
    frames = int(data.get("NumberOfFrames", 1))
    check_size((data.Columns, data.Rows))
    if frames * data.Rows * data.Columns * data.BitsAllocated > 8 * MOST_BYTES:
        raise UserError(f"its frames hold over {MOST_BYTES >> 30} GiB. Save fewer segments in each file")
    grid, slices = _grid(data, frames)
    check_size(grid.shape)
    pieces: dict[int, list[Region]] = defaultdict(list)
    for frame, pixels in enumerate(_frames(data, frames)):
        if data.SegmentationType == "LABELMAP":
            found = {s.number: s.region for s in segments_of(pixels[None], grid)}
        else:
            number = _group(data, frame, "SegmentIdentificationSequence").ReferencedSegmentNumber
            full = int(data.MaximumFractionalValue) if data.SegmentationType == "FRACTIONAL" else 1
            found = {int(number): Region.of(pixels[None] >= (full + 1) // 2, grid)}
        for number, piece in found.items():
            pieces[number].append(Region(grid, np.add(piece.corner, (slices[frame], 0, 0)), piece.voxels))
    names = {int(s.SegmentNumber): str(s.get("SegmentLabel", "")) for s in data.SegmentSequence}
    numbers = sorted({*names, *pieces} - {0})
    return Segmentation(grid, tuple(Segment(n, names.get(n, ""), covered(pieces[n], grid)) for n in numbers))


def _check_deflated(stream: BinaryIO) -> None:
    read_preamble(stream, False)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == DeflatedExplicitVRLittleEndian:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        check_expansion(
            lambda most: inflater.decompress(inflater.unconsumed_tail or stream.read(most), most), MOST_BYTES
        )
    stream.seek(0)


def _frames(data: Any, frames: int) -> Iterator[NDArray[Any]]:
    """One at a time. pydicom 3.0 loses its place in one-bit frames that do not end on a byte."""
    if data.BitsAllocated > 1 or data.file_meta.TransferSyntaxUID.is_encapsulated:
        yield from iter_pixels(data, raw=True)
        return
    packed, size = np.frombuffer(data.PixelData, np.uint8), data.Rows * data.Columns
    for first in range(0, frames * size, size):
        bits = np.unpackbits(packed[first // 8 : (first + size + 7) // 8], bitorder="little")
        yield bits[first % 8 :][:size].reshape(data.Rows, data.Columns)


def _group(data: Any, frame: int, name: str) -> Any:
    """A functional group of one frame, which may be given once for all."""
    own = data.get("PerFrameFunctionalGroupsSequence")
    for groups in ([own[frame]] if own else []) + list(data.get("SharedFunctionalGroupsSequence", [])):
        if groups.get(name):
            return groups[name][0]
    return None


def _grid(data: Any, frames: int) -> tuple[Grid, Ints]:
    """And each frame's slice in it."""
    measures = _group(data, 0, "PixelMeasuresSequence") or {}
    spacing = [float(size) for size in measures.get("PixelSpacing") or ()]  # between rows, between columns
    if _group(data, 0, "PlanePositionSequence") is None:
        if frames > len(data.SegmentSequence) or (frames > 1 and data.SegmentationType == "LABELMAP"):
            raise UserError(
                "its frames have no position in the patient, as with tiles of a slide or a video. "
                "Export the region as PNG or NIfTI"
            )
        grid = Grid.unplaced((1, data.Rows, data.Columns), [1, *spacing] if spacing else None)
        return grid, np.zeros(frames, np.int64)

    def each_frame(group: str, name: str) -> Floats:
        return np.array([_group(data, frame, group)[name].value for frame in range(frames)], float)

    orientations = each_frame("PlaneOrientationSequence", "ImageOrientationPatient")
    if np.ptp(orientations, axis=0).max() > 1e-3:
        raise UserError("its frames are not parallel. Save one series in each file")
    along_row, down_column = orientations[0].reshape(2, 3)
    positions = each_frame("PlanePositionSequence", "ImagePositionPatient")
    origin, step, slices = _stack(positions, np.cross(along_row, down_column), measures)
    steps = np.column_stack([step, down_column * spacing[0], along_row * spacing[1]])
    shape = (int(slices.max()) + 1, data.Rows, data.Columns)
    return Grid(shape, steps, origin, frame=str(data.get("FrameOfReferenceUID", ""))), slices


def _stack(positions: Floats, normal: Floats, measures: Any) -> tuple[Floats, Floats, Ints]:
    """The first position, the step between slices (askew where the gantry was tilted), and each slice."""
    heights = positions @ normal
    origin, reach = positions[heights.argmin()], positions[heights.argmax()] - positions[heights.argmin()]
    gaps = np.diff(np.sort(heights))
    gaps = gaps[gaps > 0.01 * np.median(gaps[gaps > 1e-3])] if (gaps > 1e-3).any() else gaps[:0]
    stated, thickness = (abs(float(measures.get(n) or 0)) for n in ("SpacingBetweenSlices", "SliceThickness"))
    # Two lone slices may be far apart, so one gap says less than the thickness does.
    closest = gaps.min() if len(gaps) else 0
    for distance in filter(None, (stated, closest * (len(gaps) > 1), thickness, closest or 1)):
        slices = np.rint((heights - heights.min()) / distance).astype(np.int64)
        step = reach / slices.max() if slices.any() else normal * distance
        misses = np.abs(origin + slices[:, None] * step - positions).max(), abs(step @ normal - distance)
        if max(misses) <= _SLACK * distance:
            return origin, step, slices
    raise UserError("its slices are not evenly spaced. Resample it to an even grid")
