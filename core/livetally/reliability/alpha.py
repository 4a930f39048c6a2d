"""Krippendorff's alpha, at each level of measurement. Every item must have two answers or more."""

from collections.abc import Callable
from functools import cache

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, positions, renumbered, sum_by
from livetally.reliability.coefficient import Coefficient, coefficient

MOST_DISTINCT = 200  # values, up to which all are compared with all
MOST_PAIRS = 20_000  # that are sampled otherwise, both within items and between them
_MOST_PARTNERS = 20
_ITEMS_AT_ONCE = 10_000


def nominal_alpha(counts: Ints, codes: Ints) -> Coefficient:
    """Return Krippendorff's alpha for unordered labels: any two different codes are 1 apart.

    `counts` has each item's number of answers, and `codes` has the answers, item by item.
    """
    item = owners(counts)
    cell, _ = renumbered(item * (codes.max() + 1) + codes)
    within = counts[item] - np.bincount(cell)[cell]
    return _alpha(counts, within * 1.0, len(codes) - np.bincount(codes)[codes] * 1.0)


def ordinal_alpha(counts: Ints, ranks: Ints) -> Coefficient:
    """Return Krippendorff's alpha for ordered labels.

    The distance between two answers is the square of the number of answers ranked between them.
    """
    times = np.bincount(ranks)
    return interval_alpha(counts, (times.cumsum() - times / 2)[ranks, None])


def interval_alpha(counts: Ints, rows: Floats) -> Coefficient:
    """Return Krippendorff's alpha for numbers or vectors, by squared Euclidean distance."""
    item, rows = owners(counts), rows - rows[0]  # so that equal numbers are exactly 0 apart
    rows /= np.abs(rows).max() or 1
    means = sum_by(item, rows, len(counts)) / counts[:, None]
    from_item = ((rows - means[item]) ** 2).sum(axis=1)
    from_whole = ((rows - rows.mean(axis=0)) ** 2).sum(axis=1)
    within = counts[item] * from_item + sum_by(item, from_item, len(counts))[item]
    return _alpha(counts, within, len(item) * from_whole + from_whole.sum())


def alpha_by_distance(
    counts: Ints, codes: Ints, distance: Callable[[int, int], float]
) -> Coefficient:
    """Return Krippendorff's alpha under any distance between two answers' codes.

    With over 200 distinct codes, it is estimated from a sample of pairs.
    """
    measure = cache(distance)

    def apart(firsts: Ints, seconds: Ints) -> Floats:
        low, high = np.minimum(firsts, seconds).tolist(), np.maximum(firsts, seconds).tolist()
        return np.array([measure(a, b) if a != b else 0.0 for a, b in zip(low, high, strict=True)])

    if (distinct := int(codes.max()) + 1) > MOST_DISTINCT:
        return _sampled_alpha(counts, codes, apart)
    table = apart(*np.divmod(np.arange(distinct**2), distinct)).reshape(distinct, distinct)
    item, within = owners(counts), np.zeros(len(codes))
    for first in range(0, len(counts), _ITEMS_AT_ONCE):
        some = slice(*item.searchsorted([first, first + _ITEMS_AT_ONCE]))
        own = item[some] - first
        tally = np.bincount(own * distinct + codes[some], minlength=(own[-1] + 1) * distinct)
        within[some] = (tally.reshape(-1, distinct) @ table)[own, codes[some]]
    return _alpha(counts, within, (table @ np.bincount(codes))[codes])


def _alpha(counts: Ints, within: Floats, between: Floats) -> Coefficient:
    """Return alpha from each answer's summed distances to the others on its item, and to all."""
    item, size = owners(counts), len(counts)
    return coefficient(
        sum_by(item, within, size) / (counts - 1),
        sum_by(item, between, size) / (len(item) - 1),
        counts.astype(float),
    )


def _sampled_alpha(counts: Ints, codes: Ints, apart: Callable[[Ints, Ints], Floats]) -> Coefficient:
    """Estimate alpha from random pairs of answers. The interval covers that sampling too."""
    rng, answers = np.random.default_rng(0), len(codes)
    partners = min(max(MOST_PAIRS // answers, 1), _MOST_PARTNERS)
    chosen = np.sort(rng.permutation(answers)[:MOST_PAIRS]).repeat(partners)
    item = owners(counts)[chosen]
    start, count = offsets_of(counts)[item], counts[item]
    near: Ints = start + (positions(counts)[chosen] + rng.integers(1, count, dtype=np.intp)) % count
    far: Ints = (chosen + rng.integers(1, answers, len(chosen))) % answers
    items, group, sizes = np.unique(item, return_inverse=True, return_counts=True)
    within, between = (
        sum_by(group, apart(codes[chosen], codes[others]), len(items)) for others in (near, far)
    )
    return coefficient(within, between, sizes.astype(float))
