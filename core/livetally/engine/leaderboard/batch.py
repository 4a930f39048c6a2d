"""Computes a leaderboard in a batch, and corrects the live scores with it in a resync."""

from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Bools, Floats, Ints
from livetally.arrays.dictionary import DictionaryColumn, encoded
from livetally.engine.answer_table import AnswerTable
from livetally.engine.leaderboard import FROM_A_BATCH, error_of, pinned, rated
from livetally.engine.model import Model
from livetally.engine.store.items import Item, headers_of
from livetally.kinds.base import Outcome
from livetally.kinds.pairwise.bradley_terry import FIXED, Games, Posterior
from livetally.kinds.pairwise.errors import Z, standard_errors
from livetally.kinds.pairwise.methods import CrowdBradleyTerry, counted
from livetally.kinds.pairwise.ratings import Ratings, pairs_of, prior_of
from livetally.mapreduce import MapReduce, Reduction
from livetally.methods.base import Step


class StyleEffect(msgspec.Struct, frozen=True):
    """How much a style, such as length, helps a side to win a comparison; with 95% bounds.

    A style is a number measured on both sides, such as a count of words. `value` is the log odds of
    winning that a side gains if it has all of the two sides' total, and its opponent has 0.
    """

    value: float
    low: float
    high: float


class Overview(msgspec.Struct, frozen=True):
    left_bias: float  # in log odds, like a score
    groups: int  # of competitors, between which there is no chain of comparisons
    style: dict[str, StyleEffect] = {}

    def of_groups(self) -> str:
        return (
            f"the competitors fall into {self.groups:,} groups that were never compared with each "
            "other; scores mean something only within a `group`"
        )


class Leaderboard(NamedTuple):
    """A batch's scores for all competitors, and the effects of side (left or right) and style.

    A batch's items are split into parts. Every part holds the whole leaderboard, and `is_reported`
    is true in just one.
    """

    outcomes: dict[str, Outcome]
    overview: Overview
    effects: tuple[tuple[str, float], ...]  # for the live engine
    is_reported: bool


class Correction(msgspec.Struct, array_like=True):
    """A competitor's result from a full recomputation, and its live state when that began."""

    exact: Outcome
    edition: int
    score: float | None
    n: int

    def applied_to(self, item: Item, model: Model) -> Outcome:
        """Return the recomputed result, plus the change in the live score since it was read.

        A resync (a full recomputation) normally skips any item that changed while it ran. A
        competitor that is compared often would then always be skipped, so it is corrected in this
        way instead.
        """
        exact, now = self.exact, item.outcome
        if headers_of([item])["edition"][0] == self.edition:
            return exact
        if any(it.gold or not it.exists for it in (exact, now)) or self.score is None:
            return now
        score, n = exact.estimate + now.estimate - self.score, max(exact.n + now.n - self.n, 1)
        return rated(model, score, error_of(exact), exact.spread, n, exact.details)


def leaderboard_of(table: AnswerTable, step: Step[Ratings]) -> MapReduce[Leaderboard]:
    """Work out each competitor's score, interval and rank from a batch's final iteration."""
    model, block = table.model, table.block
    assert isinstance(model.method, CrowdBradleyTerry)
    prior, precisions = yield from prior_of(block, with_style=model.method.options.style)
    ratings = step.belief if step.belief.names == prior.names else prior  # with no answers at all
    posterior = Posterior(
        model.method.games(block, ratings, step.contributions), prior.parameters, precisions
    )
    wins, played = counted(block, step.contributions)
    answers = Games(ratings.first, ratings.second, ratings.traits, wins, played, played)
    own = _OfPart(posterior, answers, pairs_of(block).context.take(block.item))
    found, is_reported = yield Reduction(_described, (own, ratings.parameters))
    values, count = ratings.parameters.tolist(), len(prior.names)
    outcomes = {}
    for at, name in enumerate(prior.names):
        n, details = found.counts[at], dict(zip(FROM_A_BATCH, found.details[at], strict=True))
        if precisions[at] == FIXED:
            outcomes[name] = pinned(model, float(prior.parameters[at]), n)
        else:
            outcomes[name] = rated(
                model, values[at], found.errors[at], found.spreads[at], n, details
            )
    effects = [*zip(ratings.effects, values[count:], found.errors[count:], strict=True)]
    style = {
        name: StyleEffect(*(round(value + way * Z * error, 6) for way in (0, -1, 1)))
        for name, value, error in effects[1:]
    }
    groups = max((group for group, *_ in found.details), default=0)
    overview = Overview(round(values[count], 6) + 0.0, groups, style)
    return Leaderboard(outcomes, overview, tuple(it[:2] for it in effects), is_reported)


class _OfPart(NamedTuple):
    posterior: Posterior  # with only this part's games
    answers: Games  # a row for each
    context: DictionaryColumn  # per answer


class _Described(NamedTuple):
    errors: list[float]  # per parameter, as `spreads` is
    spreads: list[float]
    counts: list[int]  # of answers; per competitor, as `details` is
    details: list[list[int]]


def _described(parts: list[tuple[_OfPart, Floats]]) -> list[tuple[_Described, bool]]:
    (first, parameters), games = parts[0], Games.joined([it.posterior.games for it, _ in parts])
    posterior = first.posterior._replace(games=games)
    count = len(parameters) - games.traits.shape[1]
    errors = standard_errors(posterior, parameters, *_in_shared_contexts([it for it, _ in parts]))
    groups = _groups(games, posterior.precisions[:count] == FIXED)
    low, high = ((parameters + way * Z * errors)[:count] for way in (-1, 1))
    found = _Described(
        errors.tolist(),
        (posterior.own_precisions(parameters) ** -0.5).tolist(),
        games.by_competitor(games.answers, count).astype(np.intp).tolist(),
        np.column_stack([groups, *_ranks(low, high, groups)]).tolist(),
    )
    return [(found, number == 0) for number in range(len(parts))]


def _in_shared_contexts(parts: list[_OfPart]) -> tuple[Games, Ints]:
    """Return the answers that share a context, such as a prompt, and their contexts' numbers."""
    answers = Games.joined([it.answers for it in parts])
    context = encoded([*chain(*(it.context for it in parts))]) if parts[1:] else parts[0].context
    sizes = np.bincount(context.codes, minlength=len(context.distinct))
    is_shared = sizes > 1
    for code in np.flatnonzero(is_shared).tolist():
        is_shared[code] = context.distinct[code] != ""
    # With one context in all, the scores are simply that context's.
    is_shared &= sizes < len(context)
    codes = (is_shared.cumsum() - 1)[context.codes]
    if (rows := is_shared[context.codes]).all():
        return answers, codes
    return Games._make(it[rows] for it in answers), codes[rows]


def _ranks(low: Floats, high: Floats, groups: Ints) -> tuple[Ints, Ints]:
    """Return each competitor's best and worst possible rank in its group, by the intervals."""
    apart = groups * (high.max(initial=0) - low.min(initial=0) + 1)  # so that no two groups overlap
    low, high, ends = low + apart, high + apart, np.bincount(groups).cumsum()[groups]
    best = 1 + ends - np.sort(low).searchsorted(high, "right")
    return best, ends - np.sort(high).searchsorted(low)


def _groups(games: Games, is_known: Bools) -> Ints:
    """Return each competitor's group: those linked by comparisons, numbered from 1 by size.

    Competitors with gold scores are all in one group.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    known, size = np.flatnonzero(is_known), len(is_known)
    ends = np.append(games.first, known[:-1]), np.append(games.second, known[1:])
    graph = coo_array((np.ones(len(ends[0])), ends), (size, size))
    _, group = connected_components(graph, directed=False)
    numbers: Ints = np.argsort(-np.bincount(group), kind="stable").argsort()[group] + 1
    return numbers
