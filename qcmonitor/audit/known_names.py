"""The names that the stored records hold, which pseudonyms must cover."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from qcmonitor.roles import Tier
from qcmonitor.store.alerts import recorded_rows
from qcmonitor.store.auditing import authorship, last_label, trainees
from qcmonitor.store.database import Database
from qcmonitor.store.draws import draws
from qcmonitor.store.terms import ids_of, texts_of


@dataclass(frozen=True)
class KnownNames:
    """Everyone whom the study's records name as a rater, and the conditions in its labels."""

    logins: Sequence[str] = ()  # in order of their first label, and then those who have none
    algorithms: Collection[str] = ()  # the logins that a file put in that tier
    conditions: Collection[str] = ()
    last_label: int = 0  # that has been looked at


def with_new_labels(connection: Connection, known: KnownNames) -> KnownNames:
    """Adds the names in the labels that have arrived since."""
    if (last := last_label(connection)) == known.last_label:
        return known
    rows = authorship(connection, after=known.last_label)
    texts = texts_of(connection, [number for rater, _, condition in rows for number in (rater, condition)])
    return KnownNames(
        logins=list(dict.fromkeys([*known.logins, *(texts[rater] for rater, _, _ in rows)])),
        algorithms={*known.algorithms, *(texts[rater] for rater, tier, _ in rows if tier == Tier.ALGORITHM)},
        conditions={*known.conditions, *(texts[condition] for _, _, condition in rows if condition)},
        last_label=last,
    )


def with_people_without_labels(connection: Connection, known: KnownNames) -> KnownNames:
    """Adds those who were only trained, qualified or given a worklist."""
    readers = [name for row in recorded_rows(connection, draws) for name in json.loads(row["readers"])]
    return replace(known, logins=list(dict.fromkeys([*known.logins, *trainees(connection), *readers])))


def stored_texts(database: Database, texts: Collection[str]) -> Collection[str]:
    """Those of the texts that occur in some label."""
    with database.reading() as connection:
        return texts_of(connection, ids_of(texts)).values()
