"""A micro-batch of comparisons, which moves its competitors' scores as a Kalman filter would."""

from collections.abc import Iterable, Iterator

import numpy as np

from livetally.arrays import Bools, Floats, Ints, sigmoid
from livetally.engine.leaderboard import error_of, group_of, pinned, rated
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
from livetally.records import Deletion
from livetally.records.edits import Edits
from livetally.records.pairs import competitors_of, is_pair, pair_id


class ComparisonBatch(MicroBatch):
    """All of the project's items are in one partition, so pairs and competitors commit together."""

    def __init__(self, state: ProjectState, edits: Edits) -> None:
        super().__init__(state, Edits.joined([edits, Edits.of(_deletions_of_pairs(state, edits))]))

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
        _note_opponents(columns, places, {*table.gold})
        rows = {name: at for at, name in enumerate(table.items) if not is_pair(name)}
        were = {name: decode_outcome(columns.outcomes[places[at]]) for name, at in rows.items()}
        known = {name: table.gold[at] for name, at in rows.items() if at in table.gold}
        table.block.scores = {
            name: (it.estimate, it.spread) if it.spread else UNRATED for name, it in were.items()
        } | {name: (score, 0.0) for name, score in known.items()}
        step, outcomes = self.update(refresh)

        ratings, (old_table, old) = step.belief, refresh.before
        earlier = Ratings.of(old_table.block, dict.fromkeys(ratings.names, UNRATED), 0.0)
        change = _difference(
            model.method.games(table.block, ratings, step.contributions),
            model.method.games(old_table.block, earlier, old),
        )
        priors = [were.get(name, NO_OUTCOME) for name in ratings.names]
        precisions = 1 / np.maximum(np.append(ratings.spreads, 0) ** 2, 1 / FIXED)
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
                outcomes[rows[name]] = rated(model, score, error, spread, n, group_of(was))
        return step.contributions, outcomes


def with_competitors(items: Iterable[str]) -> Iterator[str]:
    """Yield the items, and after each pair its competitors."""
    for item in items:
        yield item
        yield from competitors_of(item) if is_pair(item) else ()


def _deletions_of_pairs(state: ProjectState, edits: Edits) -> Iterator[Deletion]:
    """Return the deletions of the pairs that the edits name, or whose competitors they delete."""
    named = dict.fromkeys(edits.named_items())
    names = [name for name in dict.fromkeys(with_competitors(named)) if not is_pair(name)]
    stored = dict(zip(names, state.items(0, names), strict=True))
    deleted = {name: item.deleted_at for name, item in stored.items() if item.deleted_at}
    for edit in edits.others:
        if isinstance(edit, Deletion) and edit.item in stored:
            deleted[edit.item] = max(edit.stamp, deleted.get(edit.item, edit.stamp))
            named |= dict.fromkeys(
                pair_id(edit.item, it) for it in stored[edit.item].opponents or ()
            )
    return deletions_of_pairs(named, deleted)


def _note_opponents(columns: ItemColumns, places: Ints, gold: set[int]) -> None:
    """List the refreshed pairs with their competitors. `gold` has places among the `places`."""
    place_of, lists = (
        dict(zip(columns.ids, range(len(columns.ids)), strict=True)),
        columns.opponents,
    )
    copied = set[int]()
    for at, place in enumerate(places.tolist()):
        names = competitors_of(columns.ids[place]) if is_pair(columns.ids[place]) else ()
        for own, other in zip(map(place_of.__getitem__, names), reversed(names), strict=True):
            if own not in copied:  # the stored item must stay as it was
                lists[own] = dict(lists.get(own, {}))
                copied.add(own)
            lists[own][other] = at in gold


def _difference(new: Games, old: Games) -> Games:
    games = Games.joined(
        [new, old._replace(wins=-old.wins, played=-old.played, answers=-old.answers)]
    )
    keys = np.array(games[:3])
    starts = np.flatnonzero(np.diff(keys, prepend=-2).any(axis=0))
    sums = (np.add.reduceat(it, starts) if len(starts) else it for it in games[3:])
    return Games(*keys[:, starts], *sums)


def _filtered(change: Games, parameters: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    """Return the scores and their spreads after a change in the games.

    Games that are taken away would make the loss concave, so they act by their gradient alone.
    """
    is_lost = (change.wins < 0) | (change.wins > change.played)
    lost, added = (Games._make(it[rows] for it in change) for rows in (is_lost, ~is_lost))
    precisions = np.maximum(
        precisions + lost.by_competitor(lost.information(parameters), len(precisions)), 1
    )
    pulls = lost.by_parameter(
        lost.wins - lost.played * sigmoid(lost.logits(parameters)), len(precisions)
    )
    posterior = Posterior(added, parameters + (pulls / precisions).clip(-1, 1), precisions)
    mode = posterior.mode(posterior.means)
    return mode[:-1], posterior.own_precisions(mode) ** -0.5
