"""Weighted votes on run-length encoded masks, which never expand them to pixels."""

from typing import NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, Ints, offsets_of, owners, ratio, spans, sum_by
from livetally.arrays.sorting import numbered

MOST_ANSWERS_LEFT_OUT = 200  # with more on an item, leaving one out hardly changes the vote


class Vote(NamedTuple):
    """The weight behind each segment (stretch of pixels) of some items' masks.

    The weights are whole numbers, so that their sums are exact.
    """

    weights: Floats  # per answer
    totals: Floats  # per item
    support: Floats  # per segment


class Runs:
    """Some items' masks as runs of pixels, for voting without expanding them.

    Each mask is given as *toggles*: the rising pixel numbers at which a run starts, then ends, in
    turn. An item's pixels are cut into *segments* wherever any of its answers has a toggle.
    Segments are numbered through all the items.
    """

    def __init__(self, toggles: Ints, per_answer: Ints, counts: Ints, pixels: Ints) -> None:
        """Cut each item's pixels into stretches within which no annotator's mask changes.

        `toggles` has the pixels at which runs start and end, for all the answers end to end.
        `per_answer` counts each answer's toggles. `counts` and `pixels` give each item's numbers of
        answers and pixels.
        """
        self.counts, self.item = counts, owners(counts)
        self._origins = offsets_of(pixels)
        flat = toggles + self._origins[self.item].repeat(per_answer)
        edges = np.concatenate([flat, self._origins])
        found, example = numbered(edges)
        self._cuts = edges[example]
        segment, self._segment_offsets = found[: len(flat)], found[len(flat) :]
        self._run_start, self._run_end = segment[::2].copy(), segment[1::2].copy()
        self._runs = per_answer // 2
        self._run_offsets = offsets_of(self._runs)
        self.sizes = np.diff(self._cuts)  # per segment
        self._segments = np.diff(self._segment_offsets)  # per item
        self.segment_item = owners(self._segments)
        self._areas = self._per_answer(flat[1::2] - flat[::2])

    def vote(self, weights: Floats) -> Vote:
        own, size = weights.repeat(self._runs), len(self._cuts)
        steps = sum_by(self._run_start, own, size) - sum_by(self._run_end, own, size)
        return Vote(weights, sum_by(self.item, weights, len(self.counts)), steps.cumsum()[:-1])

    def margins(self, vote: Vote, threshold: float) -> Floats:
        """Return by how much the vote for each stretch of pixels exceeds what it needs to be kept.

        A stretch needs the fraction `threshold` of the total weight of its item's answers.
        """
        return vote.support - np.rint(threshold * vote.totals).clip(1).repeat(self._segments)

    def jaccard(self, chosen: Bools) -> Floats:
        """Return the IoU of each answer's mask with its item's reference mask.

        `chosen` marks the stretches of pixels that make up each item's reference mask.
        """
        return ratio(*self._overlaps(chosen), 1.0)

    def jaccard_with_others(self, vote: Vote, threshold: float) -> Floats:
        """Return the IoU of each answer's mask with the mask voted by the item's other answers."""
        margins = self.margins(vote, threshold)
        common, united = self._overlaps(margins >= 0)
        # Leaving an answer out can only turn segments whose margin is within its weight.
        heaviest = np.maximum.reduceat(vote.weights, offsets_of(self.counts)[:-1])
        reach = np.where(self.counts <= MOST_ANSWERS_LEFT_OUT, heaviest, -1)
        least, most = ((it * reach).repeat(self._segments) for it in (-threshold, 1 - threshold))
        is_close = (least <= margins) & (margins <= most)
        # A *cell* is one answer and one close segment of its item.
        close, closes_before = np.flatnonzero(is_close), offsets_of(is_close)
        firsts = closes_before[self._segment_offsets]
        cells = np.diff(firsts)[self.item]  # per answer
        at = spans(firsts[self.item], cells)  # per cell: its segment's place among the close
        shift = (offsets_of(cells)[:-1] - firsts[self.item]).repeat(self._runs)
        begun, ended = (
            np.bincount(closes_before[it] + shift, minlength=len(at) + 1)
            for it in (self._run_start, self._run_end)
        )
        drawn = (begun - ended).cumsum()[:-1]

        needed = np.rint(threshold * (vote.totals[self.item] - vote.weights)).clip(1)
        others = vote.support[close][at] - vote.weights.repeat(cells) * drawn
        turned = np.flatnonzero((others >= needed.repeat(cells)) != (margins[close] >= 0)[at])
        segment, answer = close[at[turned]], owners(cells)[turned]
        gained = np.where(margins[segment] >= 0, -1, 1) * self.sizes[segment]
        common += sum_by(answer, gained * drawn[turned], len(self.item))
        united += sum_by(answer, gained * (1 - drawn[turned]), len(self.item))
        return ratio(common, united, 1.0)

    def run_lengths(self, chosen: Bools) -> tuple[Ints, Ints]:
        """Run-length encode each item's mask, which is made of the `chosen` stretches of pixels.

        Returns all the items' run lengths end to end, and how many of them each item has.
        """
        previous = np.roll(chosen, 1)
        previous[self._segment_offsets[:-1]] = False
        turns = np.flatnonzero(chosen != previous)
        edges = np.sort(np.concatenate([self._origins, self._cuts[turns]]))
        return np.diff(edges), np.diff(turns.searchsorted(self._segment_offsets)) + 1

    def _per_answer(self, of_runs: Ints) -> Floats:
        return np.diff(offsets_of(of_runs)[self._run_offsets]).astype(np.float64)

    def _overlaps(self, chosen: Bools) -> tuple[Floats, Floats]:
        """Count the pixels in each answer's intersection and union with a reference mask.

        `chosen` marks the stretches of pixels that make up each item's reference mask.
        """
        before = offsets_of(self.sizes * chosen)
        common = self._per_answer(before[self._run_end] - before[self._run_start])
        return common, self._areas + np.diff(before[self._segment_offsets])[self.item] - common
