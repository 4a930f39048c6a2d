"""Routes that read annotators, and preview a ban."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from livetally.errors import quoted
from livetally.records.fields import parse_id
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import Cursor, Limit, TheService
from livetally_stream.api.jobs import json_of_job, ready_for_job
from livetally_stream.api.reads import json_in_turn
from livetally_stream.errors import NotFoundError
from livetally_stream.queries import listing
from livetally_stream.queries.ban_preview import ban_preview_as_json
from livetally_stream.queries.paging import Listing, Page
from livetally_stream.queries.work import work_of
from livetally_stream.service import OpenProject

router = APIRouter(tags=["annotators"])

_BINS = 20


class TrendPoint(BaseModel):
    time: float = Field(description="Of the last of these answers, in seconds since 1970.")
    answers: int
    agreement: float


class Work(BaseModel):
    answers: list[dict[str, Any]] = Field(description="Records, with `estimate` and `agreement`.")
    found: int
    complete: bool = Field(description="False if only their latest answers were read.")
    trend: list[TrendPoint]


class BanPreview(BaseModel):
    answers: int = Field(description="Those that would stop counting.")
    changed: int = Field(description="Items whose estimate would change.")
    reopened: int = Field(description="Settled items that would no longer be.")
    emptied: int = Field(description="Items that would be left with no estimate.")


@router.get("/{project}/annotators", response_model=schemas.AnnotatorPage)
async def list_annotators(
    project: str,
    service: TheService,
    request: Request,
    limit: Limit = 100,
    cursor: Cursor = "",
    order: listing.AnnotatorOrder = "id",
    descending: bool = False,
    only: listing.AnnotatorFilter | None = None,
    search: Annotated[str, Query(description="Only ids that hold this, in any case.")] = "",
) -> Any:
    """A page of annotators."""

    def read(opened: OpenProject, place: str) -> Page:
        page = listing.annotators(opened, order, descending, only, search, limit, place)
        return Page(listing.with_pauses(opened, page.states), page.next)

    is_by_id = order == "id" and not (descending or only or search)
    pages = Listing(service, project, read, is_by_id)
    return await json_in_turn(request, lambda: pages.page(cursor).named("annotators"))


@router.get("/{project}/annotators/{annotator:any_text}", response_model=schemas.AnnotatorDetail)
def get_annotator(project: str, annotator: str, service: TheService) -> Any:
    with service.reading(project) as opened:
        states = listing.annotator_states(opened, [annotator.strip()])
        for state in listing.with_pauses(opened, states):
            return state | {"confusion": opened.annotators.confusion(state["annotator"])}
    raise NotFoundError(f"annotator {quoted(annotator)} has no answers in force")


@router.get("/{project}/qualities", response_model=schemas.Qualities)
def get_qualities(project: str, service: TheService) -> Any:
    """How many annotators there are in each twentieth of the range of quality."""
    with service.reading(project) as opened:
        return {"counts": opened.annotators.quality_histogram(_BINS)}


@router.get("/{project}/work", response_model=Work)
async def get_work(project: str, annotator: str, service: TheService, request: Request) -> Any:
    """An annotator's latest answers, and their agreement with the others over time."""

    def read() -> dict[str, Any]:
        with service.reading(project) as opened:
            return work_of(opened, parse_id(annotator, "annotator"))

    return await json_in_turn(request, read)


@router.get("/{project}/ban-preview", response_model=BanPreview)
async def preview_ban(
    project: str, annotator: str, service: TheService, request: Request
) -> Response:
    """What banning an annotator would change. It runs the batch twice, so it takes seconds."""
    job = partial(ban_preview_as_json, service.config, project, parse_id(annotator, "annotator"))
    await ready_for_job(request, project, "that is too many to preview a ban")
    return await json_of_job(request, "previewing the ban", job)
