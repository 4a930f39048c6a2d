"""Spammer detection: annotators who answer at random, always the same, or against the rest."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np

from livetally.annotators.agreement import agreement_scorer, leave_one_out_posteriors
from livetally.arrays import Floats, Ints, ratio, sigmoid, sum_by
from livetally.errors import quoted
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.methods.block import Block

Flag: TypeAlias = Literal["random", "constant", "contrary"]

FEWEST_ANSWERS = 10
CONSTANT_SHARE = 0.9
FEWEST_MISSES = 5  # items on which a constant answer was not the estimate
FLAG_PROBABILITY = 0.75  # of guessing, at which an annotator is flagged
_SIGNIFICANT = 2.5  # standard errors
_GOOD_QUANTILE = 0.75  # of all annotators: the model of one who tries
_MODEST_QUANTILE = 0.25  # for labels: of those who seem to try, the accuracy expected of a suspect
_BEST_EXPECTED = 0.9  # accuracy; anyone may slip
_LEAST_GAP = 0.2  # in agreement, between a good annotator and chance
_CHANCE_SAMPLE = 2000


class AgreementSums(NamedTuple):
    """Sums over each annotator's checkable answers."""

    counts: Floats
    agreed: Floats
    by_chance: Floats  # the agreement that their answers would have had on other items
    variance: Floats  # of `by_chance`
    evidence: Floats  # the log likelihood ratio of guessing to trying


def find_flags(
    kind: Kind[Any],
    block: Block[Any],
    estimates: Sequence[Any],
    qualities: Floats,
    agreements: Floats,
    unit: float,
) -> dict[int, tuple[Flag, str]]:
    """Return the flag and its reason for each flagged annotator."""
    if (_per_annotator(block, 1.0) < FEWEST_ANSWERS).all():
        return {}
    if isinstance(kind, Categorical):
        sums = _label_sums(kind, block, estimates, qualities)
    else:
        sums = _similarity_sums(block, agreements, _chance_agreements(kind, block, estimates, unit))
    return _random_or_contrary(sums) | _constant(kind, block, estimates)


def _random_or_contrary(sums: AgreementSums) -> dict[int, tuple[Flag, str]]:
    """Flag the annotators who are probably guessing, or who do worse than chance."""
    counts, agreed, by_chance, variance, evidence = sums
    known = counts >= FEWEST_ANSWERS
    # EM for the share of guessers: the more there are, the less evidence it takes to suspect one.
    share = 0.1
    for _ in range(10):
        suspicion = sigmoid(evidence + np.log(share / (1 - share)))
        share = min((suspicion[known].sum() + 1) / (known.sum() + 10), 0.5)
    lift, error = ratio(agreed - by_chance, counts, 0.0), ratio(np.sqrt(variance), counts, 0.0)
    good = np.quantile(lift[known], _GOOD_QUANTILE)
    # One who is clearly better than chance is poor, not random.
    suspect = (
        known
        & (suspicion >= FLAG_PROBABILITY)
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


def _label_sums(
    kind: Categorical, block: Block[Ints], estimates: Sequence[str], qualities: Floats
) -> AgreementSums:
    """Sum the evidence for single labels, as a likelihood ratio of guessing to trying."""
    classes, winners = kind.class_count, kind.column(estimates, block.counts)
    prevalence = (np.bincount(winners, minlength=classes) + 1) / (len(winners) + classes)
    likely, by_chance = (
        leave_one_out_posteriors(kind, block, qualities, prevalence),
        prevalence[block.values],
    )
    counts = _per_annotator(block, 1.0)
    sided = ratio(_per_annotator(block, (block.values == winners[block.item]) * 1.0), counts, 0.0)
    sided = sided[counts >= FEWEST_ANSWERS]
    trying = sided[sided >= min((np.quantile(sided, 0.9) + 1 / classes) / 2, sided.max())]
    right = np.clip(np.quantile(trying, _MODEST_QUANTILE), (1 + 1 / classes) / 2, _BEST_EXPECTED)

    def if_trying(truth_is_label: Floats) -> Floats:
        return np.log(truth_is_label * right + (1 - truth_is_label) * (1 - right) / (classes - 1))

    # A guesser picks labels evenly, or as often as they turn up.
    guessing = np.logaddexp(-counts * np.log(classes), _per_annotator(block, if_trying(by_chance)))
    return AgreementSums(
        counts,
        _per_annotator(block, likely),
        _per_annotator(block, by_chance),
        _per_annotator(block, by_chance * (1 - by_chance)),
        guessing - np.log(2) - _per_annotator(block, if_trying(likely)),
    )


def _similarity_sums(block: Block[Any], agreements: Floats, chance: Floats) -> AgreementSums:
    """Sum the evidence for other kinds.

    Agreement is modelled as normal, centred on chance or on a good annotator's mean.
    """
    counts, agreed = _per_annotator(block, 1.0), _per_annotator(block, agreements)
    means, level = ratio(agreed, counts, 0.0), chance.mean()
    scatter = _per_annotator(block, (agreements - means[block.annotator]) ** 2).sum() / counts.sum()
    good = np.quantile(means[counts >= FEWEST_ANSWERS], _GOOD_QUANTILE)
    if block.gold is not None:  # gold can show that the few who try are the good ones
        on_gold = np.bincount(block.annotator[block.gold.rows], minlength=len(counts))
        good = means[on_gold >= FEWEST_ANSWERS].max(initial=good)
    # Where the items are much alike, trying and guessing cannot be told apart.
    gap = good - level if good - level >= _LEAST_GAP else 0.0
    evidence = counts * gap * (level + gap / 2 - means) / max(scatter, chance.var(), 1e-3)
    return AgreementSums(counts, agreed, counts * level, counts * chance.var(), evidence)


def _chance_agreements(
    kind: Kind[Any], block: Block[Any], estimates: Sequence[Any], unit: float
) -> Floats:
    """Sample the chance agreement: of answers with the estimates of other items of their size."""
    alike = defaultdict(list)
    for item, estimate in enumerate(estimates):
        alike[kind.size(estimate)].append(item)
    # Half-way round, since neighbouring items are often alike.
    other = {
        item: group[at - len(group) // 2]
        for group in alike.values()
        for at, item in enumerate(group)
    }
    sample = list(enumerate(block.item.tolist()))[:: len(block.item) // _CHANCE_SAMPLE + 1]
    pairs = [
        value
        for row, item in sample
        if other[item] != item
        for value in (block.packed[row], estimates[other[item]])
    ]
    if not pairs:
        return np.zeros(1)
    column = kind.column(pairs, np.full(len(pairs) // 2, 2))
    return agreement_scorer(kind).coherences(column, np.ones(len(pairs)), unit)[::2]


def _constant(
    kind: Kind[Any], block: Block[Any], estimates: Sequence[Any]
) -> dict[int, tuple[Flag, str]]:
    """Flag those who nearly always give one value, even where the estimate is another."""
    people, (keys, key_of_estimate) = block.annotator_count, _keys(kind, block, estimates)
    span = int(keys.max()) + 1
    pairs, first, times = np.unique(
        block.annotator * span + keys, return_index=True, return_counts=True
    )
    answers = np.bincount(block.annotator, minlength=people)
    is_constant = times >= CONSTANT_SHARE * answers[pairs // span]
    is_constant &= answers[pairs // span] >= FEWEST_ANSWERS
    favourite = np.full(people, -1)
    favourite[pairs[is_constant] // span] = pairs[is_constant] % span
    elsewhere = key_of_estimate[block.item] != favourite[block.annotator]
    misses = sum_by(block.annotator, elsewhere & (keys == favourite[block.annotator]), people)
    enough = np.maximum(CONSTANT_SHARE * sum_by(block.annotator, elsewhere, people), FEWEST_MISSES)
    constants = zip(
        *(it[is_constant].tolist() for it in (pairs // span, first, times)), strict=True
    )
    return {
        who: ("constant", f"{given:,} of {answers[who]:,} answers are {quoted(block.packed[row])}")
        for who, row, given in constants
        if misses[who] >= enough[who]
    }


def _keys(kind: Kind[Any], block: Block[Any], estimates: Sequence[Any]) -> tuple[Ints, Ints]:
    """Number the answers and the estimates, so that equal values get equal numbers."""
    if isinstance(kind, Categorical):
        return block.values, kind.column(estimates, block.counts)
    numbers: dict[bytes, int] = defaultdict(count().__next__)
    given, found = (map(msgspec.msgpack.encode, values) for values in (block.packed, estimates))
    return np.array([numbers[it] for it in given]), np.array([numbers[it] for it in found])


def _per_annotator(block: Block[Any], amounts: Floats | float) -> Floats:
    """Sum the amounts over each annotator's checkable answers."""
    checked = np.where(block.checkable[block.item], amounts, 0.0)
    return sum_by(block.annotator, checked, block.annotator_count)
