"""Finds annotators who answer far faster than others on the same items, and worse."""

from typing import Any

import numpy as np

from livetally.annotators.guessing import FEWEST_ANSWERS
from livetally.arrays import Floats, fixed_point, ratio, sum_by
from livetally.arrays.dictionary import encoded
from livetally.mapreduce import MapReduce, total
from livetally.methods.block import Block

TIMES_FASTER = 3.0
_SIGNIFICANT = 2.5  # standard errors
_LEAST_SHORTFALL = 0.05  # in agreement
_SHORTEST = 0.01  # seconds, so that a time has a logarithm


def find_rushing(block: Block[Any], agreements: Floats) -> MapReduce[dict[int, str]]:
    """Find the annotators who are far faster than others, and also agree less.

    Returns the reason for each, by annotator's row. Speed alone is not enough, since experts are
    quick.
    """
    if not (yield total(int(block.seconds is not None))):
        return {}
    seconds = np.full(len(block.item), np.nan)
    if block.seconds is not None:
        column = encoded(block.seconds)
        seconds = np.array(column.distinct, float)[column.codes]
    is_timed = ~np.isnan(seconds) & block.checkable[block.item]
    logs, agreed = (
        fixed_point(np.where(is_timed, it, 0.0))
        for it in (np.log(seconds.clip(_SHORTEST)), agreements)
    )
    count, all_logs, all_agreed, squares = yield total(
        (is_timed.sum(), logs.sum(), agreed.sum(), fixed_point(agreed**2).sum())
    )
    if not count:
        return {}

    def of_others(amounts: Floats) -> Floats:
        return sum_by(block.item, amounts, block.item_count)[block.item] - amounts

    # An answer that is the only timed one on its item is compared with the whole project's.
    usual = ratio(of_others(logs), of_others(1.0 * is_timed), all_logs / count) * is_timed
    timed, own_logs, usual_logs, own_agreed = yield from block.sums_by_annotator(
        is_timed, logs, usual, agreed
    )
    took, others_took = (np.exp(ratio(it, timed, 0.0)) for it in (own_logs, usual_logs))
    own, others = ratio(own_agreed, timed, 0.0), ratio(all_agreed - own_agreed, count - timed, 0.0)
    variance = max(squares / count - (all_agreed / count) ** 2, 0)
    least = np.maximum(_SIGNIFICANT * np.sqrt(variance / timed.clip(1)), _LEAST_SHORTFALL)
    rushes = (
        (timed >= FEWEST_ANSWERS) & (TIMES_FASTER * took <= others_took) & (others - own >= least)
    )
    return {
        row: f"over {timed[row]:,.0f} answers they typically took {took[row]:,.1f} s, where others "
        f"took {others_took[row]:,.1f} s; their agreement is {own[row]:.0%}, and the others' "
        f"{others[row]:.0%}"
        for row in np.flatnonzero(rushes).tolist()
    }
