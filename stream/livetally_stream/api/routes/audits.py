"""Routes that draw random items for an expert to check, and estimate totals from that audit."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from livetally.decisions.audits import check_can_audit
from livetally.engine.batch.totals import Question
from livetally_stream import limits
from livetally_stream.api.dependencies import TheService
from livetally_stream.api.jobs import json_of_job, ready_for_job
from livetally_stream.queries.audits import draw_as_json, totals_as_json, unanswered_as_json

router = APIRouter(tags=["audits"])


class AuditRequest(BaseModel):
    """How many random items to draw for an expert to check, and with which seed."""

    model_config = ConfigDict(extra="forbid")

    size: int = Field(
        ge=1,
        le=limits.AUDITED_ITEMS,
        description="The size of the whole audit, including any items that are already audited.",
    )
    seed: int = Field(
        0,
        ge=0,
        lt=2**63,
        description="The seed of the draw. To enlarge an audit, keep the seed and raise `size`.",
    )


class Audit(BaseModel):
    """The items that were drawn at random for an expert to check."""

    items: list[str] = Field(
        description="The drawn items that still need a true value, in random order."
    )
    size: int = Field(
        description="The size of the whole audit. It is less than was asked if the project has "
        "too few items."
    )
    audited: int = Field(description="The number of items that are already audited.")


class Total(BaseModel):
    """One figure for the whole project or for a group of items, corrected by the audit.

    An audit is an expert's check of a random sample of the items.
    """

    measure: str = Field(
        description="What is measured: `accuracy` or `similarity`, the same for settled items as "
        "`settled_accuracy` or `settled_similarity`, a class's share as `share:CLASS`, or a "
        "number's `mean`."
    )
    group: str | None = Field(description="The group of items, or null for all items.")
    value: float = Field(description="The estimate of the measure.")
    low: float | None = Field(
        description="The lower end of the 95% interval. It is null with fewer than two audited "
        "items."
    )
    high: float | None = Field(description="The upper end of the 95% interval.")
    n: int = Field(description="The number of audited items that the figure rests on.")
    more: int | None = Field(
        None,
        description="With `width`, about how many more items to audit for an interval that wide.",
    )


class Totals(BaseModel):
    """Project-wide figures, such as accuracy, estimated from an expert's check of random items.

    See docs/reference/audits.md.
    """

    totals: list[Total] = Field(description="A row for each measure and group.")
    notes: list[str] = Field(description="What the figures cannot show, in plain words.")


@router.post("/{project}/audits", response_model=Audit)
async def draw_audit(
    project: str, wanted: AuditRequest, service: TheService, request: Request
) -> Response:
    """Draw items at random for an audit.

    Answer each with the record `{"item": …, "audit": true, "value": …}`. The same items and seed
    give the same draw. Asking for a larger size keeps the items already drawn, and adds more.
    """
    kind = (await run_in_threadpool(service.projects.get, project)).model.kind
    check_can_audit(compares=kind.compares)
    await ready_for_job(request, project, "export its annotations, and run livetally sample")
    job = partial(draw_as_json, service.config, project, wanted.size, wanted.seed)
    return await json_of_job(request, "drawing the audit", job)


@router.get("/{project}/audits", response_model=Audit)
async def get_audit(
    project: str,
    service: TheService,
    request: Request,
    seed: Annotated[
        int, Query(ge=0, lt=2**63, description="The seed that the audit was drawn with.")
    ] = 0,
) -> Any:
    """List the items drawn for the audit that an expert has yet to check. It changes nothing."""
    stored = await run_in_threadpool(service.projects.get, project, fresh=True)
    check_can_audit(compares=stored.model.kind.compares)
    if not stored.audit_size:  # nothing was drawn, so there is no need to read every item
        audited = (await run_in_threadpool(service.status, project))["audited"]
        return {"items": [], "size": audited, "audited": audited}
    await ready_for_job(request, project, "export its annotations, and run livetally sample")
    job = partial(unanswered_as_json, service.config, project, stored.audit_size, seed)
    return await json_of_job(request, "listing the audit", job)


@router.get("/{project}/totals", response_model=Totals)
async def get_totals(
    project: str,
    service: TheService,
    request: Request,
    by: Annotated[
        str | None,
        Query(
            description="Add rows for each value of this field of the metadata. `week` groups "
            "items by the ISO week of their first answer."
        ),
    ] = None,
    compare: Annotated[
        tuple[str, ...],
        Query(description="Two groups of `by`. Adds rows for the first minus the second."),
    ] = (),
    width: Annotated[
        float | None,
        Query(gt=0, description="The width of interval that you want. Adds `more` to each row."),
    ] = None,
) -> Response:
    """Estimate accuracy, and each class's share or a number's mean, with intervals from the audit.

    It recomputes the estimates from every answer that was sent, so it takes seconds, and is refused
    past 10 million answers.
    """
    await ready_for_job(request, project, "export its annotations, and run livetally totals")
    job = partial(totals_as_json, service.config, project, Question(by, compare, width))
    return await json_of_job(request, "working out the totals", job)
