"""Weighted votes on run-length encoded masks, which never expand them to pixels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, Ints, offsets_of, owners, positions, ratio, sum_by

MOST_ANSWERS_LEFT_OUT = 200  # with more on an item, leaving one out hardly changes the vote


class Vote(NamedTuple):
    """A weighted vote on segments. The weights are integers, so that their sums are exact."""

    weights: Floats  # per answer
    totals: Floats  # per item
    support: Floats  # per segment


class Runs:
    """Masks as toggles: rising pixel numbers at which a run starts, then ends, in turn.

    An item's pixels are cut into segments wherever any of its answers has a run start or end.
    Segments are numbered through all the items.
    """

    def __init__(self, toggles: Sequence[Ints], counts: Ints, pixels: Ints) -> None:
        self.counts, self.item = counts, owners(counts)
        self._origins = offsets_of(pixels)
        answer = owners(np.array([len(own) for own in toggles], np.intp))
        flat = np.concatenate([np.zeros(0, np.intp), *toggles]) + self._origins[self.item[answer]]
        self._cuts, found = np.unique(np.concatenate([flat, self._origins]), return_inverse=True)
        segment, self._segment_offsets = found[: len(flat)], found[len(flat) :]
        self._run_answer, self._run_start, self._run_end = answer[::2], segment[::2], segment[1::2]
        self._keys = answer * len(self._cuts) + segment
        self.sizes = np.diff(self._cuts)  # per segment
        self.segment_item = owners(np.diff(self._segment_offsets))
        self._areas = sum_by(self._run_answer, flat[1::2] - flat[::2], len(self.item))

    def vote(self, weights: Floats) -> Vote:
        own, size = weights[self._run_answer], len(self._cuts)
        steps = sum_by(self._run_start, own, size) - sum_by(self._run_end, own, size)
        return Vote(weights, sum_by(self.item, weights, len(self.counts)), steps.cumsum()[:-1])

    def margins(self, vote: Vote, threshold: float) -> Floats:
        """Return how far each segment's support exceeds the threshold's share of the weight."""
        return vote.support - np.rint(threshold * vote.totals).clip(1)[self.segment_item]

    def jaccard(self, chosen: Bools) -> Floats:
        """Return each answer's Jaccard index with its item's chosen segments."""
        return ratio(*self._overlaps(chosen), 1.0)

    def jaccard_with_others(self, vote: Vote, threshold: float) -> Floats:
        """Return each answer's Jaccard index with the vote of the others on its item."""
        margins = self.margins(vote, threshold)
        common, united = self._overlaps(margins >= 0)
        # Leaving an answer out can only turn segments whose margin is within its weight.
        heaviest = np.maximum.reduceat(vote.weights, offsets_of(self.counts)[:-1])
        reach = np.where(self.counts <= MOST_ANSWERS_LEFT_OUT, heaviest, -1)[self.segment_item]
        close = np.flatnonzero(
            (margins <= (1 - threshold) * reach) & (margins >= -threshold * reach)
        )
        per_item = np.bincount(self.segment_item[close], minlength=len(self.counts))
        answer = owners(per_item[self.item])
        segment = close[offsets_of(per_item)[self.item[answer]] + positions(per_item[self.item])]

        drawn = self._keys.searchsorted(answer * len(self._cuts) + segment, "right") % 2 == 1
        needed = np.rint(threshold * (vote.totals[self.item] - vote.weights)).clip(1)
        chosen = vote.support[segment] - vote.weights[answer] * drawn >= needed[answer]
        gained = (chosen * 1.0 - (margins[segment] >= 0)) * self.sizes[segment]
        common += sum_by(answer, gained * drawn, len(self.item))
        united += sum_by(answer, gained * ~drawn, len(self.item))
        return ratio(common, united, 1.0)

    def outlines(self, chosen: Bools) -> list[Ints]:
        """Return the toggles of each item's chosen segments."""
        outlines = []
        for start, end in pairwise(self._segment_offsets.tolist()):
            turns = np.flatnonzero(np.diff(chosen[start:end], prepend=False, append=False))
            outlines.append(self._cuts[start + turns] - self._cuts[start])
        return outlines

    def _overlaps(self, chosen: Bools) -> tuple[Floats, Floats]:
        """Return the sizes of each answer's intersection and union with the chosen segments."""
        before = offsets_of(self.sizes * chosen)
        inside = before[self._run_end] - before[self._run_start]
        common = sum_by(self._run_answer, inside, len(self.item))
        return common, self._areas + np.diff(before[self._segment_offsets])[self.item] - common
