"""The keyword arguments of `livetally.fit`, which the other batch functions take too."""

import inspect
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from numbers import Real
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

import msgspec

from livetally.batch.job import Job, each_question
from livetally.batch.listener import Listener
from livetally.errors import SettingsError, quoted
from livetally.io.options import ReadOptions
from livetally.io.readers import python_data
from livetally.io.readers.qualities import read_starting_qualities
from livetally.io.record_batch import as_id
from livetally.records.fields import parse_id

Function = TypeVar("Function", bound=Callable[..., Any])
Names: TypeAlias = str | Sequence[str]


class Options(TypedDict, total=False):
    """The keyword arguments that the batch functions share. `livetally.fit` describes them."""

    classes: Sequence[object] | None
    positive: object
    options: Mapping[str, object] | None
    aliases: Mapping[Any, object] | None
    use_confidence: bool | None
    starting_quality: Any
    settle: float | Mapping[str, object] | None
    gold: Any
    audit: Any
    features: Any
    ban: str | int | Iterable[str | int]
    question: Names | None
    probabilities: bool
    strict: bool
    columns: Mapping[str, Any] | None
    item_column: Names
    annotator_column: str
    value_column: str
    time_column: str
    left_column: str
    right_column: str
    question_column: str
    context_column: Names
    style: Names
    ignore_column: Names
    keep_column: Names
    wide: bool
    raters_in_rows: bool
    counts: bool
    no_header: bool
    answered_by: str
    missing: object
    keep_empty: bool
    box_format: Literal["xyxy", "xywh", "cxcywh"]
    separator: str
    unquoted: bool
    encoding: str
    sheet: str
    decimal: Literal[".", ","]
    date_order: Literal["dmy", "mdy", "ymd"]
    label: str
    anonymous: Literal["address", "each", "drop"]
    workflow_version: Names
    accepted_as_gold: bool
    point_radius: float
    point: Names


_READING = {it.name: it.default for it in fields(ReadOptions) if it.name != "question"}
_DEFAULTS = _READING | {"ban": (), "probabilities": False, "strict": False}
_SETTINGS = ("classes", "positive", "options", "aliases", "use_confidence")


def listing_options(function: Function) -> Function:
    """Decorate a function so that `help` and completion list each option, not `**options`."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    listed = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name))
        for name in Options.__annotations__
    )
    function.__signature__ = signature.replace(parameters=[*own, *listed])  # type: ignore[attr-defined]
    return function


def jobs(data: Any, kind: str | None, method: str | None, options: Options) -> Iterator[Job]:
    """Open the data, and yield a job for each question."""
    given: dict[str, Any] = {name: it for name, it in options.items() if it is not None}
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"there is no option {quoted(min(unknown))}")
    reading = _read_options(given)
    known = (
        python_data.open_data(given[role], reading.for_companion(), role)
        for role in ("features", "gold", "audit")
        if role in given
    )
    inputs = [*known, python_data.open_data(data, reading)]
    settle, qualities = given.get("settle"), given.get("starting_quality")
    if isinstance(qualities, str | os.PathLike):
        qualities = read_starting_qualities(Path(qualities))
    settings = {name: given.get(name) for name in _SETTINGS} | {
        "method": method,
        "settle": {"confidence": settle} if isinstance(settle, Real) else settle,
        "starting_quality": python_data.table_as_dicts(qualities),
    }
    ban = {parse_id(as_id(it), "a banned annotator") for it in _listed(given.get("ban", ()))}
    questions = [*map(str, _listed(given.get("question", ())))]
    for name, own_kind, own in each_question(inputs, questions):
        strict = given.get("strict", False)
        yield Job(
            own,
            settings | {"kind": own_kind or kind},
            Listener(),
            name=name,
            ban=ban,
            strict=strict,
        )


def _read_options(given: Mapping[str, Any]) -> ReadOptions:
    """Pick the options for reading a file out of the keywords, and check their types."""
    named = {name: it for name, it in given.items() if name in _READING}
    for field, column in given.get("columns", {}).items():
        if (name := field if field == "style" else f"{field}_column") not in _READING:
            raise SettingsError(
                "columns can name item, annotator, value, time, left, right, question, context "
                f"and style; not {quoted(field)}"
            )
        named[name] = column
    for name, value in named.items():
        if _READING[name] == ():
            named[name] = [*map(str, _listed(value))]
        elif _READING[name] is None:
            named[name] = str(value)
    try:
        return msgspec.convert(named, ReadOptions)
    except msgspec.ValidationError as error:
        raise SettingsError(str(error).replace("`$.", "`")) from None


def _listed(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else [*given]
