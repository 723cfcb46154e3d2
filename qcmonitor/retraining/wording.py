"""What a pack says to its rater."""

from qcmonitor.config import Settings
from qcmonitor.monitor.results import Finding
from qcmonitor.roles import Reference
from qcmonitor.scales import scale_of
from qcmonitor.words import count, day, figure

_WHAT_CHANGED = {
    "more_errors": "your answers on {task} have differed from {reference} more often",
    "missed_class": "you have missed more cases of “{category}” on {task}, judged against {reference}",
    "grades_higher": "you have more often given a higher answer than {reference} on {task}",
    "grades_lower": "you have more often given a lower answer than {reference} on {task}",
    "measures_high": "your measurements of {task} have run higher than before, judged against {reference}",
    "measures_low": "your measurements of {task} have run lower than before, judged against {reference}",
    "more_noise": "your measurements of {task} have been less consistent, judged against {reference}",
    "independence": "you have agreed with the algorithm more often on {task}",
    "copies_algorithm": "you have more often repeated the algorithm's mistakes on {task}",
}
_FAULT_OF_KIND = {"below_minimum": "below_minimum", "independence": "copies_algorithm"}
_REFERENCES = {Reference.PEERS: "your peers", Reference.SELF: "your own earlier reads"}


def fault_of(finding: Finding) -> str:
    """The tag of the material that fits."""
    return finding.fault or _FAULT_OF_KIND.get(finding.kind, "more_errors")


def part_of(finding: Finding, task: str) -> str:
    return finding.task.removeprefix(task).removeprefix("/")


def what_changed(finding: Finding, settings: Settings) -> str:
    task = settings.task_of(finding.task)
    scale = scale_of(settings.tasks[task]).parts().get(part_of(finding, task))
    against = finding.reference or Reference.EXPERT
    reference, after = _REFERENCES.get(against, against.phrase), finding.after
    if finding.kind == "below_minimum":
        words = f"Your agreement with {reference} on {finding.task} is under the study's minimum"
        if scale and after:
            words += f": {scale.metric_name} {figure(after.estimate)} on {count(after.pairs, 'item')}"
        return f"{words}."
    since = day(finding.onset_at or finding.signalled_at, settings.zone)
    what = _WHAT_CHANGED.get(finding.fault or finding.kind, _WHAT_CHANGED["more_errors"])
    if scale and finding.fault in scale.wording:
        what = scale.wording[finding.fault].replace("has ", "you have ", 1).rstrip(",")
    others = [name for name in scale.categories if name != finding.category] if scale else []
    if finding.fault == "missed_class" and len(others) == 1:
        what = "you have answered “{other}” more often on {task} where {reference} said “{category}”"
    what = what.format(
        task=finding.task, category=finding.category, other="".join(others), reference=reference
    )
    words = f"Since about {since}, {what}."
    if scale and finding.before and after:
        words += f" Before and since: {scale.contrast(finding.before, after, finding.category)}."
    return words
