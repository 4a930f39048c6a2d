"""Routes that give a project's results or annotations as a file, and describe them."""

import tempfile
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from livetally.io import writers as writing
from livetally_stream import limits
from livetally_stream.api.dependencies import ItemsWhere, OnlyAnnotator, TheService
from livetally_stream.api.jobs import Job, job_in_turn, ready_for_job
from livetally_stream.api.parameters import inapplicable
from livetally_stream.api.reads import Download
from livetally_stream.api.waiting import caught_up
from livetally_stream.client.protocol import POSITION_HEADER, RELEASE_HEADER
from livetally_stream.errors import TooLargeError
from livetally_stream.log.base import Release
from livetally_stream.queries.exports import Export, Exported
from livetally_stream.queries.listing import StateFilter
from livetally_stream.queries.paging import Listing, after_first_page
from livetally_stream.queries.releases import describe_release, parse_release, project_at
from livetally_stream.queries.timesheet import Period, timesheet_export
from livetally_stream.resync.as_of import exact_export

router = APIRouter(tags=["files"])


class ReleaseDescription(BaseModel):
    """What is needed, besides the records, to repeat an export of a project's results.

    A release is the named point in the project's log at which that export was made.
    """

    release: str = Field(description="The release's name.")
    project: str = Field(description="The project's name.")
    livetally: str = Field(description="The version of livetally that would make the export now.")
    settings: dict[str, Any] = Field(description="The project's settings at the release.")
    bans: list[str] = Field(description="The annotators who were banned at the release.")
    ends: dict[int, int] = Field(
        description="For each partition, the offset after the release's last record."
    )


@router.get("/{project}/export", response_class=StreamingResponse)
async def export(
    project: str,
    service: TheService,
    request: Request,
    annotator: OnlyAnnotator,
    where: ItemsWhere,
    of: Annotated[Exported, Query(description="What to export.")] = "items",
    format: Annotated[writing.Format, Query(description="The format of the file.")] = "csv",
    state: Annotated[
        StateFilter | None,
        Query(description="Keep only the items in this state, or the annotations on them."),
    ] = None,
    exact: Annotated[
        bool,
        Query(
            description="Run the batch on all that is in the log. It is refused past 10 million "
            "records."
        ),
    ] = False,
    at: Annotated[
        str, Query(description="Run the batch on this release, to repeat an earlier export.")
    ] = "",
    probabilities: Annotated[
        bool, Query(description="Add a column with each label's probability.")
    ] = False,
    since: Annotated[
        str,
        Query(
            description="Export annotators' work from the start of this day in UTC, or from this "
            "time."
        ),
    ] = "",
    until: Annotated[
        str,
        Query(
            description="Export annotators' work up to the end of this day in UTC, or up to this "
            "time."
        ),
    ] = "",
) -> StreamingResponse:
    """Download the items, the annotators or the records as a file, as `livetally export` does.

    The header `Livetally-Release` names the release: the point in the project's log from which `at`
    can repeat the export. An exact export also has the log's position in the header
    `Livetally-Position`, as `partition:offset,…`. If a download fails part way, its connection is
    cut.

    With `of=annotators`, `since` and `until` export each annotator's work in that period. Its
    columns are listed under `export` in docs/reference/commands.md.
    """
    for name, given, but_for in (
        ("annotator", annotator, "items"),
        ("state", state, "annotators"),
        ("where", where, "annotators"),
        ("exact", exact, "annotations"),
        ("at", at, "annotations"),
        ("probabilities", probabilities, of if of != "items" else None),
    ):
        if given and of == but_for:
            raise inapplicable(name, f"with of={of}")
    if since or until:
        for name, given in ((f"of={of}", of != "annotators"), ("exact", exact), ("at", at)):
            if given:
                raise inapplicable("since" if since else "until", f"with {name}")
        return await _timesheet(request, project, Period.parse(since, until), annotator, format)
    wanted = Export(of, format, state, annotator, where, probabilities)
    kind = (await run_in_threadpool(service.projects.get, project)).model.kind.name
    wanted.encode((), kind)  # raises now if the format cannot hold it
    name = f"{project}-{of}.{format}" + ".json" * (format in ("coco", "label-studio"))
    if of == "annotations":
        await caught_up(request, project)
    status = await run_in_threadpool(service.status, project)
    release = parse_release(at or status["release"])
    if at:
        await run_in_threadpool(get_release, project, at, service)  # raises if there was none
    if exact or at:
        if status["processed"] > limits.RECORDS_AN_EXACT_EXPORT:
            raise TooLargeError(
                f"project {project} has over {limits.RECORDS_AN_EXACT_EXPORT:,} records, so its "
                "results can be exact only while intake pauses for a resync"
            )
        response = await _exact(request, project, release, wanted, name)
    else:
        pages = Listing(service, project, wanted.page).pages()
        pieces = after_first_page(pages, partial(wanted.encode, kind=kind))
        response = Download(request, pieces, writing.MEDIA_TYPES[format], name)
    response.headers[RELEASE_HEADER] = str(release)
    return response


@router.get("/{project}/releases/{release}", response_model=ReleaseDescription)
def get_release(project: str, release: str, service: TheService) -> Any:
    """Describe a release: the version, settings, bans and log position that make its export.

    A release is a named point in the project's log, from which an export can be repeated.
    """
    wanted, now = parse_release(release), service.projects.get(project, fresh=True)
    return describe_release(project_at(service.log, now, wanted), wanted)


async def _exact(
    request: Request, project: str, release: Release, wanted: Export, name: str
) -> Download:
    job = partial(exact_export, request.app.state.service.config, project, release, wanted)
    response = await _output_of(request, "the exact export", job, wanted.format, name)
    position = ",".join(f"{at}:{end}" for at, end in release.annotations.items())
    response.headers[POSITION_HEADER] = position
    return response


async def _timesheet(
    request: Request, project: str, period: Period, annotator: str | None, format: writing.Format
) -> Download:
    writing.encode((), writing.TIMESHEET_COLUMNS, format)  # raises now if the format cannot hold it
    await ready_for_job(request, project, "export its annotations, and add up their seconds")
    config = request.app.state.service.config
    job = partial(timesheet_export, config, project, period, annotator, format)
    return await _output_of(request, "the export", job, format, f"{project}-work.{format}")


async def _output_of(
    request: Request, what: str, job: Job, format: writing.Format, name: str
) -> Download:
    with ExitStack() as stack:
        file = stack.enter_context(tempfile.TemporaryFile())
        await job_in_turn(request, file, what, job)
        pieces = iter(partial(file.read, 2**20), b"")
        response = Download(request, pieces, writing.MEDIA_TYPES[format], name)
        response.resources.push(stack.pop_all())
    response.headers["Content-Length"] = str(file.tell())
    file.seek(0)
    return response
