"""Adds, disables and resets the accounts of the web application."""

import secrets
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from sqlalchemy import Connection
lazy from werkzeug.security import generate_password_hash

from qcmonitor.config.settings import name_key
from qcmonitor.errors import UserError, suggestion
from qcmonitor.monitor.alerts import MONITOR
from qcmonitor.store.accounts import account_changes, account_row, account_rows, digest, save_account
from qcmonitor.store.chain import Entry
from qcmonitor.study.workspace import Workspace

SHORTEST_PASSWORD = 12
TOKEN_ACTOR = "token:"  # and its name, in the audit trail
_LONGEST_NAME = 200
_HASH_METHOD = "scrypt"  # at Werkzeug's own cost
_LETTERS = "23456789abcdefghjkmnpqrstuvwxyz"  # none that is misread


class Role(StrEnum):
    COORDINATOR = "coordinator"
    RATER = "rater"
    SPONSOR = "sponsor"


@dataclass(frozen=True)
class Account:
    name: str  # a rater's is their name in the labels, so that the pseudonyms cover the audit trail too
    role: Role
    disabled: bool
    must_change: bool  # its password, which somebody else has seen

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> Self:
        return cls(row["name"], Role(row["role"]), row["password_hash"] is None, bool(row["must_change"]))


@dataclass(frozen=True)
class Credentials:
    name: str
    role: Role
    password: str


class Users(Workspace):
    def accounts(self) -> list[Account]:
        with self.database.reading() as connection:
            return sorted(map(Account.of, account_rows(connection)), key=lambda one: name_key(one.name))

    def add_account(self, name: str, role: str, *, password: str | None = None) -> Credentials:
        """Without a `password` it gets a random one, which its owner must replace on signing in."""
        made = Credentials(
            checked_name(name), _role(role), _random_password() if password is None else password
        )
        hashed = hash_password(made.password, made.name)
        with self._recording("account added") as entry:
            if account_row(entry.connection, account_key(name)):
                raise UserError(
                    f"{made.name} has an account. `qcmonitor users reset` gives it a new password."
                )
            record_account(entry, made.name, made.role, hashed, must_change=password is None)
        return made

    def add_trial_accounts(self, *, rater: str) -> list[Credentials]:
        """One for each role, with random passwords that need no changing, for trying the application out."""
        names = {Role.COORDINATOR: "lead", Role.RATER: rater, Role.SPONSOR: "sponsor"}
        return [self.add_account(name, role, password=_random_password()) for role, name in names.items()]

    def reset_account(
        self, name: str, *, role: str | None = None, password: str | None = None
    ) -> Credentials:
        """Give it a new password, as in `add_account`, end its sign-ins, and enable it if it was disabled."""
        chosen = _random_password() if password is None else password
        hashed = hash_password(chosen, name)
        with self._recording("account reset") as entry:
            account = _find(entry.connection, name)
            made = Credentials(account.name, _role(role or account.role), chosen)
            record_account(entry, made.name, made.role, hashed, must_change=password is None)
        return made

    def disable_account(self, name: str) -> None:
        """Its sign-ins end at once. The name stays taken, since the audit trail holds it."""
        with self._recording("account disabled") as entry:
            if not (account := _find(entry.connection, name)).disabled:
                record_account(entry, account.name, account.role, None, must_change=False)

    def acting_as(self, actor: str, progress: Callable[[str], None] = lambda message: None) -> Self:
        """This study under another name in the audit trail. It shares the database, so do not close it."""
        other = copy(self)
        other.actor, other.progress = actor, progress
        return other


def account_key(name: str) -> str:
    return digest(name_key(name))


def checked_name(given: str) -> str:
    name = " ".join(given.split())
    if not name or len(name) > _LONGEST_NAME or not name.isprintable():
        raise UserError(f"Give a name of 1 to {_LONGEST_NAME} printable characters.")
    if name_key(name) == MONITOR or name_key(name).startswith(TOKEN_ACTOR):
        raise UserError(f"The audit trail has its own use for the name {name!r}. Choose another.")
    return name


def hash_password(password: str, name: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise UserError(f"A password needs at least {SHORTEST_PASSWORD} characters. A few words will do.")
    if len(set(password)) < 5 or name_key(password) == name_key(name):
        raise UserError("That password is too easy to guess. Choose a few unrelated words.")
    return generate_password_hash(password, _HASH_METHOD)


def record_account(entry: Entry, name: str, role: Role, hashed: str | None, *, must_change: bool) -> None:
    row = {"name": name, "role": role.value, "password_hash": hashed, "must_change": int(must_change)}
    save_account(entry.connection, account_key(name), **row)
    entry.add(account_changes, name=name, access=role.value)


def _random_password() -> str:
    return "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(4))


def _role(word: str) -> Role:
    try:
        return Role(word.strip().lower())
    except ValueError:
        raise UserError(f"There is no role {word!r}. {suggestion(word, map(str, Role))}") from None


def _find(connection: Connection, name: str) -> Account:
    if (row := account_row(connection, account_key(name))) is None:
        known = [other["name"] for other in account_rows(connection)]
        raise UserError(f"There is no account {name!r}. {suggestion(name, known)}")
    return Account.of(row)
