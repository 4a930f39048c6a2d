"""Tables with several questions, either named in one column or with a column of answers each."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from livetally.errors import InputError, quoted
from livetally.io.batches import RowBatch
from livetally.io.column_names import (
    column_named,
    columns_besides_values,
    find_columns,
    names_questions,
)
from livetally.io.formats.base import Contents
from livetally.io.layouts.column_grids import Slot
from livetally.io.layouts.odd_columns import is_summary
from livetally.io.layouts.shapes import Table
from livetally.io.options import Notes, ReadOptions
from livetally.kinds.spelling import commonest_spellings, label_key
from livetally.records.fields import bare_number, is_missing

CHOOSE = "choose with --question, which can be all"


def question_column(table: Table) -> str | None:
    """Return the column that says which question each row answers, or None.

    Its usual names are question, criterion, aspect, dimension, attribute, metric, rubric and facet.
    A column named `question` that holds the items does not count.
    """
    header, options = table.top.header, table.options
    if options.question_column is not None:
        found = column_named(options.question_column, header) if options.question_column else None
        if options.question_column and not found and not table.is_gold:
            raise InputError(
                f"--question-column names {quoted(options.question_column)}, but the columns are "
                f"{quoted(header)}"
            )
        return found
    for column in filter(names_questions, table.free_columns()):
        fields = find_columns([name for name in header if name != column], options, gold=False)
        is_taken = any(column_named(it, [column]) for it in options.item_column)
        if fields.keys() & {"item", "left"} and not is_taken:
            return column
    return None


def questions_in_column(column: str, batches: Iterable[RowBatch]) -> list[str]:
    cells = (it for batch in batches for it in batch.encoded(column))
    return commonest_spellings(str(it).strip() for it in cells if not is_missing(it))


def questions_in_header(table: Table) -> list[str]:
    """Return the columns that each hold a question's answers.

    Those are all the columns that are not another field, and do not merely describe the item.
    """
    fields = columns_besides_values(table.top.header, table.options)
    free = (it for it in table.free_columns() if it not in fields and not names_questions(it))
    return [name.strip() for name in free if not _describes_items(table, name)]


def _describes_items(table: Table, name: str) -> bool:
    """Return whether a column describes the items, and so is not a question.

    Such a column has one value in all rows, or a different word for each item. If every item has
    just one row, answers could look like that too. The column then counts only if it has a name
    such as `text`, and holds phrases.
    """
    item, sample = table.column("item"), table.top.sample
    items = {str(row.get(item or "")) for row in sample}
    cells = {str(row.get(name)).strip() for row in sample}
    pairs = {(str(row.get(item or "")), str(row.get(name)).strip()) for row in sample}
    if len(items) == len(sample) or len(pairs) > len(items):
        return len(items) == len(sample) and is_summary(name) and " " in min(cells, default="")
    are_words = all(bare_number(it) is None for it in cells)
    return len(items) > 2 and (len(cells) == 1 or (are_words and len(cells) == len(items)))


def for_question(table: Table) -> tuple[Table, str | None]:
    """Prepare to read the question that the options choose, and return the table and a column.

    If one column names each row's question, that column is returned, for the caller to filter by.
    If the question has its own column of answers, the returned table's options read that as the
    value, and the returned column is None.
    """
    options, header = table.options, table.top.header
    if not options.question:
        return table, None
    if column := question_column(table):
        ignored = (*options.ignore_column, column)
        return table._replace(
            options=replace(options, ignore_column=ignored, question=None)
        ), column
    if column_named(options.question, header):
        named = replace(options, value_column=options.question, question=None)
        return table._replace(options=named), None
    return table, None


def of_question(column: str, question: str, contents: Contents) -> Contents:
    """Keep only the rows that answer this question."""
    wanted = label_key(question.strip())

    def is_wanted(cell: object) -> bool:
        return not is_missing(cell) and label_key(str(cell).strip()) == wanted

    def batches(names: Collection[str]) -> Iterator[RowBatch]:
        for batch in contents.columns({*names, column}):
            is_kept = batch.encoded(column).test(is_wanted)
            is_kept[[*batch.faults]] = True
            yield batch.take(np.flatnonzero(is_kept))

    rows = (
        it for it in contents.rows if not isinstance(it[1], dict) or is_wanted(it[1].get(column))
    )
    return contents._replace(rows=rows, batches=contents.batches and batches)


def choose_slots(slots: Sequence[Slot], options: ReadOptions, notes: Notes) -> list[Slot]:
    """Return the columns of the chosen question, or all columns if the table has one question."""
    questions = [*dict.fromkeys(it.question for it in slots if it.question)]
    if not options.question and len(questions) < 2:
        return [*slots]
    if not options.question:
        raise InputError(
            f"its columns answer the questions {quoted(questions)}; {CHOOSE}; or say "
            "--question-column '' to take them as one"
        )
    if (found := column_named(options.question, questions)) is None:
        raise InputError(
            f"it has no question {quoted(options.question)}; it has {quoted(questions)}"
        )
    notes.used.add("question")
    return [it for it in slots if it.question == found]
