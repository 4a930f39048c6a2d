"""Dawid and Skene (1979), with a prior."""

import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, sum_by
from livetally.methods.base import Block, Contributions, Statistics, Step, Widths
from livetally.methods.voting import PRIOR_ANSWERS, PRIOR_RIGHT, LabelMethod, accuracy

MAX_CLASSES_FOR_CONFUSION = 20
TOLERANCE = 1e-3


class DawidSkene(LabelMethod):
    """Each annotator j gives the label l to an item of true class t with probability θ_j[t, l].

        θ_j[t, l] = (S_j[t, l] + α[t, l]) / (Σ_l S_j[t, l] + 3)
        P(t | item) ∝ (1 + Σ_items P(t | item)) · Π_j θ_j[t, l_j]

    S_j[t, l] sums P(t | item) over the items that j labelled l. α is 2 on the diagonal and
    1 / (K − 1) elsewhere; without it a cold stream collapses into one class. An item with a single
    answer says nothing about its annotator, and contributes nothing.

    Past 20 classes there is too little data and memory for K² numbers an annotator. Each then has
    one accuracy, and errs evenly over the other classes.
    """

    name = "dawid-skene"

    @property
    def _keeps_confusion(self) -> bool:
        return self.kind.class_count <= MAX_CLASSES_FOR_CONFUSION

    @property
    def widths(self) -> Widths:
        classes = self.kind.class_count
        annotator = classes * classes if self._keeps_confusion else 2
        return Widths(item=classes, annotation=0, annotator=annotator, project=classes)

    def start(self, block: Block[Ints]) -> Step[Floats]:
        return self._step(block, self.votes(block) / block.counts[:, None])

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        evidence = self._confusion_evidence if self._keeps_confusion else self._accuracy_evidence
        logits = np.log(1 + statistics.project) + evidence(block, statistics.annotators)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return self._step(block, odds / odds.sum(axis=1, keepdims=True))

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        posteriors, classes = contributions.items, self.kind.class_count
        if self._keeps_confusion:  # laid out as [annotator, label, true class]
            rows = block.annotator * classes + block.values
            sums = sum_by(rows, posteriors[block.item], block.annotator_count * classes)
        else:
            right, answers = (
                posteriors[block.item, block.values],
                posteriors.sum(axis=1)[block.item],
            )
            sums = sum_by(block.annotator, np.column_stack([right, answers]), block.annotator_count)
        return Statistics(sums.reshape(-1, self.widths.annotator), posteriors.sum(axis=0))

    def quality(self, annotators: Floats) -> Floats:
        if not self._keeps_confusion:
            return accuracy(annotators[:, 0], annotators[:, 1])
        diagonal = annotators[:, :: self.kind.class_count + 1]
        return accuracy(diagonal.sum(axis=1), annotators.sum(axis=1))

    def converged(self, previous: Step[Floats], step: Step[Floats]) -> bool:
        return bool(np.abs(step.estimates - previous.estimates).sum(axis=1).mean() < TOLERANCE)

    def _step(self, block: Block[Ints], posteriors: Floats) -> Step[Floats]:
        shares = fixed_point(posteriors) * (block.counts > 1)[:, None]
        return Step(posteriors, Contributions(shares, np.zeros((len(block.item), 0))))

    def _confusion_evidence(self, block: Block[Ints], annotators: Floats) -> Floats:
        """Σ_j log θ_j[t, l_j], for each item and class t."""
        classes = self.kind.class_count
        prior = np.full((classes, classes), (PRIOR_ANSWERS - PRIOR_RIGHT) / (classes - 1))
        prior.flat[:: classes + 1] = PRIOR_RIGHT
        counts = annotators.reshape(-1, classes, classes)
        theta = (counts + prior) / (counts.sum(axis=1, keepdims=True) + PRIOR_ANSWERS)
        return sum_by(block.item, np.log(theta)[block.annotator, block.values], block.item_count)

    def _accuracy_evidence(self, block: Block[Ints], annotators: Floats) -> Floats:
        """The same, less a constant for each item, when annotators err evenly."""
        right = self.quality(annotators)
        log_odds = np.log(right * (self.kind.class_count - 1) / (1 - right))
        return self.votes(block, log_odds[block.annotator])
