"""Flags for annotators of comparisons: always picking one side, and tossing a coin."""

import numpy as np

from livetally.annotators import guessing
from livetally.annotators.constant import CONSTANT_SHARE, FEWEST_MISSES
from livetally.arrays import Floats
from livetally.kinds.pairwise import Comparisons
from livetally.kinds.pairwise.ratings import has_sides
from livetally.mapreduce import MapReduce
from livetally.methods.block import Block

CHANCE = 0.5
_MEANT = 0.9  # of the answers of one who tries


def find_one_sided(block: Block[Comparisons], chances: Floats) -> MapReduce[dict[int, str]]:
    """Find the annotators who nearly always pick one side, even against the favourite.

    Returns the reason for each, by annotator's row. `chances` has each answer's probability given
    the competitors' scores.
    """
    won, side, _ = block.values
    leads, reasons = (2 * won - 1) * side, {}
    for name, lead in (("left", 1), ("right", -1)) if (yield from has_sides(block)) else ():
        is_picked = leads == lead
        answers, picks, misses = yield from block.sums_by_annotator(
            np.ones(len(won)), is_picked, is_picked & (chances < CHANCE)
        )
        is_constant = (answers >= guessing.FEWEST_ANSWERS) & (picks >= CONSTANT_SHARE * answers)
        for row in np.flatnonzero(is_constant & (misses >= FEWEST_MISSES)).tolist():
            reasons[row] = f"{picks[row]:,.0f} of {answers[row]:,.0f} answers pick the {name}"
    return reasons


def comparison_sums(
    block: Block[Comparisons], counts: Floats, chances: Floats
) -> MapReduce[guessing.AgreementSums]:
    """Sum, for each annotator, the evidence that they pick winners at random.

    `chances` has each answer's probability by the competitors' scores.
    """
    if_trying = np.log((chances * _MEANT + (1 - chances) * (1 - _MEANT)) / CHANCE)
    agreed, variance, evidence = yield from guessing.over_checkable(
        block, chances, (chances - CHANCE) ** 2, -if_trying
    )
    return guessing.AgreementSums(counts, agreed, counts * CHANCE, variance, evidence)
