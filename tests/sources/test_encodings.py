"""Text in any usual encoding is read as it was written, or refused with the cause."""

import pytest
from support.files import HEADER, TASKS, plain, read, saved

from qcmonitor import Study
from qcmonitor.errors import UserError
from qcmonitor.sources.ratings import read_ratings
from qcmonitor.study.drafting import start_study

NAMES = {
    "windows-1252": "Hélène O’Brien",
    "latin-1": "Núñez",
    "mac-roman": "Françoise",
    "cp850": "Hélène",
    "windows-1250": "Łukasz Dvořák",
    "windows-1254": "Ayşe Çağlar",
    "windows-1251": "Кузнецов",
    "koi8-r": "Пётр",
    "windows-1253": "Νίκος",
    "shift_jis": "佐藤",
    "gbk": "王伟",
    "big5": "陳美玲",
    "cp949": "김민준",
}

UNDEFINED = "Šťastný"  # Windows-1252 has no letter for the byte of ť


def table(rater):
    return f"{HEADER}a,found,{rater},1,2026-03-04\r\na,found,r02,0,2026-03-04\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("setting", ["", '[sources.standard]\nencoding = "windows-1250"'])
def test_unicode_is_recognised_whatever_the_source_says(tmp_path, encoding, setting):
    for rater in ("Łukasz", "佐藤"):
        assert plain(read(tmp_path, table(rater).encode(encoding), setting), "rater")[0] == (rater,)


@pytest.mark.parametrize(("encoding", "rater"), NAMES.items())
def test_an_older_encoding_can_be_named(tmp_path, encoding, rater):
    content = table(rater).encode(encoding)
    assert plain(read(tmp_path, content, encoding=encoding), "rater")[0] == (rater,)
    assert plain(read(tmp_path, content, f'[sources.standard]\nencoding = "{encoding}"'), "rater")[0] == (
        rater,
    )


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.toml").write_text(f'{TASKS}\n[raters]\nexpert = ["dvořák"]\n', encoding="utf-8")
    with Study(tmp_path) as opened:
        yield opened


@pytest.mark.parametrize(
    "rater", ["José", "Núñez", "Søren", "João", "Müller", "Zoë", "O’Brien", "Hélène", "Jääskö", "5 µm"]
)
def test_a_western_name_saved_by_excel_needs_no_setting(study, rater):
    imported = study.import_labels(saved(study.folder, table(rater).encode("cp1252")))
    assert set(study.labels()["rater"]) == {rater, "r02"}
    assert "was read as windows-1252" in imported.notes[0]


@pytest.mark.parametrize("encoding", ["windows-1250", "windows-1254", "windows-1251", "gbk", "cp850"])
def test_a_name_that_looks_misread_is_refused_until_the_encoding_is_named(study, encoding):
    path = saved(study.folder, table(NAMES[encoding]).encode(encoding))
    with pytest.raises(UserError, match=r"row 2 has the rater .* looks misread.*--encoding"):
        study.import_labels(path)
    assert study.import_labels(path, encoding=encoding).notes == ()
    assert set(study.labels()["rater"]) == {NAMES[encoding], "r02"}


def test_a_declared_expert_is_not_misread_as_a_new_researcher(study):
    with pytest.raises(UserError, match="'Dvoøák', which may be 'Dvořák' misread"):
        study.import_labels(saved(study.folder, table("Dvořák").encode("cp1250")))


@pytest.mark.parametrize(("encoding", "item"), [("cp1250", "plíce-č1"), ("mac-roman", "lésion")])
def test_a_stored_item_is_not_misread_as_a_new_one(study, encoding, item):
    text = f"{HEADER}a,found,r01,1,2026-03-04\n{item},found,r01,1,2026-03-04\n"
    study.import_labels(saved(study.folder, text))
    with pytest.raises(UserError, match=f"row 3 has the item .* may be '{item}' misread"):
        study.import_labels(saved(study.folder, text.encode(encoding)))


def test_a_name_that_was_misread_before_is_refused_until_that_import_is_void(study):
    study.import_labels(saved(study.folder, table("Kovač").encode("cp1250")))
    path = saved(study.folder, table("Kovač"))
    with pytest.raises(UserError, match=r"row 2 has the rater 'Kovač', .* misread as 'Kovaè'. Void"):
        study.import_labels(path)
    study.void(1, reason="Wrong encoding", misread=True)
    assert study.import_labels(path).stored == 2


@pytest.mark.parametrize("rater", ["José", "Ünal", "O’Brien"])
def test_a_file_that_is_partly_in_utf8_is_refused(tmp_path, rater):
    content = table(rater).encode() + f"b,found,{rater},1,2026-03-04\r\n".encode("cp1252")
    with pytest.raises(UserError, match=r"row 2, column 'rater'.*partly in UTF-8"):
        read(tmp_path, content)
    with pytest.raises(UserError, match="partly in UTF-8"):
        read_ratings(saved(tmp_path, content), scale="nominal")


def test_a_name_that_the_study_has_is_not_doubted_again(study):
    path = saved(study.folder, table("Guðrún").encode("cp1252"))
    with pytest.raises(UserError, match="looks misread"):
        study.import_labels(path)
    study.import_labels(path, encoding="windows-1252")
    assert study.import_labels(path).known == 2


def test_init_says_which_encoding_it_assumed(tmp_path):
    text = f"{HEADER}a,found,r01,есть,2026-03-04\na,found,r02,нет,2026-03-04\n"
    (refusal,) = start_study(tmp_path / "study", [saved(tmp_path, text.encode("cp1251"))]).refusals
    assert "was read as windows-1252" in refusal


def test_the_names_in_json_are_checked_too(study):
    label = '{"item": "a", "task": "found", "rater": "Dvořák", "value": 1, "labelled_at": "2026-03-04"}'
    with pytest.raises(UserError, match="misread"):
        study.import_labels(saved(study.folder, f"[{label}]".encode("cp1250")))


def test_an_accent_far_down_a_file_is_found(tmp_path):
    text = table("r01") + "a,found,r01,1,2026-03-04\n" * 10_000 + "a,found,José,1,2026-03-04\n"
    assert plain(read(tmp_path, text), "rater")[-1] == ("José",)
    assert plain(read(tmp_path, text.encode("cp1252")), "rater")[-1] == ("José",)


def test_only_the_headings_and_the_columns_that_are_read_need_to_be_readable(tmp_path):
    text = HEADER.replace("\n", ",comment\n") + f"a,found,r01,1,2026-03-04,{UNDEFINED}\n"
    assert plain(read(tmp_path, text.encode("cp1250"))) == plain(read(tmp_path, text))
    with pytest.raises(UserError, match=r"row 1 has the heading.*not in UTF-8"):
        read(tmp_path, text.replace("comment", UNDEFINED).encode("cp1250"))


def test_json_and_an_unknown_encoding_are_refused_with_the_cause(tmp_path):
    with pytest.raises(UserError, match="not in UTF-8"):
        read(tmp_path, f'[{{"item": 1, "{UNDEFINED}": 1}}]'.encode("cp1250"))
    with pytest.raises(UserError, match="no encoding is named 'windows'"):
        read(tmp_path, table("é"), encoding="windows")


def test_init_keeps_the_encoding_for_later_imports_and_agreement_takes_it(tmp_path):
    path = saved(tmp_path, table("Łukasz").encode("cp1250"))
    start_study(tmp_path / "study", [path], encoding="windows-1250")
    with Study(tmp_path / "study") as study:
        study.import_labels(path)
        assert set(study.labels()["rater"]) == {"Łukasz", "r02"}
    assert read_ratings(path, scale="nominal", encoding="windows-1250").raters == ("Łukasz", "r02")
