"""Computes and sums `Share`s: the changes that live updates make to the method's statistics."""

from collections.abc import Iterable, Sequence
from itertools import repeat

import msgspec
import numpy as np

from livetally.annotators.points import Payouts
from livetally.arrays import Floats, Ints
from livetally.arrays.dictionary import take
from livetally.engine.answer_table import AnswerTable
from livetally.methods.block import Contributions, Statistics, Widths


class Share(msgspec.Struct, array_like=True):
    """The change that one update makes to the statistics: what its items add now, less before.

    The amounts are exact fixed-point numbers, so these changes add up in any order.
    """

    generation: int
    annotators: list[str]
    answers: list[int]  # per annotator: how many more are in force
    cells: bytes  # the places of the amounts in the flattened rows of those annotators
    amounts: bytes
    project: bytes
    is_live: bool = False  # a resync's share changes no published quality until the resync ends
    payouts: Payouts | None = None


def share_between(
    old: tuple[AnswerTable, Contributions],
    new: tuple[AnswerTable, Contributions],
    generation: int,
    authors: Ints | None = None,
) -> Share:
    """Return the change in the method's statistics: what items add now, less what they did before.

    The two tables must use the same numbers for annotators. A micro-batch passes the `authors` of
    its annotations, who appear in the result even if their statistics do not change.
    """
    (table, contributions), (old_table, old_contributions) = new, old
    total = table.model.method.total
    added, taken = total(table.block, contributions), total(old_table.block, old_contributions)
    rows = added.annotators - taken.annotators
    answers = table.answers_per_annotator() - old_table.answers_per_annotator()
    # Most annotators on a settled item contribute what they did before.
    is_listed = np.logical_or(answers, np.logical_or.reduce(rows, 1))
    if authors is not None:
        is_listed[authors] = True
    listed = is_listed.nonzero()[0]
    amounts = rows.take(listed, 0).ravel()
    cells = amounts.nonzero()[0]
    return Share(
        generation,
        list(take(table.annotators, listed)),
        answers[listed].tolist(),
        cells.astype("<i8", copy=False).tobytes(),
        amounts[cells].astype("<f8", copy=False).tobytes(),
        (added.project - taken.project).astype("<f8", copy=False).tobytes(),
        is_live=authors is not None,
    )


class ShareSum:
    """A running sum of updates' changes (`Share`s) to the statistics and the answer counts.

    A change that was made under another method or other classes (another generation) adds only to
    the counts.
    """

    def __init__(self, generation: int, widths: Widths, shares: Iterable[Share] = ()) -> None:
        self._generation, self._rows = generation, dict[str, int]()
        # Both have room for more annotators, so the table's last row is always zeros.
        self._answers, self._table = [0], np.zeros((1, widths.annotator))
        self.project = np.zeros(widths.project)
        for share in shares:
            self.add(share)

    @property
    def names(self) -> list[str]:
        return [*self._rows]

    @property
    def answers(self) -> Ints:
        """The net change in the number of counted answers, for each annotator in `names`."""
        return np.array(self._answers[: len(self._rows)], np.intp)

    @property
    def annotators(self) -> Floats:
        """The net change in the statistics, with a row for each annotator in `names`."""
        return self._table[: len(self._rows)]

    def statistics(self, names: Sequence[str]) -> Statistics:
        rows = [*map(self._rows.get, names, repeat(-1))]
        return Statistics(self._table.take(rows, 0), self.project)

    def add(self, share: Share) -> None:
        known, answers, width = self._rows, self._answers, self._table.shape[1]
        listed = [known.setdefault(name, len(known)) for name in share.annotators]
        if len(known) >= len(self._table):
            more = max(len(known) + 1 - len(self._table), len(self._table) // 2)
            answers += [0] * more
            self._table = np.concatenate([self._table, np.zeros((more, width))])
        for row, count in zip(listed, share.answers, strict=True):
            answers[row] += count
        if share.generation == self._generation:
            rows, columns = np.divmod(np.frombuffer(share.cells, "<i8"), width)
            cells = np.array([row * width for row in listed], np.intp)[rows] + columns
            np.add.at(self._table.ravel(), cells, np.frombuffer(share.amounts, "<f8"))
            self.project = self.project + np.frombuffer(share.project, "<f8")
