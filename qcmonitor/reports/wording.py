"""What pages call each state, alert and reference."""

from dataclasses import dataclass
from typing import Literal

from qcmonitor.monitor.alerts import (
    COVERS_LABELS_UNTIL,
    IN_DOUBT,
    REDIAGNOSED,
    RETURNED,
    SETTLED,
    VANISHED,
    Alert,
)
from qcmonitor.monitor.results import CHARTED_KINDS, State
from qcmonitor.roles import Reference


@dataclass(frozen=True)
class Label:
    words: str
    tone: Literal["alert", "caution", "good", "quiet"]
    meaning: str
    remedy: str = ""


STATES = {
    State.DRIFT: Label("Drift", "alert", "Reliability has fallen from its earlier level."),
    State.BELOW_MINIMUM: Label("Below minimum", "alert", "Reliability is demonstrably under the minimum."),
    State.INDEPENDENCE: Label(
        "Closer to the algorithm",
        "alert",
        "Agreement with the algorithm has risen: the rater has improved, or has stopped checking it.",
    ),
    State.UNCLEAR: Label(
        "Cause unclear", "alert", "Agreement has changed, and the data cannot tell who moved."
    ),
    State.INCONCLUSIVE: Label(
        "Inconclusive",
        "caution",
        "Reliability is under the minimum, overall or lately, but not by enough to raise an alert.",
        "Have the experts read more of their items.",
    ),
    State.REVIEWED_ONLY: Label(
        "Reviewed items only",
        "caution",
        "The items that the experts read differ from the rest, so the figures hold for those items alone.",
        "Send the experts a random draw.",
    ),
    State.UNCHECKED: Label(
        "Unchecked",
        "caution",
        "They are labelling, and nobody is checking their work.",
        "Send some of their recent items for a second read.",
    ),
    State.ASSISTED_ONLY: Label(
        "Assisted reads only",
        "caution",
        "The only comparison is with answers that were on screen, so it is not independent.",
        "Have some items read blind, or by an expert.",
    ),
    State.STALE: Label(
        "No new labels",
        "caution",
        "Labels have stopped arriving, so the figures may be out of date.",
        "Check that exports still reach the study.",
    ),
    State.UNDEFINED: Label(
        "Undefined",
        "caution",
        "Reliability cannot be worked out, most often because the answers do not vary.",
        "Have a wider range of cases read twice.",
    ),
    State.NO_MINIMUM: Label(
        "No minimum set",
        "caution",
        "No drift has been seen, but there is no standard to meet.",
        "Give the task a minimum in study.toml.",
    ),
    State.OK: Label("OK", "good", "Reliability meets the minimum, and no alert is open."),
    State.TOO_FEW_PAIRS: Label(
        "Too little data", "quiet", "Too few of their labels have a reference to judge."
    ),
    State.CROWD_MEMBER: Label("One of a crowd", "quiet", "The minimum applies to the pooled answer."),
    State.GOLD_STANDARD: Label(
        "Gold standard", "quiet", "An expert who shares no item with another, and so is not scored."
    ),
}

REFERENCES = {
    Reference.EXPERT: "Experts",
    Reference.RESEARCHER: "Researchers",
    Reference.PEERS: "Peers",
    Reference.ALGORITHM: "Algorithm",
    Reference.SELF: "Own first read",
}

_STEPS = {
    VANISHED: "Signal gone",
    RETURNED: "Signal back",
    REDIAGNOSED: "New diagnosis",
    IN_DOUBT: "Now in doubt",
    SETTLED: "Cause found",
    COVERS_LABELS_UNTIL: "Covers labels dated up to",
}


def alert_label(alert: Alert) -> Label:
    if alert.kind not in CHARTED_KINDS:  # a gap in checking, which accuses nobody
        return Label(alert.kind.replace("_", " ").capitalize(), "caution", alert.summary)
    return STATES[State.UNCLEAR if alert.rater is None else State(alert.kind)]


def step_name(step: str) -> str:
    return _STEPS.get(step) or step.replace("_", " ").capitalize()


def false_alerts(a_year: float) -> str:
    """A rate in the words that suit its size."""
    if a_year >= 1.5:
        return f"about {a_year:,.0f} false alerts a year"
    if a_year >= 0.67:
        return "about one false alert a year"
    if a_year >= 0.01:
        return f"about one false alert in {max(1 / a_year, 2):.0f} years"
    return "less than one false alert in 100 years"
