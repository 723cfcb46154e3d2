"""Fills the templates."""

from datetime import UTC, datetime, tzinfo
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context

from qcmonitor.reports import formats
from qcmonitor.words import count, figure


def render(template: str, *, zone: tzinfo = UTC, **values: Any) -> str:
    """A whole page. Dates are shown in `zone`; macros that show one must be imported `with context`."""
    return environment().get_template(template).render(zone=zone, **values)


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("qcmonitor.templates", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters |= {
        "figure": figure,
        "percent": formats.percent,
        "measure": formats.measure,
        "interval": formats.interval,
        "counted": count,
        "capital": formats.capital,
        "sentence": formats.sentence,
        "date": _date,
        "date_and_time": _date_and_time,
    }
    return made


@pass_context
def _date(context: Context, at: datetime) -> str:
    return formats.date(at, context["zone"])


@pass_context
def _date_and_time(context: Context, at: datetime) -> str:
    return formats.date_and_time(at, context["zone"])
