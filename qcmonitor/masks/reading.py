"""Reads a mask in any format, which is told from the first bytes and not from the name."""

import gzip
import warnings
from collections.abc import Callable
from typing import BinaryIO, cast

from qcmonitor.config.tasks import spelling_key
from qcmonitor.errors import UserError, suggestion
from qcmonitor.masks.dicom import read_dicom
from qcmonitor.masks.pictures import read_png
from qcmonitor.masks.regions import Segmentation
from qcmonitor.masks.volumes import read_nifti, read_nrrd

_FORMATS: list[tuple[int, bytes, str, Callable[[BinaryIO], Segmentation]]] = [
    (0, b"\x89PNG", "PNG", read_png),
    (0, b"NRRD", "NRRD", read_nrrd),
    (0, b"\x1f\x8b", "NIfTI", lambda stream: read_nifti(cast(BinaryIO, gzip.GzipFile(fileobj=stream)))),
    (344, b"n+1\0", "NIfTI", read_nifti),
    (4, b"n+2\0", "NIfTI", read_nifti),
    (128, b"DICM", "DICOM", read_dicom),
]


def read_mask(stream: BinaryIO) -> Segmentation:
    """A UserError's message is a clause about "it", for the caller to put after the file's name."""
    stream.seek(0)
    start = stream.read(348)
    stream.seek(0)
    known = [(name, read) for at, mark, name, read in _FORMATS if start.startswith(mark, at)]
    if not known:
        raise UserError("it is not a NIfTI, NRRD, PNG or DICOM-SEG file. Save the mask as one of those")
    name, read = known[0]
    try:
        with warnings.catch_warnings(action="ignore"):  # the libraries remark on harmless oddities
            mask = read(stream)
    except ImportError:
        raise UserError(f'{name} needs an extra: in the checkout, run pip install ".[imaging]"') from None
    except UserError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file, and lets others through
        said = " ".join(str(error).split()).rstrip(".")[:200] or type(error).__name__
        raise UserError(f"it could not be read as {name} ({said}). Copy or export it again") from None
    if not mask.grid.is_valid:
        raise UserError("its header gives its voxels no size or position. Export it again")
    return mask


def picked(mask: Segmentation, structure: str) -> Segmentation:
    """One structure, by name or else by number. A label map that lacks the number found nothing."""
    key = spelling_key(structure)
    found = [segment for segment in mask.segments if spelling_key(segment.name) in (key, f"#{key}")]
    found = found or [segment for segment in mask.segments if str(segment.number) == key]
    names = [segment.name for segment in mask.segments if segment.name]
    if not found and (names or not key.isdecimal()):
        hint = suggestion(structure, names) if names else "Its structures have only numbers, as in #2."
        raise UserError(f"it has no structure {structure!r}. {hint.rstrip('.')}")
    return mask.only(found)
