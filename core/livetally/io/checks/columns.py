"""Checks the choice of the item, annotator and value columns against the table's rows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from livetally.arrays import Ints
from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch, RowNames
from livetally.io.cells.notations import is_mark
from livetally.io.cells.values import structure_in
from livetally.io.checks.contexts import Batches, find_contexts, has_comparisons
from livetally.io.checks.repeats import Repeats, items_to_sample
from livetally.io.checks.sample import Sample, hashed
from livetally.io.column_names import (
    ANSWER_COLUMNS,
    column_key,
    is_name_for,
    item_columns,
)
from livetally.io.layouts.question_tables import question_column
from livetally.io.layouts.shapes import Table, without_row
from livetally.io.layouts.spread_values import LIST_KINDS, is_part
from livetally.io.options import Notes, ReadOptions
from livetally.io.record_batch import joined_ids

_MOST_COLUMNS = 100
_CONVINCING = 20  # answers that agree with another, where none disagrees


class Passes(NamedTuple):
    """Two functions with which a check rereads a table.

    `records` yields batches whose columns are named as a record's fields. `columns` yields batches
    of the requested columns under the file's own names.
    """

    records: Callable[[], Iterable[RowBatch]]  # by field, as the unchecked reading gives them
    columns: Batches

    def with_anonymous_repeats(self, options: ReadOptions) -> "Passes":
        """Wrap the table's readers so that made-up annotator names omit the row's number.

        An answer with no annotator is given a made-up name that includes its row's number. With
        those names no annotator would ever repeat, so the check for repeated answers could not
        notice that an item has several rows.
        """

        def renamed(batch: RowBatch) -> RowBatch:
            first = batch.take(np.arange(min(1, len(batch.places)))).encoded("annotator")
            if all(without_row(it, options) == it for it in first):
                return batch
            names = batch.encoded("annotator").map(lambda it: without_row(it, options))
            return batch._replace(columns={**batch.columns, "annotator": names})

        return Passes(
            lambda: map(renamed, self.records()), lambda names: map(renamed, self.columns(names))
        )


class Checked(NamedTuple):
    """The outcome of checking a table: the options to read it with, and how to treat its rows."""

    options: ReadOptions  # corrected, if the check found better columns
    row_names: RowNames | None = None
    has_parts: bool = False  # each row holds one label or mark of an answer


def check_long(table: Table, located: Mapping[str, str], passes: Passes, notes: Notes) -> Checked:
    """Check the choice of columns for a table that has a row for each answer.

    `located` maps each field to its column. The check looks for unused columns that explain why an
    annotator has several rows on an item, and for a likelier column of values. The result has the
    corrected options. Raises InputError if the right reading is unclear.
    """
    options, top = table.options, table.top
    if has_comparisons(located, table.kind):
        if table.is_gold:
            return Checked(options)
        return Checked(*find_contexts(top.header, located, options, passes.columns, notes))
    if not {"item", "value"} <= located.keys() or not (table.is_gold or "annotator" in located):
        return Checked(options)
    item, annotator, value = item_columns(located), located.get("annotator"), located["value"]
    guessed = _guessed(located, options)
    # `id` is the annotation's own beside a column named item, but otherwise it may be the item's.
    is_own_id = column_key(item[0]) == "item"
    taken = {name for field, name in located.items() if field != "id" or is_own_id}
    spare = [it for it in table.free_columns() if it not in taken][:_MOST_COLUMNS]
    may_have_parts = _may_have_parts(table, located)
    chosen = items_to_sample(passes.records()) if spare or may_have_parts else None
    asked = question_column(table)
    if chosen is None and not asked and not (spare and "value" in guessed and annotator):
        return Checked(options)
    needed = [*item, *filter(None, [annotator]), value]
    rows = _of_items(passes.columns({*needed, *spare}), item, chosen)
    sample = Sample(rows, needed, spare)
    repeats = Repeats(sample, item, annotator, spare)
    repeats.check_one_question(asked)
    are_parts = may_have_parts and bool(table.kind or is_mark(structure_in(top.filled(value)[0])))
    if names := repeats.explained_by(only_named=are_parts or table.is_gold):
        options = repeats.mended(names, guessed, options, notes)
        return Checked(options, has_parts=are_parts)
    if may_have_parts and repeats.count and (are_parts or repeats.are_parts(value, notes)):
        notes.warn("an annotator's rows on an item are read together, as the parts of one answer")
        return Checked(options, has_parts=True)
    if not table.is_gold:
        repeats.check_some_stand(guessed)
    if (
        "value" in guessed
        and annotator
        and (better := _better_value(sample, needed, spare, table.kind, notes))
    ):
        options = replace(options, value_column=better)
    return Checked(options)


def check_wide(
    table: Table, item: Sequence[str], spare: Sequence[str], passes: Passes, notes: Notes
) -> Checked:
    """Check whether an unused (`spare`) column tells apart a wide table's rows on the same item.

    A wide table has a column for each annotator. If an unused column tells the rows apart, the
    returned options make that column part of the item's id. If that correction is in doubt, an
    InputError asks the user to choose.
    """
    if item and spare and (chosen := items_to_sample(passes.records())) is not None:
        sample = Sample(_of_items(passes.columns({*item, *spare}), item, chosen), item, spare)
        repeats = Repeats(sample, item, None, spare)
        repeats.check_one_question(question_column(table))
        if names := repeats.explained_by():
            guessed = ["item"] * (not table.options.item_column)
            return Checked(repeats.mended(names, guessed, table.options, notes))
    return Checked(table.options)


def _guessed(located: Mapping[str, str], options: ReadOptions) -> list[str]:
    guessed = [field for field in ANSWER_COLUMNS if not getattr(options, f"{field}_column")]
    is_own = {field: column_key(located.get(field, "")) == field for field in guessed}
    is_own["item"] = False  # another column may be a part of it
    is_own["annotator"] = is_own.get("annotator", False) and not options.answered_by
    return [field for field in guessed if not is_own[field]]


def _may_have_parts(table: Table, located: Mapping[str, str]) -> bool:
    """Return whether one answer may span several rows, each with one label, box, span or point."""
    top, kind, cells = table.top, table.kind, table.top.filled(located["value"])
    if kind not in ("", *LIST_KINDS) or "retract" in located or not cells:
        return False
    if not kind and not is_mark(structure_in(cells[0])):
        key = [*item_columns(located), *filter(None, [located.get("annotator")])]
        if "time" in located or table.is_gold or top.all_differ(*key):
            return False
    return all(is_part(it, kind) for it in cells)


def _of_items(
    batches: Iterable[RowBatch], item: Sequence[str], chosen: Ints | None
) -> Iterator[RowBatch]:
    for batch in batches:
        if chosen is not None:
            ids = joined_ids(batch, item) if item[1:] else batch.encoded(item[0])
            batch = batch.take(np.flatnonzero(np.isin(hashed(ids), chosen)))
        yield batch


def _better_value(
    sample: Sample, needed: Sequence[str], spare: Sequence[str], kind: str, notes: Notes
) -> str | None:
    """Return a column that is plainly likelier to hold the answers than the guessed column is.

    `needed` lists the item's columns, then the annotator's, then the guessed column. The guess is
    in doubt if it holds prose, or never varies within an item. Returns None if the guess stands,
    and raises InputError if the user must choose.
    """
    *item, annotator, value = needed
    cells, items = sample.examples[value], sample.distinct(*item)
    if any(isinstance(it, list | tuple | dict | np.ndarray) for it in cells):
        return None
    is_prose = 2 * sum(len(str(it).split()) > 2 for it in cells) > len(cells)
    agreeing = sample.distinct(*item, annotator) - items
    if not agreeing or sample.distinct(*item, value) > items:
        return _verdict_beside(value, sample, spare, notes) if is_prose and kind != "text" else None
    varying = [it for it in spare if sample.distinct(*item, it) > items]
    named = [it for it in varying if is_name_for("value", it)]
    candidates = named or [it for it in varying if _is_like_answers(sample, item, annotator, it)]
    cause = f"{quoted(value)} never varies within an item"
    is_no_answer = is_prose or (sample.distinct(value) == 1 and items > 2)
    if is_no_answer and len(named) == 1:
        notes.warn(f"{cause}, so the value is taken from {quoted(named[0])}")
        return named[0]
    if candidates and (named or is_no_answer or agreeing >= _CONVINCING):
        raise InputError(
            f"{cause}; the value may be in {quoted(candidates)}, so say which with "
            f"--value-column, even if it is {quoted(value)}"
        )
    if candidates:
        notes.warn(f"{cause}, but these do: {quoted(candidates)}; --value-column chooses")
    return _verdict_beside(value, sample, spare, notes) if is_prose and kind != "text" else None


def _verdict_beside(value: str, sample: Sample, spare: Sequence[str], notes: Notes) -> str | None:
    """Find the column of a judge's short verdicts, where the `value` column holds its reasoning."""
    prose = " ".join(map(str, sample.examples[value])).casefold()
    for name in (it for it in spare if is_name_for("value", it) and sample.examples[it]):
        verdicts = [str(it).strip().casefold().removesuffix(".0") for it in sample.examples[name]]
        if any(len(it.split()) > 2 for it in verdicts):
            continue
        if column_key(value).startswith("judg") or all(it in prose for it in verdicts):
            notes.warn(f"{quoted(value)} is prose, so the value is taken from {quoted(name)}")
            return name
        notes.warn(f"{quoted(value)} is prose, but {quoted(name)} is not; --value-column chooses")
    return None


def _is_like_answers(sample: Sample, item: Sequence[str], annotator: str, name: str) -> bool:
    """Return whether the column `name` behaves like answers.

    Such a column varies among one annotator's rows, and rows on the same item agree in it more
    often than chance would have them.
    """
    if sample.distinct(annotator, name) == sample.distinct(annotator):
        return False
    by_chance = sample.pairs(name) / sample.pairs()
    return sample.pairs(*item, name) / sample.pairs(*item) > by_chance + (1 - by_chance) / 10
