"""Layouts in which one value is spread over several columns, or over several rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.batches import Place, RowBatch
from livetally.io.cells.notations import MARK_KINDS, is_flat, is_mark, notation_of
from livetally.io.cells.values import Choices, structure_in
from livetally.io.column_names import column_key, column_named, columns_besides_values, is_name_for
from livetally.io.formats.base import Row
from livetally.io.layouts.odd_columns import is_summary
from livetally.io.layouts.shapes import Shape, Table
from livetally.records.fields import bare_number, is_missing
from livetally.records.yes_no import yes_or_no

LIST_KINDS = ("multilabel", "tags", "boxes", "labelled-boxes", "points", "spans", "segments")

_TICKS = ("x", "✓", "✔", "checked")
_ENOUGH_TICKS = 6  # in a column, for one other cell to be a stray
_ROWS_AT_ONCE = 50_000


def marks_in_columns(table: Table) -> Shape | None:
    """Detect rows that each hold one box, span or point, in columns such as `start` and `end`.

    The returned `Shape` joins those columns, and any label, into one value.
    """
    top, kind = table.top, table.kind
    found = notation_of(table.free_columns(), kind) if kind in ("", *MARK_KINDS) else None
    if not found or table.options.question:
        return None
    numbers, own = found.numbers, table.column("value")
    value = own
    names = [*numbers, *filter(None, [found.label])]
    if (
        value
        and found.label
        and not table.options.value_column
        and column_key(value).endswith("id")
    ):
        value = found.label  # the column only numbers the labels
    cells = [it for name in numbers for it in top.filled(name)]
    if found.form == "box":
        is_spread = found.label and cells and all(is_flat(structure_in(it)) for it in cells)
    else:
        is_spread = cells and 10 * sum(bare_number(it) is None for it in cells) < len(cells)
    if not is_spread or value not in (None, *names) or (value and not kind and not _repeats(table)):
        return None  # such columns may only say when the work was done, or where a label applies

    def rows(number: int, row: Row) -> Iterator[Row]:
        mark = {it: row.get(it) for it in names if not is_missing(row.get(it))}
        mark |= {it: _numeric(mark[it]) for it in numbers if it in mark}
        if (empty := [it for it in numbers if it not in mark]) and len(empty) < len(numbers):
            raise InputError(f"{quoted(empty[0])} is empty")
        others = {name: it for name, it in row.items() if name not in (*names, own)}
        yield others | {"value": [] if empty else mark}

    return Shape(rows, {"value_column": "value"}, f"each row is one mark, in {quoted(names)}")


def _numeric(cell: object) -> object:
    number = bare_number(cell)
    return structure_in(cell) or cell if number is None else number


def _repeats(table: Table) -> bool:
    """Return whether many of the first rows repeat an annotator and an item."""
    names = [*filter(None, map(table.column, ("item", "annotator")))]
    keys = {tuple(str(row.get(it)) for it in names) for row in table.top.sample}
    return bool(names) and 10 * len(keys) <= 9 * len(table.top.sample)


def ticks_in_columns(table: Table) -> Shape | None:
    """Detect a column of ticks for each class, and join each row's ticked classes into one value.

    A tick is 1, x, true, yes or the column's own name. If another column could be the answer, the
    ticks are read only for the kind `multilabel`.
    """
    top, options = table.top, table.options
    is_long = table.column("annotator") or table.is_gold or table.kind == "multilabel"
    is_asked = options.question and column_named(options.question, top.header)
    if not is_long or is_asked or options.wide or options.raters_in_rows or table.column("value"):
        return None
    fields, by_spelling = columns_besides_values(top.header, options), defaultdict(list)
    for name in table.free_columns():
        cells = top.filled(name)
        ticks = [it for it in cells if _tick_in(it, name) is not None]
        # A stray cell costs only its own row, which is reported.
        strays = max(len(cells) // 20, len(cells) >= _ENOUGH_TICKS)
        if len(ticks) >= len(cells) - strays and name not in fields and not is_summary(name):
            # A flag such as `is_unclear` is usually spelled in another way than the classes.
            are_digits = any(bare_number(it) is not None for it in ticks)
            by_spelling[are_digits if cells else None].append(name)
    unused = by_spelling.pop(None, [])
    ticked = max(by_spelling.values(), key=len, default=[])
    if len(ticked) < 2 or (table.is_gold and len(table.free_columns()) < len(top.header)):
        return None
    others = [
        it
        for it in table.free_columns()
        if it not in {*fields, *unused} and not any(it in own for own in by_spelling.values())
    ]
    if table.kind != "multilabel" and any(_may_be_labels(table, it) for it in others):
        return None  # the ticks may only be flags beside the answer
    names = [it for it in top.header if it in {*ticked, *unused}]

    def rows(number: int, row: Row) -> Iterator[Row]:
        labels = [name.strip() for name in names if _is_ticked(name, row.get(name))]
        others = {name: it for name, it in row.items() if name not in names}
        yield others | {"value": Choices(labels)}

    return Shape(rows, {"value_column": "value"}, f"the columns {quoted(names)} are read as ticks")


def _may_be_labels(table: Table, name: str) -> bool:
    """Return whether a column could hold the answers, in a table that also has columns of ticks.

    Such a column has a usual name for values, or holds a few words that vary within items.
    """
    cells, item = [str(it).strip() for it in table.top.filled(name)], table.column("item")
    if is_name_for("value", name) or not item or is_summary(name):
        return is_name_for("value", name)
    is_coded = 2 * len(cells) > len(table.top.sample) and 4 * len({*cells}) < len(cells)

    def varies_within(field: str | None) -> bool:
        pairs = {(str(row.get(field or "")), str(row.get(name))) for row in table.top.sample}
        return len(pairs) > len({key for key, _ in pairs})

    are_words = all(it[:1].isalpha() for it in cells)
    return (
        is_coded and are_words and varies_within(item) and varies_within(table.column("annotator"))
    )


def _is_ticked(name: str, cell: object) -> bool:
    if (is_ticked := not is_missing(cell) and _tick_in(cell, name)) is None:
        raise InputError(f"{quoted(cell)}, in {quoted(name)}, is neither a tick nor blank")
    return is_ticked


def _tick_in(cell: object, name: str) -> bool | None:
    """Read a cell in the checkbox column `name`: True if ticked, False if not, None if unclear."""
    if (found := yes_or_no(cell)) is not None:
        return found
    if (number := bare_number(cell)) in (0, 1):
        return number == 1
    return str(cell).strip().casefold() in (*_TICKS, column_key(name)) or None


def is_part(cell: object, kind: str) -> bool:
    """Return whether a cell could be one piece of an answer that is spread over several rows.

    Such a cell holds at most one label, box, span or point.
    """
    if (found := structure_in(cell)) is not None:
        is_one_mark = is_mark(found) or is_flat(found)
        return not found or (is_one_mark and kind in ("", *MARK_KINDS))
    if kind in MARK_KINDS or not isinstance(cell, str | int | float):
        return False
    return not {*"|;,"} & {*str(cell)}


def gathered(batches: Iterable[RowBatch]) -> Iterator[RowBatch]:
    """Merge each annotator's rows on an item into one record, whose value lists the rows' values.

    All the rows are held in memory, since the rows of one answer may be anywhere in the file.
    """
    records: dict[object, tuple[Place, Any]] = {}
    for batch in batches:
        for place, row in batch.rows():
            if not isinstance(row, dict):
                records[len(records)] = place, row
                continue
            key = str(row.get("item")).strip(), str(row.get("annotator")).strip()
            first, earlier = records.get(key) or (place, {})
            joined = {"value": _extended(earlier.get("value"), row.get("value"))}
            if "suggested" in row:  # each row may have a part of the suggestion, or all of it
                parts = _extended(earlier.get("suggested"), row["suggested"])
                joined["suggested"] = parts and [*{repr(it): it for it in parts}.values()]
            records[key] = first, row | joined
    for _, row in records.values():
        if isinstance(row, dict) and all(isinstance(it, str) for it in row["value"] or [0]):
            row["value"].sort()  # so that the rows' order is not taken for a ranking
    listed = [*records.values()]
    for start in range(0, len(listed), _ROWS_AT_ONCE):
        yield RowBatch.of(listed[start : start + _ROWS_AT_ONCE])


def _extended(parts: list[Any] | None, cell: object) -> list[Any] | None:
    """Append one cell's labels, boxes, spans or points to `parts`, the answer gathered so far."""
    if is_missing(cell):
        return parts
    found, parts = structure_in(cell), parts or []
    is_list = isinstance(found, list) and not is_flat(found)
    parts += found if is_list else [cell if found is None else found]
    return parts
