"""A rater's reliability after an alert was closed, beside what it was before the onset.

The dip alone would flatter any training, since an alert picks out a stretch that was bad.
"""

import math
from collections.abc import Sequence

from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.analysis import Analysis
from qcmonitor.monitor.results import CHARTED_KINDS, Recovery
from qcmonitor.reads import Pairs
from qcmonitor.roles import Reference
from qcmonitor.scales.figures import Figures, Interval
from qcmonitor.times import microseconds


def recoveries(analysis: Analysis, alerts: Sequence[Alert]) -> list[Recovery]:
    """One for each closed alert that named a rater."""
    names, found = analysis.question.raters, []
    for alert in alerts:
        if alert.task != analysis.question.name or alert.state != "closed" or alert.kind not in CHARTED_KINDS:
            continue
        for rater, references in analysis.scored.items():
            if alert.rater and analysis.settings.same_person(names[rater], alert.rater):
                independent = {r: p[p.blind] for r, p in references.items() if p.blind.any()}
                independent.pop(Reference.SELF, None)
                if independent:  # in order of authority
                    found.append(_recovery(analysis, alert, rater, *next(iter(independent.items()))))
    return found


def _recovery(analysis: Analysis, alert: Alert, rater: int, reference: Reference, pairs: Pairs) -> Recovery:
    closed = microseconds(alert.covers_until or alert.raised_at)
    signalled = microseconds(alert.signalled_at)
    restarts = [restart.at for restart in analysis.restarts if restart.rater in (None, rater)]
    start = max((at for at in restarts if at < signalled), default=-math.inf)
    onset = microseconds(alert.onset_at) - 1 if alert.onset_at else start

    def between(earliest: float, latest: float) -> Figures | None:
        chosen = pairs[(pairs.time > earliest) & (pairs.time <= latest)]
        return analysis.scale.figures(analysis.compared(chosen)) if len(chosen) else None

    before, after = between(start, onset), between(closed, math.inf)
    enough = after is not None and after.pairs >= analysis.settings.monitoring.enough_pairs
    return Recovery(
        alert_id=alert.id,
        rater=analysis.question.raters[rater],
        reference=reference,
        before=before,
        during=between(onset, closed),
        after=after,
        change=_change(before, after) if before and after and enough else None,
    )


def _change(before: Figures, after: Figures) -> Interval | None:
    """After minus before, with an interval recovered from the two intervals (MOVER)."""
    if (old := _arms(before)) is None or (new := _arms(after)) is None:
        return None
    change = new[0] - old[0]
    return Interval(
        pairs=before.pairs + after.pairs,
        estimate=change,
        ci_low=change - math.hypot(new[1], old[2]),
        ci_high=change + math.hypot(new[2], old[1]),
    )


def _arms(found: Interval) -> tuple[float, float, float] | None:
    if found.estimate is None or found.ci_low is None or found.ci_high is None:
        return None
    return found.estimate, found.estimate - found.ci_low, found.ci_high - found.estimate
