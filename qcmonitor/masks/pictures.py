"""PNG masks. Black or transparent is the background, and lengths are in pixels."""

import json
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
lazy from PIL.PngImagePlugin import PngImageFile

from qcmonitor.masks.label_maps import segments_of
from qcmonitor.masks.limits import check_size
from qcmonitor.masks.regions import Grid, Segment, Segmentation

_MOST_GREY_LABELS = 16  # more greys than this, under a mostly white shape, are its soft edge


def read_png(stream: BinaryIO) -> Segmentation:
    """A text chunk named `structures` may name the values, as in {"1": "liver"}."""
    with PngImageFile(stream) as image:
        check_size(image.size, 8)
        pixels, grid = np.asarray(image), Grid.unplaced((1, image.height, image.width))
        names = {int(k): str(name) for k, name in json.loads(image.info.get("structures", "{}")).items()}
        coloured = False
        if pixels.ndim == 3:
            pixels, coloured = _without_channels(pixels)
        if image.mode != "P" and pixels.dtype == np.uint8 and not names:
            pixels = _without_soft_edge(pixels)
    segments = segments_of(pixels[None], grid, names)
    if coloured:
        segments = [Segment(found.number, f"#{found.number:06x}", found.region) for found in segments]
    return Segmentation(grid, tuple(segments))


def _without_channels(pixels: NDArray[Any]) -> tuple[NDArray[Any], bool]:
    """One value for each pixel, and whether the values are colours."""
    if pixels.shape[2] in (2, 4):
        pixels, opacity = pixels[..., :-1], pixels[..., -1]
        visible = opacity > opacity.max() // 2
        pixels = pixels * visible[..., None]
        if not pixels.any() and not visible.all():  # drawn in black on a clear sheet
            return visible, False
    if (pixels == pixels[..., :1]).all():
        return pixels[..., 0], False
    red, green, blue = np.moveaxis(pixels, 2, 0)
    return red.astype(np.uint32) << 16 | green.astype(np.uint32) << 8 | blue, True


def _without_soft_edge(grey: NDArray[Any]) -> NDArray[Any]:
    if grey.max() < 255:
        return grey
    counts = np.bincount(grey[grey > 0])
    if np.count_nonzero(counts) > _MOST_GREY_LABELS and 4 * counts[255] > counts.sum():
        return (grey > 127) * np.uint8(255)
    return grey
