"""Gets the OAuth tokens with which both Kafka clients log in, by the client credentials grant."""

import asyncio
import ssl
import threading
import time
from pathlib import Path
from urllib.parse import quote

import httpx
import jwt
import msgspec
from aiokafka.abc import AbstractTokenProvider
from aiokafka.errors import KafkaConnectionError

from livetally.errors import SettingsError
from livetally_stream.errors import RefusedError, UnavailableError


class _Grant(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class OAuthTokens(AbstractTokenProvider):  # type: ignore[misc]
    """Keeps a token, and replaces it once half of its life has passed. It is thread-safe.

    librdkafka can fetch tokens itself, but aiokafka cannot. With one source they never disagree.
    """

    def __init__(
        self,
        url: str,
        client: tuple[str, str],
        scope: str | None,
        extensions: dict[str, str],
        authority: Path | None,
    ) -> None:
        if not url.startswith(("https://", "http://")):
            raise SettingsError("write --kafka-oauth-url as https://HOST/PATH")
        self._url, self._extensions, self._lock = url, extensions, threading.Lock()
        self._client = (quote(client[0], safe=""), quote(client[1], safe=""))  # RFC 6749, 2.3.1
        self._form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
        self._tls = ssl.create_default_context()
        if authority:
            self._tls.load_verify_locations(authority)
        self._token, self._renew_at, self._expires_at = "", 0.0, 0.0

    def current(self) -> tuple[str, float]:
        """Return an OAuth token and its expiry time, renewing the token if that is due.

        If the issuer is unreachable, the last token is returned until it expires.
        """
        with self._lock:
            if (now := time.time()) >= self._renew_at:
                try:
                    self._token, self._expires_at = self._fetch()
                except UnavailableError:
                    if time.time() >= self._expires_at:
                        raise
                self._renew_at = (now + self._expires_at) / 2
            return self._token, self._expires_at

    def for_librdkafka(self, _: object) -> tuple[str, float, str, dict[str, str]]:
        return *self.current(), self._client[0], self._extensions

    async def token(self) -> str:
        try:
            return (await asyncio.to_thread(self.current))[0]
        except UnavailableError as error:
            raise KafkaConnectionError(str(error)) from None

    def extensions(self) -> dict[str, str]:
        return self._extensions

    def _fetch(self) -> tuple[str, float]:
        try:
            reply = httpx.post(self._url, data=self._form, auth=self._client, verify=self._tls)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(f"--kafka-oauth-url cannot be reached: {error}") from None
        if not reply.is_success:
            may_pass = reply.is_server_error or reply.status_code in (408, 429)
            raise (UnavailableError if may_pass else RefusedError)(
                f"--kafka-oauth-url answered {reply.status_code} {reply.reason_phrase}; "
                "check it, --kafka-user, --kafka-password and --kafka-oauth-scope"
            )
        try:
            grant = msgspec.json.decode(reply.content, type=_Grant, strict=False)
            if grant.expires_in is not None:
                return grant.access_token, time.time() + grant.expires_in
            claims = jwt.decode(grant.access_token, options={"verify_signature": False})
            return grant.access_token, float(claims["exp"])
        except (msgspec.DecodeError, jwt.InvalidTokenError, KeyError):
            raise RefusedError("--kafka-oauth-url gave no token with an expiry") from None
