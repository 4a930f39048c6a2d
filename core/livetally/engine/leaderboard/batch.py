"""The exact leaderboard, and how a resync puts it in place of the live one."""

from typing import NamedTuple

import msgspec
import numpy as np

from livetally.arrays import Bools, Floats, Ints
from livetally.engine.answer_table import AnswerTable
from livetally.engine.leaderboard import error_of, group_of, pinned, rated
from livetally.engine.model import Model
from livetally.engine.store.items import Item, headers_of
from livetally.kinds.base import Outcome
from livetally.kinds.pairwise.bradley_terry import FIXED, Games, Posterior
from livetally.kinds.pairwise.methods import CrowdBradleyTerry
from livetally.kinds.pairwise.ratings import Ratings, prior_of
from livetally.mapreduce import MapReduce, Reduction
from livetally.methods.base import Step


class Overview(msgspec.Struct, frozen=True):
    left_bias: float  # in log odds, like a score
    groups: int  # of competitors, between which there is no chain of comparisons

    def of_groups(self) -> str:
        return (
            f"the competitors fall into {self.groups:,} groups that were never compared with each "
            "other; scores mean something only within a `group`"
        )


class Leaderboard(NamedTuple):
    """Every part of a batch has all of it, and one of them reports it."""

    outcomes: dict[str, Outcome]
    overview: Overview
    is_reported: bool


class Correction(msgspec.Struct, array_like=True):
    """A competitor's exact outcome, and how it was when the batch read it."""

    exact: Outcome
    edition: int
    score: float | None
    n: int

    def applied_to(self, item: Item, model: Model) -> Outcome:
        """Return the exact outcome, moved on by whatever has happened to the competitor since.

        Other items keep their live outcome then, but a busy competitor would never be corrected.
        """
        exact, now = self.exact, item.outcome
        if headers_of([item])["edition"][0] == self.edition:
            return exact
        if any(it.gold or not it.exists for it in (exact, now)) or self.score is None:
            return now
        score, n = exact.estimate + now.estimate - self.score, max(exact.n + now.n - self.n, 1)
        return rated(model, score, error_of(exact), exact.spread, n, group_of(exact))


def leaderboard_of(table: AnswerTable, step: Step[Ratings]) -> MapReduce[Leaderboard]:
    """Work out the competitors' outcomes from a batch's last step."""
    model, block = table.model, table.block
    assert isinstance(model.method, CrowdBradleyTerry)
    prior, precisions = yield from prior_of(block)
    ratings = step.belief if step.belief.names == prior.names else prior  # with no answers at all
    games = model.method.games(block, ratings, step.contributions)
    posterior = Posterior(games, prior.parameters, precisions)
    columns, is_reported = yield Reduction(_described, (posterior, ratings.parameters))
    outcomes = {
        name: pinned(model, float(prior.parameters[at]), n)
        if precisions[at] == FIXED
        else rated(model, score, error, spread, n, group)
        for at, (name, score, error, spread, n, group) in enumerate(
            zip(prior.names, *columns, strict=True)
        )
    }
    overview = Overview(round(float(ratings.parameters[-1]), 6) + 0.0, max(columns[-1], default=0))
    return Leaderboard(outcomes, overview, is_reported)


def _described(parts: list[tuple[Posterior, Floats]]) -> list[tuple[list[list[float]], bool]]:
    """Return the competitors' scores, errors, spreads, counts of answers and groups."""
    (posterior, parameters), games = parts[0], Games.joined([it.games for it, _ in parts])
    posterior, size = posterior._replace(games=games), len(parameters) - 1
    columns = (
        parameters[:-1],
        np.sqrt(posterior.variances(parameters).clip(0)),
        posterior.own_precisions(parameters) ** -0.5,
        games.by_competitor(games.answers, size).astype(np.intp),
        _groups(games, posterior.precisions[:-1] == FIXED),
    )
    listed = [column.tolist() for column in columns]
    return [(listed, number == 0) for number in range(len(parts))]


def _groups(games: Games, is_known: Bools) -> Ints:
    """Number the connected groups from 1, the largest first. Gold scores are all in one."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    known, size = np.flatnonzero(is_known), len(is_known)
    ends = np.append(games.first, known[:-1]), np.append(games.second, known[1:])
    graph = coo_array((np.ones(len(ends[0])), ends), (size, size))
    _, group = connected_components(graph, directed=False)
    numbers: Ints = np.argsort(-np.bincount(group), kind="stable").argsort()[group] + 1
    return numbers
