import json
import re

import numpy as np
import pandas as pd
import pytest
from sqlalchemy import update
from support.histories import edit_settings, sheet, trial
from support.studies import SETTINGS, Clock, at, labels
from typer.testing import CliRunner

from qcmonitor import UserError
from qcmonitor.audit import selftest
from qcmonitor.cli import app
from qcmonitor.monitor.answers import listing
from qcmonitor.store.results import computed
from qcmonitor.study.selftest import selftest as qualify

pytestmark = pytest.mark.usefixtures("without_plots")

GRADE = '[tasks.grade]\nscale = "ordinal"\ncategories = ["low", "mid", "high"]\nreading = "blind"\n'


def words(issued):
    page = re.sub(r"<style>.*?</style>", "", issued.report.page.read_text(encoding="utf-8"), flags=re.S)
    return " ".join(re.sub(r"<[^>]+>", " ", page).split())


def test_the_figures_can_be_recomputed_from_the_bundle(new_study):
    import pingouin
    from sklearn.metrics import cohen_kappa_score

    study, rng = new_study(GRADE + SETTINGS), np.random.default_rng(3)
    grade, order = rng.integers(3, size=90), ["low", "mid", "high"]
    study.import_labels(trial())
    for rater in ("r01", "r02", "e1"):
        given = np.clip(grade + rng.choice([-1, 0, 0, 0, 1], 90), 0, 2)
        study.import_labels(labels(rater, np.array(order)[given], task="grade"))
    drawn = study.sample("expert", 25, seed=2, tasks=["finding"]).worklist
    study.import_labels(
        labels("e1", ["pos", "neg", "neg", "neg", "pos"] * 5, day=5).assign(item=drawn["item"].tolist())
    )
    issued = study.audit()
    pairs, figures, stored = (sheet(issued, name) for name in ("pairs", "reliability", "labels"))
    assert pairs["weight"].nunique() > 1

    for row in figures.itertuples():
        own = pairs[(pairs.task == row.task) & (pairs.tier == row.tier) & (pairs.reference == row.reference)]
        own = own if pd.isna(row.rater) else own[own.rater == row.rater]
        if row.task == "size":
            long = (
                own[["value", "reference_value"]].astype(float).reset_index().melt("index", value_name="size")
            )
            table = pingouin.intraclass_corr(long, "index", "variable", "size").set_index("Type")
            expected = table.loc[table.index.isin(["ICC2", "ICC(A,1)"]), "ICC"].item()
        else:
            scale = {"labels": order, "weights": "quadratic"} if row.task == "grade" else {}
            expected = cohen_kappa_score(own.value, own.reference_value, sample_weight=own.weight, **scale)
        assert (row.pairs, row.estimate) == (len(own), pytest.approx(expected, abs=1e-9))
        if pd.isna(row.rater) and row.reference == "expert":
            assert f"{expected:.2f}" in words(issued).split("Findings, by section")[0]

    # The pairs themselves follow from the labels.
    joined = stored.merge(stored[stored.tier == "expert"], on=["task", "item"]).query("tier_x != 'expert'")
    from_labels = joined[["task", "item", "rater_x", "value_x", "value_y"]]
    from_pairs = pairs.query("reference == 'expert'")[["task", "item", "rater", "value", "reference_value"]]
    assert sorted(from_labels.to_numpy().tolist()) == sorted(from_pairs.to_numpy().tolist())
    assert sheet(issued, "draws").loc[0, ["drawn", "read", "repeated"]].tolist() == [25, 25, True]


@pytest.mark.slow
def test_large_tables_are_sorted_by_pseudonym_and_do_not_depend_on_their_blocks(new_study, monkeypatch):
    study = new_study()
    study.import_labels(trial(items=12).assign(labelled_at=lambda given: given["labelled_at"].dt.floor("D")))
    study.correct(task="size", item="i1", rater="r01", value=3.5, reason="slip")

    def written(name):
        issued = study.audit()
        study.export_labels(exported := study.folder / name)
        return sheet(issued, "labels"), sheet(issued, "pairs"), pd.read_csv(exported)

    stored, pairs, _ = whole = written("whole.csv")
    monkeypatch.setattr(listing, "_BLOCK", 17)
    for one, other in zip(whole, written("blocks.csv"), strict=True):
        pd.testing.assert_frame_equal(one, other)
    for table, groups, order in [
        (stored, ["task"], ["labelled_at", "item", "rater"]),
        (pairs, ["task", "reference"], ["rater", "labelled_at", "item"]),
    ]:
        assert all(part.equals(part.sort_values(order)) for _, part in table.groupby(groups))
    assert set(stored["item"]) == {study.pseudonyms().code(f"i{n}") for n in range(12)}


@pytest.mark.slow
def test_as_of_gives_the_same_files_whatever_came_later(new_study_on_each):
    study = new_study_on_each(clock=(clock := Clock(2)))
    study.import_labels(trial())
    study.run(report=False)
    study.sample("expert", 10, seed=1)
    clock.day = 3
    first = study.audit(as_of=at(2.5))

    clock.day = 5
    study.import_labels(labels("e2", ["pos"] * 120, day=1))
    study.correct(task="size", item="i1", rater="e1", value=99, reason="slip")
    study.close_alert(study.alert_records()[0].id, cause="tired")
    study.void(1, reason="all wrong")
    study.record_qualification("r01", task="size", evidence="course", at=at(0))
    edit_settings(study, "minimum = 0.6", "minimum = 0.1")
    edit_settings(study, "[raters]", f'{GRADE}[aliases]\nr01 = ["r02"]\n[raters]')
    edit_settings(study, "[raters]", '[audit]\nrationale = "Written afterwards"\n[raters]')
    study.import_labels(labels("r09", ["low"], task="grade"))
    study.run(report=False)
    with study.database.writing() as connection:
        connection.execute(update(computed).values(results="not even JSON"))
    again = study.audit(as_of=at(2.5))

    files = [json.loads((one.report.folder / "manifest.json").read_text())["files"] for one in (first, again)]
    assert [name for name in files[0] if files[0][name] != files[1][name]] == ["index.html"]
    assert first.conclusion == again.conclusion == "Labelling quality needs attention: 1 alert is still open."
    assert words(first).split("Findings, by")[1].split("10. Methods and software References")[0] in words(
        again
    )
    assert "Written afterwards" not in words(again)
    assert len(sheet(again, "labels")) == len(trial())


def test_a_period_keeps_to_the_raters_time_and_uses_gold_from_outside_it(new_study):
    study = new_study('timezone = "Asia/Tokyo"\n' + SETTINGS)
    study.import_labels(labels("r01", ["pos", "neg"] * 20, day=0))
    study.import_labels(labels("r01", ["pos", "pos"] * 10, day=10, first_item=40))
    study.import_labels(labels("r02", ["pos"], day=10.7))  # the next day in Tokyo
    study.import_labels(labels("e1", ["pos", "neg"] * 30, day=40))
    issued = study.audit(start="2026-01-15", end="2026-01-15")
    figures = sheet(issued, "reliability")
    assert figures[["reference", "pairs", "estimate"]].to_numpy().tolist() == [["expert", 20, 0]] * 2
    assert sheet(issued, "labels")["in_period"].value_counts().to_dict() == {True: 20, False: 20}
    with pytest.raises(UserError, match="ends before it starts"):
        study.audit(start="2026-02-01", end="2026-01-01")
    with pytest.raises(UserError, match="is not a time"):
        study.audit(as_of="last week")


@pytest.mark.slow
def test_the_next_report_lists_what_was_restated_and_not_what_is_new(new_study):
    study = new_study()
    study.import_labels(trial())
    first = study.audit()
    study.import_labels(trial(seed=1, day=30, first_item=500))
    assert sheet(study.audit(), "restated").empty

    study.correct(task="size", item="i1", rater="e1", value=99, reason="slip")
    study.import_labels(labels("e1", ["pos"], day=90))
    third = study.audit()
    restated = sheet(third, "restated").set_index("task")
    assert set(restated["reference"]) == {"expert"}
    assert (restated.loc["finding", "pairs"] > restated.loc["finding", "earlier_pairs"]).all()
    assert (restated.loc["size", "estimate"] < restated.loc["size", "earlier_estimate"]).all()
    assert "1 late expert label, 1 correction." in words(third)

    with pytest.raises(UserError, match="never overwritten"):
        study.audit(first.report.folder)
    assert [report.number for report in study.audit_reports()] == [1, 2, 3]
    assert all(study.verify(report.folder).intact for report in study.audit_reports())


def test_a_loosened_limit_is_shown_and_clears_no_alert(new_study):
    study = new_study(clock=(clock := Clock(2)))
    study.import_labels(trial())
    study.run(report=False)
    edit_settings(study, "minimum = 0.6", "minimum = 0.1")
    clock.day = 12
    study.run(report=False)  # as `watch` would, before anyone can say why
    study.run(report=False, reason="Too strict")
    edit_settings(study, "minimum = 0.7", "minimum = 0.75")
    issued = study.audit()
    changes = sheet(issued, "settings").query("version > 1").fillna("")
    assert changes[["setting", "old", "new", "loosened", "reason"]].to_numpy().tolist() == [
        ["tasks.finding.minimum", "0.6", "0.1", True, "Too strict (given later, by lead)"],
        ["tasks.size.minimum", "0.7", "0.75", False, ""],
    ]
    (alert,) = study.alert_records()
    assert sheet(issued, "alerts")["labels_affected"].tolist() == [120 * len(alert.concerns)]
    assert "1 alert is still open" in issued.conclusion
    assert "2 revisions, 1 with no reason given; 1 limit loosened." in words(issued)
    assert "7 Jan 2026 17 Jan 2026 10.0 0" in words(issued)  # the wait between the cycles


@pytest.mark.slow
def test_silence_is_no_all_clear(new_study):
    assert "no labels to report on" in new_study("").audit().conclusion
    study = new_study()
    study.import_labels(labels("r01", ["pos"] * 5))
    assert "too few labels were read twice" in (issued := study.audit()).conclusion
    assert re.search(r"First stored [\d,]+ days after the first label was made", words(issued))
    study.import_labels(trial(day=1))
    assert "1 signal has not been raised as an alert" in study.audit().conclusion
    assert "no labels to report on" in study.audit(as_of="2020-01-01").conclusion
    edit_settings(study, '"neg", "pos"', '"absent", "pos"')
    assert "1 task could not be worked out" in study.audit().conclusion


def test_the_checklist_takes_text_from_the_settings(new_study):
    checklist = words(new_study(SETTINGS + '[audit]\nrationale = "Nobody has measured it."').audit())
    checklist = checklist.split("The 15 items")[1]
    assert "5 Rationale “Nobody has measured it.”" in checklist
    assert checklist.count("not supplied") == 1 + 9  # the introduction says so too
    assert "15 Detailed results" in checklist


@pytest.mark.parametrize(
    ("discordant", "hurried", "expected"),
    [
        (3, 0, ["60 cases", "was 14 days Met", "95.0%", "57 of 60 pairs Met"]),
        (4, 1, ["59 cases", "Too few", "13 days; 1 pair came too soon", "55 of 59 pairs Investigate"]),
    ],
)
def test_glass_against_digital(new_study, discordant, hurried, expected):
    study, glass = new_study(), ["pos", "neg"] * 30
    digital = [{"pos": "neg", "neg": "pos"}[answer] for answer in glass[:discordant]] + glass[discordant:]
    again = labels("r01", digital, day=14, condition="Digital")
    again.loc[60 - hurried :, "labelled_at"] -= pd.Timedelta(hours=1)
    study.import_labels(pd.concat([labels("r01", glass, condition="glass"), again]))
    section = words(study.audit()).split("no pass mark for a rater")[1].split("Methods and software")[0]
    assert [text for text in expected if text not in section] == []


def test_the_commands(new_study, tmp_path):
    study = new_study()

    def run(*words):
        done = CliRunner().invoke(app, list(map(str, ["--study", study.folder, *words])))
        assert done.exit_code == 0
        return done.stdout

    printed = run("audit", "--output", tmp_path, "--as-of", "2099-01-01")
    assert printed.splitlines()[-1] == str(tmp_path / "index.html")
    assert study.audit_reports()[0].as_of <= study.now()
    assert json.loads(run("verify", "--against", tmp_path, "--restore-triggers", "why", "--json"))["intact"]


def test_the_selftest_passes_and_can_fail(tmp_path, monkeypatch):
    assert [outcome for outcome in qualify(tmp_path / "page.html") if not outcome.passed] == []
    assert "Passed" in (tmp_path / "page.html").read_text(encoding="utf-8")
    monkeypatch.setattr(selftest.stats, "gwet_ac", selftest.stats.cohen_kappa)
    monkeypatch.setattr(selftest.stats, "fleiss_kappa", None)
    failed = [outcome for outcome in map(selftest.run, selftest.statistical_checks()) if not outcome.passed]
    assert [outcome.obtained[:9] for outcome in failed] == ["-0.0526", "TypeError"]
