import json
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode, urlsplit

import pytest
from sqlalchemy import select
from support.drifting import edit_settings
from support.shared import shared_path
from support.studies import COMMAND
from support.web import PASSWORD, printed, serving

from qcmonitor import Study
from qcmonitor.errors import UserError
from qcmonitor.store.accounts import attempts
from qcmonitor.study.drafting import start_study
from qcmonitor.web.app import create_app
from qcmonitor.web.server import Server

REPLAY = "data/exports/label_studio/replay_1.23.2"


def label(item, value="pos", rater="r01"):
    return {
        "item": item,
        "task": "finding",
        "rater": rater,
        "value": value,
        "labelled_at": "2026-02-10T09:00Z",
    }


def client_of(study):
    client = create_app(study).test_client()
    client.environ_base["HTTP_AUTHORIZATION"] = f"Bearer {study.add_token('studio', ['post', 'read'])}"
    return client


def ask(address, method, path, body=None, **headers):
    with closing(HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        connection.request(method, path, body, {name.replace("_", "-"): v for name, v in headers.items()})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_posted_labels_are_all_or_nothing_and_repeatable(new_study):
    study = new_study()
    client, good = client_of(study), [label("007"), label("008", "neg"), label("009", None)]

    def counts(query=""):
        answer = client.post(f"/api/v1/labels{query}", json=good).json
        return [answer[name] for name in ("id", "stored", "known", "without_answer")]

    refused = client.post("/api/v1/labels", json=[*good, label("010", "poss")])
    assert (refused.status_code, "'poss'" in refused.json["error"]) == (422, True)
    assert counts("?dry_run=true") == [None, 2, 0, 1]
    assert client.post("/api/v1/labels", json=[]).json["stored"] == 0
    assert study.snapshot().labels == 0
    assert counts() == [1, 2, 0, 1]
    assert counts() == [2, 0, 2, 1]
    assert study.labels()["item"].tolist() == ["007", "008"]
    assert set(study.imports()["actor"]) == {"token:studio"}
    study.revoke_token("studio")
    assert client.post("/api/v1/labels", json=good).status_code == 401


@pytest.mark.parametrize(
    ("path", "options", "code"),
    [
        ("labels", {"data": "item,task"}, 415),
        ("labels", {"data": "[{", "content_type": "application/json"}, 422),
        ("labels", {"data": "[" * 100_000, "content_type": "application/json"}, 422),
        ("labels", {"data": "", "content_type": "application/json"}, 422),
        ("labels", {"json": 3}, 422),
        ("labels", {"json": [{"item": "1"}]}, 422),
        ("labels", {"json": [label("1", rater="")]}, 422),
        ("labels?dryrun=true", {"json": [label("1")]}, 400),
        ("labels?dry_run=yes", {"json": [label("1")]}, 400),
        ("labels?source=other", {"json": [label("1")]}, 422),
        ("webhooks/label-studio", {"data": "{", "content_type": "application/json"}, 400),
        ("webhooks/label-studio", {"json": []}, 422),
        ("webhooks/label-studio", {"json": {"action": "ANNOTATION_CREATED"}}, 422),
        ("webhooks/label-studio", {"json": {"action": "ANNOTATION_CREATED", "annotation": 3}}, 422),
        ("status", {}, 405),
        ("nowhere", {}, 404),
    ],
)
def test_errors_are_json_and_store_nothing(study, path, options, code):
    response = client_of(study).post(f"/api/v1/{path}", **options)
    assert (response.status_code, list(response.json)) == (code, ["error"])
    assert "--rater" not in response.json["error"]
    assert len(study.imports()) == 2


def test_status_and_alerts_are_strict_json_and_match_their_description(study):
    client = client_of(study)

    def get(path):
        return json.loads(client.get(f"/api/v1/{path}").text, parse_constant=pytest.fail)

    status, alerts, described = get("status"), get("alerts"), get("openapi.json")
    shown = json.loads(printed(study, "status", "--json"))
    assert [r["against"] for r in status["raters"]] == [r["against"] for r in shown["raters"]]
    assert [(alert["id"], alert["rater"]) for alert in alerts] == [(1, "r03")]
    study.dismiss(1, reason="A trial run")
    assert (get("alerts"), len(get("alerts?all=true"))) == ([], 1)

    schemas = described["components"]["schemas"]
    posted = client.post("/api/v1/labels", json=[label("1")]).json
    for name, sent in {"Status": status, "Alert": alerts[0], "Imported": posted}.items():
        assert set(schemas[name]["properties"]) == set(sent)
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(described))) <= set(schemas)
    served = {
        rule.rule for rule in client.application.url_map.iter_rules() if rule.endpoint.startswith("api.")
    }
    assert set(described["paths"]) == served - {"/api/v1/openapi.json"}


def test_health_fails_without_saying_why(study):
    client = create_app(study).test_client()
    assert client.get("/health").json == {"status": "ok"}
    edit_settings(study, "[raters]", "[raters]\nr03 = 1")
    response = client.get("/health")
    assert (response.status_code, "r03" in response.text) == (503, False)


@pytest.mark.slow
def test_webhooks_keep_no_secret_and_a_later_export_adds_no_duplicate(tmp_path):
    folder = shared_path(REPLAY)
    first, later = folder / "export_1_before_edits.json", folder / "export_2_after_edits.json"
    for name in ("hooked", "exported"):
        start_study(tmp_path / name, [first])
    with Study(tmp_path / "hooked") as hooked, Study(tmp_path / "exported") as exported:
        client = client_of(hooked)
        for line in (folder / "webhooks.jsonl").read_text(encoding="utf-8").splitlines():
            if (body := json.loads(line)).get("task", {}).get("id") not in (None, 1, 2, 3, 18):
                continue  # those tasks have every kind of event
            body["project"] |= {"token": "hush-token", "task_data_password": "hush-password"}
            response = client.post("/api/v1/webhooks/label-studio", json=body)
            assert response.status_code == 200, response.json
        received = hooked.labels()["item"]
        for study in (hooked, exported):
            study.import_labels(first)
            study.import_labels(later)
        found, wanted = (
            sorted(map(tuple, s.labels()[["item", "task", "rater", "value"]].astype(str).to_numpy()))
            for s in (hooked, exported)
        )
        assert [row[:3] for row in found] == [row[:3] for row in wanted]
        assert [row for row in found if "masks" not in row[3]] == [
            row for row in wanted if "masks" not in row[3]
        ]
        assert (
            len(received)
            >= sum(who.startswith("user") and item in {*received} for item, _, who, _ in wanted)
            > 40
        )
    assert not any(b"hush-" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.slow
def test_twenty_clients_posting_during_cycles_lose_nothing(new_study_on_each):
    study = new_study_on_each()
    headers = {"Authorization": f"Bearer {study.add_token('t')}", "Content_Type": "application/json"}
    together = threading.Barrier(20)

    def post(client):
        together.wait()
        body = json.dumps([label(f"{client}-{n}") for n in range(5)] + [label("shared")])
        return ask(address, "POST", "/api/v1/labels", body, **headers)

    with serving(study) as address, ThreadPoolExecutor(20) as pool:
        posts = [pool.submit(post, client) for client in range(20)]
        while not all(one.done() for one in posts):
            assert study.run(report=False).problems == []
    assert sum(json.loads(one.result()[1])["stored"] for one in posts) == 101
    assert study.labels()["item"].nunique() == len(study.labels()) == 101
    assert study.verify().intact


def test_an_oversized_request_is_refused_before_its_body_is_sent(study):
    with serving(study) as address:
        for path, megabytes in {"/api/v1/labels": 20, "/sign-in": 1, "/labels/preview": 200}.items():
            for expect in ({}, {"Expect": "100-continue"}):
                code, said, _ = ask(address, "POST", path, Content_Length=megabytes * 10**6 + 1, **expect)
                assert (code, f"limit of {megabytes} MB" in said) == (413, True)
        assert "error" in json.loads(ask(address, "POST", "/api/v1/labels", Content_Length=10**12)[1])


def test_behind_a_proxy_it_has_a_name_a_path_a_secure_cookie_and_the_visitors_address(study):
    edit_settings(study, "[raters]", '[web]\nurl = "https://qc.example.org/chest"\n[raters]')
    passed_on = {"Host": "qc.example.org", "X_Forwarded_For": "192.0.2.1, 192.0.2.7"}
    with serving(study) as address:
        assert ask(address, "GET", "/chest/sign-in", Host="other.example")[0] == 400
        _, page, headers = ask(address, "GET", "/chest/sign-in", **passed_on)
        assert 'href="/chest/style.css"' in page
        assert "Secure; HttpOnly; Path=/chest" in headers["Set-Cookie"]
        assert "Strict-Transport-Security" in headers
        passed_on |= {
            "Cookie": headers["Set-Cookie"].split(";")[0],
            "Content_Type": "application/x-www-form-urlencoded",
        }
        form = {"csrf_token": re.search('name="csrf_token" value="(.*?)"', page)[1], "password": PASSWORD}
        answers = [
            ask(address, "POST", "/chest/sign-in?next=/alerts", urlencode(form | {"name": name}), **passed_on)
            for name in ("nobody", "lead")
        ]
    assert answers[1][2]["Location"] == "/chest/alerts"
    with study.database.reading() as connection:
        assert connection.scalars(select(attempts.c.address)).all() == ["192.0.2.7"]


@pytest.mark.slow
def test_serve_listens_on_loopback_runs_cycles_and_stops_cleanly(new_study):
    study = new_study()
    token = printed(study, "tokens", "add", "reader", "--scope", "read").strip()
    words = [*COMMAND, "--study", study.folder, "serve", "--port", "0", "--watch"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:(\d+)", server.stderr.readline())
            assert any("Recomputed" in line for line in server.stderr)
            status = ask(address[0], "GET", "/api/v1/status", Authorization=f"Bearer {token}")[1]
            assert json.loads(status)["last_cycle_at"]
            with pytest.raises(UserError, match="Change --host or --port"):
                Server(study, port=int(address[1]))
        finally:
            server.send_signal(signal.SIGTERM)
        assert "Traceback" not in server.stderr.read()
    assert server.returncode == 0
