"""One file, sheet or table, as a stream of records."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, Self

from livetally.errors import AmbiguityError, InputError
from livetally.io.batches import Place, RowBatch
from livetally.io.cells.confidences import are_percentages
from livetally.io.cells.dates import DateParser
from livetally.io.cells.notations import BOX_KINDS
from livetally.io.cells.values import SINGLE_LABELS, CellParser
from livetally.io.checks.gold import disagreement, items_in_conflict
from livetally.io.checks.non_answers import Answered, without_unreached
from livetally.io.checks.values import check_corners, check_not_garbled
from livetally.io.formats import FileContainer
from livetally.io.formats.backup import Heading
from livetally.io.formats.base import Container, Row
from livetally.io.formats.tables_in_memory import RecordList
from livetally.io.item_columns import Described
from livetally.io.layouts.spread_values import gathered
from livetally.io.layouts.tables import LongTable
from livetally.io.options import Notes, ReadOptions
from livetally.io.readers.clues import Clue, counted_clues
from livetally.io.readers.feature_tables import FEATURES, read_features
from livetally.io.readers.headers import HeaderTest
from livetally.io.readers.inference import ValueCounts
from livetally.io.readers.plan import Plan
from livetally.io.record_batch import RecordBatch, as_id
from livetally.io.tasks import ShownItem
from livetally.kinds.base import Kind
from livetally.records.fields import is_missing
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings

_RECORDS_A_CHUNK = 2000
_ANY_KIND = Settings("")


class Source:
    """Streams records. Each decision that needs the whole file costs another pass."""

    def __init__(
        self,
        data: Path | Container,
        options: ReadOptions,
        *,
        name: str = "",
        role: str = "",
        member: str = "",
        constants: Row | None = None,
        in_memory: bool = False,
    ) -> None:
        """`constants` are columns that the file lacks, with the value of each in every row.

        Errors start with the `name`. With `in_memory`, a table's columns are kept between passes.
        The `role` is as for `Files`, and the `member` as for `File`.
        """
        self.name, self._options, self._role = name, options, role
        self.is_header = HeaderTest(options, gold=bool(role))
        self.data = (
            FileContainer(data, options, self.is_header, member) if isinstance(data, Path) else data
        )
        self._plan = Plan(self.data, options, bool(role), constants or {}, in_memory)
        self.notes = Notes()  # of the latest call of `batches`

    def keep(self) -> None:
        """Hold the whole file in memory, so that all its questions cost one reading of it."""
        with self._naming_errors():
            self._plan.keep()

    def with_options(self, **changes: Any) -> Self:
        """Return the same source, to be read for another question or with other columns."""
        source = copy(self)
        source._options = replace(self._options, **changes)
        source._plan = self._plan.with_options(source._options, gold=bool(self._role))
        return source

    @property
    def unit(self) -> str:
        """What a record's place counts or names, such as lines or tasks."""
        with self._naming_errors():
            return self._plan.unit

    @property
    def backup(self) -> Heading | None:
        """The heading, if this is a project's backup."""
        with self._naming_errors():
            return None if isinstance(self.data, RecordList) else self._plan.backup

    @property
    def holds_records(self) -> bool:
        """Whether its rows are already records, which are then taken as the service takes them."""
        if isinstance(self.data, RecordList):
            is_plain = self._role != FEATURES if self._role else not self._options.given()
            return self.data.has_only_own_fields and is_plain
        return self.backup is not None

    def sheets(self) -> dict[str, list[list[object]]]:
        with self._naming_errors():
            return self.data.sheets() if isinstance(self.data, FileContainer) else {}

    def first_rows(self) -> tuple[list[str], Sequence[Row]]:
        """Return its header, and the rows that follow."""
        with self._naming_errors():
            return self._plan.top.header, self._plan.top.sample

    def columns(self, kind: str) -> dict[str, str]:
        """Return the column of each field, if it has a row for each answer."""
        with self._naming_errors():
            has_none = self.holds_records or self._role == FEATURES
            layout = None if has_none else self._plan.reading(kind, Notes()).layout
        return layout.columns if isinstance(layout, LongTable) else {}

    def value_counts(self) -> ValueCounts:
        """Count what the records show of the file's kind."""
        counts = ValueCounts([Clue(None, "boxed")] * bool(self._options.box_format))
        with self._naming_errors():
            if self._role == FEATURES:
                return counts
            if self._plan.compares:
                return ValueCounts([Clue(None, "compared")])  # even if it has no rows
            for batch in self.unparsed(_ANY_KIND, Notes()):
                for clue, count in counted_clues(batch):
                    counts.add(clue, count)
        return counts

    def questions(self) -> list[str]:
        """Name the file's questions, as `ReadOptions.question` takes them."""
        with self._naming_errors():
            return self._plan.questions()

    def batches(self, settings: Settings) -> Iterator[RecordBatch]:
        """Yield the records for a project with this kind and these classes."""
        self.notes = Notes()
        with self._naming_errors():
            found: Iterator[RecordBatch]
            if self._role == FEATURES:
                with self._plan.open_unshaped(self.notes) as contents:
                    yield from read_features(contents, self._plan.top, self._options, self.notes)
                return
            if self.holds_records:
                found = (RecordBatch(it, None) for it in self.unparsed(settings, self.notes))
            else:
                found = self._parsed(settings)
            for batch in found:
                yield batch.as_known(self._role.replace("truth", "gold")) if self._role else batch

    def records(self, settings: Settings) -> Iterator[tuple[Place, object]]:
        """Yield each record with its place. An unreadable one is an InputError."""
        return (record for batch in self.batches(settings) for record in batch.records())

    def chunks(self, settings: Settings) -> Iterator[list[tuple[Place, object]]]:
        """Yield the records in lists that are small enough to send together."""
        for batch in self.batches(settings):
            records = batch.records()
            while chunk := [*islice(records, _RECORDS_A_CHUNK)]:
                yield chunk

    def tasks(
        self, kind: str, is_wanted: Callable[[ShownItem], object]
    ) -> Iterator[tuple[str, ShownItem]]:
        """Yield each item's id and description, perhaps several times.

        Unless the file is a platform's export, stop early if none of the first descriptions
        `is_wanted`.
        """
        if self.holds_records or self._role == FEATURES:
            return
        with self._naming_errors():
            reading = self._plan.reading(kind, Notes())
            with self._plan.open(reading, Notes()) as contents:
                is_described = bool(self._plan.platform)
                for number, (_, row) in enumerate(contents.rows):
                    if number == len(self._plan.top.sample) + _RECORDS_A_CHUNK and not is_described:
                        return
                    for item, task in (
                        reading.layout.tasks(number, row) if isinstance(row, dict) else ()
                    ):
                        is_described = is_described or bool(is_wanted(task))
                        if isinstance(item := as_id(item), str | int) and not is_missing(item):
                            yield str(item).strip(), task

    def cells_by_item(self, kind: str, column: str) -> Described:
        """Yield each row's item, with its cell in one more column."""
        located = self.columns(kind)
        if "item" not in located or "item:1" in located:
            yield from ((item, it.columns()) for item, it in self.tasks(kind, ShownItem.columns))
            return
        with self._plan.open(self._plan.reading(kind, Notes()), Notes()) as contents:
            for batch in contents.columns({located["item"], column}):
                cells = zip(
                    batch.encoded(located["item"], is_id=True), batch.encoded(column), strict=True
                )
                for item, cell in cells:
                    if not (is_missing(cell) or is_missing(item)):
                        yield (
                            str(as_id(item)).strip(),
                            {column: cell.strip() if isinstance(cell, str) else cell},
                        )

    def try_first(self, kind: Kind[Any], skipped: Skipped) -> None:
        """Count the first answers as good or skipped. It reads on while most are skipped."""
        intake = Intake(kind)
        for batch in self.batches(kind.settings):
            for part in batch.slices():
                part.edits(intake, skipped)
                if skipped.answers and not skipped.are_most_answers:
                    return

    def unparsed(self, settings: Settings, notes: Notes) -> Iterator[RowBatch]:
        """Yield the records that count, with their cells as the file has them."""
        return self._unparsed(self._plan, settings, notes)

    def _parsed(self, settings: Settings) -> Iterator[RecordBatch]:
        options, kind = self._options, settings.kind
        if self._role:
            self._check_is_gold(settings)
        cells = CellParser(kind, options, self.notes, lambda: self._cells(settings, "value"))
        usual_order = self._plan.platform.date_order if self._plan.platform else ""
        dates = DateParser(
            options.date_order, lambda: map(str, self._cells(settings, "time", "date")), usual_order
        )
        in_percent, count = cache(partial(self._has_percentages, settings)), 0
        row_names = self._plan.reading(kind, Notes()).checked.row_names
        for unparsed in self.unparsed(settings, self.notes):
            batch = RecordBatch.parse(unparsed, cells, dates.microseconds, in_percent)
            self._check(batch.fields, kind, is_first=not count)
            yield batch.with_names(row_names, count)
            count += len(unparsed.places)
        needed = {"decimal": cells.needed_decimal, "date_order": dates.needed_order}
        self.notes.used.update(filter(needed.get, needed))

    def _check(self, fields: RowBatch, kind: str, *, is_first: bool) -> None:
        for at, fault in sorted(fields.faults.items()):
            if isinstance(fault, AmbiguityError):
                raise InputError(f"{self.unit} {fields.places[at]}: {fault}")
        for field in ("item", "annotator") if isinstance(self.data, FileContainer) else ():
            self.notes.see_ids(field, fields.encoded(field).distinct)
        for field in fields.columns if self.notes.is_legacy_text else ():
            check_not_garbled(fields.encoded(field).distinct)
        if is_first and kind in BOX_KINDS and not self._options.box_format:
            check_corners(fields.encoded("value"), self.columns(kind).get("value"))

    def _has_percentages(self, settings: Settings) -> bool:
        found = settings.kind in ("", *SINGLE_LABELS) and are_percentages(
            self.unparsed(settings, Notes())
        )
        if found:
            self.notes.say("the confidences are read as percentages")
        return found

    def _check_is_gold(self, settings: Settings) -> None:
        """Refuse a file of answers, where the last annotator's would become the truth."""
        found = None
        if items := items_in_conflict(self.unparsed(settings, Notes())):
            with suppress(InputError):  # it names no annotators, so these are corrections
                as_answers = self._plan.with_options(self._options, gold=False)
                found = disagreement(self._unparsed(as_answers, settings, Notes()), items)
        if found:
            raise InputError(f"it holds answers, not one known value for each item: {found}")

    def _unparsed(self, plan: Plan, settings: Settings, notes: Notes) -> Iterator[RowBatch]:
        if self.holds_records:
            with plan.open(None, notes) as contents:
                yield from contents.columns(())
            return
        reading, options = plan.reading(settings.kind, notes), self._options
        answered = Answered(partial(plan.batches, reading), reading.may_be_blank, settings, options)
        batches = answered.batches(notes)
        if reading.checked.has_parts:
            batches = gathered(batches)
        elif reading.lists_every_item and not (options.keep_empty or self._role):
            batches = without_unreached(lambda: answered.batches(Notes()), batches, notes)
        yield from batches
        if reading.lists_every_item:
            notes.used.add("keep_empty")

    def _cells(self, settings: Settings, *fields: str) -> Iterator[object]:
        """Yield the distinct cells of each batch, unparsed."""
        for batch in self.unparsed(settings, Notes()):
            for field in fields:
                yield from batch.encoded(field).compact().distinct

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            cause = str(error.strerror or error if isinstance(error, OSError) else error)
            is_named = not self.name or cause.startswith(f"{self.name}: ")
            raise InputError(cause if is_named else f"{self.name}: {cause}") from None
