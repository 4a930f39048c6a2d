"""The scale of a project's numbers, which is the unit of distance between answers."""

import numpy as np

from livetally.kinds.number.grid import Grid
from livetally.mapreduce import MapReduce, total
from livetally.mapreduce.selection import middles

_OUTLIER_CAP = 20  # times the usual deviation


def scale_of(grid: Grid, *, is_whole: bool) -> MapReduce[float]:
    """Return the unit of distance for these numbers: their winsorised standard deviation.

    A few items may understate a project's spread. So unless the numbers are the whole project's
    (`is_whole`) and do vary, the unit is at least half their median magnitude.
    """
    found = yield from spread(grid)
    return found if found and is_whole else max(found, (yield from half_size(grid)))


def spread(grid: Grid) -> MapReduce[float]:
    """Return the standard deviation of a coordinate over all items, with outliers winsorised."""
    centres = (yield from middles(grid.place, grid.entries)).mean(axis=0)
    deviations = np.abs(grid.entries - centres[grid.place])
    deviations = deviations[deviations > 0]
    lower, _ = yield from middles(np.zeros(len(deviations), np.intp), deviations)
    if not len(lower):
        return 0.0
    usual = float(lower[0])
    squares = (np.minimum(deviations, _OUTLIER_CAP * usual) / usual) ** 2
    amount, count = yield total((squares.sum(), len(grid.entries)))
    return usual * float(np.sqrt(amount / count))


def half_size(grid: Grid) -> MapReduce[float]:
    """Return half the numbers' median magnitude, as a guess at their spread when they are few."""
    sizes = np.abs(grid.entries)
    return float((yield from middles(np.zeros(len(sizes), np.intp), sizes)).sum()) / 4
