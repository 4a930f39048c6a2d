"""Turns answers into votes: a whole vote for a label, and fractions for probabilities."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from livetally.arrays import Floats, Ints, offsets_of, owners, spans
from livetally.arrays.dictionary import DictionaryColumn
from livetally.kinds.categorical import Categorical
from livetally.methods.block import Block


class Votes(NamedTuple):
    """The votes that the answers on a batch of items cast, as parallel arrays.

    A plain label is one whole vote. An answer given as probabilities is a share of a vote for each
    of several classes, with its likeliest class first.
    """

    item: Ints  # per vote, as `annotator`, `label`, `share` and `answer` are
    annotator: Ints
    label: Ints
    share: Floats | None  # none if all are whole
    answer: Ints | slice
    first: Ints | slice  # per answer: the index of its first vote

    def weighed(self, of_answers: Floats) -> Floats:
        """Return each vote's weight: its answer's weight, times its share of that answer."""
        return of_answers if self.share is None else of_answers[self.answer] * self.share

    def by_answer(self, of_votes: Floats) -> Floats:
        """Sum a number for each vote into one for each answer, weighted by the votes' shares."""
        if self.share is None or isinstance(self.first, slice):
            return of_votes
        return np.add.reduceat(of_votes * self.share, self.first)


def votes_of(kind: Categorical, block: Block[Ints]) -> Votes:
    return block.kept(Votes, lambda: _laid_out(kind, block))


def vote_table(kind: Categorical, block: Block[Ints], weights: Floats | None) -> Floats:
    """Sum the weight behind each class of each item. With no weights, each answer weighs 1."""
    classes, votes = kind.class_count, votes_of(kind, block)
    cells = votes.item * classes + votes.label
    amounts = votes.share if weights is None else votes.weighed(weights)
    table = np.bincount(cells, amounts, block.item_count * classes)
    return table.astype(float, copy=False).reshape(-1, classes)


def _laid_out(kind: Categorical, block: Block[Ints]) -> Votes:
    packed = block.packed
    if not isinstance(packed, DictionaryColumn):
        packed = DictionaryColumn(packed, np.arange(len(packed)))
    if dict not in map(type, packed.distinct):
        same = slice(None)
        return Votes(block.item, block.annotator, block.values, None, same, same)
    packed = packed.compact()
    distinct = [*map(kind.votes, packed.distinct)]
    sizes = np.array([*map(len, distinct)], np.intp)
    labels = np.fromiter(chain.from_iterable(distinct), np.intp)
    shares = np.fromiter(chain.from_iterable(map(dict.values, distinct)), float)
    counts = sizes[packed.codes]
    places, answer = spans(offsets_of(sizes)[packed.codes], counts), owners(counts)
    return Votes(
        block.item[answer],
        block.annotator[answer],
        labels[places],
        shares[places],
        answer,
        offsets_of(counts)[:-1],
    )
