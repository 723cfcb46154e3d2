"""What the imaging formats share: findings about a patient's lesion, and never the patient's name."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from qcmonitor.sources.cells.identifiers import joined_name
from qcmonitor.sources.tables.table import Table, heading_key, table_of_records
from qcmonitor.sources.words import listed

WHOLE = "(all segments)"
"""A whole segmentation as one answer. It is read only where a source asks for it."""

_COLUMNS = ("item", "subject", "task", "rater", "value", "labelled_at", "tier", "unit", "kind")


@dataclass(frozen=True)
class Finding:
    name: str
    kind: str
    """number, choices or drawing"""
    value: str
    unit: str = ""


@dataclass(frozen=True)
class Read:
    """One observer's findings on one item."""

    place: str
    item: Mapping[str, str]
    """Its parts, the patient's identifier first. Each is also a column that a source may name."""
    about: Mapping[str, str]
    findings: Iterable[Finding]


def table_of_reads(reads: Iterable[Read], expected: Collection[str] = ()) -> Table:
    records, places = [], []
    doubtful: dict[str, None] = {}
    for read in reads:
        parts = list(read.item.values())
        about = {"item": joined_name(parts), "subject": parts[0], **read.item, **read.about}
        by_name: dict[str, set[Finding]] = {}
        for finding in read.findings:
            if finding.name and (finding.name != WHOLE or heading_key(WHOLE) in expected):
                by_name.setdefault(finding.name, set()).add(finding)
        for name, alike in by_name.items():
            finding = min(alike, key=lambda one: (one.kind, one.value, one.unit))
            value = finding.value
            if len(alike) > 1 and finding.kind == "choices":
                value = "|".join(sorted(one.value for one in alike))
            elif len(alike) > 1:
                value, doubtful[name] = "", None
            records.append(
                {**about, "task": name, "kind": finding.kind, "value": value, "unit": finding.unit}
            )
            places.append(f"{read.place}, {name}")
    notes = (
        [f"Left out {listed(list(doubtful))} where one lesion has several values for it."] if doubtful else []
    )
    return table_of_records(records, headings=_COLUMNS, places=places, notes=notes)
