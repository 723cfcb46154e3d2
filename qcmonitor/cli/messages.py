"""Commands that test the addresses, and show or send the outbox."""

from typing import Annotated

import typer

from qcmonitor.cli.context import opened
from qcmonitor.cli.output import AsJson, show, show_json, show_table, tell
lazy from qcmonitor.words import count

app = typer.Typer()
PANEL = "Operating"
notify = typer.Typer(help="Test the addresses, and see or send the outbox.", no_args_is_help=True)
app.add_typer(notify, name="notify", rich_help_panel=PANEL)


@notify.command("test")
def send_test(
    context: typer.Context,
    rater: Annotated[str | None, typer.Option(help="To this rater, instead of the coordinator.")] = None,
) -> None:
    """Send a test message to each address now."""
    with opened(context) as study:
        outcome = study.test_notifications(rater)
    for setting, error in outcome.items():
        show(f"{setting}: {f'not sent. {error}' if error else 'sent.'}")
    if any(outcome.values()):
        raise typer.Exit(1)


@notify.command("send")
def send_outbox(context: typer.Context) -> None:
    """Send what waits in the outbox now."""
    with opened(context) as study:
        delivered = study.deliver()
    show(f"Sent {count(delivered.sent, 'message')}.")
    for problem in delivered.problems:
        tell(problem)
    if delivered.problems:
        raise typer.Exit(1)


@notify.command("list")
def list_messages(
    context: typer.Context,
    waiting: Annotated[bool, typer.Option("--waiting", help="Only those still in the outbox.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the messages, and where each has arrived."""
    with opened(context) as study:
        found, zone = study.messages(waiting=waiting), study.settings.zone
    if as_json:
        show_json([message.model_dump() for message in found])
        return
    rows = (
        [
            message.id,
            f"{message.recorded_at.astimezone(zone):%Y-%m-%d %H:%M}",
            message.title,
            ", ".join(delivery.setting for delivery in message.deliveries),
            " ".join(f"{retry.setting}: {retry.error}" for retry in message.retries)
            or ("yes" if message.waiting else ""),
        ]
        for message in found
    )
    show_table(["message", "written", "title", "arrived at", "waiting"], rows)
