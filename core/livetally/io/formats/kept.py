"""Keeps a decoded file in memory, so that later passes over its rows need not read it again."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

from livetally.io.batches import RowBatch, joined_batches
from livetally.io.formats.base import Container, Contents
from livetally.io.options import Notes


class Kept:
    """A copy in memory of a file's rows, stored as columns if its format can give columns."""

    def __init__(self, container: Container) -> None:
        self._notes, self._rows = Notes(), list[Any]()
        self._batches: list[RowBatch] | None = None
        with container.open(self._notes) as contents:
            self._header, self._unit = contents.header, contents.unit
            if contents.batches and contents.header:
                self._batches = [*joined_batches(contents.batches(contents.header))]
            else:
                self._rows = [*contents.rows]

    @contextmanager
    def open(self, notes: Notes) -> Iterator[Contents]:
        notes.include(self._notes)
        if (batches := self._batches) is None:
            yield Contents(self._header, iter(self._rows), self._unit)
        else:
            rows = chain.from_iterable(it.rows() for batch in batches for it in batch.slices())
            yield Contents(self._header, rows, self._unit, lambda names: iter(batches))
