"""Who gave each label: the person behind the login, and their tier."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from qcmonitor.arrays import Ints, compact
from qcmonitor.config import Settings
from qcmonitor.config.settings import name_key
from qcmonitor.store.labels import NOW, LabelRows
from qcmonitor.store.terms import texts_of


@dataclass(frozen=True)
class Authors:
    names: list[str]  # of people, after aliases, in order
    rater: Ints  # for every label, a position in `names`
    tier: Ints  # for every label; 0 where neither its file nor the settings give one


def authors_of(connection: Connection, settings: Settings, rows: LabelRows) -> Authors:
    which, ids = pd.factorize(rows.rater)
    first_label = np.full(len(ids), NOW)
    np.minimum.at(first_label, which, rows.id)
    received = np.argsort(first_label)  # the spelling of a name that came first is the one shown
    texts = texts_of(connection, ids)
    logins = [texts[number] for number in ids[received].tolist()]
    people = [settings.person(login) for login in logins]
    _, spelling, person = np.unique(
        np.array(list(map(name_key, people)), object), return_index=True, return_inverse=True
    )
    by_settings = np.array([settings.tier_of(login) or 0 for login in logins], np.int64)
    login = np.argsort(received)[which]
    tier = np.where(rows.tier > 0, rows.tier, by_settings[login])
    return Authors([people[i] for i in spelling], compact(person[login], np.int32), compact(tier, np.int8))
