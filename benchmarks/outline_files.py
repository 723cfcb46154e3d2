"""Writes simulated masks for the speed benchmark."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image


def write_outlines(folder: Path, sizes, rng, files: int) -> pa.Array:
    """So many 96 x 96 PNG files under `folder/masks`. Returns a path for each measurement, by its rank.

    Each is an ellipse, with a slightly wavy edge that makes it unlike any other.
    """
    y, x = np.mgrid[-48:48, -48:48]
    distance, angle = np.hypot(x, 1.3 * y), np.arctan2(y, x)
    waves = np.array([wave(turns * angle) for turns in range(2, 8) for wave in (np.sin, np.cos)])
    (folder / "masks").mkdir()
    paths = [f"masks/{number}.png" for number in range(files)]
    which = sizes.argsort().argsort() * files // len(sizes)
    in_order_of_use = which[np.sort(np.unique(which, return_index=True)[1])]
    for path, radius in zip(paths, 12 + 28 * in_order_of_use / files, strict=True):
        edge = radius + np.tensordot(rng.normal(0, 0.2, len(waves)), waves, 1)
        Image.fromarray(distance < edge).save(folder / path, compress_level=1)
    return pa.array(paths).take(in_order_of_use.argsort()[which])
