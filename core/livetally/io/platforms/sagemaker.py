"""SageMaker Ground Truth's answers: its worker responses, or its consolidation requests.

Forms are read as Mechanical Turk's are, and painted masks are not read. If the job's output
manifest is present, `--item-column source-ref` names the items by their pictures.
"""

from collections.abc import Iterator, Set
from typing import Any

import msgspec

from livetally.errors import InputError
from livetally.io.cells.values import Choices, flattened
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.crowd_forms import answers_in
from livetally.io.platforms.durations import seconds_between, seconds_in
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Reader,
    RowsOfFile,
    Submission,
    convert_json,
    named_item,
)


class _Data(msgspec.Struct):
    content: Any = None


class _Annotation(msgspec.Struct, rename="camel"):
    worker_id: str | None = None
    submission_time: str | None = None
    acceptance_time: Any = None
    time_spent_in_seconds: Any = None
    answer_content: dict[str, Any] | None = None  # in a worker response
    annotation_data: _Data = msgspec.field(default_factory=_Data)  # in a consolidation request


def _recognises(header: Set[str]) -> bool:
    is_manifest = {"source", "source-ref"} & header and any(
        it.endswith("-metadata") for it in header
    )
    return bool(is_manifest) or {"datasetObjectId", "annotations"} <= header


def _reader(rows: RowsOfFile, options: ReadOptions) -> Reader:
    if "datasetObjectId" not in next(iter(rows()), {"datasetObjectId"}):
        raise InputError(
            "this is SageMaker's consolidated output, which has no worker's own answers; "
            "give the job's folder"
        )
    return _submissions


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
            {Question(name): _as_typed(answer) for name, answer in answers.items()},
            data=data,
            seconds=seconds_in(it.time_spent_in_seconds)
            or seconds_between(it.acceptance_time, it.submission_time),
        )


def _as_typed(answer: object) -> object:
    """Undo the splitting of a text answer at `|`, which joins choices only on Mechanical Turk."""
    return answer.text or answer if isinstance(answer, Choices) else answer


PLATFORM = Platform(
    "SageMaker Ground Truth's answers",
    _recognises,
    _reader,
    task_id="datasetObjectId",
)
