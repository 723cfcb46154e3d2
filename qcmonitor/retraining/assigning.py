"""Which alerts earn a pack without anyone asking, and the records that assign or withdraw one."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from qcmonitor.config import Settings
from qcmonitor.monitor.alerts import PACK_HELD, PACK_WITHDRAWN, Alert, add_step, load_alerts
from qcmonitor.monitor.results import CHARTED_KINDS, Finding, RaterResult
from qcmonitor.monitor.snapshot import Snapshot
from qcmonitor.retraining.packs import Pack
from qcmonitor.roles import Reference, Tier
from qcmonitor.store.chain import Entry
from qcmonitor.store.retraining import pack_alerts, pack_items, pack_steps, packs
from qcmonitor.words import count
lazy from qcmonitor.retraining.composing import Draft


def current_finding(snapshot: Snapshot, alert: Alert) -> Finding | None:
    """The diagnosis on the labels as they now stand, which late gold may have sharpened or removed."""
    found = (f for task in snapshot.tasks if task.name == alert.task for f in task.findings)
    alike = (finding for finding in found if finding.episode == alert.episode)
    return max(alike, key=lambda finding: finding.signalled_at, default=None)


def by_a_person(result: RaterResult) -> bool:
    """Not an algorithm's, nor a crowd's pooled answer."""
    return result.tier != Tier.ALGORITHM.word and not (
        result.rater == "crowd" and result.task.endswith("/crowd")
    )


def is_person(snapshot: Snapshot, rater: str) -> bool:
    results = [result for result in snapshot.raters if snapshot.settings.same_person(result.rater, rater)]
    return (
        all(map(by_a_person, results)) if results else snapshot.settings.tier_of(rater) is not Tier.ALGORITHM
    )


def due_a_pack(snapshot: Snapshot, existing: Sequence[Pack]) -> dict[str, dict[str, dict[int, Finding]]]:
    """By task and rater, the open alerts that are clearly about that one person and have had no pack."""
    served = {alert_id for pack in existing for alert_id in pack.alerts}
    due: dict[str, dict[str, dict[int, Finding]]] = defaultdict(dict)
    for alert in snapshot.open_alerts:
        task = snapshot.settings.task_of(alert.task)
        if alert.kind not in CHARTED_KINDS or alert.rater is None or not is_person(snapshot, alert.rater):
            continue
        if alert.id in served or alert.vanished or alert.has_step(PACK_HELD) or task in snapshot.out_of_date:
            continue
        finding = current_finding(snapshot, alert)
        if finding and _blames_rater(finding):
            due[task].setdefault(alert.rater, {})[alert.id] = finding
    return due


def _blames_rater(finding: Finding) -> bool:
    if finding.unconfirmed or finding.overturned:
        return False
    if finding.kind == "independence":
        return finding.fault is not None  # or else the rater may have improved
    return finding.kind == "drift" or finding.reference is Reference.EXPERT  # peers can be wrong too


def reason_to_hold(finding: Finding, snapshot: Snapshot, now: datetime) -> str | None:
    for alert in snapshot.open_alerts:
        alike = (alert.task, alert.kind) == (finding.task, finding.kind) and not alert.vanished
        unsettled = alert.rater is None and alert.signalled_at >= finding.signalled_at
        if alike and unsettled and finding.rater in alert.among:
            return f"No pack was sent, as alert {alert.id} may be the same change, and cannot tell who moved."
    # History that is imported late may be about someone who has long since recovered, or left.
    recent, age = snapshot.settings.retraining.recent_within, now - finding.signalled_at
    if age <= recent:
        return None
    result = next(r for r in snapshot.raters if (r.task, r.rater) == (finding.task, finding.rater))
    if now - result.last_label_at > recent:
        why = f"they have not labelled for {count((now - result.last_label_at).days, 'day')}"
    elif not _still_shows(finding, result, snapshot.settings):
        why = "their latest labels do not clearly show the fault"
    else:
        return None
    return f"No pack was sent, as the signal is {count(age.days, 'day')} old and {why}."


def _still_shows(finding: Finding, result: RaterResult, settings: Settings) -> bool:
    """Whether the whole interval of the latest window lies under the earlier level, or the minimum."""
    figures = result.against.get(finding.reference) if finding.reference else None
    highest = figures.latest.ci_high if figures and figures.latest else None
    minimum = settings.tasks[settings.task_of(finding.task)].minimum
    level = finding.before.estimate if finding.before else minimum
    return highest is not None and level is not None and highest < level


def open_pack(existing: Sequence[Pack], settings: Settings, task: str, rater: str) -> Pack | None:
    found = (pack for pack in existing if pack.task == task and not pack.ending)
    return next((pack for pack in found if settings.same_person(pack.rater, rater)), None)


def assign(entry: Entry, draft: Draft, alert_ids: Sequence[int], *, replacing: Pack | None) -> int:
    """The new pack takes over the open alerts of the one that it replaces."""
    if replacing:
        withdraw(entry, replacing)
        carried = (a.id for a in load_alerts(entry.connection) if a.is_open and a.id in replacing.alerts)
        alert_ids = sorted({*alert_ids, *carried})
    pack_id = entry.add(packs, task=draft.task, rater=draft.rater, content=draft.content.model_dump_json())
    entry.add_many(
        pack_items, pack_id=[pack_id] * len(draft.key), item=[*draft.key], gold=[*draft.key.values()]
    )
    cover(entry, pack_id, alert_ids, f"Pack {pack_id} is assigned. {draft.content.no_exam or ''}".strip())
    return pack_id


def cover(entry: Entry, pack_id: int, alert_ids: Sequence[int], note: str) -> None:
    for alert_id in alert_ids:
        entry.add(pack_alerts, pack_id=pack_id, alert_id=alert_id)
        add_step(entry, alert_id, "retraining", note)


def withdraw(entry: Entry, pack: Pack) -> None:
    entry.add(pack_steps, pack_id=pack.id, step="withdrawn", score=None)
    for alert_id in pack.alerts:
        add_step(entry, alert_id, PACK_WITHDRAWN, f"Pack {pack.id} is withdrawn.")
