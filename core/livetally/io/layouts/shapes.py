"""Types for detecting layouts: a sample of a `Table`, and a `Shape` that reshapes its rows."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from livetally.io.cells.values import structure_in
from livetally.io.column_names import column_key, column_named, find_column, is_truth
from livetally.io.formats.base import Contents, Row, Top
from livetally.io.options import ReadOptions

_STRUCTURES_SEEN = 50  # a column's cells that are parsed to see what they hold
_ID = re.compile(r".*([\W_](id|ID|Id|key|idx|index)|[a-z]I[dD])|key|index")


class Table(NamedTuple):
    """A table's first rows, with the reading options and the type of answer (`kind`) expected."""

    top: Top
    options: ReadOptions
    kind: str  # empty while it is being inferred
    is_gold: bool = False

    def column(self, field: str) -> str | None:
        return find_column(field, self.top.header, self.options)

    def free_columns(self) -> list[str]:
        """Return the columns that are available to hold items, annotators or answers.

        That leaves out unnamed columns, ignored columns, columns of true values and `metadata`.
        """
        ignored = {"", "metadata", *map(column_key, self.options.ignore_column)}
        return [it for it in self.top.header if column_key(it) not in ignored and not is_truth(it)]

    def structures(self, name: str) -> list[Any]:
        """Return the first lists or objects in a column, if most of its cells hold one."""
        found = [*map(structure_in, self.top.filled(name)[:_STRUCTURES_SEEN])]
        return [*filter(None, found)] if 2 * found.count(None) < len(found) else []

    def row_id(self) -> str | None:
        """Return the item's column, or else a column like `post_id` that differs in every row."""
        ids = (it for it in self.top.header if is_id(it) and self.top.all_differ(it))
        return self.column("item") or next(ids, None)

    def is_named(self, field: str, name: str) -> bool:
        """Return whether the user named this column for the field, as with `--value-column`."""
        given = getattr(self.options, f"{field}_column")
        names = [given] if isinstance(given, str) else given or ()
        return [column_named(it, self.top.header) for it in names if it] == [name]


class Shape(NamedTuple):
    """A way to reshape a table so that each row holds one answer.

    `rows(number, row)` gives the rows that replace an original row. `options` are the reading
    options that name the new columns, and `note` tells the user what was done.
    """

    rows: Callable[[int, Row], Iterable[Row]]
    options: Mapping[str, Any]  # that then name the new columns
    note: str = ""
    numbers_items: bool = False

    def applied(self, contents: Contents) -> Contents:
        return contents.reshaped(self.rows)._replace(header=None)

    def of(self, table: Table) -> Table:
        """Return the `Table` that results from applying this shape to `table`'s sampled rows."""
        sample = Contents(None, enumerate(table.top.sample), table.top.unit)
        top = Top.of(self.applied(sample))._replace(has_header=True)
        return table._replace(top=top, options=replace(table.options, **self.options))

    def with_items(self, table: Table) -> "Shape":
        """Extend this reshaping so that the answers made from one original row share an item.

        The item is named by the row's id, or else its number. An item column that the user named is
        kept.
        """
        if any(table.options.item_column):
            return self
        if not table.options.item_column and (name := table.row_id()):
            return self._replace(options={"item_column": (name,), **self.options})

        def rows(number: int, row: Row) -> Iterable[Row]:
            return ({**it, "item": number} for it in self.rows(number, row))

        note = f"{self.note}; the items are numbered from 0"
        return Shape(rows, {**self.options, "item_column": ("item",)}, note, numbers_items=True)


def is_id(name: str) -> bool:
    """Return whether a column is named as an id.

    >>> [is_id(it) for it in ("pairID", "post_id", "Ingrid")]
    [True, True, False]
    """
    return bool(_ID.fullmatch(name.strip()))


def anonymous(options: ReadOptions, row: int, answer: int) -> str:
    """Make up an annotator's name for an anonymous answer. No two answers get the same name."""
    return f"{options.answered_by or 'anonymous'} {row}-{answer}"


def without_row(name: object, options: ReadOptions) -> object:
    """Remove the row's number from a name that `anonymous` made. Other names are unchanged.

    `anonymous` invents a name, from the row's number, for an answer that has no annotator. Without
    the number, two rows on one item get the same names, so the check for repeated answers notices
    them.
    """
    found = re.fullmatch(r"(.*) \d+-(\d+)", name) if isinstance(name, str) else None
    return (
        f"{found[1]} -{found[2]}"
        if found and found[1] == (options.answered_by or "anonymous")
        else name
    )
