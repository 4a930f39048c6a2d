"""Leaderboards and ranks, of all time or since a day."""

import hashlib
import time
from bisect import bisect_left
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, NamedTuple, TypeAlias

from livetally_stream import limits
from livetally_stream.control.project import Project
from livetally_stream.errors import TooLargeError
from livetally_stream.service import OpenProject, Service
from livetally_stream.store.games.points import Ledger, points_of
from livetally_stream.store.games.statements import Statements

PointsTable: TypeAlias = list[tuple[str, int]]
"""Annotators with their points, the best first."""

FIRST_DAY = date(1970, 1, 1)

_KEPT_FACTOR = 10  # a table is kept for so many times as long as it took to make


class Since(NamedTuple):
    day: int
    is_for_player: bool


class _Kept(NamedTuple):
    until: float
    table: PointsTable


class TablesSince:
    """Builds and briefly caches leaderboards of the points earned since a given day.

    Building one takes time in proportion to the annotators who have played since that day.
    """

    def __init__(self, service: Service) -> None:
        self._service = service
        self._kept: dict[tuple[str, Since], _Kept] = {}

    def tables(self, project: str, asked: Sequence[Since]) -> list[PointsTable | TooLargeError]:
        now = time.monotonic()
        self._kept = {key: it for key, it in [*self._kept.items()] if it.until > now}
        with self._service.reading(project) as opened:
            return [self._table(opened, since) for since in asked]

    def _table(self, opened: OpenProject, since: Since) -> PointsTable | TooLargeError:
        key, began = (opened.project.creator, since), time.monotonic()
        if kept := self._kept.get(key):
            return kept.table
        ledger = _ledger(opened, is_for_player=since.is_for_player)
        if ledger.count_since(since.day) > limits.PLAYERS_SINCE_A_DATE:
            return TooLargeError(
                f"over {limits.PLAYERS_SINCE_A_DATE:,} have played since then; give a later date"
            )
        table = sorted(ledger.points_since(since.day), key=lambda row: (-row[1], row[0]))
        self._kept[key] = _Kept(began + _KEPT_FACTOR * (time.monotonic() - began), table)
        return table


def leaderboard(
    opened: OpenProject, since: PointsTable | None, limit: int, viewer: str | None
) -> list[dict[str, Any]]:
    """List the top `limit` annotators with their points, of all time or from the table `since`.

    If `viewer` is a player, the other players get pseudonyms, unless the project shows ids.
    """
    project = opened.project
    wanted = limit + len(project.bans)  # who keep their points until the resync
    ledger = _ledger(opened, is_for_player=viewer is not None)
    table = ledger.leaders(wanted) if since is None else since[:wanted]
    shows_ids = viewer is None or project.play.show_ids
    return [
        {
            "annotator": who if shows_ids or who == viewer else _pseudonym(project, who),
            "points": points,
        }
        for who, points in table
        if who not in project.bans
    ][:limit]


def standing(
    opened: OpenProject, since: PointsTable | None, day: int, annotator: str
) -> dict[str, Any]:
    """Return a player's points from `day` on, their rank, and their points for each day.

    Players with equal points share a rank. `since` is the leaderboard from that day, or None for
    all time.
    """
    ledger = _ledger(opened, is_for_player=True)
    earnings = ledger.earnings([annotator])[annotator]
    points = points_of(earnings, day)
    if since is None:
        above = ledger.count_above(points)
    else:
        above = bisect_left(since, -points, key=lambda row: -row[1])
    history = [
        {"date": FIRST_DAY + timedelta(own_day), "points": earned, "answers": paid}
        for own_day, (earned, paid, _) in sorted(earnings.items(), reverse=True)
        if own_day >= day
    ]
    return {"annotator": annotator, "points": points, "rank": above + 1, "history": history}


def _ledger(opened: OpenProject, *, is_for_player: bool) -> Ledger:
    """Choose which points to show: the true ones, or a delayed copy.

    An answer on a gold item earns points at once, so live points would reveal which items are gold.
    Players therefore see the delayed copy for as long as any item is open.
    """
    if is_for_player and opened.rankings.totals()["open"]:
        return Statements(opened.store.connection, opened.store.keys)
    return opened.points


def _pseudonym(project: Project, annotator: str) -> str:
    key = project.player_key.encode()
    return "player-" + hashlib.blake2b(annotator.encode(), key=key, digest_size=4).hexdigest()
