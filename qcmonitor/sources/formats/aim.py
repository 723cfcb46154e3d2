"""Annotation and Image Markup 4, as ePAD writes it in JSON and XML."""

from collections.abc import Iterator
from typing import Any

from qcmonitor.errors import UserError
from qcmonitor.sources.formats.findings import Finding, Read, table_of_reads
from qcmonitor.sources.tables.cell_text import cell_text
from qcmonitor.sources.tables.table import Table

ROOT = "ImageAnnotationCollection"


def collections_in(document: Any) -> list[Any]:
    """A file holds one collection, or a list of them."""
    return _all(document, ROOT)


def read_aim(collections: list[Any]) -> Table:
    reads = [
        _read(collection, annotation)
        for collection in collections
        for annotation in _all(collection, "imageAnnotations", "ImageAnnotation")
    ]
    if not reads:
        raise UserError("it is AIM, but holds no ImageAnnotation of version 4. Export it again from ePAD.")
    return table_of_reads(reads)


def _read(collection: Any, annotation: Any) -> Read:
    lesion = _text(annotation, "name", "value").partition("~")[0]  # ePAD adds display settings after a ~
    images = _all(annotation, "imageReferenceEntityCollection", "ImageReferenceEntity", "imageStudy")
    item = {
        "patient": _text(collection, "person", "id", "value"),
        "study": _text(images, "instanceUid", "root") or _text(collection, "studyInstanceUid", "root"),
        "lesion": lesion,
    }
    about = {
        "rater": _text(collection, "user", "loginName", "value")
        or _text(collection, "user", "name", "value"),
        # An annotation's own time moves whenever it is saved, as when a whole archive is converted.
        "labelled_at": _text(collection, "dateTime", "value") or _text(annotation, "dateTime", "value"),
        "saved_at": _text(annotation, "dateTime", "value"),
        "series": _text(images, "imageSeries", "instanceUid", "root"),
        "template": _text(annotation, "typeCode", "code"),
    }
    return Read(f"annotation {lesion!r}", item, about, [*_calculations(annotation), *_answers(annotation)])


def _calculations(annotation: Any) -> Iterator[Finding]:
    for calculation in _all(annotation, "calculationEntityCollection", "CalculationEntity"):
        name = " ".join(_codes(calculation)) or _text(calculation, "description", "value")
        for result in _all(calculation, "calculationResultCollection", "CalculationResult"):
            extended = _all(result, "calculationDataCollection", "CalculationData")
            for value in _all(extended or result, "value", "value"):
                yield Finding(name, "number", cell_text(value), _text(result, "unitOfMeasure", "value"))


def _answers(parent: Any) -> Iterator[Finding]:
    """A template's question is an entity's label, and its answer is the entity's code."""
    for kind in (
        "PhysicalEntity",
        "PhysicalEntityCharacteristic",
        "ObservationEntity",
        "ObservationCharacteristic",
    ):
        for entity in _all(parent, f"imaging{kind}Collection", f"Imaging{kind}"):
            question = _text(entity, "label", "value")
            if answer := " ".join(_codes(entity)):
                yield Finding(question, "choices", answer)
            for amount in _all(
                entity, "characteristicQuantificationCollection", "CharacteristicQuantification"
            ):
                name = f"{question} {_text(amount, 'label', 'value')}".strip()
                if (value := _text(amount, "value", "value")) and name != question:
                    yield Finding(name, "number", value, _text(amount, "ucumString", "value"))
            yield from _answers(entity)


def _codes(entity: Any) -> list[str]:
    names = (
        _text(code, "iso:displayName", "value") or _text(code, "displayName", "value") or _text(code, "code")
        for code in _all(entity, "typeCode")
    )
    return list(filter(None, names))


def _all(node: Any, *path: str) -> list[Any]:
    """Everything at this path, where any step may hold one thing or a list."""
    nodes = node if isinstance(node, list) else [node]
    for step in path:
        inner = (one[step] for one in nodes if isinstance(one, dict) and one.get(step) is not None)
        nodes = [one for found in inner for one in (found if isinstance(found, list) else [found])]
    return nodes


def _text(node: Any, *path: str) -> str:
    return next((cell_text(one).strip() for one in _all(node, *path) if not isinstance(one, dict | list)), "")
