"""Parsers of numbers and lists, given as JSON, as text in a cell or as NumPy values."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from livetally.errors import InputError, quoted
from livetally.records.decoding import decode_json

LARGEST_NUMBER = 1e100  # products of such numbers are still finite

_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?", re.ASCII)


def as_structure(raw: object) -> object:
    """Decode text that starts like a JSON list or object. Turn arrays and tuples into lists."""
    if type(raw) is list:
        return raw
    if isinstance(raw, str) and raw.lstrip().startswith(("[", "{")):
        decoded = decode_json(raw)
        if isinstance(decoded, InputError):
            raise InputError(f"the value {quoted(raw)} is {decoded}")
        return decoded
    if isinstance(raw, np.ndarray):
        return raw.tolist()
    return list(raw) if isinstance(raw, tuple) else raw


def as_fields(raw: object) -> Mapping[str, Any]:
    """Return `raw` if it is a mapping, and otherwise an empty dict."""
    return raw if type(raw) is dict or isinstance(raw, Mapping) else {}


def parse_list(raw: object, expected: str, longest: int) -> list[Any]:
    found = as_structure(raw)
    if not isinstance(found, list):
        raise InputError(f"expected {expected}, got {quoted(raw)}")
    if len(found) > longest:
        raise InputError(f"the list has {len(found):,} entries; the limit is {longest:,}")
    return found


def parse_number(raw: Any) -> float:
    """Parse a finite number, or raise InputError.

    >>> [parse_number(raw) for raw in (2, " -1.5e2 ", -0.0)]
    [2.0, -150.0, 0.0]
    """
    if (type(raw) is float or type(raw) is int) and abs(raw) <= LARGEST_NUMBER:
        return raw + 0.0
    if isinstance(raw, Decimal):
        raw = str(raw)
    number = float(raw) if isinstance(raw, str) and _NUMBER.fullmatch(raw.strip()) else raw
    if isinstance(number, np.generic):
        number = number.item()
    if isinstance(number, bool) or not isinstance(number, float | int):
        raise InputError(f"expected a number, got {quoted(raw)}")
    if not abs(number) <= LARGEST_NUMBER:
        raise InputError(f"a number must be finite and within ±1e100, not {quoted(raw)}")
    return float(number) + 0.0  # which turns -0.0 into 0.0


def parse_numbers(listed: list[Any]) -> list[float]:
    if {*map(type, listed)} <= {float} and sum(map(abs, listed)) <= LARGEST_NUMBER:
        return [number + 0.0 for number in listed]
    return [*map(parse_number, listed)]
