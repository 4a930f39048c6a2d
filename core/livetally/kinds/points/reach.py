"""Learns how far apart two people's clicks on one object may be, in the data's own unit."""

from collections import Counter

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, positions
from livetally.kinds.objects.column import Marks
from livetally.mapreduce import MapReduce, total

_PARTNERS = 3  # the other answers on its item that each answer is compared with
_STEPS_AN_OCTAVE, _ZERO = 16, -(10**6)  # distances are counted by their logarithms
_WINDOW = 3.5  # times the usual distance: further clicks are taken to be on different objects
_REACH = 3.0  # times the usual distance between two clicks on one object
_BLIND_SHARE = 0.02  # of a large coordinate: the reach when the usual distance is zero or unknown


def places_of(marks: Marks) -> Floats:
    return np.array([it["point"] for it in marks.marks], float).reshape(-1, 2)


def learn_reach(marks: Marks) -> MapReduce[float]:
    """Return the *reach*: the distance within which two clicks are taken to be on one object.

    It is three times the usual gap between two annotators' clicks on one object. Clicks of two
    annotators that are each other's nearest are either on one object, or unrelated. To leave out
    the unrelated ones, the usual gap is first guessed as the tenth percentile of such pairs' gaps.
    The guess is then replaced by the median of the gaps that are at most `_WINDOW` times as long,
    until it stops growing.
    """
    places = places_of(marks)
    gaps = yield total(_by_logarithm(_mutual_gaps(places, marks.drawn, marks.counts)))
    sizes = yield total(_by_logarithm(np.abs(places).max(axis=1, initial=0)))
    apart = Counter({step: count for step, count in gaps.items() if step != _ZERO})
    usual, previous = _quantile(apart, 0.1), -1.0
    while usual > previous:
        near = {step: count for step, count in gaps.items() if _length(step) <= _WINDOW * usual}
        previous, usual = usual, _quantile(Counter(near), 0.5)
    return _REACH * usual or _BLIND_SHARE * _quantile(sizes, 0.9) or 1.0


def _mutual_gaps(places: Floats, drawn: Ints, counts: Ints) -> Floats:
    """Return the distances between two annotators' clicks that are each other's nearest."""
    from scipy.spatial import KDTree

    if not len(places):
        return np.zeros(0)
    # Each answer gets a plane of its own, far from the others, so that one tree serves them all.
    answer, spacing = owners(drawn), 4 * float(np.ptp(places)) + 1
    tree = KDTree(np.column_stack([places, answer * spacing]), balanced_tree=False)
    size, first = counts.repeat(counts), offsets_of(counts)[:-1].repeat(counts)
    found = []
    for step in range(1, _PARTNERS + 1):
        partner = first + (positions(counts) + step) % size
        rows = np.flatnonzero(((step < size) & (drawn[partner] > 0))[answer])
        gaps, nearest = tree.query(np.column_stack([places[rows], partner[answer[rows]] * spacing]))
        back, _ = tree.query(np.column_stack([places[nearest], answer[rows] * spacing]))
        found.append(gaps[back >= gaps])
    return np.concatenate(found)


def _by_logarithm(lengths: Floats) -> Counter[int]:
    steps = np.rint(np.log2(lengths[lengths > 0]) * _STEPS_AN_OCTAVE).astype(int)
    distinct, counts = np.unique(steps, return_counts=True)
    found = Counter(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
    return found + Counter({_ZERO: len(lengths) - len(steps)})


def _length(step: int) -> float:
    return float(2 ** (step / _STEPS_AN_OCTAVE))


def _quantile(counts: Counter[int], share: float) -> float:
    steps = sorted(counts)
    running = np.cumsum([counts[it] for it in steps])
    return _length(steps[running.searchsorted(share * running[-1])]) if steps else 0.0
