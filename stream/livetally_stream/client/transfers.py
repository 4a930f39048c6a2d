"""Requests whose bodies are whole files, and so are streamed."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import IO, Any

import httpx

from livetally_stream.client import protocol, retries


@contextmanager
def transfer(
    url: str,
    token: str | None,
    project: str,
    route: str,
    file: IO[bytes] | None = None,
    **query: Any,
) -> Iterator[httpx.Response]:
    """GET a project's route, or POST a file to it, and yield the response with its body unread.

    A response that is not a success is raised as an error.
    """
    headers, patience = protocol.headers_for(token), retries.TIMEOUT_SECONDS
    with (
        protocol.translating_errors(url),
        httpx.Client(base_url=url, headers=headers, timeout=patience) as http,
    ):
        request = protocol.Requests(http).get(project, route, **query)
        if file:
            content = iter(partial(file.read, 2**20), b"")
            request = http.build_request("POST", request.url, content=content)
        with closing(http.send(request, stream=True)) as response:
            if not response.is_success:
                response.read()
                raise protocol.error_of(response)
            yield response
