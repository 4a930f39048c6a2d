"""The model of Li, Rubinstein and Cohn (2019), in which each class has hidden subtypes."""

import numpy as np

from livetally.arrays import Floats, row_sums

PRIOR_RIGHT = 4.0


class SubtypeModel:
    """EBCC's model: an annotator has a row of answer probabilities for each class and subtype.

    A *type* is one subtype of one class. All priors are Dirichlet. In the methods' arguments,
    `annotators` are counts, laid out as [annotator, label, type]. `project` has the count of each
    type, and then the summed vote shares of each class.
    """

    def __init__(
        self, classes: int, subtypes: int, prior_wrong: float, prior_subtype: float
    ) -> None:
        self.classes, self.subtypes, self.types = classes, subtypes, classes * subtypes
        self._prior = np.where(np.eye(classes), PRIOR_RIGHT, prior_wrong).repeat(subtypes, axis=1)
        self._prior_subtype = prior_subtype

    def expected_logs(self, annotators: Floats, project: Floats) -> tuple[Floats, Floats]:
        """Return E[log P(type)], and E[log P(label | type)] by annotator and label."""
        from scipy.special import digamma

        classes, subtypes, answers = (
            digamma(counts) - digamma(counts.sum(axis=1, keepdims=True))
            for counts in self._dirichlets(annotators, project)
        )
        # Without this, a class that has no items yet would be ruled out for ever.
        subtypes -= np.logaddexp.reduce(subtypes, axis=1, keepdims=True)
        return (classes.T + subtypes).ravel(), answers.reshape(-1, self.types)

    def log_evidence(self, annotators: Floats, project: Floats) -> tuple[Floats, float]:
        """Return the evidence lower bound, without the items' entropy, in two parts.

        The first is each annotator's term. The second is the sum of the classes' and subtypes'
        terms.
        """
        no_types = np.where(np.arange(len(project)) < self.types, 0, project)
        priors = self._dirichlets(np.zeros(self.classes * self.types), no_types)
        classes, subtypes, answers = (
            _log_beta(posterior) - _log_beta(prior)
            for posterior, prior in zip(self._dirichlets(annotators, project), priors, strict=True)
        )
        return row_sums(answers), float(classes.sum() + subtypes.sum())

    def by_class(self, joint: Floats) -> Floats:
        """Sum each item's probabilities over the subtypes."""
        posteriors: Floats = np.einsum("ikm->ik", joint.reshape(-1, self.classes, self.subtypes))
        return posteriors

    def _dirichlets(self, annotators: Floats, project: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the Dirichlet parameters for classes, subtypes and answers, each along axis 1."""
        counts, shares = project[: self.types].reshape(-1, self.subtypes), project[self.types :]
        classes = 1 + shares + counts.sum(axis=1)
        answers = annotators.reshape(-1, self.classes, self.types) + self._prior
        return classes[None], counts + self._prior_subtype, answers


def _log_beta(counts: Floats) -> Floats:
    from scipy.special import gammaln

    logs: Floats = gammaln(counts).sum(axis=1) - gammaln(counts.sum(axis=1))
    return logs
