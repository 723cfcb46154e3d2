"""Builds the demo: a study folder with a simulated trial, monitored and reported on."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import tomlkit
from PIL import Image

from qcmonitor.errors import UserError
from qcmonitor.monitor.alerts import Alert
from qcmonitor.simulation.demo import OUTLINES, Planted, demo_labels, demo_masks, demo_settings, planted
from qcmonitor.simulation.demo_materials import write_materials
from qcmonitor.study.api import Study
from qcmonitor.study.demo_events import EXPORTS, DemoClock, Events
from qcmonitor.study.users import Credentials

_HEADING = "# A simulated trial. `qcmonitor demo` replaces this study when it is run here again.\n"
_ACTOR = "qcmonitor demo"
# All that a new demo replaces. Whatever else was put in the folder stays.
_MADE = ("study.db", "study.db-wal", "study.db-shm", EXPORTS, OUTLINES, "reports")


@dataclass(frozen=True)
class Demo:
    labels: int
    planted: list[Planted]
    alerts: list[Alert]
    report: Path
    audit_report: Path
    logins: list[Credentials]


def build_demo(folder: Path, *, progress: Callable[[str], None] = lambda message: None) -> Demo:
    """`folder` must be new, empty or an earlier demo."""
    _make_room(folder)
    (folder / "study.toml").write_text(_HEADING + tomlkit.dumps(demo_settings()), encoding="utf-8")
    with Study(folder, actor=_ACTOR, progress=progress, clock=(clock := DemoClock())) as study:
        today = study.now().date()
        progress("Simulating the trial")
        labels, masks = demo_labels(today), demo_masks(today)
        (folder / OUTLINES).mkdir()
        for path in masks.keys() & set(labels["value"]):
            Image.fromarray(masks[path]).save(folder / path)
        write_materials(folder / "materials")
        report = Events(study, clock, labels, today).play()
        snapshot = study.snapshot()
        logins = study.add_trial_accounts(rater="r03")
        audit_report = study.audit().report.page
    return Demo(snapshot.labels, planted(today), snapshot.alerts, report, audit_report, logins)


def _make_room(folder: Path) -> None:
    if folder.exists() and not (folder.is_dir() and (_is_demo(folder) or not any(folder.iterdir()))):
        raise UserError(
            f"{folder} holds something other than an earlier demo, so it was left alone. "
            "Name a new folder: `qcmonitor demo DIR`."
        )
    folder.mkdir(parents=True, exist_ok=True)
    for path in [path for pattern in _MADE for path in folder.glob(pattern)]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def _is_demo(folder: Path) -> bool:
    """A real study may grow out of a demo or a copy of its settings, so nobody else may have imported."""
    settings = folder / "study.toml"
    if not settings.is_file() or not settings.read_bytes().startswith(_HEADING.strip().encode()):
        return False
    with Study(folder) as study:
        if not study.settings.simulated or study.settings.database:
            return False
        return set(study.imports()["actor"]) <= {_ACTOR}
