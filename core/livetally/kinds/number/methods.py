"""The methods for numbers, vectors and single boxes: Bernaschina (2014), section 3.3.3."""

from abc import abstractmethod
from typing import ClassVar, Literal

import numpy as np

from livetally.arrays import Floats, fixed_point, ratio, sum_by
from livetally.arrays.sorting import median_by
from livetally.kinds.number import Numeric, closeness
from livetally.kinds.number.grid import Grid
from livetally.kinds.number.spread import scale_of
from livetally.mapreduce import MapReduce, alone
from livetally.methods.base import Options, Solution, mean_contributions
from livetally.methods.block import Block, Column, Statistics, Widths
from livetally.methods.coherence import Coherence, CoherenceOptions, Consensus, Proportion

HALF_COHERENCE = 0.2  # the distance, in spreads, at which tuned coherence is 1/2
MOST_PROPOSALS = 32  # on an item, which keeps the cost linear
REACH = 3  # in median distances from the median


class NumericOptions(CoherenceOptions, frozen=True):
    estimate: Literal["mean", "median"] = "mean"


class ScaledCoherence(Coherence[Column]):
    """The base of methods that weight annotators by their nearness to others, in a learned unit.

    A batch run measures that unit of distance from the data, and live updates keep it until the
    next batch run.
    """

    widths = Widths(item=2, annotation=2, annotator=2, project=4)

    @abstractmethod
    def scale(self, values: Column, *, is_whole: bool) -> MapReduce[float]:
        """Measure the unit in which distances between answers are expressed, from these values.

        `is_whole` says that they are all the project's values, as in a batch run. Before the first
        batch run, only the few values in a live update are at hand.
        """

    def unit(self, block: Block[Column], statistics: Statistics) -> float:
        logs, count = statistics.project[-2:]
        return (
            float(np.exp(logs / count))
            if count
            else alone(self.scale(block.values, is_whole=False))
        )

    def fit(self, block: Block[Column]) -> MapReduce[Solution[float]]:
        contributions = self.nothing(block)
        if unit := (yield from self.scale(block.values, is_whole=True)):
            # As a logarithm, it fits in fixed point at any size.
            contributions.items[:] = mean_contributions(np.log([unit]))
        statistics = yield from self.statistics(block, contributions)
        return (yield from self.iterate(block, self.update(block, statistics, contributions)))


class NumericCoherence(ScaledCoherence[Grid]):
    """A weighted mean or median of numbers, trusting annotators who are near the others.

    Coherence is 1 / (1 + D/s), for the Chebyshev distance D from the others' estimate (eqs. 3.30
    and 3.31 of Bernaschina, 2014, which prints the latter with a minus sign).

    The `paper` variant has s = 1, and takes the weighted mean or median (eqs. 3.27 and 3.29). With
    coordinates from 0 to 1, that weighs everyone alike. So `tuned` has s = 0.2σ, where σ is the
    project's spread (see `scale_of`).

    `tuned` also guards its mean against outliers, with `robust_means`. For numbers and vectors, an
    answer loses most of its weight only at about 10σ or more from its item's median, since honest
    ratings differ widely. Where items differ far more than the answers on one item do, as with
    prices, σ is too large for that to catch outliers, so use `estimate=median`.
    """

    kind: Numeric
    options_type: ClassVar[type[Options]] = NumericOptions
    least_reach = 10.0  # in spreads: ratings differ widely, so only extreme outliers lose weight

    @property
    def takes_median(self) -> bool:
        return bool(self.options.estimate == "median")

    def scale(self, values: Grid, *, is_whole: bool) -> MapReduce[float]:
        return scale_of(values, is_whole=is_whole)

    def coherences(self, values: Grid, weights: Floats, unit: float) -> Floats:
        others = values.medians_of_others if self.takes_median else values.means_of_others
        as_printed = self.weighted and not self.tuned
        return closeness(
            values.distances(others(weights)), 1 if as_printed else HALF_COHERENCE * unit
        )

    def consensus(self, values: Grid, weights: Floats, unit: float) -> Consensus:
        if self.takes_median:
            centres = values.medians(weights)
        elif self.tuned:
            centres = robust_means(values, weights, self.least_reach * unit)
        else:
            centres = values.means(weights)
        estimates = [*map(self.kind.from_row, values.by_item(centres))]
        return Consensus(estimates, self.kind.similarities(values, centres[values.column], unit))


class Mean(NumericCoherence):
    """The unweighted mean: Bernaschina (2014), eq. 3.25."""

    name = "mean"
    weighted = takes_median = False
    options_type = Options


class Median(Mean):
    """The unweighted median: Bernaschina (2014), eq. 3.26."""

    name = "median"
    takes_median = True


class RansacOptions(Options, frozen=True):
    threshold: Proportion = 0.5


class Ransac(Mean):
    """Averages the largest group of answers that agree: RANSAC, by Fischler and Bolles (1981).

    Each answer, or up to 32 evenly spaced ones, is proposed as the estimate. Its inliers are the
    answers whose similarity to it reaches `threshold`. The proposal with the most inliers wins, and
    closer inliers break a tie. The estimate is the mean of the winner's inliers.
    """

    name = "ransac"
    options_type = RansacOptions

    def consensus(self, values: Grid, weights: Floats, unit: float) -> Consensus:
        inliers, best = np.zeros(len(weights), bool), np.full(len(values.counts), -np.inf)
        for proposals in values.rows_in_turn(MOST_PROPOSALS):
            alike = self.kind.similarities(values, proposals, unit)
            # An empty box is unlike even itself.
            is_near = (alike >= self.options.threshold) | (values.distances(proposals) == 0)
            support = is_near * (1 + fixed_point(alike) / (values.counts[values.item] + 1))
            scores = fixed_point(sum_by(values.item, support, len(best)))
            inliers = np.where((scores > best)[values.item], is_near, inliers)
            best = np.maximum(scores, best)
        centres = values.means(inliers * 1.0)
        estimates = [*map(self.kind.from_row, values.by_item(centres))]
        return Consensus(estimates, self.kind.similarities(values, centres[values.column], unit))


def robust_means(grid: Grid, weights: Floats, least_reach: float = 0.0) -> Floats:
    """Return weighted means in which answers far from the median count for less.

    Each weight is multiplied by 1 / (1 + (D/h)²)², where D is the answer's distance from the
    weighted median. The reach h is three times the item's median D, and at least `least_reach`.
    """
    distances = grid.distances(grid.medians(weights)[grid.column])
    reach = np.maximum(REACH * median_by(grid.item, distances, len(grid.counts)), least_reach)
    near = ratio(reach[grid.item], np.hypot(reach[grid.item], distances), 1.0)
    return grid.means(weights * np.maximum(near**4, 1e-200))  # w / (1 + (D / reach)²)²


METHODS = (NumericCoherence, Ransac, Mean, Median)
