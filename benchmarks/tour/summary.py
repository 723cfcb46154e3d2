"""Markdown tables from the lines that `Timer` wrote."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from math import log10
from pathlib import Path
from statistics import median

KEY_STEPS = {
    "Import": "import",
    "Run": "run",
    "Report": "run (report only)",
    "Status": "status",
    "Sample": "sample",
    "Export": "export labels",
    "Verify": "verify",
    "Audit": "audit",
    "Server loads": "serve (loading ahead)",
}
QUICK = {"pages and routes": 0.5, "commands and methods": 2.5}  # seconds; steps that stay below share a row
SHORTEST = 0.1  # seconds; a growth from less than this is taken from this, as the rest is noise
MOST_GROWTH = 12  # per tenfold
_SPELT = {"sqlite": "SQLite", "postgresql": "PostgreSQL"}


def summary(files: Iterable[Path]) -> str:
    """Where a step was timed more than once in a row, the last time counts, but for growth the median."""
    lines = [json.loads(line) for file in files for line in file.read_text(encoding="utf-8").splitlines()]
    paced, free = ([line for line in lines if ("pace" in line) == kind] for kind in (True, False))
    latest = list({(line["labels"], line["study"], line["step"]): line for line in free}.values())
    done = [line for line in latest if not line["problem"]]
    sized = [line for line in done if line["labels"]]
    once = ", ".join(f"`{line['step']}` {_seconds(line['cpu'])}" for line in done if not line["labels"])
    parts = (
        *((_by_row(sized), _by_step(sized)) if sized else ()),
        [f"Timed once: {once}."] if once else [],
        _growth_table([line for line in paced if not line["problem"]]) if paced else [],
        _problems(latest + paced),
    )
    return "\n\n".join(filter(None, map("\n".join, parts)))


def _by_row(lines: list[dict]) -> Iterator[str]:
    yield _cells("Labels", "Study", *KEY_STEPS, "Command GB", "Server GB")
    yield "|--:|---|" + "--:|" * (len(KEY_STEPS) + 2)
    for (labels, study), own in sorted(_grouped(lines, "labels", "study").items()):
        seconds = {line["step"]: _seconds(line["cpu"]) for line in own}
        peaks = ([line["gb"] for line in own if _is_served(line["step"]) == side] for side in (False, True))
        figures = [seconds.get(step, "") for step in KEY_STEPS.values()]
        memory = (f"{max(gb):.2f}" if gb else "" for gb in peaks)
        yield _cells(f"{labels:,}", _named(study), *figures, *memory)


def _by_step(lines: list[dict]) -> Iterator[str]:
    """The worst of any study. The server's memory is its peak so far, so it is given only by row."""
    sizes, groups = sorted({line["labels"] for line in lines}), defaultdict(list)
    steps = _grouped(lines, "step")
    for (step,), own in sorted(steps.items(), key=lambda one: -max(line["cpu"] for line in one[1])):
        kind = "pages and routes" if _is_served(step) else "commands and methods"
        groups[kind if all(line["cpu"] < QUICK[kind] for line in own) else f"`{step}`"] += own
    yield _cells("Step", *(f"{size:,}" for size in sizes), "GB")
    yield "|---|" + "--:|" * (len(sizes) + 1)
    for name, own in sorted(groups.items(), key=lambda one: one[0] in QUICK):
        title = f"The other {len({line['step'] for line in own})} {name}" if name in QUICK else name
        times = ([line["cpu"] for line in own if line["labels"] == size] for size in sizes)
        worst = (_seconds(max(cpu)) if cpu else "" for cpu in times)
        memory = "" if _is_served(own[0]["step"]) else f"{max(line['gb'] for line in own):.2f}"
        yield _cells(title, *worst, memory)


def _growth_table(lines: list[dict]) -> Iterator[str]:
    """Names every step that grows too fast, or else the worst."""
    yield _cells("Study", "Labels", "Steps", "Import", "Run", "Audit", "Worst", "Worst, without the pace")
    yield "|---|---|--:|--:|--:|--:|---|---|"
    for (study,), own in sorted(_grouped(lines, "study").items()):
        for small, large in pairwise(sorted({line["labels"] for line in own})):
            paced, raw = (_ratios(some, small, large) for some in (own, [one | {"pace": 1} for one in own]))
            key = (f"{paced[step]:.1f}" if step in paced else "" for step in ("import", "run", "audit"))
            named = [step for step in paced if paced[step] > MOST_GROWTH] or list(paced)[:1]
            worst = (_listed(paced, named), _listed(raw, list(raw)[:1]))
            yield _cells(_named(study), f"{small:,} to {large:,}", str(len(paced)), *key, *worst)


def _ratios(lines: list[dict], small: int, large: int) -> dict[str, float]:
    """Per tenfold, of the steps that were timed at both sizes, worst first."""
    costs = {
        key: max(median((one["cpu"] + one["database"]) / one["pace"] for one in passes), SHORTEST)
        for key, passes in _grouped(lines, "labels", "step").items()
    }
    both = [step for labels, step in costs if labels == large and (small, step) in costs]
    growths = {step: (costs[large, step] / costs[small, step]) ** (1 / log10(large / small)) for step in both}
    return dict(sorted(growths.items(), key=lambda one: -one[1]))


def _listed(growths: dict[str, float], steps: list[str]) -> str:
    return ", ".join(f"`{step}` {growths[step]:.1f}" for step in steps)


def _problems(lines: list[dict]) -> Iterator[str]:
    for line in lines:
        if line["problem"]:
            where = f"`{line['step']}` on {line['labels']:,} labels ({line['study']})"
            yield f"- {where} stopped after {_seconds(line['cpu'])} s: {line['problem']}"


def _grouped(lines: list[dict], *keys: str) -> dict[tuple, list[dict]]:
    groups = defaultdict(list)
    for line in lines:
        groups[tuple(line[key] for key in keys)].append(line)
    return groups


def _is_served(step: str) -> bool:
    return step.startswith(("GET ", "POST ", "serve", "clients"))


def _named(study: str) -> str:
    return ", ".join(_SPELT.get(word, word) for word in study.split(","))


def _seconds(cpu: float) -> str:
    return f"{cpu:.{(cpu < 10) + (cpu < 0.5)}f}"


def _cells(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
