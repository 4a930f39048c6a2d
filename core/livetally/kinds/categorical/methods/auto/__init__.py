"""The `auto` method: each batch run chooses a model, which live updates then keep using.

The choice is among Dawid-Skene, the Bayesian weighted average (BWA) and a majority vote.
"""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from livetally.arrays import Floats, Ints, row_maxima, row_sums
from livetally.decisions.calibration import USUAL_CORRELATION
from livetally.kinds.categorical import TIE_MARGIN, top_classes
from livetally.kinds.categorical.methods.auto import choosing, referee
from livetally.kinds.categorical.methods.auto.candidates import Candidates, CandidateStep
from livetally.kinds.categorical.methods.auto.choosing import Selection
from livetally.kinds.categorical.methods.auto.many_classes import AutoOneCoin
from livetally.kinds.categorical.methods.auto.statistics import Candidate
from livetally.kinds.categorical.methods.dawid_skene import MAX_CLASSES_FOR_CONFUSION
from livetally.kinds.categorical.methods.one_coin import DawidSkeneOptions
from livetally.kinds.categorical.methods.voting import whole_correlation
from livetally.mapreduce import MapReduce, gathered, total
from livetally.methods.base import Method, Solution, Step
from livetally.methods.block import Block, Contributions, Statistics

_Solutions: TypeAlias = dict[Candidate, Solution[Floats]]

_GOLD_SAMPLE = 20_000  # answers
_CORRELATION_OF = {Candidate.BWA: USUAL_CORRELATION, Candidate.MAJORITY: 0.5}


class Auto(Candidates):
    """Chooses between Dawid-Skene, BWA and a majority vote, from the data of each batch run.

    The first rule that fits decides:

    1. With over 20 classes, `AutoOneCoin` runs instead: Dawid-Skene with one accuracy for each
       annotator.
    2. If most answers come from annotators with under 5 checkable answers per class, BWA is used.
    3. If annotators err together, a majority vote is used, or BWA if annotators were given
       qualities in advance. They are taken to err together if the `referee` model fits better than
       Dawid-Skene by over 0.03 nats per answer.
    4. If the referee sides more with BWA on items where BWA and Dawid-Skene differ, BWA is used.
    5. Otherwise, and before the first batch run, Dawid-Skene is used.

    BWA is the Bayesian weighted average, a vote with a learned weight for each annotator. An answer
    is checkable if its item has gold or another answer. The referee is a richer model, which allows
    for errors that annotators share.

    With five or more answered gold items, all three models are fitted, and each gold item is
    estimated from statistics without it. A model that leads the chosen one there by over a standard
    error takes its place. With few answers on each item, shared errors do not show, and `auto` can
    still lose to a vote.

    Confidences are lowered to allow for correlation between annotators' errors. That correlation is
    estimated from the data for Dawid-Skene, and taken as 0.3 for BWA and 0.5 for a vote.
    """

    name = "auto"
    options_type = DawidSkeneOptions

    @classmethod
    def suited_to(cls, kind: Any) -> type[Method[Any, Any]]:
        return cls if kind.class_count <= MAX_CLASSES_FOR_CONFUSION else AutoOneCoin

    def fit(self, block: Block[Ints]) -> MapReduce[Solution[Floats]]:
        solutions: _Solutions = {}
        selection = yield from self._decide(block, solutions)
        if (yield total(len(block.known))) >= choosing.FEWEST_GOLD_ITEMS:
            results = {}
            for candidate in Candidate:
                step = (yield from self._solved(block, candidate, solutions)).step
                results[candidate] = yield from self._on_gold(block, candidate, step)
            selection = choosing.by_gold(selection, results)
        solution = yield from self._solved(block, selection.candidate, solutions)
        return replace(solution, choice=selection.choice)

    def correlation(self, block: Block[Ints], step: Step[Floats]) -> MapReduce[float]:
        assert isinstance(step, CandidateStep)
        if step.candidate != Candidate.DAWID_SKENE or step.logits is None:
            return _CORRELATION_OF.get(step.candidate, USUAL_CORRELATION)
        return (yield from whole_correlation(block, self.kind.class_count, step.belief))

    def _solved(
        self, block: Block[Ints], candidate: Candidate, solutions: _Solutions
    ) -> MapReduce[Solution[Floats]]:
        """Return one candidate model's fit, from the cache `solutions` or by fitting it now."""
        if candidate not in solutions:
            solutions[candidate] = yield from self.fit_candidate(block, candidate)
        return solutions[candidate]

    def _decide(self, block: Block[Ints], solutions: _Solutions) -> MapReduce[Selection]:
        """Choose a model from the answers alone. `fit` may then overrule the choice on gold."""
        is_used = yield from self.classes_in_use(block)
        is_checkable, classes = block.checkable[block.item], int(is_used.sum())
        [answers] = yield from block.sums_by_annotator(is_checkable)
        has_enough = answers[block.annotator[is_checkable]] >= choosing.ANSWERS_A_CLASS * classes
        enough, everything = yield total((np.count_nonzero(has_enough), len(has_enough)))
        if 2 * enough <= everything:
            return choosing.for_few_answers(classes)
        winners = []
        for candidate in (Candidate.DAWID_SKENE, Candidate.BWA):
            solution = yield from self._solved(block, candidate, solutions)
            winners.append(top_classes(solution.step.belief)[0])
        findings = yield from referee.consult(block, is_used, winners)
        return choosing.by_referee(findings, block.starting is not None)

    def _on_gold(
        self, block: Block[Ints], candidate: Candidate, step: Step[Floats]
    ) -> MapReduce[Floats]:
        """Test a model on gold items, estimating each from statistics that leave that item out.

        Returns 1 for each item that it gets right, 0 for each that it gets wrong, and a share for a
        tie.
        """
        annotators, project = yield from self.statistics(block, step.contributions)
        share = _GOLD_SAMPLE / (yield total(block.counts[block.is_gold].sum()))
        items = np.flatnonzero(block.is_gold & (block.hashes < 2**32 * share))
        blind, rows = block.blind(items)
        own = Contributions(step.contributions.items[items], step.contributions.annotations[rows])
        others = annotators[block.annotator[rows]] - self.total(blind, own).annotators
        logits = self.expect(blind, Statistics(others, project), candidate).logits
        leading = logits >= row_maxima(logits)[:, None] - TIE_MARGIN
        results: Floats = yield gathered(
            row_sums(leading * step.belief[items]) / leading.sum(axis=1)
        )
        return results
