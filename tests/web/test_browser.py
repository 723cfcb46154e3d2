"""Each role's main path in Chromium, by keyboard, at a phone's width."""

import pytest
from playwright.sync_api import expect
from support import drifting
from support.web import NAMES, PASSWORD, serving

pytestmark = pytest.mark.slow

WIDTH = 390
UNLABELLED = """[...document.querySelectorAll('input:not([type=hidden]), select, textarea')]
    .filter(field => !field.labels.length && !field.ariaLabel).length"""


class Person:
    def __init__(self, page):
        self.page = page

    def press(self, name, role="link"):
        """Reaches a control as the Tab key would, and then presses Enter."""
        control = (
            self.page.get_by_role(role, name=name).first
            if role
            else self.page.locator("summary", has_text=name)
        )
        control.focus()
        assert control.evaluate("control => control.tabIndex >= 0 && control === document.activeElement")
        if role is None:
            self.page.keyboard.press("Enter")
            return
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")

    def keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def sees(self, text):
        expect(self.page.locator("main")).to_contain_text(text, timeout=60_000)
        self.page.wait_for_load_state()
        assert self.page.evaluate("document.documentElement.scrollWidth") <= WIDTH
        assert self.page.evaluate(UNLABELLED) == 0
        assert self.page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")


@pytest.fixture
def sign_in(browser, study):
    complaints, requested = [], []
    with serving(study) as address, browser.new_context(viewport={"width": WIDTH, "height": 800}) as context:

        def as_role(role):
            page = context.new_page()
            page.on("console", lambda message: complaints.append(message.text))
            page.on("request", lambda request: requested.append(request.url))
            page.goto(address)
            expect(page.get_by_label("Name")).to_be_focused()
            page.keyboard.type(NAMES[role])
            page.keyboard.press("Tab")
            page.keyboard.type(f"{PASSWORD}\n")
            return Person(page)

        yield as_role
    assert complaints == []
    assert [url for url in requested if not url.startswith((address, "data:"))] == []


def test_a_coordinator_goes_from_an_alert_to_its_items_and_does_the_weeks_work(sign_in, study, tmp_path):
    lead = sign_in("coordinator")
    lead.sees("1 alert is open")
    lead.keys("Tab")
    expect(lead.page.get_by_role("link", name="Skip to the content")).to_be_focused()
    lead.press("Open alert 1")
    lead.sees("Rolling kappa")
    lead.press("Acknowledge", None)
    lead.keys("Tab", *"Seen", "Tab", "Enter")
    lead.sees("Alert 1 is acknowledged")
    lead.press("See the items")
    lead.sees("Their answer")
    lead.press("scan-")
    lead.sees("Everybody’s scored answer")

    lead.press("Labels")
    drifting.team(40, 41).to_csv(tmp_path / "week.csv", index=False)
    lead.page.locator("[type=file]").set_input_files(tmp_path / "week.csv")
    lead.press("Preview", "button")
    lead.sees("Nothing has been stored yet")
    lead.press("Import 80 new labels", "button")
    lead.sees("80 labels stored")
    lead.press("Samples")
    lead.page.get_by_label("To be read by").select_option("researcher")
    lead.press("Draw", "button")
    lead.sees("gives the researchers 30 reads")
    lead.press("Overview")
    lead.press("Run a cycle", "button")
    lead.sees("Recomputed")

    lead.press("Open alert 1")
    lead.press("Close", None)
    lead.keys("Tab", *"Glare", "Tab", "Enter")
    lead.sees("Alert 1 is closed")
    lead.press("Reports")
    lead.press("Issue the report", "button")
    lead.sees("Report 1 is issued")
    steps = [(step.by, step.note) for step in study.alert(1).steps if step.step != "retraining"]
    assert steps == [("lead", "Seen"), ("lead", "Glare")]


def test_a_rater_reads_their_pack_and_requalifies(sign_in, study):
    rater, truth = sign_in("rater"), drifting.truth_of(drifting.team())
    rater.sees("Rolling kappa")
    rater.press("Your worklist")
    rater.sees("60 rows")
    rater.press("Training")
    rater.press("Retraining on finding")
    rater.sees("Look twice")
    rater.press("I have read the material", "button")
    rater.sees("Confirmed as read")
    for outcome in ("2 items to go", "Passed on"):
        for question in rater.page.get_by_role("group").filter(has=rater.page.get_by_role("radio")).all():
            question.get_by_role("link").focus()
            rater.keys(
                "Tab", "Space" if truth[question.locator("legend").inner_text()] == "neg" else "ArrowRight"
            )
        rater.press("Save these answers", "button")
        rater.sees(outcome)
    assert (study.pack(1).state, study.pack(1).read.by) == ("passed", "r03")


def test_a_sponsor_reads_under_pseudonyms_and_downloads_a_report(sign_in, study):
    study.audit()
    sponsor, pseudonym = sign_in("sponsor"), study.pseudonyms().rater("r03")
    sponsor.sees(pseudonym)
    sponsor.press("Open alert 1")
    sponsor.sees("Evidence of a change")
    assert sponsor.page.locator("main").locator("button, summary").count() == 0
    sponsor.press("Raters")
    sponsor.press(pseudonym)
    sponsor.sees("Confusion matrix")
    sponsor.press("Reports")
    with sponsor.page.expect_download() as download:
        sponsor.page.get_by_role("link", name="Download").press("Enter")
    assert download.value.suggested_filename == "audit-report-1.zip"
    sponsor.press("Sign out", "button")
    sponsor.sees("Sign in")
