"""The commands, in an order in which two whole cycles serve them all. The second is run from a page."""

import csv
import json
import shutil

from tour import pages
from tour.design import EXPERT, TASK, Design
from tour.posting import new_labels
from tour.preparing import WHOLE, add_alerts, add_imports, write_study
from tour.processes import Cost, StepError
from tour.timing import Timer

WHY = "--reason 'To time it'"
WITHOUT_A_STUDY = (
    "--help",
    "--version",
    "demo ./demo",
    "selftest",
    "plan width --width 0.2 --prevalence 0.1 --error 0.05 --seed 1",
    "plan power --kappa 0.8 --threshold 0.6 --prevalence 0.1",
    "plan icc --icc 0.8 --width 0.2",
    "plan monitoring --reads 5,10,20 --seed 1",
)


def without_a_study(timer: Timer) -> None:
    for line in WITHOUT_A_STUDY:
        timer.command(line)


def on_an_empty_study(timer: Timer) -> None:
    """These open a study, but read nothing that grows with it."""
    timer.command("init .", needed=True)
    (timer.folder / "study.toml").write_text('[tasks.t0]\nscale = "continuous"\n', encoding="utf-8")
    timer.method("add_trial_accounts(rater='r01')")
    for line in ("users reset lead", "users disable lead", "users list", "materials"):
        timer.command(line)
    for line in ("tokens add feed", "tokens revoke feed", "tokens list"):
        timer.command(line)


def on_a_study(timer: Timer, design: Design, *, database: str | None, moved_to: str, hook: str) -> None:
    """`database` and `moved_to` are URLs of empty databases, and `hook` is one that takes messages."""
    settings = f'database = "{database}"\n' if database else ""
    settings += f'[notify]\nurls = ["{hook}"]\n[schedule]\nevery = "2s"\n'
    settings += "[retraining]\ntest_items = 10\n"  # so that the smallest study has gold for two tests
    files, label = timer.processes.apart(write_study, timer.folder, design, settings)
    _start(timer, design, files, label)
    if design.cycles:
        _monitor(timer, design, label)
    _back_up(timer, moved_to)


def _monitor(timer: Timer, design: Design, label: dict) -> None:
    timer.command("run --no-report", needed=True)
    timer.command("run", "run (report only)")
    timer.command("run", "run (idle)")
    alert, *spare = timer.processes.apart(add_alerts, timer.folder, design)
    _look(timer, alert)
    _sample(timer)
    _retrain(timer, design, alert)
    _hand_over(timer, spare[0])
    _amend(timer, design, label, spare[:2])
    pages.visit(timer, design, label, [alert, *spare[2:]])
    _operate(timer)


def _start(timer: Timer, design: Design, files: list[str], label: dict) -> None:
    if design.scale not in ("multilabel", "mask"):  # which `agreement` does not take
        order = f"--categories {','.join(design.answers)}" if design.answers else ""
        timer.command(f"agreement {WHOLE} --scale {design.scale} --task {TASK} {order}")
    timer.command(f"init ./draft --from {WHOLE}", "init --from")
    timer.command(f"import {' '.join(files)}", "import", needed=True)
    _remove(timer, WHOLE, "draft", *files)
    timer.processes.apart(add_imports, timer.folder, new_labels(timer.folder, design, label, design.history))
    (timer.folder / "materials" / "guide.pdf").write_bytes(b"%PDF-1.4\n")


def _look(timer: Timer, alert: int) -> None:
    for line in ("status", "alerts", "imports", "cycles", "adjudication", "crowd", f"acknowledge {alert}"):
        timer.command(line)
    timer.step("status --check", lambda cost: _check(timer, cost))
    timer.method("status()")
    timer.method("alerts()")
    timer.command("users add newcomer --role rater")


def _check(timer: Timer, cost: Cost) -> None:
    try:
        timer.processes.command(timer.folder, ["status", "--check"], cost)
    except StepError as said:
        if "is not acknowledged" not in str(said):  # for which it exits 1
            raise


def _sample(timer: Timer) -> None:
    timer.command(f"sample --tier expert --size 200 --seed 1 --reader {EXPERT} --output drawn.csv")
    timer.command(f"worklist --reader {EXPERT}")
    timer.command("draws")
    timer.command("draws 1", "draws DRAW")
    timer.command("repeat-draw 1 --output out.csv")


def _retrain(timer: Timer, design: Design, alert: int) -> None:
    timer.command(f"retrain {alert}")
    timer.command("pack 1 --output pack")
    timer.command(f"withdraw 1 {WHY}")
    timer.command(f"qualify newcomer --task {TASK}", "qualify")
    timer.command(f"qualified {design.careless} --task {TASK} --evidence 'A log'")
    timer.command("packs")
    timer.command("roster")


def _hand_over(timer: Timer, alert: int) -> None:
    timer.command(f"export labels --alert {alert} --output out.csv", "export labels --alert")
    for table in ("labels", "reliability", f"rolling --task {TASK}", "pseudonyms"):
        _remove(timer, "out.csv")
        timer.command(f"export {table} --output out.csv")
    _remove(timer, "out.csv")
    timer.method("labels()")
    timer.method(f"rolling('{TASK}')")
    timer.command("verify --restore-triggers 'To time it'")
    timer.command("audit")
    timer.command("audits")


def _amend(timer: Timer, design: Design, label: dict, alerts: list[int]) -> None:
    few = new_labels(timer.folder, design, label, 2)
    with (timer.folder / "few.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([few[0], *map(dict.values, few)])
    if timer.command("import few.csv", "import (two labels)") is not None:
        latest = max(one["id"] for one in json.loads(timer.untimed("imports --json")))
        timer.command(f"void {latest} {WHY}")
    which = f"--task {TASK} --item {label['item']} --rater {label['rater']} {WHY}"
    if design.scale != "mask":  # which is replaced by an import
        other = next((answer for answer in design.answers if answer != label["value"]), 1)
        timer.command(f"correct {which} --value {other}")
    timer.command(f"gold {which}")
    timer.command(f"rebaseline --rater {design.careless} {WHY}")
    timer.command(f"close {alerts[0]} --cause 'To time it'")
    timer.command(f"dismiss {alerts[1]} {WHY}")


def _operate(timer: Timer) -> None:
    def watch(cost: Cost) -> None:
        with timer.processes.service(timer.folder, ["watch"], "Recomputed|failed") as service:
            vars(cost).update(vars(service.cost()))
            if service.said == "failed":
                raise StepError("Its cycle failed.")

    timer.step("watch (idle)", watch)
    for action in ("test", "list", "send"):
        timer.command(f"notify {action}")
    _remove(timer, "reports/audit")


def _back_up(timer: Timer, moved_to: str) -> None:
    timer.command("backup ../backup.zip")
    timer.command("restore ../backup.zip ../restored")
    _remove(timer, "../backup.zip")
    timer.command(f"--study ../restored move {moved_to}", "move")


def _remove(timer: Timer, *names: str) -> None:
    for path in (timer.folder / name for name in names):
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
