"""An item's features, which are stored as 32-bit floats."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from livetally.arrays import Floats
from livetally.errors import InputError, quoted
from livetally.records.decoding import decode_json

MAX_FEATURES = 2048
NO_FEATURES = "only the kinds binary, categorical, ordinal, multilabel and number take features"

STORED_AS = np.dtype("<f4")
LARGEST = 1e30
_LISTS = (list, tuple, np.ndarray)


def parse_features(raw: object) -> bytes:
    """Check and pack a list of numbers, or its JSON. An empty list removes an item's features."""
    listed = decode_json(raw) if isinstance(raw, str) else raw
    if not isinstance(listed, _LISTS) or getattr(listed, "ndim", 1) != 1:
        raise InputError(f"features must be a list of numbers, not {quoted(raw)}")
    check_length(len(listed))
    with suppress(TypeError, ValueError, OverflowError):
        numbers = np.asarray(listed, float)
        if numbers.ndim == 1 and np.abs(numbers).max(initial=0) <= LARGEST:
            return numbers.astype(STORED_AS).tobytes()
    at, cell = next((at, it) for at, it in enumerate(listed, 1) if not _is_usable(it))
    raise InputError(f"feature {at} must be a number within ±{LARGEST:g}, not {quoted(cell)}")


def may_be_features(raw: object) -> bool:
    return raw.lstrip().startswith("[") if isinstance(raw, str) else isinstance(raw, _LISTS)


def check_length(length: int) -> None:
    if length > MAX_FEATURES:
        raise InputError(
            f"an item may have {MAX_FEATURES:,} features, not {length:,}; "
            "reduce them first, for example by PCA"
        )


def length_of(packed: bytes) -> int:
    return len(packed) // STORED_AS.itemsize


def as_matrix(packed: Sequence[bytes], length: int) -> Floats:
    """Unpack features of one length into a row for each item."""
    return np.frombuffer(b"".join(packed), STORED_AS).reshape(len(packed), length).astype(float)


def as_list(packed: bytes) -> list[float]:
    numbers: list[float] = np.frombuffer(packed, STORED_AS).tolist()
    return numbers


def _is_usable(cell: object) -> bool:
    with suppress(TypeError, ValueError, OverflowError):
        return np.ndim(cell) == 0 and abs(float(cell)) <= LARGEST  # type: ignore[arg-type]
    return False
