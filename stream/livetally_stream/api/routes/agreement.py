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
        Query(description="The level of measurement. By default, it follows from the kind."),
    ] = None,
    min_overlap: Annotated[
        int,
        Query(
            ge=1,
            description="The number of items that two annotators must share to be listed as a "
            "pair.",
        ),
    ] = FEWEST_SHARED,
    pairs: Annotated[
        int,
        Query(
            ge=0,
            le=10_000,
            description="The number of pairs of annotators to list, by greatest overlap.",
        ),
    ] = 100,
) -> Response:
    """Measure how far the annotators agree, by Krippendorff's alpha and by kappas.

    It reads every answer that was sent, so it takes seconds, and is refused past 10 million
    answers.
    """
    job = partial(agreement_as_json, service.config, project, level, min_overlap, pairs)
    advice = "export some of its annotations, and run livetally agreement on the file"
    await ready_for_job(request, project, advice)
    return await json_of_job(request, "measuring agreement", job)
