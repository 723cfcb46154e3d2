"""What the bundle's tables hold, and those that are made from the dossier and the trail."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

import pandas as pd

from qcmonitor.audit import actions
from qcmonitor.audit.cycle_gaps import LoggedCycle
from qcmonitor.audit.dossier import Dossier
from qcmonitor.audit.pseudonyms import Pseudonyms
from qcmonitor.audit.restatement import Restated
from qcmonitor.audit.settings_history import Change
from qcmonitor.scales.figures import Record
from qcmonitor.times import moment

CONTENTS = {
    "labels": "Every label on the items covered, voided and corrected ones included",
    "pairs": "Each scored answer with its reference and weight, from which every figure can be recomputed",
    "reliability": "Every figure with its interval; a row with no rater is a whole tier",
    "alerts": "Every alert",
    "alert_steps": "What was done about each",
    "draws": "Every draw",
    "drawn_items": "The items that each draw chose, with their strata and probabilities",
    "roster": "Who was qualified for what, and when",
    "training": "Retraining and qualification packs, with their results",
    "imports": "Every file imported",
    "voids": "The imports that were withdrawn",
    "amendments": "Corrections and gold marks",
    "settings": "Every setting as first stored, and each change",
    "cycles": "The log of monitoring cycles",
    "restated": "Figures of the report before that have changed",
    "trail": "Every action in the audit trail",
}
_RELIABILITY = (
    "task tier rater reference metric pairs estimate ci_low ci_high undefined weighted reviewed_only "
    "independent acceptance_rate blind_pairs blind_estimate blind_ci_low blind_ci_high agreement gwet_ac1 "
    "bias sd lower_limit upper_limit minimum state"
)
_ALERTS = (
    "id kind task rater among state summary fault onset_at signalled_at raised_at ended_at labels_affected"
)


def record_sheets(dossier: Dossier) -> dict[str, pd.DataFrame]:
    """From a dossier that is blinded already."""
    figures: list[dict[str, Any]] = []
    for part in dossier.parts:
        about = {"task": part.result.name, "minimum": part.result.minimum}
        figures += [about | dict(pooled) | dict(pooled.figures) for pooled in part.pooled]
        figures += [
            about | dict(result) | dict(found) | {"reference": reference}
            for result in part.result.raters
            for reference, found in result.against.items()
        ]
    for row in figures:
        row |= {f"blind_{name}": value for name, value in row["blind"] or ()}
    alerts = [
        dict(e.alert) | {"ended_at": e.alert.ended_at, "labels_affected": e.affected}
        for e in dossier.episodes
    ]
    steps = [dict(step) | {"alert": e.alert.id} for e in dossier.episodes for step in e.alert.steps]
    roster = [
        dict(one) | earned for one in dossier.roster for earned in [*map(dict, one.qualifications)] or [{}]
    ]
    restated = dossier.restatement.changed if dossier.restatement else []
    return {
        "reliability": _frame(figures, _RELIABILITY.split()),
        "alerts": _frame(alerts, _ALERTS.split()),
        "alert_steps": _frame(steps, ["alert", "step", "at", "by", "note"]),
        "draws": _records(dossier.draws, actions.Drawn),
        "roster": _frame(
            roster, ["rater", "task", "status", "first_label_at", "at", "by", "evidence"]
        ).rename(columns={"at": "qualified_at"}),
        "training": _records(dossier.training, actions.Training),
        "imports": _records(dossier.imports, actions.Import),
        "voids": _records(dossier.voids, actions.Void),
        "amendments": _records(dossier.amendments, actions.Amendment),
        "settings": _records(dossier.changes, Change),
        "cycles": _records(dossier.cycles, LoggedCycle),
        "restated": _records(restated, Restated),
    }


def trail_sheet(entries: Iterable[Mapping[Any, Any]], pseudonyms: Pseudonyms) -> pd.DataFrame:
    rows = (
        {
            "entry": entry["id"],
            "at": moment(entry["recorded_at"]),
            "by": pseudonyms.actor(entry["actor"]),
            "action": entry["action"],
            "reason": pseudonyms.text(entry["reason"]),
            "seal": pseudonyms.seal(entry["hash"]),
        }
        for entry in entries
    )
    return _frame(rows, ["entry", "at", "by", "action", "reason", "seal"])


def _records(records: Sequence[Record], kind: type[Record]) -> pd.DataFrame:
    return _frame(map(dict, records), list(kind.model_fields))


def _frame(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(
        [[_cell(row.get(name)) for name in columns] for row in rows], columns=columns, dtype=object
    )


def _cell(value: Any) -> str | None:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, list):
        return "; ".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value)
