"""What a change to one partition adds to the annotators' statistics, and the sum of several."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from livetally.arrays import Ints
from livetally.engine.answers import AnnotatorIndex
from livetally.methods.block import Statistics, Widths


class Share(msgspec.Struct, array_like=True):
    """Amounts to add. They are exact fixed-point numbers, so shares add up in any order."""

    generation: int
    annotators: list[str]
    answers: list[int]  # per annotator: how many more are in force
    cells: bytes  # the places of the amounts in the flattened rows of those annotators
    amounts: bytes
    project: bytes
    is_live: bool = False  # a resync's share changes no published quality until the resync ends

    @classmethod
    def of(
        cls, generation: int, annotators: Sequence[str], answers: Ints, added: Statistics
    ) -> Self:
        """Pack the amounts that are not zero."""
        cells = np.flatnonzero(added.annotators)
        return cls(
            generation,
            list(annotators),
            answers.tolist(),
            cells.astype("<i8").tobytes(),
            added.annotators.ravel()[cells].astype("<f8").tobytes(),
            added.project.astype("<f8").tobytes(),
        )

    def mention(self, annotators: Iterable[str]) -> None:
        """List these annotators too, adding nothing, so that they get a state."""
        missing = sorted({*annotators}.difference(self.annotators))
        self.annotators += missing
        self.answers += [0] * len(missing)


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
