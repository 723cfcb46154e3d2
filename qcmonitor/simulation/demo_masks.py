"""Simulated outlines of nodules, for the demo and for trying the charts on masks."""

import numpy as np

from qcmonitor.arrays import Bools, Floats
from qcmonitor.roles import Tier
from qcmonitor.simulation.labels import Simulated
from qcmonitor.simulation.trial import WEEK

SIDE = 64  # pixels
_ANGLES = np.linspace(-np.pi, np.pi, 90)
_ORDERS = np.arange(1, 7)
_LOBES = 0.08  # the SD of a nodule's departure from a circle, as a share of its radius


def draw_outlines(simulated: Simulated, *, rng: np.random.Generator) -> Bools:
    """A picture for each read of a trial of measurements, which are taken as radii in pixels.

    A reader's bias thus makes their outlines too large or too small. Their hand also wobbles along the
    outline, by as much as their error, which a `careless` change multiplies. What they miss is blank.
    """
    trial, reads = simulated.trial, simulated.reads
    wobble = trial.error * np.select(
        [reads.tier == Tier.ALGORITHM, reads.tier == Tier.EXPERT],
        [trial.algorithm_error or 0, trial.expert_error],
        1.0,
    )
    missed = np.zeros(len(reads), bool)
    for change in trial.changes:
        if change.kind in ("careless", "misses"):
            reached = change.reached((reads.time - trial.time_of(0)) / WEEK)
            reached = reached * (reads.rater == simulated.rater(change.party))
            if change.kind == "careless":
                wobble *= 1 + (change.size - 1) * reached
            else:
                missed |= rng.random(len(reads)) < change.size * reached
    items, item = np.unique(reads.item, return_inverse=True)
    radius = reads.value[:, None] * (1 + _LOBES * _waves(len(items), rng)[item])
    radius += wobble[:, None] * _waves(len(reads), rng)
    radius[missed] = 0
    y, x = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
    direction = np.searchsorted(_ANGLES, np.arctan2(y, x))
    distance = np.hypot(x, y)
    return np.array([distance <= own[direction] for own in radius])


def _waves(count: int, rng: np.random.Generator) -> Floats:
    """Smooth closed curves with a mean of 0 and a variance of 1."""
    phases = np.outer(_ORDERS, _ANGLES)
    basis = np.r_[np.cos(phases), np.sin(phases)] / np.sqrt(len(_ORDERS))
    return np.asarray(rng.normal(size=(count, len(basis))) @ basis)
