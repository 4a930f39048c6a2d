"""The rules by which `auto` selects its model."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from livetally.arrays import Floats
from livetally.kinds.categorical.methods.auto.referee import Findings
from livetally.kinds.categorical.methods.auto.statistics import Candidate
from livetally.methods.base import Choice

ANSWERS_A_CLASS = 5  # that an annotator needs, for a confusion matrix to be learned
SHARED_ERRORS = 0.03  # nats an answer; past this, agreement does not show who is right
FEWEST_GOLD_ITEMS = 5


class Selection(NamedTuple):
    """The aggregation model that the `auto` method selects, and the reason that users are given."""

    candidate: Candidate
    reason: str

    @property
    def choice(self) -> Choice:
        return Choice(self.candidate.method, self.reason)


def for_few_answers(classes: int) -> Selection:
    reason = (
        f"most answers come from annotators with under {ANSWERS_A_CLASS * classes} that can be "
        "checked, too few to learn a confusion matrix"
    )
    return Selection(Candidate.BWA, reason)


def by_referee(findings: Findings, has_starting_qualities: bool) -> Selection:
    """Select `auto`'s model from what the referee model found about shared errors.

    The referee is a richer model, which allows for annotators who err together. `findings.support`
    says how often it sides with Dawid-Skene, and how often with Bayesian weighted average (BWA), on
    the items where those two differ.
    """
    if findings.shared_errors > SHARED_ERRORS:
        reason = "even the best annotators err together, so only gold could show whom to trust"
        return Selection(Candidate.BWA if has_starting_qualities else Candidate.MAJORITY, reason)
    if findings.support[1] > findings.support[0]:
        reason = "confusion matrices overturn votes that stand once shared errors are allowed for"
        return Selection(Candidate.BWA, reason)
    reason = "annotators' confusion matrices can be learned, and shared errors do not mislead them"
    return Selection(Candidate.DAWID_SKENE, reason)


def by_gold(selection: Selection, results: Mapping[Candidate, Floats]) -> Selection:
    """Switch `auto`'s selection to a model that leads by a standard error on held-out gold."""
    own = results[selection.candidate]
    best = max(results, key=lambda candidate: results[candidate].sum())
    leads = results[best] - own
    if len(own) < FEWEST_GOLD_ITEMS or leads.sum() <= np.sqrt((leads**2).sum()):
        return selection
    reason = (
        f"it got {results[best].sum():,.0f} of {len(own):,} held-out gold items right, "
        f"and {selection.candidate.method} got {own.sum():,.0f}"
    )
    return Selection(best, reason)
