"""Array types and the few array operations that every method needs."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]

_STEPS_PER_UNIT = 2.0**24


def fixed_point(values: Floats) -> Floats:
    """Round to multiples of 2**-24.

    Doubles add such numbers without error up to 2**29, so sums of them commute and never drift.
    """
    return np.rint(values * _STEPS_PER_UNIT) / _STEPS_PER_UNIT


def sum_by(groups: Ints, values: Floats, size: int) -> Floats:
    """Add up the values, or the rows of values, that belong to each of `size` groups."""
    if values.ndim == 1:
        return np.bincount(groups, values, size).astype(np.float64, copy=False)
    width = values.shape[1]
    cells = groups[:, None] * width + np.arange(width)
    return sum_by(cells.ravel(), values.ravel(), size * width).reshape(size, width)
