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
    """A weighted vote on each pixel (eq. 3.21), compared by Jaccard's index (eq. 3.23).

    Unless it is given a threshold, `tuned` votes twice. The second time, an answer's weight falls
    with its distance from the first result.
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
            # A pair gets no second vote: the larger mask would always be the nearer.
            nearness = np.where(runs.counts[runs.item] > 2, runs.jaccard(margins >= 0) + 1e-3, 1)
            second = runs.vote(integer_weights(weights * nearness**2, runs.counts))
            margins = runs.margins(second, self.threshold)
        even = runs.margins(vote, 0.5) == 0
        split = sum_by(runs.segment_item, even, len(runs.counts))
        texts = rle.encode_all(*runs.run_lengths(margins >= 0))
        masks = [{"size": size, "counts": it} for size, it in zip(values.sizes, texts, strict=True)]
        return Consensus(masks, runs.jaccard(margins >= 0), (split > 0).tolist())


class MaskMajority(MaskCoherence):
    """An unweighted vote on each pixel (eq. 3.20)."""

    name = "majority"
    weighted = False
    options_type = VoteOptions


METHODS = (MaskCoherence, MaskMajority)
