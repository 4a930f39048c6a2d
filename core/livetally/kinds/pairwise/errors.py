"""Standard errors of scores and effects, which allow for votes that share a context.

A model that is good at one prompt wins all the votes on it, so those are not independent. This is
the cluster-robust sandwich estimator of Liang and Zeger (1986), with a context for a cluster.
"""

from typing import Any

import numpy as np

from livetally.arrays import Floats, Ints, ratio, sum_by
from livetally.kinds.pairwise.bradley_terry import FIXED, Games, Posterior
from livetally.kinds.pairwise.sampling import sampled_variances

Z = 1.96  # for a 95% interval

_MOST_FOR_COVARIANCES = 2000  # parameters


def standard_errors(
    posterior: Posterior, parameters: Floats, shared: Games, context: Ints
) -> Floats:
    """Return the parameters' standard errors, such that ± 1.96 errors is a 95% interval.

    They are capped at the prior's standard deviation. `shared` holds the comparisons that share a
    context, such as a prompt, with another. `context` numbers the context of each.
    """
    count = len(parameters) - posterior.games.traits.shape[1]
    scale: Floats | float = 1.0
    if not count or len(parameters) > _MOST_FOR_COVARIANCES:
        # The sandwich takes the other scores as known, and is then scaled up for their errors.
        inverse: Any = _diagonal(1 / posterior.own_precisions(parameters))
        plain = inverse.diagonal()
        if count:
            scale = sampled_variances(posterior, parameters) / plain
    else:
        hessian = posterior.hessian(parameters)
        inverse = np.linalg.inv(hessian)
        # Only differences matter, so unless gold fixes a score, each is measured from the mean.
        if FIXED not in posterior.precisions[:count]:
            inverse[:count] -= inverse[:count].mean(axis=0)
        plain = _sandwich(inverse, hessian)
    robust = _with_contexts(inverse, plain, shared, context, parameters) if len(context) else 0
    variances = np.minimum(scale * np.maximum(plain, robust), 1 / posterior.precisions)
    errors: Floats = np.sqrt(variances.clip(0))
    return errors


def _with_contexts(
    inverse: Any, plain: Floats, games: Games, context: Ints, parameters: Floats
) -> Floats:
    """Return the parameters' variances, allowing for comparisons that share a prompt (context).

    `plain` has the variances if all comparisons were independent. The part of it that is due to the
    comparisons in `games` is replaced by a cluster-robust estimate, from each context's residuals.
    """
    from scipy.special import stdtrit

    information, size = games.information(parameters), len(parameters)
    if isinstance(inverse, np.ndarray):
        assumed = games.information_matrix(information, size)
    else:
        assumed = _diagonal(games.by_competitor(information, size))
    pulls = _by_context(games, context, games.residuals(parameters), size, signed=True)
    seen, theirs = _sandwich(inverse, pulls.T @ pulls), _sandwich(inverse, assumed)
    # A few contexts understate their own scatter, and leave it in doubt. So apply Student's
    # correction, with Satterthwaite's degrees of freedom for each parameter's effective contexts.
    weights = _by_context(games, context, information, size, signed=False)
    contexts = ratio(weights.sum(axis=0) ** 2, weights.power(2).sum(axis=0), 2.0).clip(2)
    seen = seen * contexts / (contexts - 1)
    rest = (plain - theirs).clip(0)
    degrees = (contexts - 1) * ratio(theirs + rest, theirs, 1e3).clip(1, 1e3) ** 2
    widened: Floats = (seen + rest) * (stdtrit(degrees, 0.975) / Z) ** 2
    return widened


def _by_context(games: Games, context: Ints, amounts: Floats, size: int, *, signed: bool) -> Any:
    """Sum the comparisons' `amounts` by context (such as the prompt) and by model parameter.

    The result is a sparse table, with a row for each context.
    """
    from scipy.sparse import coo_array, csr_array, hstack

    count, traits = int(context.max()) + 1, games.traits if signed else games.traits**2
    cells = np.tile(context, 2), np.append(games.first, games.second)
    both = np.append(amounts, -amounts if signed else amounts)
    shape = count, size - traits.shape[1]
    if count * shape[1] < len(both):  # a dense sum is several times quicker
        of_scores = sum_by(cells[0] * shape[1] + cells[1], both, count * shape[1]).reshape(shape)
    else:
        of_scores = coo_array((both, cells), shape)
    of_effects = np.column_stack([sum_by(context, amounts * it, count) for it in traits.T])
    return hstack([csr_array(of_scores), csr_array(of_effects)], format="csr")


def _sandwich(inverse: Any, middle: Any) -> Floats:
    """Return the diagonal of inverse @ middle @ inverse.T, for dense or sparse matrices."""
    diagonal: Floats = (inverse * (inverse @ middle)).sum(axis=1)
    return diagonal


def _diagonal(entries: Floats) -> Any:
    from scipy.sparse import diags_array

    return diags_array(entries, format="csr")
