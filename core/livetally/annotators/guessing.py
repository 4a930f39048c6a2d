"""Finds annotators who answer at random, or against the rest."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from livetally.arrays import Bools, Floats, Ints, fixed_point, ratio, sigmoid
from livetally.mapreduce import MapReduce, gathered, total
from livetally.methods.block import Block

FEWEST_ANSWERS = 10
FLAG_PROBABILITY = 0.75  # of guessing, at which an annotator is flagged
_SIGNIFICANT = 2.5  # standard errors
_GOOD_QUANTILE = 0.75  # of all annotators: the model of one who tries
_MODEST_QUANTILE = 0.25  # for labels: of those who seem to try, the accuracy expected of a suspect
_BEST_EXPECTED = 0.9  # accuracy; anyone may slip
_LEAST_GAP = 0.2  # in agreement, between a good annotator and chance


class AgreementSums(NamedTuple):
    """Each annotator's agreement, actual and by chance, summed over their checkable answers.

    An answer is checkable if its item has gold or another answer.
    """

    counts: Floats
    agreed: Floats
    by_chance: Floats  # the agreement that their answers would have had on other items
    variance: Floats  # of `by_chance`
    evidence: Floats  # the log likelihood ratio of guessing to trying


def find_guessers(block: Block[Any], sums: AgreementSums) -> MapReduce[dict[int, tuple[str, str]]]:
    """Flag the annotators who are probably guessing, or who do worse than chance."""
    counts, agreed, by_chance, variance, evidence = sums
    # EM for the share of guessers: the more there are, the less evidence it takes to suspect one.
    share, everyones = 0.1, (yield from of_all_known(block, counts, evidence))
    for _ in range(10):
        prior = np.log(share / (1 - share))
        share = min((sigmoid(everyones + prior).sum() + 1) / (len(everyones) + 10), 0.5)
    lift, error = ratio(agreed - by_chance, counts, 0.0), ratio(np.sqrt(variance), counts, 0.0)
    good = np.quantile((yield from of_all_known(block, counts, lift)), _GOOD_QUANTILE)
    # One who is clearly better than chance is poor, not random.
    suspect = (
        (counts >= FEWEST_ANSWERS)
        & (sigmoid(evidence + prior) >= FLAG_PROBABILITY)
        & (lift < np.maximum(_SIGNIFICANT * error, good / 4))
    )
    return {
        row: (
            "contrary" if lift[row] < -_SIGNIFICANT * error[row] else "random",
            f"over {counts[row]:,.0f} answers, agreement with the others is "
            f"{agreed[row] / counts[row]:.0%}; chance gives {by_chance[row] / counts[row]:.0%}",
        )
        for row in np.flatnonzero(suspect).tolist()
    }


class Siding(NamedTuple):
    """How often honest annotators give the estimated label, and which annotators are typical.

    `modest` is the rate expected of someone who tries but is among the less able. An annotator is
    typical if they give the estimated label at that rate or more, and at least as often as the
    median annotator.
    """

    modest: float  # for one who tries, but is among the less able
    is_typical: Bools  # per annotator: whether they do so that often, and as often as the median


def siding(block: Block[Ints], counts: Floats, winners: Ints, classes: int) -> MapReduce[Siding]:
    [with_winner] = yield from over_checkable(block, block.values == winners[block.item])
    shares = ratio(with_winner, counts, 0.0)
    sided = yield from of_all_known(block, counts, shares)
    trying = sided[sided >= min((np.quantile(sided, 0.9) + 1 / classes) / 2, sided.max())]
    modest = max(np.quantile(trying, _MODEST_QUANTILE), (1 + 1 / classes) / 2)
    return Siding(min(modest, _BEST_EXPECTED), shares >= max(modest, np.median(sided)))


def label_sums(
    block: Block[Ints],
    counts: Floats,
    right: float,
    likely: Floats,
    by_chance: Floats,
    classes: int,
) -> MapReduce[AgreementSums]:
    """Sum each annotator's evidence of guessing rather than trying, for single labels.

    `right` is the accuracy of someone who tries. `likely` is the probability of each answer's label
    given the item's other answers, and `by_chance` is its probability without them.
    """

    def if_trying(truth_is_label: Floats) -> Floats:
        return np.log(truth_is_label * right + (1 - truth_is_label) * (1 - right) / (classes - 1))

    agreed, chance, variance, if_blind, if_sighted = yield from over_checkable(
        block,
        *(likely, by_chance, by_chance * (1 - by_chance)),
        *(if_trying(by_chance), if_trying(likely)),
    )
    # A guesser picks labels evenly, or as often as they turn up.
    guessing = np.logaddexp(-counts * np.log(classes), if_blind) - np.log(2)
    return AgreementSums(counts, agreed, chance, variance, guessing - if_sighted)


def similarity_sums(
    block: Block[Any], counts: Floats, agreements: Floats, chance: Floats
) -> MapReduce[AgreementSums]:
    """Sum each annotator's evidence of guessing rather than trying, for kinds other than labels.

    Agreement is modelled as normal, centred on chance or on a good annotator's mean.
    """
    agreed, on_gold = yield from over_checkable(block, agreements, block.is_gold[block.item])
    means, level = ratio(agreed, counts, 0.0), chance.mean()
    deviations = (agreements - means[block.annotator])[block.checkable[block.item]]
    squares, checked = yield total((fixed_point(deviations**2).sum(), len(deviations)))
    good = np.quantile((yield from of_all_known(block, counts, means)), _GOOD_QUANTILE)
    # Gold can show that the few who try are the good ones.
    good = (yield from of_all_known(block, on_gold, means)).max(initial=good)
    # Where the items are much alike, trying and guessing cannot be told apart.
    gap = good - level if good - level >= _LEAST_GAP else 0.0
    evidence = counts * gap * (level + gap / 2 - means) / max(squares / checked, chance.var(), 1e-3)
    return AgreementSums(counts, agreed, counts * level, counts * chance.var(), evidence)


def over_checkable(block: Block[Any], *amounts: ArrayLike) -> MapReduce[Floats]:
    """Sum each array of amounts by annotator, over items that have gold or several answers."""
    is_checkable = block.checkable[block.item]
    return block.sums_by_annotator(*(np.where(is_checkable, it, 0.0) for it in amounts))


def of_all_known(block: Block[Any], counts: Floats, values: Floats) -> MapReduce[Floats]:
    """Return, sorted, the `values` of all the project's annotators who have ten answers or more."""
    return np.sort((yield gathered(values[(counts >= FEWEST_ANSWERS) & block.shared.is_first])))
