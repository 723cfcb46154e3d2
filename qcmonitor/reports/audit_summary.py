"""The audit report's first page: a plain conclusion, and one line on each thing that an auditor asks."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from qcmonitor.audit.dossier import Dossier
from qcmonitor.reports.formats import sentence
from qcmonitor.reports.wording import STATES
from qcmonitor.roles import Tier
from qcmonitor.words import count, listed

_SEVERITY = ("alert", "caution", "good", "quiet")


@dataclass(frozen=True)
class Point:
    section: str  # its anchor
    tone: str
    words: str


@dataclass(frozen=True)
class Summary:
    conclusion: str
    tone: str
    raters: int
    points: list[Point]


def summary(dossier: Dossier, problems: Sequence[str]) -> Summary:
    """`problems` are what `verify` found."""
    tones: dict[str, str] = {}  # of each rater's most urgent state
    for result in (result for part in dossier.parts for result in part.result.raters):
        both = STATES[result.state].tone, tones.get(result.rater, "quiet")
        tones[result.rater] = min(both, key=_SEVERITY.index)
    raters = Counter(tones.values())
    points = [
        _reliability(raters),
        _alerts(dossier),
        _draws(dossier),
        _roster(dossier),
        _plan(dossier),
        _amendments(dossier),
        _gaps(dossier),
        *_occasional(dossier),
        _integrity(dossier, problems),
    ]
    conclusion, tone = _conclusion(dossier, raters, problems)
    return Summary(conclusion, tone, len(tones), points)


def _conclusion(dossier: Dossier, raters: Mapping[str, int], problems: Sequence[str]) -> tuple[str, str]:
    if problems:
        return (
            "The stored history failed its integrity check, so these figures cannot be relied on.",
            "alert",
        )
    troubles = {
        "alert is still open": ("alerts are still open", sum(e.alert.is_open for e in dossier.episodes)),
        "signal has not been raised as an alert": (
            "signals have not been raised as alerts",
            sum(len(part.unraised) for part in dossier.parts),
        ),
        "task could not be worked out": ("tasks could not be worked out", len(dossier.failures)),
    }
    if found := [f"{n:,} {one if n == 1 else many}" for one, (many, n) in troubles.items() if n]:
        return f"Labelling quality needs attention: {listed(found)}.", "alert"
    if not any(raters.values()):
        return "There are no labels to report on, so nothing can be said of their quality.", "quiet"
    if not raters["good"] and not raters["caution"]:
        return "No alert is open, but too few labels were read twice to say how reliable they are.", "caution"
    if raters["caution"]:
        unconfirmed = count(raters["caution"], "rater")
        return (
            f"No alert is open, but reliability is not confirmed for {unconfirmed}, so this is no all-clear.",
            "caution",
        )
    met = "No alert is open, and every rater with enough data to judge meets the plan’s minimum reliability."
    return met + (
        f" {count(raters['quiet'], 'rater')} could not be judged." if raters["quiet"] else ""
    ), "good"


def _reliability(raters: Mapping[str, int]) -> Point:
    words = {
        "good": "met the minimum",
        "alert": "with a signal or alert",
        "caution": "not confirmed",
        "quiet": "not judged",
    }
    parts = [f"{raters[tone]:,} {text}" for tone, text in words.items() if raters[tone]]
    tone = next((tone for tone in _SEVERITY if raters[tone]), "quiet")
    whole = count(sum(raters.values()), "rater")
    return Point(
        "reliability",
        tone,
        f"Of {whole}, each by their weakest task: {listed(parts)}." if parts else "No labels.",
    )


def _alerts(dossier: Dossier) -> Point:
    states = Counter("still open" if e.alert.is_open else e.alert.state for e in dossier.episodes)
    if not states:
        return Point("alerts", "quiet", "None was raised.")
    parts = listed(
        [f"{states[state]:,} {state}" for state in ("closed", "dismissed", "still open") if states[state]]
    )
    return Point(
        "alerts", "alert" if states["still open"] else "good", f"{states.total():,} raised: {parts}."
    )


def _draws(dossier: Dossier) -> Point:
    if not dossier.draws:
        return Point("draws", "quiet", "None. Any items for second reads were chosen outside qcmonitor.")
    same = all(drawn.repeated for drawn in dossier.draws)
    made = count(len({drawn.draw for drawn in dossier.draws}), "random draw")
    drawn, read = sum(d.drawn for d in dossier.draws), sum(d.read for d in dossier.draws)
    words = (
        f"{made} asked for {count(drawn, 'read')}, of which {read:,} {'was' if read == 1 else 'were'} made. "
    )
    words += f"Drawing again from the seed gave {'the same' if same else 'other'} items."
    gold = sum(f.labels for counts in dossier.label_counts for f in counts.flow if f.tier == Tier.EXPERT.word)
    outside = gold - sum(one.read for one in dossier.draws if one.tier == Tier.EXPERT.word)
    if outside > 0 and dossier.scope.period.is_whole:  # a draw's reads are not counted by period
        words += f" {count(outside, 'other expert read')} followed no draw."
    return Point("draws", "good" if same else "alert", words)


def _roster(dossier: Dossier) -> Point:
    working = {r.rater for part in dossier.parts for r in part.result.raters if r.tier != Tier.ALGORITHM.word}
    early = {standing.rater for standing in dossier.roster if standing.labelled_unqualified} & working
    if not working:
        return Point("roster", "quiet", "No person has labelled.")
    if early:
        return Point(
            "roster",
            "caution",
            f"{len(early):,} of {len(working):,} people began a task with no qualification on record.",
        )
    return Point("roster", "good", "Everyone who labelled had qualified before they began each task.")


def _plan(dossier: Dossier) -> Point:
    later = [change for change in dossier.changes if change.version > 1]
    stored = dossier.plan_recorded_at
    began = min(filter(None, (counts.first_label_at for counts in dossier.label_counts)), default=stored)
    afterwards = stored - began > dossier.settings.monitoring.stale_after
    first = (
        f"First stored {count((stored - began).days, 'day')} after the first label was made. " * afterwards
    )
    if not later:
        return Point("plan", "caution" if afterwards else "quiet", f"{first}Never changed.")
    loosened = sum(change.loosened for change in later)
    unexplained = len({change.version for change in later if not change.reason})
    words = count(len({change.version for change in later}), "revision")
    words += f", {unexplained:,} with no reason given" if unexplained else ""
    words += f"; {count(loosened, 'limit')} loosened." if loosened else "; no limit was loosened."
    return Point("plan", "caution" if loosened or unexplained or afterwards else "quiet", first + words)


def _amendments(dossier: Dossier) -> Point:
    kinds = Counter(one.action for one in dossier.amendments) + Counter({"voided import": len(dossier.voids)})
    words = listed([count(number, kind) for kind, number in kinds.items()])
    return Point("amendments", "quiet", f"{words}; the reasons are on record." if words else "None.")


def _gaps(dossier: Dossier) -> Point:
    found = [
        (len(dossier.cycle_gaps), "long wait", "between cycles"),
        (
            sum(bool(cycle.failed) or not cycle.finished_at for cycle in dossier.cycles),
            "cycle",
            "with a failure",
        ),
        (sum(counts.late for counts in dossier.label_counts), "label", "received late"),
        (sum(episode.is_gap for episode in dossier.episodes), "alert", "on a gap in checking"),
    ]
    parts = [f"{count(number, noun)} {words}" for number, noun, words in found if number]
    parts = ["no cycle has run"] * (not dossier.cycles) + parts
    if parts:
        return Point("gaps", "caution", sentence(listed(parts)))
    return Point("gaps", "good", f"None in {count(len(dossier.cycles), 'cycle')}.")


def _integrity(dossier: Dossier, problems: Sequence[str]) -> Point:
    if problems:
        return Point("integrity", "alert", "The stored history failed its check.")
    words = "Every stored record matches the hash chain."
    if times := len(dossier.restorations):
        words += f" The database’s guard against changes had to be put back {count(times, 'time')}."
    return Point("integrity", "caution" if times else "good", words)


def _occasional(dossier: Dossier) -> Iterator[Point]:
    if restated := dossier.restatement:
        figures = count(restated.compared, "figure")
        words = f"{len(restated.changed):,} of the {figures} in report {restated.number} have changed."
        yield Point("restated", "caution" if restated.changed else "quiet", words)
    if dossier.validations:
        short = sum(
            not one.enough_cases or one.investigate or not one.concordance for one in dossier.validations
        )
        checked = f"Checked on {count(len(dossier.validations), 'task')}"
        yield Point(
            "validation",
            "caution" if short else "good",
            f"{checked}; {short or 'none'} fell short of the guideline.",
        )
