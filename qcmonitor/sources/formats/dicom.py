"""DICOM measurement reports (PS3.16 TID 1500), and the header of a segmentation."""

import io
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

from qcmonitor.config.sources import Format
from qcmonitor.errors import UserError
from qcmonitor.sources import limits
from qcmonitor.sources.formats.findings import WHOLE, Finding, Read

_MEASUREMENT_GROUP = "125007"
_PERSON, _DEVICE_NAME, _DEVICE_MODEL, _DEVICE_UID = "121008", "121013", "121015", "121012"
_TRACKING_IDENTIFIER, _SOURCE_SERIES, _DERIVATION, _TIME_POINT = "112039", "121232", "121401", "C2348792"
_FINDING_SITE = {"G-C0E3", "363698007"}
_DEFLATED = b"1.2.840.10008.1.2.1.99"


def read_dicom(content: bytes, name: str) -> tuple[Format, list[Read]]:
    try:
        import pydicom
    except ImportError:
        raise UserError(
            'reading DICOM needs an extra: in the checkout, run pip install ".[imaging]".'
        ) from None
    try:
        _check_expansion(content)
        with warnings.catch_warnings(action="ignore"):  # They may quote a patient's name.
            dataset = pydicom.dcmread(io.BytesIO(content))
            _check_complete(dataset)
            if "SegmentSequence" in dataset:
                return "dicom_seg", list(_segments(dataset, name))
            reads = list(_groups(dataset, dataset, {}, 1))
    except UserError:
        raise
    except Exception:  # pydicom parses lazily, and a damaged element can raise almost anything.
        raise UserError("this DICOM file is damaged or cut short. Copy or export it again.") from None
    if not reads:
        raise UserError(
            "this DICOM file is neither a segmentation nor a report with a Measurement Group. "
            "Import the SEG and SR files, not the images."
        )
    return "dicom_sr", reads


def _check_expansion(content: bytes) -> None:
    """pydicom inflates a deflated file in one piece, whatever its size."""
    if _DEFLATED in content[:2000]:
        start = 144 + int.from_bytes(content[140:144], "little")
        limits.check_inflated(content[start:], -zlib.MAX_WBITS)


def _check_complete(dataset: Any) -> None:
    """pydicom reads what there is of a file that is cut short."""
    for element in dataset.elements():
        if element.is_raw and element.length != 0xFFFFFFFF and len(element.value or b"") < element.length:
            raise EOFError


def _segments(dataset: Any, name: str) -> Iterator[Read]:
    series = [_text(one, "SeriesInstanceUID") for one in dataset.get("ReferencedSeriesSequence") or []]
    study = _text(dataset, "StudyInstanceUID")
    item = {"patient": _text(dataset, "PatientID"), "series": min(series, default=study)}
    seen = set()
    for segment in dataset.SegmentSequence:
        label = _text(segment, "SegmentLabel")
        if segment.SegmentNumber == 0 or label in seen:  # A label map's segment 0 is its background.
            continue
        seen.add(label)
        about = {
            "rater": _name(dataset.get("ContentCreatorName")),
            "labelled_at": _time(dataset),
            "study": study,
        }
        if segment.get("SegmentAlgorithmType") == "AUTOMATIC":
            about |= {"rater": _algorithm(segment) or about["rater"], "tier": "algorithm"}
        findings = [Finding(label, "drawing", f"{name}#{label}")]
        if len(seen) == 1:
            findings.append(Finding(WHOLE, "drawing", name))
        yield Read(f"segment {segment.SegmentNumber}", item, about, findings)


def _algorithm(segment: Any) -> str:
    """With its version, since each version is scored."""
    for algorithm in segment.get("SegmentationAlgorithmIdentificationSequence") or []:
        return f"{_text(algorithm, 'AlgorithmName')} {_text(algorithm, 'AlgorithmVersion')}".strip()
    return _text(segment, "SegmentAlgorithmName")


def _groups(dataset: Any, container: Any, observer: dict[str, str], depth: int) -> Iterator[Read]:
    """An observer who is named in a container holds for all that is inside it."""
    if depth > limits.NESTING:
        raise UserError(f"it is nested more than {limits.NESTING} levels deep, as no report is.")
    children = container.get("ContentSequence") or []
    texts = {_concept(child): _value(child) for child in reversed(children)}
    if person := texts.get(_PERSON):
        observer = {"rater": person}
    elif device := texts.get(_DEVICE_NAME) or texts.get(_DEVICE_MODEL) or texts.get(_DEVICE_UID):
        observer = {"rater": device, "tier": "algorithm"}
    if _concept(container) != _MEASUREMENT_GROUP:
        for child in children:
            if child.get("ValueType") == "CONTAINER":
                yield from _groups(dataset, child, observer, depth + 1)
        return
    lesion = texts.get(_TRACKING_IDENTIFIER, "")
    item = {
        "patient": _text(dataset, "PatientID"),
        "study": _text(dataset, "StudyInstanceUID"),
        "lesion": lesion,
    }
    about = {
        **observer,
        "labelled_at": _time(dataset),
        "series": texts.get(_SOURCE_SERIES, ""),
        "time_point": texts.get(_TIME_POINT, ""),
    }
    yield Read(f"measurement group {lesion!r}", item, about, list(_findings(children)))


def _findings(children: Any) -> Iterator[Finding]:
    for child in children:
        name = _meaning(child, "ConceptNameCodeSequence")
        if child.get("ValueType") == "NUM":
            modifiers = child.get("ContentSequence") or []
            name = " ".join([name, *(_value(one) for one in modifiers if _concept(one) == _DERIVATION)])
            for measured in child.get("MeasuredValueSequence") or []:
                unit = _text(measured.MeasurementUnitsCodeSequence[0], "CodeValue")
                yield Finding(name, "number", _text(measured, "NumericValue"), unit)
        elif child.get("ValueType") == "CODE" and (
            child.get("RelationshipType") == "CONTAINS" or _concept(child) in _FINDING_SITE
        ):
            yield Finding(name, "choices", _value(child))


def _concept(item: Any) -> str:
    return next((_text(code, "CodeValue") for code in item.get("ConceptNameCodeSequence") or []), "")


def _meaning(item: Any, sequence: str) -> str:
    return next((_text(code, "CodeMeaning") for code in item.get(sequence) or []), "")


def _value(item: Any) -> str:
    return (
        _text(item, "TextValue")
        or _name(item.get("PersonName"))
        or _text(item, "UID")
        or _meaning(item, "ConceptCodeSequence")
    )


def _name(person: Any) -> str:
    return str(person or "").rstrip("^= ")


def _text(dataset: Any, keyword: str) -> str:
    value = dataset.get(keyword)
    return "" if value is None else str(value).strip()


def _time(dataset: Any) -> str:
    """A DICOM time may stop after the hour or the minute."""
    day, clock = _text(dataset, "ContentDate"), _text(dataset, "ContentTime").replace(":", "")
    return day and f"{day}{clock.ljust(6, '0')}{_text(dataset, 'TimezoneOffsetFromUTC')}"
