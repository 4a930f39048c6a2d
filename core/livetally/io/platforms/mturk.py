"""Mechanical Turk's batch results: a row for each assignment.

Answers are in `Answer.` columns or in `Answer.taskAnswers`. Assignments that were rejected, or are
marked in `Reject`, are left out. A HIT may ask about several items, in numbered columns such as
`Input.image_1` and `Answer.label_1`. Each number then becomes an item with the id `HITId/NUMBER`,
and the assignment's working time is divided among those items.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from typing import Any

from livetally.io.cells.values import flattened
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.crowd_forms import answers_in
from livetally.io.platforms.durations import seconds_between, seconds_in
from livetally.io.platforms.submission import (
    Platform,
    Submission,
    columns_after,
    convert_json,
    named_item,
    questions_named,
)
from livetally.records.fields import is_missing

_NUMBERED = re.compile(r"(.*?\D)[_-]?(\d+)((?:\.\w+)*)")
_THOUSANDS = re.compile(r"[.,\s](?=\d{3}\b)")  # as a spreadsheet may add to whole seconds


def _recognises(header: Set[str]) -> bool:
    return {"HITId", "WorkerId"} <= header and any(name.startswith("Answer.") for name in header)


def _submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
    fields, inputs = columns_after("Answer.", row), columns_after("Input.", row)
    if not is_missing(forms := fields.pop("taskAnswers", None)):
        for form in convert_json(forms, list[dict[str, Any]], "Answer.taskAnswers")[:1]:
            fields |= flattened(form)
    answers = answers_in(fields, options.question or options.value_column)
    # A filled Reject cell is the requester's rejection, not yet uploaded.
    status = str(row.get("AssignmentStatus")).strip().lower()
    reject_cell = str(row.get("Reject") or "").strip()
    is_rejected = status == "rejected" or (status != "approved" and reject_cell not in ("", "NA"))
    numbered = _by_number(answers) if len(answers) > 1 else {}
    is_packed = len(numbered) > 1 and numbered.keys() == _by_number(inputs).keys()
    is_packed &= (options.question or "").removeprefix("Answer.") not in answers
    if is_packed:
        notes.say("numbered answers are read as several items; --question with a number reads one")
        whole = {name: answer for name, answer in answers.items() if not _NUMBERED.fullmatch(name)}
        parts = {"": whole, **numbered} if whole else numbered
    items = len(numbered) if is_packed else 1
    worked = _THOUSANDS.sub("", str(row.get("WorkTimeInSeconds")))
    seconds = seconds_in(worked, items) or seconds_between(
        row.get("AcceptTime"), row.get("SubmitTime"), items
    )
    for number, part in parts.items() if is_packed else [("", answers)]:
        item = f"{row.get('HITId')}/{number}" if number else row.get("HITId")
        own = _by_number(inputs)[number] if number else {}
        if options.item_column:
            item = named_item({**row, **inputs, **own}, options.item_column)
        left_out = "rejected" * is_rejected
        yield Submission(
            item,
            row.get("WorkerId"),
            row.get("SubmitTime"),
            questions_named(part),
            left_out=left_out,
            data=own or inputs,
            seconds=seconds,
        )


def _by_number(fields: Mapping[str, object]) -> dict[str, dict[str, object]]:
    """Group fields such as `label_1` by their number."""
    numbered: dict[str, dict[str, object]] = defaultdict(dict)
    for name, cell in fields.items():
        if parts := _NUMBERED.fullmatch(name):
            numbered[parts[2]][parts[1] + parts[3]] = cell
    return numbered


PLATFORM = Platform(
    "Mechanical Turk batch results",
    _recognises,
    lambda *_: _submissions,
    "HITId WorkerId AssignmentStatus AcceptTime SubmitTime WorkTimeInSeconds Reject "
    "Input. Answer. Answer.taskAnswers",
)
