"""Commands that list alerts and take them to their end."""

from textwrap import fill
from typing import Annotated

import typer

from qcmonitor.cli.context import Reason, opened
from qcmonitor.cli.output import AsJson, show, show_json, tell
from qcmonitor.cli.status import warn_of_missing_results
lazy from qcmonitor.words import day

app = typer.Typer()
PANEL = "Alerts"
AlertId = Annotated[int, typer.Argument(metavar="ALERT", help="Its number in `qcmonitor alerts`.")]
AlertIds = Annotated[
    list[int], typer.Argument(metavar="ALERT...", help="Their numbers in `qcmonitor alerts`.")
]


@app.command(rich_help_panel=PANEL)
def alerts(
    context: typer.Context,
    include_ended: Annotated[bool, typer.Option("--all", help="Also those closed or dismissed.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the alerts that are not closed."""
    with opened(context) as study:
        snapshot = study.snapshot()
    found, zone = snapshot.alerts if include_ended else snapshot.open_alerts, snapshot.settings.zone
    warn_of_missing_results(snapshot)
    if as_json:
        show_json([alert.model_dump() for alert in found])
        return
    for alert in found:
        kind = alert.kind.replace("_", " ")
        show(f"{alert.id}. {kind}, {alert.state}; signalled {day(alert.signalled_at, zone)}")
        steps = (
            f"{day(step.at, zone)}, {step.step.replace('_', ' ')} ({step.by}). {step.note}"
            for step in alert.steps
        )
        advice = [alert.advice] if alert.is_open else []
        for paragraph in (alert.summary, *advice, *steps):
            show(fill(paragraph, 100, initial_indent="   ", subsequent_indent="   "))
        show()
    if any(alert.unattended for alert in found):
        tell("To take one on: `qcmonitor acknowledge ALERT`. To end it: `close` or `dismiss`.")
    if not found:
        show("No alerts." if include_ended else "No open alerts.")


@app.command(rich_help_panel=PANEL)
def acknowledge(
    context: typer.Context,
    alert_ids: AlertIds,
    note: Annotated[str, typer.Option(help="What you will do.")] = "",
) -> None:
    """Record that somebody is looking into an alert."""
    for alert_id in alert_ids:
        with opened(context) as study:
            study.acknowledge(alert_id, note=note)
        show(f"Alert {alert_id} is acknowledged.")


@app.command(
    rich_help_panel=PANEL, epilog='Example: qcmonitor close 3 --cause "Used the old guideline; retrained"'
)
def close(
    context: typer.Context,
    alert_ids: AlertIds,
    cause: Annotated[str, typer.Option(help="What had gone wrong, and what was done.")],
) -> None:
    """End an alert whose cause was dealt with."""
    for alert_id in alert_ids:
        with opened(context) as study:
            study.close_alert(alert_id, cause=cause)
            unfinished = [pack for pack in study.packs() if alert_id in pack.alerts and not pack.ending]
        show(f"Alert {alert_id} is closed. Only what happens from now on can raise another.")
        for pack in unfinished:
            tell(f"{pack.rater} has not finished pack {pack.id}. `qcmonitor withdraw` takes it back.")


@app.command(rich_help_panel=PANEL)
def dismiss(context: typer.Context, alert_ids: AlertIds, reason: Reason) -> None:
    """End an alert that needs no action."""
    for alert_id in alert_ids:
        with opened(context) as study:
            study.dismiss(alert_id, reason=reason)
        show(f"Alert {alert_id} is dismissed. Only what happens from now on can raise another.")
