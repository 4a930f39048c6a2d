"""What one update adds to the annotators' statistics, and the sum of several."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import msgspec
import numpy as np

from livetally.annotators.points import Payout
from livetally.arrays import Floats, Ints
from livetally.arrays.dictionary import take
from livetally.engine.answer_table import AnswerTable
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


class ShareSum:
    """A running sum of shares. A share of another generation adds answers, but no statistics."""

    def __init__(self, generation: int, widths: Widths, shares: Iterable[Share] = ()) -> None:
        self._generation, self._rows = generation, dict[str, int]()
        # Each array has room for more annotators, so its last row is always zeros.
        self._answers, self._table = np.zeros(1, np.intp), np.zeros((1, widths.annotator))
        self.project = np.zeros(widths.project)
        for share in shares:
            self.add(share)

    @property
    def names(self) -> list[str]:
        return [*self._rows]

    @property
    def answers(self) -> Ints:
        """How many more answers each of the `names` has in force."""
        return self._answers[: len(self._rows)]

    @property
    def annotators(self) -> Floats:
        """What is added to the statistics of each of the `names`."""
        return self._table[: len(self._rows)]

    def statistics(self, names: Sequence[str]) -> Statistics:
        rows = [*map(self._rows.get, names, repeat(-1))]
        return Statistics(self._table.take(rows, axis=0), self.project)

    def add(self, share: Share) -> None:
        known, width = self._rows, self._table.shape[1]
        rows = np.array([known.setdefault(name, len(known)) for name in share.annotators], np.intp)
        if len(known) >= len(self._table):
            more = max(len(known) + 1 - len(self._table), len(self._table) // 2)
            self._answers = np.concatenate([self._answers, np.zeros(more, np.intp)])
            self._table = np.concatenate([self._table, np.zeros((more, width))])
        self._answers[rows] += np.array(share.answers, np.intp)
        if share.generation == self._generation:
            own_rows, columns = np.divmod(np.frombuffer(share.cells, "<i8"), width)
            self._table[rows[own_rows], columns] += np.frombuffer(share.amounts, "<f8")
            self.project = self.project + np.frombuffer(share.project, "<f8")
