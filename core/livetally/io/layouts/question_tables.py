"""Tables that hold several questions: in a column named question, or in a column each."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from livetally.errors import InputError, quoted
from livetally.io.column_names import column_key, columns_besides_values, find_columns, is_truth
from livetally.io.formats.base import Contents, Row
from livetally.io.options import ReadOptions
from livetally.kinds.spelling import commonest_spellings, label_key
from livetally.records.fields import is_missing

_ABOUT_THE_ITEM = ("item", "left")


def question_column(header: Sequence[str], options: ReadOptions) -> str | None:
    """Return the column that says which question a row answers, unless that is the items'."""
    column = next((name for name in header if column_key(name) == "question"), None)
    if column is None:
        return None
    found = find_columns([name for name in header if name != column], options, gold=False)
    is_other = any(field in found for field in _ABOUT_THE_ITEM) and "value" in found
    return column if is_other else None


def questions_in(header: Sequence[str], rows: Iterable[Row], options: ReadOptions) -> list[str]:
    if column := question_column(header, options):
        return commonest_spellings(filter(None, (_asked(row, column) for row in rows)))
    used = {*columns_besides_values(header, options)}
    ignored = {"", "question", *map(column_key, options.ignore_column)}
    free = (name for name in header if name not in used and column_key(name) not in ignored)
    return [name.strip() for name in free if not is_truth(name)]


def for_question(header: Sequence[str], options: ReadOptions, *, gold: bool) -> ReadOptions:
    """Return the options that read the question's rows or column as a plain table."""
    question = str(options.question)
    if column := question_column(header, options):
        return replace(options, ignore_column=(*options.ignore_column, column))
    if column_key(question) in map(column_key, header):
        return replace(options, value_column=question)
    if gold:
        return options
    raise InputError(
        f"--question {quoted(question)} is for a platform's export, a table with a column named "
        f"question, or one of these columns: {quoted([*header])}"
    )


def of_question(contents: Contents, column: str, question: str) -> Contents:
    """Keep only the rows that answer this question."""
    wanted = label_key(question.strip())
    rows = (
        (place, row)
        for place, row in contents.rows
        if not isinstance(row, dict) or label_key(_asked(row, column)) == wanted
    )
    return contents._replace(rows=rows, batches=None)


def _asked(row: Row, column: str) -> str:
    return "" if is_missing(row.get(column)) else str(row[column]).strip()
