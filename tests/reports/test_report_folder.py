import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
import tomlkit
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from support.histories import trial
from support.studies import SETTINGS, Clock, answers, at, labels

from qcmonitor.monitor.results import State
from qcmonitor.reports import comparison, formats, overview, rater, report_folder, wording
from qcmonitor.reports.report_folder import slug

FINDING = SETTINGS[: SETTINGS.index("[tasks.size]")] + SETTINGS[SETTINGS.index("[raters]") :]


def team(size=200, errors=(0.04, 0.05)):
    rng = np.random.default_rng(0)
    truth = rng.random(size) < 0.4
    frames = [labels(f"r0{n}", answers(rng, truth, error)) for n, error in enumerate(errors, 1)]
    return pd.concat([*frames, labels("e1", answers(rng, truth, 0), day=1)], ignore_index=True)


def run(study, frame=None):
    if frame is not None:
        study.import_labels(frame)
    cycle = study.run()
    assert cycle.failures == {}
    return cycle.report


def page(study, name):
    return study.folder / "reports" / "raters" / f"{slug(name)}.html"


def text(path):
    body = path.read_text(encoding="utf-8").partition("<body>")[2]
    return " ".join(unescape(re.sub("<[^>]*>", " ", body)).split())


def test_the_stored_detail_agrees_with_scikit_learn(new_study):
    study, frame = new_study(FINDING), team()
    study.import_labels(frame)
    study.run(report=False)
    own, gold = (frame[frame.rater == name].value.to_numpy() for name in ("r01", "e1"))
    found = study.details("finding")["r01"].comparisons[0]
    assert found.rolling.stop[0] == 10
    for stop, estimate in list(zip(found.rolling.stop, found.rolling.estimate, strict=True))[::17]:
        window = slice(max(stop - 50, 0), stop)
        assert estimate == pytest.approx(cohen_kappa_score(gold[window], own[window]), abs=6e-4)
    table = confusion_matrix(gold, own)
    assert found.cells == [(row, column, table[row, column]) for row, column in np.argwhere(table)]
    assert [d.item for d in found.latest_disagreements] == [
        f"i{i}" for i in np.flatnonzero(own != gold)[::-1][:8]
    ]
    assert found.charts["mismatch"].value == pytest.approx((own != gold)[:175].reshape(7, 25).mean(axis=1))


def test_the_detail_of_a_long_history_is_small(new_study):
    study, rng = new_study(), np.random.default_rng(0)
    size = rng.normal(30, 8, 8000)
    study.import_labels(
        pd.concat([labels(who, size + rng.normal(size=8000), task="size") for who in ("r01", "e1")])
    )
    study.run(report=False)
    assert len(study.details("size")["r01"].model_dump_json()) < 70_000


def test_an_alert_leads_the_report_and_stays_on_record_when_closed(new_study):
    study = new_study(FINDING)
    index = run(study, team(600, errors=(0.03, 0.03, np.where(np.arange(600) < 400, 0.03, 0.45))))
    alert = next(alert for alert in study.snapshot().alerts if alert.kind == "drift")
    first = text(index).partition("The three tiers")[0]
    assert alert.rater == "r03"
    assert alert.summary in first
    assert alert.advice in first
    assert "raise no alerts" in text(page(study, "r03"))
    assert "Simulated" not in first

    study.close_alert(alert.id, cause="Used the old guideline")
    first, _, past = text(run(study)).partition("Past alerts")
    assert alert.summary not in first
    assert "Used the old guideline" in past
    assert "Used the old guideline" in text(page(study, "r03"))


def test_ok_comes_with_the_drop_that_could_have_been_seen(new_study):
    study = new_study(FINDING)
    shown = text(run(study, team()))
    result = next(result for result in study.snapshot().raters if result.rater == "r01")
    assert f"OK a drop of {result.detectable_drop:.2f} would show" in shown


def test_assisted_reads_show_an_acceptance_rate_and_no_kappa(new_study):
    study, frame = new_study(FINDING.replace("blind", "assisted")), team(errors=(0.1,))
    frame = frame.replace({"rater": {"e1": "model"}})
    frame.loc[frame.rater == "model", "labelled_at"] -= at(2) - at(0)
    shown = text(run(study, frame))
    own, model = (frame[frame.rater == name].value.to_numpy() for name in ("r01", "model"))
    assert f"{(own == model).mean():.0%} accepted as shown" in shown
    assert "not an all-clear" in shown
    assert "Rolling acceptance rate" in text(page(study, "r01"))
    for words in (shown, text(page(study, "r01"))):
        assert f"{cohen_kappa_score(own, model):.2f}" not in words


def test_gold_that_is_no_fair_sample_is_said_to_be_so(new_study):
    study, rng = new_study(FINDING.replace("random", "unknown")), np.random.default_rng(0)
    truth = rng.random(900) < 0.3
    own, model = answers(rng, truth, 0.05), answers(rng, truth, 0.08)
    gold = labels("e1", answers(rng, truth, 0), day=2)[own != model]
    index = run(study, pd.concat([labels("model", model), labels("r01", own, day=1), gold]))
    assert "on the reviewed items only" in text(index).partition("Every rater")[2]
    assert "on the reviewed items only" in text(page(study, "r01"))


def test_undefined_is_shown_with_its_reason(new_study):
    study = new_study()
    same = {"finding": "neg", "size": 5}
    frames = [labels(who, [value] * 120, task=task) for who in ("r01", "e1") for task, value in same.items()]
    for path in (run(study, pd.concat(frames)), page(study, "r01")):
        assert "undefined every answer is the same" in text(path)
        assert not re.search(r"\b(nan|None|inf)\b", text(path))


def test_an_empty_study_has_a_report(new_study):
    assert "Nobody has been checked yet" in text(run(new_study()))


def test_raters_with_little_data_are_named_but_folded_away(new_study):
    study = new_study(FINDING)
    crowd = [labels(f"c{n:03}", ["neg", "pos"][: 1 + n % 2], first_item=n % 50) for n in range(100)]
    html = run(study, pd.concat([team(60), *crowd])).read_text(encoding="utf-8")
    folded = html.partition("100 raters with too little data")[2].partition("</details>")[0]
    assert len(set(re.findall(r">(c\d+)<", folded))) == 100
    assert "<img" not in page(study, "c001").read_text(encoding="utf-8")


def test_a_large_team_shows_those_who_need_attention_and_folds_the_rest(new_study, monkeypatch):
    monkeypatch.setattr(overview, "_ROWS_UNFOLDED", 3)
    html = run(new_study(FINDING), team(80, errors=(0, 0.45, 0))).read_text(encoding="utf-8")
    shown, _, folded = html.partition("Every rater")[2].partition("none of whom needs attention")
    assert [re.findall(r">(r\d+)<", part) for part in (shown, folded)] == [["r02"], ["r01", "r03"]]


def test_only_changed_pages_are_redrawn_and_departed_raters_lose_theirs(new_study):
    study = new_study(FINDING)
    run(study, team(40))
    visitor = study.import_labels(labels("r09", ["pos"], first_item=900))
    mine = page(study, "r01").with_name("my-notes.html")
    mine.write_text("mine")
    before = {name: page(study, name).stat().st_ino for name in ("r01", "r02")}
    run(study, labels("r02", ["pos"], first_item=901, day=3))
    assert page(study, "r01").stat().st_ino == before["r01"]
    assert page(study, "r02").stat().st_ino != before["r02"]
    assert page(study, "r09").exists()
    study.void(visitor.id, reason="Another study's file")
    run(study)
    assert set(mine.parent.iterdir()) == {mine, *(page(study, name) for name in ("r01", "r02", "e1"))}


def test_a_late_label_redraws_one_task_of_one_rater(new_study, monkeypatch):
    study, drawn, section = new_study(), [], rater.section
    run(study, trial(items=45))
    run(study, labels("r02", ["pos"], first_item=900, day=30))
    monkeypatch.setattr(report_folder, "section", lambda *part: drawn.append(part[1]) or section(*part))
    run(study, labels("r02", ["pos"], first_item=901, day=30.01))
    assert [(result.rater, result.task) for result in drawn] == [("r02", "finding")]
    kept = page(study, "r02").read_bytes()
    page(study, "r02").unlink()
    run(study)
    assert page(study, "r02").read_bytes() == kept


def test_an_idle_cycle_changes_only_the_time_and_puts_back_a_lost_page(new_study, monkeypatch):
    study = new_study(FINDING, clock=(clock := Clock(2)))
    before = text(run(study, team(40)))
    clock.day = 3
    with monkeypatch.context() as patch:
        patch.delattr(report_folder, "overview")
        assert text(run(study)) == before.replace("Checked on 7 Jan", "Checked on 8 Jan") != before
    page(study, "r01").unlink()
    run(study)
    assert page(study, "r01").exists()


def test_file_names_are_safe_and_distinct():
    names = [
        "Ann",
        "ann",
        "a/n",
        "a\\n",
        "../..",
        "CON",
        "李",
        "王",
        "é",
        "e",
        "x" * 300,
        "x" * 301,
        "-",
        "index",
    ]
    assert len({slug(name) for name in names}) == len(names)
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{11,60}", slug(name)) for name in names)


def test_every_state_has_words_and_only_ok_looks_good():
    assert set(wording.STATES) == set(State)
    assert [state for state, label in wording.STATES.items() if label.tone == "good"] == [State.OK]


def test_a_long_scale_is_pooled_without_losing_a_pair():
    table = np.random.default_rng(0).integers(3, size=(40, 40)) + np.diag(np.arange(40) * 100)
    found = comparison.confusion_matrix(table, [f"c{n}" for n in range(40)])
    assert found.categories == [*(f"c{n}" for n in range(28, 40)), "28 more"]
    assert np.sum(found.counts) == table.sum()


def test_figures_never_round_to_a_false_impression():
    assert [formats.percent(x) for x in (0, 0.001, 0.999, 1, None)] == [
        "0%",
        "<1%",
        ">99%",
        "100%",
        "undefined",
    ]
    assert [formats.figure(x) for x in (-0.001, -0.25, np.nan)] == ["0.00", "−0.25", "undefined"]


HOSTILE = [
    "<script>document.title='taken'</script>",
    '"><img src=missing.png onerror=alert(1)>',
    "$\\frac{$ {{ 7*7 }}",
    "../../a/b",
    "李雷",
    "W" * 90,
]


@pytest.mark.slow
def test_in_a_browser_names_stay_text_and_nothing_is_fetched(new_study, browser):
    finding, size, classes = "<i>a/b</i> $", "</title><u>#1", ["<s>no", "yes&amp;"]
    tasks = {
        finding: {"scale": "nominal", "categories": classes, "minimum": 0.9, "gold_sampling": "random"},
        size: {"scale": "continuous", "unit": "<u>$mm"},
    }
    settings = {"name": HOSTILE[0], "simulated": True, "tasks": tasks, "raters": {"expert": ["e1"]}}
    study, frame = new_study(tomlkit.dumps(settings)), team(60, errors=[0.3] * len(HOSTILE))
    frame = frame.replace({"rater": {f"r0{n}": name for n, name in enumerate(HOSTILE, 1)}})
    frame["item"] = "<u>" + frame["item"]
    measured = frame.assign(task=size, value=np.random.default_rng(0).normal(size=len(frame)).astype(str))
    frame = frame.assign(task=finding, value=frame.value.map({"neg": classes[0], "pos": classes[1]}))
    index = run(study, pd.concat([frame, measured]))

    tab, requested = browser.new_page(viewport={"width": 390, "height": 800}), []
    tab.on("request", lambda request: requested.append(request.url))

    def check():
        assert tab.locator("script, i, s, u, img:not([src^='data:'])").count() == 0
        assert tab.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 390
        assert "Simulated data" in tab.inner_text(".banner")

    tab.goto(index.as_uri())
    check()
    assert tab.inner_text("h1") == HOSTILE[0]
    links = [tab.get_by_role("link", name=name, exact=True).first.evaluate("a => a.href") for name in HOSTILE]
    for name, link in zip(HOSTILE, links, strict=True):
        tab.goto(link)
        check()
        assert tab.inner_text("h1") == name
        assert tab.inner_text("h2:target bdi") in tasks
        assert tab.locator("img").count() >= 3
    pages = {index.as_uri(), *(page(study, name).as_uri() for name in HOSTILE)}
    assert {url.partition("#")[0] for url in requested if not url.startswith("data:")} == pages
