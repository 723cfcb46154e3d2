"""Times every page, API route and read method of `Study`, then posts labels during cycles. For docs/web.md.

    python benchmarks/web.py [--study small large long] [--database sqlite postgresql] [--keep DIR]

Each figure is the median of a few visits, each after a new label has arrived, in milliseconds of CPU and on
the clock. The server is waitress on loopback, in this process. A PostgreSQL server's time shows only on the
clock. `--keep` holds the simulated studies for the next run. It exits 1 if a posted label is lost.
"""

import argparse
import gc
import itertools
import json
import re
import secrets
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.postgres import Postgres
from support.web import serving

from qcmonitor import Study
from qcmonitor.monitor.alerts import add_step
from qcmonitor.monitor.results import Finding
from qcmonitor.simulation.labels import simulate
from qcmonitor.simulation.trial import Change, Trial
from qcmonitor.store.alerts import alerts

ROUNDS, CLIENTS, POSTS, BATCH = 3, 20, 10, 25
TIMED_ONCE_MS = 1500  # a method that is slower
WEEKS, LABELS_AN_ITEM = 40, 2.15
TASK = '[tasks.t{}]\nscale = "nominal"\ncategories = [0, 1, 2]\nminimum = 0.5\nreading = "blind"\n'


@dataclass(frozen=True)
class Size:
    labels: int
    raters: int
    tasks: int
    history: int = 0  # further imports, and as many closed alerts


SIZES = {
    "small": Size(10_000, 5, 2),
    "large": Size(1_000_000, 500, 2),
    "long": Size(100_000, 50, 4, history=3000),
}


def build(folder, size):
    """With an open alert, a researcher's pack, an expert's worklist and an audit report."""
    folder.mkdir(parents=True)
    (folder / "study.toml").write_text("".join(map(TASK.format, range(size.tasks))), encoding="utf-8")
    careless = Change(f"r{3:0{max(len(str(size.raters)), 2)}}", "careless", 6, week=25)
    pace = size.labels / size.tasks / LABELS_AN_ITEM / WEEKS / size.raters
    trial = Trial(researchers=size.raters, weeks=WEEKS, labels_a_week=pace, changes=(careless,))
    with Study(folder) as study:
        for number in range(size.tasks):
            frame = simulate(trial, rng=np.random.default_rng(number)).frame(f"t{number}")
            later = size.history // size.tasks
            for part in [frame[: len(frame) - later], *(frame[n:][:1] for n in range(-later, 0))]:
                study.import_labels(part)
        study.run(report=False)
        add_closed_alerts(study, size.history)
        researcher, expert = visitors_of(study)
        study.qualify(researcher.rater, task=researcher.task)
        study.sample("expert", 500, readers=[expert.rater])
        study.run(report=False)
        study.audit()


def add_closed_alerts(study, count):
    """Copies of a real one, shared among the raters, as no simulated trial raises so many."""
    finding, raters = Finding.model_validate(dict(study.alert_records()[0])), study.snapshot().raters
    with study.database.recording("alerts", actor=study.actor) as entry:
        for result in itertools.islice(itertools.cycle(raters), count):
            copy = finding.model_copy(update={"task": result.task, "rater": result.rater})
            number = entry.add(
                alerts, task=copy.task, kind=copy.kind, rater=copy.rater, finding=copy.model_dump_json()
            )
            add_step(entry, number, "closed", f"Went through {number % 20} cases with {copy.rater}.")


def visitors_of(study):
    """A researcher's and an expert's results."""
    first = {result.tier: result for result in reversed(study.snapshot().raters)}
    return first["researcher"], first["expert"]


class Visitor:
    def __init__(self, address, account=None):
        self._address, self._opener = address, build_opener(ProxyHandler({}), HTTPCookieProcessor())
        if account:
            token = re.search(b'name="csrf_token" value="(.*?)"', self.get("/sign-in"))[1]
            form = {"csrf_token": token, "name": account.name, "password": account.password}
            self._opener.open(f"{address}/sign-in?next=/password", urlencode(form).encode()).close()

    def get(self, path, token=None, body=None):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"} if token else {}
        data = None if body is None else json.dumps(body).encode()
        with self._opener.open(Request(self._address + path, data, headers)) as response:
            return response.read()


def new_labels(study, count):
    task, now = next(iter(study.settings.tasks)), study.now().isoformat()
    label = {"task": task, "value": 0, "rater": "poster", "tier": "researcher", "labelled_at": now}
    return [label | {"item": secrets.token_hex(8)} for _ in range(count)]


def requests(study, address, token):
    """By name, starting with the one that changes the study."""
    researcher, expert = visitors_of(study)
    roles = {"lead": "coordinator", "monitor": "sponsor", researcher.rater: "rater", expert.rater: "rater"}
    lead, sponsor, trainee, reader = (
        Visitor(address, study.add_account(name, role, password=secrets.token_hex(12)))
        for name, role in roles.items()
    )
    alert, whose = study.alert_records()[0].id, f"task={researcher.task}&rater={researcher.rater}"
    item = re.search(b'item=(.*?)"', lead.get(f"/items?{whose}&show=all"))[1].decode()
    shared = ["/overview", "/alerts", f"/alerts/{alert}", "/raters", "/reports", "/reports/1/"]
    pages = {
        ("coordinator", lead): [
            *shared,
            f"/rater?name={researcher.rater}",
            f"/items?{whose}&show=all&sort=answer",
            f"/item?task={researcher.task}&item={item}",
            f"/alerts/{alert}/labels.csv",
            *["/labels", "/cycles", "/samples", "/samples/1", "/samples/1/worklist.csv"],
            *["/packs", "/packs/roster", "/packs/1", "/packs/1/answers.csv", "/reports/1.zip"],
        ],
        ("sponsor", sponsor): [*shared, f"/rater?name={study.pseudonyms().rater(researcher.rater)}"],
        ("rater", trainee): ["/my/trend", "/my/packs", "/packs/1"],
        ("rater", reader): ["/my/worklist", "/my/worklist.csv"],
    }
    program = Visitor(address)
    found = {"API POST /labels": lambda: program.get("/api/v1/labels", token, new_labels(study, 1))}
    for (role, visitor), paths in pages.items():
        for path in paths:
            name = re.sub(r"\d+", "N", path.partition("?")[0])
            found[f"{role} {name}"] = partial(visitor.get, path)
    for path in ("/api/v1/status", "/api/v1/alerts?all=true", "/api/v1/openapi.json", "/health"):
        found[f"API {path.removeprefix('/api/v1')}"] = partial(program.get, path, token)
    return found


def read_methods(study):
    """Those that no page stands for."""
    researcher, _ = visitors_of(study)
    plain = """snapshot status reliability alerts imports cycles messages check packs roster draws strata
        worklist adjudication crowd audit_reports labels pseudonym_key verify"""
    arguments = dict.fromkeys(plain.split(), ()) | {
        "alert": [1],
        "labels_to_reread": [1],
        "pack": [1],
        "draw_frame": [1],
        "repeat_draw": [1],
        "details": [researcher.task],
        "rolling": [researcher.task, researcher.rater],
    }
    return {f"Study.{name}": partial(getattr(study, name), *given) for name, given in arguments.items()}


def timed(call):
    cpu, wall = time.process_time(), time.perf_counter()
    call()
    return 1000 * (time.process_time() - cpu), 1000 * (time.perf_counter() - wall)


def load_ahead(served):
    """Asks for what the server loads ahead of its visitors, and so waits for it."""
    for task in served.sponsor_view().snapshot.tasks:
        served.answers_on(task, "")


def post_during_cycles(study, address, token):
    before = study.snapshot().labels

    def client(_):
        posts = (
            Visitor(address).get("/api/v1/labels", token, new_labels(study, BATCH)) for _ in range(POSTS)
        )
        return sum(json.loads(answer)["stored"] for answer in posts)

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client, number) for number in range(CLIENTS)]
        while not all(one.done() for one in clients):
            assert not study.run(report=False).problems
    counts = {CLIENTS * POSTS * BATCH, sum(one.result() for one in clients), study.snapshot().labels - before}
    if len(counts) > 1 or not study.verify().intact:
        sys.exit(f"Labels were lost or damaged: {counts} were sent, confirmed and stored.")


def measure(folder, *, with_clients):
    times = defaultdict(list)
    with Study(folder) as study, Study(folder) as served, serving(served) as address:
        token = study.add_token("benchmark", ["post", "read"])
        times["Loading ahead, once a cycle"].append(timed(partial(load_ahead, served)))
        methods = read_methods(study)
        calls = requests(study, address, token) | methods
        for _, (name, call) in itertools.product(range(ROUNDS), calls.items()):
            if name not in methods or name not in times or times[name][0][0] < TIMED_ONCE_MS:
                times[name].append(timed(call))
        if with_clients:
            posting = partial(post_during_cycles, study, address, token)
            times[f"{CLIENTS} clients post during cycles"].append(timed(posting))
    return {name: "{:,.0f} / {:,.0f}".format(*np.median(pairs, axis=0)) for name, pairs in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--study", choices=SIZES, nargs="+", default=list(SIZES))
    parser.add_argument("--database", choices=["sqlite", "postgresql"], nargs="+", default=["sqlite"])
    parser.add_argument("--keep", type=Path)
    gc.set_threshold(100_000)  # as the command line does
    given, columns = parser.parse_args(), {}
    server = Postgres() if "postgresql" in given.database else None
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for name, database in itertools.product(given.study, given.database):
                if not (built := (given.keep or Path(scratch)) / name).exists():
                    build(built, SIZES[name])
                folder = shutil.copytree(built, Path(scratch, f"{name}-{database}"))
                if database == "postgresql":
                    with Study(folder) as study:
                        study.move_to_postgresql(server.new_database())
                columns[f"{name}, {database}"] = measure(folder, with_clients=name == "small")
    finally:
        if server:
            server.remove()
    print("| CPU / clock, ms |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for name in dict.fromkeys(itertools.chain(*columns.values())):
        print(f"| {name} |", " | ".join(column.get(name, "") for column in columns.values()), "|")


if __name__ == "__main__":
    main()
