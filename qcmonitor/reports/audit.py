"""The audit report's page, from a dossier that is blinded already."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from qcmonitor.audit import digital_pathology
from qcmonitor.audit.bundle import Manifest
from qcmonitor.audit.dossier import Dossier, Episode, Part
from qcmonitor.audit.grras import Item, checklist
from qcmonitor.audit.pictures import TierPicture
from qcmonitor.audit.record_sheets import CONTENTS
from qcmonitor.monitor.results import RaterResult, State
from qcmonitor.reports import wording
from qcmonitor.reports.audit_summary import Summary, summary
from qcmonitor.reports.canvas import Plot
from qcmonitor.reports.comparison import Confusion, bland_altman, confusion_matrix
from qcmonitor.reports.formats import capital
from qcmonitor.reports.render import render
from qcmonitor.reports.series import Course, rolling_plot
from qcmonitor.retraining.roster import Standing
from qcmonitor.roles import Reference, Tier
from qcmonitor.scales.figures import Figures

_URGENCY = {state: rank for rank, state in enumerate(State)}
_SECTIONS = {
    "plan": "Monitoring plan",
    "flow": "Flow of items",
    "reliability": "Reliability",
    "draws": "Draws",
    "alerts": "Alerts",
    "roster": "Roster",
    "amendments": "Corrections and voids",
    "gaps": "Gaps in monitoring",
    "restated": "Restatements",
    "validation": "Glass against digital",
    "methods": "Methods and software",
    "integrity": "Integrity and data",
    "grras": "GRRAS checklist",
}


@dataclass(frozen=True)
class Drawing:
    of: TierPicture
    figures: Figures
    rolling: Plot
    matrix: Confusion | None
    scatter: Plot | None


@dataclass(frozen=True)
class PartView:
    part: Part
    drawings: list[Drawing]
    judged: list[tuple[RaterResult, Reference | None]]  # the most urgent first, with what they are judged on
    unjudged: list[RaterResult]
    rereaders: list[RaterResult]
    axis_from: float  # of the intervals drawn beside the raters


@dataclass(frozen=True)
class Person:
    rater: str
    tier: str
    labels: int
    standings: list[Standing]

    @property
    def on_record(self) -> bool:
        return any(own.status != "no record" for own in self.standings)

    @property
    def grouped(self) -> list[tuple[list[str], Standing]]:
        """The tasks on which their record reads the same, with that record."""
        groups: dict[object, tuple[list[str], Standing]] = {}
        for own in self.standings:
            earned = tuple((one.at.date(), one.evidence) for one in own.qualifications)
            groups.setdefault((own.status, own.labelled_unqualified, earned), ([], own))[0].append(own.task)
        return list(groups.values())


@dataclass(frozen=True)
class AuditPage:
    dossier: Dossier
    problems: Sequence[str]
    summary: Summary
    parts: list[PartView]
    alert_plots: dict[int, tuple[Plot, str]]
    people: list[Person]
    grras: list[Item]

    @classmethod
    def of(cls, dossier: Dossier, problems: Sequence[str]) -> Self:
        """Draws the plots. `problems` are what `verify` found."""
        return cls(
            dossier,
            problems,
            summary(dossier, problems),
            [_part(part, dossier) for part in dossier.parts],
            {e.alert.id: shown for e in dossier.episodes if (shown := _alert_plot(e, dossier))},
            _people(dossier),
            checklist(dossier),
        )

    @property
    def false_alerts(self) -> float:
        """How many the plan allows on the labels checked. The parts of a task share one budget."""
        checked = {
            part.result.task: sum(r.checked for r in part.result.raters) for part in self.dossier.parts
        }
        return sum(checked.values()) / self.dossier.settings.monitoring.false_alert_every

    def html(self, manifest: Manifest) -> str:
        dossier = self.dossier
        shown = [name for name in _SECTIONS if name != "validation" or dossier.validations]
        return render(
            "audit.html.j2",
            zone=dossier.settings.zone,
            page=self,
            dossier=dossier,
            settings=dossier.settings,
            manifest=manifest,
            sections={name: (number, _SECTIONS[name]) for number, name in enumerate(shown, 1)},
            in_force={change.setting: change for change in dossier.changes},
            words=wording,
            guideline=digital_pathology,
            contents=CONTENTS,
        )


def _part(part: Part, dossier: Dossier) -> PartView:
    raters = sorted(part.result.raters, key=lambda result: (_URGENCY[result.state], result.tier))
    judged = [
        (result, result.judged_against or next(iter(result.against), None))
        for result in raters
        if result.state is not State.TOO_FEW_PAIRS
    ]
    lows = [
        low
        for result, reference in judged
        if reference and (low := result.against[reference].ci_low) is not None
    ]
    return PartView(
        part=part,
        drawings=[_drawing(picture, part, dossier) for picture in part.pictures],
        judged=judged,
        unjudged=[result for result in raters if result.state is State.TOO_FEW_PAIRS],
        rereaders=[result for result in part.result.raters if Reference.SELF in result.against],
        axis_from=max(min([*lows, part.result.minimum or 1, 0.9]) * 10 // 1 / 10, -1),
    )


def _drawing(picture: TierPicture, part: Part, dossier: Dossier) -> Drawing:
    task, settings = part.result, dossier.settings
    figures = next(one.figures for one in part.main if one.tier == picture.tier)
    course = Course(picture.timeline, [], settings.zone, height=230)
    scatter = None
    if picture.means and figures.independent:
        scatter = bland_altman(
            picture.means,
            picture.differences,
            bias=figures.bias,
            lower=figures.lower_limit,
            upper=figures.upper_limit,
            acceptable=settings.tasks[task.task].acceptable_difference,
        )
    return Drawing(
        picture,
        figures,
        rolling_plot(
            course, picture.rolling, name=task.metric_name, minimum=task.minimum, reference=picture.reference
        ),
        confusion_matrix(picture.table, task.categories) if picture.table else None,
        scatter,
    )


def _alert_plot(episode: Episode, dossier: Dossier) -> tuple[Plot, str] | None:
    alert, shown = episode.alert, episode.course
    if shown is None or shown.rolling is None:
        return None
    task = next(part.result for part in dossier.parts if part.result.name == alert.task)
    name = "acceptance rate" if shown.rolling.acceptance else task.metric_name
    course = Course(shown.timeline, [alert], dossier.settings.zone, noun="", height=170)
    minimum = None if shown.rolling.acceptance else task.minimum
    image = rolling_plot(course, shown.rolling, name=name, minimum=minimum, reference=shown.reference)
    return image, f"{capital(name)} against {shown.reference.phrase}, rolling"


def _people(dossier: Dossier) -> list[Person]:
    tiers, labels, standings = {}, defaultdict[str, dict[str, int]](dict), defaultdict(list)
    for part in dossier.parts:
        for result in part.result.raters:
            tiers[result.rater], labels[result.rater][part.result.task] = result.tier, result.labels
    for standing in dossier.roster:
        if standing.rater in tiers or standing.status != "no record":
            standings[standing.rater].append(standing)
    people = [
        Person(name, tiers.get(name, "no labels"), sum(labels[name].values()), own)
        for name, own in standings.items()
        if tiers.get(name) != Tier.ALGORITHM.word
    ]
    return sorted(people, key=lambda p: (p.tier, p.rater))
