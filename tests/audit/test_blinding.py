import csv
import re
from base64 import b64decode
from html.parser import HTMLParser

import pytest
from sqlalchemy import select
from support.histories import edit_settings, sheet, trial
from support.studies import SETTINGS, Clock, labels

from qcmonitor.audit.pseudonyms import KnownNames, Pseudonyms
from qcmonitor.config import parse_settings
from qcmonitor.store.base import trail
from qcmonitor.store.terms import terms

# Invented words stand in for names, so that finding one anywhere is a leak.
NAMES = ("model-zorblax", "Quilla Vantor", "wrenfeld.oxley@example.org", "e.tarquist")
SECRETS = ("zorblax", "quilla", "vantor", "wrenfeld", "oxley", "tarquist", "qv77", "newbold", "jorvik", "mrn")
PEOPLE = """
researcher = ["Quilla Vantor", "wrenf*", "jorvik*", "qv77"]
[aliases]
"Quilla Vantor" = ["qv77"]
[[sampling.leave]]
rater = "Newbold"
[sources.oxley]
where = { reader = ["jorvik"] }
[audit]
rater_population = "Trained by Dr Tarquist."
"""


def texts(folder):
    for path in folder.rglob("*.*"):
        text = path.read_text(encoding="utf-8")
        images = re.findall(r"base64,([^\"]+)", text)
        yield path.name, re.sub(r"base64,[^\"]+", "", text) + "".join(b64decode(i).decode() for i in images)


@pytest.fixture
def eventful(new_study, tmp_path):
    study = new_study(SETTINGS + PEOPLE, clock=Clock(3))
    frame = trial(NAMES)
    frame["subject"] = "MRN-" + (frame["item"].str[1:].astype(int) // 2).astype(str)
    frame["item"] = frame["subject"] + "/" + frame["item"]
    frame.to_csv(tmp_path / "QuillaVantor_MRN-7_final.csv", index=False)
    study.import_labels(tmp_path / "QuillaVantor_MRN-7_final.csv")
    labels("qv77", ["pos"], condition="with Oxley").to_csv(tmp_path / "export_QV77.csv", index=False)
    study.void(study.import_labels(tmp_path / "export_QV77.csv").id, reason="VANTOR, Quilla sent it twice")
    study.run(report=False, reason="Agreed with tarquist")
    study.sample("expert", 5, seed=1, readers=["e.tarquist"])
    study.record_qualification("Newbold", task="size", evidence="Signed by E. Tarquist")
    study.qualify("Newbold", task="finding", note="Replaces Oxley")
    study.actor = "qv77"
    study.correct(task="size", item="MRN-0/i1", rater=NAMES[1], value=3, reason="Wrenfeld saw mrn-0/I1")
    study.rebaseline(reason="New scanner for MRN-12.", task="size", rater="qv77")
    study.close_alert(study.alert_records()[0].id, cause="wrenfeld.oxley@example.org's screen")
    edit_settings(study, '["qv77"]', '["qv77", "Quilla-at-home"]')
    return study


def test_no_file_of_the_bundle_names_a_rater_item_or_subject(eventful):
    issued = eventful.audit(reason="Quilla has a second login")
    with eventful.database.reading() as connection:
        term_ids = {str(abs(number)) for number in connection.scalars(select(terms.c.id))}
        hashes = connection.scalars(select(trail.c.hash).order_by(trail.c.id)).all()
    for name, text in texts(issued.report.folder):
        present = [word for word in SECRETS if word in text.lower()]
        assert not [word for word in present if re.search(rf"(?<![0-9A-Z]){word}|{word}\b", text, re.I)], name
        assert not term_ids & set(re.findall(r"\d{12,}", text)), name
        assert [digest for digest in hashes if digest in text] in ([], [hashes[-2]]), name
    quilla = eventful.pseudonyms().rater("QV77")
    assert sheet(issued, "amendments").loc[0, ["by", "rater"]].tolist() == [quilla, quilla]
    assert sheet(issued, "imports").loc[1, ["file", "by"]].tolist() == [f"export_{quilla}.csv", "lead"]
    assert eventful.pseudonyms().rater("newbold") in sheet(issued, "training")["rater"].tolist()

    named = dict(texts(eventful.audit(named=True).report.folder))
    assert "Quilla Vantor" in named["index.html"]
    assert not any("MRN-" in text for text in named.values())


def test_a_snapshot_and_its_details_can_be_shown_to_the_sponsor(eventful):
    eventful.run(report=False)
    pseudonyms, snapshot = eventful.pseudonyms(), eventful.snapshot()
    shown, details = pseudonyms.apply(snapshot), pseudonyms.apply(eventful.details("finding"))
    assert [word for word in SECRETS if word in f"{shown} {details}".lower()] == []
    assert set(details) == {result.rater for result in shown.raters}
    real = {(r.task, pseudonyms.rater(r.rater)): r.against for r in snapshot.raters}
    assert {(r.task, r.rater): r.against for r in shown.raters} == real
    assert {shown.settings.tier_of(r.rater).word for r in shown.raters} == {
        "algorithm",
        "researcher",
        "expert",
    }
    key = eventful.pseudonym_key().set_index("pseudonym")["name"]
    assert key[pseudonyms.code("MRN-0/i1")] == "MRN-0/i1"


def test_pseudonyms_outlast_new_raters_and_aliases_and_differ_between_studies(new_study):
    one, other = new_study(), new_study()
    for study in (one, other):
        study.import_labels(labels("r02", ["pos"]))
    before = one.pseudonyms().rater("r02")
    one.import_labels(labels("r01", ["pos"]))
    edit_settings(one, "[raters]", '[aliases]\nreader = ["r01", "r02"]\n[raters]')
    assert {one.pseudonyms().rater(name) for name in ("R02", "r01", "reader")} == {before}
    assert other.pseudonyms().rater("r02") != before


def blinder(logins, items=()):
    settings = parse_settings(SETTINGS)
    return Pseudonyms(b"key", KnownNames(logins, [], []), settings, [], lambda some: set(some) & set(items))


@pytest.mark.slow
def test_thousands_of_raters_never_share_a_pseudonym():
    names = [f"r{number}" for number in range(12_000)]
    pseudonyms = list(map(blinder(names).rater, names))
    assert len(set(pseudonyms)) == len(names)
    assert max(map(len, pseudonyms)) > min(map(len, pseudonyms))  # some did collide


@pytest.mark.parametrize(
    ("logins", "text", "expected"),
    [
        (["ann"], "Ann's annual planning, by ANN", "@'s annual planning, by @"),
        (["r1", "r10"], "r1, r10, r100 and tier1", "@, @, r100 and tier1"),
        (["José Núñez"], "jose_nunez2026.csv; Dr NÚÑEZ; JoseNunezFinal", "@2026.csv; Dr @; @Final"),
        (["Will Young"], "Will will retrain the young readers", "@ will retrain the young readers"),
        (
            ["model-v1", "expert"],
            "model-v1 is a model; ask an expert. expert has left",
            "@ is a model; ask an expert. @ has left",
        ),
        (
            ["1", "12"],
            "1 has 12 pairs since 1 May: 0.12 → 1.12, 1,012. Ask 12",
            "@ has 12 pairs since 1 May: 0.12 → 1.12, 1,012. Ask @",
        ),
        (
            ["A", "B"],
            "A has a new scanner. A guideline came from B",
            "@ has a new scanner. A guideline came from @",
        ),
        (
            ["will"],
            "Spoke to will. will mistyped, and will need help",
            "Spoke to @. @ mistyped, and will need help",
        ),
        (
            ["may", "a", "r1"],
            "cannot tell whether may, a or r1 is at fault",
            "cannot tell whether @, @ or @ is at fault",
        ),
        (
            ["kappa", "size", "pos"],
            "pos has missed “pos” on size: kappa 0.16",
            "@ has missed “pos” on size: kappa 0.16",
        ),
        (["王小明"], "已和王小明谈过", "已和@谈过"),
        (["Kim Lee", "Kim Roe"], "kim was away", "[a rater] was away"),
        (["<b>x</b>", "=1+1"], "by <b>x</b> and =1+1", "by @ and @"),
    ],
)
def test_names_in_free_text_are_replaced_and_other_words_are_not(logins, text, expected):
    assert re.sub(r"(Rater|Algorithm)-[0-9A-Z]{5}", "@", blinder(logins).text(text)) == expected


def test_identifiers_in_free_text_are_coded_and_counts_are_not():
    text = blinder(["12"], ["12", "007", "P-9", "left lung 4"]).text(
        "12 of 1,007 reads: case 12, 007, p-9_v2, left lung 4."
    )
    assert re.sub(r"ID-\w{16}", "#", text) == "12 of 1,007 reads: case #, #, #_v2, #."


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_markup_and_formulas_stay_text(new_study):
    note, formula = "</style><script>alert(1)</script>", "=HYPERLINK(A9)"
    settings = f'name = "{note}"\n{SETTINGS}\n[audit]\nrationale = "{note}"'.replace("finding", '"=<video>"')
    study = new_study(settings, actor="@<iframe>", clock=Clock(3))
    study.import_labels(
        trial(("model<object>", "+<embed>", "=<marquee>", "e1")).replace("finding", "=<video>")
    )
    study.run(report=False, reason=formula)
    study.correct(task="size", item="i1", rater="e1", value=-3, reason=formula)
    study.dismiss(study.alert_records()[0].id, reason=note)
    for named in (False, True):
        folder = study.audit(named=named).report.folder
        page = Tags((folder / "index.html").read_text(encoding="utf-8"))
        assert not page.tags & {"script", "video", "iframe", "object", "embed", "marquee"}
        assert note in page.text
        assert ("=<marquee>" in page.text) == named
        cells = set()
        for path in folder.glob("data/*.csv"):
            with path.open(encoding="utf-8", newline="") as file:
                cells.update(cell for row in csv.reader(file) for cell in row)
        assert f"'{formula}" in cells
        assert [cell for cell in cells if re.match(r"[=+@]|-\D", cell)] == []
