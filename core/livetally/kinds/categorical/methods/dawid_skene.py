"""The `dawid-skene` method: the confusion matrices of Dawid and Skene (1979), with a prior."""

from typing import Any

import numpy as np
from propcache.api import cached_property

from livetally.arrays import Floats, Ints, column_sums, fixed_point, softmax
from livetally.kinds.categorical.methods.confusion_rows import (
    BatchConfusions,
    rows_of,
    starting_confusions,
)
from livetally.kinds.categorical.methods.one_coin import DawidSkeneOptions, OneCoin
from livetally.kinds.categorical.methods.voting import (
    PRIOR_ANSWERS,
    PRIOR_RIGHT,
    LabelMethod,
    accuracy,
    pin_gold,
)
from livetally.kinds.categorical.votes import votes_of
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Method, Solution, Step
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths

MAX_CLASSES_FOR_CONFUSION = 20


class DawidSkene(LabelMethod):
    """Learns a confusion matrix for each annotator by EM, and so corrects for their biases.

    Annotator j gives the label l to an item of true class t with probability θ_j[t, l]:

        S_j[t, l]   = Σ P(t | item), over the items that j labelled l
        θ_j[t, l]   = (S_j[t, l] + α[t, l]) / (Σ_l S_j[t, l] + 3)
        P(t | item) ∝ (1 + Σ_items P(t | item)) · Π_j θ_j[t, l_j]

    For K classes, the prior α is 2 on the diagonal and 1 / (K − 1) elsewhere. Without it, live
    updates that start with no data tend to put every item in one class. Where classes are very
    unequal, the class prior can outweigh a newcomer's lone answer.

    The first sweep takes the vote shares as the posteriors. A batch has converged when their mean
    L1 change is under 0.001, and stops at 100 sweeps.

    Past 20 classes, K² numbers for each annotator are too many to learn or store, so `OneCoin` runs
    instead, which learns a single accuracy for each.
    """

    name = "dawid-skene"
    options_type = DawidSkeneOptions
    stored_as = "<f4"  # which holds a fixed-point probability exactly

    @classmethod
    def suited_to(cls, kind: Any) -> type[Method[Any, Any]]:
        return cls if kind.class_count <= MAX_CLASSES_FOR_CONFUSION else OneCoin

    @cached_property
    def widths(self) -> Widths:
        classes = self.kind.class_count
        return Widths(item=classes, annotation=0, annotator=classes * classes, project=classes)

    def start(self, block: Block[Ints]) -> Step[Floats]:
        return self._step(block, self.vote_shares(block))

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        rows, classes = rows_of(self.kind, block), self.kind.class_count
        counts = statistics.annotators.reshape(-1, classes).take(rows.places, 0)
        totals = column_sums(statistics.annotators.reshape(-1, classes, classes))
        evidence = rows.evidence(counts, totals, rows.annotator, self.prior())
        return self._expect(block, evidence, statistics.project)

    def fit(self, block: Block[Ints]) -> MapReduce[Solution[Floats]]:
        if block.starting:
            return (yield from super().fit(block))
        [answers] = yield from block.sums_by_annotator(np.ones(len(block.item)))
        votes = votes_of(self.kind, block)
        confusions = BatchConfusions(block, votes, self.kind.class_count, answers == 1)

        def sweep(old: Contributions) -> MapReduce[Step[Floats]]:
            evidence = yield from confusions.evidence(old.items, self.prior())
            return self._expect(block, evidence, (yield total(np.einsum("ij->j", old.items))))

        return (yield from self.iterate(block, self.start(block), sweep))

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        posteriors = contributions.items
        return Statistics(rows_of(self.kind, block).counts(posteriors), column_sums(posteriors))

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        return starting_confusions(starting, np.ones(self.kind.class_count, bool))

    def quality(self, statistics: Statistics) -> Floats:
        diagonal = statistics.annotators[:, :: self.kind.class_count + 1]
        return accuracy(diagonal.sum(axis=1), statistics.annotators.sum(axis=1))

    def checked(self, statistics: Statistics) -> Floats:
        return statistics.annotators.sum(axis=1)

    def prior(self) -> Floats:
        """Return the confusion matrices' prior counts α, laid out as [label, true class]."""
        classes = self.kind.class_count
        prior = np.full((classes, classes), (PRIOR_ANSWERS - PRIOR_RIGHT) / (classes - 1))
        prior.flat[:: classes + 1] = PRIOR_RIGHT
        return prior

    def _step(
        self, block: Block[Ints], posteriors: Floats, logits: Floats | None = None
    ) -> Step[Floats]:
        posteriors = pin_gold(block, posteriors)
        shares = fixed_point(posteriors)
        block.clear_unchecked(shares)
        return Step(
            posteriors, Contributions(shares, np.zeros((len(block.item), 0))), logits=logits
        )

    def _expect(self, block: Block[Ints], evidence: Floats, prevalence: Floats) -> Step[Floats]:
        evidence += np.log(1 + prevalence)
        return self._step(block, softmax(evidence), evidence)
