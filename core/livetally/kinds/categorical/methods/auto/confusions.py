"""Dawid-Skene for `auto`, with each row of a matrix drawn towards its annotator's accuracy."""

from typing import Any

import numpy as np

from livetally.arrays import Floats, column_sums, row_maxima
from livetally.kinds.categorical.contrary import MARGIN, are_contrary
from livetally.kinds.categorical.methods.auto.statistics import confusion_counts, right_and_checked
from livetally.kinds.categorical.methods.confusion_rows import ConfusionRows
from livetally.kinds.categorical.methods.voting import PRIOR_ANSWERS, accuracy
from livetally.methods.block import Block


def evidence(rows: ConfusionRows, annotators: Floats, classes: int) -> Floats:
    """Return Σ_j log θ_j[t, l_j] for each item and class t, as if there were so many classes."""
    confusions, owner = confusion_counts(annotators), rows.annotator
    width = confusions.shape[1]
    right = (PRIOR_ANSWERS * accuracy(*right_and_checked(annotators)))[owner][:, None]
    is_right = rows.label[:, None] == np.arange(width)
    theta = np.where(is_right, right, (PRIOR_ANSWERS - right) / (classes - 1.0))
    theta += confusions.reshape(-1, width).take(rows.places, 0)
    theta /= (column_sums(confusions) + PRIOR_ANSWERS).take(owner, 0)
    return rows.links.to_items(np.log(theta, out=theta))


def keep_to_given(block: Block[Any], logits: Floats, votes: Floats, annotators: Floats) -> None:
    """Put each item's likeliest given label just ahead of all, unless its annotators are contrary.

    `votes` has the votes for each class of each item.
    """
    best, top = row_maxima(np.where(votes, logits, -np.inf)), row_maxima(logits)
    if len(items := (best < top).nonzero()[0]):
        is_free = are_contrary(block, confusion_counts(annotators))
        items = items[(best[items] > -np.inf) & ~is_free[items]]
        logits[items] += ((top - best)[items, None] + MARGIN) * (votes[items] > 0)
