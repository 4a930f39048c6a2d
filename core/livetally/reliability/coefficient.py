"""The form that chance-corrected coefficients share: 1 − observed / expected disagreement."""

from typing import TypedDict

import numpy as np

from livetally.arrays import Floats

LEVEL = 0.95


class Coefficient(TypedDict):
    """An agreement coefficient and its 95% interval; all None if the answers never differ."""

    value: float | None
    low: float | None
    high: float | None


UNDEFINED = Coefficient(value=None, low=None, high=None)


def coefficient(
    within: Floats, between: Floats, sizes: Floats, repeats: Floats | None = None
) -> Coefficient:
    """Return 1 − observed / expected disagreement, with its 95% interval.

    For each item, `within` is its observed disagreement, `between` its disagreement with the whole
    project, and `sizes` its weight. An entry may stand for `repeats` identical items. The interval
    takes the items as a sample, and linearises the ratio, as Gwet (2014) does.
    """
    from scipy.special import stdtrit

    repeats = np.ones(len(sizes)) if repeats is None else repeats
    if (expected := repeats @ between) <= 0:
        return UNDEFINED.copy()
    share, items = float(repeats @ within / expected), repeats.sum()
    if items < 2:
        return Coefficient(value=1 - share, low=None, high=None)
    influence = (within - 2 * share * between) / expected + share * sizes / (repeats @ sizes)
    error = np.sqrt(repeats @ influence**2 * items / (items - 1))
    margin = float(stdtrit(items - 1, (1 + LEVEL) / 2) * error)
    return Coefficient(
        value=1 - share, low=max(1 - share - margin, -1.0), high=min(1 - share + margin, 1.0)
    )
