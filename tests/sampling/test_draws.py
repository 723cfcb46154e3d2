import json
from hashlib import blake2b

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sampling import FEW_FALSE_ALERTS, team
from support.studies import SETTINGS, Clock, labels, result
from typer.testing import CliRunner

from qcmonitor.cli import app
from qcmonitor.errors import UserError
from qcmonitor.sampling.allocation import directed
from qcmonitor.sampling.lottery import Lottery


def test_a_draw_is_recorded_and_repeats_after_the_labels_have_changed(new_study_on_each):
    study = new_study_on_each(clock=Clock(1))
    work, gold = team(np.random.default_rng(1), 300)
    imported = study.import_labels(work)
    first = study.sample("expert", 40, seed=7)
    assert list(first.worklist.columns) == ["item", "task"]
    assert first.worklist["item"].nunique() == 40

    study.import_labels(gold.merge(first.worklist[:25]))
    study.import_labels(team(np.random.default_rng(2), 100, first_item=300)[0])
    second = study.sample("expert", 30, seed=7, design="simple")
    assert not set(first.worklist["item"]) & set(second.worklist["item"])
    assert study.draws()[["frame", "drawn", "read"]].to_numpy().tolist() == [[300, 40, 25], [360, 30, 0]]
    assert study.worklist(draw=1).equals(first.worklist[25:].reset_index(drop=True))

    study.void(imported.id, reason="wrong export")
    assert study.repeat_draw(1) == study.repeat_draw(2) == {"finding": True}
    frame = study.draw_frame(1)
    assert set(frame["item"][frame["drawn"]]) == set(first.worklist["item"])
    assert frame["probability"].sum() == pytest.approx(40)
    assert frame["probability"].min() > 0
    assert study.draw_frame(2)["probability"].unique() == pytest.approx([30 / 360])


def test_the_seed_decides_the_draw_and_the_order_of_imports_does_not(new_study):
    work = team(np.random.default_rng(1), 200)[0]

    def drawn(frame, seed):
        study = new_study()
        study.import_labels(frame)
        return study.sample("expert", 20, seed=seed).worklist

    assert drawn(work, 1).equals(drawn(work[::-1], 1))
    assert not drawn(work, 1).equals(drawn(work, 2))


def test_the_lottery_never_changes():
    """SplitMix64's first output for the state 0, from its reference implementation."""
    key = np.frombuffer(blake2b(b"1/1/draw", digest_size=8).digest(), "<u8")
    item = (np.array([0x9E3779B97F4A7C15], np.uint64) - key).astype(np.int64)
    assert Lottery(1, 1).numbers("draw", item)[0] == (0xE220A8397B1DCDAF >> 11) / 2**53


def test_each_item_is_drawn_as_often_as_its_probability_says():
    cell, probability = np.repeat([0, 1, 2, 3], [3, 10, 1, 6]), np.array([0.5, 0.13, 1, 0.2])
    times = np.zeros(20)
    for seed in range(2000):
        picked = Lottery(seed, 1).pick(np.arange(20), cell, probability, stratified=True)
        assert len(picked) == 5
        times[picked] += 1
    assert times / 2000 == pytest.approx(probability[cell], abs=0.035)


@given(
    st.lists(
        st.tuples(*[st.integers(0, 60)] * 2, st.integers(0, 4), st.floats(1, 10)), min_size=1, max_size=12
    ),
    st.integers(1, 400),
)
def test_probabilities_add_up_to_the_size_and_give_each_rater_the_minimum(strata, size):
    table = np.array(strata)
    items, rater = table[:, :2].astype(int), table[:, 2].astype(int)
    chance = directed(items, table[:, 3], rater, np.zeros(len(rater)), size=size, least=3)
    assert (chance * items).sum() == pytest.approx(min(size, items.sum()))
    assert chance.max() <= 1
    if size > 15:
        assert (chance[items > 0] > 0).all()
        expected, new = np.bincount(rater, (chance * items).sum(1)), np.bincount(rater, items[:, 0])
        assert (expected >= np.minimum(new, 3) - 1e-6).all()


@pytest.mark.parametrize("after_a_cycle", [False, True])
def test_a_directed_draw_favours_disagreements_and_a_rising_chart(new_study, after_a_cycle):
    rng = np.random.default_rng(3)
    study = new_study(SETTINGS + FEW_FALSE_ALERTS)
    study.import_labels(team(rng, 1800)[0])
    study.import_labels(team(rng, 600, first_item=1800, day=5, errors=(0.3, 0.05, 0.05))[0])
    if after_a_cycle:
        study.run(report=False)
    study.sample("expert", 120, seed=1)
    strata = study.strata(1).set_index(["rater", "category", "contrast"])["new_probability"]
    assert strata["r02", "neg", "disagrees"] > 3 * strata["r02", "neg", "agrees"]
    assert strata["r02", "pos", "agrees"] > strata["r02", "neg", "agrees"]
    assert strata["r01", "neg", "agrees"] > 1.5 * strata["r02", "neg", "agrees"]


def test_a_weekly_draw_goes_mostly_to_new_work(new_study):
    rng = np.random.default_rng(4)
    study = new_study()
    study.import_labels(team(rng, 1500)[0])
    study.sample("expert", 10, seed=1)
    study.import_labels(team(rng, 300, first_item=1500, day=7)[0])
    study.sample("expert", 50, seed=1)
    assert study.strata(2)[["new_drawn", "earlier_drawn"]].sum().tolist() == pytest.approx([45, 5], abs=3)


@pytest.mark.parametrize(
    ("task", "values", "contrasts"),
    [
        ('scale = "ordinal"\ncategories = [0, 1, 2]', ["0", "1", "2"], {"agrees", "disagrees"}),
        ('scale = "multilabel"\ncategories = ["a", "b"]', ["none", "a", "a|b"], {"agrees", "disagrees"}),
        ('scale = "continuous"', np.arange(50.0), {"close", "apart", "far apart"}),
    ],
)
@pytest.mark.parametrize("others", [["model"], ["r02"], ["model", "r02", "r03"], []])
def test_every_kind_of_task_and_team_can_be_drawn_from(new_study, task, values, contrasts, others):
    rng = np.random.default_rng(5)
    study = new_study(f'[tasks.finding]\n{task}\n[raters]\nalgorithm = "model"\nexpert = "e1"')
    study.import_labels(pd.concat(labels(name, rng.choice(values, 90)) for name in ["r01", *others]))
    drawn = study.sample("expert", 30, seed=1)
    assert drawn.worklist["item"].nunique() == 30
    assert set(study.strata(1)["contrast"]) == (contrasts if others else {""})
    study.import_labels(labels("e1", rng.choice(values, 90), day=1).merge(drawn.worklist))
    assert study.run(report=False).failures == {}
    assert study.worklist().empty


def test_tasks_share_images(new_study):
    rng = np.random.default_rng(6)
    study = new_study()
    work = team(rng, 900)[0]
    study.import_labels(pd.concat([work, work.assign(task="size", value=rng.normal(size=len(work)))]))
    worklist = study.sample("expert", 90, seed=1, readers=["e1", "e2"]).worklist
    assert worklist["item"].nunique() < 130  # independent draws would open about 170
    assert (worklist.groupby("item")["reader"].nunique() == 1).all()
    assert np.ptp(worklist.drop_duplicates("item")["reader"].value_counts()) <= 1


def test_the_order_of_a_worklist_gives_nothing_away(new_study):
    study = new_study()
    study.import_labels(team(np.random.default_rng(7), 2000)[0])
    lines = study.sample("expert", 600, seed=1).worklist.merge(study.draw_frame(1))
    for hidden in (lines["probability"], lines["rater"] == "r01", lines["item"].str[1:].astype(int)):
        assert abs(np.corrcoef(hidden, np.arange(600))[0, 1]) < 0.13


def test_rereads_wait_for_the_washout_and_look_like_the_rest(new_study):
    clock = Clock(1)
    study = new_study(clock=clock)
    work, gold = team(np.random.default_rng(8), 300)
    study.import_labels(work)
    first = study.sample("expert", 40, seed=1, readers=["e1", "e2"]).worklist

    def read(lines):
        answered = gold.merge(lines)
        study.import_labels(answered.assign(rater=answered.pop("reader"), labelled_at=study.now()))

    read(first)
    clock.day = 10
    assert study.sample("expert", 10, readers=["e1", "e2"], reread_share=0.5).rereads == 0
    clock.day = 17
    mixed = study.sample("expert", 40, readers=["e1", "e2"], reread_share=0.25).worklist
    assert list(mixed.columns) == ["item", "task", "reader"]
    assert mixed.merge(first)["reader"].value_counts().tolist() == [5, 5]
    assert len(study.worklist(reader="E1", draw=3)) == 25
    read(mixed)
    assert study.worklist(draw=3).empty
    assert result(study, "e1").against["self"].pairs == 5


def test_a_name_that_may_be_misspelt_or_in_the_wrong_tier_is_pointed_out(new_study):
    study = new_study(clock=Clock(1))
    study.import_labels(team(np.random.default_rng(8), 30)[0])
    assert study.run(report=False).notes == []
    assert study.sample("expert", 5, readers=["e1", "xe2"]).strangers == ["xe2"]
    study.import_labels(labels("net-2", ["pos"]))
    assert "New among the researchers: net-2." in study.run(report=False).notes[0]
    assert study.run(report=False).notes == []


def test_second_reads_let_the_experts_check_each_other(new_study):
    clock = Clock(1)
    study = new_study(clock=clock)
    work, gold = team(np.random.default_rng(8), 300)
    study.import_labels(work)

    def draw(**more):
        return study.sample("expert", 40, readers=["e1", "e2"], **more)

    def read(lines):
        answered = gold.merge(lines)
        study.import_labels(answered.assign(rater=answered.pop("reader"), labelled_at=study.now()))

    read(first := draw().worklist)
    clock.day = 8
    mixed = draw(second_read_share=0.5)
    again = mixed.worklist.merge(first, on="item")
    assert (len(mixed.worklist), mixed.second_reads, len(again)) == (60, 20, 20)
    assert (again["reader_x"] != again["reader_y"]).all()
    assert len(study.worklist(draw=2)) == 60
    assert not draw(second_read_share=1).worklist["item"].isin(again["item"]).any()
    read(mixed.worklist)
    assert study.worklist(draw=2).empty
    assert study.draws().set_index("draw").loc[2, ["drawn", "read"]].tolist() == [40, 40]
    assert result(study, "e1").against["peers"].pairs == 20
    assert study.repeat_draw(2) == {"finding": True}
    clock.day = 60
    assert draw(second_read_share=1).second_reads == 0


def test_the_blind_share_of_an_assisted_task_gives_the_independent_figure(new_study):
    rng = np.random.default_rng(9)
    study = new_study(SETTINGS.replace('reading = "blind"', ""), clock=Clock(1))
    shown = labels("model", rng.choice(["neg", "pos"], 1000))
    study.import_labels(shown)
    lines = shown.merge(study.sample("researcher", 500, seed=1).worklist)
    blind = lines.pop("reading") == "blind"
    assert blind.sum() == 100
    lines.loc[blind, "value"] = rng.choice(["neg", "pos"], 100)
    study.import_labels(lines.assign(rater="r01", labelled_at=study.now()))
    figures = result(study, "r01").against["algorithm"]
    assert (figures.acceptance_rate, figures.blind.pairs) == (1, 100)
    assert abs(figures.blind.estimate) < 0.25


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tier": "algorithm"}, "researchers or experts"),
        ({"size": 0}, "size must be"),
        ({"seed": -1}, "seed must be"),
        ({"design": "direct"}, "Did you mean 'directed'"),
        ({"tasks": ["findings"]}, "Did you mean 'finding'"),
        ({"tasks": ["size"]}, "nothing to draw"),
        ({"raters": ["r1"]}, "Did you mean 'r01'"),
        ({"readers": ["r01"]}, "in the researcher tier"),
        ({"readers": ["e1,e2"]}, "a --reader of their own"),
        ({"output": "list.xlsx"}, "Name it list.csv"),
        ({"reread_share": 0.1}, "name the readers"),
        ({"output": "no/such/folder/list.csv"}, "cannot be written"),
    ],
)
def test_a_refused_draw_leaves_no_trace(new_study, options, message):
    study = new_study()
    study.import_labels(team(np.random.default_rng(1), 30)[0])
    with pytest.raises(UserError, match=message):
        study.sample(**{"tier": "expert", "size": 5, "output": study.folder / "list.csv"} | options)
    assert study.draws().empty
    assert not [*study.folder.glob("*.csv"), *study.folder.glob(".*")]


def command(folder, *words):
    return CliRunner().invoke(app, ["--study", str(folder), *map(str, words)])


def test_the_commands_draw_and_repeat_and_notice_an_altered_record(new_study, tmp_path):
    study = new_study()
    study.import_labels(team(np.random.default_rng(1), 90)[0])
    first, again = tmp_path / "first.csv", tmp_path / "again.csv"
    done = command(
        study.folder, "sample", "--tier", "expert", "--size", 9, "--rater", "r02", "--output", first
    )
    assert "9 reads of 9 items" in done.stdout
    command(study.folder, "worklist", "--output", again)
    assert first.read_text() == again.read_text()
    strata = json.loads(command(study.folder, "draws", 1, "--json").stdout)
    assert {stratum["rater"] for stratum in strata if stratum["new_drawn"]} == {"r02"}
    assert "gives the same items" in command(study.folder, "repeat-draw", 1, "--output", again).stdout
    assert pd.read_csv(again)["drawn"].sum() == 9
    with study.database.writing() as connection:
        connection.exec_driver_sql("DROP TRIGGER draws_no_update")
        connection.exec_driver_sql("UPDATE draws SET seed = seed + 1")
    assert "does not give its recorded items" in str(command(study.folder, "repeat-draw", 1).exception)


def test_a_draw_of_masks_favours_outlines_that_differ(new_study, tmp_path):
    image = pytest.importorskip("PIL.Image")
    files = []
    for width in range(30):
        pixels = np.zeros((48, 48), np.uint8)
        pixels[4:20, 4 : 12 + width] = 255
        image.fromarray(pixels).save(path := tmp_path / f"{width}.png")
        files.append(str(path))
    study = new_study('[tasks.finding]\nscale = "mask"\n[raters]\nalgorithm = "model"\nexpert = "e1"')
    study.import_labels(pd.concat([labels("model", files[:1] * 30), labels("r01", files)]))
    study.import_labels(labels("e1", files, day=1).merge(study.sample("expert", 10, seed=1).worklist))
    chance = study.draw_frame(1).set_index("item")["probability"]
    assert chance["i29"] > chance["i23"] > chance["i1"]
    figures = result(study, "r01").against["expert"]
    assert (figures.estimate, figures.weighted) == (1, True)
