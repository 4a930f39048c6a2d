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

from livetally.batch.reading_help import READING_HELP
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

_READ_OPTIONS: dict[str, Any] = {
    it.name: (it.type, Field(it.default, description=READING_HELP[it.name]))
    for it in fields(ReadOptions)
}
_READ_OPTIONS["point_radius"] = (
    float,
    Field(ReadOptions.point_radius, gt=0, le=1e6, description=READING_HELP["point_radius"]),
)
_GOLD = (bool, Field(False, description="Read the file as known values, not as answers."))
_AUDIT = (bool, Field(False, description="Read the file as the known values of an audit."))
_FEATURES = (bool, Field(False, description="Read the file as the items' features."))
_Upload = create_model(
    "Upload",
    __base__=Reporting,
    gold=_GOLD,
    audit=_AUDIT,
    features=_FEATURES,
    strict=(bool, Field(False, description="Store nothing if any record is bad.")),
    **_READ_OPTIONS,
)
_Previewing = create_model(
    "Previewing",
    gold=_GOLD,
    audit=_AUDIT,
    features=_FEATURES,
    kind=(
        str,
        Field(
            "",
            description="The kind, if the project does not exist yet. By default, it is inferred.",
        ),
    ),
    classes=(
        tuple[str, ...],
        Field(
            (),
            description="A class of a project that does not exist yet. By default, the classes are "
            "those in the file.",
        ),
    ),
    **_READ_OPTIONS,
)


class Preview(BaseModel):
    """How an upload would read a file."""

    problem: str | None = Field(
        description="Why the file cannot be read, or null if it can. With a problem, the other "
        "fields hold only what was found before it."
    )
    header: list[str] = Field(description="The names of the file's columns.")
    rows: list[list[str]] = Field(description="The file's first rows, with each cell as text.")
    nested: list[str] = Field(
        description="The dotted paths of the fields inside the file's objects."
    )
    sheets: list[str] = Field(description="The names of a workbook's sheets.")
    questions: list[str] = Field(description="The names of the questions that the file holds.")
    columns: dict[str, str] = Field(
        description="The column that each field of a record is read from, in a table with a row "
        "for each answer."
    )
    kind: str | None = Field(description="The kind that the answers are read as.")
    why: str = Field(description="If the kind was inferred, the reason for it.")
    classes: list[str] | None = Field(description="The classes, for kinds with labels.")
    records: list[dict[str, Any]] = Field(description="The first records that would be stored.")
    accepted: int = Field(description="The number of records that would be stored.")
    rejected: int = Field(description="The number of records that would be refused.")
    faults: list[str] = Field(description="Where and why the first bad records would be refused.")
    notes: list[str] = Field(description="How the file would be read, and what would be left out.")


class UnfinishedUpload(BaseModel):
    """An upload that is under way, or that stopped part way."""

    upload: str = Field(description="The id that the upload was given.")
    name: str = Field(description="The file's name, if the upload gave it.")
    accepted: int = Field(description="The number of records stored so far.")
    total: int | None = Field(
        description="The number of records in the file, if the upload gave it."
    )
    stopped: bool = Field(
        description="Whether the upload has stopped. If not, it is still under way."
    )
    time: float = Field(description="When the upload last made progress, in seconds since 1970.")


class UnfinishedUploads(BaseModel):
    """The list of a project's unfinished uploads."""

    uploads: list[UnfinishedUpload] = Field(
        description="Every unfinished upload that was given an id."
    )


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
    """Send the records in a file, which may be in any form that `livetally send` reads.

    The upload stops if its connection closes, or if the project is deleted.
    """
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
    """Say how far an upload or a restore has come.

    It answers 404 until the upload's whole body has arrived.
    """
    if found := progress_of(service.connection, service.store(project).name, upload):
        return found
    raise NotFoundError("no upload with that id has been taken lately")


@router.get("/{project}/uploads", response_model=UnfinishedUploads)
def list_uploads(project: str, service: TheService) -> Any:
    """List the uploads that are under way, or that stopped part way in the last week.

    Only uploads that were given an id, in their parameter `upload`, are listed.
    """
    return {"uploads": unfinished_uploads(service.connection, service.projects.get(project))}


@router.delete("/{project}/uploads/{upload}", status_code=204)
def dismiss_upload(project: str, upload: str, service: TheService) -> None:
    """Take a stopped upload off the list. The records that it stored are kept."""
    drop_unfinished(service.connection, service.projects.get(project).name, upload)


@router.post("/{project}/preview", response_model=Preview, openapi_extra=FILE_BODY)
async def preview_file(
    project: str,
    service: TheService,
    request: Request,
    how: Annotated[_Previewing, Query()],  # type: ignore[valid-type]
) -> Any:
    """Say how an upload would read a file, without storing any of it.

    The project need not exist.
    """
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
