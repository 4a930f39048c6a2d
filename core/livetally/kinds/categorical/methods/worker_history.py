"""The `worker-history` method, from the slides of Georgescu and Zhu (2014).

Their title is "Aggregation of crowdsourced labels based on worker history".
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, ratio, sum_by
from livetally.errors import SettingsError
from livetally.kinds.binary import Binary
from livetally.kinds.categorical import top_classes
from livetally.kinds.categorical.methods.voting import (
    LabelMethod,
    accuracy,
    pin_gold,
    smoothed_shares,
)
from livetally.methods.base import Conclusions, Options, Step, score_contributions
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

_FLOOR = 1e-12  # if every confidence on an item is 0, its answers count equally

# The weight's factor, indexed by familiarity, with index 0 for none given.
_NORMALISED = np.array([0.5, *((level - 1) / 6 for level in range(1, 8))])
# The corrected factors: a row for positive answers, and one for negative answers. The slides leave
# out level 3, so it takes the mean of its neighbours. None given counts as level 4.
_CORRECTED = np.array(
    [[0.8, 0.6, 0.6, 0.70, 0.8, 0.8, 0.8, 0.8], [0.8, 0.9, 0.9, 0.85, 0.8, 0.8, 0.8, 0.8]]
)


class WorkerHistoryOptions(Options, frozen=True):
    evaluation: Literal["hard", "soft"] = "soft"
    discriminate: bool = False
    boost: Annotated[float, msgspec.Meta(ge=0, le=100)] | Literal["exp"] = 2.0
    familiarity: Literal["off", "on", "corrected"] = "off"


class WorkerHistory(LabelMethod):
    """A vote weighted by each annotator's confidence C: how often they side with the crowd.

        C = (tp + tn) / (tp + tn + fp + fn)       or, with `discriminate`,
        C⁺ = tp / (tp + fp) for positive answers, and C⁻ = tn / (tn + fn) for negative ones

    The shares of the vote are the soft labels, and are published as the probabilities. In live
    updates, a newcomer has the project's mean C. The options are:

    - `evaluation`: `soft` scores an answer by its soft label, and `hard` by whether it is the
      winner.
    - `discriminate`: keeps a C for each class. With a high `boost`, this can collapse into one
      class.
    - `boost`: the weight is C to this power, or e^C for `exp`.
    - `familiarity`: `on` multiplies the weight by (familiarity − 1) / 6, or 0.5 if none was given.
      `corrected`, for two classes, multiplies it by the factor in `_CORRECTED` instead. The slides
      do not say how that factor meets C; here it multiplies the boosted C.
    """

    name = "worker-history"
    options_type = WorkerHistoryOptions
    options: WorkerHistoryOptions

    def __init__(self, kind: Any, options: Mapping[str, object]) -> None:
        boost = options.get("boost")
        if isinstance(boost, str) and boost != "exp":
            try:
                options = {**options, "boost": float(boost)}
            except ValueError:
                raise SettingsError("boost must be exp or a power, such as 2") from None
        super().__init__(kind, options)
        if self.options.familiarity == "corrected" and not isinstance(kind, Binary):
            raise SettingsError("familiarity=corrected needs the binary kind")
        self._histories = self.kind.class_count if self.options.discriminate else 1

    @property
    def widths(self) -> Widths:
        return Widths(item=0, annotation=2, annotator=2 * self._histories, project=2)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        options, (all_right, all_answers) = self.options, statistics.project
        right, answers = statistics.annotators.reshape(-1, 2)[self._history(block)].T
        confidence = ratio(right, answers, all_right / all_answers if all_answers else 1.0)
        weights = np.exp(confidence) if options.boost == "exp" else confidence**options.boost
        if options.familiarity == "on":
            weights = weights * _NORMALISED[block.familiarity]
        elif options.familiarity == "corrected":
            weights = weights * _CORRECTED[block.values, block.familiarity]

        heaviest = np.maximum.reduceat(weights, block.offsets[:-1])[block.item]
        votes = self.votes(block, np.maximum(ratio(weights, heaviest, 1.0), _FLOOR))
        soft = pin_gold(block, ratio(votes, votes.sum(axis=1, keepdims=True), 1 / votes.shape[1]))
        if options.evaluation == "soft":
            scores = soft[block.item, block.values]
        else:
            scores = (block.values == top_classes(soft)[0][block.item]) * 1.0
        return Step(soft, score_contributions(block, scores), weights)

    def conclude(self, block: Block[Ints], step: Step[Floats], correlation: float) -> Conclusions:
        """Publish the vote shares as probabilities, and smoothed shares as the confidence.

        Without the smoothing, an item with a single answer would have a confidence of 1.
        """
        smoothed = smoothed_shares(step.belief * block.counts[:, None], smoothing=1.0)
        return self.kind.conclusions(step.belief, smoothed)

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        size = block.annotator_count * self._histories
        sums = sum_by(self._history(block), contributions.annotations, size)
        return Statistics(sums.reshape(-1, self.widths.annotator), sums.sum(axis=0))

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        each = np.column_stack([starting.right, starting.worth]) / self._histories
        return np.tile(each, self._histories)

    def quality(self, statistics: Statistics) -> Floats:
        return accuracy(statistics.annotators[:, ::2].sum(axis=1), self.checked(statistics))

    def checked(self, statistics: Statistics) -> Floats:
        return statistics.annotators[:, 1::2].sum(axis=1)

    def _history(self, block: Block[Ints]) -> Ints:
        """Return, for each annotation, which of the annotators' (right, answers) tallies it joins.

        An annotator has one tally, or with `discriminate` one for each class.
        """
        return block.annotator * self._histories + block.values * self.options.discriminate
