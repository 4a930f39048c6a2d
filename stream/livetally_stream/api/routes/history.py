"""Routes that say how a project has changed, and what it still needs."""

import time
from typing import Any, Literal

import msgspec
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from livetally_stream.api.dependencies import TheService
from livetally_stream.api.reads import json_in_turn
from livetally_stream.history.forecast import forecast
from livetally_stream.history.samples import samples_over
from livetally_stream.service import Service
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
    pace: float = Field(description="Answers a second, over the last 15 minutes.")
    seconds: float | None = Field(description="At that pace.")


class ProjectHistory(BaseModel):
    start: float
    end: float
    step: int
    samples: list[Sample] = Field(description="A step in which nothing changed has none.")
    marks: list[Mark]
    forecast: Forecast | None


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
