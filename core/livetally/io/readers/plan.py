"""Decides how to read a file.

There are four steps. The file is decoded into rows. The rows are reshaped until each holds one
answer. Columns are assigned to the item, the annotator and the value. Then that choice is checked
against the rows.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

from propcache.api import cached_property

from livetally.errors import InputError, quoted
from livetally.io import platforms
from livetally.io.batches import Place, RowBatch, joined_batches
from livetally.io.checks.columns import Checked, Passes, check_long, check_wide
from livetally.io.column_names import column_named, has_only_sides
from livetally.io.formats import backup, brat
from livetally.io.formats.base import Container, Contents, Row, Top
from livetally.io.formats.kept import Kept
from livetally.io.layouts import nested, question_tables
from livetally.io.layouts.counts import contingency_table
from livetally.io.layouts.rater_rows import RatersInRows, is_qualtrics, legacy_qualtrics
from livetally.io.layouts.shapes import Table
from livetally.io.layouts.spread_values import LIST_KINDS, marks_in_columns, ticks_in_columns
from livetally.io.layouts.tables import JsonObjects, LongTable, TableLayout
from livetally.io.layouts.wide_tables import WideTable, looks_wide
from livetally.io.options import Notes, ReadOptions
from livetally.io.platforms.export import ExportReader
from livetally.io.platforms.submission import ALL, Platform
from livetally.io.platforms.survey import Survey

Step = Callable[[Contents], Contents]

# The detectors of layouts. Each sees the table as the earlier detectors have reshaped it.
_FINDERS = (
    legacy_qualtrics,
    contingency_table,
    nested.listed_answers,
    nested.fields_in_objects,
    nested.parallel_lists,
    nested.answers_by_annotator,
    nested.anonymous_lists,
    nested.rows_of_anyone,
    nested.values_by_question,
    marks_in_columns,
)


class Reading(NamedTuple):
    """The chosen way to read a file for one kind: its layout, reshaping and checked options."""

    layout: TableLayout
    steps: Sequence[Step]  # that its rows go through first
    checked: Checked
    may_be_blank: bool = False  # a row with no value is only unanswered
    lists_every_item: bool = False  # even those that the annotator never reached


class Plan:
    """Decides how to read one file or table. With `in_memory`, rows are kept between passes."""

    def __init__(
        self,
        container: Container,
        options: ReadOptions,
        gold: bool,
        constants: Row,
        in_memory: bool,
    ) -> None:
        self.container, self.options, self._gold = container, options, gold
        self._constants, self._in_memory = constants, in_memory
        self._all_questions: Survey | None = None
        self._forget()

    def _forget(self) -> None:
        self._readings: dict[str, tuple[Reading, Notes]] = {}
        self._checks: dict[str, tuple[Checked, Notes]] = {}
        self._kept: tuple[object, list[RowBatch], Notes] | None = None

    def keep(self) -> None:
        """Decode the file into memory, so that it can be reread cheaply with other options."""
        if self.platform:
            self._all_questions = self._new_survey(replace(self.options, question=ALL), keep=True)
        elif not self.backup:
            self.container = Kept(self.container)

    def with_options(self, options: ReadOptions, *, gold: bool) -> Self:
        """Copy this plan for reading a file with other options, sharing the rows already decoded.

        The copy can read another question, or read the file as gold.
        """
        plan = copy(self)
        plan.options, plan._gold = options, gold
        plan.__dict__.pop("_survey", None)
        plan._forget()
        return plan

    @cached_property
    def top(self) -> Top:
        with self._open([], Notes()) as contents:
            return Top.of(contents)

    @cached_property
    def backup(self) -> backup.Heading | None:
        first = self.top.sample[0] if self.top.sample else {}
        return backup.heading_in(first) if backup.BACKUP_KEY in first else None

    @cached_property
    def platform(self) -> Platform | None:
        return None if self.options.annotator_column else platforms.recognise(self.top.header)

    @property
    def unit(self) -> str:
        return "task" if self._task_id else self.top.unit

    @property
    def compares(self) -> bool:
        """Whether the table's header alone shows that it holds pairwise comparisons."""
        return (
            not self.platform
            and self.top.has_header
            and has_only_sides(self.top.header, self.options)
        )

    def questions(self) -> list[str]:
        if self.platform:
            survey = self._all_questions or self._new_survey(replace(self.options, question=ALL))
            return survey.questions()
        table, steps = self._reshaped("", Notes(), with_ticks=False)
        if column := question_tables.question_column(table):
            return question_tables.questions_in_column(column, self._columns(steps, [column]))
        wide = self._wide_layout(table)
        if wide is RatersInRows or (wide and not self.options.answered_by):
            return wide(table, Notes()).questions
        return question_tables.questions_in_header(table)

    def reading(self, kind: str, notes: Notes) -> Reading:
        if kind not in self._readings:
            own = Notes()
            self._readings[kind] = self._decide(kind, own), own
        notes.include(self._readings[kind][1])
        return self._readings[kind][0]

    def batches(self, reading: Reading, notes: Notes) -> Iterator[RowBatch]:
        """Yield batches of unparsed records, with columns renamed to `item`, `value` and so on."""
        layout, steps = reading[:2]
        if not self._in_memory:
            yield from self._read(reading, notes)
            return
        if not self._kept or self._kept[0] != (layout.identity, len(steps)):
            self._kept = None
            found = [*joined_batches(self._read(reading, own := Notes()))]
            self._kept = (layout.identity, len(steps)), found, own
        notes.include(self._kept[2])
        yield from self._kept[1]

    def open(self, reading: Reading | None, notes: Notes) -> AbstractContextManager[Contents]:
        """Open the file's rows, with the reshaping steps that `reading` lists applied to them.

        `reading` is None if the file is a project's backup. Its record lines are then read as they
        are, and its other lines are left out.
        """
        return self._open(reading.steps if reading else [backup.only_records], notes)

    def open_unshaped(self, notes: Notes) -> AbstractContextManager[Contents]:
        return self._open([], notes)

    def _read(self, reading: Reading, notes: Notes) -> Iterator[RowBatch]:
        layout = reading.layout
        if isinstance(layout, ExportReader) and (kept := layout.kept_batches(notes)):
            yield from kept
            return
        with self.open(reading, notes) as contents:
            yield from layout.batches(contents, notes)

    def _decide(self, kind: str, notes: Notes) -> Reading:
        options = self.options
        if unknown := [it for it in options.ignore_column if not column_named(it, self.top.header)]:
            notes.say(
                f"--ignore-column has no effect on {quoted(unknown)}, which no column is named"
            )
        notes.used.add("ignore_column")
        if self.platform:
            export = ExportReader(self._survey, kind, options, notes)
            lists_every_item = self.platform.lists_every_item
            return Reading(export, self._steps_of_export, Checked(options), False, lists_every_item)
        whole, steps = self._reshaped(kind, notes)
        table, column = question_tables.for_question(whole)
        if column:
            steps.append(partial(question_tables.of_question, column, str(options.question)))
        if table != whole:
            notes.used |= {"question", "question_column"}
        if wide := self._wide_layout(table):
            return self._wide_reading(wide, table, steps, notes)
        if table.options.question and not self._gold:
            raise InputError(
                f"--question {quoted(options.question)} is for a platform's export, a table with a "
                f"column that names questions, or one of these columns: {quoted(table.top.header)}"
            )
        reading = self._long_reading(table, steps, notes)
        is_one_of_several_columns = options.question and table != whole and not column
        return reading._replace(may_be_blank=True) if is_one_of_several_columns else reading

    def _long_reading(self, table: Table, steps: list[Step], notes: Notes) -> Reading:
        owner, kind = self.options.answered_by, table.kind
        if has_owner := bool(owner) and not table.column("annotator"):
            notes.used.add("answered_by")
            steps.append(lambda it: it.with_columns({"annotator": owner}))
            table = table._replace(top=table.top._replace(header=[*table.top.header, "annotator"]))
        layout_type = LongTable if table.top.has_header else JsonObjects
        layout = layout_type(table, Notes())
        # The check costs a pass, so the kinds that it treats alike share one.
        group = kind if kind in ("text", "pairwise") else kind in LIST_KINDS
        if (key := str((layout.columns, len(steps), group))) not in self._checks:
            passes, own = self._passes(Reading(layout, steps, Checked(table.options))), Notes()
            self._checks[key] = check_long(table, layout.columns, passes, own), own
        checked, own = self._checks[key]
        notes.include(own)
        layout = layout_type(table._replace(options=checked.options), notes)
        return Reading(layout, steps, checked, has_owner, has_owner or self.top.unit == brat.UNIT)

    def _wide_reading(
        self, wide: type[WideTable | RatersInRows], table: Table, steps: list[Step], notes: Notes
    ) -> Reading:
        reading = Reading(layout := wide(table, own := Notes()), steps, Checked(table.options))
        if isinstance(layout, WideTable):
            checked = check_wide(table, layout.items, layout.spare, self._passes(reading), notes)
            if checked.options != table.options:
                return Reading(wide(table._replace(options=checked.options), notes), steps, checked)
        notes.include(own)
        return reading

    def _reshaped(
        self, kind: str, notes: Notes, *, with_ticks: bool = True
    ) -> tuple[Table, list[Step]]:
        """Reshape the table until no cell holds several answers. Return the table and the steps."""
        table, steps = Table(self.top, self.options, kind, self._gold), list[Step]()
        if (
            not self.top.sample
            or kind == "pairwise"
            or has_only_sides(self.top.header, self.options)
        ):
            return table, steps
        for find in (*_FINDERS, ticks_in_columns) if with_ticks else _FINDERS:
            if (shape := find(table)) and (reshaped := shape.of(table)).top.sample:
                table = reshaped
                steps.append(shape.applied)
                notes.used |= shape.options.keys() - {"answered_by"}
                notes.rows_are_items |= shape.numbers_items
                if shape.note:
                    notes.say(shape.note)
        return table, steps

    def _wide_layout(self, table: Table) -> type[WideTable | RatersInRows] | None:
        options = table.options
        if self._gold or not table.top.header:
            return None
        if options.raters_in_rows or is_qualtrics(table.top):
            return RatersInRows
        return WideTable if options.wide or options.counts or looks_wide(table) else None

    def _passes(self, reading: Reading) -> Passes:
        passes = Passes(
            lambda: self.batches(reading, Notes()), partial(self._columns, reading.steps)
        )
        return passes.with_anonymous_repeats(self.options)

    def _columns(self, steps: Sequence[Step], names: Collection[str]) -> Iterator[RowBatch]:
        with self._open(steps, Notes()) as contents:
            yield from contents.columns(names)

    @contextmanager
    def _open(self, steps: Sequence[Step], notes: Notes) -> Iterator[Contents]:
        with self.container.open(notes) as contents:
            contents = contents.with_columns(self._constants) if self._constants else contents
            for step in steps:
                contents = step(contents)
            yield contents

    @cached_property
    def _survey(self) -> Survey:
        kept = self._all_questions
        if kept and self.options.question in kept.questions():
            return kept
        return self._new_survey(self.options, keep=self._in_memory)

    def _new_survey(self, options: ReadOptions, *, keep: bool = False) -> Survey:
        assert self.platform
        return Survey(self.platform, partial(self._open, self._steps_of_export), options, keep=keep)

    @property
    def _steps_of_export(self) -> list[Step]:
        return [partial(_placed_by_task, self._task_id)] if self._task_id else []

    @property
    def _task_id(self) -> str:
        """The JSON key that holds a task's id in a platform's export, or "" for any other file.

        Error messages use that id to say which task is at fault.
        """
        return self.platform.task_id if self.platform and self.top.unit == "record" else ""


def _placed_by_task(key: str, contents: Contents) -> Contents:
    def place(number: Place, row: object) -> Place:
        found = row.get(key) if isinstance(row, dict) else None
        if found is None:
            return f"number {number}"
        return found if type(found) is int else quoted(found)

    return contents._replace(rows=((place(at, row), row) for at, row in contents.rows))
