"""Routes that draw an audit, and give the totals that it supports."""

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
    model_config = ConfigDict(extra="forbid")

    size: int = Field(ge=1, le=limits.AUDITED_ITEMS, description="With those already audited.")
    seed: int = Field(0, ge=0, lt=2**63, description="Keep it the same, to top an audit up.")


class Audit(BaseModel):
    items: list[str] = Field(description="Those that still need a true value, in random order.")
    size: int = Field(description="It is less than was asked if the project has too few items.")
    audited: int


class Total(BaseModel):
    measure: str = Field(description="Such as accuracy, settled_accuracy, share:cat or mean.")
    group: str | None = Field(description="Null for all the items.")
    value: float
    low: float | None = Field(description="Its 95% interval, given two audited items or more.")
    high: float | None
    n: int = Field(description="The audited items that it rests on.")
    more: int | None = Field(None, description="With `width`: how many more to audit.")


class Totals(BaseModel):
    totals: list[Total]
    notes: list[str] = Field(description="What the figures cannot show, in plain words.")


@router.post("/{project}/audits", response_model=Audit)
async def draw_audit(
    project: str, wanted: AuditRequest, service: TheService, request: Request
) -> Response:
    """Draw items at random. Answer each with `{"item", "audit": true, "value"}`.

    The same items give the same draw, and a larger size adds to it."""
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
    seed: Annotated[int, Query(ge=0, lt=2**63, description="The one that it was drawn with.")] = 0,
) -> Any:
    """The items that the last draw still needs values for. It changes nothing."""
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
    by: Annotated[str | None, Query(description="A field of the metadata, or `week`.")] = None,
    compare: Annotated[tuple[str, ...], Query(description="Two groups, to subtract.")] = (),
    width: Annotated[float | None, Query(gt=0, description="The width that is wanted.")] = None,
) -> Response:
    """Accuracy, and each class's share or a number's mean, with 95% intervals from the audit.

    It runs the batch on every answer that was sent before it, so it takes seconds."""
    await ready_for_job(request, project, "export its annotations, and run livetally totals")
    job = partial(totals_as_json, service.config, project, Question(by, compare, width))
    return await json_of_job(request, "working out the totals", job)
