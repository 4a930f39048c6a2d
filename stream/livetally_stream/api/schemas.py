"""The shapes of requests and answers, as OpenAPI shows them."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue


class ProjectSettings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [{"kind": "categorical", "classes": ["cat", "dog"]}]},
    )

    kind: str
    classes: list[JsonValue] | None = Field(None, description="Label kinds need them.")
    positive: JsonValue = Field(None, description="The positive class of a binary project.")
    method: str | None = Field(None, description="By default, the kind's own.")
    options: dict[str, JsonValue] | None = None


class Project(ProjectSettings):
    project: str


class Projects(BaseModel):
    projects: list[Project]


class SetAside(BaseModel):
    annotator: str
    reason: str


class WeightedAnswer(BaseModel):
    annotator: str
    value: Any
    weight: float


class ItemState(BaseModel):
    item: str
    estimate: Any
    confidence: float
    n: int = Field(description="The answers in force.")
    tie: bool
    probabilities: dict[str, float] | None = Field(None, description="For label kinds.")
    gold: bool = Field(False, description="Present, and true, if the estimate is a known value.")
    set_aside: list[SetAside] = Field([], description="Any answers of the wrong size.")
    answers: list[WeightedAnswer] = Field([], description="With `answers=true`.")
    state: Literal["open", "settled", "disputed", "deleted"]
    version: int = Field(description="Rises with each event. Compare (epoch, version).")
    epoch: int = Field(description="Rises when Redis may have lost data.")


class AnnotatorState(BaseModel):
    annotator: str
    quality: float = Field(description="From 0 to 1.")
    n: int = Field(description="The answers in force.")
    version: int
    epoch: int


class ItemPage(BaseModel):
    items: list[ItemState]
    next: str | None = Field(description="The cursor of the next page, if there is one.")


class AnnotatorPage(BaseModel):
    annotators: list[AnnotatorState]
    next: str | None = Field(description="The cursor of the next page, if there is one.")


class Refusal(BaseModel):
    index: int = Field(description="The record's place in its message, from 0.")
    reason: str


class Receipt(BaseModel):
    accepted: int
    rejected: list[Refusal]
    items: list[ItemState] | None = Field(None, description="With `wait=true`: the new states.")


class Rejection(Refusal):
    partition: int
    offset: int
    record: str = Field(description="The start of what was refused, as text.")


class Rejections(BaseModel):
    rejected: list[Rejection]


class ResyncSummary(BaseModel):
    finished_at: str
    seconds: float
    annotations: int
    drift: float
    sweeps: int
    converged: bool


class Status(BaseModel):
    annotations: int
    items: int
    annotators: int
    rejected: int
    lag: int = Field(description="Messages in the log that are not yet counted.")
    exact: bool = Field(description="Whether every estimate equals the batch's.")
    drift: float | None = Field(description="How far the last resync moved estimates, 0 to 1.")
    last_resync: ResyncSummary | None
    epoch: int


class Problem(BaseModel):
    detail: str


ANNOTATIONS_BODY: dict[str, Any] = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"type": ["array", "object"], "items": {"type": "object"}},
            "example": [
                {"item": "img-7", "annotator": "p1", "value": "cat"},
                {"item": "img-8", "annotator": "p1", "retract": True},
                {"item": "img-9", "gold": True, "value": "dog"},
            ],
        },
        "application/x-ndjson": {"schema": {"type": "string"}},
        "application/msgpack": {"schema": {"type": "string", "format": "binary"}},
    },
}
