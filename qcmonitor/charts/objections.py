"""Other explanations of a case than a change in the party, and what is left of it under each."""

import numpy as np

from qcmonitor.arrays import Floats, Ints
from qcmonitor.charts.attribution import CONVINCING, Case
from qcmonitor.charts.class_mix import chance_of_table
from qcmonitor.charts.comparisons import NOBODY, Step
from qcmonitor.charts.faults import CLASS_GROUPS
from qcmonitor.charts.ledger import Ledger
from qcmonitor.charts.running_sums import numbered
from qcmonitor.roles import Tier

MIX_CHANCE = 0.01


def strength_in_new_mix(ledger: Ledger, case: Case) -> float:
    """The case's strength once any change in the mix of classes gets all the credit that it could.

    When a class grows rare, more of the reference's calls of it are mistakes, so an unchanged party
    contradicts them more often. At most, the odds of that grow as the class's own odds shrink.
    """
    rows, evidence = ledger.rows, ledger.evidence
    if not evidence.binary:
        return case.strength
    shrunk = np.ones(len(case.rows))
    for step in np.unique(rows.step[case.rows]):
        parts = (part[rows.step[part] == step] for part in (case.before, case.rows))
        table = np.array([_classes(ledger, part) for part in parts])
        if chance_of_table(table) < MIX_CHANCE:
            before, after = (table + 0.5) / (table.sum(1, keepdims=True) - table + 0.5)
            theirs = rows.step[case.rows] == step
            shrunk[theirs] = (before / after)[evidence.given[case.rows[theirs]] % CLASS_GROUPS]
    factor = (np.minimum if ledger.rising[case.alternative] else np.maximum)(shrunk, np.sqrt(shrunk))
    mean = ledger.mean[:, case.rows]
    mean = mean * factor / (1 + (factor - 1) * mean.sum(0).clip(max=1))
    return float(ledger.logs(case.rows, case.alternative, mean).sum())


def _classes(ledger: Ledger, rows: Ints) -> Floats:
    """Counts of the reference's classes, scaled to what they are worth under weights and shared subjects."""
    weight, news = ledger.rows.weight[rows], ledger.news[0, rows].astype(float)
    worth = news @ news / max(len(rows), 1) * weight.sum() / max(weight @ weight, 1e-9)
    classes = ledger.rows.reference[rows] % CLASS_GROUPS
    counts: Floats = worth * np.bincount(classes, weight, CLASS_GROUPS)
    return counts


def strength_against_own_past(ledger: Ledger, case: Case) -> float:
    """The case's strength with no help from the assumption that the party began like the team.

    Someone who has always differed from the team has not drifted.
    """
    rows, evidence, earlier = ledger.rows, ledger.evidence, case.before
    both = np.r_[earlier, case.rows]
    cell = numbered(
        rows.step[both], rows.first_gap[both] == 0, np.isnan(rows.first_gap[both]), evidence.focus[both]
    )
    before, after = np.split(cell, [len(earlier)])

    def totals(values: Floats) -> Floats:
        return np.array([np.bincount(before, row, int(cell.max()) + 1)[after] for row in values])

    team = ledger.team[:, case.rows]
    multiple = (totals(evidence.features(earlier)) + team) / (
        totals(ledger.team[:, earlier].astype(float)) + team
    )
    known = totals(np.ones((1, len(before))))[0]
    logs = ledger.logs(case.rows, case.alternative, evidence.bounded(team * multiple))[0]
    return float(logs @ (known / (known + np.bincount(after)[after])))


def owed_to_one(ledger: Ledger, case: Case) -> float:
    """For an algorithm or an expert who meets several people, what one of them gave beyond their share.

    The case must stand without it, or a researcher who is starting to drift would tip the balance.
    """
    rows, step = ledger.rows, ledger.rows.step[case.rows]
    if Step(step[0]).tier is Tier.RESEARCHER:
        return 0
    other = np.where(step == Step.ALGORITHM_GOLD, rows.third[case.rows], rows.other[case.rows])
    people, who = np.unique(other[other != NOBODY], return_inverse=True)
    if len(people) < 3:
        return 0
    shares, counts = np.bincount(who, case.logs[other != NOBODY]), np.bincount(who)
    most = shares.argmax()
    like_the_rest = (shares.sum() - shares[most]) * counts[most] / (counts.sum() - counts[most])
    return float(np.clip(shares[most] - max(like_the_rest, 0), 0, CONVINCING))
