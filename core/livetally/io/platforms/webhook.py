"""Label Studio's webhook events, as records. Their `project` holds secrets, and is not read."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from livetally.errors import InputError, quoted
from livetally.io.platforms.label_studio import PLATFORM, Annotation, work_of
from livetally.io.platforms.questions import choose, is_called, record_of
from livetally.io.platforms.submission import Work, shaped
from livetally.io.readers.cells import Cells
from livetally.io.readers.dates import Dates
from livetally.io.readers.options import Notes, ReadOptions
from livetally.io.readers.source import tidied
from livetally.records import GOLD

IdOf = Callable[[str, str], str | None]
"""The id of the stored answer on an item by an annotator, or of its gold."""

_CHANGES = ("ANNOTATION_CREATED", "ANNOTATIONS_CREATED", "ANNOTATION_UPDATED")


class _Named(msgspec.Struct):
    id: int | str


class _Event(msgspec.Struct):
    action: str
    annotation: Any = None
    annotations: list[_Named] | None = None
    tasks: list[_Named] | None = None
    task: Any = None


def records(body: bytes, kind: str, options: ReadOptions, id_of: IdOf) -> list[object]:
    event = shaped(body.decode(errors="surrogateescape"), _Event, "the event")
    if event.action == "ANNOTATIONS_DELETED":
        return [{"id": it.id, "retract": True} for it in _sent(event.annotations)]
    if event.action == "TASKS_DELETED":
        return [{"item": it.id, "delete": True} for it in _sent(event.tasks)]
    if event.action not in _CHANGES:
        return []
    annotations = _sent(event.annotation)
    found: list[object] = []
    for raw in annotations if isinstance(annotations, list) else [annotations]:
        try:
            annotation = shaped(raw, Annotation, "the annotation")
            item = annotation.task or shaped(event.task, _Named, "the task").id
            work = work_of(annotation, item)
            record = None if work.left_out else _answer(work, kind, options)
            if event.action == "ANNOTATION_UPDATED":
                found += _withdrawals(work, record is not None, id_of)
            found += [record] if record else []
        except InputError as error:
            found.append(error)
    return found


def _sent(payload: Any) -> Any:
    if payload is None:
        raise InputError('the event has no payload; turn on the webhook\'s "Send payload"')
    return payload


def _answer(work: Work, kind: str, options: ReadOptions) -> dict[str, Any] | None:
    asked = [it for it in work.answers if is_called(it, options.question)]
    record = record_of(work, choose(Counter(asked), None), kind, PLATFORM)
    if record is None and work.answers and not asked:
        names = quoted([question.name for question in work.answers])
        raise InputError(f"the annotation answers {names}, not {quoted(options.question)}")
    cells = Cells(kind, options, Notes(), tuple)
    return record and tidied(record, cells, Dates(None, tuple))


def _withdrawals(work: Work, answers: bool, id_of: IdOf) -> Iterator[dict[str, Any]]:
    """An update may empty an annotation, or turn it into ground truth and back."""
    withdrawal = {"item": work.item, "retract": True, "time": work.time}
    item, own = str(work.item), str(work.id)
    # If none is stored, the annotation's creation may still be on its way.
    is_theirs = work.annotator is not None and id_of(item, str(work.annotator)) in (own, None)
    if is_theirs and (work.is_gold or not answers):
        yield withdrawal | {"annotator": work.annotator}
    if id_of(item, GOLD) == own and not (work.is_gold and answers):
        yield withdrawal | {"gold": True}
