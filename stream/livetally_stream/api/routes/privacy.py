"""Routes that erase, merge and export a person, and that compact a project's log."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

from livetally.records.fields import parse_id
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.jobs import json_of_job
from livetally_stream.api.waiting import has_caught_up
from livetally_stream.errors import UnavailableError
from livetally_stream.ingest.merging import merge, move_answers
from livetally_stream.queries.personal_data import personal_data_as_json

router = APIRouter(tags=["privacy"])
everywhere_router = APIRouter(tags=["privacy"])

_ONE = "/{project}/annotators/{annotator:any_text}"


class Accepted(BaseModel):
    """The receipt for an erasure or a compaction, which goes on in the background."""

    projects: list[str] = Field(
        description="The projects that the request covers. Each is done once `erasing` is false "
        "in its status."
    )


class MergeRequest(BaseModel, extra="forbid"):
    """The id to merge an annotator into."""

    into: str | int = Field(description="The annotator's id that remains after the merge.")


class Merged(BaseModel):
    """The result of merging two annotator ids: the id that remains, and the answers moved."""

    annotator: str = Field(description="The annotator's id that remains.")
    moved: int = Field(
        description="The number of answers that this request moved to the remaining id."
    )


class PersonalData(BaseModel):
    """All that one project holds about a person."""

    project: str = Field(description="The project's name.")
    ids: list[str] = Field(
        description="The person's present id, and then any ids that were merged into it."
    )
    state: dict[str, Any] | None = Field(
        description="The person's state as an annotator, with their quality, flag and confusion "
        "matrix."
    )
    starting_quality: dict[str, Any] = Field(
        description="Any starting quality that the project has for them, by id."
    )
    points: list[dict[str, Any]] = Field(description="The person's points for each day.")
    actions: list[dict[str, Any]] = Field(
        description="The person's bans, pauses, passed tests and merges."
    )
    records: list[dict[str, Any]] = Field(
        description="All of the person's records in the log, oldest first, including answers "
        "that they later changed."
    )
    refused: list[str] = Field(
        description="The person's records that were refused, each as JSON text."
    )


@router.delete(_ONE, status_code=202, response_model=Accepted)
def erase_annotator(project: str, annotator: str, service: TheService) -> Any:
    """Erase a person from a project, under every id that has been merged with theirs."""
    service.projects.request_erasure(project, annotators=[parse_id(annotator, "annotator")])
    return {"projects": [project]}


@everywhere_router.delete(
    "/v1/annotators/{annotator:any_text}", status_code=202, response_model=Accepted
)
def erase_annotator_everywhere(annotator: str, service: TheService) -> Any:
    """Erase a person from every project."""
    return {"projects": service.projects.request_erasure_from_all(parse_id(annotator, "annotator"))}


@router.post("/{project}/compact", status_code=202, response_model=Accepted)
def compact_log(project: str, service: TheService) -> Any:
    """Drop the records that have been replaced, retracted or deleted from the project's log."""
    service.projects.request_erasure(project)
    return {"projects": [project]}


@router.post(
    f"{_ONE}/merge",
    response_model=Merged,
    responses={
        202: {
            "model": Merged,
            "description": "The merge is stored, but its answers are not yet counted.",
        }
    },
)
async def merge_annotator(
    project: str,
    annotator: str,
    body: MergeRequest,
    service: TheService,
    request: Request,
    response: Response,
) -> Any:
    """Move an annotator's answers, and so their quality and points, to another id.

    Where both ids answered an item, the first answer stands. The old id's player tokens stop
    working. It answers 409 if the annotator has already been merged into a different id.
    """
    old, moved = parse_id(annotator, "annotator"), 0
    await run_in_threadpool(merge, service, project, old, parse_id(body.into, "into"))
    response.status_code = 202  # the resync role finishes what this request cannot
    with suppress(UnavailableError):
        for name in (it.name for it in service.projects.members(project)):
            if not await has_caught_up(request, name):
                break
            moved += await run_in_threadpool(move_answers, service, name, [old])
            if not await has_caught_up(request, name):
                break
        else:
            response.status_code = 200
    return {"annotator": service.projects.get(project).actions.present_id(old), "moved": moved}


@router.get("/{project}/personal-data", response_model=PersonalData)
async def get_personal_data(
    project: str,
    annotator: Annotated[str, Query(description="The person's id.")],
    service: TheService,
    request: Request,
) -> Response:
    """Give all that the project holds about a person.

    It reads the project's whole log, so it takes seconds.
    """
    job = partial(personal_data_as_json, service.config, project, parse_id(annotator, "annotator"))
    await has_caught_up(request, project)
    return await json_of_job(request, "gathering the person's data", job)
