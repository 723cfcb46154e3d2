"""Writes simulated masks for the speed benchmark."""

from pathlib import Path

import numpy as np
from PIL import Image


def write_outlines(folder: Path, sizes, rng) -> list[str]:
    """A 96 x 96 PNG file for each of a Series of measurements, under `folder/masks`. Returns their paths.

    Each is an ellipse, with a slightly wavy edge that makes it unlike any other.
    """
    y, x = np.mgrid[-48:48, -48:48]
    distance, angle = np.hypot(x, 1.3 * y), np.arctan2(y, x)
    waves = np.array([wave(turns * angle) for turns in range(2, 8) for wave in (np.sin, np.cos)])
    (folder / "masks").mkdir()
    paths = [f"masks/{number}.png" for number in range(len(sizes))]
    for path, radius in zip(paths, 12 + 28 * sizes.rank(pct=True), strict=True):
        edge = radius + np.tensordot(rng.normal(0, 0.2, len(waves)), waves, 1)
        Image.fromarray(distance < edge).save(folder / path, compress_level=1)
    return paths
