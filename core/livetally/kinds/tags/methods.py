"""The methods for `tags`: a vote on each tag that anyone gave."""

import zlib
from itertools import compress
from typing import ClassVar

import numpy as np

from livetally.arrays import Floats, Ints, ratio, sum_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.sets import LabelledSets
from livetally.methods.base import Options, Step, score_contributions
from livetally.methods.block import Block, Contributions, Statistics, Widths
from livetally.methods.coherence import Coherence, Consensus, ThresholdOptions, VoteOptions

AGREEING_ANSWERS = 1.5  # that a tag needs, so that one answer among several is not enough
LEAST_SUPPORT = 0.15
BUCKETS = 64  # that tags are hashed into, so that no vocabulary makes the statistics grow
_PRIOR_ANSWERS = 10.0  # how far an annotator is taken to use a tag as the crowd does
_RARE = 0.1  # a share of answers, below which differences in use mean little


class TagVote(Coherence[LabelledSets]):
    """An unweighted vote on each tag, which keeps the tags that enough annotators gave."""

    name = "majority"
    weighted = False
    options_type: ClassVar[type[Options]] = VoteOptions

    def coherences(self, values: LabelledSets, weights: Floats, unit: float) -> Floats:
        return values.agreements(weights)

    def consensus(self, values: LabelledSets, weights: Floats, unit: float) -> Consensus:
        support, needed = values.support(weights), self.options.threshold
        if needed is None:
            answers = values.effective_answers(weights)[values.element_item]
            needed = np.clip(AGREEING_ANSWERS / answers, LEAST_SUPPORT, 0.5)
        chosen = support >= needed - TIE_MARGIN
        estimates = [*map(sorted, values.by_item(chosen, [*compress(values.names, chosen)]))]
        ties = values.per_item(np.abs(support - needed) <= TIE_MARGIN) > 0
        similarities = values.similarities(chosen)
        return Consensus(estimates, similarities, ties.tolist(), values.listed(support))


class TagCoherence(TagVote):
    """A weighted vote on each tag, which discounts annotators who repeat the same tags.

    People think of different tags, so a tag is kept if it has the weight of just 1.5 answers. That
    bar is clipped to between 15% and 50% of the total weight on the item.

    Spammers agree with each other by giving the same few tags to everything. So an answer's
    coherence, its Dice index with the others, is multiplied by the mean over its tags of (u + 0.1)
    / (h + 0.1), at most 1. u is the share of the crowd's answers that have the tag, and h the share
    of its annotator's. To bound memory, tags are hashed into 64 buckets, and those shares are
    counted by bucket.
    """

    name = "coherence"
    weighted = True
    options_type = ThresholdOptions
    tolerance = 1e-3  # where people seldom agree, the weights settle slowly
    widths = Widths(item=0, annotation=2, annotator=2 + BUCKETS, project=2 + BUCKETS)

    def update(
        self, block: Block[LabelledSets], statistics: Statistics, old: Contributions
    ) -> Step[float]:
        weights = self._weights(block, _of_coherence(statistics), old)
        novelty = np.where(block.is_gold[block.item], 1, _novelty(block, statistics, old))
        scores = self.checked_coherences(block, weights, 0.0) * novelty
        return Step(0.0, score_contributions(block, scores), weights)

    def total(self, block: Block[LabelledSets], contributions: Contributions) -> Statistics:
        answer, rows = block.values.answer, contributions.annotations
        cells = block.annotator[answer] * BUCKETS + _buckets(block)
        uses = sum_by(cells, rows[answer, 1], block.annotator_count * BUCKETS)
        sums = np.hstack(
            [super().total(block, contributions).annotators, uses.reshape(-1, BUCKETS)]
        )
        return Statistics(sums, sums.sum(axis=0))

    def quality(self, statistics: Statistics) -> Floats:
        return super().quality(_of_coherence(statistics))


def _of_coherence(statistics: Statistics) -> Statistics:
    return Statistics(statistics.annotators[:, :2], statistics.project[:2])


def _buckets(block: Block[LabelledSets]) -> Ints:
    def hashed() -> Ints:
        hashes = np.fromiter(map(zlib.crc32, map(str.encode, block.values.names)), np.intp)
        return hashes[block.values.element] % BUCKETS

    return block.kept(np.ndarray, hashed)


def _novelty(block: Block[LabelledSets], statistics: Statistics, old: Contributions) -> Floats:
    """Return a factor from 0 to 1 for each answer, low if its annotator overuses its tags.

    It is the mean, over the answer's tags, of how often the crowd uses the tag relative to how
    often the annotator does.
    """
    values, columns = block.values, 2 + _buckets(block)
    annotator, own = block.annotator[values.answer], old.annotations[values.answer, 1]
    usual = statistics.project[columns] / max(statistics.project[1], 1)
    uses, answers = ((statistics.annotators[annotator, it] - own).clip(0) for it in (columns, 1))
    habit = (uses + _PRIOR_ANSWERS * usual) / (answers + _PRIOR_ANSWERS)
    ratios = np.minimum((usual + _RARE) / (habit + _RARE), 1)
    return ratio(values.per_answer(ratios), values.sizes.astype(float), 1.0)


METHODS = (TagCoherence, TagVote)
