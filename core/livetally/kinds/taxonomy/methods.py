"""The methods for `taxonomy`: a vote at each level of the tree, as deep as the crowd agrees."""

from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, positions
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.sets import LabelledSets, leaders
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus

AGREED = 0.55  # of the weight; over a half, so that slightly unequal weights settle no even split
AGREED_ALONE = 0.8  # for a node that only one answer has


class PathCoherence(Coherence[LabelledSets]):
    """A weighted vote on each node. The estimate is the deepest node that has enough weight.

    Each answer is a path in a tree of labels, and votes for every node on that path. A node needs
    55% of the weighted vote on its item, or 80% if only one answer votes for it. If no node has
    enough, the estimate is the top-level node with the most.
    """

    options_type: ClassVar[type[Options]] = Options

    def coherences(self, values: LabelledSets, weights: Floats, unit: float) -> Floats:
        return values.agreements(weights)

    def consensus(self, values: LabelledSets, weights: Floats, unit: float) -> Consensus:
        support, item = values.support(weights), values.element_item
        depth, is_lone = positions(values.sizes)[values.example], np.bincount(values.element) == 1
        is_agreed = support >= np.where(is_lone, AGREED_ALONE, AGREED) - TIE_MARGIN
        tops, ties = leaders(item, support * (depth == 0))
        is_agreed[tops] = True
        deepest, _ = leaders(item, is_agreed * (depth + 1.0))
        estimates = [values.names[node] for node in deepest.tolist()]
        similarities = values.similarities(is_agreed)
        return Consensus(estimates, similarities, ties.tolist(), values.listed(support))


class PathMajority(PathCoherence):
    name = "majority"
    weighted = False


METHODS = (PathCoherence, PathMajority)
