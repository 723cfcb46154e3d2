"""The items behind a rater's figures, and everybody's answers on one item."""

from flask import Blueprint, abort, redirect, request, url_for
from flask.typing import ResponseReturnValue

from qcmonitor.study.users import Role
from qcmonitor.web.access import allow
from qcmonitor.web.context import study, view
from qcmonitor.web.pages import page, with_query
from qcmonitor.web.tables import Order, Table, last_page

routes = Blueprint("items", __name__)


@routes.get("/items")
@allow(Role.COORDINATOR)
def listed() -> ResponseReturnValue:
    query = request.args
    work = [one for one in view().work_of(query.get("rater", "")) if one[0].name == query.get("task")]
    if not work or not work[0][1].against:
        abort(404, "That rater has no pairs on that task.")
    task, result = work[0]
    reference = min(
        result.against, key=lambda one: (one != query.get("against"), one != result.judged_against)
    )
    order = Order.asked(("at", "answer", "reference", "difference"), "-at")
    total, pairs = study().pairs(
        task,
        result,
        reference,
        only_differing=query.get("show") != "all" and not query.get("q"),
        since=query.get("since"),
        item=query.get("q", "").strip(),
        order=order.column,
        descending=order.descending,
        rows=order.rows,
    )
    if order.page > last_page(total):
        return redirect(url_for(".listed") + with_query(page=last_page(total)), 303)
    return page(
        "items",
        task=task,
        result=result,
        reference=reference,
        table=Table(pairs, total, order),
    )


@routes.get("/item")
@allow(Role.COORDINATOR)
def one() -> ResponseReturnValue:
    item = request.args.get("item", "")
    task = next((task for task in view().snapshot.tasks if task.name == request.args.get("task")), None)
    if task is None or not (answers := study().answers_on(task, item)):
        abort(404, "Nobody has a scored answer on that item.")
    return page("item", task=task, item=item, answers=answers)
