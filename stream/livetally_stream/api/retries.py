"""The headers by which a sender of records marks a request as a retry."""

import hashlib
import re
from pathlib import Path

from fastapi import Request

from livetally.errors import InputError, quoted
from livetally_stream.client.protocol import AGE_HEADER, KEY_HEADER
from livetally_stream.ingest.retries import hash_of, now_in_milliseconds
from livetally_stream.ingest.submit import SMALL_BODY_BYTES
from livetally_stream.runtime.threads import run_reserved

_AGE = re.compile("[0-9]{1,10}")

RETRY_HEADERS = [
    {
        "name": KEY_HEADER,
        "in": "header",
        "description": "Any text that is unique to this request, and the same on each retry. It "
        "makes a retry harmless.",
        "schema": {"type": "string"},
    },
    {
        "name": AGE_HEADER,
        "in": "header",
        "description": "On a retry that has no idempotency key, the milliseconds since the first "
        "attempt.",
        "schema": {"type": "string", "pattern": f"^{_AGE.pattern}$"},
    },
]
"""The two headers, as OpenAPI lists them."""


async def first_attempt_of(request: Request, body: bytes | Path) -> int | None:
    """Return when a retried request was first tried, in milliseconds, or None if it is no retry."""
    first: int | None = None
    if key := request.headers.get(KEY_HEADER):
        state, name = request.app.state, request.path_params["project"]
        projects = state.service.projects
        project = projects.find_usable(name) or await run_reserved("intake", projects.get, name)
        is_small = isinstance(body, bytes) and len(body) <= SMALL_BODY_BYTES
        body_hash = _hash(body) if is_small else await run_reserved("intake", _hash, body)
        first = await state.idempotency_keys.first_attempt(project, key, body_hash)
    if first is None and (age := request.headers.get(AGE_HEADER)):
        if not _AGE.fullmatch(age):
            raise InputError(f"{AGE_HEADER} must be whole milliseconds, not {quoted(age)}")
        first = now_in_milliseconds() - int(age)
    return first


def _hash(body: bytes | Path) -> bytes:
    if isinstance(body, bytes):
        return hash_of(body)
    with body.open("rb") as file:
        return hashlib.file_digest(file, "blake2b").digest()
