"""The present weight and agreement of stored answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from livetally.engine.answer_table import AnswerTable
from livetally.engine.live.state import Parameters
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.contributions import read_contributions
from livetally.engine.store.items import Item
from livetally.methods.block import Contributions
from livetally.records.comparisons import with_sides
from livetally.records.pairs import is_pair, with_competitors

MOST_COMPARISONS = 10_000  # that a competitor lists, give or take its last few pairs
_PAIRS_AT_ONCE = 50


def table_of(
    project: Parameters, items: Mapping[str, Item], *, timed: bool = False
) -> tuple[AnswerTable, Contributions]:
    """Unpack stored items into the answers that count, and what those add to the statistics."""
    columns = ItemColumns([*items], [*items.values()])
    answers = columns.last_counted(project.model.kind, timed=timed)
    table = AnswerTable(project.model, answers, columns.annotators)
    return table, read_contributions(columns, np.arange(len(items)), table, project.generation)


def weigh_answers(project: Parameters, items: Mapping[str, Item]) -> list[dict[str, Any]]:
    """List the answers that count on these items, with their weights and agreements.

    For comparisons, `items` must include both competitors of each pair.
    """
    table, old = table_of(project, items)
    method = project.model.method
    if project.model.kind.compares:
        competitors = ((name, it.outcome) for name, it in items.items() if not is_pair(name))
        table.block.effects = dict(project.calibration.effects)
        table.block.scores = {
            name: (it.estimate, it.spread) for name, it in competitors if it.exists
        }
    statistics = method.with_start(project.statistics(table.annotators), table.block.starting)
    step = method.update(table.block, statistics, old)
    return sorted(table.answer_rows(statistics, step), key=itemgetter("item"))


def with_answers(
    project: Parameters,
    name: str,
    item: Item,
    pairs: Sequence[str],
    read: Callable[[Iterable[str]], Mapping[str, Item]],
) -> dict[str, Any]:
    """Return an item's state, with an `answers` list that of their weights and agreements.

    In a `pairwise` project, the item is a competitor, and its comparisons are stored on hidden
    items, one for each pair. `pairs` has their ids, and `read` fetches them.
    """
    items, count = {name: item}, 0
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        items |= read({*with_competitors(some)} - items.keys())
        if (count := count + sum(items[it].outcome.n for it in some)) >= MOST_COMPARISONS:
            break
    rows = map(with_sides, weigh_answers(project, items))
    answers = [{field: row[field] for field in row if field != "item"} for row in rows]
    return item.state(name) | {"answers": answers}
