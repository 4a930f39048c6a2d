"""Numbers, vectors and single boxes (section 3.3.3)."""

from typing import ClassVar, Literal

import numpy as np

from livetally.arrays import Floats, median_by, ratio
from livetally.kinds.box.geometry import as_boxes, iou
from livetally.kinds.boxes import Box
from livetally.kinds.number import Numeric
from livetally.kinds.number.grid import Grid
from livetally.methods.base import Options, Step, counted
from livetally.methods.block import Block, Statistics, Widths
from livetally.methods.coherence import Coherence, CoherenceOptions, Consensus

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
        if count:
            return float(np.exp(logs / count))
        # Before the first batch there may be one item to go by. Its size hints at the range.
        sizes = np.abs(block.values.entries)
        return max(block.values.spread, float(np.median(sizes)) / 2) if len(sizes) else 0.0

    def start(self, block: Block[Grid]) -> Step[float]:
        contributions = self.nothing(block)
        if spread := block.values.spread:  # as a logarithm, it fits in fixed point at any size
            contributions.items[:] = counted(np.log([spread]))
        return self.sweep(block, contributions)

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
        estimates = [*map(self.kind.from_row, values.by_item(centres))]
        return Consensus(estimates, self.likeness(values, centres[values.column], unit))

    def likeness(self, values: Grid, references: Floats, unit: float) -> Floats:
        """Each answer's similarity to the references, which are per entry."""
        if isinstance(self.kind, Box):
            return iou(as_boxes(values.entries), as_boxes(references))
        return _closeness(values.distances(references), unit)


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
