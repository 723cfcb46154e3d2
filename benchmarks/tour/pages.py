"""The pages and routes of `qcmonitor serve`, each visited once. What only reads comes first."""

import json
import re
from contextlib import ExitStack
from functools import partial
from urllib.parse import urlencode

from tour.design import EXPERT, PASSWORD, TASK, Design
from tour.posting import new_labels, post_during_cycles, webhook
from tour.preparing import admit_visitors
from tour.processes import Cost, Service
from tour.timing import Timer
from tour.visiting import Visitor

API = "/api/v1"
WHY = "To time it"


def visit(timer: Timer, design: Design, label: dict, alerts: list[int]) -> None:
    def start(cost: Cost) -> Service:
        server = running.enter_context(timer.processes.service(timer.folder, words, r"http://[\d.:]+"))
        vars(cost).update(vars(server.cost()))
        return server

    if not timer.wants("serve"):
        return
    token, part, pseudonym = timer.processes.apart(admit_visitors, timer.folder, design)
    words = ["serve", "--port", "0"]
    with ExitStack() as running:
        if server := timer.step("serve", start):
            site = _Site(timer, server, design, label, token)
            site.arrive(part)
            site.call_api()
            site.browse(*alerts[:2], part, pseudonym)
            site.train(alerts[0])
            site.upload()
            site.decide(*alerts[1:])
            site.leave()


class _Site:
    def __init__(self, timer: Timer, server: Service, design: Design, label: dict, token: str) -> None:
        self.timer, self.design, self.label = timer, design, label
        self.labels = partial(new_labels, timer.folder, design, label)
        self.lead, self.sponsor, self.trainee, self.expert, self.program = (
            Visitor(timer, server, role) for role in ("", "sponsor", "rater", "rater", "")
        )
        self.program.session.headers["Authorization"] = f"Bearer {token}"

    def arrive(self, part: str) -> None:
        def load_ahead() -> None:
            self.lead.submit("/sign-in", _account("lead"))  # which ends on the overview
            self.sponsor.submit("/sign-in", _account("monitor"))
            self.lead.request("GET", "/item?" + urlencode({"task": part, "item": self.label["item"]}))

        self.lead.step("serve (loading ahead)", load_ahead, needed=True)
        self.trainee.send("/sign-in", _account(self.design.careless), needed=True)
        self.expert.submit("/sign-in", _account(EXPERT))

    def call_api(self) -> None:
        self.program.post(f"{API}/labels", json=self.labels(1))
        self.program.post(f"{API}/webhooks/label-studio", json=webhook(self.design, self.label))
        for path in (f"{API}/status", f"{API}/alerts?all=true", f"{API}/openapi.json", "/health"):
            self.program.get(path)

    def browse(self, alert: int, spare: int, part: str, pseudonym: str) -> None:
        shared = ["/overview", "/alerts", f"/alerts/{alert}", "/raters", "/reports", "/reports/1/"]
        whose = urlencode({"task": part, "rater": self.design.careless})
        for path in (
            *("/", "/sign-in", "/password", "/style.css", *shared),
            f"/rater?name={self.design.careless}",
            f"/items?{whose}&show=all&sort=answer",
            "/item?" + urlencode({"task": part, "item": self.label["item"]}),
            f"/alerts/{spare}/labels.csv",
            *("/labels", "/cycles", "/samples", "/samples/1", "/samples/1/worklist.csv"),
            *("/packs", "/packs/roster", "/packs/1", "/reports/1/manifest.json", "/reports/1.zip"),
        ):
            self.lead.get(path)
        for path in (*shared, "/rater?" + urlencode({"name": pseudonym})):
            self.sponsor.get(path)
        self.expert.get("/my/worklist")
        self.expert.get("/my/worklist.csv")

    def train(self, alert: int) -> None:
        if pack := _pack(self.lead.send(f"/alerts/{alert}/retrain")):
            for path in ("/my/trend", "/my/packs", f"{pack}/materials/guide.pdf", f"{pack}/answers.csv"):
                self.trainee.get(path)
            self.trainee.send(f"{pack}/read")
            page = self.trainee.get(pack)
            if item := page and re.search('name="item-0" value="(.*?)"', page.text):  # masks come as files
                self.trainee.send(f"{pack}/answers", {"item-0": item[1], "answer-0": self.label["value"]})
        if pack := _pack(self.lead.send("/packs", {"rater": "another", "task": TASK})):
            self.lead.send(f"{pack}/withdraw", {"reason": WHY})

    def upload(self) -> None:
        for ending in ("discard", "import"):
            file = {"file": ("few.json", json.dumps(self.labels(2)))}
            if preview := self.lead.send("/labels/preview", files=file):
                job = preview.url.rpartition("=")[2]
                self.lead.get(f"/jobs/{job}", name="GET /jobs/N")
                self.lead.send(f"/labels/{ending}", {"preview": job})

    def decide(self, closed: int, dismissed: int) -> None:
        self.lead.send(f"/alerts/{closed}/acknowledge")
        self.lead.send(f"/alerts/{closed}/close", {"cause": WHY})
        self.lead.send(f"/alerts/{dismissed}/dismiss", {"reason": WHY})
        self.lead.send("/samples", {"tier": "expert", "size": 20, "seed": 2})
        self.lead.send("/reports")

    def leave(self) -> None:
        new = PASSWORD.upper()
        self.sponsor.send("/password", {"current": PASSWORD, "new": new, "again": new})
        self.sponsor.send("/sign-out")
        if self.design.clients:
            post = partial(self.program.request, "POST", f"{API}/labels")
            work = partial(post_during_cycles, self.timer, self.design, self.label, post)
            self.program.step("clients post during cycles", work)
        self.lead.send("/cycles")


def _account(name: str) -> dict[str, str]:
    return {"name": name, "password": PASSWORD}


def _pack(page) -> str | None:
    """The address of the one that a form has just assigned."""
    return page and "/packs/" + re.search(r"Pack (\d+) is assigned", page.text)[1]
