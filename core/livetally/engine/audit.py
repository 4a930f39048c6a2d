"""Checks the engine's invariant: statistics are the sum of the items' contributions."""

from collections.abc import Mapping

import numpy as np

from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import AnnotatorIndex, Answers
from livetally.engine.items import Item
from livetally.engine.state import Parameters
from livetally.errors import quoted


def audit(
    state: Parameters, items: Mapping[str, Item], answer_counts: Mapping[str, int]
) -> list[str]:
    """Compare a project's sums with all its items, and describe each difference."""
    index = AnnotatorIndex(answer_counts)
    table = AnswerTable(state.model, Answers.of(items, index), index.names)
    contributions = table.read_contributions([*items.values()], state.generation)
    expected = state.model.method.total(table.block, contributions)
    stored = state.statistics(index.names)

    in_force = dict(zip(items, table.in_force.counts.tolist(), strict=True))
    problems = [
        f"item {quoted(name)} has {in_force[name]} answers, but its n is {item.outcome.n}"
        for name, item in items.items()
        if item.outcome.n != in_force[name]
    ]
    counts = table.answers_per_annotator().tolist()
    unequal = (stored.annotators != expected.annotators).any(axis=1).tolist()
    for row, name in enumerate(index.names):
        if counts[row] != (counted := answer_counts.get(name, 0)):
            problems.append(f"annotator {quoted(name)} has {counts[row]} answers, not {counted}")
        if unequal[row]:
            problems.append(f"annotator {quoted(name)}: statistics differ from the contributions")
    if not np.array_equal(stored.project, expected.project):
        problems.append("the project's statistics differ from the contributions")
    return problems
