"""The README's and the tutorial's commands work as they are written."""

import os
import shlex
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from qcmonitor import Study
from qcmonitor.cli import app


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def follow(tokens, *, files, before=lambda words: None):
    """Do what a page's code blocks say, and return what was printed. `files` names those to be saved."""
    printed = []
    for block in (token for token in tokens if token.type == "fence"):
        if block.info in files:
            Path(files[block.info]).write_text(block.content, encoding="utf-8")
        elif block.info == "python":
            exec(block.content, {})
        elif block.info == "sh":
            for words in (shlex.split(line, comments=True) for line in block.content.splitlines()):
                if words[:1] == ["cd"]:
                    os.chdir(words[1])
                elif words[:1] == ["qcmonitor"]:
                    before(words)
                    done = CliRunner().invoke(app, words[1:], catch_exceptions=False)
                    assert done.exit_code == 0, (words, done.output)
                    printed.append(done.output)
    return "".join(printed)


def test_the_readme(parse):
    assert "6 labels stored" in follow(parse("README.md"), files={"csv": "labels.csv"})
    assert Path("my-study/reports/index.html").exists()


def sit_the_test(words):
    """As the tutorial asks of its reader."""
    if words[-1].endswith("answers.csv"):
        gold = pd.read_csv("../grades.csv").query("tier == 'expert'").groupby("item")["value"].first()
        sheet = pd.read_csv(words[-1])
        sheet.assign(value=sheet["item"].map(gold)).to_csv(words[-1], index=False)


@pytest.mark.slow
def test_the_tutorial(parse):
    printed = follow(parse("docs/tutorial.md"), files={"toml": "study.toml"}, before=sit_the_test)
    assert "New alert 1: r03 has given higher grades" in printed
    assert "r03 passed the test on grade" in printed
    with Study() as study:
        assert [(a.rater, a.state) for a in study.alert_records(include_ended=True)] == [("r03", "closed")]
        assert [(pack.id, pack.state) for pack in study.packs()] == [(1, "passed")]
    assert Path("../for-sponsor/index.html").exists()
