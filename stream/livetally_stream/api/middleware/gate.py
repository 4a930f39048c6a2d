"""Middleware that checks a request's origin, token, rate and size before any route sees it."""

import ipaddress
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TypeAlias
from urllib.parse import parse_qs, urlsplit

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livetally.errors import LivetallyError
from livetally_stream import limits
from livetally_stream.api.middleware.rate_limit import RateLimit
from livetally_stream.api.middleware.reconnecting import is_stream_route
from livetally_stream.control.entries import Ban
from livetally_stream.control.tokens import Token, digest_of
from livetally_stream.games import tokens as player_tokens
from livetally_stream.games.tokens import Player
from livetally_stream.rules.admission import told_to_player
from livetally_stream.service import Service

_Headers: TypeAlias = dict[bytes, bytes]

_PROBES = ("/healthz", "/readyz")
_BODY_BYTES = {
    **dict.fromkeys(("upload", "preview", "restore"), limits.UPLOAD_BYTES),
    "play/answers": limits.PLAYER_BODY_BYTES,
}
_GUARDED = ("/v1/", "/metrics")  # the rest are static files
_ANONYMOUS = Token("", "", "admin")  # every caller, until the service has a token
_ADDRESS_CHARACTERS = 64  # more than any address has, so a long header is not cached
_PLAYER_SECONDS = 10  # over which a player's rate is averaged


@dataclass(frozen=True)
class Caller:
    """The sender of a request, known by the hash of their secret."""

    service: Service
    digest: str
    admin: Token | None  # the one from --admin-token or the demo, which is not in the log
    player: Player | None = None  # who has no other rights, even if the service has no tokens

    @property
    def token(self) -> Token | None:
        """The caller's token, or None if it is not valid now or the caller is a player.

        A long request reads this again to notice a revocation.
        """
        if self.player:
            return None
        if not self.service.needs_tokens:
            return _ANONYMOUS
        if self.admin and self.digest == self.admin.digest:
            return self.admin
        return self.service.control.tokens.get(self.digest)


class Gate:
    """Refuses a request, or passes it on with its `Caller` in `scope["caller"]`."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._rate_limit, self._players_limit = RateLimit(), RateLimit(_PLAYER_SECONDS)
        secret = service.config.admin_token or service.config.demo_token
        self._admin = Token("admin", digest_of(secret), "admin") if secret else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        # Starlette's Headers scans the list at each look-up. As there, the first of a name wins.
        headers: _Headers = dict(reversed(scope["headers"]))
        max_bytes = _BODY_BYTES.get(_route(scope), limits.BODY_BYTES)
        try:
            if not self._service.needs_tokens:
                self._check_is_local(scope, headers)
            if scope["path"].startswith(_GUARDED):
                scope["caller"] = await self._authenticate(scope, headers)
            _check_project_name(scope)
            _check_size(int(headers.get(b"content-length", 0)), max_bytes)
        except HTTPException as refusal:
            detail: object = refusal.detail
            body = detail if isinstance(detail, dict) else {"detail": detail}
            response = JSONResponse(body, refusal.status_code, refusal.headers)
            return await response(scope, receive, send)
        size = 0

        async def receive_within_limit() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            _check_size(size, max_bytes)
            return message

        return await self._app(scope, receive_within_limit, send)

    def _check_is_local(self, scope: Scope, headers: _Headers) -> None:
        """Refuse DNS rebinding and cross-site requests, when the service has no tokens.

        Otherwise any web page open in the operator's browser could call the API.
        """
        host = headers.get(b"host", b"localhost").decode("latin-1")
        if not _is_loopback_name(host):
            raise HTTPException(
                403, "with no tokens, the Host must be localhost or a loopback address"
            )
        if b"origin" in headers:
            origin = headers[b"origin"].decode("latin-1")
            is_ours = origin.partition("://")[2].lower() == host.lower()
            is_foreign = not is_ours and not {origin, "*"} & {*self._service.config.cors_origin}
        else:
            is_foreign = headers.get(b"sec-fetch-site", b"none") not in (b"none", b"same-origin")
        if is_foreign and scope["path"].startswith(_GUARDED):
            raise HTTPException(403, "a page from another origin must be allowed by --cors-origin")

    async def _authenticate(self, scope: Scope, headers: _Headers) -> Caller:
        """Return the caller, once they are within their rate and their token is valid."""
        secret = _secret(scope, headers)
        caller = Caller(self._service, secret and digest_of(secret), self._admin)
        # What cannot be read may have revoked the token. Metrics must still show the outage.
        if self._service.control.too_new and scope["path"] != "/metrics":
            raise HTTPException(503, self._service.control.too_new)
        token = caller.token
        if player_tokens.looks_like_one(secret) and not (token and token.id):
            if player := await self._find_player(scope, secret):
                return replace(caller, player=player)
        else:
            self._check_rate(token.id if token and token.id else address_of(scope))
            if token is None and secret:
                await self._refresh()
        if caller.token is None and (scope["method"], _route(scope)) != ("POST", "players"):
            raise unauthorised("the token is unknown or revoked" if secret else "a token is needed")
        return caller

    async def _find_player(self, scope: Scope, secret: str) -> Player | None:
        """Return the player whose token `secret` is, or None if it is no valid player's token.

        Raises HTTPException if the token has expired, or the player is banned, merged or over their
        rate limit.
        """
        projects = self._service.projects
        project = projects.find(scope["path"].removeprefix("/v1/projects/").partition("/")[0])
        if not (player := project and player_tokens.player_of(secret, project)):
            self._check_rate(address_of(scope))
            await self._refresh()
            project = projects.find(player_tokens.project_named_by(secret))
            player = project and player_tokens.player_of(secret, project)
        if not project or not player:
            return None
        most, who = project.play.rate_limit * _PLAYER_SECONDS, f"{project.name}/{player.annotator}"
        self._players_limit.check(who, most, f"requests in {_PLAYER_SECONDS} s from one player")
        if player.has_expired:
            raise unauthorised("the player's token has expired")
        if project.actions.present_id(player.annotator) != player.annotator:
            raise unauthorised("this player has been merged into another, and needs a new token")
        if ban := project.actions.in_force(player.annotator, Ban, time.time()):
            raise HTTPException(403, told_to_player(ban))
        return player

    def _check_rate(self, caller: str) -> None:
        most = self._service.config.rate_limit
        self._rate_limit.check(caller, most, "requests a second; send records in lists")

    async def _refresh(self) -> None:
        """Read the control topic, since another replica may have made the token a moment ago."""
        if self._service.health.servers().get("log", True):
            try:
                await run_in_threadpool(self._service.control.refresh)
            except LivetallyError:
                raise HTTPException(503, "the token cannot be checked now") from None


def unauthorised(cause: str) -> HTTPException:
    advice = "send it as the header Authorization: Bearer TOKEN"
    return HTTPException(401, f"{cause}; {advice}", {"WWW-Authenticate": "Bearer"})


def address_of(scope: Scope) -> str:
    """Return the client address by which the caller is rate-limited.

    Behind a proxy, uvicorn supplies the forwarded address. IPv6 addresses are grouped by /64, since
    one subscriber usually has a whole /64. Callers with no known address share one limit.
    """
    return _line_of((scope.get("client") or [""])[0][:_ADDRESS_CHARACTERS])


@lru_cache(maxsize=1024)
def _line_of(host: str) -> str:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "unknown"
    if address.version == 4:
        return str(address)
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def _secret(scope: Scope, headers: _Headers) -> str:
    scheme, _, secret = headers.get(b"authorization", b"").decode("latin-1").partition(" ")
    if scheme.lower() == "bearer":
        return secret.strip()
    # A browser's EventSource cannot set a header.
    if is_stream_route(scope["method"], scope["path"]):
        return parse_qs(str(scope["query_string"], "latin-1")).get("token", [""])[0]
    return ""


def _check_project_name(scope: Scope) -> None:
    """Refuse a project name with an escaped slash, which could reach another project's routes."""
    path: bytes = scope["raw_path"]
    if path.startswith(b"/v1/projects/") and b"%2f" in path.split(b"/")[3].lower():
        raise HTTPException(422, "a project's name cannot hold a slash")


def _route(scope: Scope) -> str:
    """Return what follows /v1/projects/{project}/ in the path."""
    return "/".join(scope["path"].split("/")[4:])


@lru_cache(maxsize=16)
def _is_loopback_name(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise HTTPException(413, f"the body is over {max_bytes >> 20:,} MiB; send it in parts")
