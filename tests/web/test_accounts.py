import json
import re

import pytest
from sqlalchemy import select
from support.studies import Clock
from support.web import PASSWORD, Visitor, crawl, printed, words

from qcmonitor import Study
from qcmonitor.errors import UserError
from qcmonitor.store.base import trail
from qcmonitor.store.schema import audited_tables, metadata
from qcmonitor.study import signing_in, users
from qcmonitor.study.signing_in import ThrottledError, WrongPasswordError
from qcmonitor.web.app import create_app

MINUTE = 1 / 1440


def dump(study, tables):
    with study.database.reading() as connection:
        return repr([connection.execute(select(table)).all() for table in tables])


def test_an_accounts_life_is_in_the_trail_and_its_secrets_are_not(new_study_on_each):
    clock = Clock()
    study = new_study_on_each(clock=clock)
    made = study.add_account(" R01 ", "Rater")
    first = study.sign_in("r01", made.password, address="a")
    assert study.signed_in(first).must_change
    second = study.change_password("r01", made.password, PASSWORD, address="a")
    clock.day += MINUTE
    assert study.signed_in(first) is None
    assert not study.signed_in(second).must_change
    study.disable_account("r01")
    assert study.signed_in(second) is None
    with pytest.raises(WrongPasswordError):
        study.sign_in("r01", PASSWORD, address="a")
    again = study.reset_account("r01", role="sponsor")
    third = study.sign_in("r01", again.password, address="a")
    assert study.signed_in(third).role == "sponsor"
    token = study.add_token("studio")
    assert (study.token_of(token).actor, study.token_of(token).scopes) == ("token:studio", ("post",))
    study.revoke_token("Studio")
    assert study.token_of(token) is None
    assert study.cookie_key() == study.cookie_key()

    with study.database.reading() as connection:
        assert connection.execute(select(trail.c.actor, trail.c.action).order_by(trail.c.id)).all() == [
            ("lead", "account added"),
            ("R01", "password changed"),
            ("lead", "account disabled"),
            ("lead", "account reset"),
            ("lead", "token added"),
            ("lead", "token revoked"),
        ]
    everything = dump(study, metadata.sorted_tables)
    assert "scrypt:" in everything
    assert not any(secret in everything for secret in (again.password, PASSWORD, third, token))
    assert "scrypt:" not in dump(study, [trail, *audited_tables()])
    assert study.verify().intact


def test_passwords_are_hashed_at_the_full_cost(real_hash_method, monkeypatch):
    monkeypatch.setattr(users, "_HASH_METHOD", real_hash_method)
    method, cost, block, _ = users.hash_password(PASSWORD, "lead").partition("$")[0].split(":")
    assert (method, 128 * int(cost) * int(block) >= 32 * 2**20) == ("scrypt", True)


def test_a_change_to_an_account_from_elsewhere_holds_at_its_next_request(study, lead, rater):
    printed(study, "users", "disable", "R03")
    printed(study, "users", "reset", "lead", "--role", "sponsor")
    assert rater.send("/packs/1/read").location.startswith("/sign-in")
    assert lead.send("/alerts/1/acknowledge").location.startswith("/sign-in")
    assert (study.pack(1).read, study.alert(1).acknowledged) == (None, False)
    assert [rater.sign_in("r03").status_code, lead.sign_in("lead").status_code] == [400, 400]


@pytest.mark.parametrize(
    ("name", "role", "password", "said"),
    [
        ("LEAD", "rater", None, "has an account"),
        ("new", "cordinator", None, "Did you mean 'coordinator'"),
        ("new", "rater", "short", "at least 12"),
        ("new", "rater", "a" * 20, "too easy"),
        (" ", "rater", None, "Give a name"),
        ("qcmonitor", "rater", None, "its own use"),
        ("token:x", "rater", None, "its own use"),
    ],
)
def test_a_bad_account_is_refused(study, name, role, password, said):
    with pytest.raises(UserError, match=said):
        study.add_account(name, role, password=password)


@pytest.mark.parametrize("name", ["lead", "nobody"])
def test_throttling_outlasts_a_restart_and_tells_nothing_of_who_exists(study, clock, name):
    for attempt in range(5):
        with pytest.raises(WrongPasswordError):
            study.sign_in(name, "wrong", address=str(attempt))
    with Study(study.folder, clock=clock) as restarted:
        response = Visitor(create_app(restarted)).sign_in(name.upper())
        assert (response.status_code, "Try again in 15 minutes" in response.text) == (429, True)
        clock.day += 15.1 * MINUTE
        assert restarted.sign_in("lead", PASSWORD, address="a")


def test_one_address_cannot_try_many_names(study, monkeypatch):
    monkeypatch.setitem(signing_in._MOST_FAILURES, "address", 2)
    for name in "ab":
        with pytest.raises(WrongPasswordError):
            study.sign_in(name, "wrong", address="one")
    with pytest.raises(ThrottledError):
        study.sign_in("lead", PASSWORD, address="one")
    assert study.sign_in("lead", PASSWORD, address="another")


def test_idleness_is_counted_across_a_restart(study, clock):
    secret = study.sign_in("lead", PASSWORD, address="a")
    clock.day += 29 * MINUTE
    assert study.signed_in(secret)
    study.close()
    for minutes, still in ((29, True), (31, False)):
        clock.day += minutes * MINUTE
        with Study(study.folder, clock=clock) as restarted:
            assert bool(restarted.signed_in(secret)) == still


def test_a_page_does_not_wait_for_a_writer(study, clock, lead):
    clock.day += MINUTE
    with study.database.writing():
        assert "Who needs attention" in lead.text("/")


def test_a_one_off_password_opens_only_the_page_that_replaces_it(app, study, lead):
    password = study.reset_account("lead").password
    assert "Your sign-in has ended" in lead.text("/overview")
    visitor = Visitor(app, "lead", password)
    assert visitor.get("/overview").location == "/password"
    assert "differ" in words(visitor.send("/password", current=password, new=PASSWORD, again="another"))
    assert "is wrong" in words(visitor.send("/password", current="guess", new=PASSWORD, again=PASSWORD))
    visitor.send("/password", current=password, new=PASSWORD, again=PASSWORD)
    assert "Who needs attention" in visitor.text("/")


def test_signing_out_spoils_a_copy_of_the_cookie(app, lead):
    name, copied = app.config["SESSION_COOKIE_NAME"], Visitor(app)
    cookie = lead.client.get_cookie(name)
    assert (cookie.http_only, cookie.same_site) == (True, "Lax")
    copied.client.set_cookie(name, cookie.value)
    assert copied.get("/alerts").status_code == 200
    lead.send("/sign-out")
    assert copied.get("/alerts").status_code == 303


def test_a_new_study_says_how_to_add_an_account(new_study):
    study = new_study()
    app = create_app(study)
    assert "qcmonitor users add" in Visitor(app).text("/")
    added = printed(study, "users", "add", "lead", "--role", "coordinator")
    assert study.signed_in(study.sign_in("lead", re.search(r": (\S+)$", added)[1], address="a"))
    study.disable_account("lead")
    assert json.loads(printed(study, "users", "list", "--json"))[0]["disabled"]
    assert "qcmonitor users add" not in Visitor(app).text("/")


def test_every_page_works_before_there_are_labels(new_study):
    study = new_study()
    for made in study.add_trial_accounts(rater="r01"):
        pages = crawl(Visitor(create_app(study), made.name, made.password))
        assert len(pages) > 5
        assert {response.status_code for response in pages.values()} == {200, 303}
