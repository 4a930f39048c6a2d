"""One file or sheet, as a stream of records."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from propcache.api import cached_property

from livetally.errors import AmbiguityError, InputError
from livetally.io.batches import Place, RowBatch, joined_batches
from livetally.io.cells.confidences import are_percentages
from livetally.io.cells.dates import DateParser
from livetally.io.cells.values import SINGLE_LABELS, CellParser
from livetally.io.column_names import (
    has_only_sides,
)
from livetally.io.formats.base import Row
from livetally.io.layouts.gold_checks import disagreement, items_in_conflict
from livetally.io.layouts.tables import LongTable, TableLayout
from livetally.io.options import Notes, ReadOptions
from livetally.io.readers.clues import Clue, counted_clues
from livetally.io.readers.inference import ValueCounts
from livetally.io.readers.plan import Plan
from livetally.io.record_batch import RecordBatch, as_id
from livetally.io.tasks import ShownItem
from livetally.records.fields import is_missing

_RECORDS_A_CHUNK = 2000


class Source:
    """Streams records. Each decision that needs the whole file costs another pass."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        *,
        name: str = "",
        role: str = "",
        constants: Row | None = None,
        in_memory: bool = False,
    ) -> None:
        """`constants` are columns that the file lacks, with the value of each in every row.

        Errors start with the `name`. With `in_memory`, a table's columns are kept between passes.
        The `role` is as for `Files`.
        """
        self.path, self.name, self._options, self._role = path, name, options, role
        self._plan, self._in_memory = Plan(path, options, bool(role), constants or {}), in_memory
        self.is_header = self._plan.is_header
        self._kept: tuple[object, list[RowBatch], Notes] | None = None
        self.notes = Notes()  # of the latest call of `batches`

    @cached_property
    def unit(self) -> str:
        """What a record's place counts or names, such as lines or tasks."""
        with self._naming_errors():
            return self._plan.unit

    def sheets(self) -> dict[str, list[list[object]]]:
        with self._naming_errors():
            return self._plan.container.sheets()

    def first_rows(self) -> tuple[list[str], Sequence[Row]]:
        """Return its header, and the rows that follow."""
        with self._naming_errors():
            return self._plan.top.header, self._plan.top.sample

    def columns(self, kind: str) -> dict[str, str]:
        """Return the column of each field, if it has a row for each answer."""
        with self._naming_errors():
            layout = self._plan.layout(kind, Notes())
        return layout.columns if isinstance(layout, LongTable) else {}

    def value_counts(self) -> ValueCounts:
        """Count what the records show of the file's kind."""
        counts = ValueCounts(())
        with self._naming_errors():
            if not self._plan.platform and has_only_sides(
                self._plan.top.header * self._plan.top.has_header, self._options
            ):
                return ValueCounts([Clue(None, "compared")])  # even if it has no rows
            for batch in self._unparsed("", Notes()):
                for clue, count in counted_clues(batch):
                    counts.add(clue, count)
        return counts

    def questions(self) -> list[str]:
        """Name the file's questions, as `ReadOptions.question` takes them."""
        with self._naming_errors():
            return self._plan.questions()

    def batches(self, kind: str) -> Iterator[RecordBatch]:
        self.notes, options = Notes(), self._options
        with self._naming_errors():
            if self._role:
                self._check_is_gold(kind)
            cells = CellParser(kind, options, self.notes, lambda: self._cells("value"))
            usual_order = self._plan.platform.date_order if self._plan.platform else ""
            dates = DateParser(
                options.date_order, lambda: map(str, self._cells("time", "date")), usual_order
            )
            in_percent = cache(partial(self._has_percentages, kind))
            count = 0
            for unparsed in self._unparsed(kind, self.notes):
                batch = RecordBatch.parse(unparsed, cells, dates.microseconds, in_percent)
                batch, count = (
                    batch.with_names(self._plan.row_names, count),
                    count + len(unparsed.places),
                )
                for at, fault in sorted(batch.fields.faults.items()):
                    if isinstance(fault, AmbiguityError):
                        raise InputError(f"{self.unit} {unparsed.places[at]}: {fault}")
                for field in ("item", "annotator"):
                    self.notes.see_ids(field, batch.fields.encoded(field).distinct)
                yield batch.as_known(self._role.replace("truth", "gold")) if self._role else batch
        needed = {"decimal": cells.needed_decimal, "date_order": dates.needed_order}
        self.notes.used.update(filter(needed.get, needed))

    def records(self, kind: str) -> Iterator[tuple[Place, object]]:
        """Yield each record with its place. An unreadable one is an InputError."""
        return (record for batch in self.batches(kind) for record in batch.records())

    def chunks(self, kind: str) -> Iterator[list[tuple[Place, object]]]:
        """Yield the records in lists that are small enough to send together."""
        for batch in self.batches(kind):
            records = batch.records()
            while chunk := [*islice(records, _RECORDS_A_CHUNK)]:
                yield chunk

    def tasks(
        self, kind: str, is_wanted: Callable[[ShownItem], object]
    ) -> Iterator[tuple[str, ShownItem]]:
        """Yield each item that the file describes, at least once, if its first rows have any."""
        with self._naming_errors():
            layout = self._plan.layout(kind, Notes())
            first = (
                it
                for at, row in enumerate(self._plan.top.sample)
                for _, it in layout.tasks(at, row)
            )
            if not self._plan.platform and not any(map(is_wanted, first)):
                return
            with self._plan.open(Notes()) as contents:
                for number, (_, row) in enumerate(contents.rows):
                    for item, task in layout.tasks(number, row) if isinstance(row, dict) else ():
                        if isinstance(item := as_id(item), str | int) and not is_missing(item):
                            yield str(item).strip(), task

    def _has_percentages(self, kind: str) -> bool:
        found = kind in SINGLE_LABELS and are_percentages(self._unparsed(kind, Notes()))
        if found:
            self.notes.say("the confidences are read as percentages")
        return found

    def _check_is_gold(self, kind: str) -> None:
        """Refuse a file of answers, where the last annotator's would become the truth."""
        found = None
        if items := items_in_conflict(self._unparsed(kind, Notes())):
            with suppress(InputError):  # it names no annotators, so these are corrections
                as_answers = Source(self.path, self._options)._unparsed(kind, Notes())
                found = disagreement(as_answers, items)
        if found:
            raise InputError(f"it holds answers, not one known value for each item: {found}")

    def _unparsed(self, kind: str, notes: Notes) -> Iterator[RowBatch]:
        layout, options = self._plan.layout(kind, notes), self._options
        may_be_blank = self._plan.may_be_blank
        for batch in self._read(layout, kind, notes):
            if options.missing:
                batch = _without(
                    batch, lambda it: str(it).strip() in options.missing, "marked as missing", notes
                )
            yield _without(batch, is_missing, "no answer", notes) if may_be_blank else batch
        if notes.left_out["marked as missing"]:
            notes.used.add("missing")

    def _read(self, layout: TableLayout, kind: str, notes: Notes) -> Iterator[RowBatch]:
        if not (self._in_memory and isinstance(layout, LongTable) and kind != "choice"):
            with self._plan.open(notes) as contents:
                yield from layout.batches(contents)
            return
        if not self._kept or self._kept[0] != layout.columns:
            with self._plan.open(own := Notes()) as contents:
                self._kept = layout.columns, [*joined_batches(layout.batches(contents))], own
        notes.include(self._kept[2])
        yield from self._kept[1]

    def _cells(self, *fields: str) -> Iterator[object]:
        """Yield the distinct cells of each batch, unparsed."""
        for batch in self._unparsed("", Notes()):
            for field in fields:
                yield from batch.encoded(field).compact().distinct

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            cause = error.strerror or error if isinstance(error, OSError) else error
            raise InputError(f"{self.name}: {cause}" if self.name else str(cause)) from None


def _without(
    batch: RowBatch, is_left_out: Callable[[Any], bool], why: str, notes: Notes
) -> RowBatch:
    """Drop the rows whose values pass a test, unless they are faults or retractions."""
    if "left_won" in batch.columns:
        return batch
    dropped = batch.encoded("value").test(is_left_out) & batch.encoded("retract").test(is_missing)
    dropped[[*batch.faults]] = False
    if not dropped.any():
        return batch
    notes.left_out[why] += int(dropped.sum())
    return batch.take(np.flatnonzero(~dropped))
