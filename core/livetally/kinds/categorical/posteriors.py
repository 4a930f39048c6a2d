"""Sparse class probabilities, which take memory only for the labels that each item was given."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, renumbered, spans, sum_by
from livetally.kinds.categorical import TIE_MARGIN


class Cells(NamedTuple):
    """The (item, class) cells that have answers, as a sparse items × classes table.

    A few cells with no answers may be included.
    """

    of_answer: Ints
    item: Ints  # per cell, as `label` is
    label: Ints
    offsets: Ints  # where each item's cells start, and then where the last ends

    @classmethod
    def of(cls, items: Ints, labels: Ints, classes: int) -> Self:
        """Build the cells from each answer's item and label. Answers must be in order of item."""
        of_answer, keys = renumbered(items * classes + labels)
        item, label = np.divmod(keys, classes)
        return cls(of_answer, item, label, offsets_of(np.bincount(item)))

    def sums(self, of_answers: Floats) -> Floats:
        return sum_by(self.of_answer, of_answers, len(self.item))

    def per_item(self, values: Floats) -> Floats:
        """Sum `values` by item. It has a number for each (item, class) pair that is stored here."""
        return sum_by(self.item, values, len(self.offsets) - 1)


class Posteriors:
    """Each item's class probabilities, stored only for the classes that have votes on it.

        P(t | item) ∝ (prior[t] · exp(votes[item, t])) ** power[item]

    `cells` lists the (item, class) pairs that have votes, and `votes` has a number for each pair.
    Any other pair's vote is 0. `power` sharpens or flattens an item's probabilities, and is 1 by
    default.
    """

    def __init__(
        self, cells: Cells, votes: Floats, prior: Floats, power: Floats | None = None
    ) -> None:
        self.cells, self.votes, self.prior = cells, votes, prior
        self._log_prior = np.log(prior / prior.max())
        sizes, base = np.diff(cells.offsets), self._log_prior[cells.label]
        if power is None:
            self._power, everything = np.ones(len(sizes)), np.exp(self._log_prior).sum()
        else:
            self._power, (distinct, which) = power, np.unique(power, return_inverse=True)
            everything = np.exp(np.outer(distinct, self._log_prior)).sum(axis=1)[which]
            base, votes = base * power[cells.item], votes * power[cells.item]
        # Each item's odds are scaled by the greatest, so that none overflows.
        has_others, logits = sizes < len(prior), base + votes
        shift = np.maximum.reduceat(logits, cells.offsets[:-1])
        np.maximum(shift, 0, out=shift, where=has_others)
        odds, unit = np.exp(logits - shift[cells.item]), np.exp(-shift.clip(0))
        others = (everything - cells.per_item(np.exp(base))).clip(0) * has_others * unit
        total = cells.per_item(odds) + others
        self.given: Floats = odds / total[cells.item]  # per cell
        self.others: Floats = others / total  # per item: for all the classes that have no cell
        self._unit = unit / total

    def without_votes(self, items: Ints, labels: Ints) -> Floats:
        """Return each P(label | item), supposing that the label has no vote on the item."""
        return np.exp(self._log_prior[labels] * self._power[items]) * self._unit[items]

    def winners(self, classes: int) -> tuple[Ints, Floats, Ints]:
        """Return each item's likeliest class, its probability, and how many classes tie for it.

        Only class numbers below `classes` can win.
        """
        count = len(self.others)
        winners, shares, ties = np.zeros(count, np.intp), np.zeros(count), np.zeros(count, np.intp)
        for rows, labels, probabilities in self._candidates(np.arange(count), 2):
            probabilities[labels >= classes] = -1
            leading = probabilities >= probabilities.max(axis=1, keepdims=True) - TIE_MARGIN
            first = np.arange(len(rows)), np.where(leading, labels, classes).argmin(axis=1)
            winners[rows], shares[rows] = labels[first], probabilities[first]
            ties[rows] = leading.sum(axis=1)
        return winners, shares, ties

    def likeliest(self, items: Ints, count: int) -> tuple[Ints, Floats]:
        """Return each item's `count` likeliest classes, in order, and their probabilities."""
        shape = len(items), min(count, len(self.prior))
        classes, shares = np.zeros(shape, np.intp), np.zeros(shape)
        for rows, labels, probabilities in self._candidates(items, count):
            order = np.lexsort((labels, -probabilities))[:, : shape[1]]
            classes[rows] = np.take_along_axis(labels, order, axis=1)
            shares[rows] = np.take_along_axis(probabilities, order, axis=1)
        return classes, shares

    def dense(self, items: Ints) -> Floats:
        """Return these items' probabilities of every class."""
        table = self.without_votes(items[:, None], np.arange(len(self.prior)))
        starts = self.cells.offsets[items]
        sizes = self.cells.offsets[items + 1] - starts
        cells = spans(starts, sizes)
        table[owners(sizes), self.cells.label[cells]] = self.given[cells]
        return table

    def _candidates(self, items: Ints, count: int) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield tables that are sure to hold the `count` likeliest classes of each item.

        Each yield is (indices into `items`, classes, probabilities), for items that have equally
        many classes with votes. A row holds the item's voted classes, and at least `count` of the
        commonest others.
        """
        commonest = np.argsort(-self.prior, kind="stable")
        ranks, starts = commonest.argsort(), self.cells.offsets[items]
        sizes = self.cells.offsets[items + 1] - starts
        for size in np.unique(sizes).tolist():
            rows, common = np.flatnonzero(sizes == size), commonest[: count + size]
            cells = starts[rows, None] + np.arange(size)
            labels = self.cells.label[cells]
            others = self.without_votes(items[rows, None], common)
            row, column = np.nonzero(ranks[labels] < len(common))
            others[row, ranks[labels[row, column]]] = -1  # they are among the cells
            yield (
                rows,
                np.hstack([labels, np.broadcast_to(common, others.shape)]),
                np.hstack([self.given[cells], others]),
            )
