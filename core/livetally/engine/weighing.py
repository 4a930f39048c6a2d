"""The present weight and agreement of stored answers."""

from collections.abc import Mapping
from typing import Any

from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import AnnotatorIndex, Answers
from livetally.engine.items import Item
from livetally.engine.state import Parameters


def weigh_answers(project: Parameters, items: Mapping[str, Item]) -> list[dict[str, Any]]:
    """List the answers in force on these items, with their weights and agreements."""
    index = AnnotatorIndex()
    table = AnswerTable(project.model, Answers.of(items, index), index.names)
    statistics = project.statistics(index.names)
    old = table.read_contributions([*items.values()], project.generation)
    return table.answer_rows(statistics, project.model.method.update(table.block, statistics, old))


def with_answers(project: Parameters, name: str, item: Item) -> dict[str, Any]:
    """Return an item's state, with its weighed answers."""
    rows = weigh_answers(project, {name: item})
    answers = [{field: row[field] for field in row if field != "item"} for row in rows]
    return item.state(name) | {"answers": answers}
