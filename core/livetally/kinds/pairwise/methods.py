"""The methods for `pairwise`."""

from itertools import chain

import numpy as np

from livetally.arrays import Floats, fixed_point, sigmoid, sum_by
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.pairwise import Comparisons
from livetally.kinds.pairwise.bradley_terry import Games, Posterior
from livetally.kinds.pairwise.ratings import UNRATED, Ratings, prior_of
from livetally.mapreduce import MapReduce, Reduction, total
from livetally.methods.base import (
    Conclusions,
    Method,
    Solution,
    Step,
    mean_contributions,
    on_other_items,
)
from livetally.methods.block import Block, Contributions, Statistics, Widths
from livetally.records.pairs import FIRST, SECOND, competitors_of

PRIOR_MEANT, PRIOR_REVERSED = 3.0, 0.1  # answers that a newcomer is taken to have given
SHARPNESS = 3  # odd, so that one who reverses their answers counts the other way
_TOLERANCE = 1e-3
_WEIGHT = 2  # the column of an answer's contribution


class CrowdBradleyTerry(Method[Comparisons, Ratings]):
    """After Crowd-BT: Chen, Bennett, Collins-Thompson and Horvitz (2013).

    Annotator j says what they mean with probability η_j, and otherwise the reverse. An answer's
    weight is (2η_j − 1)³ as a share of a newcomer's, at most 1, with η_j from their other answers.
    The paper instead reverses every upset a little, which stretches the scores of an honest crowd.

    An answer contributes the probability that it was meant, a count, and its weight. A pair holds
    the last batch's bias.
    """

    name = "crowd-bt"
    max_sweeps = 200
    widths = Widths(item=2, annotation=3, annotator=3, project=5)

    def update(
        self, block: Block[Comparisons], statistics: Statistics, old: Contributions
    ) -> Step[Ratings]:
        scores = dict.fromkeys(chain.from_iterable(map(competitors_of, block.ids)), UNRATED)
        biases, count = statistics.project[3:]
        ratings = Ratings.of(block, scores | {**block.scores}, biases / max(count, 1))
        return self._step(block, statistics, ratings, old)

    def fit(self, block: Block[Comparisons]) -> MapReduce[Solution[Ratings]]:
        """Alternate a Newton step for the scores with an EM step for the annotators."""
        ratings, precisions = yield from prior_of(block)
        means = ratings.parameters

        def sweep(old: Contributions) -> MapReduce[Step[Ratings]]:
            nonlocal ratings
            posterior = Posterior(self.games(block, ratings, old), means, precisions)
            moved, spreads = yield Reduction(_improved, (posterior, ratings.parameters))
            ratings = ratings._replace(parameters=moved, spreads=spreads)
            biases = mean_contributions(np.full(block.item_count, moved[-1]))
            statistics = yield from self.statistics(block, old)
            return self._step(block, statistics, ratings, old._replace(items=biases))

        # At first annotators are rated on gold alone, so that a majority in league fails.
        on_gold = mean_contributions(with_gold(block, np.zeros(len(block.item))))
        nothing = self.nothing(block)
        known = self.nothing(block)
        known.annotations[:, :_WEIGHT] = on_gold * block.is_gold[block.item, None]
        first = self._step(block, (yield from self.statistics(block, known)), ratings, nothing)
        return (yield from self.converge(first, sweep))

    def games(
        self, block: Block[Comparisons], ratings: Ratings, contributions: Contributions
    ) -> Games:
        """Count the weighted wins of each pair, for each order of sides."""
        (won, side), size = block.values, 2 * block.item_count
        cells = 2 * block.item + (side > 0)
        amounts = *_counted(won, contributions.annotations[:, _WEIGHT]), np.ones(len(won))
        sums = [sum_by(cells, it, size) for it in amounts]
        pair, is_left = np.divmod(used := np.flatnonzero(sums[-1]), 2)
        first, second = ratings.first[pair], ratings.second[pair]
        return Games(first, second, 2 * is_left - 1, *(it[used] for it in sums))

    def conclude(
        self, block: Block[Comparisons], step: Step[Ratings], correlation: float
    ) -> Conclusions:
        margins = step.belief.margins
        winners = [FIRST if margin > 0 else SECOND for margin in margins.tolist()]
        return Conclusions(winners, sigmoid(np.abs(margins)), np.abs(margins) <= TIE_MARGIN)

    def quality(self, statistics: Statistics) -> Floats:
        return _reliability(statistics.annotators)

    def converged(self, previous: Step[Ratings], step: Step[Ratings]) -> MapReduce[bool]:
        changes = np.abs(step.contributions.annotations - previous.contributions.annotations)
        moved, answers = yield total((changes[:, 0].sum(), len(changes)))
        furthest = np.abs(step.belief.parameters - previous.belief.parameters).max()
        return bool(max(furthest, moved / answers) < _TOLERANCE)

    def _step(
        self,
        block: Block[Comparisons],
        statistics: Statistics,
        ratings: Ratings,
        old: Contributions,
    ) -> Step[Ratings]:
        """Judge each answer by the scores that there would be without it, to first order.

        The step's logits are those of the answers' winners, apart from their sides.
        """
        (won, side), sign = block.values, 2 * block.values.won - 1
        margins, bias = ratings.margins[block.item], side * ratings.parameters[-1]
        variances = ratings.spreads[ratings.first] ** 2 + ratings.spreads[ratings.second] ** 2
        wins, played = _counted(won, old.annotations[:, _WEIGHT])
        pulls = wins - played * sigmoid(margins + bias)
        logits = sign * (margins - pulls * variances[block.item])
        reliability = _reliability(on_other_items(block, statistics, old))
        meant = sigmoid(logits + sign * bias + np.log(reliability / (1 - reliability)))
        weights = np.ones(len(won))
        if self.weighted:
            relative = (2 * reliability - 1) / (2 * _reliability(np.zeros((1, 2))) - 1)
            weights = relative.clip(-1, 1) ** SHARPNESS
        rows = np.column_stack([mean_contributions(with_gold(block, meant)), fixed_point(weights)])
        return Step(ratings, Contributions(old.items, rows), weights, logits)


class BradleyTerry(CrowdBradleyTerry):
    """Every answer counts as it was given."""

    name = "bradley-terry"
    weighted = False


def with_gold(block: Block[Comparisons], scores: Floats) -> Floats:
    """Replace, in place, the scores of answers on gold pairs with their nearness to the gold."""
    if block.gold is not None:
        given, known = block.gold.pairs.won.reshape(-1, 2).T
        scores[block.gold.rows] = 1 - np.abs(given - known)
    return scores


def _reliability(statistics: Floats) -> Floats:
    """Return η, from rows that start with the answers that were meant, and all the answers."""
    meant, answers = statistics[:, :_WEIGHT].clip(0).T
    reliability: Floats = (meant + PRIOR_MEANT) / (answers + PRIOR_MEANT + PRIOR_REVERSED)
    return reliability.clip(1e-6, 1 - 1e-6)


def _counted(won: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the wins and the games that answers count as. A negative weight reverses one."""
    played = np.abs(weights)
    return played * np.where(weights < 0, 1 - won, won), played


def _improved(parts: list[tuple[Posterior, Floats]]) -> list[tuple[Floats, Floats]]:
    (posterior, parameters), games = parts[0], Games.joined([it.games for it, _ in parts])
    posterior = posterior._replace(games=games)
    moved = posterior.improved(parameters)
    return [(moved, posterior.own_precisions(moved) ** -0.5)] * len(parts)


METHODS = (CrowdBradleyTerry, BradleyTerry)
