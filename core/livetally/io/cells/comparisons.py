"""Builds a comparison's context, style and winner, where each is spread over several columns."""

from collections.abc import Mapping
from functools import partial, reduce
from typing import Any

from livetally.arrays.dictionary import DictionaryColumn
from livetally.errors import InputError
from livetally.kinds.values import parse_number
from livetally.records.comparisons import TIE, parse_context
from livetally.records.fields import is_missing
from livetally.records.yes_no import yes_or_no

_TICKS = {"left_won": "left", "right_won": "right", "drawn": TIE}


def joined_fields(fields: Mapping[str, DictionaryColumn]) -> dict[str, DictionaryColumn]:
    """Merge the columns that hold parts of a comparison's context, style or value.

    `fields` maps the name of each field of a record to its column. `context:0`, `context:1` and so
    on become `context`. `left:NAME` and `right:NAME` become `style`. The yes-or-no columns
    `left_won`, `right_won` and `drawn` become `value`.
    """
    found = {name: it for name, it in fields.items() if ":" not in name and name not in _TICKS}
    for name, column in fields.items():
        if name.startswith("context:"):
            found["context"] = (
                found["context"].combine(column, _two_contexts) if "context" in found else column
            )
        elif name.startswith("left:") and (right := fields.get(f"right:{name[5:]}")):
            own = column.combine(right, partial(_style, name[5:]))
            found["style"] = found["style"].combine(own, _two_styles) if "style" in found else own
    if "value" not in fields and {"left_won", "right_won"} <= fields.keys():
        ticked = (
            fields[it].map(partial(_ticked, word)) for it, word in _TICKS.items() if it in fields
        )
        words = reduce(lambda ours, theirs: ours.combine(theirs, tuple.__add__), ticked)
        found["value"] = words.combine(fields["left"], _winner).combine(fields["right"], _by_id)
    return found


def _two_contexts(first: object, second: object) -> object:
    try:
        return " / ".join(parse_context(it) or "" for it in (first, second)).strip(" /")
    except InputError as error:
        return error


def _style(name: str, left: object, right: object) -> object:
    try:
        is_known = not (is_missing(left) or is_missing(right))
        return {name: [parse_number(left), parse_number(right)]} if is_known else {}
    except InputError as error:
        return InputError(f"the style {name}: {error}")


def _two_styles(first: Any, second: Any) -> object:
    faults = (it for it in (first, second) if isinstance(it, InputError))
    return next(faults, None) or (first if isinstance(first, dict) else {}) | second


def _ticked(word: str, cell: object) -> tuple[str, ...]:
    return (word,) if yes_or_no(cell) else ()


def _winner(words: tuple[str, ...], left: object) -> object:
    if len(words) != 1:
        return InputError(f"{len(words)} of the columns for the winner are ticked, and not one")
    return left if words == ("left",) else TIE if words == (TIE,) else _RIGHT


_RIGHT = object()


def _by_id(winner: object, right: object) -> object:
    """Replace the marker for "the right side won" by the right competitor's id.

    The word "right" would be ambiguous, since a competitor's id may itself be "left" or "right".
    """
    return right if winner is _RIGHT else winner
