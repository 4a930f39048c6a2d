"""Normalisation of labels, so that different spellings make one class."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from numbers import Real

import numpy as np

from livetally.errors import InputError, quoted
from livetally.records.fields import checked_text

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+", re.ASCII)


def label_text(raw: object) -> str:
    """Convert a label to text, or raise InputError.

    >>> [label_text(raw) for raw in (" cat ", 1, 1.0, 2.5, True, -0.0)]
    ['cat', '1', '1', '2.5', 'true', '0']
    """
    if isinstance(raw, str):
        if not raw.strip():
            raise InputError("a label cannot be empty")
        return checked_text(raw, "label")
    if isinstance(raw, bool | np.bool_):
        return str(raw).lower()
    if isinstance(raw, int) or (isinstance(raw, Real) and math.isfinite(raw)):
        return checked_text(str(raw or 0).removesuffix(".0"), "label")
    raise InputError(f"a label must be text, a finite number, true or false, not {quoted(raw)}")


def label_key(text: str) -> str:
    """Return the key that all spellings of one label share.

    >>> [label_key(text) for text in ("Cat", "1.0", "1.10", "007")]
    ['cat', '1', '1.10', '007']
    """
    return _without_zero_fraction(unicodedata.normalize("NFC", text.casefold()))


def commonest_spellings(labels: Iterable[str]) -> list[str]:
    """Return each distinct label's commonest spelling, whatever order the labels come in."""
    chosen: dict[str, str] = {}
    for text, _ in sorted(Counter(labels).items(), key=lambda pair: (pair[1], pair[0])):
        chosen[label_key(text)] = _without_zero_fraction(text)
    return [chosen[key] for key in sorted(chosen)]


def _without_zero_fraction(text: str) -> str:
    whole = _WHOLE_NUMBER.fullmatch(text) if "." in text else None
    return whole[1] if whole else text
