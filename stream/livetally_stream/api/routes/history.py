"""Routes that give a project's history, and forecast how many more answers it needs."""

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
    """A project's figures at the end of one step of its history."""

    time: float = Field(description="When the sample was taken, in seconds since 1970.")
    answers: int = Field(description="The number of answers in force.")
    items: int = Field(description="The number of items.")
    settled: int = Field(description="The number of settled items.")
    agreement: float | None = Field(description="The answers' mean agreement at the last resync.")
    active: int = Field(
        description="The step's highest number of annotators who had answered within five minutes."
    )
    flagged: int = Field(description="The number of flagged annotators.")
    lag: int = Field(description="The step's highest number of messages that were not yet counted.")


class Mark(BaseModel):
    """A ban, the lifting of a ban, or a change of settings, to mark on a chart."""

    time: float = Field(description="When it happened, in seconds since 1970.")
    type: Literal["ban", "unban", "settings"] = Field(description="What happened.")
    subject: str = Field(description="The annotator, or the names of the settings that changed.")


class Forecast(BaseModel):
    """An estimate of the further answers, and the time, that a project's open items need."""

    answers: int = Field(
        description="The number of further answers that the open items are expected to need."
    )
    pace: float = Field(
        description="The answers a second, lately. It is 0 for a single burst, such as an upload."
    )
    seconds: float | None = Field(
        description="How long the further answers would take at that pace. It is null if the "
        "pace is 0."
    )


class ProjectHistory(BaseModel):
    """How a project has changed over a span of time. See docs/reference/dashboard.md."""

    start: float = Field(description="The start of the span, in seconds since 1970.")
    end: float = Field(description="The end of the span, which is now, in seconds since 1970.")
    step: int = Field(description="The number of seconds between samples.")
    samples: list[Sample] = Field(
        description="The figures at each step, ending with the present. A step in which nothing "
        "changed may have no sample."
    )
    marks: list[Mark] = Field(description="The span's bans and changes of settings.")
    forecast: Forecast | None = Field(
        description="The forecast. It is null until the project has a settle rule and enough "
        "items have closed under it."
    )


class LoggedDecision(BaseModel):
    """One logged change of an item's state, such as settling. See docs/reference/decisions.md."""

    item: str = Field(description="The item's id.")
    decision: int = Field(description="The decision's number. Each item's decisions count from 1.")
    change: Change = Field(description="What happened to the item.")
    state: Literal["open", "settled", "disputed", "deleted"] = Field(
        description="The item's state after the decision."
    )
    estimate: Any = Field(description="The item's estimate at the decision.")
    confidence: float = Field(description="The item's confidence at the decision.")
    n: int = Field(description="The item's number of answers in force at the decision.")
    gold: bool = Field(False, description="Present, and true, if the estimate is a known value.")
    audit: bool = Field(
        False, description="Present, and true, if the estimate is a known value from an audit."
    )
    time: str = Field(
        description="When the decision was logged. An erasure or a restore logs it again."
    )


class DecisionPage(BaseModel):
    """One page of a project's decisions: the changes of its items' states, such as settling."""

    decisions: list[LoggedDecision] = Field(description="The decisions, newest first.")
    next: str | None = Field(description="The `cursor` of the next page, or null on the last page.")


@router.get("/{project}/decisions", response_model=DecisionPage)
async def list_decisions(
    project: str,
    service: TheService,
    request: Request,
    change: Annotated[
        Change | None, Query(description="Keep only the decisions that made this change.")
    ] = None,
    item: Annotated[str, Query(description="Keep only this item's decisions.")] = "",
    limit: Limit = 100,
    cursor: Cursor = "",
) -> Any:
    """List the project's decisions (changes of items' states, such as settling), newest first.

    One page looks at up to 20,000 decisions, so with a filter it can be short or empty and still
    have a `next`.
    """
    name = parse_id(item, "item") if item else None

    def read(opened: OpenProject, place: str) -> Page:
        return latest_decisions(service.log, opened, change, name, limit, place)

    pages = Listing(service, project, read, is_by_id=False)
    return await json_in_turn(request, lambda: pages.page(cursor).named("decisions"))


@router.get("/{project}/history", response_model=ProjectHistory)
async def get_history(
    project: str,
    service: TheService,
    request: Request,
    span: Annotated[SpanName, Query(description="How far back the history goes.")] = "hour",
) -> Any:
    """Give the project's figures over time, its bans and changes of settings, and a forecast."""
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
