"""The 15 items of the Guidelines for Reporting Reliability and Agreement Studies, and what answers each.

Kottner et al. (2011), J Clin Epidemiol 64:96.
"""

from dataclasses import dataclass

from qcmonitor.audit.dossier import Dossier
from qcmonitor.roles import Tier
from qcmonitor.words import count, listed


@dataclass(frozen=True)
class Item:
    number: int
    topic: str
    section: str | None  # the anchor of the section that says more
    known: str  # from the records
    key: str | None  # in `[audit]`, where the records cannot say it all
    supplied: str

    @property
    def missing(self) -> bool:
        return self.key is not None and not self.supplied


# Each item's topic, the section that says more, its key in `[audit]`, and what is true of every report.
_ITEMS = (
    ("Title", "summary", None, "It names reliability and agreement, between and within raters."),
    ("Instrument", "plan", "instrument", ""),
    ("Subject population", None, "subject_population", ""),
    ("Rater population", None, "rater_population", ""),
    ("Rationale", None, "rationale", ""),
    ("Planned sample size", "plan", "sample_size", ""),
    ("Sampling method", "draws", "sampling_method", ""),
    ("Rating process and blinding", "plan", "rating_process", ""),
    ("Independence", "methods", "independence", "Nobody is part of their own reference."),
    ("Statistical methods", "methods", None, "Coefficients, intervals, weights and charts are described."),
    ("Actual numbers", "flow", None, ""),
    ("Rater and subject characteristics", "roster", "characteristics", "Tiers and training are listed."),
    ("Estimates with uncertainty", "reliability", None, "Each has a 95% interval and its number of pairs."),
    ("Practical relevance", "summary", "relevance", "Estimates are held against any minimum in the plan."),
    ("Detailed results", "integrity", None, "Every label, pair and figure is in the data files."),
)


def checklist(dossier: Dossier) -> list[Item]:
    known, descriptions = _from_the_records(dossier), dossier.settings.audit.descriptions
    return [
        Item(number, topic, section, known.get(topic, always), key, descriptions[key].strip() if key else "")
        for number, (topic, section, key, always) in enumerate(_ITEMS, 1)
    ]


def _from_the_records(dossier: Dossier) -> dict[str, str]:
    tasks = dossier.settings.tasks
    scales = "; ".join(f"{name} ({task.scale})" for name, task in tasks.items())
    reading = "; ".join(
        f"{way} on {listed(names)}"
        for way in ("blind", "assisted")
        if (names := [name for name, task in tasks.items() if task.reading == way])
    )
    designs = listed(sorted({drawn.design for drawn in dossier.draws}))
    draws = count(len({drawn.draw for drawn in dossier.draws}), "random draw")
    return {
        "Instrument": scales and f"The tasks: {scales}.",
        "Planned sample size": f"A rater is judged from {dossier.settings.monitoring.enough_pairs} pairs.",
        "Sampling method": f"qcmonitor made {draws} ({designs})." if designs else "qcmonitor made no draw.",
        "Rating process and blinding": reading and f"Reading was declared {reading}.",
        "Actual numbers": _numbers(dossier),
    }


def _numbers(dossier: Dossier) -> str:
    raters = {(result.tier, result.rater) for part in dossier.parts for result in part.result.raters}
    tiers = [count(n, tier.word) for tier in Tier if (n := sum(word == tier.word for word, _ in raters))]
    flows = [flow for counts in dossier.label_counts for flow in counts.flow]
    if not tiers:
        return "There are no labels to count."
    answers, rereads = sum(flow.labels for flow in flows), sum(flow.rereads for flow in flows)
    return f"{listed(tiers)} gave {count(answers, 'first answer')} and {count(rereads, 're-read')}."
