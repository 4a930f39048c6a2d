"""The project-wide quantities that `totals` reports, such as accuracy and class shares.

It also computes each item's predicted and true contribution to them.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from livetally.arrays import Floats
from livetally.errors import InputError
from livetally.kinds.base import Kind, Outcome
from livetally.kinds.categorical import Categorical
from livetally.kinds.choice import Choice
from livetally.kinds.classes import LabelKind
from livetally.kinds.number import Number
from livetally.kinds.ordinal import Ordinal
from livetally.kinds.values import parse_number


class Measures:
    """The project-wide quantities that `totals` reports for one kind of answer.

    The first is how right the estimates are: `accuracy` or `similarity`. The others describe the
    true values: each class's `share`, and the `mean` of numbers.
    """

    def __init__(self, kind: Kind[Any]) -> None:
        self._kind = kind
        self._classes = kind.classes if isinstance(kind, LabelKind) else ()
        self._scale = _scale(self._classes) if isinstance(kind, Ordinal) else None
        self._has_mean = self._scale is not None or isinstance(kind, Number)
        self.names = [
            "accuracy" if isinstance(kind, Categorical | Choice) else "similarity",
            *(f"share:{label}" for label in self._classes),
            *["mean"] * self._has_mean,
        ]

    def bounds(self, column: int) -> tuple[float, float]:
        """Return the lowest and highest possible values of the measure in this column."""
        return (-math.inf, math.inf) if self.names[column] == "mean" else (0.0, 1.0)

    def predictions(self, outcomes: Sequence[Outcome]) -> Floats:
        """Return a row for each item, with its predicted contribution to each reported total.

        Confidence predicts accuracy, class probabilities predict the classes' shares, and the
        estimated number predicts the mean.
        """
        columns = [np.array([[it.confidence] for it in outcomes])]
        if self._classes:
            listed = (it.probabilities or {} for it in outcomes)
            columns.append(np.array([[it.get(own, 0.0) for own in self._classes] for it in listed]))
        if self._scale is not None:
            columns.append(columns[1] @ self._scale[:, None])
        elif self._has_mean:
            columns.append(np.array([[it.estimate] for it in outcomes]))
        return np.hstack(columns)

    def truths(self, value: Any, guess: Outcome) -> Floats:
        """Return an audited item's true contribution to each total: accuracy, class shares, mean.

        `value` is the item's truth, and `guess` is its result as estimated without that truth.
        """
        truth = self._kind.certain(value)
        row: Floats = self.predictions([truth])[0]
        row[0] = 1 - self._kind.distance(truth, guess)
        return row


def _scale(classes: Sequence[str]) -> Floats | None:
    try:
        return np.array([*map(parse_number, classes)], float) if classes else None
    except InputError:
        return None
