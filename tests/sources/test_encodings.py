"""Text in any usual encoding is read as it was written, or refused with the cause."""

import pytest
from support.files import HEADER, plain, read, saved

from qcmonitor import Study
from qcmonitor.errors import UserError
from qcmonitor.sources.ratings import read_ratings
from qcmonitor.study.drafting import start_study

NAMES = {
    "windows-1252": "Hélène O’Brien",
    "latin-1": "Núñez",
    "mac-roman": "Françoise",
    "cp850": "Müller",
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

IN_DOUBT = "Doğan"  # or Doðan, as Windows-1252 has it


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


@pytest.mark.parametrize(
    "rater", ["José", "Núñez", "Søren", "João", "Müller", "Zoë", "O’Brien", "Niccolò", "5 µm"]
)
def test_a_western_name_saved_by_excel_needs_no_setting(tmp_path, rater):
    assert plain(read(tmp_path, table(rater).encode("cp1252")), "rater")[0] == (rater,)


@pytest.mark.parametrize(
    "encoding", ["mac-roman", "windows-1250", "windows-1251", "windows-1253", "shift_jis"]
)
def test_another_code_page_is_recognised_and_named_in_a_note(tmp_path, encoding):
    found = read(tmp_path, table(NAMES[encoding]).encode(encoding))
    assert plain(found, "rater")[0] == (NAMES[encoding],)
    assert "was read as" in found.notes[0]


def test_a_code_page_that_is_in_doubt_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"row 2, column 'rater'.*not in UTF-8.*--encoding"):
        read(tmp_path, table(IN_DOUBT).encode("cp1254"))


def test_a_file_that_is_partly_in_utf8_is_refused(tmp_path):
    content = table("José").encode() + "b,found,José,1,2026-03-04\r\n".encode("cp1252")
    with pytest.raises(UserError, match="not in UTF-8"):
        read(tmp_path, content)


def test_an_accent_far_down_a_file_is_found(tmp_path):
    text = table("r01") + "a,found,r01,1,2026-03-04\n" * 10_000 + "a,found,José,1,2026-03-04\n"
    assert plain(read(tmp_path, text), "rater")[-1] == ("José",)
    assert plain(read(tmp_path, text.encode("cp1252")), "rater")[-1] == ("José",)


def test_only_the_headings_and_the_columns_that_are_read_need_to_be_readable(tmp_path):
    text = HEADER.replace("\n", ",comment\n") + f"a,found,r01,1,2026-03-04,{IN_DOUBT}\n"
    assert plain(read(tmp_path, text.encode("cp1254"))) == plain(read(tmp_path, text))
    with pytest.raises(UserError, match=r"row 1 has the heading.*not in UTF-8"):
        read(tmp_path, text.replace("comment", IN_DOUBT).encode("cp1254"))


def test_json_and_an_unknown_encoding_are_refused_with_the_cause(tmp_path):
    with pytest.raises(UserError, match="not in UTF-8"):
        read(tmp_path, f'[{{"item": 1, "{IN_DOUBT}": 1}}]'.encode("cp1254"))
    with pytest.raises(UserError, match="no encoding is named 'windows'"):
        read(tmp_path, table("é"), encoding="windows")


def test_init_keeps_the_encoding_for_later_imports_and_agreement_takes_it(tmp_path):
    path = saved(tmp_path, table("Łukasz").encode("cp1250"))
    start_study(tmp_path / "study", [path], encoding="windows-1250")
    with Study(tmp_path / "study") as study:
        study.import_labels(path)
        assert set(study.labels()["rater"]) == {"Łukasz", "r02"}
    assert read_ratings(path, scale="nominal", encoding="windows-1250").raters == ("Łukasz", "r02")
