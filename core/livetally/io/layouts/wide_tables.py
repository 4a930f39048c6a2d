"""Tables with a row for each item, and a column for each annotator. An empty cell is no answer."""

from collections.abc import Iterator, Sequence
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.column_names import check_named, column_key, find_columns, is_truth
from livetally.io.formats.base import Contents, Row
from livetally.io.layouts.odd_columns import (
    of_another_type,
    share_of_common_values,
    with_other_values,
)
from livetally.io.options import Notes, ReadOptions
from livetally.io.tasks import ShownItem
from livetally.records.fields import is_missing


class WideTable:
    def __init__(
        self, header: Sequence[str], sample: Sequence[Row], options: ReadOptions, notes: Notes
    ) -> None:
        check_named(header, options)
        notes.used |= {"wide", "item_column"}
        self._item = _item_column(header, sample, options)
        self._options, self._seen = options, {*header}
        names = _annotator_columns(header, self._item, options)
        if len({name.strip() for name in names}) < len(names):
            raise InputError(
                f"two annotators' columns have one name: {quoted(names)}; "
                "if the first row is data, add --no-header"
            )
        if options.no_header and options.item_column is None:
            _check_not_long(names, sample)
        odd = of_another_type(names, sample)
        odd += with_other_values([name for name in names if name not in odd], sample)
        self._annotators = without(odd, names, "annotators", options, notes)
        self._describing = [name for name in header if name not in self._annotators]
        notes.rows_are_items = self._item is None
        items = "numbered from 0" if self._item is None else f"in {quoted(self._item)}"
        notes.say(f"read as wide: the items are {items}; annotators: {quoted(self._annotators)}")
        if truths := [name for name in header if is_truth(name)]:
            notes.say(f"{quoted(truths[0])} is not read as an annotator; --gold can take this file")

    def batches(self, contents: Contents) -> Iterator[RowBatch]:
        return contents.expanded(self._records)

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        task = ShownItem.of_row({name: row.get(name) for name in self._describing})
        yield self._item_of(number, row), task._replace(fields=[self._item])

    def _item_of(self, number: int, row: Row) -> object:
        return number if self._item is None else row.get(self._item)

    def _records(self, number: int, row: Row) -> Iterator[dict[str, Any]]:
        item = self._item_of(number, row)
        if new_columns := [name for name in row if name not in self._seen]:  # only in JSON
            self._seen |= {*new_columns}
            self._annotators += _annotator_columns(new_columns, self._item, self._options)
        for name in self._annotators:
            cell = row.get(name)
            if not is_missing(cell):
                yield {"item": item, "annotator": name.strip(), "value": cell}


def without(
    odd: Sequence[str], names: Sequence[str], what: str, options: ReadOptions, notes: Notes
) -> list[str]:
    """Leave out the odd columns, but for those that the options keep, and say so."""
    kept = {*map(column_key, options.keep_column)}
    if kept & {*map(column_key, odd)}:
        notes.used.add("keep_column")
    if dropped := [name for name in odd if column_key(name) not in kept]:
        notes.say(
            f"the columns {quoted(dropped)} do not look like {what}, and are left out; "
            "--keep-column keeps one"
        )
    if names and len(dropped) == len(names):
        raise InputError(f"none of {quoted([*names])} looks like {what}; --keep-column keeps one")
    return [name for name in names if name not in dropped]


def looks_wide(header: Sequence[str], sample: Sequence[Row], options: ReadOptions) -> bool:
    """Detect a wide table: no item repeats, and the other columns hold like answers."""
    found = find_columns(header, options, gold=False)
    if "annotator" in found or "value" in found or options.annotator_column or options.value_column:
        return False
    if options.no_header:
        return True
    item = found.get("item", header[0] if not header[0].strip() else None)
    if item is None or not all_differ(sample, item):
        return False
    names = _annotator_columns(header, item, options)
    sorts = [{_sort_of(row.get(name)) for row in sample} - {""} for name in names]
    return len(names) > 1 and all(
        any(own & other for at, other in enumerate(sorts) if at != place)
        for place, own in enumerate(sorts)
        if own
    )


def all_differ(sample: Sequence[Row], column: str) -> bool:
    return len({str(row.get(column)) for row in sample}) == len(sample)


def _sort_of(cell: object) -> str:
    """Classify a cell. Each label is its own class; numbers, lists and objects have one each."""
    text = "" if is_missing(cell) else str(cell).strip().casefold()
    if text.startswith(("[", "{", "(")):
        return text[0]
    return "0" if text.lstrip("+-−").replace(",", "").replace(".", "").isdigit() else text


def _item_column(header: Sequence[str], sample: Sequence[Row], options: ReadOptions) -> str | None:
    if options.item_column == "":
        return None
    if not options.item_column and not header[0].strip():  # the index, as pandas and R write it
        return find_columns(header[1:2], options, gold=False).get("item", header[0])
    if item := find_columns(header, options, gold=False).get("item"):
        return item
    is_like_answers = (
        options.no_header and share_of_common_values(header, sample).get(header[0], 1) > 0.5
    )
    if len(sample) > 1 and all_differ(sample, header[0]) and not is_like_answers:
        raise InputError(
            f"{quoted(header[0])} could hold items or one annotator's answers; if each row is an "
            "annotator, say --raters-in-rows; if not, name the items with --item-column, or number "
            "the rows by giving that an empty name"
        )
    return None


def _check_not_long(names: Sequence[str], sample: Sequence[Row]) -> None:
    """Refuse a table with no header whose first two columns may be items and annotators."""
    is_full = not any(is_missing(row.get(name)) for row in sample for name in names[:3])
    shares = share_of_common_values(names, sample)
    counts = [len({str(row.get(name)) for row in sample}) for name in names]
    is_uneven = max(counts) > 2 * min(counts) + 2 or min(shares.values(), default=1) == 0
    pairs = {tuple(str(row.get(name)) for name in names[:2]) for row in sample}
    if len(names) > 2 and is_full and is_uneven and len(pairs) > 0.9 * len(sample) > 2:
        raise InputError(
            "each row may be one answer; if so, name the columns by number, as in --item-column 1 "
            "--annotator-column 2 --value-column 3; if each is an item, give --item-column an "
            "empty name"
        )


def _annotator_columns(header: Sequence[str], item: str | None, options: ReadOptions) -> list[str]:
    ignored = {*map(column_key, options.ignore_column)}
    others = (name for name in header[not header[0].strip() :] if name != item)
    return [name for name in others if column_key(name) not in ignored and not is_truth(name)]
