"""The truth about simulated items, and the answers that raters give on them."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.special import ndtr

from qcmonitor.arrays import Bools, Columns, Floats, Ints
from qcmonitor.simulation.trial import CASES, Trial

DIFFICULTY_SD = 0.6  # of an item's log chance of being misread; a hard item is hard for every tier
TOUCH_UP = 0.25  # how far an accepted measurement is nudged, in units of the trial's error


@dataclass(frozen=True)
class Items(Columns):
    truth: Floats
    difficulty: Floats  # 1 on average
    subject: Ints


@dataclass(frozen=True)
class Readers:
    """Who makes each of a tier's reads, and when."""

    who: Ints  # a position in `names`
    week: Floats
    names: list[str]
    group: str  # the party that stands for all of them
    skill: Floats  # of each name: their error as a multiple of the trial's
    bias: Floats  # of each name, in units of the trial's error

    def planted(self, trial: Trial, kind: str, usual: float) -> Floats:
        """The size of one kind of change at each read."""
        sizes = np.full(len(self.who), float(usual))
        for change in trial.changes:
            if change.kind == kind and change.party in (self.group, *self.names):
                theirs = np.array([change.party in (self.group, name) for name in self.names])[self.who]
                sizes += theirs * (change.size - usual) * change.reached(self.week)
        return sizes


def draw_items(trial: Trial, week: Floats, subject: Ints, *, rng: np.random.Generator) -> Items:
    mix = np.ones(len(week))
    for change in trial.changes:
        if change.party == CASES:
            mix *= change.size ** change.reached(week)
    latent = _clustered_normal(trial, subject, rng)
    if trial.prevalence:
        shares = np.cumsum(trial.prevalence) / sum(trial.prevalence)
        total = shares[-2] + (1 - shares[-2]) * mix
        truth = np.searchsorted(shares[:-1], ndtr(latent) * total).astype(float)
    else:
        truth = trial.size * np.exp(trial.size_spread * mix * latent)
    difficulty = np.exp(DIFFICULTY_SD * _clustered_normal(trial, subject, rng) - DIFFICULTY_SD**2 / 2)
    return Items(truth, difficulty, subject)


def answer(trial: Trial, items: Items, readers: Readers, *, rng: np.random.Generator) -> Floats:
    """Each reader's own opinion of their item."""
    error = trial.error * readers.skill[readers.who] * readers.planted(trial, "careless", 1)
    # A rater who misjudges one of a subject's items tends to misjudge the others.
    latent = _clustered_normal(trial, items.subject * len(readers.names) + readers.who, rng)
    if trial.prevalence:
        return _classify(trial, items, readers, error, latent, rng)
    if trial.heavy_tails:
        latent /= np.sqrt(rng.chisquare(3, len(latent)))
    growth = items.truth / trial.size if trial.error_grows else 1
    bias = trial.error * (readers.bias[readers.who] + readers.planted(trial, "bias", 0))
    measured: Floats = np.round(items.truth + growth * (bias + error * np.sqrt(items.difficulty) * latent), 3)
    return measured


def accept(trial: Trial, own: Floats, shown: Floats, readers: Readers, *, rng: np.random.Generator) -> Floats:
    """The answers after some of the algorithm's were accepted unchecked."""
    accepted = rng.random(len(own)) < readers.planted(trial, "copies", trial.acceptance)
    if not trial.prevalence:
        shown = np.round(shown + rng.normal(0, TOUCH_UP * trial.error, len(own)), 3)
    return np.where(accepted, shown, own)


def _classify(
    trial: Trial, items: Items, readers: Readers, error: Floats, latent: Floats, rng: np.random.Generator
) -> Floats:
    last, count = len(trial.prevalence) - 1, len(items)
    if trial.ordered:
        step = rng.choice([-1, 1], count)
        wrong = last - np.abs(last - np.abs(items.truth + step))
    else:
        wrong = (items.truth + rng.integers(1, last + 1, count)) % (last + 1)
    value = np.where(ndtr(latent) < error * items.difficulty, wrong, items.truth)
    missed: Bools = (items.truth == last) & (rng.random(count) < readers.planted(trial, "misses", 0))
    creep = readers.planted(trial, "creep", 0)
    crept = np.sign(creep) * (rng.random(count) < np.abs(creep))
    answers: Floats = np.where(missed, 0, np.clip(value + crept, 0, last))
    return answers


def _clustered_normal(trial: Trial, group: Ints, rng: np.random.Generator) -> Floats:
    own = rng.normal(size=len(group))
    if trial.items_per_subject == 1:
        return own
    groups, index = np.unique(group, return_inverse=True)
    shared = rng.normal(size=len(groups))[index]
    mixed: Floats = trial.subject_share**0.5 * shared + (1 - trial.subject_share) ** 0.5 * own
    return mixed
