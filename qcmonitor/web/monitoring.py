"""Who needs attention, every rater's charts, and cycles."""

from operator import attrgetter

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import Alert
from qcmonitor.monitor.results import State
from qcmonitor.reports.wording import STATES
from qcmonitor.study.api import Study
from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import account, study, view
from qcmonitor.web.pages import act, page, typed
from qcmonitor.web.tables import records, table

routes = Blueprint("monitoring", __name__)
_LOGGED_CYCLES = 1000
_URGENCY = list(State)


@routes.get("/overview")
@allow(Role.COORDINATOR, Role.SPONSOR)
def overview() -> ResponseReturnValue:
    troubles = study().troubles() if account().role is Role.COORDINATOR else []
    return page(
        "overview",
        view=view().overview,
        labels=study().label_count(),
        troubles=troubles,
        task_link=lambda task: url_for(".raters", task=task),
        alert_link=_alert_link,
    )


@routes.get("/raters")
@allow(Role.COORDINATOR, Role.SPONSOR)
def raters() -> ResponseReturnValue:
    shown = table(
        (row for one in view().overview.tables for row in (*one.rows, *one.too_few)),
        columns={
            "rater": lambda row: row.result.rater.casefold(),
            "task": lambda row: row.result.task,
            "state": lambda row: _URGENCY.index(row.result.state),
            "pairs": lambda row: row.figures and row.figures.pairs,
            "all": lambda row: row.figures.estimate if row.figures and row.figures.independent else None,
            "latest": lambda row: (
                f.latest.estimate if (f := row.figures) and f.independent and f.latest else None
            ),
        },
        default="state",
        filters={
            "task": lambda row: row.result.task,
            "tier": lambda row: row.result.tier,
            "state": lambda row: STATES[row.result.state].words,
        },
        text=lambda row: row.result.rater,
    )
    return page("raters", table=shown, tasks={task.name: task for task in view().snapshot.tasks})


@routes.get("/rater")
@allow(Role.COORDINATOR, Role.SPONSOR)
def rater() -> ResponseReturnValue:
    """One task at a time, by default the most urgent. A name can hold a slash, so it is in the query."""
    work = view().work_of(request.args.get("name", "")) or abort(404, "There is no such rater.")
    wanted = request.args.get("task")
    task, result = min(work, key=lambda one: (one[0].name != wanted, _URGENCY.index(one[1].state)))
    behind = task.task in view().snapshot.out_of_date
    return page(
        "rater", work=work, section=view().section(task, result), behind=behind, alert_link=_alert_link
    )


@routes.get("/cycles")
@allow(Role.COORDINATOR)
def cycles() -> ResponseReturnValue:
    shown = table(
        records(study().cycles(latest=_LOGGED_CYCLES)),
        columns={name: attrgetter(name) for name in ("id", "recomputed", "raised")},
        default="-id",
        text=attrgetter("problems"),
    )
    return page("cycles", table=shown, troubles=study().troubles())


@routes.post("/cycles")
@allow(Role.COORDINATOR)
def run_cycle() -> ResponseReturnValue:
    reason = typed("reason")

    def run(acting: Study) -> str:
        cycle = acting.run(reason=reason)
        if problems := [*cycle.problems, *cycle.delivered.problems]:
            raise UserError(" ".join([cycle.summary, *problems]))
        return cycle.summary

    return act("Running a cycle", run, back=url_for(".overview"))


def _alert_link(alert: Alert) -> str:
    return url_for("alerts.one", alert_id=alert.id)
