"""Text in any encoding is read as it was written, or refused with the cause. It is never misread."""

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


def table(rater):
    return f"{HEADER}a,found,{rater},1,2026-03-04\r\na,found,r02,0,2026-03-04\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("setting", ["", '[sources.standard]\nencoding = "windows-1250"'])
def test_unicode_is_recognised_whatever_the_source_says(tmp_path, encoding, setting):
    for rater in ("Łukasz", "佐藤"):
        assert plain(read(tmp_path, table(rater).encode(encoding), setting), "rater")[0] == (rater,)


@pytest.mark.parametrize(("encoding", "rater"), NAMES.items())
def test_an_older_encoding_is_refused_until_it_is_named(tmp_path, encoding, rater):
    content = table(rater).encode(encoding)
    with pytest.raises(UserError, match=r"row 2, column 'rater'.*not in UTF-8.*--encoding"):
        read(tmp_path, content)
    assert plain(read(tmp_path, content, encoding=encoding), "rater")[0] == (rater,)
    assert plain(read(tmp_path, content, f'[sources.standard]\nencoding = "{encoding}"'), "rater")[0] == (
        rater,
    )


def test_an_accent_far_down_a_file_is_found(tmp_path):
    text = table("r01") + "a,found,r01,1,2026-03-04\n" * 10_000 + "a,found,José,1,2026-03-04\n"
    assert plain(read(tmp_path, text), "rater")[-1] == ("José",)
    with pytest.raises(UserError, match=r"row 10004.*not in UTF-8"):
        read(tmp_path, text.encode("cp1252"))


def test_only_the_headings_and_the_columns_that_are_read_need_to_be_readable(tmp_path):
    text = HEADER.replace("\n", ",comment\n") + "a,found,r01,1,2026-03-04,très flou\n"
    assert plain(read(tmp_path, text.encode("cp1252"))) == plain(read(tmp_path, text))
    with pytest.raises(UserError, match=r"row 1 has the heading.*not in UTF-8"):
        read(tmp_path, text.replace("comment", "Größe").encode("cp1252"))


def test_json_and_an_unknown_encoding_are_refused_with_the_cause(tmp_path):
    with pytest.raises(UserError, match="not in UTF-8"):
        read(tmp_path, '[{"item": "é"}]'.encode("cp1252"))
    with pytest.raises(UserError, match="no encoding is named 'windows'"):
        read(tmp_path, table("é"), encoding="windows")


def test_init_keeps_the_encoding_for_later_imports_and_agreement_takes_it(tmp_path):
    path = saved(tmp_path, table("Łukasz").encode("cp1250"))
    with pytest.raises(UserError, match="not in UTF-8"):
        start_study(tmp_path / "study", [path])
    start_study(tmp_path / "study", [path], encoding="windows-1250")
    with Study(tmp_path / "study") as study:
        study.import_labels(path)
        assert set(study.labels()["rater"]) == {"Łukasz", "r02"}
    assert read_ratings(path, scale="nominal", encoding="windows-1250").raters == ("Łukasz", "r02")
