"""The route that gives a project's results, or its annotations, as a file."""

import tempfile
from contextlib import ExitStack
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from livetally.io import writers as writing
from livetally_stream import limits
from livetally_stream.api.dependencies import OnlyAnnotator, TheService
from livetally_stream.api.jobs import job_in_turn
from livetally_stream.api.parameters import inapplicable
from livetally_stream.api.reads import Download
from livetally_stream.api.waiting import caught_up
from livetally_stream.client.protocol import POSITION_HEADER
from livetally_stream.errors import TooLargeError
from livetally_stream.queries.exports import Export, Exported
from livetally_stream.queries.listing import StateFilter
from livetally_stream.queries.paging import Listing, after_first_page
from livetally_stream.resync.as_of import exact_export
from livetally_stream.service import Service

router = APIRouter(tags=["files"])


@router.get("/{project}/export", response_class=StreamingResponse)
async def export(
    project: str,
    service: TheService,
    request: Request,
    annotator: OnlyAnnotator,
    of: Exported = "items",
    format: writing.Format = "csv",
    state: Annotated[StateFilter | None, Query(description="Only items in this state.")] = None,
    exact: Annotated[bool, Query(description="Run the batch on all that is in the log.")] = False,
) -> StreamingResponse:
    """Download what `livetally export` prints. If it fails part way, the connection is cut."""
    for name, given, but_for in (
        ("annotator", annotator, "items"),
        ("state", state, "annotators"),
        ("exact", exact, "annotations"),
    ):
        if given and of == but_for:
            raise inapplicable(name, f"with of={of}")
    wanted = Export(of, format, state, annotator)
    kind = (await run_in_threadpool(service.projects.get, project)).model.kind.name
    wanted.encode((), kind)  # raises now if the format cannot hold it
    name = f"{project}-{of}.{format}" + ".json" * (format in ("coco", "label-studio"))
    if exact:
        return await _exact(request, service, project, wanted, name)
    if of == "annotations":
        await caught_up(request, project)
    pages = Listing(service, project, wanted.page).pages()
    pieces = after_first_page(pages, partial(wanted.encode, kind=kind))
    return Download(request, pieces, writing.MEDIA_TYPES[format], name)


async def _exact(
    request: Request, service: Service, project: str, wanted: Export, name: str
) -> Download:
    status = await run_in_threadpool(service.status, project)
    if status["processed"] > limits.RECORDS_AN_EXACT_EXPORT:
        raise TooLargeError(
            f"project {project} has over {limits.RECORDS_AN_EXACT_EXPORT:,} records, so its "
            "results can be exact only while intake pauses for a resync"
        )
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        job = partial(exact_export, service.config, project, status["ends"], wanted)
        await job_in_turn(request, file, "the exact export", job)
        pieces = iter(partial(file.read, 2**20), b"")
        response = Download(request, pieces, writing.MEDIA_TYPES[wanted.format], name)
        response.resources.push(stack.pop_all())
    position = ",".join(f"{at}:{end}" for at, end in sorted(status["ends"].items()))
    response.headers.update({POSITION_HEADER: position, "Content-Length": str(file.tell())})
    file.seek(0)
    return response
