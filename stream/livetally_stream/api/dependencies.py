"""What routes are given."""

from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request
from starlette.convertors import PathConvertor, register_url_convertor

from livetally_stream.service import Service

MAX_BODY_BYTES = 64 * 2**20


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes and line breaks


register_url_convertor("any_text", _AnyText())


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def read_body(request: Request) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise HTTPException(
                413, f"the body is over {MAX_BODY_BYTES >> 20} MiB; send it in parts"
            )
    return bytes(body)


TheService = Annotated[Service, Depends(_service)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Cursor = Annotated[str, Query(description="The `next` of the page before.")]
