"""Runs a simulated trial: who reads what and when, and the labels that result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy import pandas as pd

from qcmonitor.arrays import Floats, Ints
from qcmonitor.reads import Reads
from qcmonitor.roles import Tier
from qcmonitor.simulation.answers import Readers, accept, answer, draw_items
from qcmonitor.simulation.trial import ALGORITHM, TEAM, WEEK, Trial
from qcmonitor.times import DAY

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DISAGREEMENT_FAVOUR = 8  # how much likelier a directed draw is to take a disagreement


@dataclass(frozen=True)
class Simulated:
    trial: Trial
    reads: Reads
    names: list[str]  # of `Reads.rater`

    def rater(self, name: str) -> int:
        return self.names.index(name)

    def frame(self, task: str, categories: Sequence[str] = ()) -> pd.DataFrame:
        """The labels in the standard columns; without `categories`, classes are numbered from 0."""
        reads = self.reads
        codes = reads.value.astype(int) if self.trial.prevalence else reads.value
        return pd.DataFrame(
            {
                "item": np.char.mod("scan%06d", reads.item),
                "task": task,
                "rater": np.array(self.names)[reads.rater],
                "value": np.array(categories)[codes.astype(int)] if categories else codes,
                "labelled_at": pd.to_datetime(reads.time, unit="us", utc=True),
                "tier": np.array(["", *(tier.word for tier in Tier)])[reads.tier],
                "subject": np.char.mod("patient%06d", reads.subject),
                "probability": reads.probability,
            }
        )


def simulate(trial: Trial, *, rng: np.random.Generator) -> Simulated:
    """The algorithm labels each item a minute before a researcher does; an expert follows on a sample."""
    arrival, owner, subject = _schedule(trial, rng)
    items = draw_items(trial, arrival / WEEK, subject, rng=rng)
    tiers: list[tuple[Tier, Readers, Ints, Ints, Floats, Floats]] = []

    item = np.tile(np.arange(len(items)), trial.readers_per_item)
    turn = np.repeat(np.arange(trial.readers_per_item), len(items))
    time = arrival[item] + MINUTE + turn * HOUR
    spread = rng.normal(0, trial.skill_spread, (2, trial.researchers))
    skill = np.r_[trial.skills, np.exp(spread[0, len(trial.skills) :])]
    who = (owner[item] + turn) % trial.researchers
    researchers = Readers(who, time / WEEK, trial.researcher_names, TEAM, skill, spread[1])
    values = answer(trial, items[item], researchers, rng=rng)

    shown = values[: len(items)]
    if trial.algorithm_error is not None:
        version = np.searchsorted(trial.updates, arrival / WEEK, side="right")
        algorithm = _alike(version, arrival, trial.versions, ALGORITHM, trial.algorithm_error)
        shown = answer(trial, items, algorithm, rng=rng)
        values = accept(trial, values, shown[item], researchers, rng=rng)
        everything = np.arange(len(items))
        tiers.append((Tier.ALGORITHM, algorithm, everything, arrival, shown, np.full(len(items), np.nan)))
    tiers.append((Tier.RESEARCHER, researchers, item, time, values, np.full(len(item), np.nan)))

    if trial.experts:
        directed = arrival / WEEK >= trial.directed_from_week
        chance = np.where(directed, _directed_chance(trial, values[: len(items)], shown), trial.gold_share)
        drawn = np.flatnonzero(rng.random(len(items)) < chance)
        read_at = _gold_times(trial, time[-len(items) :][drawn], rng)
        expert = rng.integers(trial.experts, size=len(drawn))
        experts = _alike(expert, read_at, trial.expert_names, "experts", trial.expert_error)
        gold = answer(trial, items[drawn], experts, rng=rng)
        tiers.append((Tier.EXPERT, experts, drawn, read_at, gold, np.where(directed, chance, np.nan)[drawn]))
    return _assemble(trial, subject, tiers)


def _alike(who: Ints, time: Ints, names: list[str], group: str, skill: float) -> Readers:
    return Readers(who, time / WEEK, names, group, np.full(len(names), skill), np.zeros(len(names)))


def _schedule(trial: Trial, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """Each item's time since the start, first reader and subject. A subject is read at one sitting."""
    workload = rng.lognormal(0, 1, trial.researchers) if trial.bursty else np.ones(trial.researchers)
    each = trial.weeks * trial.labels_a_week / trial.items_per_subject / trial.readers_per_item
    subjects = np.ceil(each * workload / workload.mean()).astype(int)
    owner = np.repeat(np.arange(trial.researchers), subjects)
    if trial.bursty:
        working_days = rng.integers(7 * trial.weeks, size=(trial.researchers, max(2, trial.weeks // 3)))
        day = working_days[owner, rng.integers(working_days.shape[1], size=len(owner))]
    else:
        day = rng.integers(trial.weeks, size=len(owner)) * 7 + rng.integers(5, size=len(owner))
    begun = day * DAY + 8 * HOUR + rng.integers(8 * HOUR // SECOND, size=len(owner)) * SECOND
    order = np.argsort(begun, kind="stable")
    subject = np.repeat(np.arange(len(owner)), trial.items_per_subject)
    within = np.tile(np.arange(trial.items_per_subject), len(owner))
    return begun[order][subject] + within * 20 * SECOND, owner[order][subject], subject


def _directed_chance(trial: Trial, value: Floats, shown: Floats) -> Floats:
    gap = np.abs(value - shown)
    if trial.prevalence:
        rarity = np.array(trial.prevalence)[value.astype(int)] ** -0.5
        favour = np.where(gap > 0, DISAGREEMENT_FAVOUR, 1) * rarity
    else:
        favour = np.minimum(1 + (gap / trial.error) ** 2 / 2, DISAGREEMENT_FAVOUR)
    chance: Floats = np.minimum(1, trial.gold_share * favour / favour.mean())
    return chance


def _gold_times(trial: Trial, read_at: Ints, rng: np.random.Generator) -> Ints:
    due = read_at + MINUTE + round(trial.gold_delay_days * DAY)
    if not trial.gold_batch_days:
        return due
    period = round(trial.gold_batch_days * DAY)
    sitting = min(period // 4, 8 * HOUR) // SECOND
    return -(-due // period) * period + rng.integers(sitting, size=len(due)) * SECOND


def _assemble(
    trial: Trial, subject: Ints, tiers: list[tuple[Tier, Readers, Ints, Ints, Floats, Floats]]
) -> Simulated:
    names = sorted(name for _, readers, *_ in tiers for name in readers.names)
    columns = [
        (np.full(len(rest[0]), int(tier)), np.searchsorted(names, readers.names)[readers.who], *rest)
        for tier, readers, *rest in tiers
    ]
    tier, rater, item, time, value, probability = (
        np.concatenate(parts) for parts in zip(*columns, strict=True)
    )
    reads = Reads(
        time=time + trial.time_of(0),
        rater=rater,
        tier=tier,
        item=item,
        subject=subject[item],
        condition=np.zeros_like(item),
        value=value,
        corrected=value,
        probability=probability,
        blind=(tier != Tier.RESEARCHER) | (trial.acceptance == 0),
        gold=tier == Tier.EXPERT,
    )
    return Simulated(trial, reads[np.lexsort((rater, item, time))], names)
