"""The layout of the statistics that `auto`'s candidates share.

An annotator has their confusion counts, and then BWA's squared error.
"""

from enum import IntEnum
from math import isqrt
from typing import NamedTuple, Self

import numpy as np

from livetally.arrays import Bools, Floats, row_sums
from livetally.methods.block import Widths

UNCHOSEN = 1  # marks an item that no batch has estimated; 0 marks one that contributes nothing


class Candidate(IntEnum):
    """One of the models that `auto` chooses from. Its number marks each item that it estimated."""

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
    """The parts of the project's statistics."""

    prevalence: Floats  # per class, like the next
    given: Floats  # the votes for it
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
        """The last batch's choice, and before any, Dawid-Skene."""
        return _CANDIDATES[self.chosen.argmax()]


def widths_for(classes: int) -> Widths:
    """An item keeps its posteriors, and then a candidate's number. An answer keeps its error."""
    return Widths(classes + 1, 1, classes**2 + 1, 2 * classes + len(Candidate) + _BWA_WIDTH)


def confusion_counts(annotators: Floats) -> Floats:
    """View the annotators' counts as [annotator, label, true class]."""
    classes = isqrt(annotators.shape[1] - 1)
    return annotators[:, :-1].reshape(-1, classes, classes)


def right_and_checked(annotators: Floats) -> tuple[Floats, Floats]:
    """Return how many of each annotator's answers were right, and how many were checked."""
    classes = isqrt(annotators.shape[1] - 1)
    return row_sums(annotators[:, : -1 : classes + 1]), row_sums(annotators[:, :-1])


def bwa_sums(annotators: Floats) -> Floats:
    """Return the annotators' statistics as `Bwa` lays them out."""
    return np.array([*right_and_checked(annotators), annotators[:, -1]]).T


def in_use(votes: Floats) -> Bools:
    """Mark the classes that have votes. Until two have, any may come next."""
    is_used = votes > 0.0
    return is_used if np.count_nonzero(is_used) > 1 else np.ones(len(votes), bool)
