"""Reads Argilla's records and responses, nested as in its JSON or flat as on Hugging Face's Hub.

Responses that are marked as drafts or as discarded are left out. The nested JSON that Argilla
writes does not mark drafts, so they cannot be left out of it. A response with no user counts as an
annotator of its own.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from typing import Any

import msgspec

from livetally.errors import InputError
from livetally.io.cells.values import Ranked, literal
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Submission,
    convert_json,
    named_item,
)
from livetally.records.fields import is_missing

_RESPONSES = ".responses"
_USERS, _STATUS = f"{_RESPONSES}.users", f"{_RESPONSES}.status"
_SUGGESTION = ".suggestion"
_LEFT_OUT = {"draft": "a draft", "discarded": "discarded by its annotator"}


class _Response(msgspec.Struct):
    value: Any = None
    user_id: Any = None
    status: str | None = None


class _Record(msgspec.Struct):
    fields: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    responses: dict[str, list[_Response]] = {}


def _recognises(header: Set[str]) -> bool:
    return {"fields", "responses"} <= header or any(name.endswith(_USERS) for name in header)


def _submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
    record = convert_json(row, _Record, "the record") if "responses" in row else _nested(row)
    item = named_item({**row, **record.metadata, **record.fields}, options.item_column or ["id"])
    by_user: dict[tuple[str, str], dict[Question, object]] = defaultdict(dict)
    for name, responses in record.responses.items():
        for number, it in enumerate(responses, 1):
            user = str(it.user_id)
            if is_missing(it.user_id) or user == "None":
                notes.say("each response that names no user counts as an annotator of its own")
                user = f"anonymous-{row.get('id', item)}-{number}"
            by_user[user, it.status or ""][Question(name)] = _answer(it.value)
    if not by_user:
        notes.left_out["records with no response"] += 1
    suggested = {Question(name): _answer(it) for name, it in _suggestions(row).items()}
    for (user, status), answers in by_user.items():
        left_out = _LEFT_OUT.get(status, "")
        yield Submission(
            item, user, None, answers, left_out=left_out, data=record.fields, suggested=suggested
        )


def _suggestions(row: Row) -> dict[str, Any]:
    """Return the value that was suggested for each question, which every annotator is shown."""
    if isinstance(nested := row.get("suggestions"), dict):
        return {name: it.get("value") for name, it in nested.items() if isinstance(it, dict)}
    return {
        name.removesuffix(_SUGGESTION): literal(it) or it if isinstance(it, str) else it
        for name, it in row.items()
        if name.endswith(_SUGGESTION)
    }


def _nested(row: Row) -> _Record:
    """Convert a flat row, with lists of values, users and statuses, to Argilla's nested record."""
    record = _Record({name: it for name, it in row.items() if "." not in name})
    for name in (name.removesuffix(_USERS) for name in row if name.endswith(_USERS)):
        values, users, statuses = (_listed(row, name + it) for it in (_RESPONSES, _USERS, _STATUS))
        if len(values) != len(users) or len(statuses) not in (0, len(users)):
            raise InputError(f"the lists in {name}{_RESPONSES} and its users differ in length")
        record.responses[name] = [*map(_Response, values, users, statuses or [None] * len(users))]
    return record


def _listed(row: Row, name: str) -> list[Any]:
    cell = row.get(name)
    found = literal(cell) or cell if isinstance(cell, str) else cell
    return [] if is_missing(cell) else convert_json(found, list[Any], name)


def _answer(value: Any) -> object:
    entries = value if isinstance(value, list) and all(isinstance(it, dict) for it in value) else []
    if entries and all(isinstance(it.get("rank"), int) for it in entries):
        return Ranked([it.get("value") for it in sorted(entries, key=lambda it: it["rank"])])
    return value


PLATFORM = Platform("an Argilla export", _recognises, lambda *_: _submissions, "id", task_id="id")
