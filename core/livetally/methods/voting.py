"""What the methods for labels share."""

import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, sum_by
from livetally.kinds.labels import Categorical
from livetally.methods.base import Block, Contributions, Method

# A newcomer is taken to have been right twice and wrong once.
PRIOR_RIGHT = 2.0
PRIOR_ANSWERS = 3.0


class LabelMethod(Method[Ints, Floats]):
    """Takes class numbers, and gives a row of class probabilities for each item."""

    suits = Categorical
    kind: Categorical

    def votes(self, block: Block[Ints], weights: Floats | None = None) -> Floats:
        """The weight behind each class of each item."""
        classes = self.kind.class_count
        weights = np.ones(len(block.item)) if weights is None else weights
        cells = sum_by(block.item * classes + block.values, weights, block.item_count * classes)
        return cells.reshape(-1, classes)


def hedged_shares(votes: Floats, doubt: float) -> Floats:
    """Vote shares after one more voter, of weight `doubt`, spreads a vote over every class."""
    hedged: Floats = (votes + doubt / votes.shape[1]) / (votes.sum(axis=1, keepdims=True) + doubt)
    return hedged


def accuracy(right: Floats, answers: Floats) -> Floats:
    return (right + PRIOR_RIGHT) / (answers + PRIOR_ANSWERS)


def scored(block: Block[Ints], scores: Floats) -> Contributions:
    """(score, 1) for each annotation, or nothing where no one else has answered its item."""
    rows = np.ones((len(scores), 2))
    rows[:, 0] = fixed_point(scores)
    rows[block.counts[block.item] < 2] = 0
    return Contributions(np.zeros((block.item_count, 0)), rows)
