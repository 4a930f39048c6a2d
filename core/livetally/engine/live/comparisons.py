"""A micro-batch of comparisons, which moves its competitors' scores as a Kalman filter would."""

from collections.abc import Iterable, Iterator

import numpy as np

from livetally.arrays import Bools, Floats, Ints
from livetally.engine.leaderboard import error_of, pinned, rated
from livetally.engine.live.micro_batch import MicroBatch
from livetally.engine.live.refresh import Refresh
from livetally.engine.live.state import ProjectState
from livetally.engine.store.columns import ItemColumns
from livetally.engine.store.items import NO_OUTCOME, decode_outcome
from livetally.engine.store.last_write import deletions_of_pairs
from livetally.kinds.base import Outcome
from livetally.kinds.pairwise.bradley_terry import FIXED, Games, Posterior
from livetally.kinds.pairwise.methods import CrowdBradleyTerry
from livetally.kinds.pairwise.ratings import UNRATED, Ratings
from livetally.methods.block import Contributions
from livetally.records import GOLD, Deletion, Registration
from livetally.records.edits import Edits
from livetally.records.pairs import (
    CONTEXTS,
    GOLD_PAIRS,
    competitors_of,
    is_pair,
    pairs_with,
    with_competitors,
)


class ComparisonBatch(MicroBatch):
    """A micro-batch for a `pairwise` project, which also moves the competitors' scores.

    A pair and both its competitors must commit together, so all the project's items are in one
    partition. Each vote moves its two competitors' scores as a Kalman filter would, so nothing
    is kept between votes but each score and its uncertainty.
    """

    def __init__(self, state: ProjectState, edits: Edits) -> None:
        super().__init__(state, Edits.joined([edits, Edits.of(_deletions_of_pairs(state, edits))]))

    def listings(self) -> Iterator[tuple[str, str]]:
        """Yield (key, item) entries for the index that finds stored items by key.

        An item is listed under each of its annotations' ids. The hidden item that stores a pair's
        comparisons is also listed under a key for each of its two competitors, and under
        `GOLD_PAIRS` if it has gold. An item that registers a context, such as a prompt, is listed
        under `CONTEXTS`.
        """
        yield from super().listings()
        edits = self._edits
        for item, annotator in {*zip(edits.item, edits.annotator, strict=True)}:
            for name in competitors_of(item):
                yield from [(pairs_with(name), item), *[(GOLD_PAIRS, item)] * (annotator == GOLD)]
        registered = (it.item for it in edits.others if isinstance(it, Registration))
        yield from ((CONTEXTS, item) for item in registered if is_pair(item))

    def affected(self, items: Iterable[str]) -> Iterable[str]:
        return with_competitors(items)

    def changed_with(self, columns: ItemColumns, changed: Bools) -> Bools:
        pairs = (columns.ids[at] for at in np.flatnonzero(changed).tolist())
        return np.fromiter(map({*with_competitors(pairs)}.__contains__, columns.ids), bool)

    def estimate(
        self, refresh: Refresh, columns: ItemColumns, places: Ints
    ) -> tuple[Contributions, list[Outcome]]:
        table, model = refresh.table, self.state.model
        assert isinstance(model.method, CrowdBradleyTerry)
        rows = {name: at for at, name in enumerate(table.items) if not is_pair(name)}
        were = {name: decode_outcome(columns.outcomes[places[at]]) for name, at in rows.items()}
        known = {name: table.gold[at] for name, at in rows.items() if at in table.gold}
        table.block.scores = {
            name: (it.estimate, it.spread) if it.spread else UNRATED for name, it in were.items()
        } | {name: (score, 0.0) for name, score in known.items()}
        table.block.effects = dict(self.state.calibration.effects)
        step, outcomes = self.update(refresh)

        ratings, (old_table, old) = step.belief, refresh.before
        earlier = Ratings.of(
            old_table.block, dict.fromkeys(ratings.names, UNRATED), table.block.effects
        )
        change = _difference(
            model.method.games(table.block, ratings, step.contributions),
            model.method.games(old_table.block, earlier, old),
        )
        priors = [were.get(name, NO_OUTCOME) for name in ratings.names]
        precisions = 1 / np.maximum(ratings.spreads**2, 1 / FIXED)
        moved, spreads = _filtered(change, ratings.parameters, precisions)
        added = change.by_competitor(change.answers, len(priors))
        for name, was, score, spread, more in zip(
            ratings.names, priors, moved.tolist(), spreads.tolist(), added.tolist(), strict=False
        ):
            n = max(was.n + int(more), 0)
            error = min(spread * error_of(was) / was.spread, 1.0) if was.spread else spread
            if name in known:
                outcomes[rows[name]] = pinned(model, known[name], n)
            elif n and name in rows:
                outcomes[rows[name]] = rated(model, score, error, spread, n, was.details)
        return step.contributions, outcomes


def _deletions_of_pairs(state: ProjectState, edits: Edits) -> Iterator[Deletion]:
    """Return a deletion for each pair that has a deleted competitor.

    It covers the pairs that the edits name, and all pairs of the competitors that the edits delete.
    """
    named = dict.fromkeys(edits.named_items())
    names = [name for name in dict.fromkeys(with_competitors(named)) if not is_pair(name)]
    stored = dict(zip(names, state.items(0, names), strict=True))
    deleted = {name: item.deleted_at for name, item in stored.items() if item.deleted_at}
    for edit in edits.others:
        if isinstance(edit, Deletion) and edit.item in stored:
            deleted[edit.item] = max(edit.stamp, deleted.get(edit.item, edit.stamp))
            named |= dict.fromkeys(state.items_using(0, [pairs_with(edit.item)]))
    return deletions_of_pairs(named, deleted)


def _difference(new: Games, old: Games) -> Games:
    games = Games.joined(
        [new, old._replace(wins=-old.wins, played=-old.played, answers=-old.answers)]
    )
    keys = np.column_stack(games[:3])
    order = np.lexsort(keys.T)
    starts = np.flatnonzero(np.diff(keys[order], axis=0, prepend=np.nan).any(axis=1))
    sums = (np.add.reduceat(it[order], starts) if len(starts) else it for it in games[3:])
    return Games._make([*(it[order[starts]] for it in games[:3]), *sums])


def _filtered(change: Games, parameters: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """Return competitors' scores and standard errors after comparisons are added or removed.

    This is one step of a Kalman-style filter. A removed comparison is a negative term, which could
    make the loss non-convex. So removals are applied first, as a single gradient step, and only the
    added comparisons are optimised.
    """
    is_lost = (change.wins < 0) | (change.wins > change.played)
    lost, added = (Games._make(it[rows] for it in change) for rows in (is_lost, ~is_lost))
    precisions = np.maximum(
        precisions + lost.by_competitor(lost.information(parameters), len(precisions)), 1
    )
    pulls = lost.by_parameter(lost.residuals(parameters), len(precisions))
    posterior = Posterior(added, parameters + (pulls / precisions).clip(-1, 1), precisions)
    mode = posterior.mode(posterior.means)
    return mode, posterior.own_precisions(mode) ** -0.5
