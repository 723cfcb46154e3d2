import html
import io
import re
import threading
import zipfile

import pandas as pd
import pytest
from support import drifting
from support.drifting import edit_settings
from support.studies import SETTINGS, Clock, labels
from support.web import PASSWORD, Visitor, crawl, words

from qcmonitor.study import browsing
from qcmonitor.web import jobs
from qcmonitor.web.app import create_app
from qcmonitor.web.background import Background

CSV = b"item,task,rater,value,labelled_at\n007,finding,r01,pos,2026-02-10\n008,finding,r01,,2026-02-10\n"


def cells(response):
    body = response.text.partition("<tbody>")[2].partition("</tbody>")[0]
    return [
        [" ".join(re.sub("<[^>]*>", " ", cell).split()) for cell in re.findall("(?s)<t[hd].*?</t[hd]>", row)]
        for row in body.split("</tr>")[:-1]
    ]


def preview(visitor, content=CSV, name="week 7.csv", **form):
    page = visitor.do("/labels/preview", file=(io.BytesIO(content), name), **form)
    found = re.search('name="preview" value="(.*?)"', page.text)
    return words(page), found and found[1]


def test_every_link_of_the_coordinators_leads_somewhere(lead):
    pages = crawl(lead)
    assert {url.partition("?")[0] for url in pages} >= {
        "/alerts/1",
        "/items",
        "/item",
        "/packs/2",
        "/samples/1",
    }
    assert {url: page.status_code for url, page in pages.items() if page.status_code not in (200, 303)} == {}


def test_the_items_are_those_that_differ_from_the_expert(lead):
    given = drifting.team()
    own = given[given["rater"] == "r03"]
    own = own.assign(gold=own["item"].map(drifting.truth_of(given)))
    wrong, url = own[own["value"] != own["gold"]], "/items?rater=r03&task=finding&sort=at"
    shown = cells(lead.get(url)) + (cells(lead.get(f"{url}&page=2")) if len(wrong) > 50 else [])
    assert [[row[0].split()[0], *row[2:]] for row in shown] == wrong[
        ["item", "value", "gold"]
    ].to_numpy().tolist()
    since = (wrong["labelled_at"] >= pd.Timestamp("2026-02-04", tz="UTC")).sum()
    assert f" {since} rows" in lead.text(f"{url}&since=2026-02-04")
    assert "400 rows, page 8 of 8" in lead.text(f"{url}&show=all&page=99")
    first = wrong.iloc[0]
    assert len(cells(lead.get(f"{url}&q={first['item']}"))) == 1
    answers = cells(lead.get(f"/item?task=finding&item={first['item']}"))
    assert [row[:3] for row in answers] == [
        ["r03", "researcher", first["value"]],
        ["e1", "expert", first["gold"]],
    ]
    assert "is not a time" in words(lead.get(f"{url}&since=soon"))


def test_tables_sort_filter_and_page(study, lead):
    items = sorted(study.worklist()["item"], reverse=True)
    pages = [cells(lead.get(f"/samples/1?sort=-item&page={page}")) for page in (1, 2, 3)]
    assert [row[1] for page in pages for row in page] == items
    assert {row[3] for row in cells(lead.get("/samples/1?reader=r02"))} == {"r02"}
    assert [row[1] for row in cells(lead.get(f"/samples/1?q={items[0].upper()}"))] == items[:1]
    assert cells(lead.get("/samples/1?sort=nonsense&page=-3")) == cells(lead.get("/samples/1"))
    assert "Nothing matches" in lead.text("/raters?q=nobody")
    assert cells(lead.get("/raters?sort=all"))[0][0] == "r03 researcher"


def test_alert_steps_are_recorded_under_the_signed_in_name(study, lead):
    assert "Alert 1 is acknowledged" in words(lead.do("/alerts/1/acknowledge", note="<b>Looking</b>"))
    assert "Pack 3 is assigned to r03" in words(lead.do("/alerts/1/retrain"))
    assert "needs a reason" in words(lead.do("/alerts/1/close", cause=" "))
    page = lead.do("/alerts/1/close", cause="New monitor")
    assert "&lt;b&gt;Looking" in page.text
    assert "already closed" in words(lead.do("/alerts/1/dismiss", reason="Too late"))
    steps = [(step.step, step.by) for step in study.alert(1).steps]
    assert {("acknowledged", "lead"), ("retraining", "lead"), ("closed", "lead")} <= set(steps)
    assert study.actor == "operator"
    assert lead.send("/alerts/1/close", cause="a\0b").status_code == 400


def test_an_upload_is_previewed_and_then_imported_once(app, study, lead):
    before = study.snapshot().labels
    said, chosen = preview(lead, name="../../week 7.csv")
    assert "New labels 1 from 2 rows Already known 0" in said
    assert "r01 finding 1 10 Feb 2026" in said
    assert study.snapshot().labels == before
    study.add_account("deputy", "coordinator", password=PASSWORD)
    assert Visitor(app, "deputy").send("/labels/import", preview=chosen).status_code == 410
    for _ in range(2):
        assert "1 label stored" in words(lead.do("/labels/import", preview=chosen, once="a"))
    assert study.imports()[["name", "actor"]].to_numpy().tolist()[2:] == [["week 7.csv", "lead"]]
    said, chosen = preview(lead)
    assert "New labels 0 from 2 rows Already known 1" in said
    lead.do("/labels/discard", preview=chosen)
    assert "discarded already" in words(lead.do("/labels/import", preview=chosen))
    said, chosen = preview(lead, CSV.replace(b"pos", b"poss"))
    assert ("row 2" in said, "'poss'" in said, chosen) == (True, True, None)


def test_the_form_supplies_the_rater_and_the_date_that_a_file_lacks(study, lead):
    bare, name = b"item,task,value\n007,finding,pos\n", "週 100%#.csv"
    assert "Supply that with the Rater field" in preview(lead, bare, name)[0]
    assert "Supply that with the Date field" in preview(lead, bare, name, rater="r09")[0]
    chosen = preview(lead, bare, name, rater="r09", labelled_at="2026-02-10")[1]
    assert f"{name} (import 3, 1 row): 1 label stored" in words(lead.do("/labels/import", preview=chosen))
    assert study.labels().query("rater == 'r09'")["labelled_at"].tolist() == [
        pd.Timestamp("2026-02-10", tz="UTC")
    ]


def test_refusals_speak_of_the_page_and_quote_what_was_typed(study, lead):
    said = [
        words(lead.do("/reports", start="2026-03-01", end="2026-01-01")),
        words(lead.do("/samples", tier="expert", size="5", rereads="10")),
        words(lead.do("/samples", tier="expert", size="5")),
        words(lead.get("/samples/9")),
        preview(lead, CSV.replace(b"pos", b"`pos"))[0],
    ]
    wanted = ["Swap the two dates", "under Readers", "the draws below", "The Samples page lists", "'`pos'"]
    assert [phrase for phrase, page in zip(wanted, said, strict=True) if phrase not in page] == []


def test_the_server_loads_each_cycles_items_and_deletes_a_forgotten_upload(app, study, lead, monkeypatch):
    site = app.extensions["qcmonitor"]
    upload = site.jobs.find(preview(lead)[1], "lead").outcome.upload
    Background(site).do_what_is_due()
    assert upload.path.exists()
    study.import_labels(drifting.team(40, 41))
    study.run(report=False)
    monkeypatch.setattr(jobs, "_KEPT_SECONDS", 0)
    Background(site).do_what_is_due()
    assert not upload.path.exists()
    monkeypatch.delattr(browsing, "analyse_task")  # so that the page cannot load them itself
    assert "410 rows" in lead.text("/items?rater=r01&task=finding&show=all")


def test_items_are_not_loaded_ahead_beside_a_job(app, study):
    site, finish = app.extensions["qcmonitor"], threading.Event()
    study.import_labels(drifting.team(40, 41))
    study.run(report=False)
    site.jobs.start(jobs.Job("lead", "Waiting", "/", {}), finish.wait)
    Background(site).do_what_is_due()
    finish.set()
    assert study.prepare_items()


def test_a_sent_path_reaches_only_the_studys_masks(study, lead, tmp_path):
    from PIL import Image

    edit_settings(study, "[tasks.size]", '[tasks.outline]\nscale = "mask"\n[tasks.size]')
    (study.folder / "masks").mkdir()
    for path in (study.folder / "masks" / "in.png", tmp_path / "out.png"):
        Image.new("L", (8, 8), 255).save(path)
    (study.folder / "masks" / "link.png").symlink_to(tmp_path / "out.png")
    row = "item,task,rater,value,labelled_at\n1,outline,r01,{},2026-02-10\n"
    for path in (tmp_path / "out.png", "../../out.png", "link.png", "../../absent.png"):
        said, chosen = preview(lead, row.format(path).encode())
        assert ("no such mask file" in said, chosen) == (True, None)
    assert "it is a mask" in preview(lead, (tmp_path / "out.png").read_bytes(), "in.png")[0]
    assert "New labels 1" in preview(lead, row.format("in.png").encode())[0]


def test_a_draw_is_made_once_and_a_refused_form_keeps_what_was_typed(study, lead):
    form = {"tier": "researcher", "size": "5", "task": "finding", "readers": "r01\r\nr04\r\n", "once": "a"}
    refused = lead.do("/samples", **form, seed="1.5")
    assert "must be a whole number" in words(refused)
    assert "r01\r\nr04" in refused.text
    for _ in range(2):
        assert "Draw 2 (seed 7)" in words(lead.do("/samples", **form, seed="7"))
    assert study.draws()[["actor", "readers"]].to_numpy().tolist()[1:] == [["lead", "r01, r04"]]


def test_a_cycle_that_has_to_wait_says_so_and_then_shows_its_result(study, lead, rater):
    with study.database.turn("cycle"):
        waiting = lead.send("/cycles").location
        page = lead.get(waiting)
        assert ("Running a cycle" in words(page), page.headers["Refresh"]) == (True, "1")
        assert rater.get(waiting).status_code == 404
    next(thread for thread in threading.enumerate() if thread.name == "Running a cycle").join()
    assert "Recomputed 0 tasks; 0 new alerts, 1 open" in lead.text(waiting)


def test_pages_follow_a_new_cycle(study, lead):
    url = "/items?rater=r01&task=finding&show=all"
    assert "400 rows" in lead.text(url)
    study.import_labels(drifting.team(40, 41))
    assert "Out of date" in lead.text("/overview")
    study.import_labels(labels("r01", ["pos"], first_item=9000))
    assert f"{len(study.labels()):,} labels" in lead.text("/overview")
    study.run(report=False)
    assert "410 rows" in lead.text(url)
    assert "410" in lead.text("/raters?q=r01")


def test_a_downloaded_report_verifies(study, lead, sponsor, tmp_path):
    assert "Report 1 is issued" in words(lead.do("/reports"))
    zipfile.ZipFile(io.BytesIO(sponsor.get("/reports/1.zip").data)).extractall(tmp_path)
    assert study.verify(tmp_path / "audit-report-1").intact
    assert study.audit_reports()[0].issued_by == "lead"
    assert not any(b"scrypt" in path.read_bytes() for path in (tmp_path / "audit-report-1").rglob("*.*"))


@pytest.mark.parametrize(
    ("scale", "answers"),
    [
        ('scale = "continuous"', [str(10 + 3 * n) for n in range(40)]),
        ('scale = "multilabel"\ncategories = ["a", "b"]', ["a|b", "none", "a", "b"] * 10),
    ],
)
def test_a_test_is_answered_in_the_page_on_other_scales(new_study, scale, answers):
    settings = f'[retraining]\ntest_items = 10\n[raters]\nexpert = ["e*"]\n[tasks.finding]\n{scale}\n'
    study = new_study(settings + "acceptable_difference = 1.0" * ("continuous" in scale), clock=Clock(1))
    study.import_labels(labels("e1", answers))
    study.qualify("r01", task="finding")
    study.add_account("r01", "rater", password=PASSWORD)
    rater = Visitor(create_app(study), "r01")
    assert "No answer was given" in words(rater.do("/packs/1/answers"))
    form = {}
    for number, item in re.findall(r'name="item-(\d+)" value="i(\d+)"', rater.get("/packs/1").text):
        form |= {f"item-{number}": f"i{item}", f"answer-{number}": answers[int(item)].split("|")}
    assert "10 of 10" in words(rater.do("/packs/1/answers", **form))
    assert study.pack(1).state == "passed"


def test_names_stay_text_and_can_hold_any_character(new_study):
    name = '<i>../李%41?c=&"#</i>'
    study = new_study(SETTINGS.replace("tasks.finding", f"tasks.'{name}'"), clock=Clock(1))
    given = pd.concat([labels(name, ["pos", "neg", "neg"] * 20), labels("e1", ["pos", "neg"] * 30)])
    study.import_labels(given.assign(item=name + given["item"], task=name))
    study.run(report=False)
    study.add_account("lead", "coordinator", password=PASSWORD)
    pages = crawl(Visitor(create_app(study), "lead"))
    assert not [url for url, page in pages.items() if page.mimetype == "text/html" and "<i>" in page.text]
    assert {page.status_code for page in pages.values()} == {200, 303}
    assert any(name in html.unescape(page.text) for url, page in pages.items() if url.startswith("/item?"))
