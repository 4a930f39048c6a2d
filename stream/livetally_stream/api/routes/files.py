"""Routes that take a whole file, or say how it would be read."""

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field, create_model

from livetally.io.file_parts import parsed_columns
from livetally.io.formats import unpacks_beyond
from livetally.io.formats.folder import File
from livetally.io.options import ReadOptions
from livetally.io.readers.files import Files
from livetally.settings import Settings
from livetally_stream import limits
from livetally_stream.api import schemas
from livetally_stream.api.access import TheToken, join_other_questions
from livetally_stream.api.bodies import (
    FILE_BODY,
    Reporting,
    new_upload,
    saved_body,
    while_connected,
)
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.jobs import json_of_job
from livetally_stream.api.parameters import inapplicable
from livetally_stream.api.reads import read_in_turn, until_hang_up
from livetally_stream.api.retries import RETRY_HEADERS, first_attempt_of
from livetally_stream.errors import NotFoundError, TooLargeError
from livetally_stream.ingest.upload import Upload
from livetally_stream.queries.preview import preview_as_json
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.store.uploads import drop_unfinished, progress_of, unfinished_uploads

router = APIRouter(tags=["files"])

_REGISTRATIONS_AT_ONCE = 500
_SMALL_FILE_BYTES = 4 * 2**20  # whose preview takes less time than starting a process

_READ_OPTIONS: dict[str, Any] = {it.name: (it.type, it.default) for it in fields(ReadOptions)}
_READ_OPTIONS["point_radius"] = (float, Field(ReadOptions.point_radius, gt=0, le=1e6))
_GOLD = (bool, Field(False, description="The file holds known values."))
_AUDIT = (bool, Field(False, description="It holds those of items that were drawn at random."))
_FEATURES = (bool, Field(False, description="It holds the items' features."))
_Upload = create_model(
    "Upload",
    __base__=Reporting,
    gold=_GOLD,
    audit=_AUDIT,
    features=_FEATURES,
    strict=(bool, Field(False, description="Take nothing if any record is bad.")),
    **_READ_OPTIONS,
)
_Previewing = create_model(
    "Previewing",
    gold=_GOLD,
    audit=_AUDIT,
    features=_FEATURES,
    kind=(str, Field("", description="For a new project. By default, it is inferred.")),
    classes=(tuple[str, ...], Field((), description="For a new project. By default, the file's.")),
    **_READ_OPTIONS,
)


class Preview(BaseModel):
    problem: str | None = Field(description="Why it cannot be read; then the rest is partial.")
    header: list[str]
    rows: list[list[str]] = Field(description="The start of the file, as text.")
    nested: list[str] = Field(description="Dotted paths of the fields within its objects.")
    sheets: list[str]
    questions: list[str]
    columns: dict[str, str] = Field(description="The column of each field, in a long table.")
    kind: str | None
    why: str = Field(description="Why that kind, if it was inferred.")
    classes: list[str] | None
    records: list[dict[str, Any]] = Field(description="The first that would be taken.")
    accepted: int
    rejected: int
    faults: list[str] = Field(description="The first of those that would be rejected.")
    notes: list[str]


class UnfinishedUpload(BaseModel):
    upload: str
    name: str
    accepted: int
    total: int | None
    stopped: bool = Field(description="If not, it is still under way.")
    time: float = Field(description="Of its latest progress, in seconds since 1970.")


class UnfinishedUploads(BaseModel):
    uploads: list[UnfinishedUpload]


@router.post(
    "/{project}/upload",
    status_code=202,
    response_model=schemas.UploadReceipt,
    openapi_extra=FILE_BODY | {"parameters": RETRY_HEADERS},
)
async def upload(
    project: str,
    service: TheService,
    token: TheToken,
    request: Request,
    how: Annotated[_Upload, Query()],  # type: ignore[valid-type]
) -> Any:
    """Send a file as the body, in any form that `livetally send` reads, and with its options.

    It stops if the connection is closed."""
    given: dict[str, Any] = dict(how)
    intake = await new_upload(request, project, how)
    service.backlog.check(project)
    async with saved_body(request) as path:
        await run_reserved("intake", _check_unpacked_size, path)
        await run_reserved(
            "intake", join_other_questions, service, token, project, given["question"]
        )
        intake.first_attempt = await first_attempt_of(request, path)
        return await while_connected(request, intake, partial(_take, intake, path, given))


@router.get("/{project}/uploads/{upload}", response_model=schemas.UploadProgress)
def get_upload(project: str, upload: str, service: TheService) -> Any:
    """How far an upload or a restore has come, from when all its body has arrived."""
    if found := progress_of(service.connection, service.store(project).name, upload):
        return found
    raise NotFoundError("no upload with that id has been taken lately")


@router.get("/{project}/uploads", response_model=UnfinishedUploads)
def list_uploads(project: str, service: TheService) -> Any:
    """The uploads with an id that are under way, or that stopped part way in the last week."""
    return {"uploads": unfinished_uploads(service.connection, service.projects.get(project))}


@router.delete("/{project}/uploads/{upload}", status_code=204)
def dismiss_upload(project: str, upload: str, service: TheService) -> None:
    """Take an upload off the list of those that stopped. The records that it gave stay."""
    drop_unfinished(service.connection, service.projects.get(project).name, upload)


@router.post("/{project}/preview", response_model=Preview, openapi_extra=FILE_BODY)
async def preview_file(
    project: str,
    service: TheService,
    request: Request,
    how: Annotated[_Previewing, Query()],  # type: ignore[valid-type]
) -> Any:
    """Say how an upload would read a file, and take none of it. The project need not exist."""
    given: dict[str, Any] = dict(how)
    await run_in_threadpool(service.projects.refresh)
    if found := service.projects.find(project):
        settings: Settings | None = found.model.settings
        if given["kind"] not in ("", found.model.kind.name):
            raise inapplicable("kind", f"to project {project}, which is {found.model.kind.name}")
        if given["classes"]:
            raise inapplicable("classes", f"to project {project}, which exists")
    else:
        settings = Settings(given["kind"]) if given["kind"] else None
    async with saved_body(request) as path:
        job = partial(preview_as_json, _files(path, given), settings, given["classes"])

        def preview_if_small() -> bytes:
            _check_unpacked_size(path)
            return b"" if unpacks_beyond(path, _SMALL_FILE_BYTES) else b"".join(job())

        async with until_hang_up(request):
            if text := await read_in_turn(request, preview_if_small):
                return Response(text, media_type="application/json")
        return await json_of_job(request, "the preview", job)


def _check_unpacked_size(path: Path) -> None:
    if unpacks_beyond(path, limits.UPLOAD_BYTES):
        raise TooLargeError(
            f"the file unpacks to over {limits.UPLOAD_BYTES >> 20:,} MiB; use `livetally send`"
        )


def _files(path: Path, given: dict[str, Any]) -> Callable[[], Files]:
    options = ReadOptions(**{name: given[name] for name in _READ_OPTIONS})
    role = next((it for it in ("features", "audit", "gold") if given.get(it)), "")
    return partial(Files, [File("", path)], options, role=role)


def _take(intake: Upload, path: Path, given: dict[str, Any]) -> dict[str, Any]:
    kind, files = intake.project.model.kind, _files(path, given)()
    files.check_readable(kind)
    if given["strict"]:
        for _ in parsed_columns([files], kind, strict=True):
            pass
    for source in files.sources:
        for chunk in source.chunks(kind.settings):
            intake.take(chunk, f"{source.name}: " * bool(source.name) + source.unit)
    registrations = files.registrations(kind.name)
    while intake.accepted and (some := list[object](islice(registrations, _REGISTRATIONS_AT_ONCE))):
        intake.register(some)
    return intake.receipt(files.notices())
