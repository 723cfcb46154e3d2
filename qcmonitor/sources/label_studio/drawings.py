"""Label Studio's boxes, polygons and brush strokes, as masks."""

import hashlib
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from PIL import Image, PngImagePlugin

from qcmonitor.errors import UserError
from qcmonitor.sources import limits

Mask = NDArray[np.bool_]

KINDS = {"rectangle", "rectanglelabels", "polygon", "polygonlabels", "brush", "brushlabels", "magicwand"}


def draw(regions: Sequence[Mapping[str, Any]]) -> tuple[str, bytes]:
    """A PNG with a value for each class, named by its content. Where classes overlap, the smaller shows.

    With no region the export does not give the image's size, so the mask is one empty pixel.
    """
    sizes = {(int(region["original_height"]), int(region["original_width"])) for region in regions}
    height, width = sizes.pop() if sizes else (1, 1)
    if sizes or min(height, width) < 1:
        raise UserError("its regions do not lie on one image of known size. Leave this question out")
    if height * width > limits.MASK_PIXELS:
        raise UserError(f"its image has over {limits.MASK_PIXELS:,} pixels. Leave this question out")
    by_class: dict[str, Mask] = {}
    for region in regions:
        mask = by_class.setdefault(" ".join(classes(region)), np.zeros((height, width), bool))
        if "rle" in region["value"]:
            mask |= _brush(region["value"]["rle"], height, width)
        else:
            _fill(mask, _outline(region["value"], height, width))
        if len(by_class) > 255 or len(by_class) * mask.size > 10 * limits.MASK_PIXELS:
            raise UserError("it has too many classes for one mask. Leave this question out")
    names = sorted(by_class, key=lambda name: (-np.count_nonzero(by_class[name]), name))
    pixels = np.zeros((height, width), np.uint8)
    for number, name in enumerate(names, 1):
        pixels[by_class[name]] = number
    structures = json.dumps(dict(enumerate(names, 1)))
    described = PngImagePlugin.PngInfo()
    described.add_text("structures", structures)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG", pnginfo=described, compress_level=1)
    digest = hashlib.sha256(f"{height}x{width}{structures}".encode() + pixels.tobytes())
    return f"{digest.hexdigest()[:32]}.png", file.getvalue()


def classes(region: Mapping[str, Any]) -> list[str]:
    return list(map(str, region["value"].get(region["type"]) or []))


def _outline(value: Mapping[str, Any], height: int, width: int) -> NDArray[np.float64]:
    """In pixels, from percentages. A box turns clockwise about its top left corner."""
    pixels = np.array([width, height]) / 100
    if "points" in value:
        return np.asarray(np.array(value["points"], float).reshape(-1, 2) * pixels)
    across, down = np.array([value["width"], value["height"]], float) * pixels
    angle = np.radians(float(value.get("rotation") or 0) % 360)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners = np.array([[0, 0], [across, 0], [across, down], [0, down]])
    return np.asarray(np.array([value["x"], value["y"]], float) * pixels + corners @ turn)


def _fill(mask: Mask, outline: NDArray[np.float64]) -> None:
    """Set the pixels whose centres are inside, by the even-odd rule."""
    if not (np.abs(outline) < 1e9).all():
        raise ValueError("a coordinate is not a number")
    if len(outline) < 3:
        return
    height, width = mask.shape
    rows = np.ceil(outline[:, 1] - 0.5).clip(0, height).astype(int)
    top = rows.min()
    flips = np.zeros((rows.max() - top, width + 1), bool)
    for end in np.flatnonzero(rows != np.roll(rows, 1)):
        (x0, y0), (x1, y1) = outline[end - 1], outline[end]
        crossed = np.arange(*sorted((rows[end - 1], rows[end])))
        x = x0 + (crossed + 0.5 - y0) * (x1 - x0) / (y1 - y0)
        flips[crossed - top, np.ceil(x - 0.5).clip(0, width).astype(int)] ^= True
    mask[top : rows.max()] |= np.logical_xor.accumulate(flips, axis=1)[:, :width]


def _brush(code: list[int], height: int, width: int) -> Mask:
    """The alpha channel of RGBA pixels in the bit-packed run-length code of @thi.ng/rle-pack."""
    if not isinstance(code, list):
        raise TypeError("a brush stroke is a list of bytes")
    bits = (np.unpackbits(np.frombuffer(bytes(code), np.uint8)) + ord("0")).tobytes()
    at = 0

    def read(size: int) -> int:
        nonlocal at
        at += size
        if at > len(bits):
            raise ValueError("a brush stroke is cut short")
        return int(bits[at - size : at], 2)

    count, word = read(32), read(5) + 1
    run_sizes = [read(4) + 1 for _ in range(4)]
    if count != 4 * height * width:
        raise ValueError("a brush stroke is not the size of its image")
    alpha = np.zeros(height * width, bool)
    done = 0
    while done < count:
        repeats, length = read(1), read(run_sizes[read(2)]) + 1
        for run in [length] if repeats else [1] * length:
            if read(word):  # Alpha is every fourth value.
                alpha[done // 4 : (done + run) // 4] = True
            done += run
    return alpha.reshape(height, width)
