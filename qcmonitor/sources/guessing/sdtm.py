"""The source settings for a findings domain of CDISC SDTM."""

import re

from qcmonitor.sources.guessing.drafts import Guess, SourceGuess
from qcmonitor.sources.tables.table import Table

_RESPONSES = ["CR", "PR", "SD", "NON-CR/NON-PD", "PD", "NE"]


def sdtm_source(table: Table) -> SourceGuess | None:
    """None unless the table is a findings domain, such as TR or RS."""
    domain = next((name[:2] for name in table.headings if re.fullmatch("(?i)..TESTCD", name)), None)
    if domain is None or not table.has("USUBJID") or not table.has(f"{domain}STRESC"):
        return None

    def present(*names: str) -> list[str]:
        return [name for name in (name.replace("--", domain) for name in names) if table.has(name)]

    guess = SourceGuess(title=f"the {domain.upper()} domain of CDISC SDTM")
    guess.set("item", present("USUBJID", "VISITNUM", "--CAT", "--LNKID"))
    guess.set("subject", "USUBJID")
    if raters := present("--EVAL", "--EVALID"):
        guess.set("rater", raters)
    for dated in present("--DTC"):
        guess.set("labelled_at", dated, "this dates the visit; name the date of the reading, if you have one")
    guess.keys |= {"task": f"{domain}TESTCD", "value": f"{domain}STRESC"}
    for unit in present("--STRESU"):
        guess.set("unit", unit)
    for flag in present("--ACPTFL"):
        guess.remarks.append(f'To count the accepted read as gold, add gold = "{flag}".')
    tests, results = (table.column(guess.keys[role]).cells().to_pylist() for role in ("task", "value"))
    responses = {result for test, result in zip(tests, results, strict=True) if test == "OVRLRESP"}
    if responses and responses <= {*_RESPONSES, "", "NA"}:
        guess.declared["OVRLRESP"] = Guess({"scale": "nominal", "categories": _RESPONSES})
    return guess
