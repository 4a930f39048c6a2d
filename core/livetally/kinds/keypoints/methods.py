"""The methods for `keypoints`: vote on whether each landmark is visible, and average its points."""

import math

import numpy as np

from livetally.arrays import Floats, offsets_of, owners, ratio, sum_by
from livetally.arrays.sorting import median_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.keypoints.landmarks import Landmarks, as_complex, lengths, point_similarities
from livetally.kinds.number import closeness
from livetally.kinds.number.grid import Grid
from livetally.kinds.number.methods import ScaledCoherence
from livetally.kinds.number.spread import scale_of
from livetally.kinds.sets import split_by
from livetally.mapreduce import MapReduce
from livetally.methods.base import Options
from livetally.methods.coherence import Consensus

HALF_COHERENCE = 0.03  # the distance, in spreads, at which coherence is 1/2
_WEISZFELD_STEPS = 20


class PointCoherence(ScaledCoherence[Landmarks]):
    """Estimates each landmark as the weighted geometric median of the annotators' points.

    A landmark is kept only if the annotators who placed it have at least half the weight.
    Annotators are weighted by their coherence (agreement with others). A point's coherence is 1 /
    (1 + D/s), where D is its distance from the other annotators' median, and s is 0.03 times the
    spread of the project's coordinates.
    """

    options_type = Options
    tolerance = 3e-3  # the medians keep the weights cycling by about a thousandth

    def scale(self, values: Landmarks, *, is_whole: bool) -> MapReduce[float]:
        return scale_of(values.grid, is_whole=is_whole)

    def coherences(self, values: Landmarks, weights: Floats, unit: float) -> Floats:
        grid, of_marks = values.grid, weights[values.answer]
        own, count = of_marks[values.rows], int(values.per_item.sum())
        others = sum_by(values.landmark, of_marks, count)[values.landmark] - of_marks
        agreeing = others - sum_by(values.landmark[values.rows], own, count)[values.landmark]
        apart = lengths(grid.entries - grid.medians_of_others(own))
        placing = sum_by(grid.item, own, len(grid.counts))[grid.item] - own
        agreeing[values.rows] = placing * closeness(apart, HALF_COHERENCE * unit)
        scores = ratio(agreeing, others, 1.0)
        return sum_by(values.answer, scores, len(weights)) / values.sizes

    def consensus(self, values: Landmarks, weights: Floats, unit: float) -> Consensus:
        item, rows = owners(values.per_item), values.rows
        totals = sum_by(values.item, weights, len(values.counts))
        shares = (weights / totals[values.item])[values.answer[rows]]
        support = sum_by(values.landmark[rows], shares, len(item))
        centres = np.full((len(item), 2), np.nan)
        centres[values.placed] = self.centres(values.grid, shares).reshape(-1, 2)
        centres[support < 0.5 - TIE_MARGIN] = np.nan
        points = [None if math.isnan(point[0]) else point for point in centres.tolist()]
        alike = point_similarities(values.marks, centres[values.landmark], unit)
        ties = sum_by(item, np.abs(support - 0.5) <= TIE_MARGIN, len(values.counts)) > 0
        return Consensus(
            split_by(item, points, len(values.counts)),
            sum_by(values.answer, alike, len(weights)) / values.sizes,
            ties.tolist(),
        )

    def centres(self, grid: Grid, weights: Floats) -> Floats:
        """Return each landmark's weighted geometric median, found by Weiszfeld's iteration.

        The iteration divides by each point's distance, so the smallest distances are given a floor.
        """
        medians, firsts = grid.medians(weights), offsets_of(grid.counts)[:-1]
        # Points are measured from their median, so that equal answers give exactly that answer.
        points = as_complex(grid.entries - medians[grid.column])
        apart = np.abs(points)
        near = median_by(grid.item, apart, len(grid.counts))[grid.item] / 2
        for _ in range(_WEISZFELD_STEPS):
            reach = np.maximum(apart, near)
            pulls = weights * np.divide(near, reach, out=np.ones(len(reach)), where=reach > 0)
            shifts = np.add.reduceat(pulls * points, firsts) / np.add.reduceat(pulls, firsts)
            apart = np.abs(points - shifts[grid.item])
        return medians + shifts.view(np.float64)


class PointMedian(PointCoherence):
    """Places each landmark at the unweighted median of its x and of its y."""

    name = "median"
    weighted = False

    def centres(self, grid: Grid, weights: Floats) -> Floats:
        return grid.medians(weights)


class PointMean(PointMedian):
    name = "mean"

    def centres(self, grid: Grid, weights: Floats) -> Floats:
        return grid.means(weights)


METHODS = (PointCoherence, PointMean, PointMedian)
