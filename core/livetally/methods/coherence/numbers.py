"""Numbers, vectors and single boxes (section 3.3.3)."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np

from livetally.arrays import Floats, median_by, ratio
from livetally.geometry import as_boxes, iou
from livetally.kinds.boxes import Box
from livetally.kinds.numbers import Numeric
from livetally.layouts.grid import Grid
from livetally.methods.base import Options, Solution, counted
from livetally.methods.block import Block, Statistics, Widths
from livetally.methods.coherence.base import Coherence, CoherenceOptions, Consensus

HALF_COHERENCE = 0.2  # the distance, in spreads, at which tuned coherence is 1/2
REACH = 3  # in median distances from the median
NUMBER_REACH = 10  # in spreads: ratings differ widely, and only a wild number is cast out


class NumericOptions(CoherenceOptions, frozen=True):
    estimate: Literal["mean", "median"] = "mean"


class NumericCoherence(Coherence[Grid]):
    """Coherence is 1 / (1 + D), for the Chebyshev distance D (eqs. 3.30 and 3.31).

    That depends on the units, so `tuned` measures D against the spread of the project's numbers.
    The spread is set by a batch and held until the next. The tuned mean also casts out answers
    that are far from the median.
    """

    suits = Numeric
    kind: Numeric
    options_type: ClassVar[type[Options]] = NumericOptions
    widths = Widths(item=2, annotation=2, annotator=2, project=4)

    @property
    def takes_median(self) -> bool:
        return bool(self.options.estimate == "median")

    def unit(self, block: Block[Grid], statistics: Statistics) -> float:
        logs, count = statistics.project[2:]
        return float(np.exp(logs / count)) if count else block.values.spread

    def fit(self, block: Block[Grid]) -> Solution[float]:
        solution, spread = super().fit(block), block.values.spread
        if not spread:
            return solution
        # As a logarithm, a spread of any size fits in fixed point.
        held = counted(np.full(block.item_count, np.log(spread)))
        contributions = solution.step.contributions._replace(items=held)
        return replace(solution, step=replace(solution.step, contributions=contributions))

    def coherences(self, values: Grid, weights: Floats, unit: float) -> Floats:
        others = values.medians_of_others if self.takes_median else values.means_of_others
        as_printed = self.weighted and not self.tuned
        return _closeness(
            values.distances(others(weights)), 1 if as_printed else HALF_COHERENCE * unit
        )

    def consensus(self, values: Grid, weights: Floats, unit: float) -> Consensus:
        is_box = isinstance(self.kind, Box)
        if self.takes_median:
            centres = values.medians(weights)
        elif self.tuned:
            centres = guarded_means(values, weights, 0.0 if is_box else NUMBER_REACH * unit)
        else:
            centres = values.means(weights)
        if is_box:
            likeness = iou(as_boxes(values.entries), as_boxes(centres)[values.item])
        else:
            likeness = _closeness(values.distances(centres[values.column]), unit)
        return Consensus([*map(self.kind.from_row, values.by_item(centres))], likeness)


class Mean(NumericCoherence):
    """Eq. 3.25."""

    name = "mean"
    weighted = takes_median = False
    options_type = Options


class Median(Mean):
    """Eq. 3.26."""

    name = "median"
    takes_median = True


def guarded_means(grid: Grid, weights: Floats, least_reach: float = 0.0) -> Floats:
    """Weighted means, in which a row's weight falls away with its distance from the median."""
    distances = grid.distances(grid.medians(weights)[grid.column])
    reach = np.maximum(REACH * median_by(grid.item, distances, len(grid.counts)), least_reach)
    near = ratio(reach[grid.item], np.hypot(reach[grid.item], distances), 1.0)
    return grid.means(weights * np.maximum(near**4, 1e-200))  # w / (1 + (D / reach)²)²


def _closeness(distances: Floats, unit: float) -> Floats:
    return ratio(np.full_like(distances, unit), unit + distances, 1.0)
