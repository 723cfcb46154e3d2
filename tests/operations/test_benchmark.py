"""benchmarks/speed.py leaves out no command, route or method. Its tour is made here in one process."""

import inspect
import json
import subprocess
import sys
from contextlib import chdir, contextmanager
from functools import wraps
from pathlib import Path
from types import SimpleNamespace

import flask
import pytest
from support.servers import WebServer
from support.web import serving
from typer.main import get_command
from typer.testing import CliRunner

from qcmonitor import Study
from qcmonitor.cli import app
from qcmonitor.study import users
from qcmonitor.web.app import create_app


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


def commands(group, prefix=()):
    for name, command in group.commands.items():
        yield from commands(command, (*prefix, name)) if hasattr(command, "commands") else [(*prefix, name)]


class OneProcess:
    """In place of `tour.processes.Processes`. It notes what is reached, except while a study is prepared."""

    def __init__(self):
        self.lines, self.methods, self.routes = [], set(), set()

    def command(self, folder, words, cost):
        from tour.processes import StepError

        self.lines.append(words[2:] if words[0] == "--study" else words)
        with chdir(folder):
            result = CliRunner().invoke(app, words, catch_exceptions=False)
        if result.exit_code:
            raise StepError(result.output)
        return result.stdout

    def method(self, folder, call, cost):
        with Study(folder) as study:
            eval(f"study.{call}", {"study": study})

    @contextmanager
    def service(self, folder, words, awaited):
        from tour.processes import Cost

        self.lines.append(words)
        with Study(folder) as study:
            if words == ["watch"]:
                study._is_due = lambda: True
                yield SimpleNamespace(said=study.run_if_due().summary, cost=Cost)
            else:
                with serving(study) as address:
                    yield SimpleNamespace(said=address, cost=Cost)

    def apart(self, function, *arguments):
        before = set(self.methods)
        outcome = function(*arguments)
        self.methods = before
        return outcome

    def noting(self, method):
        @wraps(method)
        def noted(*args, **options):
            self.methods.add(method.__name__)
            return method(*args, **options)

        return noted

    def note_route(self, _):
        self.routes.add((flask.request.method, flask.request.url_rule.rule))


@pytest.mark.slow
def test_the_tour_reaches_every_command_route_and_method(tmp_path, monkeypatch, new_study, postgres):
    from tour import commands as tour
    from tour.design import Design
    from tour.timing import Timer

    here, results, hook = OneProcess(), tmp_path / "times.jsonl", WebServer()
    methods = {name: one for name, one in inspect.getmembers(Study, inspect.isfunction) if name[0] != "_"}
    rules = create_app(new_study()).url_map.iter_rules()
    for name, method in methods.items():
        monkeypatch.setattr(Study, name, here.noting(method))
    monkeypatch.setattr(users, "_HASH_METHOD", "pbkdf2:sha256:1")

    def timer(name):
        (tmp_path / name).mkdir()
        return Timer(tmp_path / name, results, {}, processes=here)

    tour.on_an_empty_study(timer("empty"))
    with flask.request_started.connected_to(here.note_route):
        addresses = {"database": None, "moved_to": postgres.new_database(), "hook": hook.url}
        tour.on_a_study(timer("study"), Design(1000, "nominal", 3, "sqlite"), **addresses)
    hook.stop()

    assert [line for line in map(json.loads, results.read_text().splitlines()) if line["problem"]] == []
    lines = [*here.lines, *map(str.split, tour.WITHOUT_A_STUDY)]  # those take too long to run here
    assert set(commands(get_command(app))) - {tuple(line[:n]) for line in lines for n in (1, 2)} == set()
    assert {(verb, rule.rule) for rule in rules for verb in rule.methods - {"HEAD"}} - here.routes == set()
    assert methods.keys() - here.methods == set()


def test_the_summary_gives_the_worst_time_of_each_step(tmp_path):
    from tour.summary import summary

    def line(labels, study, step, cpu, problem=None):
        return json.dumps(locals() | {"gb": cpu / 100})

    lines = [
        *(line(1000, "a", "audit", 2), line(100_000, "a", "audit", 99), line(100_000, "a", "audit", 18)),
        *(line(1000, "b", "audit", 5), line(100_000, "b", "audit", 7), line(1000, "a", "GET /", 0.02)),
        line(1000, "b", "agreement", 1, "Too many raters."),
    ]
    (tmp_path / "times.jsonl").write_text("\n".join(lines))
    shown = summary([tmp_path / "times.jsonl"]).splitlines()
    assert "| `audit` | 5.0 | 18 | 0.18 |" in shown
    assert "| The other 1 pages and routes | 0.02 |  |  |" in shown
    assert "- `agreement` on 1,000 labels (b) stopped after 1.0 s: Too many raters." in shown


def test_growth_counts_the_database_and_allows_for_the_pace(tmp_path):
    from tour.summary import summary

    def line(labels, step, cpu, database=0, pace=1):
        return json.dumps(locals() | {"study": "a", "problem": None})

    lines = [
        *(line(10, "import", 1, database=1), line(100, "import", 10, database=16)),
        *(line(10, "run", 2), line(10, "run", 9), line(10, "run", 1), line(100, "run", 30, pace=1.5)),
        *(line(10, "move", 1), line(100, "move", 12.5), line(100, "audit", 9), line(10_000, "audit", 81)),
    ]
    (tmp_path / "times.jsonl").write_text("\n".join(lines))
    assert summary([tmp_path / "times.jsonl"]).splitlines()[2:] == [
        "| a | 10 to 100 | 3 | 13.0 | 10.0 |  | `import` 13.0, `move` 12.5 | `run` 15.0 |",
        "| a | 100 to 10,000 | 1 |  |  | 3.0 | `audit` 3.0 | `audit` 3.0 |",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_servers_time_includes_its_children_before_and_after_they_end():
    from tour.processes import cpu_with_children

    child = "import time\nwhile time.process_time() < 0.5: pass\nprint(flush=True); input()"
    words = ["sh", "-c", '"$0" -c "$1"; echo; read _', sys.executable, child]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as server:
        for _ in ("running", "ended"):
            server.stdout.readline()
            assert 0.45 < cpu_with_children(server.pid) < 0.9
            server.stdin.write(b"\n")
