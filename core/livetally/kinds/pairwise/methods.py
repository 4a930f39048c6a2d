"""The methods for `pairwise`."""

from typing import NamedTuple

import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, renumbered, sigmoid, sum_by
from livetally.arrays.dictionary import DictionaryColumn
from livetally.kinds.categorical import TIE_MARGIN
from livetally.kinds.pairwise import Comparisons
from livetally.kinds.pairwise.bradley_terry import Games, Posterior
from livetally.kinds.pairwise.ratings import UNRATED, Ratings, has_sides, pairs_of, prior_of
from livetally.mapreduce import MapReduce, Reduction, total
from livetally.methods.base import Conclusions, Method, Options, Solution, Step
from livetally.methods.block import Block, Contributions, Statistics, Widths
from livetally.records.comparisons import FIRST, SECOND

PRIOR_MEANT, PRIOR_REVERSED = 3.0, 0.1  # answers that a newcomer is taken to have given
_TOLERANCE = 1e-3
# Without this cap, an annotator who always picks one side could raise the bias, and so look
# faultless.
_MOST_EXCUSED_BIAS = 0.25
_BIAS_STEPS = 6  # of Newton's method
_WEIGHT = 2  # the column of an answer's contribution


class StyleOptions(Options, frozen=True):
    style: bool = True  # whether to correct the scores for the answers' style


class _Cells(NamedTuple):
    """Groups of comparisons that have the same competitors, screen sides and style measures.

    `of_answer` has each answer's group, and `example` has one answer from each group.
    """

    of_answer: Ints
    example: Ints


class CrowdBradleyTerry(Method[Comparisons, Ratings]):
    """Bradley-Terry scores, with each answer weighted by its annotator's reliability η.

    η, which is also `quality`, is the probability that the annotator says what they mean rather
    than the reverse, as in Crowd-BT (Chen, Bennett, Collins-Thompson and Horvitz, 2013). A newcomer
    has 0.97. An answer's weight is (2η − 1)³, divided by a newcomer's value and capped at 1. So a
    guesser counts for nothing, and someone who reverses their answers counts the other way.

    An answer's η comes from its annotator's other answers. Each of those is checked against the
    scores as they would be without it, allowing for a bias towards one side of the screen of at
    most 0.25 in log odds.

    The paper also treats every upset as possibly a reversed answer. In simulation, that made the
    gaps between scores 50% wider when all annotators were honest. So this method uses η only to
    weight answers.

    Each answer stores three numbers for the running sums: the probability that it was not reversed,
    a count of 1, and its weight.
    """

    name = "crowd-bt"
    options_type = StyleOptions
    max_sweeps = 200
    widths = Widths(item=0, annotation=3, annotator=3, project=3)

    def update(
        self, block: Block[Comparisons], statistics: Statistics, old: Contributions
    ) -> Step[Ratings]:
        scores = dict.fromkeys(sorted(pairs_of(block).competitors()), UNRATED)
        ratings = Ratings.of(block, scores | {**block.scores}, block.effects)
        return self._step(block, statistics.annotators, ratings, old)

    def fit(self, block: Block[Comparisons]) -> MapReduce[Solution[Ratings]]:
        """Fit competitors' scores and annotators' reliabilities together.

        Each iteration takes a Newton step for the scores, and then an EM step for the
        reliabilities.
        """
        ratings, precisions = yield from prior_of(block, with_style=self.options.style)
        means = ratings.parameters

        def sweep(old: Contributions) -> MapReduce[Step[Ratings]]:
            nonlocal ratings
            if self.weighted or ratings.parameters is means:  # unweighted scores are fitted once
                posterior = Posterior(self.games(block, ratings, old), means, precisions)
                moved, spreads = yield Reduction(
                    _improved, (posterior, ratings.parameters, self.weighted)
                )
                ratings = ratings._replace(parameters=moved, spreads=spreads)
            return self._step(block, (yield from self._annotators(block, old)), ratings, old)

        # At first annotators are rated on gold alone, so that a colluding majority cannot win.
        first = self.nothing(block)
        if block.gold:
            first.annotations[:, 0] = fixed_point(with_gold(block, np.zeros(len(block.item))))
            first.annotations[block.gold.rows, 1] = 1
        first.annotations[:, _WEIGHT] = 1
        if (yield total(len(block.known))) or block.starting:
            annotators = yield from self._annotators(block, first)
            first = self._step(block, annotators, ratings, self.nothing(block)).contributions
        return (yield from self.converge(Step(ratings, first), sweep))

    def games(
        self, block: Block[Comparisons], ratings: Ratings, contributions: Contributions
    ) -> Games:
        """Total the weighted wins and comparisons, as the input for fitting Bradley-Terry scores.

        Answers are summed into one row if they have the same two competitors, on the same sides of
        the screen, with the same measures of style (such as a reply's length).
        """
        cell, example = block.kept(_Cells, lambda: _cells(ratings))
        amounts = *counted(block, contributions), np.ones(len(cell))
        sums = (sum_by(cell, it, len(example)) for it in amounts)
        return Games(
            ratings.first[example], ratings.second[example], ratings.traits[example], *sums
        )

    def conclude(
        self, block: Block[Comparisons], step: Step[Ratings], correlation: float
    ) -> Conclusions:
        """Estimate the winner of each pair of competitors from their Bradley-Terry scores.

        The effect of a pair's own answers on the scores is first taken out. If the winner then
        leads by over a standard error, the pair is marked as settled (decided), so that annotators
        can earn reward points for their answers on it.
        """
        ratings, firsts = step.belief, block.offsets[:-1]
        variances = _variances(ratings)[firsts]
        pulls = sum_by(block.item, _pulls(block, ratings, step.contributions), block.item_count)
        margins = ratings.margins[firsts] - pulls * variances
        winners = DictionaryColumn([SECOND, FIRST], (margins > 0).astype(np.intp))
        leads = np.abs(margins)
        return Conclusions(
            winners, sigmoid(leads), leads <= TIE_MARGIN, is_settled=leads**2 > variances
        )

    def traits(
        self, block: Block[Comparisons], step: Step[Ratings]
    ) -> MapReduce[dict[str, Floats]]:
        """Measure each annotator's bias for the competitor shown on the left, in log odds.

        The biases are shrunk towards the whole crowd's.
        """
        won, side, ratings = block.values.won, block.values.side, step.belief
        logits, own = ratings.margins + ratings.offsets, np.zeros(block.annotator_count)
        for _ in range(_BIAS_STEPS if (yield from has_sides(block)) else 0):
            chances = sigmoid(logits + side * own[block.annotator])
            pull, information = yield from block.sums_by_annotator(
                side * (won - chances), chances * (1 - chances)
            )
            own += ((pull - own) / (information + 1)).clip(-1.5, 1.5)
        return {"left_bias": own + ratings.parameters[len(ratings.names)]}

    def quality(self, statistics: Statistics) -> Floats:
        return _reliability(*statistics.annotators[:, :_WEIGHT].T)

    def converged(self, previous: Step[Ratings], step: Step[Ratings]) -> MapReduce[bool]:
        changes = np.abs(
            step.contributions.annotations[:, 0] - previous.contributions.annotations[:, 0]
        )
        moved, answers = yield total((changes.sum(), len(changes)))
        furthest = np.abs(step.belief.parameters - previous.belief.parameters).max()
        return bool(max(furthest, moved / answers) < _TOLERANCE)

    def total(self, block: Block[Comparisons], contributions: Contributions) -> Statistics:
        columns = contributions.annotations.T
        rows = np.column_stack(
            [sum_by(block.annotator, it, block.annotator_count) for it in columns]
        )
        return Statistics(rows, rows.sum(axis=0))

    def _annotators(self, block: Block[Comparisons], old: Contributions) -> MapReduce[Floats]:
        return (yield from self.statistics(block, old)).annotators

    def _step(
        self, block: Block[Comparisons], annotators: Floats, ratings: Ratings, old: Contributions
    ) -> Step[Ratings]:
        """Compute each answer's weight, and the probability that it was not given in reverse.

        Each answer is checked against the competitors' scores as they would be without it, to a
        first-order approximation. The step's logits are the log odds of each answer's winner,
        leaving out the effects of side and style.
        """
        sign = 2 * block.values.won - 1
        logits = sign * (ratings.margins - _pulls(block, ratings, old) * _variances(ratings))
        others = (annotators[:, at][block.annotator] - old.annotations[:, at] for at in (0, 1))
        reliability = _reliability(*others)
        effects = ratings.parameters[len(ratings.names) :].copy()
        effects[0] = np.clip(effects[0], -_MOST_EXCUSED_BIAS, _MOST_EXCUSED_BIAS)
        meant = sigmoid(
            logits + sign * ratings.traits.dot(effects) + np.log(reliability / (1 - reliability))
        )
        rows = np.ones((3, len(sign)))  # by column, since that is how they are used
        rows[0] = fixed_point(with_gold(block, meant))
        if self.weighted:
            newcomer = PRIOR_MEANT / (PRIOR_MEANT + PRIOR_REVERSED)
            relative = ((2 * reliability - 1) / (2 * newcomer - 1)).clip(-1, 1)
            rows[_WEIGHT] = fixed_point(relative * relative * relative)
        return Step(ratings, Contributions(old.items, rows.T), rows[_WEIGHT], logits)


class BradleyTerry(CrowdBradleyTerry):
    """Plain Bradley-Terry scores, in which every answer has a weight of 1."""

    name = "bradley-terry"
    weighted = False


def counted(block: Block[Comparisons], contributions: Contributions) -> tuple[Floats, Floats]:
    """Return how much each answer adds to its first competitor's wins, and to the games played.

    Both are scaled by the answer's weight. A negative weight swaps the winner and the loser.
    """
    weights = contributions.annotations[:, _WEIGHT]
    played = np.abs(weights)
    return played / 2 + weights * (block.values.won - 0.5), played


def with_gold(block: Block[Comparisons], scores: Floats) -> Floats:
    """Overwrite the scores of answers on gold pairs: 1 if right, 0 if wrong, 0.5 if half right.

    An answer is half right if either it or the gold, but not both, is a tie.
    """
    if block.gold is not None:
        given, known = block.gold.pairs.won.reshape(-1, 2).T
        scores[block.gold.rows] = 1 - np.abs(given - known)
    return scores


def _reliability(meant: Floats, answers: Floats) -> Floats:
    """Return η, the smoothed share of an annotator's comparisons that were not given backwards.

    `meant` counts those, out of `answers`. Negative counts are taken as 0. They can arise because
    an item may be read before the annotator's stored totals include it.
    """
    prior = PRIOR_MEANT + PRIOR_REVERSED
    reliability: Floats = (np.maximum(meant, 0) + PRIOR_MEANT) / (np.maximum(answers, 0) + prior)
    return reliability.clip(1e-6, 1 - 1e-6)


def _pulls(block: Block[Comparisons], ratings: Ratings, contributions: Contributions) -> Floats:
    """Return each answer's residual: its first competitor's wins, less the expected wins."""
    wins, played = counted(block, contributions)
    return wins - played * sigmoid(ratings.margins + ratings.offsets)


def _variances(ratings: Ratings) -> Floats:
    """Return, for each answer, the variance of the difference of its two competitors' scores."""
    variances = ratings.spreads**2
    return variances[ratings.first] + variances[ratings.second]


def _cells(ratings: Ratings) -> _Cells:
    rows = np.arange(len(ratings.first))
    if len(ratings.effects) > 1:  # styles make nearly every answer differ
        return _Cells(rows, rows)
    pairs = ratings.first * len(ratings.names) + ratings.second
    cell, cells = renumbered(2 * pairs + (ratings.traits[:, 0] > 0))
    example = np.zeros(len(cells), np.intp)
    example[cell] = rows
    return _Cells(cell, example)


def _improved(parts: list[tuple[Posterior, Floats, bool]]) -> list[tuple[Floats, Floats]]:
    """Pool all workers' comparisons, and refit the Bradley-Terry scores.

    Returns the same scores and standard deviations for each worker. If answers are weighted, only
    one Newton step is taken, since the weights will change again. Otherwise the scores are fitted
    fully.
    """
    posterior, parameters, is_weighted = parts[0]
    posterior = posterior._replace(games=Games.joined([it.games for it, *_ in parts]))
    moved = posterior.improved(parameters) if is_weighted else posterior.mode(parameters)
    return [(moved, posterior.own_precisions(moved) ** -0.5)] * len(parts)


METHODS = (CrowdBradleyTerry, BradleyTerry)
