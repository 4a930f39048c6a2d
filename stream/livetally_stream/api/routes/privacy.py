"""Routes that erase, merge and export a person, and that compact a project's log."""

from contextlib import suppress
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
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
    projects: list[str] = Field(description="Each is done when its status's `erasing` is false.")


class MergeRequest(BaseModel, extra="forbid"):
    into: str | int = Field(description="The id that stays.")


class Merged(BaseModel):
    annotator: str = Field(description="The id that stays.")
    moved: int = Field(description="The answers that this request took from the other id.")


class PersonalData(BaseModel):
    project: str
    ids: list[str] = Field(description="Their present id, and then any that were merged into it.")
    state: dict[str, Any] | None = Field(description="Their quality, flag and confusion matrix.")
    starting_quality: dict[str, Any]
    points: list[dict[str, Any]] = Field(description="For each day.")
    actions: list[dict[str, Any]] = Field(description="Bans, pauses, passes and merges.")
    records: list[dict[str, Any]] = Field(description="All that the log has, oldest first.")
    refused: list[str] = Field(description="Their records that were refused, as JSON.")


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
    responses={202: {"model": Merged, "description": "Durable, but not yet counted."}},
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

    Where both ids answered an item, the first answer stands. The annotator's tokens stop working.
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
    project: str, annotator: str, service: TheService, request: Request
) -> Response:
    """All that the project holds about a person. It reads the whole log, so it takes seconds."""
    job = partial(personal_data_as_json, service.config, project, parse_id(annotator, "annotator"))
    await has_caught_up(request, project)
    return await json_of_job(request, "gathering the person's data", job)
