"""How much each answer moves its item's estimate, found by leaving one out at a time."""

from typing import Any

import numpy as np
from msgspec import to_builtins

from livetally.decisions.calibration import Calibration
from livetally.engine.explain.what_if import WhatIf
from livetally.engine.live.state import Parameters
from livetally.engine.store.items import Item
from livetally.kinds.base import Kind, Outcome

# Each effect costs an update of the whole item. These bound all of them together.
_MOST_ANSWERS, _MOST_BYTES = 2500, 2**20


def effects_of(
    project: Parameters, calibration: Calibration, name: str, item: Item
) -> dict[str, dict[str, Any]]:
    """Return, by annotator, what the item's estimate would be without their answer.

    On an item with many answers, only those with the most weight are tried, and annotators'
    qualities are held fixed. The result is empty for an item with one answer, a gold item, or a
    competitor in a `pairwise` project.
    """
    model, stored = project.model, item.outcome
    if stored.n < 2 or stored.gold or model.kind.compares:
        return {}
    what_if = WhatIf(project, calibration, {name: item})
    table, weights = what_if.table, what_if.weights()
    most = min(_MOST_ANSWERS // len(weights), _MOST_BYTES // len(item.texts))
    everyone, left_out = np.arange(len(weights)), np.argsort(-weights, kind="stable")[:most]
    whole, *others = what_if.outcomes([everyone, *(everyone[everyone != row] for row in left_out)])
    return {
        table.annotators[table.block.annotator[row]]: _effect(
            model.kind, stored.estimate, whole, it
        )
        for row, it in zip(left_out, others, strict=True)
    }


def _effect(kind: Kind[Any], estimate: Any, whole: Outcome, without: Outcome) -> dict[str, Any]:
    support = whole.confidence - without.confidence
    if isinstance(estimate, str) and whole.probabilities and without.probabilities:
        support = whole.probabilities.get(estimate, 0) - without.probabilities.get(estimate, 0)
    return {
        "estimate": to_builtins(without.estimate),
        "support": float(support),
        "moved": float(kind.distance(without, whole)),
    }
