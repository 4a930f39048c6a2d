"""Reads a list a page at a time, and fails if the project is replaced or rebuilt between pages."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import msgspec

from livetally_stream import limits
from livetally_stream.errors import ConflictError
from livetally_stream.runtime.threads import check_wanted
from livetally_stream.service import OpenProject, Service

State: TypeAlias = dict[str, Any]

_encode = msgspec.json.Encoder().encode


class Page(NamedTuple):
    states: list[State]
    next: str | None

    def named(self, plural: str) -> dict[str, Any]:
        return {plural: self.states, "next": self.next}


class Listing(NamedTuple):
    """A paged list of a project's items, annotators or records.

    `read` returns the page that follows a cursor. Each cursor is tagged with the project's version,
    so a later page raises ConflictError if the project has been replaced since the first.
    """

    service: Service
    project: str
    read: Callable[[OpenProject, str], Page]
    is_by_id: bool = True  # any other order changes when the project is replayed

    def page(self, cursor: str) -> Page:
        place, _, began = cursor.partition("~")
        with self.service.reading(self.project) as opened:
            mark = str(opened.project.born if self.is_by_id else opened.checkpoint.epoch)
            if began.isdecimal() and began != mark:
                raise ConflictError(
                    f"project {self.project} has been replaced or replayed since the first page; "
                    "start again with no cursor"
                )
            states, following = self.read(opened, place)
        return Page(states, following and f"{following}~{mark}")

    def pages(self) -> Iterator[list[State]]:
        cursor: str | None = ""
        while cursor is not None:
            check_wanted()
            states, cursor = self.page(cursor)
            yield states


def after_first_page(
    pages: Iterator[list[State]], encode: Callable[[Iterator[list[State]]], Iterator[bytes]]
) -> Iterator[bytes]:
    """Yield `encode(pages)`, but read the first page before yielding even a file's heading.

    So a failure to read can still become an error response.
    """
    yield from encode(chain(iter([next(pages)]), pages))


def up_to_a_page(rows: Iterable[State]) -> list[State]:
    """Return the first rows, stopping once their JSON reaches the byte limit of one page."""
    taken, size = [], 0
    for row in rows:
        taken.append(row)
        if (size := size + size_of(row)) >= limits.PAGE_BYTES:
            break
    return taken


def size_of(content: object) -> int:
    return len(_encode(content))
