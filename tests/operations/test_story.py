"""From a file in the inbox to a closed alert, through `watch` and real servers."""

import io
import subprocess
from datetime import UTC, datetime

import pandas as pd
import pytest
from support.drifting import END, SETTINGS, notify, team, truth_of
from support.servers import wait_for
from support.studies import COMMAND, at, command


@pytest.mark.slow
def test_a_rater_drifts_is_retrained_and_the_alert_is_closed(new_study, mail, web):
    study = new_study(SETTINGS + '[schedule]\nevery = "1s"\n' + notify(mail, web, "send_items = true"))
    for folder in ("inbox", "materials/finding"):
        (study.folder / folder).mkdir(parents=True)
    (study.folder / "materials/finding/guide.md").write_text("# Finding faint lesions\nLook twice.")
    given = team()
    given["labelled_at"] += datetime.now(UTC) - at(END)
    truth = truth_of(given)

    with subprocess.Popen([*COMMAND, "--study", study.folder, "watch"]) as watch:
        try:
            given.to_csv(study.folder / "inbox" / "export.csv", index=False)
            (alert_mail,) = wait_for(lambda: mail.to("lead@example.org"))
            (pack_mail,) = wait_for(lambda: mail.to("r03@example.org"))
            assert "r03 has answered “neg” more often" in alert_mail.text
            assert (
                wait_for(lambda: web.received)[0]["message"] == alert_mail.text.replace("\r\n", "\n").strip()
            )

            page = pack_mail.files["pack.html"].decode()
            own = given[given["rater"] == "r03"].set_index("item")["value"]
            examples = [item for item in own.index if item in page]
            assert [(own[item], truth[item]) for item in examples] == [("neg", "pos")] * 8
            assert "Look twice." in page
            sheet = pd.read_csv(io.BytesIO(pack_mail.files["answers.csv"]))
            assert (len(sheet), sheet["value"].count(), sheet["item"].isin(own.index).any()) == (30, 0, False)

            sheet.assign(value=sheet["item"].map(truth)).to_csv(
                study.folder / "inbox" / "r03.csv", index=False
            )
            assert "You passed: 30 of 30" in wait_for(lambda: mail.to("r03@example.org")[1:])[0].text
            assert "qcmonitor close 1" in wait_for(lambda: mail.to("lead@example.org")[1:])[0].text
            assert study.alert(1).state == "retraining"
            assert command(study.folder, "close", 1, "--cause", "Used the old guideline").returncode == 0

            later = team(END, END + 10, drifting=())
            later["labelled_at"] = datetime.now(UTC) + (later["labelled_at"] - at(END)) / 10**6
            later.to_csv(study.folder / "inbox" / "later.csv", index=False)
            report = study.folder / "reports" / "index.html"
            wait_for(lambda: "before the onset: the change is" in report.read_text(encoding="utf-8"))
        finally:
            watch.terminate()

    assert watch.returncode == 0
    assert [step.step for step in study.alert(1).steps] == ["retraining", "test_passed", "closed"]
    assert [standing.rater for standing in study.roster() if standing.status == "qualified"] == ["r03"]
    assert (len(mail.received), study.alerts().empty, study.check()) == (4, True, [])
