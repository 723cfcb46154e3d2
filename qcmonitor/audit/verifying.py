"""Says in an auditor's words whether, and where, the stored history or a bundle was changed."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from sqlalchemy import Connection, select

from qcmonitor.audit import bundle
from qcmonitor.audit.pseudonyms import seal
from qcmonitor.errors import UserError
from qcmonitor.monitor.outlines.files import altered_copies
from qcmonitor.store.auditing import issued_reports, pseudonym_key
from qcmonitor.store.base import trail
from qcmonitor.store.chain import BLOCK
from qcmonitor.store.label_tables import labels
from qcmonitor.store.verification import Damage, Inspection, entry_hashes, import_name, inspect_history
from qcmonitor.words import count, day, listed


@dataclass(frozen=True)
class Verification:
    entries: int  # of the trail, as far as the chain holds
    rows: int
    head: str
    problems: list[str]  # the first is the earliest place in the history

    @property
    def intact(self) -> bool:
        return not self.problems


def verify(
    connection: Connection,
    zone: tzinfo,
    progress: Callable[[str], None],
    *,
    against: Path | None,
    kept: Sequence[Path],
) -> Verification:
    """The chain must lead through the head of the bundle `against`, and of those `kept` in the study."""
    manifest = bundle.read_manifest(against) if against else None
    found = inspect_history(connection, progress)
    problems = [_described(connection, found.damage, zone)] if found.damage else []
    if not found.damage and (masks := altered_copies(connection)):
        problems.append(f"The database's copy of {listed(masks)} was altered or removed: table mask_copies.")
    if against and manifest:
        progress("Checking the bundle")
        if not found.damage:
            problems += _divergence(connection, against, manifest, found, zone) or _unrecorded(
                connection, against, manifest
            )
        problems += _changed_files(against, manifest)
    for folder in kept if not problems else ():
        try:
            problems += _divergence(connection, folder, bundle.read_manifest(folder), found, zone)
        except UserError:
            continue  # not a bundle, so it says nothing of the history
        if problems:
            break
    if found.unguarded:
        problems.append(
            f"The triggers that refuse changes are missing or switched off on {listed(found.unguarded)}. "
            "Only someone with direct access to the database can do that. Find out why, and put them "
            "back with `qcmonitor verify --restore-triggers REASON`."
        )
    return Verification(found.entries, found.rows, found.head, problems)


def _described(connection: Connection, damage: Damage, zone: tzinfo) -> str:
    table, number = damage.table, damage.entry_id
    if damage.harm == "unreadable":
        return f"The table {table}, or one of its columns, was removed from the database."
    if damage.harm in ("entry missing", "entry altered"):
        last_good = f" The last that holds is {_action(connection, number - 1, zone)}." if number > 1 else ""
        if damage.harm == "entry altered":
            return f"Entry {number} of the audit trail was altered or inserted.{last_good}"
        if table == trail.name:
            return f"Entry {number} of the audit trail was removed.{last_good}"
        return (
            f"The table {table} has rows that belong to no entry of the audit trail: they were inserted, "
            f"or the trail was cut short.{last_good}"
        )
    noun = "label" if table == labels.name else "row"
    what = (
        f"{count(damage.rows, noun)} {'was' if damage.rows == 1 else 'were'}"
        if damage.rows
        else f"at least one {noun} was"
    )
    place = f"table {table}"
    if block := damage.block:
        last, blocks = block.start + block.size, -(-block.of_rows // BLOCK)
        if table == labels.name or blocks > 1:
            place += f", block {block.start // BLOCK + 1} of {blocks} "
            place += f"({noun}s {block.start + 1:,} to {last:,} of those it stored)"
    return f"In {_action(connection, number, zone)}, {what} {damage.harm}: {place}."


def _action(connection: Connection, entry_id: int, zone: tzinfo) -> str:
    """Only for an entry that holds. Its import's row may not, so that is counted rather than trusted."""
    entry = connection.execute(select(trail).where(trail.c.id == entry_id)).one()
    what = f"the action “{entry.action}”"
    if entry.action == "import":
        earlier = select(trail.c.id).where(trail.c.action == "import", trail.c.id <= entry_id)
        what = f"import {len(connection.execute(earlier).all())}"
        if name := import_name(connection, entry_id):
            what += f" of {name}"
    return f"{what} (entry {entry_id}, by {entry.actor} on {day(entry.recorded_at, zone)})"


def _divergence(
    connection: Connection, folder: Path, manifest: bundle.Manifest, found: Inspection, zone: tzinfo
) -> list[str]:
    hashes, head = entry_hashes(connection), manifest.head
    if hashes.get(head.entry) == head.hash:
        return []
    report, key = f"report {manifest.report} ({folder.name})", pseudonym_key(connection)
    sealed = dict(_seals(folder)) if key else {}
    differing = (
        n for n, digest in sorted(hashes.items()) if key and n in sealed and sealed[n] != seal(key, digest)
    )
    if (first := next(differing, None)) is None and head.entry > found.entries:
        return [
            f"The audit trail ends at entry {found.entries}, but had reached entry {head.entry} when "
            f"{report} was issued. Its end was removed, or an older backup was restored."
        ]
    where = f" It first differs at {_action(connection, first, zone)}." if first else ""
    return [
        f"The history is not the one that {report} was issued from: it was rewritten, "
        f"or that is another study's report.{where}"
    ]


def _seals(folder: Path) -> Iterator[tuple[int, str]]:
    try:
        with (folder / bundle.DATA / "trail.csv").open(encoding="utf-8", newline="") as file:
            for row in csv.DictReader(file):
                yield int(row["entry"]), row["seal"]
    except OSError, ValueError, KeyError, TypeError, csv.Error:
        return  # they only help to name the place


def _unrecorded(connection: Connection, folder: Path, manifest: bundle.Manifest) -> list[str]:
    recorded = connection.scalar(
        select(issued_reports.c.manifest).where(issued_reports.c.id == manifest.report)
    )
    if recorded is None:
        return [
            f"The audit trail has no record of report {manifest.report}. "
            "Its end was removed, or the bundle was made up."
        ]
    if recorded != bundle.digest(folder / bundle.MANIFEST):
        return [f"The bundle's {bundle.MANIFEST} is not the one that was issued as report {manifest.report}."]
    return []


def _changed_files(folder: Path, manifest: bundle.Manifest) -> list[str]:
    present, problems = bundle.digests(folder), []
    for name in manifest.files | present:
        if name not in present:
            problems.append(f"The bundle's {name} is missing.")
        elif name not in manifest.files:
            problems.append(f"The bundle's {name} was added after it was issued. Keep it elsewhere.")
        elif present[name] != manifest.files[name]:
            problems.append(f"The bundle's {name} was altered after it was issued.")
    return problems
