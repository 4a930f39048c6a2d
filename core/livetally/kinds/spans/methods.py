"""The methods for `spans`. They vote on whole spans, so their cost ignores the text's length."""

from bisect import bisect
from collections import defaultdict
from itertools import compress
from math import floor
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from livetally.arrays import Bools, Floats, fixed_point, sum_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.objects.voting import ObjectMajority
from livetally.kinds.segments import Segments
from livetally.kinds.spans.candidates import Candidates, Span
from livetally.methods.base import Options
from livetally.methods.coherence import Coherence, Consensus, ThresholdOptions, VoteOptions

LEAST_SUPPORT = 0.25
_MOST = 0.501  # of the weight
_OTHER_LABEL = 0.5  # what a vote for the same range counts for, if its label differs
_LENGTH = 0.1  # of the weight, for each factor of e: people stop short more than they run over


class SpanCoherence(Coherence[Candidates]):
    """A weighted vote on each span, in which spans match only if they have the same start and end.

    People miss spans more often than they invent them. So on an item with n answers, a span needs
    only min(1/4 + 1/(2n), 1/2) of the total weight. A vote for the same range with another label
    counts for half.

    Of spans that overlap, the best supported is kept. So is any that has over half the weight,
    which lets spans nest. Sometimes this keeps under half as many spans as the item's average
    answer has. That shows that annotators disagree on where spans start and end, so the item's
    spans are then also matched by overlap.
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
        estimates = values.by_item(chosen, values.spans(chosen))
        marked = sum_by(values.item, values.shares(weights) * values.sizes, len(estimates))
        if (is_loose := 2 * values.per_item(chosen) < marked - TIE_MARGIN).any():
            loose = np.flatnonzero(is_loose).tolist()
            for at, more in zip(loose, self._by_overlap(values, weights, is_loose), strict=True):
                estimates[at] = self.kind.merged(estimates[at] + _apart_from(estimates[at], more))
        return Consensus(estimates, values.similarities(chosen), ties.tolist())

    def _by_overlap(self, values: Candidates, weights: Floats, is_loose: Bools) -> list[list[Span]]:
        """Vote on the `is_loose` items' spans by overlap, rather than by exact ends.

        Returns, for each such item, the median of each group of spans that has over half the
        weight.
        """
        kind, rows = (
            Segments(replace(self.kind.settings, kind=Segments.name)),
            is_loose[values.item],
        )
        marks = kind.column([*compress(values.answers, rows)], values.counts[is_loose])
        vote = ObjectMajority(kind, {"threshold": max(self.options.threshold or 0, _MOST)})
        return [
            [
                {
                    "start": floor(it["start"] + 0.5),
                    "end": floor(it["end"] + 0.5),
                    "label": it["label"],
                }
                for it in own
            ]
            for own in vote.consensus(marks, weights[rows], 0.0).estimates
        ]


class SpanMajority(SpanCoherence):
    name = "majority"
    weighted = False
    options_type = VoteOptions


def _apart_from(kept: list[Span], more: list[Span]) -> list[Span]:
    """Return the spans in `more` that overlap no span in `kept`."""
    starts, ends = (np.sort([it[edge] for it in kept]) for edge in ("start", "end"))
    return [
        it
        for it in more
        if starts.searchsorted(it["end"]) == ends.searchsorted(it["start"], "right")
    ]


def _best_apart(values: Candidates, wanted: Bools, merit: Floats) -> Bools:
    """Mark a set of `wanted` spans that do not overlap, chosen greedily by highest `merit`."""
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
