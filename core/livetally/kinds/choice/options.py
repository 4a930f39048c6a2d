"""The options that annotators choose among, for each multiple-choice item in a batch."""

import numpy as np

from livetally.arrays import Bools, Floats, Ints
from livetally.kinds.choice import Choice
from livetally.kinds.classes import MAX_LISTED
from livetally.kinds.sets import LabelledSets
from livetally.methods.block import Block

_USUAL = 4


class ItemOptions:
    """How many options each multiple-choice item has, and which they are if it lists them.

    An item that lists none is taken to have the project's classes. If there are no classes either,
    it has at least four options, and at least one that nobody chose.
    """

    def __init__(self, kind: Choice, block: Block[LabelledSets]) -> None:
        listed = enumerate(map(block.options.get, block.ids) if block.options else ())
        self.by_key = {row: {kind.key_of(it): it for it in own} for row, own in listed if own}
        self.chosen: Ints = np.bincount(block.values.element_item, minlength=block.item_count)
        self.counts = np.maximum(self.chosen + (not kind.classes), len(kind.classes) or _USUAL)
        self.counts[[*self.by_key]] = [*map(len, self.by_key.values())]


def blind_agreements(kind: Choice, block: Block[LabelledSets], is_sampled: Bools) -> Floats:
    """Return each multiple-choice option's share of the vote, on the items in `is_sampled`.

    Options that nobody chose are included. This shows how much agreement with others an annotator
    would get by guessing.
    """
    values, options = block.values, ItemOptions(kind, block)
    support = values.support(np.ones(len(block.item)))[is_sampled[values.element_item]]
    unchosen = np.minimum(options.counts - options.chosen, MAX_LISTED)[is_sampled].sum()
    return np.append(support, np.zeros(unchosen))
