"""What the report plots of a tier's pooled pairs."""

import numpy as np

from qcmonitor.audit.figures import Excerpt, Pooled, PooledTier
from qcmonitor.config.settings import FIRST_WINDOW
from qcmonitor.monitor.detail import Rolling, Timeline
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.figures import Record
from qcmonitor.scales.mask import OutlinePairs

_POINTS, _DOTS = 100, 400
_WINDOWS = 10  # a pooled window holds this share of the pairs, as 50 of a whole team's would be noise


class TierPicture(Record):
    tier: str
    reference: Reference
    pairs: int
    window: int
    timeline: Timeline
    rolling: Rolling
    table: list[list[int]] = []  # of categories, with the reference in rows
    means: list[float] = []  # an even sample of measurements
    differences: list[float] = []


def main_comparisons(pooled: list[Pooled], enough: int) -> list[Pooled]:
    """Each tier against its best independent reference with enough pairs, or else against its best."""

    def rank(one: Pooled) -> tuple[bool, bool]:
        return one.independent is None or one.independent.pairs < enough, one.independent is None

    between = [one for one in pooled if one.reference is not Reference.SELF]
    by_tier = ([one for one in between if one.tier == tier.word] for tier in Tier)
    return [min(own, key=rank) for own in by_tier if own]


def tier_picture(excerpt: Excerpt, pooled: Pooled) -> TierPicture | None:
    tier = PooledTier.within(excerpt, Tier[pooled.tier.upper()], pooled.reference)
    pairs = tier.pairs[pooled.reference]
    pairs = pairs.where(pairs.blind)
    if len(pairs) <= FIRST_WINDOW:
        return None
    window = max(tier.settings.monitoring.window, len(pairs) // _WINDOWS)
    first = window if len(pairs) >= 2 * window else FIRST_WINDOW
    stops = np.unique(np.linspace(first, len(pairs), _POINTS).astype(np.int64))
    band = tier.scale.rolling(tier.compared(pairs), window, stops)
    marks = np.unique(np.linspace(0, len(pairs) - 1, _DOTS).astype(np.int64))
    picture = TierPicture(
        tier=pooled.tier,
        reference=pooled.reference,
        pairs=len(pairs),
        window=window,
        timeline=Timeline(number=(marks + 1).tolist(), time=pairs.time[marks].tolist()),
        rolling=Rolling(
            acceptance=False, stop=stops.tolist(), **{k: v.tolist() for k, v in vars(band).items()}
        ),
    )
    if size := len(tier.scale.categories):
        cells = (pairs.reference * size + pairs.value).astype(np.int64)
        picture.table = np.bincount(cells, minlength=size * size).reshape(size, size).tolist()
    elif not isinstance(pairs, OutlinePairs):
        some = pairs[marks]
        picture.means = ((some.value + some.reference) / 2).tolist()
        picture.differences = (some.value - some.reference).tolist()
    return picture
