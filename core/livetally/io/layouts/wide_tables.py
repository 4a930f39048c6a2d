"""Tables with a row for each item, and a column for each annotator. An empty cell is no answer."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.cells.numerals import readings
from livetally.io.column_names import (
    check_named,
    column_key,
    find_columns,
    is_truth,
    item_columns,
    names_questions,
)
from livetally.io.formats.base import Contents, Row
from livetally.io.layouts import odd_columns
from livetally.io.layouts.column_grids import Slot, numbered_slots, slots_by_question
from livetally.io.layouts.counts import CountedAnswers, are_plainly_counts, may_be_counts
from livetally.io.layouts.question_tables import choose_slots
from livetally.io.layouts.shapes import Table, is_id
from livetally.io.options import Notes
from livetally.io.record_batch import joined_id
from livetally.io.tasks import ShownItem
from livetally.records.fields import is_missing

_INDEX = re.compile(r"|Unnamed: 0|\.\.\.1")  # as pandas and R write it, and read it back


class WideTable:
    def __init__(self, table: Table, notes: Notes) -> None:
        top, options = self._top, self._options = table.top, table.options
        check_named(top.header, options)
        notes.used |= {"wide", "counts", "item_column", "question_column"}
        self.items, self._seen = _item_columns(table), {*top.header}
        names = _other_columns(table, self.items)
        if len({name.strip() for name in names}) < len(names):
            raise InputError(
                f"two annotators' columns have one name: {quoted(names)}; "
                "if the first row is data, add --no-header"
            )
        if options.no_header and not options.item_column:
            _check_not_long(names, top.sample)
        self._counted: CountedAnswers | None = None
        slots = numbered_slots(names, top) or self._slots(table, names, notes)
        self.questions = [*dict.fromkeys(it.question for it in slots if it.question)]
        self._all_slots, self._is_plain = (
            slots,
            all(it.column.strip() == it.annotator for it in slots),
        )
        taken = {*self.items, *(name for slot in slots for name in slot[:2])}
        self.spare = [name for name in names if name not in taken]
        self._describing = [it for it in top.header if it in self.items or it not in taken]
        notes.rows_are_items = not self.items
        items = f"in {', '.join(map(quoted, self.items))}" if self.items else "numbered from 0"
        what = "classes, whose cells count answers" if self._counted else "annotators"
        what += " are named in" * slots[0].is_named_in_row if slots else ""
        listed = quoted([*dict.fromkeys(it.annotator for it in slots)])
        notes.say(f"read as wide: the items are {items}; {what}: {listed}")
        if truths := [name for name in top.header if is_truth(name)]:
            notes.say(f"{quoted(truths[0])} is not read as an annotator; --gold can take this file")

    @property
    def identity(self) -> object:
        return self.items, self._all_slots, self._options.question

    def batches(self, contents: Contents, notes: Notes) -> Iterator[RowBatch]:
        slots, self._seen = choose_slots(self._all_slots, self._options, notes), {*self._top.header}
        if self.items:
            contents = odd_columns.without_totals(contents, self.items[0], notes)
        return contents.expanded(lambda number, row: self._records(slots, number, row))

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        task = ShownItem.of_row({name: row.get(name) for name in self._describing})
        yield self._item_of(number, row), task._replace(fields=[] if self.items[1:] else self.items)

    def _slots(self, table: Table, names: Sequence[str], notes: Notes) -> list[Slot]:
        """Choose the columns that hold answers, and check that each looks like one annotator's."""
        top, options = table.top, table.options
        odd = odd_columns.of_another_type(names, top.sample)
        odd += (it for it in names if it not in odd and (is_id(it) or names_questions(it)))
        odd += odd_columns.sums_of_others([it for it in names if it not in odd], top.sample)
        plain = [name for name in names if name not in odd]
        rows = [
            {it: row.get(it) for it in plain}
            for row in top.sample
            if not odd_columns.is_total(str(self._item_of(0, row)))
        ]
        kept = {*map(column_key, options.keep_column)}
        is_vouched = any(column_key(it) in kept or odd_columns.is_rater(it) for it in plain)
        if options.counts or (not is_vouched and are_plainly_counts(rows)):
            self._counted = CountedAnswers(options)
        elif options.question_column != "" and (grid := slots_by_question(plain, top)):
            odd_columns.without(odd, names, "annotators", options, notes)
            return grid
        else:
            odd += odd_columns.with_other_values(plain, top.sample)
            if not is_vouched:
                _check_are_annotators([it for it in names if it not in odd], rows)
        notes.used |= {"keep_column"} if kept & {*map(column_key, names)} else set()
        return [
            Slot(it, it.strip())
            for it in odd_columns.without(odd, names, "annotators", options, notes)
        ]

    def _item_of(self, number: int, row: Row) -> object:
        if self.items[1:]:
            return joined_id(*map(row.get, self.items))
        return row.get(self.items[0]) if self.items else number

    def _records(self, slots: list[Slot], number: int, row: Row) -> Iterator[dict[str, Any]]:
        item = self._item_of(number, row)
        if self._is_plain and not self._seen.issuperset(row):  # only in JSON
            new = self._top._replace(header=[name for name in row if name not in self._seen])
            self._seen |= {*new.header}
            slots += (Slot(it, it.strip()) for it in Table(new, self._options, "").free_columns())
        if self._counted:
            if is_missing(item):
                raise InputError("item is missing")
            counts = {it.column: row.get(it.column) for it in slots}
            for annotator, label in self._counted.answers(number, counts):
                yield {"item": item, "annotator": annotator, "value": label}
            return
        for column, annotator, is_named_in_row, _ in slots:
            if not is_missing(cell := row.get(column)):
                whose = row.get(annotator) if is_named_in_row else annotator
                yield {"item": item, "annotator": whose, "value": cell}


def _check_are_annotators(names: Sequence[str], rows: Sequence[Row]) -> None:
    """Refuse columns that are more like counts, questions, ids or texts than like annotators."""
    if len(names) < 2:
        return
    keep = f"if they are annotators, say --keep-column {quoted(names[0].strip())}"
    if may_be_counts([{it: row.get(it) for it in names} for row in rows]):
        raise InputError(
            f"the cells of {quoted([*names])} look like counts of answers; if they are, add "
            f"--counts; {keep}"
        )
    if 2 * sum(map(odd_columns.is_question, names)) >= len(names):
        raise InputError(
            f"the columns {quoted([*names])} look like questions, and none names an annotator; "
            f"choose one with --value-column or all with --question all, without --wide, and say "
            f"whose answers they are with --answered-by; {keep}"
        )
    if odd_columns.measure_different_things(names, rows):
        raise InputError(
            f"the columns {quoted([*names])} seem to measure different things; if some count "
            f"votes, add --counts, and leave out the others with --ignore-column; {keep}"
        )
    if odd_columns.have_nothing_in_common(names, rows):
        raise InputError(
            f"the columns {quoted([*names])} have no value in common, so they look like ids or "
            f"texts; {keep}"
        )


def looks_wide(table: Table) -> bool:
    """Return whether a table seems to have a row for each item and a column for each annotator.

    It does if several columns have names such as `rater 2`, or if no item repeats and the other
    columns hold similar values.
    """
    top, options = table.top, table.options
    found = find_columns(top.header, options, gold=False)
    if "annotator" in found or options.annotator_column or options.value_column:
        return False
    has_raters = sum(map(odd_columns.is_rater, top.header)) > 1 and not (
        options.answered_by and "value" in found
    )
    if "value" in found and not has_raters:
        return False
    if options.no_header:
        return True
    unnamed = top.header[:1] if _INDEX.fullmatch(top.header[0].strip()) else []
    items = (
        item_columns(found) or unnamed or [*filter(None, [table.row_id() if has_raters else None])]
    )
    if not (has_raters or (items and top.all_differ(*items, *filter(names_questions, top.header)))):
        return False
    names = [it for it in _other_columns(table, items) if not names_questions(it)]
    names = [it for it in names if not odd_columns.is_summary(it)]
    sorts = [{_sort_of(row.get(name)) for row in top.sample} - {""} for name in names]
    return has_raters or (
        len(names) > 1
        and all(
            any(own & other for at, other in enumerate(sorts) if at != place)
            for place, own in enumerate(sorts)
            if own
        )
    )


def _sort_of(cell: object) -> str:
    """Return a key by which to compare columns' contents: a label itself, or else the cell's type.

    All numbers share one key, as do all lists and all objects.
    """
    text = "" if is_missing(cell) else str(cell).strip().casefold()
    if text.startswith(("[", "{", "(")):
        return text[0]
    return "0" if readings(text) else text


def _item_columns(table: Table) -> list[str]:
    (header, _, sample, _), options = table.top, table.options
    if options.item_column == ("",):
        return []
    if not options.item_column and _INDEX.fullmatch(header[0].strip()):
        return [find_columns(header[1:2], options, gold=False).get("item", header[0])]
    if items := item_columns(find_columns(header, options, gold=False)):
        return items
    if name := table.row_id():
        return [name]
    shares = odd_columns.share_of_common_values(header, sample)
    is_like_answers = options.no_header and shares.get(header[0], 1) > 0.5
    if (
        len(sample) > 1
        and table.top.all_differ(header[0])
        and not (is_like_answers or odd_columns.is_rater(header[0]))
    ):
        raise InputError(
            f"{quoted(header[0])} could hold items or one annotator's answers; if each row is an "
            "annotator, say --raters-in-rows; if not, name the items with --item-column, or number "
            "the rows by giving that an empty name"
        )
    return []


def _check_not_long(names: Sequence[str], sample: Sequence[Row]) -> None:
    """Refuse a table with no header whose first two columns may be items and annotators."""
    is_full = not any(is_missing(row.get(name)) for row in sample for name in names[:3])
    shares = odd_columns.share_of_common_values(names, sample)
    counts = [len({str(row.get(name)) for row in sample}) for name in names]
    is_uneven = max(counts) > 2 * min(counts) + 2 or min(shares.values(), default=1) == 0
    pairs = {tuple(str(row.get(name)) for name in names[:2]) for row in sample}
    if len(names) > 2 and is_full and is_uneven and len(pairs) > 0.9 * len(sample) > 2:
        raise InputError(
            "each row may be one answer; if so, name the columns by number, as in --item-column 1 "
            "--annotator-column 2 --value-column 3; if each is an item, give --item-column an "
            "empty name"
        )


def _other_columns(table: Table, items: Sequence[str]) -> list[str]:
    return [name for name in table.free_columns() if name not in items]
