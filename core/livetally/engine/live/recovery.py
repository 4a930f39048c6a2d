"""Works out an update's share again, from its items as they were and as they are."""

from collections.abc import Sequence

import numpy as np

from livetally.engine.answer_table import AnswerTable
from livetally.engine.live.shares import Share, share_between
from livetally.engine.live.state import Parameters
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.contributions import read_contributions
from livetally.engine.store.items import Item


def recover_share(
    project: Parameters, ids: list[str], were: Sequence[Item], are: Sequence[Item]
) -> Share:
    old = ItemColumns(ids, were)
    new = ItemColumns(ids, are, old.dictionaries)
    places, sides = np.arange(len(ids)), []
    for columns in (old, new):
        answers = columns.last_counted(project.model.kind)
        table = AnswerTable(project.model, answers, new.annotators)
        sides.append((table, read_contributions(columns, places, table, project.generation)))
    return share_between(sides[0], sides[1], project.generation, authors=places[:0])
