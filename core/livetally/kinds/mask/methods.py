"""The methods for `mask`: Bernaschina (2014), section 3.3.2."""

from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, integer_weights, sum_by
from livetally.kinds.mask import Masks, rle
from livetally.methods.base import Options
from livetally.methods.coherence import (
    Coherence,
    Consensus,
    VoteOptions,
    WeightedVoteOptions,
)

TUNED_THRESHOLD = 0.45  # a pixel that is a little under even odds still adds to the expected IoU


class MaskCoherence(Coherence[Masks]):
    """A vote on each pixel, with annotators weighted by how well their masks overlap the others'.

    That overlap, called coherence, is Jaccard's index: see Bernaschina (2014), eqs. 3.21 and 3.23.
    The variant `paper` keeps each pixel that has half the weight. The variant `tuned` keeps those
    with 0.45 of it, and votes twice: the second vote multiplies each weight by the square of its
    mask's IoU with the first result. An item with two answers gets only the first vote. With the
    option `threshold`, there is one vote, at that share of the weight.

    On an item with over 200 answers, each mask's coherence is measured against the vote of all the
    answers, since leaving that mask out of the vote makes almost no difference.
    """

    options_type: ClassVar[type[Options]] = WeightedVoteOptions

    @property
    def threshold(self) -> float:
        return float(self.options.threshold or (TUNED_THRESHOLD if self.tuned else 0.5))

    def coherences(self, values: Masks, weights: Floats, unit: float) -> Floats:
        runs = values.runs
        vote = runs.vote(integer_weights(weights, runs.counts))
        return runs.jaccard_with_others(vote, self.threshold)

    def consensus(self, values: Masks, weights: Floats, unit: float) -> Consensus:
        runs = values.runs
        vote = runs.vote(integer_weights(weights, runs.counts))
        margins = runs.margins(vote, self.threshold)
        if self.tuned and not self.options.threshold:
            # Two answers get no second vote: the larger mask would always be the nearer.
            nearness = np.where(runs.counts[runs.item] > 2, runs.jaccard(margins >= 0) + 1e-3, 1)
            second = runs.vote(integer_weights(weights * nearness**2, runs.counts))
            margins = runs.margins(second, self.threshold)
        even = runs.margins(vote, 0.5) == 0
        split = sum_by(runs.segment_item, even, len(runs.counts))
        texts = rle.encode_all(*runs.run_lengths(margins >= 0))
        masks = [{"size": size, "counts": it} for size, it in zip(values.sizes, texts, strict=True)]
        return Consensus(masks, runs.jaccard(margins >= 0), (split > 0).tolist())


class MaskMajority(MaskCoherence):
    """An unweighted vote on each pixel: Bernaschina (2014), eq. 3.20."""

    name = "majority"
    weighted = False
    options_type = VoteOptions


METHODS = (MaskCoherence, MaskMajority)
