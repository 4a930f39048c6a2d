"""Answers as sets of elements that annotators vote for, such as words, tags or spans."""

from collections.abc import Iterable, Sequence, Sized
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from livetally.arrays import Bools, Floats, Ints, offsets_of, owners, ratio, sum_by
from livetally.arrays.dictionary import take
from livetally.arrays.sorting import differs_from_previous, numbered
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.classes import MAX_LISTED
from livetally.kinds.labelled import Labelled

T = TypeVar("T")


class AnswerSets:
    """Answers that are sets of things, such as tags or words, laid out as arrays for voting.

    An *element* is one distinct thing on one item, and an *entry* is one answer's vote for an
    element. Entries are for the same element if they share their item and all their `keys`.
    Elements are numbered through all the items, in order of item and keys.
    """

    def __init__(self, counts: Ints, sizes: Ints, *keys: Ints) -> None:
        self.counts, self.item = counts, owners(counts)
        self.sizes, self.answer = sizes, owners(sizes)
        self.element, self.example = numbered(self.item[self.answer], *keys)
        self.element_item = self.item[self.answer[self.example]]

    def shares(self, weights: Floats) -> Floats:
        """Return each answer's weight as a fraction of the total weight of its item's answers."""
        return weights / sum_by(self.item, weights, len(self.counts))[self.item]

    def effective_answers(self, weights: Floats) -> Floats:
        """Return each item's effective sample size: how many unweighted answers it is worth."""
        return 1 / sum_by(self.item, self.shares(weights) ** 2, len(self.counts))

    def support(self, weights: Floats) -> Floats:
        """Return the share of its item's weight that voted for each element (tag, word or span)."""
        return self.votes(self.shares(weights)).clip(0, 1)

    def votes(self, of_answers: Floats) -> Floats:
        """For each element (tag, word or span), sum an amount over the answers that include it."""
        return sum_by(self.element, of_answers[self.answer], len(self.example))

    def agreements(self, weights: Floats) -> Floats:
        """Return each answer's overlap (Dice index) with its item's other answers, as weighted."""
        agreeing = self.votes(weights)[self.element] - weights[self.answer]
        return dice_with_others(self.counts, self.sizes, weights, self.per_answer(agreeing))

    def similarities(self, chosen: Bools) -> Floats:
        """Return the Dice index of each answer and its item's `chosen` tags, words or spans."""
        both = self.sizes + self.per_item(chosen)[self.item]
        return ratio(2 * self.per_answer(chosen[self.element]), both, 1.0)

    def per_answer(self, of_entries: Floats | Bools) -> Floats:
        return sum_by(self.answer, of_entries, len(self.sizes))

    def per_item(self, of_elements: Floats | Bools) -> Floats:
        return sum_by(self.element_item, of_elements, len(self.counts))

    def by_item(self, chosen: Bools, values: list[T]) -> list[list[T]]:
        """Split `values`, one for each `chosen` tag, word or span, into a list for each item."""
        return split_by(self.element_item[chosen], values, len(self.counts))

    def commonest(self, texts: Sequence[str]) -> list[str]:
        """Return each tag's or word's commonest spelling, given each vote's spelling."""
        spelling, example = numbered(self.element, ranks(texts))
        winners, _ = leaders(self.element[example], np.bincount(spelling).astype(float))
        return [texts[entry] for entry in example[winners].tolist()]


class LabelledSets(AnswerSets):
    """Answers as sets of labelled elements, in which all spellings of a label count as one.

    `labels` has a label for each entry, which is one element in one answer.
    """

    def __init__(
        self, kind: Labelled[Any], counts: Ints, sizes: Ints, labels: Sequence[str], *keys: Ints
    ) -> None:
        distinct = {label: (kind.key_of(label), kind.spelled(label)) for label in {*labels}}
        super().__init__(counts, sizes, *keys, ranks([distinct[label][0] for label in labels]))
        spelled = [distinct[label][1] for label in labels]
        is_uniform = len(distinct) == len({key for key, _ in distinct.values()})
        # Per element. Usually each label has one spelling, and there is nothing to vote on.
        self.names = take(spelled, self.example) if is_uniform else self.commonest(spelled)

    def listed(self, probabilities: Floats) -> list[dict[str, float]]:
        """Return each item's likeliest labels, with their probabilities."""
        order = np.lexsort((-probabilities, self.element_item))
        pairs = [
            *zip(
                [self.names[at] for at in order.tolist()],
                probabilities[order].tolist(),
                strict=True,
            )
        ]
        return [dict(own[:MAX_LISTED]) for own in self.by_item(np.ones(len(pairs), bool), pairs)]


def dice_with_others(counts: Ints, sizes: Ints, weights: Floats, common: Floats) -> Floats:
    """Return each answer's Dice index with the weighted other answers on its item.

    `common` is, for each answer, the others' weight summed over the elements that they share with
    it. An empty answer counts as one element, which it shares with every other empty answer.
    """
    item = owners(counts)

    def of_others(amounts: Floats) -> Floats:
        return sum_by(item, amounts, len(counts))[item] - amounts

    empty, sizes = sizes == 0, np.maximum(sizes, 1)
    common = common + empty * of_others(weights * empty)
    return ratio(2 * common, sizes * of_others(weights) + of_others(weights * sizes), 1.0)


def dice(first: set[Any], second: set[Any]) -> float:
    return 2 * len(first & second) / (len(first) + len(second)) if first or second else 1.0


def sizes_of(answers: Iterable[Sized]) -> Ints:
    return np.fromiter(map(len, answers), np.intp)


def split_by(groups: Ints, values: list[T], size: int) -> list[list[T]]:
    """Split values, which are in the order of their groups, into a list for each group."""
    ends = offsets_of(np.bincount(groups, minlength=size)).tolist()
    return [values[start:end] for start, end in pairwise(ends)]


def ranks(texts: Sequence[str]) -> Ints:
    """Number texts in sorted order, so that equal ones get equal numbers."""
    distinct = sorted({*texts})
    rank_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return np.fromiter(map(rank_of.__getitem__, texts), np.intp, len(texts))


def leaders(groups: Ints, scores: Floats) -> tuple[Ints, Bools]:
    """Return the index of each group's best score, and whether another score ties with it.

    `groups` must be sorted. Of scores that tie, the last wins.
    """
    is_first = differs_from_previous(groups)
    starts = np.flatnonzero(is_first)
    if not len(starts):
        return starts, is_first
    leads = scores >= np.maximum.reduceat(scores, starts)[is_first.cumsum() - 1] - TIE_MARGIN
    last = np.maximum.reduceat(np.arange(len(scores)) * leads, starts)
    return last, np.add.reduceat(leads, starts) > 1
