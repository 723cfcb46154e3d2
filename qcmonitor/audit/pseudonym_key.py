"""The table that undoes the blinding."""

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlalchemy import Connection

from qcmonitor.audit.pseudonyms import Pseudonyms, code_texts
from qcmonitor.monitor.answers.listing import blocks
from qcmonitor.store.auditing import identifiers
from qcmonitor.store.terms import each_text


def key_of(connection: Connection, pseudonyms: Pseudonyms) -> pd.DataFrame:
    """The raters, and then the items and subjects in order of code."""
    ids = identifiers(connection)
    numbers = np.concatenate([pseudonyms.code_numbers(some) for some in blocks(ids)])
    order, names = np.argsort(numbers), pa.array(each_text(connection, ids), pa.large_string())
    codes = pa.chunked_array(code_texts(numbers[rows]) for rows in blocks(order))
    coded = pd.DataFrame({"pseudonym": pd.array(codes, "str"), "name": pd.array(names.take(order), "str")})
    raters = pd.DataFrame(pseudonyms.key_table(), columns=coded.columns, dtype="str")
    return pd.concat([raters, coded], ignore_index=True)
