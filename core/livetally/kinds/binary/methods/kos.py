"""The `kos` method: the iterative message passing of Karger, Oh and Shah (2011)."""

from typing import Annotated

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, ratio, sum_by
from livetally.kinds.categorical.methods.batch_fitted import BatchFittedMethod
from livetally.kinds.categorical.methods.voting import gold_checks, smoothed_shares
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Options, Solution, Step
from livetally.methods.block import Block, Contributions, Statistics

_NEGLIGIBLE = 1e-12  # what rounding leaves of a message that should be 0


class KosOptions(Options, frozen=True):
    rounds: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 10


class Kos(BatchFittedMethod):
    """Estimates binary labels by passing messages between items i and annotators j.

        x[i→j] = Σ A[i, j'] · y[j'→i], over the other annotators j' of item i
        y[j→i] = Σ A[i', j] · x[i'→j], over the other items i' of annotator j

    A is the answer as ±1, and the estimate is the sign of Σ A[i, j] · y[j→i]. The paper starts y at
    random around 1; here it starts at 1, or at what gold shows. A gold item sends its known sign.

    The model assumes that everyone answers about as many items. Where a few annotators answer most,
    or data is scant, it can do far worse than a vote, and even overturn a unanimous one. Live
    updates are a rough approximation: they weight each vote by the annotator's reliability from the
    last batch run.
    """

    name = "kos"
    options_type = KosOptions
    options: KosOptions

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        amount, count = statistics.project[2:]
        reliability = self.batch_parameters(
            statistics, newcomer=abs(amount) / count if count else 1.0
        )
        weights = reliability[block.annotator]
        return self.live_step(block, self._shares(block, weights), weights, old)

    def fit(self, block: Block[Ints]) -> MapReduce[Solution[Floats]]:
        signs, (right, checked) = 1.0 - 2 * block.values, gold_checks(block).annotations.T
        on_gold = 2 * right - checked  # ±1 on a gold item, and 0 elsewhere
        to_items = 1 + (yield from _by_annotator(block, on_gold))[block.annotator]
        for _ in range(self.options.rounds):
            said = signs * to_items
            to_annotators = signs * (sum_by(block.item, said, block.item_count)[block.item] - said)
            usual = yield from _root_mean_square(to_annotators)
            to_annotators = np.where(checked, on_gold * usual, to_annotators)
            reliability = yield from _by_annotator(block, to_annotators)
            to_items = reliability[block.annotator] - to_annotators
            # Unscaled, the messages would overflow.
            unit = yield from _root_mean_square(reliability[block.annotator])
            reliability, to_items = reliability / unit, to_items / unit
        step = self.final_step(block, self._shares(block, to_items), to_items, reliability)
        before, now = (
            np.sign(sum_by(block.item, x, block.item_count)) for x in (said, signs * to_items)
        )
        changed = yield total(np.count_nonzero(before != now))
        return Solution(step, self.options.rounds, converged=not changed)

    def _shares(self, block: Block[Ints], weights: Floats) -> Floats:
        """Return the vote shares. A negative weight votes for the other class.

        If an item has no weight at all, its answers count equally.
        """
        weights = np.where(np.abs(weights) > _NEGLIGIBLE, weights, 0.0)
        votes = self.votes(block, weights.clip(0)) + self.votes(block, (-weights).clip(0))[:, ::-1]
        scaled = votes * block.counts[:, None]
        effective_votes = ratio(scaled, votes.sum(axis=1, keepdims=True), self.votes(block))
        return smoothed_shares(effective_votes, smoothing=1.0)


def _by_annotator(block: Block[Ints], messages: Floats) -> MapReduce[Floats]:
    own = sum_by(block.annotator, messages, block.annotator_count)
    sums: Floats = yield block.total_by_annotator(own)
    return sums


def _root_mean_square(messages: Floats) -> MapReduce[float]:
    """Return the root mean square of KOS's messages over all workers' items, or 1 if it is 0."""
    squares, count = yield total(((messages**2).sum(), len(messages)))
    return float(np.sqrt(squares / count)) or 1.0
