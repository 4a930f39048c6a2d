"""Variances of the scores on a leaderboard that is too large for its Hessian to be inverted.

A score is uncertain for two reasons: its own comparisons are few, and its opponents' scores are
uncertain too. The first part is known exactly. The second is measured on draws from the posterior's
normal approximation, each of which costs one sparse solve. Splitting a variance in this way is
called Rao-Blackwellisation, and lets a few draws do.
"""

from typing import Any

import numpy as np

from livetally.arrays import Floats, sum_by
from livetally.kinds.pairwise.bradley_terry import FIXED, Posterior

_DRAWS = 64  # the sampled part of a standard error is then typically off by 9%


def sampled_variances(posterior: Posterior, parameters: Floats) -> Floats:
    """Estimate each Bradley-Terry parameter's variance, by sampling from the posterior.

    Scores are measured relative to the mean score, unless gold fixes some competitor's score.
    """
    from scipy.sparse import coo_array, diags_array
    from scipy.sparse.linalg import cg

    games, size = posterior.games, len(parameters)
    count, information = size - games.traits.shape[1], games.information(parameters)
    prior, own = posterior.precisions[:count], posterior.own_precisions(parameters)[:count]
    # One entry for each pair, in sorted order, so that the draws do not depend on the games' order.
    ends = np.minimum(games.first, games.second), np.maximum(games.first, games.second)
    pairs = coo_array((information, ends), (count, count)).tocsr().tocoo()
    opponents = (pairs + pairs.T).tocsr()
    hessian, scales = diags_array(own) - opponents, diags_array(1 / own)

    def solve(pulls: Floats) -> Any:
        return cg(hessian, pulls, rtol=1e-8, maxiter=500, M=scales)[0]

    rng, squares, spreads = np.random.default_rng(0), np.zeros(count), np.sqrt(pairs.data)
    for _ in range(_DRAWS):
        # These pulls have the Hessian as their covariance, so the solution has its inverse.
        of_pairs = spreads * rng.standard_normal(len(spreads))
        pulls = sum_by(pairs.row, of_pairs, count) - sum_by(pairs.col, of_pairs, count)
        pulls += np.sqrt(prior) * rng.standard_normal(count)
        if FIXED not in prior:
            pulls -= pulls.mean()
        squares += (opponents @ solve(pulls) / own) ** 2

    # The effects of side and style are few, so their Schur complement can be inverted.
    columns = np.column_stack([games.by_parameter(information * it, size) for it in games.traits.T])
    shifts = np.column_stack([solve(it) for it in columns[:count].T])
    of_effects = np.linalg.inv(
        columns[count:] + np.diag(posterior.precisions[count:]) - columns[:count].T @ shifts
    )
    of_scores = 1 / own + squares / _DRAWS + (shifts @ of_effects * shifts).sum(axis=1)
    return np.append(of_scores, of_effects.diagonal())
