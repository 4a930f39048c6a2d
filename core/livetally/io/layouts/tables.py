"""Tables with a row for each answer."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.column_names import (
    NAMED_BY_OPTIONS,
    check_named,
    column_key,
    find_columns,
    item_columns,
    locate_columns,
)
from livetally.io.formats.base import Contents, Row
from livetally.io.layouts.shapes import Table
from livetally.io.options import Notes
from livetally.io.record_batch import joined_id, joined_ids
from livetally.io.tasks import ShownItem
from livetally.memo import Memo
from livetally.records import OPTIONS
from livetally.records.fields import is_missing


class TableLayout(Protocol):
    """The interface of a layout, which extracts records from a file's rows."""

    @property
    def identity(self) -> object:
        """A key for caching: two layouts of one file with equal keys give the same batches."""

    def batches(self, contents: Contents, notes: Notes) -> Iterator[RowBatch]:
        """Yield batches of unparsed records, with columns renamed to `item`, `value` and so on."""

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        """Yield the id and the description, such as text or picture, of each item in a row."""


class LongTable:
    """The layout of a table that has a header, and one row for each answer."""

    def __init__(self, table: Table, notes: Notes) -> None:
        self._options, self._notes, self._gold, self._kind = (
            table.options,
            notes,
            table.is_gold,
            table.kind,
        )
        self.columns = self._locate(table.top.header)
        self._items = item_columns(self.columns)
        notes.used |= {f"{field.partition(':')[0]}_column" for field in self.columns}
        notes.used |= {"context_column", "style"} if "left" in self.columns else set()

    @property
    def identity(self) -> object:
        return self.columns, self._kind == "choice"

    def batches(self, contents: Contents, notes: Notes) -> Iterator[RowBatch]:
        batches = map(_with_whole_item, self._batches(contents))
        if self._kind == "choice" and not self._gold:
            return self._with_registrations(contents, batches)
        return batches

    def tasks(self, number: int, row: Row) -> Iterator[tuple[object, ShownItem]]:
        if self._items and "metadata" not in self.columns:
            own = {self.columns.get("value"), *self._options.ignore_column}
            task = ShownItem.of_row({k: row[k] for k in row if k not in own})
            # The parts of an item's id describe it, so totals can be grouped by them.
            fields = [
                it for it in self.columns.values() if not self._items[1:] or it not in self._items
            ]
            item = (
                joined_id(*map(row.get, self._items))
                if self._items[1:]
                else row.get(self._items[0])
            )
            yield item, task._replace(fields=fields)

    def _locate(self, header: Sequence[str]) -> dict[str, str]:
        found = locate_columns(header, self._options, gold=self._gold, kind=self._kind)
        _note_columns(found, self._notes)
        return found

    def _batches(self, contents: Contents) -> Iterator[RowBatch]:
        return (it.renamed(self.columns) for it in contents.columns({*self.columns.values()}))

    def _with_registrations(
        self, contents: Contents, batches: Iterator[RowBatch]
    ) -> Iterator[RowBatch]:
        """Insert a record of a multiple-choice item's options before the first answer on it.

        A quiz's export repeats the options beside each answer. The record comes before the first
        answer that lists them, and is inserted again only if they change.
        """
        listed: dict[str, str] = {}

        def records(number: int, record: Row) -> Iterator[Row]:
            item, options = record.get("item"), record.get(OPTIONS)
            is_answer = not is_missing(record.get("value"))
            if is_answer and not is_missing(options) and listed.get(str(item)) != str(options):
                listed[str(item)] = str(options)
                yield {"item": item, OPTIONS: options}
            yield record

        rows = (row for batch in batches for row in batch.rows())
        return contents._replace(rows=rows).expanded(records)


class JsonObjects(LongTable):
    """The layout of JSON objects that each hold one record, and need not have the same keys.

    The keys `gold`, `audit` and `delete` are read as those fields of a livetally record. A table's
    columns with the same names would not be.
    """

    def _locate(self, header: Sequence[str]) -> dict[str, str]:
        self._located = Memo(self._locate_keys).__getitem__
        if header and not {"item", "retract"} & {*header}:
            locate_columns(header, self._options, gold=self._gold, kind=self._kind)
        elif header and not self._gold:
            check_named(header, self._options)
        with suppress(InputError):  # the keys that clash may never be in one object
            return self._located(tuple(header))
        return {}

    def _locate_keys(self, keys: tuple[str, ...]) -> dict[str, str]:
        found = find_columns(keys, self._options, gold=self._gold, kind=self._kind)
        if found.get("item") == "id" and "retract" in found and "annotator" not in found:
            found["id"] = found.pop("item")
        _note_columns(found, self._notes)
        return found | {key: key for key in ("gold", "audit", "delete") if key in keys}

    def _batches(self, contents: Contents) -> Iterator[RowBatch]:
        for chunk in contents.chunks(contents.rows):
            key_sets = {tuple(row) for _, row in chunk if isinstance(row, dict)}
            if (columns := self._shared_columns(key_sets)) is not None:
                yield RowBatch.of(chunk).renamed(columns)
            else:
                yield from contents._replace(rows=iter(chunk)).expanded(self._records)

    def _shared_columns(self, key_sets: set[tuple[str, ...]]) -> dict[str, str] | None:
        """Return the one mapping of fields to keys that suits all these objects, if any does."""
        try:
            each = {keys: self._located(keys) for keys in key_sets}
        except InputError:
            return None
        shared = {field: key for own in each.values() for field, key in own.items()}
        is_shared = all(
            own == {field: key for field, key in shared.items() if key in keys}
            for keys, own in each.items()
        )
        return shared if is_shared else None

    def _records(self, number: int, row: Row) -> Iterator[dict[str, Any]]:
        yield {field: row[key] for field, key in self._located(tuple(row)).items()}


def _with_whole_item(batch: RowBatch) -> RowBatch:
    """Join the columns of an item's id into `item`. The parts stay as `item:0`, `item:1`…"""
    parts = [name for name in batch.columns if name.partition(":")[0] == "item"]
    if not parts[1:]:
        return batch
    first = {"item:0": batch.encoded("item")}
    return batch._replace(
        columns={**batch.columns, **first, "item": joined_ids(batch, sorted(parts))}
    )


def _note_columns(columns: Mapping[str, str], notes: Notes) -> None:
    renamed = [
        f"{field} in {' and '.join(quoted(it.strip()) for it in names)}"
        for field in (*NAMED_BY_OPTIONS, "context")
        if (
            names := item_columns(columns)
            if field == "item"
            else [*filter(None, [columns.get(field)])]
        )
        and [*map(column_key, names)] != [field]
    ]
    if renamed:
        notes.say(f"columns: {', '.join(renamed)}")
