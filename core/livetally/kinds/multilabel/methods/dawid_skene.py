"""Dawid-Skene for `multilabel`: one binary model for each label."""

from dataclasses import replace

import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, row_sums, sigmoid, sum_by, sum_rows_by
from livetally.decisions.calibration import observed_correlation
from livetally.kinds.categorical.contrary import MARGIN, are_contrary
from livetally.kinds.categorical.methods.voting import TOLERANCE, accuracy, tempered
from livetally.kinds.multilabel import LabelSets, Multilabel
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Conclusions, Method, Step
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

_POOLING = 10.0  # how many answers the broader rate is worth


class MultilabelDawidSkene(Method[LabelSets, Floats]):
    """Learns each annotator's sensitivity and specificity for each label, by EM.

    Few answers go to any one label, so each rate is smoothed with 10 imagined answers at the
    annotator's rate over all labels. That overall rate is smoothed in the same way towards the
    project's. A label's prior is how often it is ticked, since a prior fitted by EM drifts when
    answers are few.

    The estimate keeps a label that all of an item's answers tick, and omits one that none ticks,
    unless the item's annotators are reliably wrong (`are_contrary`).

    The running sums are the true and false positives and negatives on each label, in the order [tp,
    fp, fn, tn]. Each item stores its labels' posteriors, followed by a count of 1.
    """

    name = "dawid-skene"
    kind: Multilabel

    @property
    def widths(self) -> Widths:
        labels = self.kind.class_count
        return Widths(item=labels + 1, annotation=0, annotator=4 * labels, project=4 * labels)

    def start(self, block: Block[LabelSets]) -> Step[Floats]:
        label_sets = block.values
        votes = self._by_label(block.item[label_sets.answer], label_sets, 1.0, block.item_count)
        return self._step(block, votes / block.counts[:, None])

    def update(
        self, block: Block[LabelSets], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        labels, label_sets = self.kind.class_count, block.values
        overall, (sensitivity, specificity) = (
            statistics.project.reshape(4, labels),
            self._rates(statistics),
        )
        if_blank = np.log((1 - sensitivity) / specificity)
        if_ticked = np.log(sensitivity / (1 - specificity)) - if_blank

        # How often each label is ticked. A prevalence fitted by EM drifts when answers are few.
        ticked, blank = overall[:2].sum(axis=0), overall[2:].sum(axis=0)
        logits = np.log((1 + ticked) / (1 + blank)) + sum_rows_by(
            block.item, if_blank, block.annotator, block.item_count
        )
        evidence = if_ticked[block.annotator[label_sets.answer], label_sets.label]
        logits += self._by_label(
            block.item[label_sets.answer], label_sets, evidence, block.item_count
        )
        step = self._step(block, sigmoid(logits))
        return replace(step, logits=self._kept_to_given(block, logits, statistics))

    def conclude(
        self, block: Block[LabelSets], step: Step[Floats], correlation: float
    ) -> Conclusions:
        assert step.logits is not None
        probabilities = sigmoid(tempered(block, step.logits, correlation))
        return self.kind.conclusions(probabilities)

    def correlation(self, block: Block[LabelSets], step: Step[Floats]) -> MapReduce[float]:
        """Estimate the correlation of errors from how often annotators err on the same label.

        An observed correlation r gives 0.04 + 10r, kept within 0.04 to 0.5.
        """
        statistics = yield from self.statistics(block, step.contributions)
        sensitivity, specificity = self._rates(statistics)
        label_sets, size = block.values, block.item_count
        item, annotator = block.item[label_sets.answer], block.annotator[label_sets.answer]
        together = pairs = 0.0
        for rates, odds in ((sensitivity, step.belief), (1 - specificity, 1 - step.belief)):
            # The sums over an item's answers of the tick less its rate, and of its square.
            sums = self._by_label(item, label_sets, 1.0, size)
            sums -= sum_rows_by(block.item, rates, block.annotator, size)
            squares = self._by_label(
                item, label_sets, 1 - 2 * rates[annotator, label_sets.label], size
            )
            squares += sum_rows_by(block.item, rates**2, block.annotator, size)
            together += (odds * (sums**2 - squares)).sum()
            pairs += float(row_sums(odds * squares) @ (block.counts - 1))
        observed = observed_correlation(*(yield total((together, pairs))))
        return float(np.clip(0.04 + 10 * observed, 0.04, 0.5))

    def checked(self, statistics: Statistics) -> Floats:
        return statistics.annotators.sum(axis=1) / self.kind.class_count

    def total(self, block: Block[LabelSets], contributions: Contributions) -> Statistics:
        label_sets, size, kept = block.values, block.annotator_count, contributions.items
        item, annotator = block.item[label_sets.answer], block.annotator[label_sets.answer]
        seen = sum_rows_by(block.annotator, kept, block.item, size)
        tp = self._by_label(annotator, label_sets, kept[item, label_sets.label], size)
        fp = self._by_label(annotator, label_sets, kept[item, -1], size) - tp
        rows = np.hstack([tp, fp, seen[:, :-1] - tp, seen[:, -1:] - seen[:, :-1] - fp])
        return Statistics(rows, rows.sum(axis=0))

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        """Convert annotators' prior qualities to counts of true and false positives and negatives.

        A quality counts as some number of imagined answers. Each of those concerns one label, and
        is right about it with probability `quality`.
        """
        labels, wrong = self.kind.class_count, starting.worth - starting.right
        others = np.maximum(starting.worth * (labels - 1), starting.right)
        counts = np.column_stack([starting.right, wrong / 2, wrong / 2, others])
        return counts.repeat(labels, axis=1) / labels

    def quality(self, statistics: Statistics) -> Floats:
        """Return the Jaccard index of each annotator's labels with the estimated ones."""
        tp, fp, fn, _ = statistics.annotators.reshape(-1, 4, self.kind.class_count).sum(axis=2).T
        return accuracy(tp, tp + fp + fn)

    def converged(self, previous: Step[Floats], step: Step[Floats]) -> MapReduce[bool]:
        moves = np.abs(step.belief - previous.belief).max(axis=1)
        moved, items = yield total((moves.sum(), len(moves)))
        return bool(moved < TOLERANCE * items)

    def _rates(self, statistics: Statistics) -> tuple[Floats, Floats]:
        """Return each annotator's sensitivity and specificity for each label."""
        labels = self.kind.class_count
        tp, fp, fn, tn = statistics.annotators.reshape(-1, 4, labels).transpose(1, 0, 2)
        all_tp, all_fp, all_fn, all_tn = statistics.project.reshape(4, labels).sum(axis=1)
        return (
            _pooled(tp, fn, accuracy(all_tp, all_tp + all_fn)),
            _pooled(tn, fp, accuracy(all_tn, all_tn + all_fp)),
        )

    def _kept_to_given(
        self, block: Block[LabelSets], logits: Floats, statistics: Statistics
    ) -> Floats:
        """Return logits that cannot overturn a unanimous verdict on a label, for or against.

        The exception is an item whose annotators are reliably wrong (`are_contrary`).
        """
        counts = statistics.annotators.reshape(-1, 2, 2, self.kind.class_count).sum(axis=3)
        label_sets, is_bound = block.values, ~are_contrary(block, counts)[:, None]
        votes = self._by_label(block.item[label_sets.answer], label_sets, 1.0, block.item_count)
        logits = np.where(is_bound & (votes == 0), np.minimum(logits, -MARGIN), logits)
        return np.where(
            is_bound & (votes == block.counts[:, None]), np.maximum(logits, MARGIN), logits
        )

    def _by_label(
        self, groups: Ints, label_sets: LabelSets, amounts: Floats | float, size: int
    ) -> Floats:
        labels = self.kind.class_count
        cells = groups * labels + label_sets.label
        return sum_by(cells, amounts * np.ones(len(cells)), size * labels).reshape(size, labels)

    def _step(self, block: Block[LabelSets], posteriors: Floats) -> Step[Floats]:
        if block.gold is not None:
            pairs = block.gold.pairs
            known = pairs.answer % 2 == 1
            posteriors[block.is_gold] = 0
            posteriors[
                block.item[block.gold.rows[pairs.answer[known] // 2]], pairs.label[known]
            ] = 1
        kept = np.column_stack([fixed_point(posteriors), np.ones(block.item_count)])
        contributions = Contributions(
            kept * block.checkable[:, None], np.zeros((len(block.item), 0))
        )
        return Step(posteriors, contributions)


def _pooled(right: Floats, wrong: Floats, of_project: Floats) -> Floats:
    """Return each annotator's rate of being right on each label, smoothed.

    A label's rate is shrunk towards the annotator's overall rate, and that towards the project's.
    """
    tried = right + wrong
    own = (right.sum(axis=1) + _POOLING * of_project) / (tried.sum(axis=1) + _POOLING)
    rates: Floats = ((right + _POOLING * own[:, None]) / (tried + _POOLING)).clip(1e-9, 1 - 1e-9)
    return rates
