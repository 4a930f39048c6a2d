"""Conversion of a cell, or a platform's answer, to a raw value of the project's kind."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from types import NoneType
from typing import Any, NamedTuple

import numpy as np
from propcache.api import cached_property

from livetally.errors import AmbiguityError, InputError, quoted
from livetally.io.cells.drawings import Drawing
from livetally.io.cells.notations import MARK_KINDS, as_marks, ticked_in
from livetally.io.cells.numerals import NumberParser
from livetally.io.options import Notes, ReadOptions
from livetally.kinds.categorical.probabilities import are_probabilities
from livetally.kinds.values import parse_number
from livetally.records.decoding import decode_json
from livetally.records.fields import is_missing

SINGLE_LABELS = ("binary", "categorical", "ordinal")

_SINGLE_VALUES = (*SINGLE_LABELS, "choice", "taxonomy", "number", "pairwise")
_LABEL_LISTS, _NUMBER_LISTS = ("multilabel", "ranking", "tags"), ("vector", "box")
_STRUCTURES = (
    "boxes",
    "labelled-boxes",
    "points",
    "keypoints",
    "mask",
    "spans",
    "segments",
    "taxonomy",
)
_CODE = re.compile(r"\s*(-?\d+(,00?)?)?\s*", re.ASCII)
_CALL = re.compile(  # Python's sets, NumPy's arrays and R's vectors
    r"(?:frozenset|set|array)\((?P<whole>[{\[].*[}\]])?(?:, dtype=.*)?\)|c\((?P<listed>[\"\d].*)\)",
    re.DOTALL,
)
_LONGEST_LITERAL = 1_000_000


class Choices(NamedTuple):
    """The options that were selected. Platforms give a list even for a single choice."""

    labels: list[Any]
    suits: str = ""  # a kind, if the platform says that they are typed text, paths or a rating
    text: str = ""  # as it was typed, if the labels were split from it


class Timeline(list[Any]):
    """A list of time ranges in a recording. This type marks them as segments, not text spans."""


class Ranked(NamedTuple):
    options: list[Any]


class CellParser:
    """Converts a file's cells to raw values for one kind, such as a list of labels or a box.

    The function `others` rereads all the file's values. It is called only when a cell is ambiguous,
    for example to find the file's decimal separator.
    """

    def __init__(
        self, kind: str, options: ReadOptions, notes: Notes, others: Callable[[], Iterable[object]]
    ) -> None:
        self._kind, self._options, self._notes, self._others = kind, options, notes, others
        self._numerals = NumberParser(options.decimal, lambda: self._numerals_in(others()))

    @property
    def needed_decimal(self) -> bool:
        return self._numerals.needed_mark

    def seconds_parser(self, cells: Sequence[object]) -> Callable[[object], object]:
        """Return a parser for a column of durations, whose `cells` decide the decimal separator."""
        numbers = NumberParser(self._options.decimal, lambda: map(str, cells))

        def parse(cell: object) -> object:
            is_plain = not isinstance(cell, str) or cell.isdigit()
            try:
                return cell if is_plain else numbers.normalise(str(cell))
            except AmbiguityError as error:
                return str(error)  # which is no number, and so is quoted in a warning

        return parse

    def leaves_alone(self, types: set[type]) -> bool:
        """Return whether cells of these types can skip parsing, which would not change them."""
        return types <= {int, float, NoneType} and self._kind != "multilabel"

    def value(self, cell: object, *, is_comparison: bool = False) -> object:
        kind = self._kind
        if is_comparison and kind == "pairwise" and not isinstance(cell, Choices):
            return cell  # an id, however much it looks like a number
        if isinstance(cell, str):
            return self._from_text(cell) if cell.strip() else None
        if isinstance(cell, Drawing):
            return cell.value(kind, self._options, self._notes)
        if isinstance(cell, Ranked):
            return cell.options
        if isinstance(cell, set | frozenset):
            cell = sorted(cell, key=str)
        if kind in (*_SINGLE_VALUES, *_LABEL_LISTS) and (ticked := ticked_in(cell)) is not None:
            cell = Choices([*ticked])
        if isinstance(cell, Choices):
            if kind == "text":
                return cell.text or "\n".join(map(str, cell.labels))
            if kind in _SINGLE_VALUES and len(cell.labels) > 1:
                raise InputError(f"{quoted(cell.labels)} is several answers, as for multilabel")
            if kind in _SINGLE_VALUES:
                return self.value(next(iter(cell.labels), None), is_comparison=is_comparison)
            return cell.labels
        if isinstance(cell, date | time | timedelta):
            return self._from_text(str(cell).removesuffix(" 00:00:00"))
        if kind in MARK_KINDS:
            self._notes.used.add("box_format")
            return as_marks(cell, kind, self._options.box_format)
        if kind in SINGLE_LABELS and isinstance(cell, list) and len(cell) == 1:
            return cell[0]
        return [cell] if kind == "multilabel" and isinstance(cell, int | float) else cell

    def options(self, cell: object) -> object:
        return options_in(cell) if self._kind == "choice" else cell

    def _from_text(self, text: str) -> object:
        kind = self._kind
        if kind in (*SINGLE_LABELS, "choice"):
            found = literal(text) if "{" in text else None
            if are_probabilities(found) or ticked_in(found) is not None:
                return self.value(found)
            is_number = self._options.decimal or ("," in text and self._are_all_codes)
            return self._numerals.normalise(text) if is_number else text
        if kind in ("number", "pairwise"):
            return self._numerals.normalise(text)
        if kind not in (*_LABEL_LISTS, *_NUMBER_LISTS, *_STRUCTURES):
            return text
        if (found := literal(text)) is not None:
            return self.value(found)
        if kind in _NUMBER_LISTS:
            if ", " in text and re.search(r"\d,\d", text) and not re.search("[;|]", text):
                raise InputError(f"the commas in {quoted(text)} could be decimal; use semicolons")
            numbers = [*map(self._numerals.normalise, _numbers_in(text))]
            return self.value([*map(parse_number, numbers)]) if kind == "box" else numbers
        if kind not in _LABEL_LISTS or text.lstrip().startswith(("[", "{")):
            return text
        return [part for part in text.split(self._separator) if part.strip()]

    @cached_property
    def _separator(self) -> str:
        """The separator of lists throughout the file: the first of `|`, `;` and `,` that is in use.

        One separator serves all cells, since in a file that uses bars a comma may be part of a
        label. A ranking may also use `>`, which is preferred to a comma.
        """
        wanted = "|;" + ">" * (self._kind == "ranking")
        texts = (it for it in self._others() if isinstance(it, str) and literal(it) is None)
        seen = {mark for text in texts for mark in wanted if mark in text}
        return next((mark for mark in wanted if mark in seen), ",")

    @cached_property
    def _are_all_codes(self) -> bool:
        """Whether all the file's labels are whole numbers, even if written with a zero decimal.

        For example, a spreadsheet may save the class 2 as `2,0`.
        """
        return {bool(_CODE.fullmatch(it)) for it in self._numerals_in(self._others())} == {True}

    def _numerals_in(self, values: Iterable[object]) -> Iterator[str]:
        for value in values:
            for cell in value.labels if isinstance(value, Choices) else [value]:
                if isinstance(cell, str):
                    yield from _numbers_in(cell) if self._kind in _NUMBER_LISTS else [cell]


def options_in(cell: object) -> object:
    """Parse an item's options from a list, or from text that has separators.

    Text is split at line breaks if it has any, or else at bars, semicolons or commas, in that order
    of preference.
    """
    if not isinstance(cell, str) or not cell.strip():
        return cell
    mark = next((mark for mark in "\n|;" if mark in cell.strip()), ",")
    return literal(cell) or [part for part in cell.split(mark) if part.strip()]


def literal(text: str) -> list[Any] | dict[str, Any] | None:
    """Parse text that spells a list or an object, or return None if it spells neither.

    JSON is understood, and so is the way that Python, NumPy and R print such values.

    >>> [literal(it) for it in ("['a' 'b']", "frozenset({2, 1})", 'c("a", "b")', "set()", "(a)")]
    [['a', 'b'], [1, 2], ['a', 'b'], [], None]
    """
    if text.endswith(")") and (call := _CALL.fullmatch(text.strip())):
        text = f"[{call['listed']}]" if call["listed"] else call["whole"] or "[]"
    if not text.lstrip().startswith(("[", "{", "(")):
        return None
    found = decode_json(text)
    if isinstance(found, InputError) and len(text) < _LONGEST_LITERAL:
        with (
            suppress(ValueError, TypeError, SyntaxError, MemoryError, RecursionError),
            warnings.catch_warnings(action="ignore"),
        ):
            # NumPy prints no commas.
            found = _as_json(ast.literal_eval(_with_commas(text.strip())))
    return found if isinstance(found, list | dict) else None


def _with_commas(text: str) -> str:
    if "'" in text or '"' in text:
        return re.sub(r"'\s+'", "','", text)
    return text if "," in text else re.sub(r"(?<=[\d.\]])\s+(?=[\d\[-])", ",", text)


def is_empty(cell: object) -> bool:
    """Return whether a cell is blank, or is an answer with no entries, such as `[]`."""
    if isinstance(cell, Choices | Drawing):
        return not cell[0]
    if isinstance(cell, str):
        return cell.strip() in ("", "[]")
    return not len(cell) if isinstance(cell, list | tuple | np.ndarray) else is_missing(cell)


def flattened(
    value: Mapping[str, Any], prefix: str = "", whole: Collection[str] = ()
) -> dict[str, object]:
    """Flatten nested objects into one dict with dotted keys, except at the paths in `whole`.

    >>> flattened({"user": {"id": 7}, "label": "cat"})
    {'user.id': 7, 'label': 'cat'}
    """
    flat: dict[str, object] = {}
    for name, part in value.items():
        if not isinstance(part, dict) or prefix.count(".") > 4 or f"{prefix}{name}" in whole:
            flat[f"{prefix}{name}"] = part
        else:
            flat |= flattened(part, f"{prefix}{name}.", whole)
    return flat


def structure_in(cell: object) -> Any:
    """Return a cell as a list or a dict, parsing text such as `[1, 2]`, or else return None."""
    if isinstance(cell, str):
        return literal(cell)
    if type(cell) in (tuple, np.ndarray):
        return [*cell] if isinstance(cell, tuple) else cell.tolist()  # type: ignore[attr-defined]
    return cell if isinstance(cell, list | dict) else None


def _as_json(value: object) -> object:
    if isinstance(value, set):
        return sorted(map(_as_json, value), key=str)
    if isinstance(value, list | tuple):
        return [*map(_as_json, value)]
    if isinstance(value, dict):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, bytes):  # a mask's counts, as pycocotools gives them
        return value.decode("latin-1")
    raise TypeError


def _numbers_in(text: str) -> list[str]:
    """Split a cell that lists numbers.

    >>> _numbers_in("1,5; 2"), _numbers_in("[1. 2.5]"), _numbers_in("1,2")
    (['1,5', '2'], ['1.', '2.5'], ['1', '2'])
    """
    text = text.strip().removeprefix("[").removesuffix("]").strip()
    between = r"\s*[;|]\s*" if re.search("[;|]", text) else r",?\s+" if " " in text else ","
    return re.split(between, text)
