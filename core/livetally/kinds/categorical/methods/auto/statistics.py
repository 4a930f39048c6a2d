"""The layout of the statistics that `auto`'s three candidate models share.

An annotator's row holds their confusion counts, and then the squared error of their answers under
the Bayesian weighted average (BWA) model.
"""

from enum import IntEnum
from math import isqrt
from typing import NamedTuple, Self

import numpy as np

from livetally.arrays import Bools, Floats, row_sums
from livetally.methods.block import Widths

UNCHOSEN = 1  # marks an item that no batch has estimated; 0 marks one that contributes nothing


class Candidate(IntEnum):
    """A model that `auto` can choose. Its number is stored with each item that it estimates."""

    DAWID_SKENE = 2
    BWA = 3
    MAJORITY = 4

    @property
    def method(self) -> str:
        return self.name.lower().replace("_", "-")


_CANDIDATES = [*Candidate]
MARKS = max(Candidate) + 1
_BWA_WIDTH = 2


class ProjectSums(NamedTuple):
    """Named slices of the vector of project-wide statistics that `auto` keeps."""

    prevalence: Floats  # per class: the summed posteriors
    given: Floats  # per class: the votes for it
    chosen: Floats  # per candidate: the items that carry its number
    of_bwa: Floats  # the answers, and their squared error

    @classmethod
    def of(cls, project: Floats) -> Self:
        end = len(project) - len(_CANDIDATES) - _BWA_WIDTH
        classes = end // 2
        return cls(
            project[:classes], project[classes:end], project[end:-_BWA_WIDTH], project[-_BWA_WIDTH:]
        )

    @property
    def candidate(self) -> Candidate:
        """The model that the last batch chose, or Dawid-Skene if no batch has run."""
        return _CANDIDATES[self.chosen.argmax()]


def widths_for(classes: int) -> Widths:
    """Return how many numbers `auto` keeps per item, annotation, annotator and project.

    An item keeps its posteriors, and then the number of the model that estimated it. An annotation
    keeps its squared error under the Bayesian weighted average model.
    """
    return Widths(classes + 1, 1, classes**2 + 1, 2 * classes + len(Candidate) + _BWA_WIDTH)


def confusion_counts(annotators: Floats) -> Floats:
    """View the annotators' counts as [annotator, label, true class]."""
    classes = isqrt(annotators.shape[1] - 1)
    return annotators[:, :-1].reshape(-1, classes, classes)


def right_and_checked(annotators: Floats) -> tuple[Floats, Floats]:
    """Return each annotator's counts of right answers and of all answers, from confusion counts."""
    classes = isqrt(annotators.shape[1] - 1)
    return row_sums(annotators[:, : -1 : classes + 1]), row_sums(annotators[:, :-1])


def bwa_sums(annotators: Floats) -> Floats:
    """Return each annotator's right answers, total answers and squared error, as three columns.

    They are the statistics that the Bayesian weighted average (BWA) method needs.
    """
    return np.array([*right_and_checked(annotators), annotators[:, -1]]).T


def in_use(votes: Floats) -> Bools:
    """Mark the classes that have votes. If fewer than two have any, mark every class."""
    is_used = votes > 0.0
    return is_used if np.count_nonzero(is_used) > 1 else np.ones(len(votes), bool)
