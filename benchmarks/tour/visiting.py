"""A browser or a program that visits the server, with each request timed."""

import html
import re
import time
from collections.abc import Callable

import requests

from tour.processes import Cost, Service, StepError
from tour.timing import Timer

_REFUSAL = r'class="notice alert"(.*?)</(?:p|div)>'


class Visitor:
    """Steps are named as `GET /alerts/N (sponsor)`. They cost what the whole server did meanwhile."""

    def __init__(self, timer: Timer, server: Service, role: str = "") -> None:
        self._timer, self._server, self._role = timer, server, f" ({role})" if role else ""
        self.session = requests.Session()
        self.session.trust_env = False  # no proxy

    def step(self, name: str, work: Callable[[], object], *, needed: bool = False):
        def measured(cost: Cost):
            before = self._server.cost()
            try:
                return work()
            finally:
                after = self._server.cost()
                cost.cpu, cost.gb = after.cpu - before.cpu, after.gb

        return self._timer.step(name, measured, needed=needed)

    def get(self, path: str, name: str = "") -> requests.Response | None:
        return self.step(name or self._name("GET", path), lambda: self.request("GET", path))

    def post(self, path: str, **how) -> requests.Response | None:
        return self.step(self._name("POST", path), lambda: self.request("POST", path, **how))

    def send(self, path: str, form: dict | None = None, *, needed: bool = False, **how):
        return self.step(self._name("POST", path), lambda: self.submit(path, form, **how), needed=needed)

    def submit(self, path: str, form: dict | None, **how) -> requests.Response:
        """Up to the page that says how the form's job ended."""
        token = re.search('name="csrf_token" value="(.*?)"', self.request("GET", "/sign-in").text)[1]
        return self.request("POST", path, data={"csrf_token": token} | (form or {}), **how)

    def request(self, method: str, path: str, **how) -> requests.Response:
        response = self.session.request(method, self._server.said + path, stream=True, **how)
        while "Refresh" in response.headers:
            time.sleep(0.25)
            response = self.session.get(response.url)
        if "attachment" in response.headers.get("Content-Disposition", ""):
            for _ in response.iter_content(1 << 20):  # dropped, so that this process stays small
                pass
        elif refusal := "?job=" in response.url and re.search(_REFUSAL, response.text, re.S):
            raise StepError(_words(refusal[1]))
        elif not response.ok:
            raise StepError(f"{response.status_code}: {_words(response.text)[-200:]}")
        else:
            response.content  # noqa: B018  (read while the step is timed)
        return response

    def _name(self, method: str, path: str) -> str:
        route = re.sub(r"/\d+", "/N", path.partition("?")[0])
        return f"{method} {route}{self._role}"


def _words(markup: str) -> str:
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())
