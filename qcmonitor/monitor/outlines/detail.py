"""What a rater's page shows of their masks: the sizes, and the pairs that agree least."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qcmonitor.arrays import Bools, Ints
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.outlines.analysis import OutlineAnalysis
from qcmonitor.reads import Pairs
from qcmonitor.scales.figures import Moment, Number, Record
from qcmonitor.scales.mask import OutlinePairs

MOST_OVERLAYS = 4


class Outlines(Record):
    """One pair, on the slice where the two differ most."""

    item: str
    at: Moment
    dice: float
    hd95: Number
    unit: str
    position: Number
    pixel: tuple[float, float]
    shape: tuple[int, int]
    bits: str  # of the rater's mask and then the reference, in Base64

    @property
    def planes(self) -> Bools:
        bits = np.unpackbits(np.frombuffer(b64decode(self.bits), np.uint8), count=2 * np.prod(self.shape))
        return bits.view(bool).reshape(2, *self.shape)


def worst_outlines(
    analysis: Analysis, pairs: Pairs, texts: Callable[[Ints], dict[int, str]]
) -> list[Outlines] | None:
    """Lowest Dice first, and then the latest. None where the answers are not masks."""
    if not isinstance(analysis, OutlineAnalysis) or not isinstance(pairs, OutlinePairs):
        return None
    worst = pairs[np.lexsort((-pairs.time, pairs.dice))[:MOST_OVERLAYS]]
    worst = worst[worst.dice < 1]
    items = analysis.reads.item[worst.read]
    names, found = texts(items), []
    for row, item in enumerate(items.tolist()):
        shown = analysis.scorer.overlay(int(worst.mask[row]), int(worst.panel[row]))
        outlines = Outlines(
            item=names[item],
            at=worst.time[row],
            dice=worst.dice[row],
            hd95=worst.hd95[row],
            unit="mm" if worst.physical[row] else "px",
            position=shown.position,
            pixel=shown.pixel,
            shape=shown.mask.shape,
            bits=b64encode(np.packbits([shown.mask, shown.reference]).tobytes()).decode(),
        )
        found.append(outlines)
    return found


def as_sizes(pairs: Pairs) -> Pairs:
    """The pairs behind the agreement of volumes or areas, with those as their values."""
    assert isinstance(pairs, OutlinePairs)
    return replace(pairs, value=pairs.size, reference=pairs.reference_size)[pairs.alike]
