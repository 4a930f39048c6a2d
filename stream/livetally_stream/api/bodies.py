"""Helpers for the routes whose body is a whole file: saving it, and running its upload."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import Request
from pydantic import BaseModel, Field

from livetally_stream import limits
from livetally_stream.api.reads import on_hang_up
from livetally_stream.ingest.upload import Upload
from livetally_stream.runtime.temporary import temporary_file
from livetally_stream.runtime.threads import run_reserved

_BINARY = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
FILE_BODY = {
    "requestBody": {"description": "The file's bytes.", "required": True, "content": _BINARY}
}


class Reporting(BaseModel):
    """The query parameters that say how an upload or a restore reports its progress and faults."""

    upload: Annotated[str, Field(pattern=r"^[A-Za-z0-9-]{0,64}$")] = Field(
        "",
        description="An id of your choice, under which `GET /uploads/{upload}` shows the "
        "progress. It may have up to 64 letters, digits and hyphens.",
    )
    name: str = Field(
        "", max_length=300, description="The file's name, for `GET /uploads` to show."
    )
    total: int | None = Field(
        None,
        ge=0,
        le=2**53,
        description="The number of records in the file, for `GET /uploads` to show.",
    )
    faults: int = Field(
        100,
        ge=0,
        le=limits.FAULTS_LISTED,
        description="The greatest number of refused records to list in the answer.",
    )


@asynccontextmanager
async def saved_body(request: Request) -> AsyncIterator[Path]:
    with temporary_file() as path:
        with path.open("wb") as file:
            async for chunk in request.stream():
                await run_reserved("intake", file.write, chunk)
        yield path


async def new_upload(request: Request, project: str, how: Reporting) -> Upload:
    state = request.app.state
    return await run_reserved(
        "intake",
        Upload,
        state.service,
        project,
        state.stop,
        how.upload,
        how.faults,
        how.name,
        how.total,
    )


async def while_connected(request: Request, upload: Upload, work: Callable[[], Any]) -> Any:
    """Run an upload whose body has been read, and cancel it if its sender hangs up."""
    with on_hang_up(request, upload.cancelled.set):
        return await run_reserved("intake", upload.running()(work))
