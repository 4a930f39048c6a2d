"""Fleiss's kappa, overall and for each class, and Cohen's for pairs of annotators."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from livetally.arrays import Ints, offsets_of, owners, renumbered, sum_by
from livetally.reliability.coefficient import UNDEFINED, Coefficient, coefficient

MOST_PAIRED = 1000  # annotators; the busiest are taken
_Z = 1.96


def fleiss_kappa(counts: Ints, codes: Ints) -> Coefficient:
    """Return Fleiss's kappa, with every item counting the same however many answers it has."""
    item, label, times = _cells(len(counts), owners(counts), codes)
    shares = times / counts[item]
    overall = np.bincount(label, shares) / len(counts)
    if np.count_nonzero(overall) < 2:
        return UNDEFINED.copy()
    within = shares * (counts[item] - times) / (counts[item] - 1)
    between = shares * (1 - overall[label])
    sums = (sum_by(item, it, len(counts)) for it in (within, between))
    return coefficient(next(sums), next(sums), np.ones(len(counts)))


def class_kappas(
    counts: Ints, items: Ints, labels: Ints, classes: int
) -> Iterator[tuple[int, Coefficient]]:
    """Yield how often each class was chosen, and Fleiss's kappa for choosing it or not."""
    item, label, times = _cells(len(counts), items, labels)
    for start, end in pairwise(offsets_of(np.bincount(label, minlength=classes)).tolist()):
        # A last entry stands for all the items on which no one chose it.
        chosen, answers = np.append(times[start:end], 0), np.append(counts[item[start:end]], 2)
        repeats = np.append(np.ones(end - start), len(counts) - (end - start))
        shares = chosen / answers
        overall = shares.sum() / len(counts)
        within = 2 * shares * (answers - chosen) / (answers - 1)
        between = shares * (1 - overall) + (1 - shares) * overall
        yield int(chosen.sum()), coefficient(within, between, np.ones(len(shares)), repeats)


def cohen_kappas(
    counts: Ints, annotator: Ints, codes: Ints, fewest: int, most: int | None
) -> Iterator[tuple[int, int, int, Coefficient]]:
    """Yield (annotator, annotator, shared items, Cohen's kappa), the most shared items first.

    Only pairs who share at least `fewest` items are listed, and at most `most` pairs. The interval
    is that of Cohen (1960).
    """
    from scipy.sparse import csr_array

    answers = np.bincount(annotator)
    busiest = np.sort(np.argsort(-answers, kind="stable")[:MOST_PAIRED])
    busiest = busiest[answers[busiest] >= fewest]
    row_of = np.full(len(answers), -1)
    row_of[busiest] = np.arange(len(busiest))
    kept = np.flatnonzero(row_of[annotator] >= 0)
    row, item, codes = row_of[annotator[kept]], owners(counts)[kept], codes[kept]

    def by_item(chosen: Ints | slice) -> Any:
        """Return a sparse items × annotators matrix that marks the chosen answers."""
        offsets = offsets_of(np.bincount(item[chosen], minlength=len(counts)))
        return csr_array((np.ones(offsets[-1]), row[chosen], offsets), (len(counts), len(busiest)))

    answered = by_item(slice(None))
    shared, agreed, by_chance = (csr_array((len(busiest), len(busiest))) for _ in range(3))
    order = codes.astype(np.min_scalar_type(codes.max(initial=0))).argsort(kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        gave = by_item(own)
        by_annotator = gave.T.tocsr()
        # How often the first gave this label, on the items that the second answered.
        margins = by_annotator @ answered
        shared, agreed = shared + margins, agreed + by_annotator @ gave
        by_chance += margins.multiply(margins.T)

    overlaps = shared.toarray()
    firsts, seconds = np.nonzero(np.triu(overlaps >= fewest, 1))
    ranked = np.argsort(-overlaps[firsts, seconds], kind="stable")[:most]
    pairs = firsts[ranked], seconds[ranked]
    columns = (overlaps[pairs], agreed.toarray()[pairs], by_chance.toarray()[pairs])
    for first, second, *sums in zip(
        *(it.tolist() for it in (busiest[pairs[0]], busiest[pairs[1]], *columns)), strict=True
    ):
        yield first, second, int(sums[0]), _cohen(*sums)


def _cohen(items: float, agreed: float, by_chance: float) -> Coefficient:
    observed, room = agreed / items, 1 - by_chance / items**2
    if not room:
        return UNDEFINED.copy()
    value = 1 - (1 - observed) / room
    margin = _Z * (observed * (1 - observed) / items) ** 0.5 / room
    return Coefficient(value=value, low=max(value - margin, -1.0), high=min(value + margin, 1.0))


def _cells(item_count: int, items: Ints, labels: Ints) -> tuple[Ints, Ints, Ints]:
    """Count each label on each item. Returns the items, labels and counts, in order of label."""
    cell, keys = renumbered(labels * item_count + items)
    times = np.bincount(cell, minlength=len(keys))
    label, item = np.divmod(keys[times > 0], item_count)
    return item, label, times[times > 0]
