"""A table gives the same labels however it was saved."""

import gzip
import hashlib
import io
import json
from dataclasses import replace
from datetime import datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from support.files import HEADER, plain, read, saved, settings, workbook

from qcmonitor.errors import UserError
from qcmonitor.sources.files import opened
from qcmonitor.sources.labels import labels_of, read_labels
from qcmonitor.sources.spreadsheet import write_csv

ROWS = [
    ["item", "task", "rater", "value", "labelled_at"],
    ["007", "grade", "José", "None", "2026-03-04 09:15:00"],
    ["007", "size", "Müller", "12.5", "2026-03-14 14:30:00"],
    ["008", "size", "Müller", "NA", "2026-03-14 14:31:00"],
    ["008", "grade", "José", "sévère", "2026-03-25 16:45:10"],
]
LABELS = [
    ("007", "grade", "José", "None", "2026-03-04T09:15:00"),
    ("007", "size", "Müller", 12.5, "2026-03-14T14:30:00"),
    ("008", "grade", "José", "sévère", "2026-03-25T16:45:10"),
]


def joined(separator=",", end="\n", cell="{}"):
    return "".join(separator.join(map(cell.format, row)) + end for row in ROWS)


CLEAN = joined()
CODED = "dictionary<values=string, indices=int32, ordered=0>[pyarrow]"
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
TYPED = [ROWS[0]] + [
    [*row[:3], 12.5 if row[3] == "12.5" else row[3], datetime.fromisoformat(row[4])] for row in ROWS[1:]
]
FORMS = {
    "tabs": joined("\t"),
    "bars": joined("|"),
    "semicolons": joined(";").replace("12.5", "12,5"),
    "excel's hint": "sep=;\r\n" + joined(";", "\r\n"),
    "old mac": joined(end="\r"),
    "quoted": joined(cell='"{}"'),
    "padded": joined(" , ", cell='"{}"'),
    "trailing separators": joined(end=",,\n"),
    "no last line end": CLEAN.rstrip(),
    "title": 'Reads, week 3\n"Exported by\nthe lab"\n\n' + CLEAN,
    "lines in a cell": CLEAN.replace("\n", ',"one,\n""two"""\n').replace('"one,\n""two"""', "note", 1),
    "footer": CLEAN + "\nEnd of report\n",
    "totals": CLEAN + "Total,,,12.5,\n",
    "units": CLEAN.replace("\n", "\n(id),,,,\n", 1),
    "blank rows": CLEAN.replace("\n", "\n\n,,,,\n"),
    "repeated header": CLEAN + HEADER,
    "headings": CLEAN.replace(HEADER, "Item ,TASK,Rater,Value,Labeled At\n"),
    "spellings": CLEAN.replace("sévère", " SE\u0301VÈRE\u00a0")
    .replace("size", "Size")
    .replace("12.5", "12.50 mm"),
    "wrapped identifiers": CLEAN.replace("007", '"=""007"""'),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": joined("\t", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json": json.dumps({"labels": RECORDS}),
    "json lines": "\n\n".join(map(json.dumps, RECORDS)),
    "parquet": pd.DataFrame(RECORDS).assign(labelled_at=lambda f: pd.to_datetime(f.labelled_at)).to_parquet(),
    "workbook": workbook(Notes=[["Read me"]], Reads=[["Week 3"], [], *TYPED]),
    "sheets that differ": workbook(One=TYPED[:3], Two=[[*TYPED[0], "checked"], *TYPED[3:]]),
    "sheets": workbook(One=TYPED[:3], Two=[row[::-1] for row in TYPED[:1] + TYPED[3:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_labels(tmp_path, form):
    file = read(tmp_path, FORMS[form])
    assert plain(file) == LABELS
    assert len(file.labels) + file.without_answer == file.rows


def test_the_frame_has_its_promised_types_and_the_hash_is_the_files(tmp_path):
    file = read(tmp_path, CLEAN)
    assert file.sha256 == hashlib.sha256(CLEAN.encode()).hexdigest()
    for labels in (file.labels, read(tmp_path, HEADER).labels):
        assert labels.dtypes.astype(str).to_dict() == (
            dict.fromkeys(["task", "rater", "answer"], "category")
            | dict.fromkeys(["item", "subject", "condition"], CODED)
            | dict.fromkeys(["tier", "purpose", "gold", "blind"], "int8")
            | {"row": "int64", "labelled_at": "int64", "number": "float64", "probability": "float64"}
        )


def test_a_dataframe_reads_like_its_file_and_is_hashed_by_content():
    frame = pd.DataFrame(TYPED[1:], columns=TYPED[0])
    file = read_labels(frame, settings())
    assert plain(file) == plain(read_labels(frame.set_index("item"), settings())) == LABELS
    assert file.sha256 == read_labels(frame.copy(), settings()).sha256
    assert file.sha256 != read_labels(frame.replace(12.5, 12.6), settings()).sha256


@pytest.mark.parametrize(
    ("form", "rows"),
    [
        ("title", [5, 6, 8]),
        ("blank rows", [4, 7, 13]),
        ("workbook", [4, 5, 7]),
        ("lines in a cell", [2, 3, 5]),
    ],
)
def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path, form, rows):
    assert read(tmp_path, FORMS[form]).labels["row"].tolist() == rows


def test_stray_quotation_marks_cannot_swallow_the_rows_between_them(tmp_path):
    rows = "".join(f"{item},found,r01,1,2026-03-04,{note}\n" for item, note in enumerate(['"x', "", '"y']))
    with pytest.raises(UserError, match="row 2 has a quotation mark"):
        read(tmp_path, HEADER.replace("\n", ",note\n") + rows)


def test_a_dataframes_times_keep_their_zone():
    frame = pd.DataFrame(TYPED[1:], columns=TYPED[0])
    frame["labelled_at"] = frame["labelled_at"].dt.tz_localize("UTC").dt.tz_convert("Asia/Kolkata")
    assert plain(read_labels(frame, settings(top='timezone = "Europe/Paris"'))) == LABELS


def test_optional_columns(tmp_path):
    text = HEADER.replace("\n", ",tier,subject,condition,probability,purpose,gold,reading,recorded_at\n")
    text += "a,found,r01,1.0,2026-03-04,Expert,p1,rest,25%,adjudication,TRUE,blind,x\n"
    text += "a,found,r02,0,2026-03-04,,NA,,,,,,x\nb,found,r02,0,2026-03-04,,,,1,routine,no,assisted,x\n"
    labels = read(tmp_path, text).labels
    assert labels[["tier", "purpose", "gold", "blind"]].to_numpy().tolist() == [
        [3, 2, 1, 1],
        [0, 0, -1, -1],
        [0, 1, 0, 0],
    ]
    assert labels["probability"].fillna(-1).tolist() == [0.25, -1, 1]
    assert labels["subject"].isna().tolist() == labels["condition"].isna().tolist() == [False, True, True]


def test_identifiers_stay_text(tmp_path):
    def items(*names):
        text = HEADER + "".join(f"{name},found,2.0,1,2026-03-04\n" for name in names)
        return [item for item, rater in plain(read(tmp_path, text), "item", "rater") if rater == "2.0"]

    assert items("007", "7", "7.0", "1e3", "NA") == ["007", "7", "7.0", "1e3", "NA"]
    assert items("1.0", "1.10", "1.1") == ["1.0", "1.10", "1.1"]
    assert items("1.0") == ["1.0"]


def test_a_standard_file_reads_alike_whole_and_row_by_row(tmp_path):
    rows = [
        "1.0,size,NA,1.200,2026-03-29 01:30,None,None\n",
        "1.1,size,None,12.345,2026-10-25 01:30,Mean,rest\n",
        "None,grade,Mean,None,1960-01-01,007,rest\n",
        "Total,size,SD,1200,2205-01-01,Total,None\n",
    ]

    def labels(lines):
        text = HEADER.replace("\n", ",subject,condition\n") + "".join(lines)
        file = read(tmp_path, text, top='timezone = "Europe/London"')
        return plain(file, "item", "rater", "value", "subject", "condition", "time")

    assert labels(rows) == [label for row in rows for label in labels([row])]
    assert [label[:5] for label in labels(rows)] == [
        ("1.0", "NA", 1.2, "None", "None"),
        ("1.1", "None", 12.345, "Mean", "rest"),
        ("None", "Mean", "None", "007", "rest"),
        ("Total", "SD", 1200, "Total", "None"),
    ]


@pytest.mark.parametrize("last", ["SD,2,3.5,2026-03-04", "SD,1,4,"])
def test_a_rater_with_the_initials_of_a_summary_keeps_their_row(tmp_path, last):
    text = f"rater,item,size,labelled_at\n{'r01' if '2026' in last else 'SD'},0,2,2026-03-04\n{last}\n"
    assert read(tmp_path, text, labelled_at="2026-03-04").labels["rater"].tolist()[-1:] == ["SD"]
    assert len(read(tmp_path, text, labelled_at="2026-03-04").labels) == 2


def test_a_rater_is_one_person_in_any_letter_case(tmp_path):
    text = HEADER + "".join(
        f"{i},found,{rater},1,2026-03-04\n" for i, rater in enumerate(["R01", "r01", "r01", "E1"])
    )
    file = read(tmp_path, text, '[raters]\nexpert = ["e1"]')
    assert file.labels["rater"].tolist() == ["r01", "r01", "r01", "e1"]


def test_masks_are_found_from_the_tables_folder(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/a#1.png").touch()
    text = HEADER + "a,outline,r01,m\\a#1.png,2026-03-04\nb,outline,r01,m/a#1.png#liver,2026-03-04\n"
    mask = (tmp_path / "m/a#1.png").resolve()
    assert read(tmp_path, text).labels["answer"].tolist() == [f"{mask}", f"{mask}#liver"]


@pytest.mark.parametrize("path", ["../outside.png", "link.png", "{folder}/outside.png"])
def test_a_confined_file_reaches_no_mask_outside_its_folder(tmp_path, path):
    outside, inside = saved(tmp_path, "x", "outside.png"), saved(tmp_path, "x", "masks/inside.png")
    inside.with_name("link.png").symlink_to(outside)
    rows = f"a,outline,r01,inside.png,2026-03-04\nb,outline,r01,{path.format(folder=tmp_path)},2026-03-04\n"
    with opened(saved(tmp_path, HEADER + rows, "masks/labels.csv")) as file:
        assert len(labels_of(file, settings()).labels) == 2
        with pytest.raises(UserError, match=r"^row 3.*no such mask file"):
            labels_of(replace(file, confined=True), settings())


GOOD = "a,found,r01,1,2026-03-04\n"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "b,grade,r01,mildd,2026-03-04\n" * 3,
            r"row 3, column 'value' holds 'mildd'.*'mild'\?.*2 more.*row 4; row 5",
        ),
        ("b,sise,r01,1,2026-03-04\n", r"row 3, column 'task' holds 'sise'.*'size'\?"),
        ("b,size,r01,inf,2026-03-04\n", "row 3.*'inf'.*not a number"),
        ("b,size,r01,1e999,2026-03-04\n", "row 3.*no measurement is this large"),
        ("b,size,r01,2 cm,2026-03-04\n", "row 3.*'2 cm'.*unit, mm"),
        ("b,outline,r01,gone.png,2026-03-04\n", "row 3.*no such mask file"),
        (",found,r01,1,2026-03-04\n", "row 3, column 'item' is empty"),
        ("b,found,,1,2026-03-04\n", "row 3, column 'rater' is empty.*--rater"),
        ("b,found,r01,1,\n", "row 3, column 'labelled_at' is empty.*--labelled-at"),
        ("b,found,x9,1,2026-03-04\n", r"row 3, column 'rater' holds 'x9'.*\[raters\]"),
        ("1.23457E+11,found,r01,1,2026-03-04\n", "row 3.*rounded this identifier"),
        ("#REF!,found,r01,1,2026-03-04\n", "row 3.*spreadsheet's error"),
        ("b,size,r01,1,5,2026-03-04\n", "row 3 has 6 cells, but the header has 5"),
        ('b,found,r01,1,"2026-03-04\n' + GOOD, "row 3 has a quotation mark"),
        ("b,size,r01,1", "row 3 stops after 4 of 5 cells"),
    ],
)
def test_a_bad_row_refuses_the_file_with_its_place_and_remedy(tmp_path, rows, message):
    with pytest.raises(UserError, match=f"^labels.csv: {message}"):
        read(tmp_path, HEADER + GOOD + rows, '[raters]\nresearcher = ["r*"]')


@pytest.mark.parametrize(
    ("column", "text"), [("probability", "0"), ("probability", "1.5"), ("tier", "boss"), ("subject", "p\0")]
)
def test_a_bad_optional_cell_refuses_the_file(column, text):
    frame = pd.DataFrame(RECORDS[:1]).assign(**{column: text})
    with pytest.raises(UserError, match=f"row 1, column '{column}' holds"):
        read_labels(frame, settings())


def test_two_different_columns_of_one_name_are_refused(tmp_path):
    with pytest.raises(UserError, match="columns 4 and 6 are all headed 'value'"):
        read(tmp_path, HEADER.replace("\n", ",value\n") + GOOD.replace("\n", ",0\n"))


def test_written_csv_guards_text_but_never_numbers():
    times = pd.to_datetime(["2026-07-01 12:00:00.5", None]).tz_localize("Europe/London")
    frame = pd.DataFrame({"=h": ["=1+1", "-3"], "b": ["'x", "a;=b"], "n": [-1.5, None], "t": times})
    text = io.StringIO()
    write_csv(frame, text)
    assert text.getvalue() == "'=h,b,n,t\n'=1+1,'x,-1.5,2026-07-01T12:00:00.500000+01:00\n-3,\"a;=b\",,\n"


@examples(max_examples=20)
@given(
    st.lists(
        st.text("'=+-@\",; \t\nab1é", min_size=1, max_size=6).filter(lambda t: t == t.strip()), min_size=1
    )
)
def test_written_csv_reads_back_exactly(tmp_path_factory, items):
    path = tmp_path_factory.getbasetemp() / "export.csv"
    frame = pd.DataFrame({"item": items, "task": "size", "rater": "r01", "value": -0.1 - 0.2})
    write_csv(frame.assign(labelled_at=pd.Timestamp("2026-03-04 09:00:00.000001Z")), path)
    expected = [(item, -0.1 - 0.2, "2026-03-04T09:00:00.000001") for item in items]
    assert plain(read_labels(path, settings()), "item", "value", "time") == expected
