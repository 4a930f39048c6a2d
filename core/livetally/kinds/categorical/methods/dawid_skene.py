"""Dawid and Skene (1979), with a prior."""

from typing import Annotated

import msgspec
import numpy as np

from livetally.arrays import Floats, Ints, fixed_point, row_sums, softmax, sum_by
from livetally.kinds.base import Conclusions
from livetally.kinds.categorical.methods.voting import (
    PRIOR_ANSWERS,
    PRIOR_RIGHT,
    LabelMethod,
    accuracy,
    log_odds,
    pin_gold,
)
from livetally.methods.base import Options, Step
from livetally.methods.block import Block, Contributions, Statistics, Widths

MAX_CLASSES_FOR_CONFUSION = 20


class DawidSkeneOptions(Options, frozen=True, omit_defaults=True):
    correlation: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None  # by default, measured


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
    options_type = DawidSkeneOptions
    stored_as = "<f4"  # which holds a fixed-point probability exactly

    @property
    def keeps_confusion(self) -> bool:
        return self.kind.class_count <= MAX_CLASSES_FOR_CONFUSION

    @property
    def widths(self) -> Widths:
        classes = self.kind.class_count
        annotator = classes * classes if self.keeps_confusion else 2
        return Widths(item=classes, annotation=0, annotator=annotator, project=classes)

    def start(self, block: Block[Ints]) -> Step[Floats]:
        return self._step(block, self.votes(block) / block.counts[:, None])

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        evidence = self._confusion_evidence if self.keeps_confusion else self._accuracy_evidence
        logits = evidence(block, statistics)
        logits += self.log_prevalence(statistics)
        return self._step(block, softmax(logits), logits)

    def conclude(self, block: Block[Ints], step: Step[Floats], correlation: float) -> Conclusions:
        fixed = self.options.correlation
        return super().conclude(block, step, correlation if fixed is None else fixed)

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        posteriors, classes = contributions.items, self.kind.class_count
        if self.keeps_confusion:  # laid out as [annotator, label, true class]
            sums = block.by_label(classes).to_rows(posteriors)
        else:
            right, answers = (
                posteriors[block.item, block.values],
                row_sums(posteriors)[block.item],
            )
            sums = sum_by(block.annotator, np.column_stack([right, answers]), block.annotator_count)
        return Statistics(sums.reshape(-1, self.widths.annotator), np.einsum("ij->j", posteriors))

    def quality(self, statistics: Statistics) -> Floats:
        if not self.keeps_confusion:
            return super().quality(statistics)
        diagonal = statistics.annotators[:, :: self.kind.class_count + 1]
        return accuracy(diagonal.sum(axis=1), statistics.annotators.sum(axis=1))

    def checked(self, statistics: Statistics) -> Floats:
        rows = statistics.annotators
        return rows.sum(axis=1) if self.keeps_confusion else rows[:, 1]

    def log_prevalence(self, statistics: Statistics) -> Floats:
        return np.log(1 + statistics.project)

    def prior(self) -> Floats:
        """Return α, laid out as [label, true class]."""
        classes = self.kind.class_count
        prior = np.full((classes, classes), (PRIOR_ANSWERS - PRIOR_RIGHT) / (classes - 1))
        prior.flat[:: classes + 1] = PRIOR_RIGHT
        return prior

    def _step(
        self, block: Block[Ints], posteriors: Floats, logits: Floats | None = None
    ) -> Step[Floats]:
        posteriors = pin_gold(block, posteriors)
        shares = fixed_point(posteriors)
        shares[~block.checkable] = 0
        return Step(
            posteriors, Contributions(shares, np.zeros((len(block.item), 0))), logits=logits
        )

    def _confusion_evidence(self, block: Block[Ints], statistics: Statistics) -> Floats:
        """Return Σ_j log θ_j[t, l_j], for each item and class t."""
        classes = self.kind.class_count
        counts = statistics.annotators.reshape(-1, classes, classes) + self.prior()
        theta = counts / counts.sum(axis=1, keepdims=True)
        return block.by_label(classes).to_items(np.log(theta).reshape(-1, classes))

    def _accuracy_evidence(self, block: Block[Ints], statistics: Statistics) -> Floats:
        """Return the log likelihoods under the one-coin model, up to a constant for each item."""
        return self.votes(block, log_odds(self.kind, self.quality(statistics))[block.annotator])
