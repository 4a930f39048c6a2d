"""The headers by which a sender of records marks a request as a retry."""

import re
from collections.abc import Callable

from fastapi import Request

from livetally.errors import InputError, quoted
from livetally_stream.client.protocol import AGE_HEADER, KEY_HEADER
from livetally_stream.ingest.retries import now_in_milliseconds
from livetally_stream.runtime.threads import run_reserved

_AGE = re.compile("[0-9]{1,10}")

RETRY_HEADERS = [
    {
        "name": KEY_HEADER,
        "in": "header",
        "description": "Any text that is unique to this request. It makes a retry harmless.",
        "schema": {"type": "string"},
    },
    {
        "name": AGE_HEADER,
        "in": "header",
        "description": "In place of a key, on a retry: the milliseconds since the first attempt.",
        "schema": {"type": "string", "pattern": f"^{_AGE.pattern}$"},
    },
]
"""The two headers, as OpenAPI lists them."""


async def first_attempt_of(request: Request, content: Callable[[], bytes]) -> int | None:
    """Return when a retried request was first tried, in milliseconds, or None if it is no retry.

    `content` gives the body or its hash. It is called on a thread, and only if there is a key.
    """
    first: int | None = None
    if key := request.headers.get(KEY_HEADER):
        keys, project = request.app.state.idempotency_keys, request.path_params["project"]
        first = await run_reserved("intake", lambda: keys.first_attempt(project, key, content()))
    if first is None and (age := request.headers.get(AGE_HEADER)):
        if not _AGE.fullmatch(age):
            raise InputError(f"{AGE_HEADER} must be whole milliseconds, not {quoted(age)}")
        first = now_in_milliseconds() - int(age)
    return first
