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
    """An annotator's agreement with the others, over one run of consecutive answers."""

    time: float = Field(description="The time of the run's last answer, in seconds since 1970.")
    answers: int = Field(description="The number of answers in the run that were measured.")
    agreement: float = Field(description="The mean agreement of the run's answers, from 0 to 1.")


class Work(BaseModel):
    """An annotator's latest answers, and their agreement over time."""

    answers: list[dict[str, Any]] = Field(
        description="Up to 500 of the latest answers, newest first, as records with the item's "
        "`estimate` and the answer's `agreement`."
    )
    found: int = Field(description="The number of the annotator's answers that were read.")
    complete: bool = Field(
        description="False if the annotator has answered over 250,000 items, so that only the "
        "latest were read."
    )
    trend: list[TrendPoint] = Field(
        description="The annotator's agreement over time, oldest first."
    )


class BanPreview(BaseModel):
    """What banning an annotator would change."""

    answers: int = Field(description="The number of answers that would stop counting.")
    changed: int = Field(description="The number of items whose estimate would change.")
    reopened: int = Field(
        description="The number of settled items that would no longer be settled."
    )
    emptied: int = Field(description="The number of items that would be left with no estimate.")


@router.get("/{project}/annotators", response_model=schemas.AnnotatorPage)
async def list_annotators(
    project: str,
    service: TheService,
    request: Request,
    limit: Limit = 100,
    cursor: Cursor = "",
    order: Annotated[listing.AnnotatorOrder, Query(description="The field to sort by.")] = "id",
    descending: Annotated[bool, Query(description="Sort from the highest to the lowest.")] = False,
    only: Annotated[
        listing.AnnotatorFilter | None,
        Query(description="Keep only the annotators who have this standing."),
    ] = None,
    search: Annotated[
        str, Query(description="Keep only the ids that contain this text, ignoring case.")
    ] = "",
) -> Any:
    """List the annotators, by id or in another order.

    With `only` or `search`, at most 10,000 annotators are listed. Without them, sorting by
    `quality` or by `n` (the number of answers) leaves out banned annotators.
    """

    def read(opened: OpenProject, place: str) -> Page:
        page = listing.annotators(opened, order, descending, only, search, limit, place)
        return Page(listing.with_pauses(opened, page.states), page.next)

    is_by_id = order == "id" and not (descending or only or search)
    pages = Listing(service, project, read, is_by_id)
    return await json_in_turn(request, lambda: pages.page(cursor).named("annotators"))


@router.get("/{project}/annotators/{annotator:any_text}", response_model=schemas.AnnotatorDetail)
def get_annotator(project: str, annotator: str, service: TheService) -> Any:
    """Give one annotator's state and confusion matrix.

    It answers 404 if the annotator has neither an answer in force nor a ban.
    """
    with service.reading(project) as opened:
        states = listing.annotator_states(opened, [annotator.strip()])
        for state in listing.with_pauses(opened, states):
            return state | {"confusion": opened.annotators.confusion(state["annotator"])}
    raise NotFoundError(f"annotator {quoted(annotator)} has no answers in force")


@router.get("/{project}/qualities", response_model=schemas.Qualities)
def get_qualities(project: str, service: TheService) -> Any:
    """Give a histogram of the annotators' qualities."""
    with service.reading(project) as opened:
        return {"counts": opened.annotators.quality_histogram(_BINS)}


@router.get("/{project}/work", response_model=Work)
async def get_work(
    project: str,
    annotator: Annotated[str, Query(description="The annotator's id.")],
    service: TheService,
    request: Request,
) -> Any:
    """Give an annotator's latest answers, and their agreement with the others over time."""

    def read() -> dict[str, Any]:
        with service.reading(project) as opened:
            return work_of(opened, parse_id(annotator, "annotator"))

    return await json_in_turn(request, read)


@router.get("/{project}/ban-preview", response_model=BanPreview)
async def preview_ban(
    project: str,
    annotator: Annotated[str, Query(description="The annotator's id.")],
    service: TheService,
    request: Request,
) -> Response:
    """Say what banning an annotator would change.

    It recomputes the whole project with and without the ban, so it takes seconds.
    """
    job = partial(ban_preview_as_json, service.config, project, parse_id(annotator, "annotator"))
    await ready_for_job(request, project, "that is too many to preview a ban")
    return await json_of_job(request, "previewing the ban", job)
