"""Lists alerts, shows one beside its charts, and takes it to its end."""

from collections.abc import Callable
from operator import attrgetter

from flask import Blueprint, abort, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.monitor.alerts import Alert
from qcmonitor.reports.wording import alert_label
from qcmonitor.study.api import Study
from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import account, study, view
from qcmonitor.web.pages import act, csv_download, page, typed
from qcmonitor.web.tables import table

routes = Blueprint("alerts", __name__, url_prefix="/alerts")
_MOST_CHARTED = 3  # of the raters whom an unclear alert involves


@routes.get("")
@allow(Role.COORDINATOR, Role.SPONSOR)
def listed() -> ResponseReturnValue:
    shown = table(
        view().snapshot.alerts,
        columns={
            "id": attrgetter("id"),
            "rater": lambda alert: " ".join(alert.concerns).casefold(),
            "task": attrgetter("task"),
            "signalled": attrgetter("signalled_at"),
            "state": lambda alert: (not alert.is_open, alert.acknowledged, -alert.id),
        },
        default="state",
        filters={
            "state": attrgetter("state"),
            "task": attrgetter("task"),
            "kind": lambda alert: alert_label(alert).words,
        },
        text=lambda alert: " ".join([*alert.concerns, alert.summary, *(step.note for step in alert.steps)]),
    )
    return page("alerts", table=shown)


@routes.get("/<int:alert_id>")
@allow(Role.COORDINATOR, Role.SPONSOR)
def one(alert_id: int) -> ResponseReturnValue:
    alert = _find(alert_id)
    packs = study().packs() if account().role is Role.COORDINATOR else []
    return page(
        "alert",
        alert=alert,
        tasks=view().snapshot.tasks,
        sections=[view().section(task, result) for task, result in view().work_behind(alert)[:_MOST_CHARTED]],
        trainable=view().is_trainable(alert),
        packs=[pack for pack in packs if alert_id in pack.alerts],
    )


@routes.get("/<int:alert_id>/labels.csv")
@allow(Role.COORDINATOR)
def labels_to_reread(alert_id: int) -> ResponseReturnValue:
    return csv_download(study().labels_to_reread(_find(alert_id).id), f"alert-{alert_id}-labels.csv")


@routes.post("/<int:alert_id>/acknowledge")
@allow(Role.COORDINATOR)
def acknowledge(alert_id: int) -> ResponseReturnValue:
    note = typed("note")
    return _step(alert_id, "acknowledged", lambda acting: acting.acknowledge(alert_id, note=note))


@routes.post("/<int:alert_id>/close")
@allow(Role.COORDINATOR)
def close(alert_id: int) -> ResponseReturnValue:
    cause = typed("cause")
    return _step(alert_id, "closed", lambda acting: acting.close_alert(alert_id, cause=cause))


@routes.post("/<int:alert_id>/dismiss")
@allow(Role.COORDINATOR)
def dismiss(alert_id: int) -> ResponseReturnValue:
    reason = typed("reason")
    return _step(alert_id, "dismissed", lambda acting: acting.dismiss(alert_id, reason=reason))


@routes.post("/<int:alert_id>/retrain")
@allow(Role.COORDINATOR)
def retrain(alert_id: int) -> ResponseReturnValue:
    rater, note = typed("rater") or None, typed("why")

    def assign(acting: Study) -> str:
        pack = acting.retrain(alert_id, rater=rater, note=note)
        return f"Pack {pack.id} is assigned to {pack.rater}. {pack.no_exam or ''}"

    return act(
        f"Putting together a pack for alert {alert_id}", assign, back=url_for(".one", alert_id=alert_id)
    )


def _step(alert_id: int, state: str, step: Callable[[Study], None]) -> ResponseReturnValue:
    def take(acting: Study) -> str:
        step(acting)
        return f"Alert {alert_id} is {state}."

    return act(f"Marking alert {alert_id} as {state}", take, back=url_for(".one", alert_id=alert_id))


def _find(alert_id: int) -> Alert:
    found = next((alert for alert in view().snapshot.alerts if alert.id == alert_id), None)
    return found or abort(404, "There is no such alert.")
