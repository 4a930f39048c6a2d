"""SageMaker Ground Truth's answers: its worker responses, or its consolidation requests."""

from collections.abc import Iterator, Set
from typing import Any

import msgspec

from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.crowd_forms import answers_in, flattened
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Submission,
    convert_json,
    named_item,
)


class _Data(msgspec.Struct):
    content: Any = None


class _Annotation(msgspec.Struct, rename="camel"):
    worker_id: str | None = None
    submission_time: str | None = None
    answer_content: dict[str, Any] | None = None  # in a worker response
    annotation_data: _Data = msgspec.field(default_factory=_Data)  # in a consolidation request


def _recognises(header: Set[str]) -> bool:
    return {"datasetObjectId", "annotations"} <= header


def _submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
    given = row.get("dataObject")
    data = (
        {k: it for k, it in given.items() if isinstance(it, str)} if isinstance(given, dict) else {}
    )
    item = (
        named_item(data, options.item_column) if options.item_column else row.get("datasetObjectId")
    )
    for it in convert_json(row.get("annotations"), list[_Annotation], "the answers"):
        content = it.annotation_data.content if it.answer_content is None else it.answer_content
        form = flattened(convert_json(content, dict[str, Any], "an answer's content"))
        answers = answers_in(form, options.question or options.value_column)
        yield Submission(
            item,
            it.worker_id,
            it.submission_time,
            {Question(name): answer for name, answer in answers.items()},
            data=data,
        )


PLATFORM = Platform(
    "SageMaker Ground Truth's answers",
    _recognises,
    lambda *_: _submissions,
    task_id="datasetObjectId",
)
