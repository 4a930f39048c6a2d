"""How a file is to be read: its header, its platform or layout, and its columns."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from propcache.api import cached_property

from livetally.errors import InputError, quoted
from livetally.io import platforms
from livetally.io.batches import Place, RowBatch, RowNames
from livetally.io.column_names import (
    column_key,
    find_column,
    find_columns,
    missing_fields,
)
from livetally.io.formats import Container
from livetally.io.formats.base import Contents, Row
from livetally.io.layouts.column_checks import checked
from livetally.io.layouts.question_tables import (
    for_question,
    of_question,
    question_column,
    questions_in,
)
from livetally.io.layouts.rater_rows import RatersInRows, is_qualtrics
from livetally.io.layouts.tables import JsonObjects, LongTable, TableLayout
from livetally.io.layouts.wide_tables import WideTable, looks_wide
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.export import ExportReader, Survey
from livetally.io.platforms.submission import Platform

BACKUP_KEY = "livetally_backup"  # of a backup's first line

_SAMPLE = 200


class _Top(NamedTuple):
    """What a file's first rows show."""

    header: list[str]
    has_header: bool
    sample: Sequence[Row]
    unit: str


class Plan:
    """Decides, from a file's first rows and the options, how its rows hold records."""

    def __init__(self, path: Path, options: ReadOptions, gold: bool, constants: Row) -> None:
        self._options, self._gold, self._constants = options, gold, constants
        self.container = Container(path, options, self.is_header)
        self._headers: dict[tuple[str, ...], bool] = {}
        self._checked: dict[str, tuple[ReadOptions, RowNames | None, Notes]] = {}
        self.row_names: RowNames | None = None  # that the latest layout's rows need

    @property
    def unit(self) -> str:
        return "task" if self._task_id else self.top.unit

    @property
    def may_be_blank(self) -> bool:
        """Whether a row with no value is only unanswered, as in one annotator's file."""
        is_long = not (self.platform or self._wide_layout or self._question_column)
        return self._lacks_annotator or (is_long and self._for_question() != self._options)

    def questions(self) -> list[str]:
        if self.platform:
            return Survey.questions_in(self.platform, self._rows, self._options)
        return questions_in(self.top.header, self._rows(), self._options)

    def is_header(self, names: Sequence[str]) -> bool:
        if (key := tuple(names)) not in self._headers:
            self._headers[key] = len(names) > 1 and self._has_known_names(names)
        return self._headers[key]

    def _has_known_names(self, names: Sequence[str]) -> bool:
        try:
            found = find_columns(names, self._options, gold=self._gold)
        except InputError:  # it is the header, and its fault is reported later
            return True
        missing = {*missing_fields(found, gold=self._gold)}
        if self._options.answered_by:
            missing.discard("annotator")
        return not missing or platforms.recognise(names) is not None

    @cached_property
    def top(self) -> _Top:
        with self.container.open(Notes()) as opened:
            contents = opened.with_columns(self._constants) if self._constants else opened
            sample = [it for _, it in islice(contents.rows, _SAMPLE) if it and isinstance(it, dict)]
        keys = [*dict.fromkeys(key for row in sample for key in row)]
        if BACKUP_KEY in keys:
            raise InputError("it is a backup of a whole project; `livetally restore` reads it")
        return _Top(contents.header or keys, contents.header is not None, sample, contents.unit)

    @cached_property
    def platform(self) -> Platform | None:
        return None if self._options.annotator_column else platforms.recognise(self.top.header)

    @cached_property
    def _survey(self) -> Survey:
        assert self.platform
        return Survey(self.platform, self._rows, self._options)

    @property
    def _task_id(self) -> str:
        """The key that names each task of an export, where lines do not."""
        return self.platform.task_id if self.platform and self.top.unit == "record" else ""

    @cached_property
    def _wide_layout(self) -> type[WideTable | RatersInRows] | None:
        (header, _, sample, _), options = self.top, self._options
        if self._gold or self.platform or not header:
            return None
        if options.raters_in_rows or is_qualtrics(header, sample):
            return RatersInRows
        is_wide = options.wide or looks_wide(header, sample, self._for_question())
        return WideTable if is_wide else None

    @cached_property
    def _lacks_annotator(self) -> bool:
        """Whether all of it is the work of the annotator that the options name."""
        if not self._options.answered_by or self.platform or self._wide_layout:
            return False
        return find_column("annotator", self.top.header, self._options) is None

    @cached_property
    def _question_column(self) -> str | None:
        if not self._options.question or self.platform:
            return None
        return question_column(self.top.header, self._options)

    def _for_question(self) -> ReadOptions:
        if not self._options.question:
            return self._options
        return for_question(self.top.header, self._options, gold=self._gold)

    def layout(self, kind: str, notes: Notes) -> TableLayout:
        header, has_header, sample, _ = self.top
        if unknown := [
            it
            for it in self._options.ignore_column
            if column_key(it) not in map(column_key, header)
        ]:
            notes.say(
                f"--ignore-column has no effect on {quoted(unknown)}, which no column is named"
            )
        notes.used |= {"ignore_column"}
        if self.platform:
            return ExportReader(self._survey, kind, self._options, notes)
        if self._wide_layout:
            return self._wide_layout(
                header,
                sample,
                self._for_question() if self._wide_layout is WideTable else self._options,
                notes,
            )
        notes.used |= {"question", "answered_by"} if self._lacks_annotator else {"question"}
        header, options = header + ["annotator"] * self._lacks_annotator, self._for_question()
        table = LongTable if has_header else JsonObjects
        if not self._gold:
            located = table(header, options, Notes(), gold=False, kind=kind).columns
            options = self._check(header, located, kind, options, notes)
        return table(header, options, notes, gold=self._gold, kind=kind)

    def _check(
        self,
        header: Sequence[str],
        located: dict[str, str],
        kind: str,
        options: ReadOptions,
        notes: Notes,
    ) -> ReadOptions:
        def batches(names: Collection[str]) -> Iterator[RowBatch]:
            with self.open(Notes()) as contents:
                yield from contents.columns(names)

        if (key := str(located)) not in self._checked:
            own = Notes()
            self._checked[key] = *checked(header, located, kind, options, batches, own), own
        options, self.row_names, own = self._checked[key]
        notes.include(own)
        return options

    def _rows(self) -> Iterator[Row]:
        with self.container.open(Notes()) as contents:
            yield from (
                row
                for _, row in contents.with_columns(self._constants).rows
                if row and isinstance(row, dict)
            )

    @contextmanager
    def open(self, notes: Notes) -> Iterator[Contents]:
        whose = {"annotator": self._options.answered_by} if self._lacks_annotator else {}
        with self.container.open(notes) as contents:
            if constants := {**self._constants, **whose}:
                contents = contents.with_columns(constants)
            if self._question_column:
                contents = of_question(contents, self._question_column, str(self._options.question))
            if key := self._task_id:
                contents = contents._replace(
                    rows=((_task_place(at, row, key), row) for at, row in contents.rows)
                )
            yield contents


def _task_place(number: Place, row: object, key: str) -> Place:
    found = row.get(key) if isinstance(row, dict) else None
    if found is None:
        return f"number {number}"
    return found if type(found) is int else quoted(found)
