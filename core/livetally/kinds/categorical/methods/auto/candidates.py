"""Runs whichever model `auto` chose (Dawid-Skene, BWA or a vote), on shared statistics."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace

import numpy as np
from propcache.api import cached_property

from livetally.arrays import (
    STEPS_PER_UNIT,
    Bools,
    Floats,
    Ints,
    column_sums,
    fixed_point,
    row_sums,
    softmax,
    sum_by,
)
from livetally.kinds.categorical.methods.auto import confusions
from livetally.kinds.categorical.methods.auto.statistics import (
    MARKS,
    UNCHOSEN,
    Candidate,
    ProjectSums,
    bwa_sums,
    in_use,
    right_and_checked,
    widths_for,
)
from livetally.kinds.categorical.methods.bwa import ANSWERS, ERROR, Bwa, Expectation
from livetally.kinds.categorical.methods.confusion_rows import rows_of, starting_confusions
from livetally.kinds.categorical.methods.voting import LabelMethod, accuracy, pin_gold
from livetally.kinds.categorical.votes import votes_of
from livetally.mapreduce import MapReduce, total
from livetally.methods.base import Solution, Step
from livetally.methods.block import Block, Contributions, Starting, Statistics, Widths


@dataclass(slots=True, kw_only=True)
class CandidateStep(Step[Floats]):
    candidate: Candidate


class Candidates(LabelMethod):
    """Fits and runs any of `auto`'s three candidate models. The subclass `Auto` chooses one.

    The models are Dawid-Skene, the Bayesian weighted average and a majority vote. A batch run
    records which one it chose in each item's statistics. Those are summed over the project, and
    live updates read the choice back from the sums. A class that no answer or gold has used gets
    probability 0, and does not affect the other classes.
    """

    stored_as = "<f4"
    reads_old_annotations = False
    _batch_classes: Bools | None = None  # those in use in any part of the batch being fitted
    _last_vote: Mapping[tuple[bytes, Candidate], Bwa] = {}

    @cached_property
    def widths(self) -> Widths:
        return widths_for(self.kind.class_count)

    def update(
        self, block: Block[Ints], statistics: Statistics, old: Contributions
    ) -> Step[Floats]:
        project = ProjectSums.of(statistics.project)
        candidate = project.candidate
        found = self._expect(block, statistics.annotators, project, candidate)
        return self._step(block, candidate, found, np.maximum(old.items[:, -1], float(UNCHOSEN)))

    def expect(
        self, block: Block[Ints], statistics: Statistics, candidate: Candidate
    ) -> Expectation:
        """Estimate the items with one of `auto`'s candidate models."""
        project = ProjectSums.of(statistics.project)
        return self._expect(block, statistics.annotators, project, candidate)

    def _expect(
        self, block: Block[Ints], annotators: Floats, project: ProjectSums, candidate: Candidate
    ) -> Expectation:
        if (is_used := self._batch_classes) is None:
            is_used = project.given > 0.0
            if np.count_nonzero(is_used) < len(is_used):
                is_used = in_use(project.given + project.prevalence + self._labels_given(block))
        if candidate != Candidate.DAWID_SKENE:
            of_bwa = Statistics(bwa_sums(annotators), project.of_bwa)
            return self._vote(is_used, candidate).expect(block, of_bwa)
        classes = int(np.count_nonzero(is_used))
        logits = confusions.evidence(rows_of(self.kind, block), annotators, classes)
        logits += np.log(1.0 + project.prevalence)
        if classes < len(is_used):
            logits[:, ~is_used] = -np.inf
        posteriors = softmax(logits)
        confusions.keep_to_given(block, logits, self.votes(block), annotators)
        return Expectation(posteriors, logits)

    def classes_in_use(self, block: Block[Ints]) -> MapReduce[Bools]:
        return in_use((yield total(self._labels_given(block))))

    def fit_candidate(
        self, block: Block[Ints], candidate: Candidate
    ) -> MapReduce[Solution[Floats]]:
        is_used = yield from self.classes_in_use(block)
        if candidate == Candidate.DAWID_SKENE:
            shares = self.vote_shares(block) * is_used
            first = Expectation(shares, shares)
            batch = copy(self)
            batch._batch_classes = is_used  # the statistics can lack a class that another part has
            return (yield from batch.iterate(block, self._step(block, candidate, first)))
        # On BWA's own few sums, since most annotators' confusion counts may be nearly empty.
        solution = yield from self._vote(is_used, candidate).fit(block)
        step = solution.step
        assert step.logits is not None
        last = Expectation(step.belief, step.logits, step.contributions.annotations[:, ERROR])
        return replace(solution, step=self._step(block, candidate, last))

    def total(self, block: Block[Ints], contributions: Contributions) -> Statistics:
        votes, classes = votes_of(self.kind, block), self.kind.class_count
        posteriors, marks = contributions.items[:, :-1], contributions.items[:, -1]
        sums = np.empty((block.annotator_count, self.widths.annotator))
        sums[:, :-1] = counts = rows_of(self.kind, block).counts(posteriors)
        sums[:, -1] = errors = sum_by(block.annotator, contributions.annotations[:, 0], len(sums))
        project = np.empty(self.widths.project)
        prevalence, given, chosen, of_bwa = ProjectSums.of(project)
        prevalence[:] = column_sums(posteriors)
        given[:] = np.bincount(votes.label, np.sign(marks)[votes.item], classes)
        chosen[:] = np.bincount(marks.astype(np.intp), None, MARKS)[UNCHOSEN + 1 :]
        of_bwa[ERROR] = np.add.reduce(errors)
        of_bwa[ANSWERS] = np.add.reduce(counts, None)
        return Statistics(sums, project)

    def starting_rows(self, starting: Starting, project: Floats) -> Floats:
        sums = ProjectSums.of(project)
        counts = starting_confusions(starting, in_use(sums.given + sums.prevalence))
        errors = Bwa(self.kind, {}).starting_rows(starting, sums.of_bwa)[:, ERROR]
        return np.column_stack([counts, errors])

    def quality(self, statistics: Statistics) -> Floats:
        return accuracy(*right_and_checked(statistics.annotators))

    def checked(self, statistics: Statistics) -> Floats:
        return row_sums(statistics.annotators[:, :-1])

    def _vote(self, is_used: Bools, candidate: Candidate) -> Bwa:
        """Return the aggregator for `candidate`: Bayesian weighted average (BWA) or a plain vote.

        `is_used` marks the classes in use. The last aggregator is reused if the arguments are the
        same.
        """
        if (vote := self._last_vote.get(key := (is_used.tobytes(), candidate))) is None:
            vote = Bwa(self.kind, {}, is_used, equal=candidate == Candidate.MAJORITY)
            self._last_vote = {key: vote}
        return vote

    def _step(
        self,
        block: Block[Ints],
        candidate: Candidate,
        found: Expectation,
        marks: Floats | None = None,
    ) -> CandidateStep:
        posteriors = pin_gold(block, found.posteriors)
        of_items = np.empty((block.item_count, self.widths.item))
        of_items[:, :-1] = fixed_point(posteriors)
        has_unchecked = block.clear_unchecked(of_items)
        of_items[:, -1] = candidate if marks is None else marks
        if found.errors is None:
            errors = np.zeros(len(block.item))
        else:  # an error can reach 2, which is stored exactly only in steps twice as large
            errors = fixed_point(found.errors, step=2 / STEPS_PER_UNIT)
            if has_unchecked:
                errors *= block.checkable[block.item]
        contributions = Contributions(of_items, errors[:, None])
        return CandidateStep(posteriors, contributions, logits=found.logits, candidate=candidate)

    def _labels_given(self, block: Block[Ints]) -> Floats:
        """Count how often each class occurs in these items' answers and gold labels."""
        labels = votes_of(self.kind, block).label
        if block.gold is not None:
            labels = np.concatenate([labels, block.gold.pairs])
        return np.bincount(labels, None, self.kind.class_count).astype(float)
