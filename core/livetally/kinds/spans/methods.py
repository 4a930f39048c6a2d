"""The methods for `spans`: a vote on each whole span, so that a text's length costs nothing."""

from bisect import bisect
from collections import defaultdict
from typing import ClassVar

import numpy as np

from livetally.arrays import Bools, Floats, fixed_point, sum_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.spans.candidates import Candidates
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus, ThresholdOptions, VoteOptions

LEAST_SUPPORT = 0.25
_OTHER_LABEL = 0.5  # what a vote for the same range counts for, if its label differs
_LENGTH = 0.1  # of the weight, for each factor of e: people stop short more than they run over


class SpanCoherence(Coherence[Candidates]):
    """People miss spans more often than they invent them, so one needs well under half the weight.

    Of spans that overlap, the best supported is kept. So is any that has over half the weight,
    which lets spans nest.
    """

    options_type: ClassVar[type[Options]] = ThresholdOptions

    def coherences(self, values: Candidates, weights: Floats, unit: float) -> Floats:
        return values.agreements(weights)

    def consensus(self, values: Candidates, weights: Floats, unit: float) -> Consensus:
        support = scores = values.support(weights)
        if self.weighted:
            others = sum_by(values.range, support, len(support))[values.range] - support
            scores = support + _OTHER_LABEL * others
        one_answer = 1 / values.counts[values.element_item]
        needed = self.options.threshold or np.minimum(LEAST_SUPPORT + one_answer / 2, 0.5)
        wanted = scores >= needed - TIE_MARGIN
        merit = fixed_point(scores + _LENGTH * np.log(values.end - values.start))
        is_sure = wanted & (support > 0.5 + TIE_MARGIN)
        chosen = is_sure | _best_apart(values, wanted, np.where(is_sure, np.inf, merit))
        ties = values.per_item(np.abs(support - 0.5) <= TIE_MARGIN) > 0
        spans = values.spans(chosen)
        return Consensus(values.by_item(chosen, spans), values.similarities(chosen), ties.tolist())


class SpanMajority(SpanCoherence):
    name = "majority"
    weighted = False
    options_type = VoteOptions


def _best_apart(values: Candidates, wanted: Bools, merit: Floats) -> Bools:
    """Take the wanted spans in order of merit, and skip each that overlaps one already taken."""
    order = np.lexsort((values.start - values.end, -merit))
    order = order[wanted[order]]
    columns = (order, values.element_item[order], values.start[order], values.end[order])
    chosen, edges_of = np.zeros(len(wanted), bool), defaultdict[int, list[int]](list)
    for element, item, start, end in zip(*(column.tolist() for column in columns), strict=True):
        edges = edges_of[item]
        place = bisect(edges, start)
        if place % 2 == 0 and (place == len(edges) or edges[place] >= end):
            edges[place:place] = start, end
            chosen[element] = True
    return chosen


METHODS = (SpanCoherence, SpanMajority)
