"""A sparse layout of Dawid-Skene's confusion counts, whose cost grows with the number of answers.

S_j[t, l] counts annotator j's answers of label l on items of true class t. The counts, like their
prior, are stored with a row for each label l. An annotator with few answers uses few of their rows,
and an annotator with a single answer needs none.
"""

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Bools, Floats, Ints, column_sums, renumbered, sum_by
from livetally.arrays.links import Links
from livetally.kinds.categorical import Categorical
from livetally.kinds.categorical.votes import Votes, votes_of
from livetally.mapreduce import MapReduce, together, total_by
from livetally.methods.block import Block, Starting

_ROWS_AT_ONCE = 8192  # which stay in the processor's cache
_FEW_COUNTS = 1024  # up to this many counts, using them all is faster than finding the used rows


class ConfusionRows:
    """The rows of annotators' confusion matrices that the votes on a batch of items use.

    There is a row for each annotator and label given. If the matrices are small, unused rows are
    included too.
    """

    def __init__(
        self, block: Block[Ints], votes: Votes, classes: int, chosen: Bools | None = None
    ) -> None:
        item, keys, share = votes.item, votes.annotator * classes + votes.label, votes.share
        if chosen is not None:
            item, keys, share = item[chosen], keys[chosen], None if share is None else share[chosen]
        self._classes, self._all_rows = classes, block.annotator_count * classes
        if self._all_rows * classes <= _FEW_COUNTS:
            of_vote, self.places = keys, np.arange(self._all_rows)
        else:
            of_vote, self.places = renumbered(keys)  # among all annotators' rows
        self.links = Links(item, block.item_count, of_vote, len(self.places), share)

    @cached_property
    def annotator(self) -> Ints:
        return self.places // self._classes

    @cached_property
    def label(self) -> Ints:
        return self.places % self._classes

    def counts(self, posteriors: Floats) -> Floats:
        """Sum the items' posteriors into each annotator's matrix, flattened by label and truth."""
        sums = self.links.to_rows(posteriors)
        if len(sums) < self._all_rows:
            used, sums = sums, np.zeros((self._all_rows, self._classes))
            sums[self.places] = used
        return sums.reshape(-1, self._classes**2)

    def evidence(self, counts: Floats, totals: Floats, owner: Ints, prior: Floats) -> Floats:
        """Return the log likelihood of each item's answers under each class. Overwrites `counts`.

        That is Σ_j log θ_j[t, l_j], for the true class t, and each annotator j's confusion matrix
        θ_j and label l_j. `counts` has a row of counts by true class for each annotator and label.
        `totals` has each annotator's counts summed over labels, and `owner` says which row of
        `totals` belongs to each row of `counts`.
        """
        for start in range(0, len(counts), _ROWS_AT_ONCE):
            some = slice(start, start + _ROWS_AT_ONCE)
            theta = counts[some] + prior.take(self.label[some], 0)
            theta /= totals.take(owner[some], 0) + column_sums(prior)
            np.log(theta, out=counts[some])
        return self.links.to_items(counts)


def rows_of(kind: Categorical, block: Block[Ints]) -> ConfusionRows:
    return block.kept(
        ConfusionRows,
        lambda: ConfusionRows(block, votes_of(kind, block), kind.class_count),
    )


def starting_confusions(starting: Starting, among: Bools) -> Floats:
    """Express annotators' starting qualities as confusion counts, over the classes in `among`.

    Each annotator's quality counts as `starting.worth` imagined answers. The right ones are spread
    evenly over the matrix's diagonal, and the wrong ones over its other cells.
    """
    right = np.diag(among * 1.0)
    wrong = np.outer(among, among) - right
    return np.outer(starting.right, right / right.sum()) + np.outer(
        starting.worth - starting.right, wrong / wrong.sum()
    )


class BatchConfusions:
    """Computes Dawid-Skene's log likelihoods in each EM iteration, with items split among workers.

    Only the rows of the confusion matrices that are in use travel between the workers.
    """

    def __init__(self, block: Block[Ints], votes: Votes, classes: int, is_lone: Bools) -> None:
        """Index the votes by the rows of the annotators' confusion matrices that they use.

        `is_lone` marks annotators with one answer in the whole project. Their plain votes are
        counted separately, and need no rows.
        """
        self._lone_votes, lone = None, is_lone[votes.annotator]
        if votes.share is not None:
            lone &= votes.share == 1
        if lone.any():
            cells = votes.item * classes + votes.label
            self._lone_votes = sum_by(cells, lone, block.item_count * classes).reshape(-1, classes)
        self._rows = rows = ConfusionRows(block, votes, classes, ~lone if lone.any() else None)
        self._owner, annotators = renumbered(rows.annotator)
        count = len(self._owner)
        self._to_annotators = Links(self._owner, len(annotators), np.arange(count), count).to_items
        self._annotator_keys = block.shared.keys[annotators]
        self._row_keys = block.shared.keys[rows.annotator] * classes + rows.label

    def evidence(self, posteriors: Floats, prior: Floats) -> MapReduce[Floats]:
        counts = self._rows.links.to_rows(posteriors)
        counts, totals = yield together(
            total_by(self._row_keys, counts),
            total_by(self._annotator_keys, self._to_annotators(counts)),
        )
        evidence = self._rows.evidence(counts, totals, self._owner, prior)
        if (votes := self._lone_votes) is not None:
            # The only row of such an annotator is this item's posterior.
            totals, others = posteriors + prior.sum(axis=0), votes.sum(axis=1)[:, None] - votes
            right, wrong = prior.diagonal(), np.roll(prior, 1, axis=0).diagonal()
            evidence += votes * np.log((posteriors + right) / totals)
            evidence += others * np.log((posteriors + wrong) / totals)
        return evidence
