"""`init`, with and without files."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.files import HEADER, plain, saved, workbook
from typer.testing import CliRunner

from qcmonitor.cli import app
from qcmonitor.config import parse_settings
from qcmonitor.errors import UserError
from qcmonitor.sources.labels import read_labels
from qcmonitor.study.drafting import start_study


@pytest.fixture
def draft(tmp_path):
    """Gives the drafted settings, and the files as they then read."""

    def drafted(**files):
        paths = [
            saved(tmp_path, one.to_csv(index=False) if isinstance(one, pd.DataFrame) else one, f"{name}.csv")
            for name, one in files.items()
        ]
        result = start_study(tmp_path / "study", paths)
        assert not result.refusals
        settings = parse_settings(result.path.read_text(encoding="utf-8"))
        return settings, [read_labels(path, settings) for path in result.files]

    return drafted


def test_a_plain_start_is_valid_marks_its_minimum_and_is_never_overwritten(tmp_path):
    text = start_study(tmp_path).path.read_text(encoding="utf-8")
    assert tomllib.loads(text)["audit"] == parse_settings(text).audit.descriptions
    assert parse_settings(text).tasks["finding"].minimum
    assert "REVIEW" in next(line for line in text.splitlines() if line.startswith("minimum"))
    with pytest.raises(UserError, match="already exists"):
        start_study(tmp_path)


@pytest.mark.parametrize(
    ("answers", "scale", "categories"),
    [
        ("0 1 1.0 NA", "nominal", "0 1"),
        ("0 0", "nominal", "0 1"),
        ("1 2 4", "ordinal", "1 2 3 4"),
        ("Severe None Mild", "ordinal", "None Mild Severe"),
        ("cat dog Cat cat owl", "nominal", "cat dog owl"),
        ("None None", "nominal", "None other"),
        ("3+ 0 1+", "ordinal", "0 1+ 3+"),
        ("2 4b 4a 3", "ordinal", "2 3 4a 4b"),
        ("12 30 41", "continuous", ""),
        ("7 1'234.5 2'000", "continuous", ""),
        ("1.5mm 2mm", "continuous", ""),
        ("1.5 2 3.5 4 5.5 unreadable", "continuous", ""),
        ("a|b b none", "multilabel", "a b"),
        ("a;b a b", "multilabel", "a b"),
    ],
)
def test_scales_are_guessed_from_answers(draft, answers, scale, categories):
    settings, _ = draft(
        reads=HEADER + "".join(f"{i},t,r01,{a},2026-03-04\n" for i, a in enumerate(answers.split()))
    )
    assert (settings.tasks["t"].scale, settings.tasks["t"].categories) == (scale, tuple(categories.split()))


def test_columns_are_guessed_and_an_item_takes_what_makes_it_unique(draft):
    rng = np.random.default_rng(0)
    frame = pd.MultiIndex.from_product(
        [["p1", "p2", "p3"], [1, 2], ["base", "wk6"], ["r01", "expert1", "model_v2"]],
        names=["Patient ID", "Lesion No", "Visit", "Reader"],
    ).to_frame(index=False)
    frame = frame.assign(
        **{"Read date": "14/03/2026", "Time": "09:30", "Size (mm)": rng.normal(20, 5, 36).round(1)}
    )
    settings, (file,) = draft(
        reads=frame.assign(nodule=rng.choice(["y", "n"], 36), probability=0.9, Comments="ok")
    )
    assert list(settings.tasks) == ["Size (mm)", "nodule"]
    assert plain(file, "item", "subject", "rater", "time")[0] == (
        "p1 / 1 / base",
        "p1",
        "r01",
        "2026-03-14T09:30:00",
    )
    assert file.labels["probability"].isna().all()
    assert (settings.raters.expert, settings.raters.algorithm) == (("expert1",), ("model_v2",))


@pytest.mark.parametrize(
    ("headings", "tasks", "raters"),
    [
        (["Rater A", "Rater B"], ["rating"], ["Rater A", "Rater B"]),
        (["kx", "zq"], ["rating"], ["kx", "zq"]),
        (["size_r1", "size_r2"], ["size"], ["r1", "r2"]),
        (["Size (Reader 1)", "Size (Reader 2)"], ["Size"], ["Reader 1", "Reader 2"]),
        (["Reader A size", "Reader B size"], ["size"], ["Reader A", "Reader B"]),
        (["kx_size", "zq_size", "kx_area", "zq_area"], ["size", "area"], ["kx", "zq"]),
    ],
)
def test_columns_that_agree_are_raters(draft, headings, tasks, raters):
    rng = np.random.default_rng(0)
    truth = rng.normal(20, 5, (2, 30))
    columns = {name: (truth[i // 2] + rng.normal(size=30)).round(1) for i, name in enumerate(headings)}
    settings, (file,) = draft(reads=pd.DataFrame({"image": range(30), **columns}))
    assert (list(settings.tasks), list(file.labels["rater"].unique())) == (tasks, raters)


def test_columns_that_do_not_agree_are_tasks_of_the_files_rater(draft):
    rng = np.random.default_rng(0)
    files = {
        rater: pd.DataFrame(rng.integers(2, size=(200, 2)), columns=["AF", "ST"]) for rater in ("r01", "r02")
    }
    settings, read = draft(**files)
    assert (list(settings.tasks), [file.labels["rater"][0] for file in read]) == (
        ["AF", "ST"],
        ["r01", "r02"],
    )


def crossed(*headings, names=("AB", "CD", "EF")):
    """Each name grades each of 12 items."""
    rows = [
        (f"s{i}", name, "2026-03-04 09:00", (i + (i == at)) % 3)
        for at, name in enumerate(names)
        for i in range(12)
    ]
    return pd.DataFrame(rows, columns=headings)


@pytest.mark.parametrize(
    "headings",
    [
        ("Fallnummer", "Befunder", "Datum", "Grad"),
        ("Case #", "Name", "Scored on", "Fibrosis"),
        ("image_name", "annotator_email", "ts", "label"),
    ],
)
def test_columns_with_unknown_headings_are_told_by_what_they_hold(draft, headings):
    settings, (file,) = draft(reads=crossed(*headings))
    assert list(settings.tasks) == [headings[3]]
    assert plain(file)[13] == ("s1", headings[3], "CD", "2", "2026-03-04T09:00:00")


def test_a_patients_name_is_never_the_rater(draft, tmp_path):
    frame = crossed("Case", "Visit", "Date", "Grade")
    _, (file,) = draft(r01=frame.assign(Name="Secret " + frame["Case"]))
    assert "Secret" not in str(plain(file)) + (tmp_path / "study/study.toml").read_text(encoding="utf-8")


def test_files_that_repeat_the_same_items_are_the_raters(draft):
    frame = crossed("Case", "Joint", "Date", "erosion", names=("hip", "knee"))
    frame["narrowing"] = frame["erosion"]
    settings, files = draft(r01=frame, r02=frame)
    assert list(settings.tasks) == ["erosion", "narrowing"]
    assert [plain(file, "item", "rater")[0] for file in files] == [("s0 / hip", "r01"), ("s0 / hip", "r02")]


def test_a_models_column_and_a_column_of_tiers(draft):
    frame = crossed("case", "reader", "date", "grade")
    frame["role"] = np.where(frame["reader"] == "AB", "Expert", "Researcher")
    settings, (file,) = draft(reads=frame.assign(ai_grade=2))
    assert (list(settings.tasks), settings.raters.algorithm) == (["grade"], ("ai",))
    assert plain(file, "rater", "value", "tier")[:2] == [("AB", "1", 3), ("ai", "2", 0)]


def test_three_tiers_side_by_side(draft):
    frame = crossed("image", "researcher", "date", "researcher_label", names=["AB"])
    frame.loc[6:, "researcher"] = "CD"
    answers = frame["researcher_label"]
    settings, (file,) = draft(with_gold=frame.assign(model_prediction=answers, ground_truth=answers))
    assert plain(file, "task", "rater")[:3] == [("label", name) for name in ("AB", "model", "ground_truth")]
    assert (settings.raters.algorithm, settings.raters.expert) == (("model",), ("ground_truth",))


def test_a_column_of_units_is_used(draft):
    _, (file,) = draft(
        reads="case,reader,measure,result,unit\na,r01,size,15.5,mm\nb,r01,size,9.5,mm\na,r02,size,1.5,cm\n"
    )
    assert file.labels["number"].tolist() == [15.5, 9.5, 15]


def test_sheets_that_repeat_the_same_reads_are_tasks(draft):
    frame = crossed("Case", "Reader", "Date", "Score")
    rows = [list(frame.columns), *frame.to_numpy().tolist()]
    settings, _ = draft(reads=workbook(Erosion=rows, Narrowing=rows))
    assert list(settings.tasks) == ["Erosion", "Narrowing"]


def test_raters_may_head_groups_of_columns(draft):
    text = "Knee study\nCase,Reader 1,,Reader 2,\n,Grade,Size,Grade,Size\nk1,1,2.5,2,3.5\n"
    _, (file,) = draft(reads=text)
    assert plain(file, "item", "task", "rater", "value") == [
        ("k1", "Grade", "Reader 1", "1"),
        ("k1", "Grade", "Reader 2", "2"),
        ("k1", "Size", "Reader 1", 2.5),
        ("k1", "Size", "Reader 2", 3.5),
    ]


def test_a_standard_file_may_have_remarks_for_a_task_and_other_uses_for_a_heading(draft):
    text = HEADER.replace("\n", ",purpose\n") + "a,grade,r01,1,2026-03-04,screening\n"
    _, (file,) = draft(reads=text + f"a,remark,r01,{'blurred ' * 20},2026-03-04,screening\n")
    assert (plain(file, "task", "purpose"), file.without_answer) == ([("grade", 0)], 1)


def test_the_order_of_dates_is_kept_for_later_files(draft, tmp_path):
    settings, _ = draft(reads=HEADER + "a,grade,r01,1,03/14/2026\n")
    later = read_labels(saved(tmp_path, HEADER + "b,grade,r01,1,04/03/2026\n"), settings)
    assert plain(later, "time") == [("2026-04-03T00:00:00",)]


@pytest.mark.parametrize(
    ("header", "row", "first"),
    [
        ("Pt ID,Reader,Date of Read,Size (mm)", "p{},{},14/03/2026,{}", ("p0", "2026-03-14T00:00:00")),
        (
            "Fall-Nr.,Befunder,Datum,Uhrzeit,Grad,Bemerkung",
            "f{},{},14.03.2026,9:15,{},gut",
            ("f0", "2026-03-14T09:15:00"),
        ),
        (
            "Image ID,Email Address,Timestamp,Grade,Any comments?",
            "i{},{},3/14/2026 9:15,{},ok",
            ("i0", "2026-03-14T09:15:00"),
        ),
        (
            "Case,Reader,Scan date,Reported,Grade",
            "c{},{},1-Jan-25,4-Mar-26,{}",
            ("c0", "2026-03-04T00:00:00"),
        ),
    ],
)
def test_logs_as_sites_keep_them(draft, header, row, first):
    rows = [row.format(item, rater, item % 3) for item in range(6) for rater in ("r01", "r02")]
    settings, (file,) = draft(log="\n".join([header, *rows, ""]))
    assert [task.unit for task in settings.tasks.values()] == ["mm" if "(mm)" in header else ""]
    assert plain(file, "item", "time", "rater")[:2] == [(*first, "r01"), (*first, "r02")]


def test_redcap_reads_with_a_dictionary(draft):
    data = "record_id,redcap_repeat_instrument,redcap_repeat_instance,"
    data += "alias,reader,grade,signs___1,signs___2,read_complete\n"
    data += "1,,,Secret,,,,,\n1,read,1,,r01,2,1,0,2\n1,read,2,,r02,1,0,0,2\n"
    dictionary = "field_name,field_type,select_choices_or_calculations,"
    dictionary += "text_validation_type_or_show_slider_number,identifier\n"
    dictionary += 'record_id,text,,,\nalias,dropdown,"a, A | b, B",,y\nreader,text,,,\n'
    dictionary += 'grade,radio,"1, Mild | 2, Severe, or worse",,\nsigns,checkbox,"1, Cavity | 2, Fat",,\n'
    _, (file,) = draft(data=data, dictionary=dictionary)
    assert plain(file, "item", "rater", "value") == [
        ("1", "r01", "Severe, or worse"),
        ("1", "r01", "Cavity"),
        ("1", "r02", "Mild"),
        ("1", "r02", "none"),
    ]


def test_sdtm_in_a_sas_transport_file(tmp_path):
    path = Path(__file__).with_name("simulated_tr.xpt")  # written by pyreadstat
    settings = parse_settings(start_study(tmp_path, [path]).path.read_text(encoding="utf-8"))
    assert plain(read_labels(path, settings), "item", "rater", "value", "time") == [
        ("s1 / 0 / T01", "INDEPENDENT ASSESSOR / RADIOLOGIST 1", 21, "2026-03-04T09:30:00"),
        ("s1 / 0 / T01", "INVESTIGATOR", 22.5, "2026-03-01T00:00:00"),
        ("s1 / 1.1 / T01", "INVESTIGATOR", 0, "2026-04-01T00:00:00"),
    ]


def test_a_files_text_cannot_become_a_setting(draft):
    odd = 'x"\ndatabase = "y\\\x7f'
    frame = pd.DataFrame({"item": "a", "rater": [odd, "r02"], odd: [odd, "b"]})
    settings, (file,) = draft(reads=frame)
    assert settings.database is None
    assert plain(file, "task", "rater", "value")[0] == (odd, odd, odd)


def test_what_only_a_person_can_settle_is_said(tmp_path):
    path = saved(tmp_path, "case,reader,date,size\na,r01,03/04/2026,2.5\na,r02,03/04/2026,3\n", "reads.csv")
    (refusal,) = start_study(tmp_path / "study", [path]).refusals
    assert 'date_order = "day-first"' in refusal
    assert "[sources.reads]" in refusal


def test_the_command_takes_several_files_after_one_from(tmp_path):
    files = [saved(tmp_path, f"{HEADER}a,{task},r01,1,2026-03-04\n", f"{task}.csv") for task in "tu"]
    done = CliRunner().invoke(app, ["init", str(tmp_path / "s"), "--from", *map(str, files)])
    assert done.exit_code == 0
    assert "2 tasks" in done.stdout
    assert list(parse_settings((tmp_path / "s/study.toml").read_text(encoding="utf-8")).tasks) == ["t", "u"]
