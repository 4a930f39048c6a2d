"""What is checked before any route sees a request: who sent it, how often, and its size."""

import ipaddress
import time
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from livetally.errors import LivetallyError
from livetally_stream import limits
from livetally_stream.control.tokens import Token, digest_of
from livetally_stream.service import Service

_PROBES = ("/healthz", "/readyz")
_GUARDED = ("/v1/", "/metrics")  # the rest are the dashboard's and the docs' own files
_ANYONE = Token("", "", "admin")
_CALLERS_KEPT = 10_000


@dataclass(frozen=True)
class Caller:
    """Holds the hash of their secret, so that a long request can ask again."""

    service: Service
    digest: str

    @property
    def token(self) -> Token | None:
        service, admin = self.service, self.service.config.admin_token
        if not service.needs_tokens:
            return _ANYONE
        if admin and self.digest == digest_of(admin):
            return Token("admin", self.digest, "admin")
        return service.control.tokens.get(self.digest)


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app, self._service = app, service
        self._free_at: dict[str, float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _PROBES:
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        most = limits.UPLOAD_BYTES if _is_upload(scope) else limits.BODY_BYTES
        try:
            if not self._service.needs_tokens:
                self._check_is_local(scope, headers)
            if scope["path"].startswith(_GUARDED):
                scope["caller"] = await self._identify(scope, headers)
            _check_size(int(headers.get("content-length", 0)), most)
        except HTTPException as refusal:
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            return await response(scope, receive, send)
        size = 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            _check_size(size, most)
            return message

        return await self._app(scope, counted, send)

    def _check_is_local(self, scope: Scope, headers: Headers) -> None:
        """A browser lets any page send requests here, even under a name that the page controls."""
        config, host = self._service.config, headers.get("host", "localhost")
        if not _is_loopback_name(host):
            raise HTTPException(
                403, "with no tokens, the Host must be localhost or a loopback address"
            )
        origin = headers.get("origin")
        if origin is None:
            is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        else:
            is_ours = origin.partition("://")[2].lower() == host.lower()
            is_foreign = not is_ours and not {origin, "*"} & {*config.cors_origin}
        if is_foreign and scope["path"].startswith(_GUARDED):
            raise HTTPException(403, "a page from another origin must be allowed by --cors-origin")

    async def _identify(self, scope: Scope, headers: Headers) -> Caller:
        secret = _secret(scope, headers)
        caller = Caller(self._service, digest_of(secret))
        known = caller.token
        self._check_rate(known.id if known and known.id else (scope.get("client") or [""])[0])
        if known is None and secret and all(self._service.health.servers().values()):
            try:  # another replica may have made it a moment ago
                await run_in_threadpool(self._service.control.refresh)
            except LivetallyError:
                raise HTTPException(503, "the token cannot be checked now") from None
        if caller.token is None:
            cause = "the token is unknown or revoked" if secret else "a token is needed"
            advice = "send it as the header Authorization: Bearer TOKEN"
            raise HTTPException(401, f"{cause}; {advice}", {"WWW-Authenticate": "Bearer"})
        return caller

    def _check_rate(self, caller: str) -> None:
        """Each request books a share of the caller's time, which may run a second ahead."""
        if not (rate := self._service.config.rate_limit):
            return
        now = time.monotonic()
        if len(self._free_at) > _CALLERS_KEPT:
            self._free_at = {name: at for name, at in self._free_at.items() if at > now}
        free_at = max(self._free_at.get(caller, 0.0), now)
        if free_at - now >= 1:
            cause = f"over {rate:,} requests a second; send records in lists"
            raise HTTPException(429, cause, {"Retry-After": "1"})
        self._free_at[caller] = free_at + 1 / rate


def _secret(scope: Scope, headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return secret.strip()
    # A browser's EventSource cannot set a header.
    if scope["method"] == "GET" and scope["path"].split("/")[4:] == ["events"]:
        return parse_qs(str(scope["query_string"], "latin-1")).get("token", [""])[0]
    return ""


def _is_upload(scope: Scope) -> bool:
    return str(scope["path"]).split("/")[4:] == ["upload"]


def _is_loopback_name(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(413, f"the body is over {most >> 20:,} MiB; send it in parts")
