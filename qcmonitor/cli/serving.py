"""Commands for the web application, its accounts and the tokens of its API."""

from typing import Annotated
lazy import signal
lazy from contextlib import ExitStack, suppress

import typer

from qcmonitor.cli.context import opened
from qcmonitor.cli.output import AsJson, log_to_terminal, show, show_json, show_table, tell
lazy from qcmonitor.allocator import pool_large_arrays
lazy from qcmonitor.scheduler.watcher import Watcher
lazy from qcmonitor.study.api import Study
lazy from qcmonitor.study.users import Credentials
lazy from qcmonitor.web.app import is_loopback
lazy from qcmonitor.web.server import Server

app = typer.Typer()
PANEL = "Web application"
users = typer.Typer(help="Add, disable and reset the web application's accounts.", no_args_is_help=True)
tokens = typer.Typer(help="Add and revoke the tokens of the HTTP API.", no_args_is_help=True)
app.add_typer(users, name="users", rich_help_panel=PANEL)
app.add_typer(tokens, name="tokens", rich_help_panel=PANEL)

Name = Annotated[str, typer.Argument(help="A rater's is their name in the labels.")]
TokenName = Annotated[str, typer.Argument(help="What uses it, for the audit trail.")]
AskPassword = Annotated[
    bool,
    typer.Option("--ask-password", help="Have its owner type a password now, in place of a one-off one."),
]
_ROLES = "coordinator, rater or sponsor."


@app.command(rich_help_panel=PANEL, epilog="Example: qcmonitor serve --watch")
def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    watch: Annotated[bool, typer.Option("--watch", help="Also run the scheduler, as `watch` does.")] = False,
) -> None:
    """Serve the web application and the HTTP API, until stopped."""
    log_to_terminal()
    pool_large_arrays()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        study = running.enter_context(Study(context.obj.folder, actor=context.obj.actor))
        server, public = Server(study, host=host, port=port), study.settings.web.url
        tell(f"Serving on {server.address}" + (f", for {public}" if public else ""))
        if not is_loopback(host) and not (public or "").startswith("https:"):
            tell("Passwords and patients' data will cross the network unencrypted. Put a TLS proxy in front.")
        if not study.accounts():
            tell("There is no account yet. Add one with `qcmonitor users add NAME --role coordinator`.")
        if watch:
            watcher = Watcher(study)
            watcher.start()
            running.callback(watcher.stop)
        server.run()


@users.command("add", epilog="Example: qcmonitor users add r03 --role rater")
def add_user(
    context: typer.Context,
    name: Name,
    role: Annotated[str, typer.Option(help=_ROLES)],
    ask_password: AskPassword = False,
) -> None:
    """Add an account, and print its one-off password."""
    password = _asked(ask_password)
    with opened(context) as study:
        made = study.add_account(name, role, password=password)
        unknown = made.role == "rater" and not study.view().work_of(made.name)
    _show_credentials(made, with_password=password is None)
    if unknown:
        tell(
            f"The last cycle found no labels by {made.name}. "
            "If theirs have another name, join the two under [aliases] in study.toml."
        )


@users.command("reset")
def reset_user(
    context: typer.Context,
    name: Name,
    role: Annotated[str | None, typer.Option(help=f"A new role: {_ROLES}")] = None,
    ask_password: AskPassword = False,
) -> None:
    """Give an account a new password, end its sign-ins, and enable it if it was disabled."""
    password = _asked(ask_password)
    with opened(context) as study:
        made = study.reset_account(name, role=role, password=password)
    _show_credentials(made, with_password=password is None)


@users.command("disable")
def disable_user(context: typer.Context, name: Name) -> None:
    """Shut an account out at once."""
    with opened(context) as study:
        study.disable_account(name)
    show(f"{name} is disabled and signed out. `qcmonitor users reset` enables the account again.")


@users.command("list")
def list_users(context: typer.Context, as_json: AsJson = False) -> None:
    """List the accounts."""
    with opened(context) as study:
        found = study.accounts()
    if as_json:
        show_json([vars(account) for account in found])
        return
    rows = ([a.name, a.role, "disabled" if a.disabled else "one-off password" * a.must_change] for a in found)
    show_table(["name", "role", "note"], rows)


@tokens.command("add", epilog="Example: qcmonitor tokens add dashboard --scope read")
def add_token(
    context: typer.Context,
    name: TokenName,
    scope: Annotated[
        list[str] | None,
        typer.Option(help="post (labels; the default) or read (status and alerts). Repeat it for both."),
    ] = None,
) -> None:
    """Add a token, and print it this once."""
    with opened(context) as study:
        secret = study.add_token(name, scope) if scope else study.add_token(name)
    show(secret)
    tell("Keep it safe; it cannot be shown again. Send it as `Authorization: Bearer TOKEN`.")


@tokens.command("revoke")
def revoke_token(context: typer.Context, name: TokenName) -> None:
    """Stop a token from working, at once."""
    with opened(context) as study:
        study.revoke_token(name)
    show(f"The token {name} is revoked.")


@tokens.command("list")
def list_tokens(context: typer.Context, as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    with opened(context) as study:
        found, zone = study.tokens(), study.settings.zone
    if as_json:
        show_json([vars(token) for token in found])
        return
    rows = (
        [
            t.name,
            ", ".join(t.scopes),
            *(at and at.astimezone(zone).date() for at in (t.created_at, t.revoked_at)),
        ]
        for t in found
    )
    show_table(["name", "may", "added", "revoked"], rows)


def _asked(wanted: bool) -> str | None:
    return (
        str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)) if wanted else None
    )


def _show_credentials(made: Credentials, *, with_password: bool) -> None:
    show(f"{made.name} can sign in as a {made.role}.")
    if with_password:
        show(f"One-off password, to be changed on signing in: {made.password}")
