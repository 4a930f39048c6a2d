"""Access tokens. Only their hashes are kept, in the control topic."""

import hashlib
import secrets
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias, get_args

import msgspec

Scope: TypeAlias = Literal["read", "write", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
"""Each allows all that those before it do."""


class Token(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An access token as the control topic stores it, with only a hash of its secret.

    Decoding refuses an unknown field, since that field may have been meant to limit the token.
    """

    id: str
    digest: str
    scope: Scope
    project: str | None = None  # None is every project
    name: str = ""
    created_at: str = ""

    def allows(self, scope: Scope, project: str | None) -> bool:
        is_enough = SCOPES.index(self.scope) >= SCOPES.index(scope)
        return is_enough and self.project in (None, project)

    def described(self) -> dict[str, Any]:
        return {key: it for key, it in msgspec.structs.asdict(self).items() if key != "digest"}


def digest_of(secret: str) -> str:
    """Hash a secret. A quick hash will do, since it is far too random to be guessed."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def mint(scope: Scope, project: str | None, name: str) -> tuple[Token, str]:
    """Make a new token, and its secret."""
    secret = f"lt_{secrets.token_urlsafe(32)}"
    now = datetime.now(UTC).isoformat(timespec="seconds")
    return Token(secrets.token_hex(6), digest_of(secret), scope, project, name, now), secret
