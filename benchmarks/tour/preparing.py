"""What is done to a study without being timed. It all runs in another process: see `Processes.apart`."""

import itertools
from pathlib import Path

from tour.design import EXPERT, PASSWORD, PREVALENCE, TASK, Design

WEEKS, GOLD_SHARE = 40, 0.15
WHOLE = "labels.csv"
SPARE_ALERTS = 4  # to close and to dismiss, by a command and on a page


def write_study(folder: Path, design: Design, settings: str = "") -> tuple[list[str], dict[str, str]]:
    """`study.toml`, and the labels as `WHOLE`. Returns the files to import, and a label to correct."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import csv

    categories = list("abc") if design.scale == "multilabel" else design.answers
    task = f'scale = "{design.scale}"\ncategories = {categories}\nminimum = 0.6\nreading = "blind"\n'
    tasks = (f"[tasks.t{number}]\n{task}" for number in range(design.tasks))
    (folder / "study.toml").write_text("\n".join([settings, *tasks]), encoding="utf-8")
    rng = np.random.default_rng(0)
    table = pa.concat_tables(_simulated(design, f"t{number}", rng) for number in range(design.tasks))
    if design.scale == "mask":
        from outline_files import write_outlines

        paths = write_outlines(folder, table["value"].to_numpy(), rng, design.drawings or len(table))
        table = table.set_column(table.column_names.index("value"), "value", paths)
    starts = range(0, len(table), design.per_file) if len(table) > 1.1 * design.per_file else ()
    parts = {f"part-{start:09}.csv": table.slice(start, design.per_file) for start in starts}
    for name, rows in (parts | {WHOLE: table}).items():
        csv.write_csv(rows, folder / name, csv.WriteOptions(quoting_style="none"))
    (first,) = table.select(["item", "rater", "value"]).slice(0, 1).to_pylist()
    return list(parts) or [WHOLE], first


def _simulated(design: Design, task: str, rng):
    """As `Simulated.frame`, but in Arrow, which spells ten million labels in a few seconds."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from qcmonitor.roles import Tier
    from qcmonitor.simulation.labels import simulate
    from qcmonitor.simulation.trial import Change, Trial

    def numbered(word, numbers):
        return pc.binary_join_element_wise(word, pc.utf8_lpad(pc.cast(numbers, "string"), 6, "0"), "")

    items = design.labels / design.tasks / (1 + design.readers + GOLD_SHARE)
    trial = Trial(
        prevalence=PREVALENCE[design.scale],
        ordered=design.scale == "ordinal",
        error=0.06 if design.answers else 2,
        researchers=design.raters,
        weeks=WEEKS,
        labels_a_week=items * design.readers / WEEKS / design.raters,
        readers_per_item=design.readers,
        items_per_subject=3 if items >= 3 * design.raters else 1,
        gold_share=GOLD_SHARE,
        changes=(Change(design.careless, "careless", 6, week=25),),
    )
    made = simulate(trial, rng=rng)
    reads = made.reads
    return pa.table(
        {
            "item": numbered("scan", reads.item),
            "task": pa.repeat(task, len(reads)),
            "rater": pc.take(made.names, reads.rater),
            "value": pc.take(design.answers, reads.value.astype(int)) if design.answers else reads.value,
            "labelled_at": pa.array(reads.time // 1_000_000, pa.timestamp("s", "UTC")),
            "tier": pc.take(["", *(tier.word for tier in Tier)], reads.tier),
            "subject": numbered("patient", reads.subject),
        }
    )


def add_imports(folder: Path, labels: list[dict]) -> None:
    """One for each label, as webhooks make them."""
    import pandas as pd

    from qcmonitor import Study

    with Study(folder) as study:
        for label in labels:
            study.import_labels(pd.DataFrame([label]))


def add_alerts(folder: Path, design: Design) -> list[int]:
    """Returns open alerts about the careless researcher, first the one that the cycle raised, if it did.

    The others are made up, as are the closed ones of a long history: no simulated trial raises so many.
    They have no onset, so they cast doubt on the same share of the labels at every size.
    """
    from qcmonitor import Study
    from qcmonitor.monitor.alerts import add_step
    from qcmonitor.monitor.results import CHARTED_KINDS, Finding
    from qcmonitor.store.alerts import alerts

    def add(entry, finding):
        about = {"task": finding.task, "kind": finding.kind, "rater": finding.rater}
        return entry.add(alerts, **about, finding=finding.model_dump_json())

    with Study(folder) as study:
        snapshot = study.snapshot()
        name = snapshot.tasks[0].name
        real = [a for a in snapshot.open_alerts if a.rater == design.careless and a.kind in CHARTED_KINDS]
        words = {"summary": "Made up.", "advice": "None.", "signalled_at": study.now()}
        like = dict(real[0]) if real else {"kind": "drift", "task": name, "rater": design.careless} | words
        finding = Finding.model_validate(like)
        with study.database.recording("alerts", actor=study.actor) as entry:
            for result in itertools.islice(itertools.cycle(snapshot.raters), design.history):
                number = add(entry, finding.model_copy(update={"task": result.task, "rater": result.rater}))
                add_step(entry, number, "closed", f"Went through {number % 20} cases with {result.rater}.")
            first = real[0].id if real else add(entry, finding)
            spare = finding.model_copy(update={"onset_at": None})
            return [first, *(add(entry, spare) for _ in range(SPARE_ALERTS))]


def admit_visitors(folder: Path, design: Design) -> tuple[str, str, str]:
    """Adds accounts. Returns a token, the name of the task's first part, and a researcher's pseudonym."""
    from qcmonitor import Study

    roles = {"lead": "coordinator", "monitor": "sponsor", design.careless: "rater", EXPERT: "rater"}
    with Study(folder) as study:
        for name, role in roles.items():
            study.add_account(name, role, password=PASSWORD)
        part = next(result.name for result in study.snapshot().tasks if result.task == TASK)
        return study.add_token("benchmark", ["post", "read"]), part, study.pseudonyms().rater(design.careless)
