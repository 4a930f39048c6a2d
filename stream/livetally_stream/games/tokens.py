"""Players' tokens. They are JWTs signed with their project's key, so none is stored."""

import time
from typing import NamedTuple

import jwt

from livetally.memo import Memo
from livetally_stream.control.project import Project

_ALGORITHM = "HS256"


class Player(NamedTuple):
    project: str
    annotator: str
    expires_at: int

    @property
    def has_expired(self) -> bool:
        return time.time() >= self.expires_at


def sign(player: Player, key: str) -> str:
    claims = {"aud": player.project, "sub": player.annotator, "exp": player.expires_at}
    return jwt.encode(claims, jwt.Key.load(key, _ALGORITHM))


def player_of(secret: str, project: Project) -> Player | None:
    """Return the project's player whose token this is, even if it has expired, or else None."""
    return _VERIFIED[secret, project.player_key, project.name] if project.player_key else None


def project_named_by(secret: str) -> str:
    """Return the project that a token claims to be for, without checking its signature."""
    try:
        return str(jwt.decode(secret, options={"verify_signature": False}).get("aud"))
    except jwt.InvalidTokenError:
        return ""


def looks_like_one(secret: str) -> bool:
    return secret.startswith("eyJ") and secret.count(".") == 2


def _verified(secret: str, key: str, project: str) -> Player | None:
    loaded = jwt.Key.load(key, _ALGORITHM)
    try:
        claims = jwt.decode(secret, loaded, [_ALGORITHM], {"verify_exp": False}, audience=project)
    except jwt.InvalidTokenError:
        return None
    return Player(project, claims["sub"], claims["exp"])


# A player sends the same token with every request.
_VERIFIED = Memo[tuple[str, str, str], Player | None](lambda given: _verified(*given), 2**23)
