"""Says how a file would be read: its columns, kind, classes, first records and faults."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import msgspec

from livetally.engine.model import Model
from livetally.errors import InputError, SettingsError
from livetally.io.cells.values import structure_in
from livetally.io.file_parts import classes_in
from livetally.io.readers.feature_tables import FEATURES
from livetally.io.readers.files import Files
from livetally.io.readers.inference import guess_kind
from livetally.kinds.base import Kind
from livetally.kinds.values import parse_number
from livetally.records import Annotation, as_record
from livetally.records.features import NO_FEATURES
from livetally.records.intake import Intake, Skipped
from livetally.settings import Settings

_ROWS, _CHARACTERS = 5, 200
_SEARCHED = 2000  # for the first good records
_DEEPEST, _MOST_PATHS = 3, 100  # of the fields within objects that are listed


@dataclass
class FilePreview:
    problem: str | None = None
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    nested: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)
    questions: list[str] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    kind: str | None = None
    why: str = ""
    classes: tuple[Any, ...] | None = None
    records: list[dict[str, Any]] = field(default_factory=list)
    accepted: int = 0
    rejected: int = 0
    faults: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def preview(
    open_files: Callable[[], Files], settings: Settings | None, classes: Sequence[str] = ()
) -> FilePreview:
    """Describe how a file would be read, without storing anything.

    An error is put in the result's `problem`, beside whatever was found before it, to help the user
    mend the options. With no `settings`, the kind is inferred. Any `classes` replace the file's
    own.
    """
    found = FilePreview()
    try:
        files = open_files()
        _describe(found, files)
        settings = settings or _inferred(found, files, classes)
        settings = msgspec.structs.replace(settings, classes=(*classes,) or settings.classes)
        found.kind = settings.kind
        found.columns = files.sources[0].columns(settings.kind)
        model = Model(_with_classes(found, files, settings))
        found.classes = model.settings.classes
        if files.role == FEATURES and not model.kind.takes_features:
            raise SettingsError(f"{NO_FEATURES}, and the kind is {model.kind.name}")
        _read(found, files, model.kind)
    except (InputError, SettingsError) as error:
        found.problem = str(error)
    return found


def _describe(found: FilePreview, files: Files) -> None:
    source = files.sources[0]
    found.sheets = [*source.sheets()]
    found.header, rows = source.first_rows()
    found.rows = [[_as_text(row.get(it)) for it in found.header] for row in rows[:_ROWS]]
    paths = (path for row in rows[:_ROWS] for path in _paths_in(row, _DEEPEST) if "." in path)
    found.nested = [it for it in dict.fromkeys(paths) if it not in found.header][:_MOST_PATHS]
    with suppress(InputError):  # a plain table has none
        found.questions = files.questions()


def _paths_in(value: object, depth: int) -> Iterator[str]:
    """Yield the dotted path of each field in an object, or in the first objects of a list.

    >>> [*_paths_in({"id": 7, "votes": [{"by": "ann"}]}, 2)]
    ['id', 'votes', 'votes.by']
    """
    for part in value[:_ROWS] if isinstance(value, list) else [value]:
        for key, inner in part.items() if depth and isinstance(part, dict) else ():
            yield str(key)
            yield from (f"{key}.{it}" for it in _paths_in(structure_in(inner), depth - 1))


def _inferred(found: FilePreview, files: Files, classes: Sequence[str]) -> Settings:
    guess = guess_kind(files.value_counts, classes, None)
    found.why = guess.why + f"; or {guess.rival}" * bool(guess.rival)
    return Settings(guess.kind)


def _with_classes(found: FilePreview, files: Files, settings: Settings) -> Settings:
    if settings.kind != "ordinal" or settings.classes:
        return classes_in([files], Model(settings))
    labels = classes_in([files], Model(Settings())).classes or ()
    try:
        labels = tuple(sorted(labels, key=parse_number))
    except InputError:
        found.notes.append("The classes are not all numbers: put them in order, lowest first.")
    return Settings("ordinal", classes=labels or None)


def _read(found: FilePreview, files: Files, kind: Kind[Any]) -> None:
    first = islice(files.sources[0].records(kind.settings), _SEARCHED)
    answers = (it for it in Intake(kind).edits(first, Skipped("")) if isinstance(it, Annotation))
    found.records = [
        msgspec.to_builtins(as_record(it, timed=False)) for it in islice(answers, _ROWS)
    ]
    skipped, total = Skipped(""), 0
    for source in files.sources:
        intake, own = Intake(kind), files.skipped(source)
        for batch in source.batches(kind.settings):
            total += len(batch.fields.places)
            batch.edits(intake, own)
        skipped.include(own)
    found.accepted, found.rejected = total - skipped.count, skipped.count
    found.faults = skipped.first
    found.notes += [*files.notices(), *skipped.warning_notices()]
    files.check_readable(kind)


def _as_text(cell: object) -> str:
    return "" if cell is None else str(cell)[:_CHARACTERS]
