"""Checks that the stored statistics equal the sum of what each item adds to them."""

from collections.abc import Mapping

import numpy as np

from livetally.engine.explain.weighing import table_of
from livetally.engine.live.state import Parameters
from livetally.engine.store.items import Item
from livetally.errors import quoted
from livetally.records.pairs import is_pair


def audit(
    project: Parameters, items: Mapping[str, Item], answer_counts: Mapping[str, int]
) -> list[str]:
    """Check that a project's stored statistics and counts equal the sums over all its items.

    Returns a message for each difference.
    """
    table, contributions = table_of(project, items)
    problems = [
        f"item {quoted(name)} has {count} answers, but its n is {item.outcome.n}"
        for (name, item), count in zip(items.items(), table.in_force.counts.tolist(), strict=True)
        # A competitor's answers are on its pairs, and its n is exact only at rest.
        if item.outcome.n != count and is_pair(name) == project.model.kind.compares
    ]
    others = sorted(answer_counts.keys() - {*table.annotators})
    names, padding = [*table.annotators, *others], (0, len(others))
    expected, stored = (
        project.model.method.total(table.block, contributions),
        project.statistics(names),
    )
    counts = np.pad(table.answers_per_annotator(), padding).tolist()
    unequal = (stored.annotators != np.pad(expected.annotators, (padding, (0, 0)))).any(axis=1)
    for name, count, differs in zip(names, counts, unequal.tolist(), strict=True):
        if count != (counted := answer_counts.get(name, 0)):
            problems.append(f"annotator {quoted(name)} has {count} answers, not {counted}")
        if differs:
            problems.append(f"annotator {quoted(name)}: statistics differ from the contributions")
    if not np.array_equal(stored.project, expected.project):
        problems.append("the project's statistics differ from the contributions")
    return problems
