"""The shapes of records as they are sent, refused and listed."""

from typing import Any

from pydantic import BaseModel, Field

from livetally_stream.api.schemas.items import ItemState


class RecordProblem(BaseModel):
    """What is wrong with one record."""

    index: int = Field(description="The record's place in its request or message, counted from 0.")
    reason: str = Field(description="What is wrong with the record.")


class Score(BaseModel):
    """How one answer that was just sent compares with the others on its item."""

    item: str = Field(
        "", description="The item that was answered. A comparison has `left` and `right` instead."
    )
    left: str = Field("", description="For a comparison, the left competitor.")
    right: str = Field("", description="For a comparison, the right competitor.")
    context: str = Field("", description="For a comparison, what it was made on.")
    id: str = Field("", description="For a comparison that named no annotator, its id.")
    annotator: str = Field(description="The annotator who gave the answer.")
    agreement: float | None = Field(
        description="How far the answer agrees with the item's other answers, from 0 to 1. It is "
        "null for a lone answer."
    )
    quality: float = Field(description="The annotator's current quality.")


class Fault(BaseModel):
    """A refused record of an uploaded file, with its place in the file and the reason."""

    line: int = Field(
        description="The number of the record's line, row or task, or 0 if it has none."
    )
    place: str = Field(description="Where the record is, such as `line 7` or `task 12`.")
    reason: str = Field(description="Why the record was refused.")


class AnnotationPage(BaseModel):
    """One page of a project's records."""

    annotations: list[dict[str, Any]] = Field(
        description="The records, in the form that `POST /annotations` takes."
    )
    next: str | None = Field(description="The `cursor` of the next page, or null on the last page.")


class UploadReceipt(BaseModel):
    """The outcome of an upload or a restore."""

    accepted: int = Field(description="The number of records that were stored.")
    rejected: int = Field(description="The number of records that were refused.")
    faults: list[Fault] = Field(
        description="The first refused records, as many as the parameter `faults` allows."
    )
    notes: list[str] = Field(description="How the file was read, and what was left out.")


class UploadProgress(BaseModel):
    """How far an upload or a restore has come."""

    accepted: int = Field(description="The number of records stored so far.")
    rejected: int = Field(description="The number of records refused so far.")
    ended: bool = Field(description="Whether the upload has finished or stopped.")


class Receipt(BaseModel):
    """The outcome of sending records."""

    accepted: int = Field(description="The number of records that were stored.")
    rejected: list[RecordProblem] = Field(description="The records that were refused.")
    warnings: list[RecordProblem] | None = Field(
        None,
        description="Any records that count, but perhaps not as meant, such as those with an "
        "unusable confidence or an ambiguous winner.",
    )
    items: list[ItemState] | None = Field(
        None, description="With `wait=true`, the new states of the items."
    )
    scores: list[Score] | None = Field(
        None, description="With `wait=true`, a score for each answer that is in force."
    )


class Rejection(RecordProblem):
    """A refused record, and where it is in the log."""

    partition: int = Field(description="The log partition that holds the record's message.")
    offset: int = Field(description="The offset of the record's message in its partition.")
    record: str = Field(description="The first 2,000 characters of what was refused.")
    count: int = Field(
        1,
        description="The number of refused records that this entry stands for, each a line of "
        "`record`. 0 marks a warning about a record that counts.",
    )


class Rejections(BaseModel):
    """A project's latest refused records."""

    rejected: list[Rejection] = Field(description="The refused records, newest first.")


ANNOTATIONS_BODY: dict[str, Any] = {
    "description": "A record or a list of records, as JSON, JSON Lines or msgpack.",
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
