"""Separates answers from a task's input fields, in exports that do not mark which is which."""

from collections.abc import Callable, Collection, Iterable
from typing import NamedTuple

from livetally.errors import InputError, quoted
from livetally.io.column_names import column_key, is_name_for, is_truth
from livetally.io.formats.base import Row
from livetally.io.options import ReadOptions
from livetally.records.fields import is_missing

_TASKS_KEPT = 20_000


class FlatColumns(NamedTuple):
    questions: list[str]
    data: list[str]  # never vary within a task
    structured: set[str]  # have a cell that only an answer could be
    one_to_one: set[str]  # with the tasks


def sort_columns(
    rows: Iterable[Row],
    task_id: str,
    is_own: Callable[[str], bool],
    is_answer: Callable[[str, object], bool],
    options: ReadOptions,
) -> FlatColumns:
    """Divide an export's columns into questions and the tasks' input data.

    A column is a question if it varies among a task's rows, or if `is_answer(name, cell)` is true
    of any cell. One with a usual name, such as `label`, is preferred. Columns for which
    `is_own(name)` is true are the platform's bookkeeping, and are skipped.
    """
    first: dict[str, dict[str, int]] = {}
    names, varying, structured = dict[str, None](), set[str](), set[str]()
    for row in rows:
        cells = {name: it for name, it in row.items() if not is_own(name)}
        names |= dict.fromkeys(name for name, it in cells.items() if not is_missing(it))
        structured.update(
            name for name in cells.keys() - structured if is_answer(name, cells[name])
        )
        hashes = {name: hash(str(it).strip()) for name, it in cells.items() if not is_missing(it)}
        if (earlier := first.get(task := str(row.get(task_id)))) is not None:
            varying.update(name for name, _ in earlier.items() ^ hashes.items())
        elif len(first) < _TASKS_KEPT:
            first[task] = hashes
    evident = [name for name in names if name in varying | structured]
    one_to_one = {
        it
        for it in names
        if it not in varying and len({own.get(it) for own in first.values()}) == len(first)
    }
    questions = _questions(names, evident, options.question or options.value_column)
    data = [name for name in names if name not in {*evident, *questions}]
    return FlatColumns(questions, data, structured, one_to_one)


def _questions(names: Collection[str], evident: list[str], wanted: str | None) -> list[str]:
    if asked := [name for name in names if column_key(name) == column_key(wanted or "")]:
        return asked
    named = [name for name in evident or names if is_name_for("value", name) and not is_truth(name)]
    usual = [name for name in named if column_key(name) in ("label", "answer", "choice")] or named
    if len(usual) == 1 and not wanted:
        return usual
    if evident or named or wanted or not names:
        return evident or named or [*names]
    raise InputError(
        f"no column varies within a task, so it is not clear which of {quoted([*names])} has the "
        "answers; choose with --question"
    )
