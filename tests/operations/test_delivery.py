import shutil
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from apprise.plugins.slack import NotifySlack
from support.drifting import END, SETTINGS, edit_settings, notify, team
from support.servers import WebServer
from support.studies import command

from qcmonitor import Study, UserError
from qcmonitor.config.environment import expand, spells_out_password
from qcmonitor.notify import courier
from qcmonitor.notify.transport import send
from qcmonitor.store.database import DatabaseUnavailableError

NO_PACKS = "[retraining]\nautomatic = false\n"
SECOND = 1 / 86_400
MARKUP = "<!channel> <at>all</at> [here](https://example.org) *x*"


def hook(web, more=""):
    return f'{NO_PACKS}[notify]\nurls = ["{web.url}"]\n{more}'


def test_one_cycles_alerts_go_once_in_one_message_without_identifiers(drifted, new_study_on_each, mail, web):
    study = drifted(NO_PACKS + notify(mail, web), on=new_study_on_each)
    study.import_labels(team(task="size"))
    raised = study.run(report=False).raised
    study.run(report=False)
    (letter,), (post,) = mail.received, web.received
    assert letter["Subject"] == post["title"] == "Chest trial: 2 new alerts"
    for text in (letter.text, post["message"]):
        assert all(alert.summary in text for alert in raised)
        assert "scan-" not in text
        assert "patient-" not in text
    assert study.messages(waiting=True) == []


def test_an_alert_is_sent_though_its_cycle_died_before_writing_the_message(drifted, web, monkeypatch):
    study = drifted(hook(web))
    with monkeypatch.context() as patch:
        patch.setattr(Study, "_announce", lambda *_: sys.exit(9))
        with pytest.raises(SystemExit):
            study.run(report=False)
    assert (len(study.alerts()), web.received) == (1, [])
    assert study.run(report=False).raised == []
    assert [post["title"] for post in web.received] == ["Chest trial: 1 new alert"]
    assert study.cycles()["finished_at"].isna().tolist() == [False, True]


def test_each_destination_is_retried_on_its_own_with_backoff(drifted, new_study_on_each, mail, web, clock):
    study, web.status = drifted(NO_PACKS + notify(mail, web), on=new_study_on_each), 503
    assert "503" in study.run(report=False).delivered.errors["urls 2"]
    tries = []
    for second in range(1, 121, 5):
        clock.day, before = END + second * SECOND, web.requests
        study.deliver(early=False)
        tries += [second] * (web.requests - before)
    assert tries == [16, 46, 106]
    assert any("not reaching urls 2" in problem for problem in study.check())
    web.status = 200
    with Study(study.folder, clock=clock) as restarted:
        restarted.run(report=False)
    assert (len(mail.received), len(web.received), study.messages(waiting=True)) == (1, 1, [])


def test_a_missing_variable_or_wrong_address_loses_nothing(drifted, web, monkeypatch):
    study = drifted(NO_PACKS + '[notify]\nurls = ["${QC_TEST_HOOK}"]')
    assert "QC_TEST_HOOK" in study.run(report=False).delivered.errors["urls"]
    monkeypatch.setenv("QC_TEST_HOOK", "nonsense://")
    assert "cannot read" in study.deliver().errors["urls"]
    edit_settings(study, "${QC_TEST_HOOK}", web.url)
    assert study.deliver().sent == len(web.received) == 1


def test_open_alerts_reach_an_address_that_is_added_later(drifted, web):
    study = drifted(NO_PACKS + "[notify]\nurls = []")
    study.run(report=False)
    edit_settings(study, "urls = []", f'urls = ["{web.url}"]')
    study.run(report=False)
    assert len(web.received) == 1


@pytest.mark.slow
def test_secrets_reach_no_log_file_or_output(drifted, web, mail, monkeypatch):
    monkeypatch.setenv("QC_TOKEN", "token-from-env")
    addresses = [
        f"json://user:written-password@127.0.0.1:{web.port}/${{QC_TOKEN}}",
        f"mailto://qc:${{QC_TOKEN}}@127.0.0.1:{mail.port}?from=qc@example.org&to=private@example.org&mode=insecure",
    ]
    study, web.status = drifted(f"{NO_PACKS}[notify]\nurls = {addresses}"), 500
    mail.stop()
    done = command(study.folder, "run")
    said = done.stdout + done.stderr + str(study.check())
    assert (done.returncode, done.stderr.count("kept for another try")) == (0, 2)
    assert len(study.messages()[0].retries) == 2
    written = [
        path.read_bytes() for path in study.folder.rglob("*") if path.is_file() and path.suffix != ".toml"
    ]
    for secret in ("token-from-env", "written-password", "private@", "127.0.0.1"):
        assert secret not in said
        assert not any(secret.encode() in content for content in written)


def test_a_mail_password_is_not_sent_in_clear_text_unasked(new_study, mail):
    settings = notify(mail).replace("mailto://", "mailto://qc:secret@")
    assert "mailtos://" in new_study(settings).test_notifications()["urls"]
    assert mail.received == []


def test_a_message_sent_while_the_database_was_away_is_not_sent_again(drifted, web, monkeypatch):
    def away(*_):
        raise DatabaseUnavailableError("away")

    study = drifted(hook(web))
    with monkeypatch.context() as patch:
        patch.setattr(courier, "record_delivery", away)
        with pytest.raises(DatabaseUnavailableError):
            study.run(report=False)
    study.deliver()
    assert (len(web.received), study.messages(waiting=True)) == (1, [])


def test_watchers_share_a_study_without_doubling_cycles_or_messages(drifted, new_study_on_each, web, clock):
    study = drifted(hook(web), on=new_study_on_each)

    def tick(_):
        with Study(study.folder, clock=clock) as own:
            return own.run_if_due(), own.deliver()

    for cycles, day in enumerate((END, END + 2), 1):  # after two days down, it catches up once
        clock.day = day
        with ThreadPoolExecutor(3) as threads:
            list(threads.map(tick, range(3)))
        assert (len(study.cycles()), len(study.alerts()), len(web.received)) == (cycles, 1, 1)


@pytest.mark.slow
def test_an_unacknowledged_alert_is_escalated_once_even_with_a_pack_out(drifted, mail, clock):
    study = drifted(notify(mail, more='escalate_to = "head@example.org"'))
    study.import_labels(team(task="size"))
    ignored, taken = study.run(report=False).raised
    study.acknowledge(taken.id)
    assert study.alerts()["state"].tolist() == ["retraining"] * 2
    for clock.day, expected in ((END + 2.9, 0), (END + 3.1, 1), (END + 6.5, 1)):
        study.run(report=False)
        assert len(mail.to("head@example.org")) == expected
    (letter,) = mail.to("head@example.org")
    assert ignored.summary in letter.text
    assert taken.summary not in letter.text
    assert mail.to("lead@example.org")[-1].text == letter.text
    assert [step.step for step in study.alert(ignored.id).steps] == ["retraining", "escalated"]


def test_the_digest_comes_weekly_and_once_after_downtime(drifted, web, clock):
    study = drifted(hook(web), team(drifting=()))
    for days, expected in ((0, 0), (6.9, 0), (7.1, 1), (8, 1), (30, 2), (34, 2), (35.1, 3)):
        clock.day = END + days
        study.run(report=False)
        digests = [post for post in web.received if "digest" in post["title"]]
        assert len(digests) == expected
    assert "3,200 labels" in digests[0]["message"]


def test_notify_test_reports_each_destination(new_study, mail, web, typed):
    study, web.status = new_study(SETTINGS + notify(mail, web)), 404
    done = typed(study, "notify", "test")
    assert (done.exit_code, done.stdout.splitlines()[0]) == (1, "urls 1: sent.")
    assert "urls 2: not sent" in done.stdout
    assert [letter["Subject"] for letter in mail.received] == ["Chest trial: test"]
    with pytest.raises(UserError, match=r"notify\.raters"):
        study.test_notifications("r04")


def test_a_mailbox_is_the_only_recipient_and_its_subject_stays_text(mail):
    server = f"{mail.url}&to=a@example.org&cc=b@example.org&bcc=c@example.org"
    send("r03@example.org", server, "Étude\r\nBcc: d@example.org", "<b>plain</b>")
    (letter,) = mail.received
    assert (letter.recipients, letter["Subject"]) == (["r03@example.org"], "Étude Bcc: d@example.org")
    assert (letter.get_content_type(), letter.text.strip()) == ("text/plain", "<b>plain</b>")


def test_text_stays_text_in_slack(web, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{web.port}")
    send("slack://T1/B2/C3", None, MARKUP, MARKUP, [("pack.html", b"page")])
    (post,) = web.received
    assert post["mrkdwn"] is False
    assert post["attachments"][0]["text"].startswith("&lt;!channel&gt;")
    assert "<" not in str(post)


def test_text_stays_text_in_teams(tmp_path):
    if not shutil.which("openssl"):
        pytest.skip("openssl is needed to make a certificate")
    words = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
    subprocess.run(
        [*words.split(), "-keyout", "key", "-out", "cert"], cwd=tmp_path, check=True, capture_output=True
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    teams = WebServer(tls)
    with pytest.warns(match="Unverified HTTPS"):
        send(
            f"workflows://127.0.0.1:{teams.port}/flow/signature?verify=no", None, MARKUP, MARKUP * 40 + "end"
        )
    teams.stop()
    card = teams.received[0]["attachments"][0]["content"]
    texts = [block["text"] for block in card["body"] if "text" in block]
    assert "entities" not in card["msteams"]
    assert (len(texts), texts[1][-3:]) == (2, "end")
    assert all(r"\[here\]" in text and "<at>" not in text for text in texts)


def test_a_password_from_the_environment_may_hold_any_character(monkeypatch):
    monkeypatch.setenv("P", "a@b/c?d")
    assert expand("mailtos://u:${P}@host/${P}") == "mailtos://u:a%40b%2Fc%3Fd@host/a@b/c?d"
    assert expand("mailtos://host?user=u@x&pass=${P}") == "mailtos://host?user=u@x&pass=a%40b%2Fc%3Fd"
    assert not spells_out_password("postgresql://u:${P}@host:5432/db")
    assert spells_out_password("postgresql://${U}:word@host/db")
