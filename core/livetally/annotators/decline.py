"""Change-point detection: annotators who were good, and whose latest answers are not."""

from typing import Any, NamedTuple

import numpy as np

from livetally.arrays import Bools, Floats, Ints, fixed_point, ratio, sum_by
from livetally.mapreduce import MapReduce, Reduction, total
from livetally.methods.block import Block

FEWEST_EARLIER, FEWEST_LATEST, MOST_LATEST = 20, 15, 100  # answers
SIGNIFICANT, SIGNIFICANT_BESIDE_OTHERS = 3.25, 2.75  # standard errors
OVERWHELMING = 6.0  # for one whose whole record is still as good as most
KEPT = 0.3  # the most that may be left of their own lead over chance
OWN = 0.5  # the least share of their fall that the others on the same items did not have
GOOD = 0.6  # their earlier lead over chance, as a share of the crowd's
_LEAST_LEAD = 0.1
_LEAST_VARIANCE = 0.01
_FIRST_ROUND = 16  # of each annotator's answers in each part

# Each answer has a row of `order` and a row of `scores`, with these columns.
_KEY, _TIME, _PLACE, _HASH = range(4)
_COUNT, _AGREED, _CHANCE, _AHEAD, _AGREED_SQUARED, _AHEAD_SQUARED = range(6)


class _Histories(NamedTuple):
    """Annotators' latest answers on some items, and their overall sums, to test for a decline."""

    order: Ints
    scores: Floats
    keys: Ints
    sums: Floats
    needed: Floats  # the fall, in standard errors


def find_declines(
    block: Block[Any], agreed: Floats, by_chance: Floats | float, is_typical: Bools
) -> MapReduce[dict[int, str]]:
    """Find the annotators whose latest answers have lost most of their lead over chance.

    Returns the reason for each, by annotator's row. To be flagged, an annotator must also have
    fallen behind the others on the same items, so that a run of hard items is not mistaken for a
    decline.
    """
    # The scores are worked out twice, so that no part holds them while it waits for the others.
    sums = (yield from block.sums_by_annotator(*_scores(block, agreed, by_chance))).T
    keys, is_first = block.shared.keys, block.shared.is_first
    crowd = yield total(sums[is_first].sum(axis=0))
    is_tried = sums[:, _COUNT] >= FEWEST_EARLIER + FEWEST_LATEST
    latest = yield from _maybe_latest(block, is_tried)

    is_sent = is_tried & is_first
    scores = np.column_stack(
        [it[latest] for it in _scores(block, agreed, by_chance)[:_AGREED_SQUARED]]
    )
    needed = np.where(is_typical, OVERWHELMING, SIGNIFICANT)
    own = _Histories(_order(block, latest), scores, keys[is_sent], sums[is_sent], needed[is_sent])
    least_lead = max(GOOD * (crowd[_AGREED] - crowd[_CHANCE]) / crowd[_COUNT], _LEAST_LEAD)
    found = yield Reduction(_declines, (own, least_lead))
    return {row: found[keys[row]] for row in np.flatnonzero(np.isin(keys, [*found])).tolist()}


def _scores(block: Block[Any], agreed: Floats, by_chance: Floats | float) -> list[Floats]:
    is_checkable = block.checkable[block.item]
    others = block.counts[block.item] - 1
    of_others = sum_by(block.item, agreed, block.item_count)[block.item] - agreed
    ahead = agreed - np.where(others == 0, 1, of_others / np.maximum(others, 1))
    return [
        fixed_point(np.where(is_checkable, it, 0.0))
        for it in (1.0, agreed, by_chance, ahead, agreed**2, ahead**2)
    ]


def _order(block: Block[Any], rows: Ints) -> Ints:
    assert block.arrival is not None
    keys, hashes = block.shared.keys[block.annotator[rows]], block.hashes[block.item[rows]]
    return np.column_stack([keys, block.arrival[rows], hashes])


def _maybe_latest(block: Block[Any], is_tried: Bools) -> MapReduce[Ints]:
    """Return the indices of the answers that may be among their annotator's latest 100.

    The project's items are split into subsets. The subsets first share a few of each annotator's
    newest answers. Those give a cutoff time, and any answers older than it are left out.
    """
    rows = np.flatnonzero(block.checkable[block.item] & is_tried[block.annotator])
    newest, ranks = _newest_first(_order(block, rows))
    few, rows = rows[newest[ranks < _FIRST_ROUND]], rows[newest[ranks < MOST_LATEST]]
    del newest, ranks
    cutoffs = yield Reduction(_cutoffs, _order(block, few))
    if not len(cutoffs):
        return rows
    own = _order(block, rows)
    cutoff = cutoffs[cutoffs[:, _KEY].searchsorted(own[:, _KEY]).clip(max=len(cutoffs) - 1)]
    key, time, place, _ = (own - cutoff).T
    return rows.compress((key != 0) | (time > 0) | (time == 0) & (place >= 0))


def _cutoffs(parts: list[Ints]) -> list[Ints]:
    order = np.concatenate(parts)
    rows, ranks = _newest_first(order)
    return [order[rows[ranks == MOST_LATEST - 1]]] * len(parts)


def _newest_first(order: Ints) -> tuple[Ints, Ints]:
    """Sort answers by annotator, newest first. Returns their indices, and their ranks by age.

    An annotator's newest answer has rank 0.
    """
    rows = np.lexsort((order[:, _HASH], -order[:, _PLACE], -order[:, _TIME], order[:, _KEY]))
    keys = order[rows, _KEY]
    return rows, np.arange(len(rows)) - keys.searchsorted(keys)


def _declines(parts: list[tuple[_Histories, float]]) -> list[dict[int, str]]:
    """Find the annotators whose answers got worse, and return a reason for each, by their key.

    Each of an annotator's latest answers is tried as the point of change, and the most significant
    fall is reported. `parts` has the recent answers from each subset of the items, and the result
    is repeated for each subset.
    """
    histories, [least_lead, *_] = zip(*parts, strict=True)
    order, scores, keys, sums, needed = map(np.concatenate, zip(*histories, strict=True))
    rows, ranks = _newest_first(order)
    running = np.vstack([np.zeros(scores.shape[1]), scores[rows].cumsum(axis=0)])
    points = np.flatnonzero((ranks >= FEWEST_LATEST - 1) & (ranks < MOST_LATEST))
    since = running[points + 1] - running[points - ranks[points]]
    key, by_key = order[rows[points], _KEY], keys.argsort()
    annotator = by_key[keys[by_key].searchsorted(key)]
    whole = sums[annotator]
    before = whole[:, :_AGREED_SQUARED] - since
    counts = before[:, _COUNT].clip(1), since[:, _COUNT].copy()
    before, since, whole = (
        before / counts[0][:, None],
        since / counts[1][:, None],
        whole / whole[:, [_COUNT]],
    )

    def fall(column: int, squares: int) -> Floats:
        variance = np.maximum(whole[:, squares] - whole[:, column] ** 2, _LEAST_VARIANCE)
        error = np.sqrt(variance * (1 / counts[0] + 1 / counts[1]))
        return ratio(before[:, column] - since[:, column], error, 0.0)

    falls, lead = fall(_AGREED, _AGREED_SQUARED), before[:, _AGREED] - before[:, _CHANCE]
    found = np.flatnonzero(
        (counts[0] >= FEWEST_EARLIER)
        & (lead >= least_lead)
        & (since[:, _AGREED] - since[:, _CHANCE] < lead * KEPT)
        & (falls >= needed[annotator])
        & (fall(_AHEAD, _AHEAD_SQUARED) >= SIGNIFICANT_BESIDE_OTHERS)
        & ((before - since)[:, _AHEAD] >= OWN * (before - since)[:, _AGREED])
    )
    declines = {
        int(key[at]): f"agreement with the others fell from {before[at, _AGREED]:.0%} "
        f"to {since[at, _AGREED]:.0%} in their last {counts[1][at]:.0f} answers"
        for at in found[falls[found].argsort(kind="stable")].tolist()
    }
    return [declines] * len(parts)
