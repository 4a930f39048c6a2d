"""Routes that say how a project has changed, and what it still needs."""

import time
from typing import Annotated, Any, Literal

import msgspec
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from livetally.records.fields import parse_id
from livetally_stream.api.dependencies import Cursor, Limit, TheService
from livetally_stream.api.reads import json_in_turn
from livetally_stream.history.forecast import forecast
from livetally_stream.history.samples import samples_over
from livetally_stream.queries.decisions import Change, latest_decisions
from livetally_stream.queries.paging import Listing, Page
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.history import SPANS, SpanName

router = APIRouter(tags=["projects"])


class Sample(BaseModel):
    time: float = Field(description="In seconds since 1970, like every time here.")
    answers: int
    items: int
    settled: int
    agreement: float | None = Field(description="At the last resync.")
    active: int = Field(description="The most annotators who answered within five minutes.")
    flagged: int
    lag: int = Field(description="The step's highest.")


class Mark(BaseModel):
    time: float
    type: Literal["ban", "unban", "settings"]
    subject: str = Field(description="The annotator, or the settings that changed.")


class Forecast(BaseModel):
    answers: int = Field(description="Those needed until no item is open.")
    pace: float = Field(
        description="Answers a second, lately. It is 0 for a burst, as of an upload."
    )
    seconds: float | None = Field(description="At that pace.")


class ProjectHistory(BaseModel):
    start: float
    end: float
    step: int
    samples: list[Sample] = Field(description="A step in which nothing changed has none.")
    marks: list[Mark]
    forecast: Forecast | None


class LoggedDecision(BaseModel):
    item: str
    decision: int = Field(description="It counts the item's decisions from 1.")
    change: Change
    state: Literal["open", "settled", "disputed", "deleted"]
    estimate: Any = Field(description="As it then was, like the confidence and `n`.")
    confidence: float
    n: int
    gold: bool = Field(False, description="Present, and true, if the estimate is a known value.")
    audit: bool = Field(False, description="Present, and true, if that value is an audit's.")
    time: str = Field(description="When it was logged. An erasure or a restore logs it again.")


class DecisionPage(BaseModel):
    decisions: list[LoggedDecision]
    next: str | None = Field(description="The cursor of the next page, if there is one.")


@router.get("/{project}/decisions", response_model=DecisionPage)
async def list_decisions(
    project: str,
    service: TheService,
    request: Request,
    change: Annotated[Change | None, Query(description="Only decisions of this sort.")] = None,
    item: Annotated[str, Query(description="Only this item's decisions.")] = "",
    limit: Limit = 100,
    cursor: Cursor = "",
) -> Any:
    """A page of the project's decisions, newest first.

    A page looks at up to 20,000, so with a filter it can be short or empty and still have a `next`.
    """
    name = parse_id(item, "item") if item else None

    def read(opened: OpenProject, place: str) -> Page:
        return latest_decisions(service.log, opened, change, name, limit, place)

    pages = Listing(service, project, read, is_by_id=False)
    return await json_in_turn(request, lambda: pages.page(cursor).named("decisions"))


@router.get("/{project}/history", response_model=ProjectHistory)
async def get_history(
    project: str, service: TheService, request: Request, span: SpanName = "hour"
) -> Any:
    """The project's figures over a span, its bans and changes of settings, and a forecast."""
    return await json_in_turn(request, lambda: _history(service, project, span))


def _history(service: Service, project: str, span: SpanName) -> dict[str, Any]:
    opened, now = service.open(project), time.time()
    start, samples = now - SPANS[span].seconds, samples_over(service, opened, span, now)
    recent = samples if span == "hour" else samples_over(service, opened, "hour", now)
    return {
        "start": start,
        "end": now,
        "step": SPANS[span].step,
        "samples": msgspec.to_builtins(samples),
        "marks": msgspec.to_builtins([it for it in opened.project.marks if it.time >= start]),
        "forecast": forecast(opened, recent),
    }
