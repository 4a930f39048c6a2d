"""The invariant that everything else rests on: statistics are the sum of contributions."""

from collections.abc import Mapping

import numpy as np

from livetally.engine.answer_table import Sheet
from livetally.engine.answers import Answers, Roster
from livetally.engine.change import State
from livetally.engine.items import Item
from livetally.errors import quoted


def audit(state: State, items: Mapping[str, Item], answer_counts: Mapping[str, int]) -> list[str]:
    """Compare a project's sums with all its items, and describe each difference."""
    roster = Roster(answer_counts)
    sheet = Sheet(state.model, Answers.of(items, roster), roster.names)
    contributions = sheet.read_contributions(items, state.generation)
    expected = state.model.method.total(sheet.block, contributions)
    stored = state.statistics(roster.names)

    in_force = dict(zip(items, sheet.in_force.counts.tolist(), strict=True))
    problems = [
        f"item {quoted(name)} has {in_force[name]} answers, but its n is {item.outcome.n}"
        for name, item in items.items()
        if item.outcome.n != in_force[name]
    ]
    counts = sheet.answers_per_annotator().tolist()
    unequal = (stored.annotators != expected.annotators).any(axis=1).tolist()
    for row, name in enumerate(roster.names):
        if counts[row] != (counted := answer_counts.get(name, 0)):
            problems.append(f"annotator {quoted(name)} has {counts[row]} answers, not {counted}")
        if unequal[row]:
            problems.append(f"annotator {quoted(name)}: statistics differ from the contributions")
    if not np.array_equal(stored.project, expected.project):
        problems.append("the project's statistics differ from the contributions")
    return problems
