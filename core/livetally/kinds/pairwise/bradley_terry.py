"""The Bradley-Terry (1952) model, with a prior on the scores, and effects of side and style.

    P(first wins) = sigmoid(score[first] − score[second] + traits · effects)

The prior on each score is standard normal, and a tie is half a win for each competitor. A
comparison's first trait is the side on which the first competitor was shown, and any other traits
say how far it exceeds the second in a measure of style, such as a reply's length. A vector of
parameters has the scores, and then the effects.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from livetally.arrays import Floats, Ints, sigmoid, sum_by

FIXED = 1e9  # the precision of a parameter that must stay where it is

_MOST_FOR_DENSE_STEPS = 300
_MOST_STEPS, _TOLERANCE = 50, 1e-4


class Games(NamedTuple):
    """Weighted counts of wins and of comparisons, for fitting Bradley-Terry scores.

    Comparisons share a row if they have the same two competitors and the same `traits`. The traits
    are covariates: the side of the screen, and differences in style such as a reply's length. A tie
    is half a win.
    """

    first: Ints
    second: Ints
    traits: Floats
    wins: Floats  # of the first
    played: Floats  # like the wins, by weight
    answers: Floats

    @classmethod
    def joined(cls, parts: "list[Self]") -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]

    def logits(self, parameters: Floats) -> Floats:
        effects = parameters[-self.traits.shape[1] :]
        offsets: Floats = self.traits.dot(effects)
        return parameters[self.first] - parameters[self.second] + offsets

    def residuals(self, parameters: Floats) -> Floats:
        return self.wins - self.played * sigmoid(self.logits(parameters))

    def by_parameter(self, amounts: Floats, size: int) -> Floats:
        """Turn derivatives with respect to each row's logit into a gradient over the parameters."""
        sums = sum_by(self.first, amounts, size) - sum_by(self.second, amounts, size)
        sums[-self.traits.shape[1] :] = amounts @ self.traits
        return sums

    def by_competitor(self, amounts: Floats, size: int) -> Floats:
        return sum_by(self.first, amounts, size) + sum_by(self.second, amounts, size)

    def information(self, parameters: Floats) -> Floats:
        """Return the Fisher information that each row of comparisons gives about its log odds."""
        chances = sigmoid(self.logits(parameters))
        return self.played * chances * (1 - chances)

    def information_matrix(self, information: Floats, size: int) -> Floats:
        """Return the parameters' Fisher information matrix, given each row's `information`."""
        met = sum_by(self.first * size + self.second, information, size**2).reshape(size, size)
        matrix = np.diag(self.by_competitor(information, size)) - met - met.T
        for at, trait in enumerate(self.traits.T, size - self.traits.shape[1]):
            matrix[at] = matrix[:, at] = self.by_parameter(information * trait, size)
        return matrix


class Posterior(NamedTuple):
    games: Games
    means: Floats  # of the prior, as `precisions` is
    precisions: Floats

    def mode(self, parameters: Floats) -> Floats:
        for _ in range(_MOST_STEPS):
            previous, parameters = parameters, self.improved(parameters)
            if np.abs(parameters - previous).max() < _TOLERANCE:
                break
        return parameters

    def improved(self, parameters: Floats) -> Floats:
        """Return the parameters after one Newton step, halved until the loss does not rise."""
        pulls = self.games.by_parameter(self.games.residuals(parameters), size := len(parameters))
        gradient = pulls - self.precisions * (parameters - self.means)
        if size <= _MOST_FOR_DENSE_STEPS:
            step = np.linalg.solve(self.hessian(parameters), gradient)
        else:
            step = self._sparse_step(parameters, gradient)
        loss = self._loss(parameters)
        while np.abs(step).max() > _TOLERANCE and self._loss(parameters + step) > loss:
            step /= 2
        moved: Floats = parameters + step
        return moved

    def own_precisions(self, parameters: Floats) -> Floats:
        """Return each parameter's precision if all the others were known."""
        games, information = self.games, self.games.information(parameters)
        found = games.by_competitor(information, len(parameters))
        found[-games.traits.shape[1] :] = information @ games.traits**2
        return self.precisions + found

    def hessian(self, parameters: Floats) -> Floats:
        information = self.games.information(parameters)
        return self.games.information_matrix(information, len(parameters)) + np.diag(
            self.precisions
        )

    def _loss(self, parameters: Floats) -> float:
        logits = self.games.logits(parameters)
        misfit = self.games.played @ np.logaddexp(0, logits) - self.games.wins @ logits
        return float(misfit + self.precisions @ (parameters - self.means) ** 2 / 2)

    def _sparse_step(self, parameters: Floats, gradient: Floats) -> Any:
        from scipy.sparse import diags_array
        from scipy.sparse.linalg import LinearOperator, cg

        games, size, information = self.games, len(parameters), self.games.information(parameters)

        def times_hessian(vector: Floats) -> Floats:
            bent = games.by_parameter(information * games.logits(vector), size)
            return bent + self.precisions * vector

        hessian = LinearOperator((size, size), times_hessian, dtype=float)
        scales = diags_array(1 / self.own_precisions(parameters))
        return cg(hessian, gradient, rtol=1e-6, maxiter=500, M=scales)[0]
