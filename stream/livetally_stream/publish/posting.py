"""Posts events to one webhook's address, signed as Standard Webhooks."""

import asyncio
import ssl
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import httpx
import standardwebhooks

from livetally.errors import SettingsError
from livetally_stream.control.webhooks import Webhook
from livetally_stream.publish.addresses import parse_url, resolve
from livetally_stream.store.queues.deliveries import WebhookEvent

TIMEOUT_SECONDS = 15.0  # the least that Standard Webhooks recommends

_REPLY_BYTES = 64 * 1024  # a longer one is not read to its end, and so loses its connection
_USER_AGENT = f"livetally/{version('livetally')}"


class Reply(NamedTuple):
    """The outcome of posting one event to a webhook."""

    error: str = ""  # empty if the event was delivered
    status: int | None = None
    retry_after: float | None = None  # seconds


class Poster:
    """Posts signed events to one webhook's URL.

    It connects to the very IP address that it has checked is allowed, and follows no redirect or
    proxy.
    """

    def __init__(self, webhook: Webhook, networks: Collection[str]) -> None:
        self._url, self._networks = parse_url(webhook.url), networks
        self._signer = standardwebhooks.Webhook(webhook.secret)
        self._http = httpx.AsyncClient(verify=_trusted(), trust_env=False, timeout=None)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def post(self, events: Sequence[WebhookEvent]) -> list[Reply]:
        """Post the events concurrently, and return the outcome of each."""
        try:
            addresses = await resolve(self._url, self._networks)
        except (SettingsError, OSError, UnicodeError) as error:
            return [Reply(str(error))] * len(events)
        return await asyncio.gather(*(self._attempt(addresses, event) for event in events))

    async def _attempt(self, addresses: Sequence[str], event: WebhookEvent) -> Reply:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                response = await self._post(addresses, event)
        except TimeoutError:
            return Reply(f"no answer in {TIMEOUT_SECONDS:g} s")
        except (httpx.HTTPError, OSError) as error:
            return Reply(f"{type(error).__name__}: {error}"[:200])
        if response.is_success:
            return Reply()
        status = response.status_code
        return Reply(f"it answered {status}", status, _retry_after(response.headers))

    async def _post(self, addresses: Sequence[str], event: WebhookEvent) -> httpx.Response:
        now, url = datetime.now(UTC), self._url
        headers = {
            "Host": url.netloc.decode(),
            "Content-Type": "application/json",
            "User-Agent": _USER_AGENT,
            "webhook-id": event.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(event.id, now, event.body.decode()),
        }
        try:
            async with self._http.stream(
                "POST",
                url.copy_with(host=addresses[0]),
                content=event.body,
                headers=headers,
                extensions={"sni_hostname": url.raw_host.decode()},
            ) as response:
                async for _ in response.aiter_raw():
                    if response.num_bytes_downloaded > _REPLY_BYTES:
                        break
                return response
        except httpx.ConnectError:
            if not addresses[1:]:
                raise
            return await self._post(addresses[1:], event)


def _retry_after(headers: httpx.Headers) -> float | None:
    """Return the seconds that a `Retry-After` header asks for, or None if it is missing or bad.

    A date is measured from the response's `Date`, if there is one, since clocks may differ.
    """
    given = headers.get("Retry-After", "")
    if until := _date(given):
        return max(
            (until - (_date(headers.get("Date", "")) or datetime.now(UTC))).total_seconds(), 0
        )
    with suppress(ValueError):
        if (seconds := float(given)) >= 0:
            return seconds
    return None


def _date(text: str) -> datetime | None:
    try:
        found = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return found if found.tzinfo else found.replace(tzinfo=UTC)


@cache
def _trusted() -> ssl.SSLContext:
    return httpx.create_ssl_context()
