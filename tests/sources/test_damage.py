"""Damaged and outsize files get a message, never a crash, and leave the study as it was."""

import gzip
import io
import json
import random
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from support.files import (
    AIM_XML,
    HEADER,
    TASKS,
    annotation,
    choice,
    dicom_report,
    read,
    read_hook,
    region,
    saved,
    settings,
    studio_task,
    workbook,
)

from qcmonitor.errors import UserError
from qcmonitor.sources import limits
from qcmonitor.sources.labels import read_labels
from qcmonitor.sources.ratings import read_ratings
from qcmonitor.study.drafting import start_study

pytest.importorskip("pydicom")

TRIES = 16
ROWS = [
    HEADER.strip().split(","),
    ["a", "size", "r01", "1,5", "14/03/2026 9:30 CET"],
    ["a", "size", "r02", "2", "2026-03-04"],
]
FRAME = pd.DataFrame(ROWS[1:], columns=ROWS[0])
# 16 values of 8 bits, run lengths of 3, 4, 8 and 16 bits, and one run of sixteen 255s.
BRUSH = list(int(f"{16:032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}101{15:04b}{255:08b}0000", 2).to_bytes(9))
STUDIO = studio_task(
    1,
    annotation(1, {"id": 1}, choice("found", "1"), region("brush", (2, 2), rle=BRUSH), ground_truth=True),
    annotation(2, 2, region("rectangle", x=1, y=2, width=30, height=40), updated_at="2026-04-04T09:00:00Z"),
    predictions=[{"id": 1, "created_at": "2026-03-01T09:00:00Z", "result": [choice("signs", "fat")]}],
)
SDTM = """[sources.tr]
item = "USUBJID"
rater = "TREVAL"
labelled_at = "TRDTC"
tasks = { size = "TRSTRESC" }"""
SOUND = {
    "a.csv": FRAME.to_csv(index=False).encode(),
    "a.csv.gz": gzip.compress(FRAME.to_csv(index=False).encode(), mtime=0),
    "a.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "a.parquet": FRAME.to_parquet(),
    "a.xlsx": workbook(Reads=ROWS),
    "a.json": json.dumps([STUDIO]).encode(),
    "a.xpt": Path(__file__).with_name("simulated_tr.xpt").read_bytes(),
    "a.xml": AIM_XML.encode(),
    "a.dcm": dicom_report("r01", "13", "mm"),
}


def damaged(content, rng):
    start = rng.randrange(len(content))
    stop = start + rng.choice([1, 1, 4, 40])
    junk = rng.choice(
        [b"", b'"', b"\n", b",", b"\0", b"[", b"9" * 30, b"\xff\xfe", rng.randbytes(stop - start)]
    )
    return content[:start] + junk + (content[stop:] if rng.random() < 0.8 else b"")


def mangled(node, rng):
    """Valid JSON in which one value is of the wrong kind."""
    if not isinstance(node, dict | list) or not node or rng.random() < 0.1:
        return rng.choice([None, [], {}, "", "x", -1, 1e300, True, [[None]], [{}], {"id": []}])
    key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
    copy = node.copy()
    copy[key] = mangled(node[key], rng)
    return copy


def refused(work, *arguments, **options):
    try:
        work(*arguments, **options)
    except UserError:
        return True
    return False


@pytest.mark.parametrize("name", SOUND)
def test_a_damaged_file_is_read_or_refused_and_a_refusal_changes_nothing(tmp_path, new_study, name):
    rng = random.Random(name)
    with new_study(TASKS + SDTM) as study:
        assert study.import_labels(saved(tmp_path, SOUND[name], name)).stored
        before, refusals = study.labels(), 0
        for attempt in range(TRIES):
            path = saved(tmp_path, damaged(SOUND[name], rng), name)
            refused(read_ratings, path, scale="continuous", wide=attempt % 2)
            if attempt % 2:
                refused(start_study, tmp_path / f"draft{attempt}", [path])
            if refused(read_labels, path, study.settings):
                assert refused(study.import_labels, path)
                refusals += 1
        assert refusals
        assert len(study.imports()) == 1
        pd.testing.assert_frame_equal(study.labels(), before)


@pytest.mark.slow
def test_label_studio_with_values_of_the_wrong_kind():
    rng, given = random.Random(0), settings()
    outcomes = {refused(read_hook, mangled(STUDIO, rng), given) for _ in range(6 * TRIES)}
    assert outcomes == {True, False}


def edited_workbook(old, new):
    source, file = zipfile.ZipFile(io.BytesIO(SOUND["a.xlsx"])), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


LAUGHS = '<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "ha"><!ENTITY c "&b;&b;">]><a>&c;</a>'
OUTSIZE = {
    "deep json": ("[" * 100_000, "nested more than 100"),
    "deep xml": ("<a>" * 200 + "</a>" * 200, "nested more than 100"),
    "entities": (LAUGHS, "DOCTYPE or entities"),
    "long number": ('[{"item": ' + "9" * 5000 + "}]", "far too long"),
    "wide": ("a," * 6000, "6,001 columns"),
    "sparse": (",".join(f"c{n}" for n in range(4000)) + "\nx" * 20_000, "cells, and the limit"),
    "gzip": (gzip.compress(b"a" * 2_000_000), "expands to more than"),
    "workbook": (
        edited_workbook(b"</sheetData>", b" " * 2_000_000 + b"</sheetData>"),
        "expands to more than",
    ),
    "far cell": (edited_workbook(b'r="E3"', b'r="ZZ1000000"'), "cells, and the limit"),
    "parquet": (pd.DataFrame({"item": ["a" * 2000] * 1000}).to_parquet(), "expands to more than"),
    "file": (b"a" * 3_000_001, "limit for its format is 3 MB"),
    "name": (HEADER + "a" * 1001 + ",found,r01,1,2026-03-04\n", "1,000 bytes at most"),
    "image": ([studio_task(1, annotation(1, 1, region("polygon", (10**6, 10**6), points=[])))], "pixels"),
    "picture": (b"\xff\xd8\xff\xe0" + bytes(range(256)), "not text"),
}


@pytest.mark.parametrize("kind", OUTSIZE)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 1_000_000)
    monkeypatch.setattr(limits, "FILE_BYTES", 3_000_000)
    content, message = OUTSIZE[kind]
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_brackets_inside_text_are_not_nesting(tmp_path):
    record = dict(zip(ROWS[0], ROWS[2], strict=True)) | {"note": '\\"' + "[" * 500}
    assert len(read(tmp_path, [record]).labels) == 1
