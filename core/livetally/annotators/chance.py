"""Measures agreement by chance, by scoring answers against the estimates of other items."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from livetally.annotators.agreement import agreement_scorer
from livetally.arrays import Floats
from livetally.kinds.base import Kind
from livetally.kinds.choice import Choice
from livetally.kinds.choice.options import blind_agreements
from livetally.mapreduce import MapReduce, gathered, total
from livetally.methods.block import Block

_SAMPLE = 2000  # items, and then answers on them


def chance_agreements(
    kind: Kind[Any], block: Block[Any], estimates: Sequence[Any], unit: float
) -> MapReduce[Floats]:
    """Return a sorted sample of the agreements that answers would reach by chance.

    Each sampled answer is scored against the estimate of another item whose values have the same
    size. For `choice`, each of an item's options is scored instead.
    """
    is_sampled = block.hashes < 2**32 * _SAMPLE / (yield total(block.item_count))
    if isinstance(kind, Choice):
        return np.sort((yield gathered(blind_agreements(kind, block, is_sampled))))
    rows = np.flatnonzero(is_sampled).tolist()
    own = [(block.ids[row], int(block.counts[row]), estimates[row]) for row in rows]
    sample = sorted((yield gathered(own)))
    others = _other_estimates(kind, {item: estimate for item, _, estimate in sample})
    *starts, answers = accumulate((count for _, count, _ in sample), initial=0)
    start_of = {item: start for (item, _, _), start in zip(sample, starts, strict=True)}
    stride = answers // _SAMPLE + 1
    pairs = [
        value
        for row, (item, count, _) in zip(rows, own, strict=True)
        if item in others
        for at in range(-start_of[item] % stride, count, stride)
        for value in (block.packed[block.offsets[row] + at], others[item])
    ]
    found = np.zeros(0)
    if pairs:
        column = kind.column(pairs, np.full(len(pairs) // 2, 2))
        found = agreement_scorer(kind).coherences(column, np.ones(len(pairs)), unit)[::2]
    found = yield gathered(found)
    return np.sort(found) if len(found) else np.zeros(1)


def _other_estimates(kind: Kind[Any], estimates: dict[str, Any]) -> dict[str, Any]:
    """Map each item to the estimate of another item of the same size, if there is one."""
    alike = defaultdict(list)
    for item, estimate in estimates.items():
        alike[kind.size(estimate)].append(item)
    # Half-way round, since neighbouring items are often alike.
    return {
        item: estimates[group[at - len(group) // 2]]
        for group in alike.values()
        if len(group) > 1
        for at, item in enumerate(group)
    }
