"""Routes that back up a whole project, and restore one."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import ValidationError

from livetally.errors import InputError
from livetally.records.fields import parse_id
from livetally_stream.api import schemas
from livetally_stream.api.bodies import (
    FILE_BODY,
    Reporting,
    new_upload,
    saved_body,
    while_connected,
)
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.reads import Download
from livetally_stream.api.routes.projects import declare
from livetally_stream.api.schemas.settings import ProjectSettings
from livetally_stream.api.waiting import caught_up
from livetally_stream.control import backup
from livetally_stream.control.entries import check_name
from livetally_stream.errors import ConflictError
from livetally_stream.log.base import topic_of
from livetally_stream.queries import listing
from livetally_stream.queries.paging import Listing, State, after_first_page
from livetally_stream.runtime.threads import run_reserved
from livetally_stream.service import Service

router = APIRouter(tags=["files"])


@router.get("/{project}/backup", response_class=StreamingResponse)
async def get_backup(project: str, service: TheService, request: Request) -> StreamingResponse:
    """Download the settings, the bans and all that the items hold, as gzipped JSON Lines."""
    await caught_up(request, project)
    return Download(request, _backup(service, project), "application/gzip", f"{project}.backup.gz")


def _backup(service: Service, name: str) -> Iterator[bytes]:
    project = service.projects.get(name, fresh=True)

    def pages() -> Iterator[list[State]]:
        yield from Listing(service, name, listing.everything_stored).pages()
        yield from Listing(service, name, listing.retractions_by_id, is_by_id=False).pages()
        # A class that was added meanwhile may be in the records, and is not in the heading.
        if service.projects.get(name, fresh=True).model.settings != project.model.settings:
            raise ConflictError(f"project {name} had its settings changed during the backup")

    yield from after_first_page(pages(), partial(backup.encode_backup, project))


@router.post(
    "/{project}/restore",
    status_code=202,
    response_model=schemas.UploadReceipt,
    responses={412: {"model": schemas.Problem}},
    openapi_extra=FILE_BODY,
)
async def restore(
    project: str, service: TheService, request: Request, how: Annotated[Reporting, Query()]
) -> Any:
    """Create a project from the backup in the body. There must be none of that name."""
    async with saved_body(request) as path:
        await run_reserved("intake", _create, service, project, path)
        intake = await new_upload(request, project, how)

        def take() -> dict[str, Any]:
            for chunk in backup.chunks(path):
                intake.take(chunk, "line", are_stored=True)
            return intake.receipt([])

        return await while_connected(request, intake, take)


def _create(service: Service, project: str, path: Path) -> None:
    heading = backup.read_heading(path)
    try:
        settings = ProjectSettings.model_validate(heading.settings)
    except ValidationError as error:
        fault = error.errors()[0]
        raise InputError(f"the backup's setting {fault['loc'][0]}: {fault['msg']}") from None
    bans = [parse_id(it, "annotator") for it in heading.bans]
    settings.partitions = _possible_partitions(service, project, settings.partitions)
    declare(service, project, settings, replaces="")
    for annotator in bans:
        service.projects.set_ban(project, annotator, banned=True)
    service.announce_change(project)


def _possible_partitions(service: Service, project: str, wanted: int | None) -> int | None:
    """Return the number of partitions nearest to the backup's that this service can give."""
    if wanted is None or not service.config.kafka:
        return None
    check_name(project)
    service.log.create_project(project, wanted)  # a deleted project may have left its topic
    return max(wanted, len(service.log.ends(topic_of(project))))
