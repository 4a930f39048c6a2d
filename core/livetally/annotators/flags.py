"""Runs every check on the annotators, and keeps the most telling flag for each, with its reason."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from livetally.annotators import guessing
from livetally.annotators.agreement import leave_one_out_posteriors
from livetally.annotators.chance import chance_agreements
from livetally.annotators.collusion import find_rings
from livetally.annotators.comparisons import CHANCE, comparison_sums, find_one_sided
from livetally.annotators.constant import find_constant
from livetally.annotators.decline import find_declines
from livetally.annotators.rushing import find_rushing
from livetally.arrays import Floats, Ints
from livetally.kinds.base import Kind
from livetally.kinds.categorical import Categorical
from livetally.kinds.categorical.methods.voting import log_odds
from livetally.mapreduce import MapReduce, total
from livetally.methods.block import Block

Flags: TypeAlias = dict[int, tuple[str, str]]

_UNUSED = 1e-12  # the prevalence of a class that no one gave


def find_flags(
    kind: Kind[Any],
    block: Block[Any],
    estimates: Sequence[Any],
    qualities: Floats,
    agreements: Floats,
    unit: float,
) -> MapReduce[Flags]:
    """Return the flag and its reason for each flagged annotator."""
    [counts] = yield from guessing.over_checkable(block, 1.0)
    if not (yield total(np.count_nonzero(counts >= guessing.FEWEST_ANSWERS))):
        return {}
    rushing = _named("rushing", (yield from find_rushing(block, agreements)))
    flags = yield from _by_values(kind, block, counts, estimates, qualities, agreements, unit)
    # Haste explains answers that are random, but not those that follow a pattern.
    return flags | rushing | {row: it for row, it in flags.items() if it[0] != "random"}


def _by_values(
    kind: Kind[Any],
    block: Block[Any],
    counts: Floats,
    estimates: Sequence[Any],
    qualities: Floats,
    agreements: Floats,
    unit: float,
) -> MapReduce[Flags]:
    """Flag annotators by what they answered. That covers every flag but `rushing` (too fast)."""
    if kind.compares:
        constant = _named("constant", (yield from find_one_sided(block, agreements)))
        chance, sums = np.array([CHANCE]), (yield from comparison_sums(block, counts, agreements))
    else:
        constant = _named("constant", (yield from find_constant(kind, block, estimates)))
        if isinstance(kind, Categorical):
            return (yield from _label_flags(kind, block, counts, estimates, qualities, constant))
        chance = yield from chance_agreements(kind, block, estimates, unit)
        sums = yield from guessing.similarity_sums(block, counts, agreements, chance)
    flags = yield from guessing.find_guessers(block, sums)
    declined = yield from find_declines(
        block, agreements, chance.mean(), np.zeros(len(counts), bool)
    )
    return flags | _named("declined", declined) | constant


def _label_flags(
    kind: Categorical,
    block: Block[Ints],
    counts: Floats,
    estimates: Sequence[str],
    qualities: Floats,
    constant: Flags,
) -> MapReduce[Flags]:
    """Flag annotators of single labels who guess, have got worse or collude.

    The flags in `constant`, for always giving one answer, are merged in. Classes that nobody used
    are left out when working out agreement by chance.
    """
    winners = kind.column(estimates, block.counts)
    wins, given = yield total(
        tuple(np.bincount(it, minlength=kind.class_count) for it in (winners, block.values))
    )
    is_used = wins + given > 0
    classes = max(int(is_used.sum()), 2)
    prevalence = np.where(is_used, (wins + 1) / (wins.sum() + classes), _UNUSED)
    weights = np.maximum(log_odds(classes, qualities), 0)
    likely, by_chance = (
        leave_one_out_posteriors(block, weights, prevalence),
        prevalence[block.values],
    )

    modest, is_typical = yield from guessing.siding(block, counts, winners, classes)
    sums = yield from guessing.label_sums(block, counts, modest, likely, by_chance, classes)
    guessers, constant = (
        {row: flag for row, flag in flags.items() if not is_typical[row]}
        for flags in ((yield from guessing.find_guessers(block, sums)), constant)
    )
    declined = yield from find_declines(block, likely, by_chance, is_typical)
    colluding = yield from find_rings(block, counts, winners, weights, prevalence)
    return guessers | _named("declined", declined) | _named("colluding", colluding) | constant


def _named(flag: str, reasons: dict[int, str]) -> Flags:
    return {row: (flag, reason) for row, reason in reasons.items()}
