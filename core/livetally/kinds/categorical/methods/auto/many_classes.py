"""The `auto` method for over 20 classes, which is too many for confusion matrices."""

from dataclasses import replace
from typing import Any

import numpy as np

from livetally.arrays import Floats, Ints
from livetally.kinds.categorical.contrary import MARGIN
from livetally.kinds.categorical.methods.dawid_skene import MAX_CLASSES_FOR_CONFUSION
from livetally.kinds.categorical.methods.one_coin import OneCoin
from livetally.kinds.categorical.posteriors import Posteriors
from livetally.mapreduce import MapReduce
from livetally.methods.base import Choice, Solution
from livetally.methods.block import Block

_CHOICE = Choice(
    "dawid-skene",
    f"with over {MAX_CLASSES_FOR_CONFUSION} classes, each annotator gets a single accuracy",
)


class AutoOneCoin(OneCoin):
    """`auto` for over 20 classes: Dawid-Skene with a single accuracy for each annotator.

    The estimate is always a label that someone gave.
    """

    name = "auto"

    def fit(self, block: Block[Ints]) -> MapReduce[Solution[Any]]:
        return replace((yield from super().fit(block)), choice=_CHOICE)

    def final_votes(self, block: Block[Ints], found: Posteriors) -> Floats:
        cells, is_given = found.cells, self.cell_votes(block, np.ones(len(block.item))) > 0
        logits = np.log(found.prior / found.prior.max())[cells.label] + found.votes
        best = np.maximum.reduceat(np.where(is_given, logits, -np.inf), cells.offsets[:-1])
        # No class without a vote has a logit above 0.
        return found.votes + np.where(is_given, (MARGIN - best[cells.item]).clip(0), 0)
