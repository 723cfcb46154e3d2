"""JSON, JSON Lines and XML, parsed within limits."""

import json
import re
from collections.abc import Mapping
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
lazy from defusedxml import DefusedXmlException, ElementTree

from qcmonitor.errors import UserError
from qcmonitor.sources import limits
from qcmonitor.sources.decoding import Text
from qcmonitor.sources.tables.table import Table, table_of_records

_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_TOO_DEEP = f"it is nested more than {limits.NESTING} levels deep, as no export of labels is. Check the file."


def parse_json(content: Text) -> tuple[Any, list[int] | None]:
    """The document. For JSON Lines, a list of its records and their line numbers."""
    if len(content.utf8) > limits.DOCUMENT_BYTES:
        raise limits.too_large(len(content.utf8), limits.DOCUMENT_BYTES)
    if content.has_unreadable_bytes:
        raise UserError("it is not in UTF-8, as JSON should be. Save it so, or name its --encoding.")
    _check_nesting(content.utf8)
    text = content.utf8.decode()
    try:
        return json.loads(text), None
    except ValueError as error:
        if getattr(error, "msg", "") != "Extra data":
            raise _invalid(error, getattr(error, "lineno", 1)) from None
    records, numbers = [], []
    for number, line in enumerate(re.split("\r\n?|\n", text), 1):
        if line.strip():
            try:
                records.append(json.loads(line))
            except ValueError as error:
                raise _invalid(error, number) from None
            numbers.append(number)
    return records, numbers


def read_records(document: Any, lines: list[int] | None) -> Table:
    """A list of objects is a table, in which `a.b` heads the key b of the object under a."""
    if isinstance(document, dict):
        lists = [inner for inner in document.values() if _is_records(inner) and inner]
        if {"images", "annotations", "categories"} <= document.keys():
            raise UserError("it is in the COCO format, which names no rater or time and cannot be imported.")
        document = lists[0] if len(lists) == 1 else [document]
    if not _is_records(document):
        raise UserError('it is JSON, but not a list of objects such as {"item": "a1", "rater": "r01", ...}.')
    records = [flattened(record) if dict in map(type, record.values()) else record for record in document]
    if lines is None or len(lines) != len(records):
        return table_of_records(records, unit="record").without_blank_rows()
    return table_of_records(records, unit="line", rows=np.array(lines)).without_blank_rows()


def flattened(record: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in record.items():
        flat.update(flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


def parse_xml(content: bytes) -> dict[str, Any]:
    """In the shape that JSON would have: attributes as text, and children in a list under their name."""
    if len(content) > limits.XML_BYTES:
        raise limits.too_large(len(content), limits.XML_BYTES)
    try:
        root = ElementTree.fromstring(content, forbid_dtd=True)
    except DefusedXmlException:
        raise UserError("its XML declares a DOCTYPE or entities, which are not read. Remove them.") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise UserError(f"it is not valid XML ({error}). It may be cut short; export it again.") from None
    return {_local(root.tag): _as_json(root, 1)}


def _as_json(element: Element, depth: int) -> dict[str, Any]:
    if depth > limits.NESTING:
        raise UserError(_TOO_DEEP)
    children: dict[str, list[Any]] = {}
    for child in element:
        children.setdefault(_local(child.tag), []).append(_as_json(child, depth + 1))
    return {**element.attrib, **children}


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _is_records(document: Any) -> bool:
    return isinstance(document, list) and all(isinstance(record, dict) for record in document)


def _check_nesting(utf8: bytes) -> None:
    unescaped = utf8.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    depth, in_string = 0, False
    for start in range(0, len(marks), 1 << 22):
        part = marks[start : start + (1 << 22)]
        quoted = np.logical_xor.accumulate(part == ord('"')) ^ in_string
        brackets = part[~quoted & (part != ord('"'))]
        depths = depth + np.cumsum(np.where((brackets == ord("[")) | (brackets == ord("{")), 1, -1))
        if depths.max(initial=0) > limits.NESTING:
            raise UserError(_TOO_DEEP)
        depth, in_string = int(depths[-1]) if len(depths) else depth, bool(quoted[-1])


def _invalid(error: ValueError, line: int) -> UserError:
    fault = f"{error.msg}, at character {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return UserError(
        f"line {line} is not valid JSON ({fault or 'a number is far too long'}). "
        "If the file is cut short, copy or export it again."
    )
