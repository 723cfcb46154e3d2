"""`Study` words its advice for the command line. This points it at a form's field or an option of the API."""

import re
from collections.abc import Mapping

_IN_A_PAGE = {
    "--source NAME": "the Source field",
    "--rater NAME": "the Rater field",
    "--labelled-at DATE": "the Date field",
    "--labelled-at": "date",
    "with --reader.": "under Readers.",
    "--from and --to": "the two dates",
    "name them with --rater and say how you know with --note": "name them and say how you know",
    "`qcmonitor worklist`": "the draws below",
    "`qcmonitor draws`": "The Samples page",
    "`qcmonitor qualify`": "Qualifying a rater, on the Training page,",
    "Start `qcmonitor watch`.": "Run one, or have the server started with `qcmonitor serve --watch`.",
}
_IN_THE_API = {
    "--source NAME": "?source=NAME",
    "--rater NAME, or ": "",
    "--labelled-at DATE, or ": "",
    "--labelled-at": "labelled_at",
}


def for_a_page(message: str) -> list[str]:
    """Plain text and code by turns. A stray backtick is the user's own, so then nothing is code."""
    message = _replaced(message, _IN_A_PAGE)
    return [message] if message.count("`") % 2 else message.split("`")


def for_the_api(message: str) -> str:
    return _replaced(message, _IN_THE_API)


def _replaced(message: str, phrases: Mapping[str, str]) -> str:
    return re.sub("|".join(map(re.escape, phrases)), lambda found: phrases[found[0]], message)
