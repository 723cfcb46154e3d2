"""Sends one message to one destination, through Apprise."""

import logging
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, AppriseAttachment, NotifyFormat
from apprise.attachment.memory import AttachMemory
from apprise.conversion import convert_between
from apprise.plugins.email import NotifyEmail

from qcmonitor.config.environment import expand
from qcmonitor.config.notify import is_mailbox
from qcmonitor.errors import UserError

logging.getLogger("apprise").propagate = False  # its warnings can quote a token


def send(
    address: str, mail_server: str | None, title: str, body: str, files: Sequence[tuple[str, bytes]] = ()
) -> None:
    """Returns once the service has accepted it, or raises a UserError that holds no part of the address.

    The text is declared plain, so Apprise escapes it for a service that reads markup.
    """
    address = expand(address)
    server = expand(mail_server or "") if is_mailbox(address) else ""
    sender = Apprise(
        asset=AppriseAsset(
            app_id="qcmonitor", app_desc="qcmonitor", app_url="", image_url_mask="", image_url_logo=""
        )
    )
    if not sender.add(_by_mail(server, address) if is_mailbox(address) else address):
        raise UserError("Apprise cannot read this address. Compare it with the examples in docs/alerts.md.")
    service = sender[0]
    in_clear = isinstance(service, NotifyEmail) and service.password and not service.secure
    if in_clear and "mode=insecure" not in (server or address).lower():
        raise UserError(
            "mailto:// would send the password unencrypted. Write mailtos://, or add &mode=insecure."
        )
    if service.title_maxlen > 0 and service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
        # Apprise escapes only the body.
        title = convert_between(NotifyFormat.TEXT, NotifyFormat.MARKDOWN, title)  # type: ignore[no-untyped-call]
    attached = AppriseAttachment()
    if isinstance(service, NotifyEmail):  # a Slack webhook, for one, takes no files
        attached.add([AttachMemory(content, name=name) for name, content in files])
    result = sender.notify(body, title, body_format=NotifyFormat.TEXT, attach=attached or None)
    if not result:
        said = " ".join(dict.fromkeys(entry.message.rstrip(".") + "." for entry in result.logs()))
        raise UserError(_without_parts_of(f"{address} {server}", said) or "The service did not accept it.")


def _by_mail(server: str, mailbox: str) -> dict[str, Any]:
    """The server's settings with this one recipient, whomever else its URL names."""
    parts = NotifyEmail.parse_url(server)  # type: ignore[no-untyped-call]
    if not parts or parts["schema"] not in ("mailto", "mailtos"):
        raise UserError('An e-mail address needs mail_server = "mailtos://..." under [notify].')
    return {name: value for name, value in parts.items() if name not in ("cc", "bcc")} | {
        "targets": [mailbox]
    }


def _without_parts_of(addresses: str, text: str) -> str:
    values = re.sub(r"\w+://|[?&][^=&]*=", " ", addresses)
    parts = {form for part in re.split(r"[\s:/@,]+", values) for form in (part, unquote(part)) if form}
    for part in sorted(parts, key=len, reverse=True):
        text = re.sub(rf"(?<!\w){re.escape(part)}(?!\w)", "…", text, flags=re.IGNORECASE)
    return " ".join(text.split())[:300]
