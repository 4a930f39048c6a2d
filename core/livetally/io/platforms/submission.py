"""The common form that every platform's rows are converted to, and helpers for converting."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec

from livetally.errors import InputError, quoted
from livetally.io.cells.values import flattened
from livetally.io.column_names import column_key, column_named
from livetally.io.formats.base import Row
from livetally.io.options import Notes, ReadOptions
from livetally.io.record_batch import joined_id
from livetally.io.tasks import QuestionTag
from livetally.memo import Memo
from livetally.records.decoding import decode_json, shape_fault

T = TypeVar("T")

ALL = "all"  # of the questions
REVIEWED_OUT = "rejected by a reviewer"


class Question(NamedTuple):
    name: str
    scope: str = ""  # tells apart questions of one name
    wording: str = ""
    is_follow_up: bool = False  # asked of each choice or region, and read only if it is named
    part: str = ""  # such as one dropdown of a task


QUESTIONS = Memo[str, Question](Question)  # by name, since every row asks the same few


class Submission(msgspec.Struct, gc=False):
    """One annotator's answers for one item. An unreadable answer is an InputError."""

    item: object
    annotator: object
    time: object
    answers: Mapping[Question, object]
    known: Mapping[Question, object] = {}
    is_gold: bool = False
    id: object = None
    task: object = None  # its id, if deleting the task withdraws the submission
    left_out: str = ""  # the reason, if it is not to be used
    size: tuple[int, int] | None = None  # of the picture, as (height, width)
    is_follow_up: bool = False  # whether its questions are
    is_accepted: bool = False  # by a reviewer
    version: str = ""  # of the workflow
    data: Mapping[str, Any] = {}  # the task's own fields
    controls: Mapping[Question, QuestionTag] = {}
    seconds: float | None = None  # that all its answers took
    suggested: Mapping[Question, object] = {}


RowsOfFile: TypeAlias = Callable[[], Iterable[Row]]
Reader: TypeAlias = Callable[[Row, ReadOptions, Notes], Iterable[Submission]]


class Platform(NamedTuple):
    name: str
    recognises: Callable[[Set[str]], bool]
    reader: Callable[[RowsOfFile, ReadOptions], Reader]  # it may first look at the whole file
    columns: str = ""  # its own spellings; those that end in . or : are prefixes
    omits_empty: bool = False  # whether drawing or ticking nothing leaves no answer at all
    task_id: str = ""  # the key that names a task in JSON
    date_order: str = ""
    lists_every_item: bool = False  # for each annotator, even those that they never reached

    def spellings(self, header: Sequence[str]) -> list[str]:
        """Return the header with the platform's columns in standard spelling, such as `HITId`.

        A column is left as it is if the file also has a column with the standard spelling.
        """
        names, own = [name.strip() for name in header], self.columns.split()
        prefixes = [name for name in own if name.endswith((".", ":"))]
        whole = {_key(name): name for name in own if name not in names and name not in prefixes}

        def spelled(name: str) -> str:
            folded = name.casefold()
            prefix = next((it for it in prefixes if folded.startswith(it.casefold())), "")
            return whole.get(_key(name), prefix + name[len(prefix) :])

        return [*map(spelled, names)]


def _key(name: str) -> tuple[bool, str]:
    """Return a column name's key for matching, in which a leading underscore still counts.

    Only that underscore tells some platforms' columns, such as `_id`, from an ordinary table's.
    """
    return name.startswith("_"), column_key(name)


def convert_json(value: object, shape: type[T], what: str) -> T:
    """Convert a JSON value, or text that holds JSON, to the type `shape`.

    A mismatch raises an InputError that calls the value `what`. The message never quotes the value,
    which may hold a secret.
    """
    found = decode_json(value) if isinstance(value, str) else value
    if isinstance(found, InputError):
        raise InputError(f"{what} is {found}")
    try:
        return msgspec.convert(found, shape, strict=False)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{what} is not as expected: {shape_fault(error)}") from None


def result_or_error(read: Callable[..., object], *arguments: Any) -> object:
    """Call `read`, and return its InputError rather than raise it.

    This defers the error, since an unreadable answer matters only if the user asks to read the
    question that it answers.
    """
    try:
        return read(*arguments)
    except InputError as error:
        return error


def span(start: object, end: object, label: object) -> dict[str, object]:
    return {"start": start, "end": end, "label": label}


def columns_after(prefix: str, row: Row) -> dict[str, Any]:
    """Return the cells whose column names start with the prefix, without that prefix."""
    return {short: row[name] for name, short in _NAMES_AFTER[prefix, tuple(row)]}


def questions_named(answers: Mapping[str, object]) -> dict[Question, object]:
    """Return the same answers, keyed by `Question` objects in place of the questions' names."""
    return {QUESTIONS[name]: answer for name, answer in answers.items()}


def _names_after(key: tuple[str, tuple[str, ...]]) -> list[tuple[str, str]]:
    prefix, names = key
    return [(it, it.strip().removeprefix(prefix)) for it in names if it.strip().startswith(prefix)]


_NAMES_AFTER = Memo(_names_after)


def named_item(fields: Mapping[str, Any], names: Sequence[str]) -> object:
    """Return the id in the fields that --item-column names, or an InputError if one is absent."""
    cells = []
    for name in names:
        flat = flattened(fields, whole=[name]) if "." in name and name not in fields else fields
        if (found := name if name in flat else column_named(name, flat)) is None:
            return InputError(
                f"--item-column names {quoted(name)}, but there are {quoted([*fields])}"
            )
        cells.append(flat[found])
    return joined_id(*cells) if cells[1:] else cells[0]


def file_owner(options: ReadOptions, notes: Notes) -> object:
    """Return the annotator that `--answered-by` gives, for an export that names no annotator.

    Without that option, returns an InputError that asks for it.
    """
    notes.used.add("answered_by")
    return options.answered_by or InputError(
        "it names no annotator; give a file for each annotator, or say whose this is with "
        "--answered-by"
    )
