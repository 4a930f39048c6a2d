"""doccano's export: a file for each annotator, which lists every example, labelled or not.

Labels and spans are read, and relations are not.
"""

import re
from collections.abc import Iterator, Set

from livetally.io.cells.values import Choices, structure_in
from livetally.io.column_names import is_name_for
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.submission import (
    Platform,
    Question,
    Submission,
    file_owner,
    named_item,
)
from livetally.records.fields import is_missing

_ANSWERS = ("label", "entities", "cats")
_OWN = {"id", "text", "filename", "Comments", "relations", *_ANSWERS}
_JOINED = re.compile(r"(?<=\w)#(?=\w)")  # as its CSV joins labels


def _recognises(header: Set[str]) -> bool:
    is_marked = "Comments" in header or {"entities", "relations"} <= header
    has_people = any(is_name_for("annotator", it) for it in header - _OWN)
    return "id" in header and is_marked and not header.isdisjoint(_ANSWERS) and not has_people


def _submissions(row: Row, options: ReadOptions, notes: Notes) -> Iterator[Submission]:
    yield Submission(
        named_item(row, options.item_column or ["id"]),
        file_owner(options, notes),
        None,
        {Question(name): _answer(row[name]) for name in _ANSWERS if name in row},
        data={name: it for name, it in row.items() if name == "text" or name not in _OWN},
    )


def _answer(cell: object) -> object:
    found = structure_in(cell)
    if found is None:
        is_joined = isinstance(cell, str) and _JOINED.search(cell)
        return (
            Choices(_JOINED.split(str(cell))) if is_joined else None if is_missing(cell) else cell
        )
    return (
        (Choices(found) if all(isinstance(it, str) for it in found) else found) if found else None
    )


PLATFORM = Platform(
    "a doccano export",
    _recognises,
    lambda *_: _submissions,
    omits_empty=True,
    lists_every_item=True,
)
