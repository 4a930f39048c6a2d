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
from livetally.io.column_names import column_key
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
    """Streams the records of one file, sheet or table.

    The file may be read several times, since some decisions, such as the order of day and month,
    need a pass over all its rows.
    """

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
        """Prepare to read `data`, or the file `member` within it if it is a zip file.

        Error messages start with `name`. `role` is "gold", "audit", "truth", "features", or "" for
        answers. `constants` are extra columns that have one value in every row. With `in_memory`,
        the columns are kept between passes.
        """
        self.name, self._options, self._role = name, options, role
        self.is_header = HeaderTest(options, gold=bool(role))
        self.data = (
            FileContainer(data, options, self.is_header, member) if isinstance(data, Path) else data
        )
        self._plan = Plan(self.data, options, bool(role), constants or {}, in_memory)
        self.notes = Notes()  # of the latest call of `batches`

    def keep(self) -> None:
        """Hold the file in memory, so that reading several questions decodes it only once."""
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
        """The word with which messages locate a record in this file, such as "line" or "task"."""
        with self._naming_errors():
            return self._plan.unit

    @property
    def backup(self) -> Heading | None:
        """The backup's first line if this file is a project's backup, and otherwise None."""
        with self._naming_errors():
            return None if isinstance(self.data, RecordList) else self._plan.backup

    @property
    def holds_records(self) -> bool:
        """Whether the rows are livetally's own records, whose columns need no guessing."""
        if isinstance(self.data, RecordList):
            is_plain = self._role != FEATURES if self._role else not self._options.given()
            return self.data.has_only_own_fields and is_plain
        return self.backup is not None

    def sheets(self) -> dict[str, list[list[object]]]:
        with self._naming_errors():
            return self.data.sheets() if isinstance(self.data, FileContainer) else {}

    def first_rows(self) -> tuple[list[str], Sequence[Row]]:
        """Return the file's header and its first rows."""
        with self._naming_errors():
            return self._plan.top.header, self._plan.top.sample

    def columns(self, kind: str) -> dict[str, str]:
        """Map each field to its column, if the file has a row for each answer."""
        with self._naming_errors():
            has_none = self.holds_records or self._role == FEATURES
            layout = None if has_none else self._plan.reading(kind, Notes()).layout
        return layout.columns if isinstance(layout, LongTable) else {}

    def value_counts(self) -> ValueCounts:
        """Read the file's values, and return the counts from which its kind is inferred."""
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
        """Yield the file's records in batches, parsed for the kind and classes in `settings`."""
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
        """Yield each record with its place in the file. An unreadable record is an InputError."""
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
        """Yield each item's id with its description, such as its text or picture. Items may repeat.

        Many tables describe no items. To save a pass over such a table, reading stops if
        `is_wanted` is false for every description in about the first 2,000 rows. A platform's
        export is always read to the end.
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
                        task = self._without_ignored(task)
                        is_described = is_described or bool(is_wanted(task))
                        if isinstance(item := as_id(item), str | int) and not is_missing(item):
                            yield str(item).strip(), task

    def _without_ignored(self, task: ShownItem) -> ShownItem:
        """Drop the fields that `--ignore-column` names, since they may be private."""
        if not (ignored := {*map(column_key, self._options.ignore_column)}):
            return task
        kept = {name: it for name, it in task.data.items() if column_key(name) not in ignored}
        return task._replace(data=kept)

    def cells_by_item(self, kind: str, column: str) -> Described:
        """Yield each row's item, with a dict that holds the row's cell in `column`."""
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
        """Parse the first answers as a trial, and tally the good and the bad in `skipped`.

        The trial stops as soon as most of the answers seen so far are good.
        """
        intake = Intake(kind)
        for batch in self.batches(kind.settings):
            for part in batch.slices():
                part.edits(intake, skipped)
                if skipped.answers and not skipped.are_most_answers:
                    return

    def unparsed(self, settings: Settings, notes: Notes) -> Iterator[RowBatch]:
        """Yield batches of unparsed records, leaving out non-answers such as NA or -99."""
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
        """Raise InputError if a gold or truth file holds the answers of annotators who disagree.

        Otherwise the last annotator's answer on each item would silently become the truth.
        """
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
        """Yield the unparsed cells of these fields, with duplicates removed within each batch."""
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
