"""How much each answer moves its item's estimate, found by leaving one out at a time."""

from typing import Any

import numpy as np
from msgspec import to_builtins

from livetally.arrays.dictionary import take
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import Answers
from livetally.engine.items import Item
from livetally.engine.outcomes import Outcomes
from livetally.engine.state import Parameters
from livetally.engine.weighing import table_of
from livetally.kinds.base import Kind, Outcome
from livetally.methods.block import Contributions
from livetally.methods.calibration import Calibration

# Each effect costs an update of the whole item. These bound all of them together.
_MOST_ANSWERS, _MOST_BYTES = 2500, 2**20


def effects_of(
    project: Parameters, calibration: Calibration, name: str, item: Item
) -> dict[str, dict[str, Any]]:
    """Return the effects of the heaviest answers, by annotator. Qualities stay as they are.

    A lone answer, a competitor's comparisons and the answers on a gold item have none.
    """
    model, stored = project.model, item.outcome
    if stored.n < 2 or stored.gold or model.kind.compares:
        return {}
    table, old = table_of(project, {name: item})
    block, method = table.block, model.method
    statistics = method.with_start(project.statistics(table.annotators), block.starting)
    weights = method.weights(block, statistics, method.update(block, statistics, old))
    most = min(_MOST_ANSWERS // len(weights), _MOST_BYTES // len(item.texts))
    left_out = np.argsort(-weights, kind="stable")[:most]

    # The first copy of the item is whole, and each other lacks one answer.
    everyone = np.arange(len(weights))
    kept = [everyone, *(everyone[everyone != row] for row in left_out)]
    copies = AnswerTable(model, _copies(table.in_force, kept), table.annotators)
    carried = Contributions(old.items.repeat(len(kept), 0), old.annotations[np.concatenate(kept)])
    step = method.update(copies.block, statistics, carried)
    whole, *others = Outcomes(copies, step, calibration).at(np.arange(len(kept)))
    return {
        table.annotators[block.annotator[row]]: _effect(model.kind, stored.estimate, whole, without)
        for row, without in zip(left_out, others, strict=True)
    }


def _copies(answers: Answers, kept: list[Any]) -> Answers:
    rows = np.concatenate(kept)
    return answers._replace(
        items=[answers.items[0]] * len(kept),
        counts=np.array([*map(len, kept)]),
        annotator=answers.annotator[rows],
        values=take(answers.values, rows),
        familiarity=None if answers.familiarity is None else answers.familiarity[rows],
    )


def _effect(kind: Kind[Any], estimate: Any, whole: Outcome, without: Outcome) -> dict[str, Any]:
    support = whole.confidence - without.confidence
    if isinstance(estimate, str) and whole.probabilities and without.probabilities:
        support = whole.probabilities.get(estimate, 0) - without.probabilities.get(estimate, 0)
    return {
        "estimate": to_builtins(without.estimate),
        "support": float(support),
        "moved": float(kind.distance(without, whole)),
    }
