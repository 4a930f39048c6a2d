"""The route that measures how far a project's annotators agree."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from livetally.reliability import FEWEST_SHARED
from livetally_stream.api import schemas
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.jobs import json_of_job, ready_for_job
from livetally_stream.queries.agreement import agreement_as_json

router = APIRouter(tags=["annotators"])


@router.get("/{project}/agreement", response_model=schemas.Agreement)
async def get_agreement(
    project: str,
    service: TheService,
    request: Request,
    level: Annotated[
        Literal["nominal", "ordinal", "interval"] | None,
        Query(description="By default, the kind's own."),
    ] = None,
    min_overlap: Annotated[
        int, Query(ge=1, description="The items that a pair must share.")
    ] = FEWEST_SHARED,
    pairs: Annotated[int, Query(ge=0, le=10_000, description="How many pairs to list.")] = 100,
) -> Response:
    """Krippendorff's alpha, Fleiss's kappa, and kappas for each class and for pairs of annotators.

    It reads every answer, so it takes seconds."""
    job = partial(agreement_as_json, service.config, project, level, min_overlap, pairs)
    advice = "export some of its annotations, and run livetally agreement on the file"
    await ready_for_job(request, project, advice)
    return await json_of_job(request, "measuring agreement", job)
