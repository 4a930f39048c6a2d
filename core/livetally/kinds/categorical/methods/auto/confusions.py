"""Dawid-Skene as `auto` runs it, with a prior that depends on the annotator.

Each row of a confusion matrix is smoothed with 3 imagined answers. Those are right at the
annotator's overall accuracy, and their errors are spread evenly over the other classes.
"""

from typing import Any

import numpy as np

from livetally.arrays import Floats, column_sums, row_maxima
from livetally.kinds.categorical.contrary import MARGIN, are_contrary
from livetally.kinds.categorical.methods.auto.statistics import confusion_counts, right_and_checked
from livetally.kinds.categorical.methods.confusion_rows import ConfusionRows
from livetally.kinds.categorical.methods.voting import PRIOR_ANSWERS, accuracy
from livetally.methods.block import Block


def evidence(rows: ConfusionRows, annotators: Floats, classes: int) -> Floats:
    """Return the log likelihood of each item's answers under each true class t.

    That is Σ_j log θ_j[t, l_j], for the confusion matrix θ_j of each annotator j and their label
    l_j. `classes` is the number of classes in use, over which the prior spreads errors.
    """
    confusions, owner = confusion_counts(annotators), rows.annotator
    width = confusions.shape[1]
    right = (PRIOR_ANSWERS * accuracy(*right_and_checked(annotators)))[owner][:, None]
    is_right = rows.label[:, None] == np.arange(width)
    theta = np.where(is_right, right, (PRIOR_ANSWERS - right) / (classes - 1.0))
    theta += confusions.reshape(-1, width).take(rows.places, 0)
    theta /= (column_sums(confusions) + PRIOR_ANSWERS).take(owner, 0)
    return rows.links.to_items(np.log(theta, out=theta))


def keep_to_given(block: Block[Any], logits: Floats, votes: Floats, annotators: Floats) -> None:
    """Raise logits in place, so that each item's estimate is a label that someone gave.

    If the model prefers a label that nobody gave, the best given label is raised just above it, and
    so wins with a low confidence. The exception is an item whose annotators are reliably wrong
    (`are_contrary`). `votes` has the votes for each class of each item.
    """
    best, top = row_maxima(np.where(votes, logits, -np.inf)), row_maxima(logits)
    if len(items := (best < top).nonzero()[0]):
        is_free = are_contrary(block, confusion_counts(annotators))
        items = items[(best[items] > -np.inf) & ~is_free[items]]
        logits[items] += ((top - best)[items, None] + MARGIN) * (votes[items] > 0)
