"""Detects layouts in which a row holds several answers, or has its fields inside objects.

Each public function looks at a table's first rows. It returns a `Shape` that turns the rows into
plain answers, or None if the table does not have that layout.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from livetally.errors import InputError, quoted
from livetally.io.cells.notations import MARK_KINDS, is_mark, ticked_in
from livetally.io.cells.values import flattened, structure_in
from livetally.io.column_names import (
    ANSWER_COLUMNS,
    column_named,
    find_column,
    is_name_for,
    is_truth,
)
from livetally.io.formats.base import Row
from livetally.io.layouts.counts import CountedAnswers, are_plainly_counts
from livetally.io.layouts.shapes import Shape, Table, anonymous
from livetally.io.options import ReadOptions
from livetally.kinds import KINDS
from livetally.records.fields import bare_number, is_missing

_OPTIONS = ("item_column", "annotator_column", "value_column", "time_column", "question_column")
_OF_A_MASK = {"counts", "polygons"}
_COUNTS = re.compile(r"count|tally|dist|hist", re.IGNORECASE)
_OF_SEVERAL_PEOPLE = re.compile(r"annotator|rater|worker|votes|judge?ments|ratings", re.IGNORECASE)


def fields_in_objects(table: Table) -> Shape | None:
    """Detect fields inside objects, and flatten them into columns with dotted names.

    An example is `{"task": {"id": 7}, "meta": {"worker": "ann"}, "label": "cat"}`.
    """
    named = [it for it in _named(table.options) if column_named(it, table.top.header) is None]
    found: dict[str, Any] = {}
    objects = [it for it in table.top.header if any(path.startswith(f"{it}.") for path in named)]
    for field in ANSWER_COLUMNS:
        own = table.column(field)
        given = getattr(table.options, f"{field}_column")
        has_value = field == "value" and (
            own or any(_is_plural(field, it) for it in table.top.header)
        )
        if has_value or (given and not table.is_named(field, own or "")):
            continue
        if own or not (table.is_gold or (field == "annotator" and table.options.answered_by)):
            for name in [own] if own else table.free_columns():
                if key := _key_for(field, _keys_in(table, name), is_own=bool(own)):
                    path = f"{name}.{key}"
                    found[f"{field}_column"] = (path,) if field == "item" else path
                    objects.append(name)
                    break
    objects = [it for it in dict.fromkeys(objects) if _keys_in(table, it)]

    def rows(number: int, row: Row) -> Iterator[Row]:
        flat = {name: it for name, it in row.items() if name not in objects}
        for name in objects:
            if isinstance(inner := structure_in(row.get(name)), dict):
                flat |= flattened(inner, f"{name}.", whole=named)
        yield flat

    return Shape(rows, found) if objects else None


def _keys_in(table: Table, name: str) -> list[str]:
    objects = (it for it in table.structures(name) if isinstance(it, dict))
    return [*dict.fromkeys(str(key) for it in objects for key in it)]


def _key_for(field: str, keys: Sequence[str], *, is_own: bool) -> str | None:
    """Find which of an object's keys holds a field, such as the annotator.

    `is_own` says that the object stands for that field, as in `"user": {"id": 7}`. A plain `id`,
    `name` or `email` then serves too.
    """
    if found := find_column(field, [it for it in keys if is_own or it != "id"], ReadOptions()):
        return found
    return next((it for it in ("id", "name", "email") if is_own and it in keys), None)


def listed_answers(table: Table) -> Shape | None:
    """Detect rows that hold a list of answer objects, and give each answer a row.

    An example is `{"id": 7, "annotations": [{"worker": "ann", "label": "cat"}, …]}`.
    """
    options, has_annotator = table.options, table.column("annotator")
    paths = _named(options)
    if has_annotator and table.column("item") and not any("." in it for it in paths):
        return None
    for name in table.free_columns():
        entries = [it for own in table.structures(name) if isinstance(own, list) for it in own]
        if not entries or not all(isinstance(it, dict) for it in entries):
            continue
        keys = [*dict.fromkeys(str(key) for it in entries for key in it)]
        inner = _within(name, options)
        who = inner.get("annotator_column") or _key_for(
            "annotator", keys, is_own=_is_plural("annotator", name)
        )
        if who or inner or (has_annotator and _key_for("item", keys, is_own=True)):
            return _exploded(table, name, keys, {"annotator_column": who} | inner if who else inner)
        is_anyones = not (has_annotator or options.answered_by or table.is_gold)
        if is_anyones and not is_mark(entries[0]) and _key_for("value", keys, is_own=False):
            return _exploded(table, name, keys, {})
    return None


def _exploded(table: Table, name: str, keys: Sequence[str], named: dict[str, Any]) -> Shape:
    """Return a `Shape` that makes a row of each object in the list in column `name`.

    The object's keys become columns, beside the other columns of the original row.
    """
    has_annotator = table.column("annotator")
    is_anonymous = not (has_annotator or "annotator_column" in named)
    # The row's own label is a consensus, and an entry's id is not the item's.
    dropped = {name, *(it for it in table.top.header if is_name_for("value", it))}
    dropped = {it for it in dropped if not is_truth(it) and not table.is_named("value", it)} | {
        name
    }
    renamed = {it: f"{name}.{it}" for it in keys if it in table.top.header and it not in dropped}
    named = {option: renamed.get(it, it) for option, it in named.items()}

    def rows(number: int, row: Row) -> Iterator[Row]:
        shared = {key: it for key, it in row.items() if key not in dropped}
        for at, entry in enumerate(_listed(row, name), 1):
            if not isinstance(entry, dict):
                raise InputError(f"{quoted(name)} lists {quoted(entry)}, which is not an object")
            whose = {"annotator": anonymous(table.options, number, at)} if is_anonymous else {}
            yield shared | {str(renamed.get(key, key)): it for key, it in entry.items()} | whose

    shape = Shape(rows, named, f"each entry of {quoted(name)} is read as an answer")
    inner_item = _key_for("item", keys, is_own=bool(has_annotator))
    if "item_column" in named or (inner_item and (has_annotator or not table.row_id())):
        item = named.get("item_column") or (renamed.get(str(inner_item), inner_item),)
        return shape._replace(options=named | {"item_column": item})
    return shape.with_items(table)


def answers_by_annotator(table: Table) -> Shape | None:
    """Detect rows that hold an object keyed by annotator, and give each answer a row.

    An example is `{"id": 7, "labels": {"ann": "cat", "bob": "dog"}}`. An object that counts the
    votes for each label, such as `{"cat": 2, "dog": 1}`, is expanded too.
    """
    options = table.options
    if table.column("annotator") or options.answered_by or table.is_gold:
        return None
    for name in table.free_columns():
        if not (_may_hold_answers(table, name) or _COUNTS.search(name)):
            continue
        objects = table.structures(name)
        if objects and all(isinstance(it, dict) and not _is_one_value(it) for it in objects):
            break
    else:
        return None
    are_counts = options.counts or _COUNTS.search(name) or are_plainly_counts(objects)
    counted = CountedAnswers(options)

    def rows(number: int, row: Row) -> Iterator[Row]:
        shared = {key: it for key, it in row.items() if key != name}
        given = structure_in(row.get(name))
        if not isinstance(given, dict) and not is_missing(row.get(name)):
            raise InputError(f"{quoted(name)} is not an object")
        for who, it in (
            counted.answers(number, given or {}) if are_counts else (given or {}).items()
        ):
            if isinstance(it, dict) and (key := _key_for("value", [*it], is_own=False)):
                it = it[key]
            if not is_missing(it):
                yield shared | {"annotator": who, "value": it}

    what = "labels, each with its count" if are_counts else "annotators"
    named = {"annotator_column": "annotator", "value_column": "value", "counts": False}
    return Shape(rows, named, f"the keys of {quoted(name)} are read as {what}").with_items(table)


def parallel_lists(table: Table) -> Shape | None:
    """Detect rows with parallel lists of ids and answers, and give each answer a row.

    An example is `{"id": 7, "annotators": ["ann", "bob"], "labels": ["cat", "dog"]}`. A list may
    also be text such as `ann,bob`.
    """
    for field in ("annotator", "item"):
        named = [it for it in table.free_columns() if _is_plural(field, it)]
        own = table.column(field)
        for ids in [own] if own else named:
            lengths = [len(_parts(row.get(ids))) for row in table.top.sample]
            if 4 * sum(it > 1 for it in lengths) <= sum(map(bool, lengths)):
                continue
            if not (table.structures(ids) or _may_join_ids(table, field, ids)):
                continue
            alike = [it for it in table.free_columns() if _has_lengths(table, it, lengths)]
            values = [it for it in alike if it != ids and _may_hold_answers(table, it)]
            if value := next((it for it in values if table.is_named("value", it)), None) or next(
                iter(values), None
            ):
                return _zipped(table, field, ids, value, alike)
    return None


def _may_join_ids(table: Table, field: str, name: str) -> bool:
    """Return whether a column's texts list several ids, as in `ann,bob` but not `Smith, Ann`.

    A column can list annotators only if each item has one row, and can list items only if each
    annotator has one row.
    """
    other = table.column("item" if field == "annotator" else "annotator")
    are_filled = not any(is_missing(it) for cell in table.top.filled(name) for it in _parts(cell))
    is_once = other is None or table.top.all_differ(other)
    return are_filled and is_once and (_is_plural(field, name) or len(table.top.sample) > 2)


def _zipped(table: Table, field: str, ids: str, value: str, names: Sequence[str]) -> Shape:
    def rows(number: int, row: Row) -> Iterator[Row]:
        lists = {name: _parts(row.get(name)) for name in names}
        if len(lists[ids]) != len(lists[value]):
            raise InputError(
                f"{quoted(ids)} lists {len(lists[ids])}, but {quoted(value)} lists "
                f"{len(lists[value])}"
            )
        lists = {name: it for name, it in lists.items() if len(it) == len(lists[ids])}
        for cells in zip(*lists.values(), strict=True):
            if not is_missing((own := dict(zip(lists, cells, strict=True)))[value]):
                yield {**row, **own}

    named = {f"{field}_column": (ids,) if field == "item" else ids, "value_column": value}
    shape = Shape(rows, named, f"the lists in {quoted(ids)} and {quoted(value)} are read in step")
    return shape if field == "item" else shape.with_items(table)


def _has_lengths(table: Table, name: str, lengths: Sequence[int]) -> bool:
    pairs = zip(table.top.sample, lengths, strict=True)
    same = [len(_parts(row.get(name))) == length for row, length in pairs if length > 1]
    return 3 * sum(same) >= 2 * len(same)


def _parts(cell: object) -> list[Any]:
    """Return a list cell's entries, or split text at bars, or else semicolons, or else commas."""
    if isinstance(found := structure_in(cell), list):
        return found
    if not isinstance(cell, str) or is_missing(cell):
        return [] if is_missing(cell) else [cell]
    return cell.split(next((mark for mark in "|;" if mark in cell), ","))


def anonymous_lists(table: Table) -> Shape | None:
    """Detect rows that list answers with no annotators, and make up an annotator for each answer.

    An example is `{"id": 7, "labels": ["cat", "cat", "dog"]}`.
    """
    options = table.options
    if table.column("annotator") or (table.is_gold and not any(map(is_truth, table.top.header))):
        return None
    for name in (it for it in table.free_columns() if _may_hold_answers(table, it)):
        lists = [it for it in table.structures(name) if isinstance(it, list)]
        if not lists or any(isinstance(it, list | dict) for own in lists for it in own):
            continue
        # One annotator's set of labels would name none of them twice.
        repeat = 5 * sum(len({*it}) < len(it) for it in lists) > len(lists)
        are_words = all(bare_number(it) is None for own in lists for it in own)
        if _OF_SEVERAL_PEOPLE.search(name) or (repeat and (are_words or not options.answered_by)):
            break
    else:
        return None

    def rows(number: int, row: Row) -> Iterator[Row]:
        for at, value in enumerate(_listed(row, name), 1):
            if not is_missing(value):
                yield {**row, name: value, "annotator": anonymous(options, number, at)}

    note = f"each entry of {quoted(name)} is read as the answer of an annotator of its own"
    named = {"annotator_column": "annotator", "value_column": name}
    return Shape(rows, named, note).with_items(table)


def rows_of_anyone(table: Table) -> Shape | None:
    """Make up an annotator for each row, if the user says that the table names no annotators.

    The user says so with `--annotator-column ""`.
    """
    options = table.options
    if options.annotator_column != "" or options.raters_in_rows or options.wide or table.is_gold:
        return None

    def rows(number: int, row: Row) -> Iterator[Row]:
        yield {**row, "annotator": f"{options.answered_by or 'anonymous'} {number}"}

    note = "each row is read as the answer of an annotator of its own"
    return Shape(rows, {"annotator_column": "annotator"}, note) if table.column("item") else None


def values_by_question(table: Table) -> Shape | None:
    """Detect values that are objects keyed by question, and give each question's answer a row.

    An example is `{"id": 7, "worker": "ann", "labels": {"topic": "sport", "stars": 4}}`.
    """
    if table.kind in MARK_KINDS or table.kind not in ("", *KINDS):
        return None
    own = table.column("value")
    for name in [own] if own else table.free_columns():
        objects = table.structures(name) if _may_hold_answers(table, name) else []
        if objects and all(isinstance(it, dict) and _has_questions(it) for it in objects):
            break
    else:
        return None

    def rows(number: int, row: Row) -> Iterator[Row]:
        given = structure_in(row.get(name))
        if not isinstance(given, dict):
            yield row
        for question, value in given.items() if isinstance(given, dict) else ():
            if not is_missing(value):
                yield {**row, name: value, "question": question}

    named = {"value_column": name, "question_column": "question"}
    return Shape(rows, named, f"the keys of {quoted(name)} are read as questions")


def _has_questions(value: Mapping[str, Any]) -> bool:
    """Return whether an object's keys are questions, and not the parts of one value.

    An object of numbers is taken as one answer's probabilities by label, and not as questions, if
    no number is above 1 or the numbers add up to about 100.
    """
    numbers = [it for it in value.values() if type(it) in (int, float)]
    if len(numbers) == sum(it is not None for it in value.values()):
        return any(it > 1 for it in numbers) and abs(sum(numbers) - 100) > 2
    return not _is_one_value(value)


def _is_one_value(value: Mapping[str, Any]) -> bool:
    return is_mark(value) or bool(_OF_A_MASK & value.keys()) or ticked_in(value) is not None


def _may_hold_answers(table: Table, name: str) -> bool:
    if table.options.value_column:
        return table.is_named("value", name)
    return is_name_for("value", name) or _is_plural("value", name)


def _is_plural(field: str, name: str) -> bool:
    return name.strip().lower().endswith("s") and is_name_for(field, name.strip()[:-1])


def _listed(row: Row, name: str) -> list[Any]:
    if is_missing(row.get(name)):
        return []
    if not isinstance(found := structure_in(row[name]), list):
        raise InputError(f"{quoted(name)} is not a list")
    return found


def _named(options: ReadOptions) -> list[str]:
    given = (getattr(options, it) or () for it in _OPTIONS)
    return [name for it in given for name in ([it] if isinstance(it, str) else it) if name]


def _within(name: str, options: ReadOptions) -> dict[str, Any]:
    """Return the column options that are dotted paths into column `name`, without that prefix."""
    found: dict[str, Any] = {}
    for option in _OPTIONS:
        given = getattr(options, option) or ""
        paths = [given] if isinstance(given, str) else given
        if any(it.startswith(f"{name}.") for it in paths):
            inner = tuple(it.removeprefix(f"{name}.") for it in paths)
            found[option] = inner[0] if isinstance(given, str) else inner
    return found
