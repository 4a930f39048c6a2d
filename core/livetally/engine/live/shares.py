"""What one update adds to the annotators' statistics, and the sum of several."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from livetally.annotators.points import Payout
from livetally.arrays import Ints
from livetally.arrays.dictionary import take
from livetally.engine.answer_table import AnswerTable
from livetally.engine.answers import AnnotatorIndex
from livetally.methods.block import Contributions, Statistics, Widths


class Share(msgspec.Struct, array_like=True):
    """Amounts to add. They are exact fixed-point numbers, so shares add up in any order."""

    generation: int
    annotators: list[str]
    answers: list[int]  # per annotator: how many more are in force
    cells: bytes  # the places of the amounts in the flattened rows of those annotators
    amounts: bytes
    project: bytes
    is_live: bool = False  # a resync's share changes no published quality until the resync ends
    payouts: list[Payout] = []  # only the service keeps points


def share_between(
    old: tuple[AnswerTable, Contributions],
    new: tuple[AnswerTable, Contributions],
    generation: int,
    authors: Ints | None = None,
) -> Share:
    """Return the new contributions less the old. The tables must number their annotators alike.

    A micro-batch gives its `authors`, who are listed even if nothing is added to them.
    """
    table, method = new[0], new[0].model.method
    added = Statistics(
        *map(np.subtract, method.total(table.block, new[1]), method.total(old[0].block, old[1]))
    )
    answers = table.answers_per_annotator() - old[0].answers_per_annotator()
    # Most annotators on a settled item contribute what they did before.
    is_listed = (answers != 0) | added.annotators.any(axis=1)
    if authors is not None:
        is_listed[authors] = True
    listed = np.flatnonzero(is_listed)
    amounts = added.annotators[listed].ravel()
    cells = np.flatnonzero(amounts)
    return Share(
        generation,
        list(take(table.annotators, listed)),
        answers[listed].tolist(),
        cells.astype("<i8").tobytes(),
        amounts[cells].astype("<f8").tobytes(),
        added.project.astype("<f8").tobytes(),
        is_live=authors is not None,
    )


class Sum(NamedTuple):
    annotators: list[str]
    answers: Ints
    statistics: Statistics


def add_up(shares: Sequence[Share], generation: int, widths: Widths) -> Sum:
    """Sum the shares. Those of another generation add their answers, but no statistics."""
    index = AnnotatorIndex()
    rows_of = [index.rows(share.annotators) for share in shares]
    names = index.names
    answers, project = np.zeros(len(names), np.intp), np.zeros(widths.project)
    table = np.zeros((len(names), widths.annotator))
    for share, rows in zip(shares, rows_of, strict=True):
        answers[rows] += np.array(share.answers, np.intp)
        if share.generation == generation:
            own_rows, columns = np.divmod(np.frombuffer(share.cells, "<i8"), widths.annotator)
            table[rows[own_rows], columns] += np.frombuffer(share.amounts, "<f8")
            project += np.frombuffer(share.project, "<f8")
    return Sum(names, answers, Statistics(table, project))
