"""Runs the application on waitress."""

import json
import socket
from collections.abc import Callable
from copy import copy
from typing import Any
from urllib.parse import urlsplit

from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import create_server
from waitress.utilities import RequestEntityTooLarge

from qcmonitor.errors import UserError
from qcmonitor.study.api import Study
from qcmonitor.web.app import LOOPBACK, create_app
from qcmonitor.web.background import Background
from qcmonitor.web.context import Site, too_large

_THREADS = 48  # most of them wait for their turn to write, and pages must not wait behind those
_CONNECTIONS = 400


class Server:
    def __init__(self, study: Study, *, host: str = LOOPBACK, port: int = 0) -> None:
        """Listens at once. Port 0 takes any that is free."""
        self.app = create_app(study, host=host)
        self._site: Site = self.app.extensions["qcmonitor"]
        web, options = self._site.settings, {}
        prefix = urlsplit(web.url or "").path
        if web.url:  # so that throttling sees each visitor's address, and not the proxy's
            options = {"trusted_proxy": web.proxy, "trusted_proxy_headers": "x-forwarded-for"}
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except OSError as error:
            raise UserError(
                f"Nothing can listen on {host}, port {port}: {error.strerror}. Change --host or --port."
            ) from None
        self.address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}{prefix}"
        self._channels: dict[int, Any] = {}
        self._waitress = create_server(
            self.app,
            map=self._channels,
            sockets=[listener],
            threads=_THREADS,
            connection_limit=_CONNECTIONS,
            url_prefix=prefix,
            ident="qcmonitor",
            **options,
        )
        self._waitress.channel_class = _channel(lambda path: self._site.most_bytes(path.removeprefix(prefix)))

    def run(self) -> None:
        """Until `stop` or Ctrl-C. It then lets running jobs finish."""
        background = Background(self._site)
        background.start()
        try:
            self._waitress.run()
        finally:
            background.stop()
            self._waitress.task_dispatcher.shutdown()
            self._site.jobs.close()

    def stop(self) -> None:
        """From another thread."""
        self._waitress.trigger.pull_trigger(lambda: self._waitress.asyncore.close_all(self._channels))


class _TooLarge(RequestEntityTooLarge):  # type: ignore[misc]
    def __init__(self, most_bytes: int, *, as_json: bool) -> None:
        super().__init__(too_large(most_bytes))
        self._as_json = as_json

    def to_response(self, ident: str | None = None) -> tuple[str, list[tuple[str, str]], bytes]:
        kind = "application/json" if self._as_json else "text/plain"
        body = json.dumps({"error": self.body}) if self._as_json else self.body
        return f"{self.code} {self.reason}", [("Content-Type", kind)], body.encode()


def _channel(most_bytes: Callable[[str], int]) -> type:
    """Waitress takes in a whole body before the application sees it, and has one limit for every path.

    This gives each path its own, so that a request is refused on its headers alone.
    """

    class Parser(HTTPRequestParser):  # type: ignore[misc]
        adj: Any
        error: Any

        def parse_header(self, header_plus: bytes) -> None:
            super().parse_header(header_plus)
            self.adj = copy(self.adj)
            self.adj.max_request_body_size = most_bytes(self.path) + 1

        def received(self, data: bytes) -> int:
            used: int = super().received(data)
            if isinstance(self.error, RequestEntityTooLarge):
                self.error = _TooLarge(most_bytes(self.path), as_json="/api/" in self.path)
                self.expect_continue = False  # or else the client would be told to send the body
            return used

    return type("Channel", (HTTPChannel,), {"parser_class": Parser})
