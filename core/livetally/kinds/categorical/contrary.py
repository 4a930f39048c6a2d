"""Detects annotators who are reliably wrong, so that a label that nobody gave may be right.

Unless an item's annotators are like that, the `auto` method and multilabel Dawid-Skene estimate
only labels that someone gave on the item.
"""

from typing import Any

import numpy as np

from livetally.arrays import Bools, Floats, ratio, sum_by
from livetally.methods.block import Block

SIGNIFICANT = 2.0  # standard errors below chance
MARGIN = 0.05  # in log odds, by which a label that was given is put ahead


def are_contrary(block: Block[Any], confusions: Floats) -> Bools:
    """Return whether each item's annotators, taken together, are right less often than chance.

    They must fall short of chance by two standard errors. `confusions` has a square table of counts
    for each annotator, by label given and true class.
    """
    said, true = np.einsum("jlt->jl", confusions), np.einsum("jlt->jt", confusions)
    answers = np.einsum("jl->j", said)
    by_chance = ratio(np.einsum("jk,jk->j", said, true), answers, 0.0)
    lift = np.einsum("jkk->j", confusions) - by_chance
    variance = by_chance * (1 - ratio(by_chance, answers, 0.0)) + 1 / 4  # for continuity
    lift, variance = (
        sum_by(block.item, it[block.annotator], block.item_count) for it in (lift, variance)
    )
    return lift < -SIGNIFICANT * np.sqrt(variance)
