"""Signs people in and out. Throttling and expiry are in the database, so a restart changes neither."""

import math
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import cache
from typing import Any

from sqlalchemy import Connection, RowMapping
lazy from werkzeug.security import check_password_hash

from qcmonitor.errors import UserError
from qcmonitor.store import accounts as store
from qcmonitor.study.users import Account, Role, Users, account_key, hash_password, record_account
from qcmonitor.words import count

_MINUTE = 60_000_000
_THROTTLE_SPAN = 15 * _MINUTE
_MOST_FAILURES = {"account": 5, "address": 50}  # within that span; many people may share an address
_LONGEST_SIGN_IN = 24 * 60 * _MINUTE
_NOTE_EVERY = _MINUTE // 4
_HASHING = threading.Semaphore(2)  # each check takes 32 MB


class ThrottledError(UserError):
    """Too many attempts have failed lately."""


class WrongPasswordError(UserError):
    def __init__(self) -> None:
        super().__init__("The name or the password is wrong, or the account is disabled.")


class SigningIn(Users):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        # Activity is written from a thread of its own, so that no page waits behind a long import.
        self._activity: dict[str, int] = {}
        self._scribe = ThreadPoolExecutor(1, thread_name_prefix="activity")

    def close(self) -> None:
        if self._activity:
            self._scribe.submit(int).result()  # after all that it has to write
        super().close()

    def sign_in(self, name: str, password: str, *, address: str) -> str:
        """Returns the secret by which `signed_in` knows this browser."""
        row = self._verified(name, password, address)
        with self.database.writing() as connection:
            _refuse_if_changed(connection, row)
            store.forget_attempts(connection, row["key"])
            return self._start(connection, row["key"])

    def signed_in(self, secret: str) -> Account | None:
        """Whose sign-in this is, unless it has ended. Asking counts as activity."""
        digest, now = store.digest(secret), self._clock()
        with self.database.reading() as connection:
            row = store.signed_in_row(connection, digest)
        if row is None or now - row["started_at"] > _LONGEST_SIGN_IN:
            return None
        idle = now - max(row["seen_at"], self._activity.get(digest, 0))
        if timedelta(microseconds=idle) > self.settings.web.idle_after:
            return None
        if idle > _NOTE_EVERY:
            self._activity[digest] = now
            self._scribe.submit(self._note_activity, digest, now)
        return Account.of(row)

    def sign_out(self, secret: str) -> None:
        with self.database.writing() as connection:
            store.end_sign_in(connection, store.digest(secret))

    def change_password(self, name: str, current: str, new: str, *, address: str) -> str:
        """Ends all of the account's sign-ins, and returns the secret of a new one."""
        if new == current:
            raise UserError("The new password is the same as the current one. Choose another.")
        hashed = hash_password(new, name)
        row = self._verified(name, current, address)
        with self.database.recording("password changed", actor=row["name"]) as entry:
            _refuse_if_changed(entry.connection, row)
            record_account(entry, row["name"], Role(row["role"]), hashed, must_change=False)
            return self._start(entry.connection, row["key"])

    def cookie_key(self) -> str:
        """Signs the cookie and the forms' tokens. It is not enough to sign in with."""
        with self.database.writing() as connection:
            return store.web_secret(connection, secrets.token_hex(32))

    def _verified(self, name: str, password: str, address: str) -> RowMapping:
        """An attempt counts before it is checked, so that guesses made all at once gain nothing."""
        key, now = account_key(name), self._clock()
        with self.database.writing() as connection:
            for column, value in (("account", key), ("address", address)):
                times = store.attempt_times(connection, column, value, since=now - _THROTTLE_SPAN)
                if len(times) >= (most := _MOST_FAILURES[column]):
                    minutes = count(math.ceil((times[most - 1] + _THROTTLE_SPAN - now) / _MINUTE), "minute")
                    raise ThrottledError(f"Too many attempts have failed. Try again in {minutes}.")
            store.add_attempt(connection, key, address, now=now, oldest=now - _THROTTLE_SPAN)
            row = store.account_row(connection, key)
        with _HASHING:
            matches = check_password_hash((row and row["password_hash"]) or _decoy(), password)
        if not matches or row is None:
            raise WrongPasswordError
        return row

    def _start(self, connection: Connection, key: str) -> str:
        secret, now = secrets.token_urlsafe(32), self._clock()
        store.start_sign_in(connection, store.digest(secret), key, now=now, oldest=now - _LONGEST_SIGN_IN)
        return secret

    def _note_activity(self, digest: str, at: int) -> None:
        with self.database.writing() as connection:
            store.note_activity(connection, digest, at)


def _refuse_if_changed(connection: Connection, row: RowMapping) -> None:
    """It may have been disabled or reset while its password was being checked."""
    if store.account_row(connection, row["key"]) != row:
        raise WrongPasswordError


@cache
def _decoy() -> str:
    """Checked where there is no account, so that the time taken does not tell."""
    return hash_password(secrets.token_urlsafe(32), "")
