"""Puts a pack together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from qcmonitor.arrays import Ints
from qcmonitor.config import Settings
from qcmonitor.config.retraining import FEWEST_TEST_ITEMS
from qcmonitor.monitor.results import Finding
from qcmonitor.retraining.choosing import Weakness, exam_items, instructive, steady_differences, team_score
from qcmonitor.retraining.evidence import Evidence, Gold
from qcmonitor.retraining.marking import Marker
from qcmonitor.retraining.materials import Material, fitting
from qcmonitor.retraining.packs import Content, Exam, Example, Item
from qcmonitor.retraining.scoring import needed
from qcmonitor.retraining.wording import fault_of, part_of, what_changed
from qcmonitor.store.terms import texts_of
from qcmonitor.times import microseconds

_FEWEST_IN_FOCUS = 5
_BIAS_SHARE = 1 / 3  # of the tolerance: about two thirds of a steady rater's SD


@dataclass(frozen=True)
class Draft:
    task: str
    rater: str
    content: Content
    key: dict[int, str | None]  # by item: the gold of a test item, and None for an example


@dataclass(frozen=True)
class Composer:
    connection: Connection
    settings: Settings
    task: str
    materials: list[Material]

    def draft(self, rater: str, evidence: Evidence, findings: Sequence[Finding], *, seed: int) -> Draft:
        """With no findings, it is the pack that qualifies a new rater."""
        marker, rules = evidence.marker, self.settings.retraining.rules(self.task)
        weaknesses = [
            self._weakness(marker, finding) for finding in findings if self._is_scored(marker, finding)
        ]
        if (tolerance := rules.tolerance if marker.graded else None) is None:
            tolerance = marker.usual_tolerance(steady_differences(evidence, weaknesses))
        shown = instructive(evidence, weaknesses, tolerance or 0, rules.examples if findings else 0)
        gold = evidence.gold[shown.gold]
        sides = map(marker.side_by_side, shown.answer, gold.answer, strict=True)
        examples = [
            Example(**dict(item), at=at, answer=answer, expert=expert)
            for item, at, (answer, expert) in zip(self._items(gold.item), shown.time, sides, strict=True)
        ]
        key: dict[int, str | None] = dict.fromkeys(gold.item.tolist())
        exam, no_exam = None, None
        if tolerance is None:
            no_exam = (
                "Too few answers have been checked to say how close is close enough. "
                f"Set tolerance under [retraining.tasks.{self.task}]."
            )
        else:
            focus = next((weakness for weakness in weaknesses if weakness.category is not None), None)
            chosen = exam_items(evidence, focus, tolerance, rules.test_items, rng=np.random.default_rng(seed))
            test = evidence.gold[chosen]
            if not (no_exam := _unfit(marker, test, tolerance, rules.pass_mark)):
                exam = self._exam(evidence, chosen, focus, tolerance, seed)
                key |= dict(zip(test.item.tolist(), evidence.key(test), strict=True))
        content = Content(
            changes=[what_changed(finding, self.settings) for finding in findings],
            materials=self._materials(findings, examples),
            examples=examples,
            choices=marker.choices,
            how_to_answer=marker.how_to_answer,
            exam=exam,
            no_exam=no_exam,
        )
        return Draft(self.task, rater, content, key)

    def _exam(
        self,
        evidence: Evidence,
        chosen: Ints,
        focus: Weakness | None,
        tolerance: float,
        seed: int,
    ) -> Exam:
        marker, test = evidence.marker, evidence.gold[chosen]
        mark = self.settings.retraining.rules(self.task).pass_mark
        rules = [
            f"At least {needed(mark, len(test))} of the {len(test)} answers must be right. "
            f"An answer is right if it {marker.tolerance_words(tolerance)}."
        ]
        named, bias_limit = None, None
        if focus and focus.category is not None and focus.of_class(test.answer).sum() >= _FEWEST_IN_FOCUS:
            part, scale = list(marker.parts.items())[focus.column]
            named = (part, scale.text(focus.category))
            which = f"“{named[1]}”{f' for {part}' if part else ''}"
            rules.append(f"Of the items that the experts call {which}, at least {mark:.0%} must be right.")
        if marker.checks_bias and tolerance:
            bias_limit = float(f"{tolerance * _BIAS_SHARE:.2g}")
            rules.append(
                f"Your average must be within {marker.shown(np.array([bias_limit]))} of the experts'."
            )
        return Exam(
            items=self._items(test.item),
            pass_mark=mark,
            tolerance=tolerance,
            focus=named,
            bias_limit=bias_limit,
            rules=rules,
            team_score=team_score(evidence, chosen, tolerance),
            seed=seed,
        )

    def _materials(self, findings: Sequence[Finding], examples: Sequence[Example]) -> list[Material]:
        named = {part_of(finding, self.task) or finding.category or "" for finding in findings} - {""}
        confused = {name for example in examples for name in (example.expert, *example.expert.split("|"))}
        known = self.settings.tasks[self.task].categories
        categories = named or confused.intersection(known) or known
        return fitting(self.materials, self.task, faults=list(map(fault_of, findings)), categories=categories)

    def _is_scored(self, marker: Marker, finding: Finding) -> bool:
        return part_of(finding, self.task) in marker.parts

    def _weakness(self, marker: Marker, finding: Finding) -> Weakness:
        part = part_of(finding, self.task)
        categories = marker.parts[part].categories
        return Weakness(
            fault=fault_of(finding),
            column=list(marker.parts).index(part),
            category=categories.index(finding.category) if finding.category in categories else None,
            onset_at=microseconds(finding.onset_at) if finding.onset_at else None,
        )

    def _items(self, ids: Ints) -> list[Item]:
        names, link = texts_of(self.connection, ids), self.settings.retraining.link
        return [Item(item=names[item], link=link(self.task, names[item])) for item in ids.tolist()]


def _unfit(marker: Marker, gold: Gold, tolerance: float, pass_mark: float) -> str | None:
    """Why these items would make no test."""
    remedy = "Have the experts read more items, then assign the pack again."
    if len(gold) < FEWEST_TEST_ITEMS:
        return (
            f"A test needs {FEWEST_TEST_ITEMS} items that the experts agree on and the rater has not seen, "
            f"and the study has {len(gold)}. {remedy}"
        )
    if marker.best_guess(gold.answer, gold.stratum, tolerance) >= needed(pass_mark, len(gold)):
        return (
            "The unseen items on which all the experts agree are so alike that one fixed answer would pass. "
            + remedy
        )
    return None
