"""What a column is likely to hold, by its heading."""

import re

from qcmonitor.sources.tables.table import heading_key

# These are matched against a `heading_key`, which has no spaces or capitals.
_ID = "(?:id|uid|no|nr|num|number|name|code|key|#)?"
_PERSON = (
    "rater|reader|annotator|labeller|labeler|grader|observer|reviewer|coder|assessor|evaluator|scorer|judge"
    "|worker|radiologist|pathologist|clinician|examiner|sonographer"
)
_READING = (
    "label(?:led|ling)?|read(?:ing)?|rat(?:ing|ed)|review(?:ed)?|annotat(?:ion|ed)|created?|submitted|completed"
    "|grad(?:ed|ing)|scor(?:ed|ing)|assess(?:ed|ment)|report(?:ed)?"
)
_TIER = (
    r"gold(?:[\s_]?standard)?|(?:ground[\s_]?)?truth|expert|researcher|model|ai|algorithm|reference|consensus"
)
_REMARK = (
    ".*comments?\\??|notes?|remarks?"
    "|bemerkung(?:en)?|kommentare?|commentaires?|remarques?|comentarios?|observaciones"
)

_RATER_PHRASE = rf"(?:{_PERSON}|expert|resident|dr\.?|obs|rad|read)[\s_-]?(?:\d+|[a-z])|[rej]\d+|{_TIER}"

# For each role, its headings from the most to the least telling.
_ROLES = {
    "item": [
        "item",
        f"(?:item|case|image|img|roi|lesion|nodule|scan|sample|specimen|file|series|exam|ecg){_ID}",
        "taskid|recordid|id(?:no|num|number)?|uid|accession.*|imagepath|filepath",
    ],
    "rater": [
        "rater",
        f"(?:{_PERSON})(?:{_ID}|initials|email|login)",
        f"(?:user|login|author|initials){_ID}|.*creator|(?:{_READING}|entered)by|yourname",
    ],
    "labelled_at": [
        "labelledat",
        rf"(?:(?:{_READING})\d?(?:at|on|date|time|datetime|timestamp)|date(?:of)?(?:{_READING}))\d?"
        "|created|submitted",
        "timestamp|datetime|date|when|time",
    ],
    "subject": [
        "subject",
        f"(?:subj|subject|patient|pt(?=.)|pat(?=.)|participant|slide|wsi){_ID}|usubjid|subjid|pid",
    ],
    "task": ["task", "question|taskname|variable|measure|metric|parameter|feature"],
    "value": ["value", "answer|response|result|rating|score|label|measurement"],
    "quantity": [r"(?:grade|stage|size|length|width|height|diameter|area|volume|count)(?:\(.*\)|[mc]m)?"],
    "private": [
        "(?:patient|first|last|full|given|family|sur|fore|subject|participant)?name|.*(?:birth.*|email|address)"
        "|dob|mrn|ssn|nhs(?:no|number)|.*phone.*|zip(?:code)?|postcode"
    ],
    "occasion": [
        "(?:visit|timepoint|week|session|phase|lesion|nodule|side|laterality|eye|view|slice|frame|segment"
        f"|condition){_ID}"
    ],
    "unit": ["units?"],
    "remark": [_REMARK],
    "context": [
        "site|cent(?:re|er)|batch|visit.*|age|sex|gender|race|ethnicity|arm|study|project|index|row|unnamed.*|#"
        f"|no|.*file(?:name)?|{_REMARK}|.*(?:width|height)px|viewer.*|leadtime|duration.*|time(?:spent|taken).*"
        "|worktime.*|confidence|howconfident.*|replicate|round|text|.*url"
    ],
}


def likeness(heading: str, role: str) -> int:
    """0 where the heading does not suggest the role, and higher the more it does."""
    key, patterns = heading_key(heading)[:100], _ROLES[role]
    return next((len(patterns) - i for i, pattern in enumerate(patterns) if re.fullmatch(pattern, key)), 0)


def describes_the_row(heading: str) -> bool:
    """Whether the heading is of an identifier, a date or some other fact, rather than of answers."""
    identifies = re.search(r"(?:[\s_.][Ii][Dd]|[a-z]I[Dd])$", heading) is not None
    return identifies or any(
        likeness(heading, role) for role in ("item", "labelled_at", "subject", "private", "context")
    )


def names_a_rater(heading: str) -> bool:
    """Whether the heading is a rater's name, such as rater_1, Reader B, R2 or expert."""
    return re.fullmatch(_RATER_PHRASE, heading_key(heading)) is not None


def rater_of(heading: str) -> str:
    """Whose answers the heading says these are; empty if it does not say."""
    return heading if names_a_rater(heading) else (rater_and_task(heading) or ("",))[0]


def rater_and_task(heading: str) -> tuple[str, str] | None:
    """The two parts of a heading such as Reader 1 grade, ai_grade or Grade (Reader 1)."""
    for pattern in (
        rf"(?P<rater>{_RATER_PHRASE})[\s_.:-]+(?P<task>\w.*)",
        rf"(?P<task>.*?[\w)])[\s_.:(-]+(?P<rater>{_RATER_PHRASE})\)?",
    ):
        if not names_a_rater(heading) and (found := re.fullmatch(pattern, heading[:200], re.IGNORECASE)):
            return found["rater"], found["task"]
    return None
