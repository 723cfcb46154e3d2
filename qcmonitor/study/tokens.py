"""The tokens with which programs use the HTTP API."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from sqlalchemy import Connection, RowMapping

from qcmonitor.config.settings import name_key
from qcmonitor.errors import UserError, suggestion
from qcmonitor.store import accounts as store
from qcmonitor.study.users import TOKEN_ACTOR, checked_name
from qcmonitor.study.workspace import Workspace
from qcmonitor.times import moment


class Scope(StrEnum):
    POST = "post"  # labels and webhooks
    READ = "read"  # status and alerts, with raters' names


@dataclass(frozen=True)
class Token:
    name: str
    scopes: tuple[Scope, ...]
    created_at: datetime
    revoked_at: datetime | None

    @property
    def actor(self) -> str:
        return TOKEN_ACTOR + self.name

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> Self:
        revoked_at = None if row["revoked_at"] is None else moment(row["revoked_at"])
        return cls(
            row["name"], tuple(map(Scope, row["scopes"].split())), moment(row["created_at"]), revoked_at
        )


class Tokens(Workspace):
    def tokens(self) -> list[Token]:
        """Revoked ones too, oldest first."""
        with self.database.reading() as connection:
            return list(map(Token.of, store.token_rows(connection)))

    def add_token(self, name: str, scopes: Iterable[str] = (Scope.POST,)) -> str:
        """Returns the secret, of which only a hash is kept. Reading shows raters' names, so ask for it."""
        name, wanted, secret = checked_name(name), set(scopes), f"qcm_{secrets.token_urlsafe(32)}"
        for word in wanted - set(Scope) if wanted else [""]:
            raise UserError(f"There is no scope {word!r}. {suggestion(word, map(str, Scope))}")
        listed = " ".join(sorted(wanted))
        with self._recording("token added") as entry:
            if name_key(name) in _live(entry.connection):
                raise UserError(f"There is a token {name!r} already. Revoke it, or choose another name.")
            store.add_token(
                entry.connection, digest=store.digest(secret), name=name, scopes=listed, created_at=entry.at
            )
            entry.add(store.account_changes, name=name, access=listed)
        return secret

    def revoke_token(self, name: str) -> None:
        with self._recording("token revoked") as entry:
            live = _live(entry.connection)
            if (row := live.get(name_key(name))) is None:
                raise UserError(f"No token {name!r} is in use. {suggestion(name, live)}")
            store.revoke_token(entry.connection, row["digest"], entry.at)
            entry.add(store.account_changes, name=row["name"], access=row["scopes"])

    def token_of(self, secret: str) -> Token | None:
        """None for one that is unknown or revoked."""
        with self.database.reading() as connection:
            row = store.live_token_row(connection, store.digest(secret))
        return None if row is None else Token.of(row)


def _live(connection: Connection) -> dict[str, RowMapping]:
    return {name_key(row["name"]): row for row in store.token_rows(connection) if row["revoked_at"] is None}
